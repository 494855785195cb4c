//! Every math function in every float type, through the vendors' libraries and on the host, against 113 bits.

mod bounds;
mod corners;
mod points;
mod symbols;
mod verdict;

use crate::{
    numbers::reference::{BF16, F16, F32, F64, Float},
    support::*,
};
use bounds::Library;
use gputarget::*;
use melior::ir::{Location, Module};
use points::Row;
use std::{path::PathBuf, process::Command, sync::LazyLock};
use strum::IntoEnumIterator;
use verdict::{Demand, Exact};

const TYPES: [(Float, ElementType); 4] =
    [(F16, ElementType::F16), (BF16, ElementType::Bf16), (F32, ElementType::F32), (F64, ElementType::F64)];
const WORKGROUP: usize = 64;

/// One function in one type, with its operands and its two exact results for each.
struct Case {
    function: Math,
    float: Float,
    element: ElementType,
    rows: Vec<(Row, [Exact; 2])>,
}

static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let reference = folder.path().join("reference");
    let flags = ["-std=gnu2x", "-fno-builtin", "-xc", "-", "-lm", "-o"];
    output(Command::new("cc").args(flags).arg(&reference), include_str!("reference.c"));
    let case = |(function, (float, element)): (Math, _)| {
        let rows = points::rows(function, float, if is_full() { 1000 } else { 100 });
        let ran = run(Command::new(&reference).arg(function.to_string()), bytes(rows.as_flattened()));
        assert_eq!((ran.code, ran.bytes.len()), (Some(0), 32 * rows.len()), "{}", ran.err);
        let numbers: Vec<_> = ran.bytes.as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect();
        let exact = |all: &[f64]| [0, 2].map(|index| Exact::new(float, all[index], all[index + 1]));
        Case { function, float, element, rows: rows.into_iter().zip(numbers.chunks(4).map(exact)).collect() }
    };
    Math::iter().flat_map(|function| TYPES.map(|r#type| (function, r#type))).map(case).collect()
});

fn is_full() -> bool {
    std::env::var_os("FULL_SWEEP").is_some()
}

fn library(part: ToolkitPart) -> PathBuf {
    let found = Toolkit::from_environment().find(part).next();
    found.unwrap_or_else(|| panic!("{part} is missing; {}", part.advice()))
}

fn bytes(numbers: &[f64]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_ne_bytes()).collect()
}

impl Case {
    fn name(&self) -> String {
        format!("{}_{}", self.function, self.element)
    }

    fn is_exponent(&self, operand: usize) -> bool {
        (self.function.signature(), operand) == (MathSignature::Scale, 1)
    }

    /// Each thread reads four 64-bit slots and writes two.
    fn emit<'c: 'a, 'a>(
        &self,
        context: &'c melior::Context,
        gpu: &'a Emitter<'c, 'a>,
    ) -> Result<(), EmitError> {
        let pointers = [gpu.pointer_type(AddressSpace::Global); 2];
        let (b, [inputs, outputs]) =
            gpu.kernel(&self.name(), pointers, LaunchBounds::none(), Location::unknown(context))?;
        let thread = b.scaled(b.block_id(Dim::X)?, WORKGROUP as u32, b.thread_id(Dim::X)?);
        let slot = |buffer, slots, index: usize| {
            b.offset(buffer, b.integer_type(64), b.scaled(thread, slots, b.i32(index as u32)))
        };
        let operand = |index| {
            let element = if self.is_exponent(index) { ElementType::I32 } else { self.element };
            b.load(element_type(context, element), slot(inputs, 4, index)?)
        };
        let operands: Vec<_> =
            (0..self.function.signature().operands()).map(operand).collect::<Result<_, _>>()?;
        let results = match self.function.signature() {
            MathSignature::TwoFloats | MathSignature::FloatAndInteger(_) => {
                b.math_pair(self.function, &operands)?.into()
            }
            _ => vec![b.math(self.function, &operands)?],
        };
        for (index, result) in results.into_iter().enumerate() {
            b.store(result, slot(outputs, 2, index)?)?;
        }
        b.finish();
        Ok(())
    }

    fn results(&self, program: &Program) -> Result<Vec<u64>, RunError> {
        let encode = |(index, &value): (usize, &f64)| match self.is_exponent(index) {
            true => value as i64 as u64,
            false => points::nearest(self.float, value, 0.0),
        };
        let threads = self.rows.len().next_multiple_of(WORKGROUP);
        let mut inputs: Vec<_> =
            self.rows.iter().flat_map(|row| row.0.iter().enumerate().map(encode)).collect();
        inputs.resize(4 * threads, 0);
        let mut arguments = [Argument::buffer(&inputs), Argument::buffer(&vec![0_u64; 2 * threads])];
        let launch = Launch::new([(threads / WORKGROUP) as u32, 1, 1], [WORKGROUP as u32, 1, 1]);
        program.launch(&self.name(), &launch, &mut arguments)?;
        Ok(arguments[1].to_vec().unwrap())
    }
}

/// A line for each case that is out of bounds somewhere.
fn misses(library: Library, compiler: &Compiler, cases: &[&Case]) -> Vec<String> {
    let device =
        if library == Library::Host { Device::simulator() } else { Device::simulator().with_final_code() };
    misses_on(&device, library, compiler, cases)
}

fn misses_on(device: &Device, library: Library, compiler: &Compiler, cases: &[&Case]) -> Vec<String> {
    let (context, target) = (new_context(), compiler.target());
    let module = Module::new(Location::unknown(&context));
    let gpu = Emitter::new(&module, target).unwrap();
    cases.iter().for_each(|case| case.emit(&context, &gpu).unwrap());
    drop(gpu);
    let program = device.load(compiler, &module).unwrap_or_else(|error| panic!("{target}: {error}"));
    let check = |case: &&Case| {
        let results = case.results(&program).unwrap_or_else(|error| panic!("{}: {error}", case.name()));
        let has_symbol = case.function.symbol(target, case.element, Precision::Precise).is_some();
        let signs_zeros = library.signs_zeros(case.function, case.float);
        let judge = |((row, exact), got): (&(Row, _), _)| {
            let bound = library.bound(case.function, case.float, has_symbol, *row);
            verdict::flaw(case.function, *row, exact, got, Demand { float: case.float, bound, signs_zeros })
        };
        let flaws: Vec<_> = case.rows.iter().zip(results.chunks(2)).filter_map(judge).collect();
        let shown = flaws[..flaws.len().min(4)].join("; ");
        (!flaws.is_empty()).then(|| format!("{} on {target}, {} times: {shown}", case.name(), flaws.len()))
    };
    cases.iter().filter_map(check).collect()
}

/// All but the first `usual` targets are for `FULL_SWEEP`.
fn assert_within_bounds(library: Library, names: &[&str], usual: usize) {
    assert_eq!(CASES.len(), 78 * TYPES.len());
    let names = if is_full() { names } else { &names[..usual] };
    let on_target =
        |name: &&str| misses(library, &Compiler::new(&target(name)).unwrap(), &Vec::from_iter(&*CASES));
    let misses: Vec<_> = names.iter().flat_map(on_target).collect();
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

pub fn check_on(gpu: &Device, target: &Target) {
    let library = if target.nvidia().is_some() { Library::Libdevice } else { Library::Ocml };
    let misses = misses_on(gpu, library, &Compiler::new(target).unwrap(), &Vec::from_iter(&*CASES));
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn libdevice_is_within_its_documented_errors() {
    assert_within_bounds(Library::Libdevice, &["sm_80", "sm_50", "sm_100a"], 1);
}

#[test]
fn ocml_is_within_its_documented_errors() {
    assert_within_bounds(Library::Ocml, &["gfx942", "gfx803", "gfx950", "gfx1100", "gfx1201"], 1);
}

#[test]
fn the_hosts_math_is_correctly_rounded_or_in_f64_one_step_off() {
    assert_within_bounds(Library::Host, &["sm_80", "gfx942"], 2);
}

#[test]
fn a_wrong_constant_in_a_library_is_noticed() {
    const LN_2: &str = "0x3FE62E42FEFA39EF";
    let libraries = [
        (Library::Libdevice, "sm_80", ToolkitPart::Libdevice, "lib/libdevice.10.bc"),
        (Library::Ocml, "gfx942", ToolkitPart::Ocml, "ocml.bc"),
    ];
    let case = CASES.iter().find(|case| case.name() == "log_f64").unwrap();
    for (library, name, part, place) in libraries {
        let (usual, target) = (Toolkit::from_environment(), target(name));
        let symbol = Math::Log.symbol(&target, case.element, Precision::Precise).unwrap();
        let text = output(
            llvm("llvm-extract").args(["-S", "--recursive", "--func", &symbol]).arg(self::library(part)),
            "",
        );
        let misses_with = |constant| {
            let folder = tempfile::tempdir().unwrap();
            std::fs::create_dir(folder.path().join("lib")).unwrap();
            output(llvm("llvm-as").arg("-o").arg(folder.path().join(place)), text.replace(LN_2, constant));
            let toolkit = Toolkit::in_folders([&[folder.path().to_owned()], usual.folders()].concat());
            let options = options(|options| options.toolkit = Some(toolkit));
            misses(library, &Compiler::with_options(&target, options).unwrap(), &[case])
        };
        assert_eq!(misses_with(LN_2), [""; 0]);
        assert_has(misses_with("0x3FE62E42FEFA39F7").concat(), &["log_f64 on"]);
    }
}
