//! Has Triton compile a kernel for each target, and runs what it gives.

use crate::{support::*, values::*};
use gputarget::*;
use serde_json::{Value, json};
use std::{path::Path, process::Command, sync::Mutex};

const TARGETS: &[&str] = &["sm_80", "gfx942", "gfx950", "gfx1100", "gfx1201"];

/// Triton's name for each element type, and ours.
const TYPES: [(&str, &str); 14] = [
    ("fp64", "f64"),
    ("fp32", "f32"),
    ("fp16", "f16"),
    ("bf16", "bf16"),
    ("fp8e4nv", "f8E4M3FN"),
    ("fp8e5", "f8E5M2"),
    ("fp8e4b8", "f8E4M3FNUZ"),
    ("fp8e5b16", "f8E5M2FNUZ"),
    ("i64", "i64"),
    ("i32", "i32"),
    ("i16", "i16"),
    ("i8", "i8"),
    ("u32", "ui32"),
    ("u8", "ui8"),
];

pub fn element(r#type: &str) -> &'static str {
    TYPES.iter().find(|(theirs, _)| *theirs == r#type).unwrap().1
}

pub struct Case {
    kernel: &'static str,
    settings: Value,
    targets: &'static [&'static str],
    grid: [u32; 3],
    parameters: Vec<Value>,
    arguments: Vec<Argument>,
    /// What the PTX of some target must have, so that the case shows what it is meant to.
    forms: Vec<String>,
    /// By the argument's number, with a tolerance.
    expected: Vec<(usize, Vec<f64>, f64)>,
}

impl Case {
    /// `settings` has the kernel's constants and Triton's options.
    pub fn new(kernel: &'static str, settings: Value) -> Self {
        let (parameters, arguments, forms, expected) = Default::default();
        Self { kernel, settings, targets: TARGETS, grid: [1; 3], parameters, arguments, forms, expected }
    }

    pub fn on(self, targets: &'static [&'static str]) -> Self {
        Self { targets, ..self }
    }

    pub fn of_kernel(self, kernel: &'static str) -> Self {
        Self { kernel, ..self }
    }

    pub fn setting(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.settings[name] = value.into();
        self
    }

    pub fn showing(mut self, form: &str) -> Self {
        self.forms.push(form.into());
        self
    }

    /// Passes the buffer of an argument as a tensor of a shape, through a descriptor.
    pub fn described(mut self, number: usize, shape: &[usize], block: &[usize]) -> Self {
        let r#type = self.parameters[number]["type"].as_str().unwrap().trim_start_matches('*');
        self.parameters[number] =
            json!({"type": format!("tensordesc<{type}{block:?}>"), "multiple_of_16": false});
        let shape: Vec<_> = shape.iter().map(|&size| size as u64).collect();
        self.arguments[number] = self.arguments[number].clone().with_shape(&shape).unwrap();
        self
    }

    pub fn without_arguments(mut self, numbers: std::ops::Range<usize>) -> Self {
        self.parameters.drain(numbers.clone());
        self.arguments.drain(numbers);
        self
    }

    pub fn grid(self, x: usize, y: usize) -> Self {
        Self { grid: [x as u32, y as u32, 1], ..self }
    }

    fn with(mut self, r#type: &str, multiple_of_16: bool, argument: Argument) -> Self {
        self.parameters.push(json!({"type": r#type, "multiple_of_16": multiple_of_16}));
        self.arguments.push(argument);
        self
    }

    pub fn integer(self, value: usize) -> Self {
        self.with("i32", value.is_multiple_of(16), Argument::scalar(value as i32))
    }

    pub fn float(self, value: f32) -> Self {
        self.with("fp32", false, Argument::scalar(value))
    }

    pub fn input(self, r#type: &str, values: &[f64]) -> Self {
        self.with(&format!("*{type}"), true, buffer(element(r#type), values))
    }

    /// A buffer that starts as zeros.
    pub fn output(mut self, r#type: &str, expected: &[f64], tolerance: f64) -> Self {
        let rounded = values(&buffer(element(r#type), expected));
        self.expected.push((self.arguments.len(), rounded, tolerance));
        self.input(r#type, &vec![0.0; expected.len()])
    }

    /// One that starts as ones.
    pub fn sums(self, expected: &[f64]) -> Self {
        let mut case = self.output("fp32", &expected.iter().map(|sum| sum + 1.0).collect::<Vec<_>>(), 0.0);
        *case.arguments.last_mut().unwrap() = buffer("f32", &vec![1.0; expected.len()]);
        case
    }

    fn request(&self, target: &str) -> Value {
        json!({"kernel": self.kernel, "target": target, "parameters": self.parameters, "settings": self.settings})
    }

    /// For each barrier of its LLVM IR, why it fails without that one, if it does.
    pub fn without_each_barrier(&self, name: &str) -> Vec<Option<String>> {
        let (compiled, compiler) =
            (&compile_all(&[self.request(name)])[0], Compiler::new(&target(name)).unwrap());
        let lines: Vec<_> = compiled["llvm_ir"].as_str().unwrap().lines().collect();
        let is_barrier = |line: &str| {
            ["void @llvm.nvvm.barrier", "void @llvm.amdgcn.s.barrier"]
                .iter()
                .any(|it| line.contains(&format!("call {it}")))
        };
        let without = |index: usize| {
            let ir = [&lines[..index], &lines[index + 1..]].concat().join("\n");
            self.run(checked().load_llvm_ir(&compiler, ir.as_bytes()), compiled).err()
        };
        (0..lines.len()).filter(|&index| is_barrier(lines[index])).map(without).collect()
    }

    fn run(&self, program: Result<Program, RunError>, compiled: &Value) -> Result<String, String> {
        let [threads, shared] =
            ["threads", "shared_bytes"].map(|name| compiled[name].as_u64().unwrap() as u32);
        let ([x, y, _], cluster) = (self.grid, compiled["cluster"].as_u64().unwrap() as u32);
        let launch = Launch::new([x * cluster, y, 1], [threads, 1, 1]).with_dynamic_shared_bytes(shared);
        let launch = if cluster > 1 { launch.with_cluster([cluster, 1, 1]) } else { launch };
        let (mut arguments, mut places, mut maps) =
            (Vec::new(), Vec::new(), compiled["maps"].as_array().unwrap().iter());
        for (parameter, argument) in self.parameters.iter().zip(&self.arguments) {
            places.push(arguments.len());
            match parameter["type"].as_str().unwrap().starts_with("tensordesc") {
                true => arguments.extend(descriptor(argument, maps.next().unwrap())),
                false => arguments.push(argument.clone()),
            }
        }
        // Every kernel takes two more pointers, to scratch memory. The first is for the tensor maps that it makes.
        arguments.extend([Argument::buffer(&[0_u8; 1 << 14]), Argument::null()]);
        let outcome = program.and_then(|program| program.launch(self.kernel, &launch, &mut arguments));
        let printed = outcome.map_err(described)?.printed;
        let differs = |(number, expected, tolerance): &(usize, Vec<f64>, f64)| {
            let difference = difference(&values(&arguments[places[*number]]), expected, *tolerance)?;
            Some(format!("in argument {number}, {difference}"))
        };
        self.expected.iter().find_map(differs).map_or(Ok(printed), Err)
    }
}

/// As Triton passes one: the map, then the tensor's sizes and strides.
fn descriptor(buffer: &Argument, map: &Value) -> Vec<Argument> {
    let sizes: Vec<u32> = serde_json::from_value(map["box"].clone()).unwrap();
    let (map, shape) = (
        hardware::TensorMap::new(&sizes).with_swizzle(map["swizzle_bytes"].to_string().parse().unwrap()),
        buffer.shape().unwrap(),
    );
    let strides = (1..=shape.len()).map(|inner| Argument::scalar(shape[inner..].iter().product::<u64>()));
    let sizes = shape.iter().map(|&size| Argument::scalar(size as i32));
    [buffer.clone().with_tensor_map(map).unwrap()].into_iter().chain(sizes).chain(strides).collect()
}

fn compile_all(requests: &[Value]) -> Vec<Value> {
    let triton = Path::new(env!("GPUTARGET_TOOLCHAIN")).join("triton-3.6.0");
    assert!(triton.exists(), "{} is missing; run `scripts/setup.sh --all-tests`", triton.display());
    let mut python = Command::new("python3");
    python.arg("-B").arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/triton/compile.py"));
    python.env("PYTHONPATH", triton).env("TRITON_HOME", env!("CARGO_TARGET_TMPDIR"));
    serde_json::from_str(&output(&mut python, json!(requests).to_string())).unwrap()
}

/// For each case, target and form of code: its name, and what it printed or why it failed.
pub fn outcomes(cases: &[Case]) -> Vec<(String, Result<String, String>)> {
    let runs: Vec<_> =
        cases.iter().flat_map(|case| case.targets.iter().map(move |name| (case, *name))).collect();
    let request = |(case, name): &(&Case, &str)| case.request(name);
    let compiled = compile_all(&runs.iter().map(request).collect::<Vec<_>>());
    for (case, form) in cases.iter().flat_map(|case| case.forms.iter().map(move |form| (case, form))) {
        let mut own = runs.iter().zip(&compiled).filter(|((other, _), _)| std::ptr::eq(*other, case));
        assert!(
            own.any(|(_, it)| it["ptx"].as_str().unwrap().contains(form)),
            "{} {} has no {form}",
            case.kernel,
            case.settings
        );
    }
    let outcomes = Mutex::new(Vec::new());
    in_parallel(&runs, |index, &(case, name)| {
        let (device, compiler, compiled) =
            (checked(), Compiler::new(&target(name)).unwrap(), &compiled[index]);
        let types: Vec<_> =
            case.parameters.iter().map(|parameter| parameter["type"].as_str().unwrap()).collect();
        let run = |form: &str, program| {
            let name =
                format!("{}({}) {} from {form} for {name}", case.kernel, types.join(", "), case.settings);
            let outcome = case.run(program, compiled);
            outcomes.lock().unwrap().push((name, outcome));
        };
        let ir = compiled["llvm_ir"].as_str().unwrap().as_bytes();
        run("LLVM IR", device.load_llvm_ir(&compiler, ir));
        run("our final code", checked().with_final_code().load_llvm_ir(&compiler, ir));
        if let Some(ptx) = compiled["ptx"].as_str() {
            run("PTX", device.load_ptx(&target(name), ptx, "triton.ptx"));
        }
    });
    outcomes.into_inner().unwrap()
}

#[track_caller]
pub fn check(cases: impl IntoIterator<Item = Case>) {
    let outcomes = outcomes(&cases.into_iter().collect::<Vec<_>>());
    let failures: Vec<String> = outcomes
        .into_iter()
        .filter_map(|(name, outcome)| Some(format!("{name}: {}", outcome.err()?)))
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// On AMD, a failed assertion prints its message and then traps.
fn described(error: RunError) -> String {
    match &error {
        RunError::Fault(fault) => format!("{error}\n{}", fault.printed),
        _ => error.to_string(),
    }
}
