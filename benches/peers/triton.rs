//! The matmul and the attention beside Triton's, at the same tile size.

use crate::{
    Result,
    kernels::{
        Example, attention,
        cases::{Case, Version},
        matmul,
    },
    main_loop::{self, Code, Round},
    measure::{Goal::*, *},
};
use gputarget::{hardware::TensorMap, *};
use serde::Deserialize;
use serde_json::{Value, json};
use std::{fs, io::Seek, process::Command};

pub const EXAMPLES: [Example; 2] = [Example::Matmul, Example::Attention];
const GPUS: [&str; 7] = ["a100", "h100", "b200", "mi300x", "mi355x", "rx7900xtx", "rx9070xt"];

#[derive(Deserialize)]
pub struct Peer {
    llvm_ir: String,
    threads: u32,
    shared_bytes: u32,
    pub binary: Vec<u8>,
    seconds: f64,
    maps: Vec<Map>,
}

#[derive(Deserialize)]
struct Map {
    r#box: Vec<u32>,
    swizzle_bytes: u32,
}

impl Peer {
    pub fn maps(&self) -> Result<Vec<TensorMap>> {
        let map =
            |it: &Map| Ok(TensorMap::new(&it.r#box).with_swizzle(it.swizzle_bytes.to_string().parse()?));
        self.maps.iter().map(map).collect()
    }

    /// The same case for this kernel. It takes each map with its sizes and strides, or no map, and then two pointers for nothing.
    pub fn adapt(&self, mut case: Case) -> Result<Case> {
        case.launch =
            case.launch.with_block([self.threads, 1, 1]).with_dynamic_shared_bytes(self.shared_bytes);
        let (mut maps, mut arguments) = (self.maps()?.into_iter(), Vec::new());
        for argument in &case.arguments {
            match argument.same_as_index() {
                None => arguments.push(argument.clone()),
                Some(buffer) => {
                    let (Some(map), Some(shape)) = (maps.next(), case.arguments[buffer].shape()) else {
                        continue;
                    };
                    arguments.push(argument.clone().with_tensor_map(map)?);
                    arguments.extend(shape.iter().map(|&size| Argument::scalar(size as u32)));
                    arguments.extend(
                        (1..=shape.len())
                            .map(|inner| Argument::scalar(shape[inner..].iter().product::<u64>())),
                    );
                }
            }
        }
        case.arguments = [arguments, vec![Argument::null(); 2]].concat();
        Ok(case)
    }
}

/// What Triton's autotuner would try at one tile size.
pub fn variants(target: &Target) -> Vec<Value> {
    let (stages, more) = match target.nvidia() {
        Some(_) => (2..=4, vec![json!({})]),
        None if target.arch() == "gfx942" => {
            (2..=2, vec![json!({}), json!({"waves_per_eu": 2}), json!({"waves_per_eu": 2, "kpack": 2})])
        }
        None => (2..=2, vec![json!({}), json!({"waves_per_eu": 2})]),
    };
    let plain =
        stages.flat_map(|stages| [4, 8].map(|warps| json!({"num_warps": warps, "num_stages": stages})));
    plain.flat_map(|plain| more.iter().map(move |more| merged(&plain, more))).collect()
}

fn merged(first: &Value, second: &Value) -> Value {
    [first, second].into_iter().filter_map(Value::as_object).flat_map(Clone::clone).collect()
}

/// Compiles each afresh, in one process.
pub fn compile(example: Example, target: &Target, variants: &[Value]) -> Result<Vec<Peer>> {
    let ([m, n, k], f16) = (matmul::config(target)?.workgroup_tile(), "*fp16");
    let (keys, head) = (attention::KEYS, attention::HEAD);
    let (buffers, boxes, sizes, tile) = match example {
        Example::Matmul => {
            (vec![f16, f16, "*fp32"], [vec![m, k], vec![k, n]], 3, json!({"BM": m, "BN": n, "BK": k}))
        }
        _ => (
            vec![f16; 4],
            [(); 2].map(|()| vec![1, keys, head]),
            1,
            json!({"BM": attention::QUERIES, "BN": keys, "D": head}),
        ),
    };
    let has_maps = target.has(Feature::TensorCopy);
    let maps = boxes
        .iter()
        .filter(|_| has_maps)
        .map(|sizes| json!({"type": format!("tensordesc<fp16{sizes:?}>"), "multiple_of_16": false}));
    let plain = |name| json!({"type": name, "multiple_of_16": true});
    let parameters: Vec<_> =
        buffers.into_iter().map(plain).chain(maps).chain(vec![plain("i32"); sizes]).collect();
    let request = |options| json!({"kernel": example.to_string(), "target": target.arch(), "parameters": parameters, "settings": merged(&tile, options)});
    let (mut input, root) = (tempfile::tempfile()?, env!("CARGO_MANIFEST_DIR"));
    serde_json::to_writer(&input, &variants.iter().map(request).collect::<Value>())?;
    input.rewind()?;
    let mut python = Command::new("python3");
    python
        .args([
            "-B",
            &format!("{root}/tests/triton/compile.py"),
            &format!("{root}/benches/peers/{}_kernels.py", if has_maps { "described" } else { "fast" }),
        ])
        .stdin(input);
    python
        .env("PYTHONPATH", toolchain("triton-3.6.0"))
        .env("TRITON_HOME", env!("CARGO_TARGET_TMPDIR"))
        .env("TRITON_ALWAYS_COMPILE", "1");
    let text = output(&mut python)
        .map_err(|error| format!("{error}; `scripts/setup.sh --all-tests` installs Triton"))?;
    Ok(serde_json::Deserializer::from_str(&text).into_iter().next().ok_or("Triton gave nothing")??)
}

struct Machine {
    code: Code,
    round: Round,
    cost: f64,
    subgroups: u32,
}

impl Machine {
    /// Both sides' registers are read from their binaries in one way.
    fn of(target: &Target, example: Example, binary: &[u8], threads: u32, shared_bytes: u32) -> Result<Self> {
        let file = tempfile::NamedTempFile::new()?;
        fs::write(&file, binary)?;
        let registers = match target.nvidia() {
            Some(_) => {
                let text = output(Command::new(toolchain("nvidia/cu13/bin/nvdisasm")).arg(file.path()))?;
                let word =
                    text.split_once("EIATTR_REGCOUNT").and_then(|(_, rest)| rest.split_once(".word\t0x"));
                word.and_then(|(_, rest)| u32::from_str_radix(rest.get(..8)?, 16).ok())
            }
            None => {
                let notes =
                    output(Command::new(toolchain("llvm/bin/llvm-readelf")).arg("--notes").arg(file.path()))?;
                notes
                    .split_once(".vgpr_count:")
                    .and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok())
            }
        };
        let usage =
            ResourceUse::new(threads, registers.ok_or("the binary states no registers")?, shared_bytes);
        let code = main_loop::disassemble(target, file.path(), &example.to_string())?;
        let round = code.main_loop()?;
        // A `tcgen05.mma` is for all subgroups, and the count is for one of four.
        let share =
            if round.0.iter().any(|it| it.contains("UTCHMMA")) { f64::from(threads / 128) } else { 1.0 };
        Ok(Self { cost: share * round.cost(), round, code, subgroups: target.occupancy(&usage)?.subgroups })
    }
}

fn verdict(holds: bool) -> &'static str {
    if holds { "" } else { "  MISSED" }
}

/// The variant with the shortest loop, and among those the highest occupancy. One that spills comes last.
fn best_variant(example: Example, target: &Target) -> Result<(Value, Peer, Machine)> {
    let (variants, mut all) = (variants(target), Vec::new());
    for (peer, options) in compile(example, target, &variants)?.into_iter().zip(variants) {
        let machine = Machine::of(target, example, &peer.binary, peer.threads, peer.shared_bytes)?;
        all.push((options, peer, machine));
    }
    let rank =
        |(_, _, it): &(_, _, Machine)| (it.code.uses_the_stack(), it.cost as u32, u32::MAX - it.subgroups);
    Ok(all.into_iter().min_by_key(rank).ok_or("there is no variant")?)
}

fn compare(example: Example, name: &str) -> Result {
    let (context, target) = (new_context(), name.parse::<Target>()?);
    let (options, peer, theirs) = best_variant(example, &target)?;
    let case = || match example {
        Example::Matmul => Case::matmul(Version::Emitted, &target, [144, 144, 192]),
        _ => Case::attention(&target, 1, 144),
    };
    let (compiler, adapted) = (Compiler::new(&target)?, peer.adapt(case()?)?);
    if adapted.run(&Device::simulator().load_llvm_ir(&compiler, peer.llvm_ir.as_bytes())?)?
        > adapted.tolerance()
    {
        return Err(format!("Triton's {example} computes something else on {name}").into());
    }

    let build = |format| Result::Ok(compiler.compile(&example.build(&context, &target)?, format)?);
    let (compiled, launch) = (build(Format::Binary)?, case()?.launch);
    let own = compiled.kernels()[0].report.ok_or("no report")?;
    let ours = Machine::of(
        &target,
        example,
        compiled.bytes(),
        own.threads,
        compiled.kernels()[0].static_shared_bytes + launch.dynamic_shared_bytes,
    )?;
    let goal = AtMost(if example == Example::Matmul { 1.0 } else { 1.1 });
    report(
        &format!("{example} / Triton's, {name}: loop"),
        &[[ours.cost, theirs.cost]],
        "for 2^20 multiply-adds",
        goal,
    );
    println!("    instructions in a round {} / {}, with {options}", ours.round.0.len(), theirs.round.0.len());

    let is_wide = ours.round.loads_16_bytes_each();
    match ours.round.overlap().zip(theirs.round.overlap()) {
        Some((overlap, theirs)) => println!(
            "    loads of 16 bytes: {is_wide}; in flight during {:.0}% / {:.0}% of a round{}",
            100.0 * overlap,
            100.0 * theirs,
            verdict(is_wide && overlap >= 0.5)
        ),
        None => println!("    all loads are tensor copies: {is_wide}{}", verdict(is_wide)),
    }
    let profiled = Device::simulator()
        .with_final_code()
        .with_profile()
        .load(&compiler, &example.build(&context, &target)?)?;
    let [[global, least_global], [shared, least_shared]] =
        Case::traffic_of_a_step(example, &target, &profiled)?;
    let is_ideal = global == least_global && shared == least_shared;
    println!(
        "    transactions {global} of at least {least_global}; passes of the banks {shared} of at least {least_shared}{}",
        verdict(is_ideal)
    );
    let holds = ours.subgroups >= theirs.subgroups && own.spill_bytes == 0 && !ours.code.uses_the_stack();
    println!(
        "    resident subgroups {} / {}; {} bytes spilled{}",
        ours.subgroups,
        theirs.subgroups,
        own.spill_bytes,
        verdict(holds)
    );

    // In each turn a side compiles three times, and its best counts.
    let best = |times: Vec<f64>| times.into_iter().fold(f64::INFINITY, f64::min);
    let our_time = |format| Ok(best((0..3).map(|_| seconds(|| build(format))).collect::<Result<_>>()?));
    let their_time = || {
        Ok(best(
            compile(example, &target, &vec![options.clone(); 3])?.iter().map(|peer| peer.seconds).collect(),
        ))
    };
    let times = in_turns(5, || our_time(Format::Binary), their_time)?;
    report(&format!("{example} / Triton's, {name}: compile time"), &[times], "ms", AtMost(0.333));
    if target.nvidia().is_some() {
        let [to_ptx, whole] = in_turns(5, || our_time(Format::Assembly), || our_time(Format::Binary))?;
        println!("    ptxas takes {:.0}% of ours", 100.0 * (1.0 - to_ptx / whole));
    }
    Ok(())
}

pub fn run() -> Result {
    // There our attention has `mma.sync`, whose loop no count of instructions compares with one of `tcgen05`.
    let gpus =
        |example| GPUS.into_iter().filter(move |&name| (example, name) != (Example::Attention, "b200"));
    EXAMPLES.into_iter().try_for_each(|example| gpus(example).try_for_each(|name| compare(example, name)))
}
