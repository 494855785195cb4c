//! The libraries' other functions, which other compilers call: the host's against the real ones.

use super::points;
use crate::{
    numbers::reference::{F16, F32, F64, Float},
    support::*,
};
use gputarget::*;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::IndexedRandom};
use strum::IntoEnumIterator;

const THREADS: usize = 128;
/// Only final code has these.
const LACKING: &str = "jn jnf nan nanf norm normf rnorm rnormf yn ynf cabs cacos cacosh casin casinh catan catanh ccos ccosh \
    cdiv cexp clog csin csinh csqrt ctan ctanh fpclassify lgamma_r maxmag minmag pred remquo2 scalb succ";
/// A function with one of these in its name is not correctly rounded.
const INEXACT: &str = "cbrt cdf cos erf exp_ exp10 exp2 expm1 fast_ gamma hypot i0 i1 j0 j1 len log_ log1 log2 native_ \
    pow rcp64h root rsqrt_2 sin tan y0 y1";

struct Symbol<'t> {
    name: &'t str,
    result: &'t str,
    parameters: Vec<&'t str>,
}

/// The first type in a piece of a definition.
fn type_in(text: &str) -> &'static str {
    let types = "<2 x half>,<2 x float>,<2 x double>,<2 x i16>,<2 x i32>,ptr addrspace(5),ptr,void,half,float,double,i16,i32,i64";
    types.split(',').find(|r#type| text.contains(r#type)).unwrap_or("")
}

/// The floats in a type, and how many there are.
fn floats(r#type: &str) -> Option<(Float, u32)> {
    let (_, float) =
        [("half", F16), ("float", F32), ("double", F64)].into_iter().find(|row| r#type.contains(row.0))?;
    Some((float, if r#type.starts_with('<') { 2 } else { 1 }))
}

impl<'t> Symbol<'t> {
    fn defined_in(line: &'t str) -> Option<Self> {
        let (result, rest) = line.strip_prefix("define ")?.split_once('@')?;
        let (name, parameters) = rest.split_once('(')?;
        let parameters = parameters.rsplit_once(") ")?.0.split(',').map(type_in).collect();
        Some(Self { name, result: type_in(result), parameters })
    }

    /// Each thread has four slots, and puts the result in the first and what is stored in the pointer's own.
    fn kernel(&self, convention: &str) -> String {
        let Self { name, result, parameters } = self;
        let (mut before, mut after, mut arguments) = (String::new(), String::new(), Vec::new());
        for (n, r#type) in parameters.iter().enumerate() {
            before +=
                &format!("%s{n} = getelementptr [4 x i64], ptr addrspace(1) %slots, i32 %thread, i32 {n}\n");
            if let Some(space) = r#type.strip_prefix("ptr") {
                before +=
                    &format!("%a{n} = alloca i64{}\nstore i64 0, {type} %a{n}\n", space.replace(' ', ", "));
                after +=
                    &format!("%r{n} = load i64, {type} %a{n}\nstore i64 %r{n}, ptr addrspace(1) %s{n}\n");
            } else {
                before += &format!(
                    "%a{n} = load {type}, ptr addrspace(1) %s{n}\nstore i64 0, ptr addrspace(1) %s{n}\n"
                );
            }
            arguments.push(format!("{type} %a{n}"));
        }
        let mut call = format!("call {result} @{name}({})", arguments.join(", "));
        if *result != "void" {
            call = format!("%r = {call}\nstore {result} %r, ptr addrspace(1) %s0");
        }
        let id = if convention == "ptx_kernel" { "nvvm.read.ptx.sreg.tid.x" } else { "amdgcn.workitem.id.x" };
        format!(
            "declare {result} @{name}({})\ndefine {convention} void @k{name}(ptr addrspace(1) %slots) {{\n\
             %thread = call i32 @llvm.{id}()\n{before}{call}\n{after}ret void }}\n",
            parameters.join(", ")
        )
    }

    fn is_exact(&self) -> bool {
        self.name.contains("frexp") || !INEXACT.split(' ').any(|part| self.name.contains(part))
    }

    fn operand(&self, r#type: &str, random: &mut Xoshiro256PlusPlus) -> u64 {
        let Some((float, count)) = floats(r#type) else {
            return match self.is_exact() {
                true => (random.random::<i64>() >> random.random_range(0..64)).cast_unsigned(),
                false => random.random_range(1..5) * 0x1_0000_0001,
            };
        };
        let specials = points::specials(float);
        let mut element = || match random.random_range(0..3) {
            _ if !self.is_exact() => float.nearest(random.random_range(-1.0..3.0)),
            0 => float.nearest(*specials.choose(random).unwrap()),
            _ => float.nearest(
                random.random_range(-1.0..1.0) * 2_f64.powi(random.random_range(-16..66) / count as i32),
            ),
        };
        (0..count).map(|index| (element() as u64) << (index * float.bits())).sum()
    }

    fn agree(&self, slot: usize, host: u64, real: u64) -> bool {
        let is_whole = slot > 0 && ["frexp", "remquo"].iter().any(|part| self.name.contains(part));
        let r#type = if slot == 0 { self.result } else { self.parameters[0] };
        let Some((float, count)) = floats(r#type).filter(|_| !is_whole) else { return host == real };
        let tolerance = match float {
            _ if self.is_exact() => 0.0,
            _ if self.name.contains("native_") || self.name.contains("rcp64h") => 4e-3,
            F16 => 4e-3,
            F32 => 4e-6,
            _ => 1e-14,
        };
        (0..count).all(|index| {
            let element =
                |bits| float.decode(u128::from(bits >> (index * float.bits())) % (1 << float.bits()));
            let (host, real) = (element(host), element(real));
            host.total_cmp(&real).is_eq()
                || host.is_nan() && real.is_nan()
                || (host - real).abs() < tolerance * real.abs().max(0.1)
        })
    }
}

#[test]
fn the_hosts_other_functions_agree_with_the_libraries() {
    let libraries = [
        ("sm_80", ToolkitPart::Libdevice, "__nv_", "ptx_kernel"),
        ("gfx942", ToolkitPart::Ocml, "__ocml_", "amdgpu_kernel"),
    ];
    let mut differences = Vec::new();
    for (name, part, prefix, convention) in libraries {
        let target = target(name);
        let text = output(llvm("llvm-dis").arg(super::library(part)).arg("-o=-"), "");
        let ours = Math::iter().flat_map(|function| {
            super::TYPES.map(|(_, element)| function.symbol(&target, element, Precision::Precise))
        });
        let ours: Vec<_> = ours.flatten().collect();
        let is_tried = |symbol: &Symbol| {
            let Some(name) = symbol.name.strip_prefix(prefix) else { return false };
            let stem = name.rsplit_once('_').map_or(name, |(stem, _)| stem);
            !LACKING.split(' ').any(|lacking| lacking == stem) && !ours.iter().any(|name| name == symbol.name)
        };
        let symbols: Vec<_> = text.lines().filter_map(Symbol::defined_in).filter(is_tried).collect();
        assert!(symbols.len() > 150);

        let triple =
            text.lines().find(|line| line.starts_with("target triple")).unwrap().replace("gpulibs", "cuda");
        let kernels: String = symbols.iter().map(|symbol| symbol.kernel(convention)).collect();
        let (ir, compiler) = (format!("{triple}\n{kernels}"), Compiler::new(&target).unwrap());
        let programs = [Device::simulator(), Device::simulator().with_final_code()].map(|device| {
            device.load_llvm_ir(&compiler, ir.as_bytes()).unwrap_or_else(|error| panic!("{error}"))
        });
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        for symbol in symbols {
            let operand = |slot: usize| {
                symbol.parameters.get(slot % 4).map_or(0, |r#type| symbol.operand(r#type, &mut random))
            };
            let operands: Vec<_> = (0..4 * THREADS).map(operand).collect();
            let [host, real] = programs.each_ref().map(|program| {
                let (mut slots, launch) =
                    ([Argument::buffer(&operands)], Launch::new([1; 3], [THREADS as u32, 1, 1]));
                program.launch(&format!("k{}", symbol.name), &launch, &mut slots).unwrap();
                slots[0].to_vec::<u64>().unwrap()
            });
            if let Some(at) = (0..operands.len()).find(|&at| !symbol.agree(at % 4, host[at], real[at])) {
                let operands = &operands[at / 4 * 4..][..symbol.parameters.len()];
                differences.push(format!(
                    "{}{operands:x?}: {:#x} on the host, not {:#x}",
                    symbol.name, host[at], real[at]
                ));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
