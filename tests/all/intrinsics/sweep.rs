//! LLVM's constant folder gives the results that it can, and `lli` the rest.

use super::{
    Code, TARGETS,
    call::{Call, Domain, Type, calls, random},
    intrinsic_names, launch, on_host, table,
};
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
use std::fmt::Write;

/// What the pointers of one call point into, after its results.
const MEMORY: Type = Type { scalar: "i64", count: Some(32) };

/// A module whose function `@all` stores the results of every call.
#[derive(Default)]
struct Sweep {
    functions: String,
    body: String,
    /// The call that each word of the results is from.
    sources: Vec<String>,
}

impl Sweep {
    fn new(calls: &[Call]) -> Self {
        let samples = if is_full() { 50 } else { 5 };
        let (mut sweep, mut rng) = (Self::default(), Xoshiro256PlusPlus::seed_from_u64(12));
        for (number, call) in calls.iter().enumerate() {
            let words = sweep.define(number, call);
            // A function for each, since the time that LLVM takes grows faster than a function's length.
            writeln!(sweep.body, "call void @samples{number}(ptr %out)").unwrap();
            let body = &mut sweep.functions;
            writeln!(body, "define internal void @samples{number}(ptr %out) noinline {{").unwrap();
            for _ in 0..samples {
                let mut arguments = String::new();
                for &(ty, domain) in
                    call.operands.iter().filter(|(_, domain)| !matches!(domain, Domain::Literal(_)))
                {
                    write!(arguments, ", {} {}", parameter(ty), random(&mut rng, ty, domain)).unwrap();
                }
                let at = sweep.sources.len();
                writeln!(body, "%p{at} = getelementptr i64, ptr %out, i64 {at}").unwrap();
                if has_pointers(call) {
                    let contents = random(&mut rng, MEMORY, Domain::Any);
                    writeln!(body, "store {MEMORY} {contents}, ptr %p{at}, align 8").unwrap();
                }
                writeln!(body, "call void @f{number}(ptr %p{at}{arguments})").unwrap();
                sweep.sources.resize(at + words, format!("{} with{arguments}", call.text()));
            }
            writeln!(body, "ret void }}").unwrap();
        }
        sweep
    }

    /// Returns how many words the function writes. They start aligned to 16 bytes.
    fn define(&mut self, number: usize, call: &Call) -> usize {
        let (mut parameters, mut body) = (String::new(), String::new());
        for (index, &(ty, domain)) in call.operands.iter().enumerate() {
            match domain {
                Domain::Literal(_) => {}
                _ if ty.scalar == "ptr" => {
                    write!(parameters, ", {} %o{index}", parameter(ty)).unwrap();
                    writeln!(body, "%a{index} = getelementptr i8, ptr %out, {} %o{index}", parameter(ty))
                        .unwrap();
                }
                _ => write!(parameters, ", {ty} %a{index}").unwrap(),
            }
        }
        writeln!(body, "{}", call.text()).unwrap();
        let mut words = if has_pointers(call) { MEMORY.bits() / 64 } else { 0 };
        for (field, &ty) in call.results.iter().enumerate() {
            let (mut value, mut ty, bits) = ("%r".to_string(), ty, ty.bits());
            if call.results.len() > 1 {
                value = format!("%f{field}");
                writeln!(body, "{value} = extractvalue {} %r, {field}", call.result()).unwrap();
            }
            // LLVM does not say which NaN a result is, so each becomes all ones.
            if ty.float().is_some() && !call.name.contains("bitcast") {
                let whole = ty.with(["i16", "i32", "i64"][ty.scalar_bits().ilog2() as usize - 4]);
                writeln!(
                    body,
                    "%u{field} = fcmp uno {ty} {value}, {value}\n%m{field} = sext {} %u{field} to {whole}\n\
                     %i{field} = bitcast {ty} {value} to {whole}\n%n{field} = or {whole} %i{field}, %m{field}",
                    ty.with("i1")
                )
                .unwrap();
                (value, ty) = (format!("%n{field}"), whole);
            }
            let wide = (bits + 1).next_multiple_of(128);
            writeln!(
                body,
                "%b{field} = bitcast {ty} {value} to i{bits}\n%w{field} = zext i{bits} %b{field} to i{wide}\n\
                 %p{field} = getelementptr i64, ptr %out, i64 {words}\nstore i{wide} %w{field}, ptr %p{field}, align 8"
            )
            .unwrap();
            words += wide / 64;
        }
        writeln!(
            self.functions,
            "define internal void @f{number}(ptr %out{parameters}) #0 {{\n{body}ret void }}"
        )
        .unwrap();
        words as usize
    }

    /// Without inlining, the optimiser cannot fold the calls.
    fn module(&self, inlining: &str) -> String {
        let Self { functions, body, .. } = self;
        format!(
            "{functions}define internal void @all(ptr %out) {{\n{body}ret void }}\nattributes #0 = {{ {inlining} }}\n"
        )
    }

    fn by_llvm(&self) -> Vec<u64> {
        let passes = "always-inline,function(instsimplify,lower-matrix-intrinsics<minimal>)";
        on_host(&self.module("alwaysinline"), "call void @all(ptr @out)", passes, self.sources.len())
    }

    fn assert_gives(&self, name: &str, code: Code, expected: &[u64], tolerance: u64) {
        let module = self.module("noinline")
            + "define KERNEL void @k(ptr %out) { call void @all(ptr %out) \n ret void }";
        let results =
            launch(code, &module, name, 1, expected.len()).unwrap_or_else(|error| panic!("{error}"));
        let wrong = self
            .sources
            .iter()
            .zip(results.iter().zip(expected))
            .filter(|(_, (got, want))| got.abs_diff(**want) > tolerance);
        let wrong: Vec<_> =
            wrong.map(|(source, (got, want))| format!("{source}: {got:#x}, not {want:#x}")).collect();
        assert!(
            wrong.is_empty(),
            "{} words differ on {name}:\n{}",
            wrong.len(),
            wrong[..wrong.len().min(40)].join("\n")
        );
    }
}

fn is_full() -> bool {
    std::env::var_os("FULL_SWEEP").is_some()
}

fn has_pointers(call: &Call) -> bool {
    call.operands.iter().any(|(ty, _)| ty.scalar == "ptr")
}

fn parameter(ty: Type) -> Type {
    if ty.scalar == "ptr" { ty.with("i64") } else { ty }
}

/// Each constrained intrinsic must give what the plain operation does.
fn check(calls: &[Call], tolerance: u64) {
    let (sweep, known) = (Sweep::new(calls), intrinsic_names());
    let expected = sweep.by_llvm();
    sweep.assert_gives("sm_80", Code::Plain, &expected, tolerance);
    let constrained: Vec<_> =
        calls.iter().map(|call| call.constrained(&known).unwrap_or_else(|| call.clone())).collect();
    Sweep::new(&constrained).assert_gives("gfx942", Code::Plain, &expected, tolerance);
}

#[test]
fn instructions_give_what_llvm_does() {
    check(&calls(table::INSTRUCTIONS, true), 0);
}

#[test]
fn intrinsics_give_what_llvm_does() {
    check(&calls(table::INTRINSICS, false), 0);
}

#[test]
fn elementary_functions_are_within_a_few_bits_of_llvms() {
    check(&calls(table::APPROXIMATE, false), 3);
}

/// What a back end cannot compile, and two that NVIDIA's gets wrong: `frem` goes by a rounded quotient, and `ldexp`
/// of a `half` clamps the exponent too soon.
fn is_left_out_of_final_code(call: &Call) -> bool {
    let types = || call.results.iter().chain(call.operands.iter().map(|(ty, _)| ty));
    let has = |parts: &str| parts.split(' ').any(|part| call.name.contains(part));
    has("frem div.fix modf lround lrint matrix.")
        || has("partial.reduce interleave3 interleave4 last.active vector.match")
        || has("itofp fpto fsh") && types().any(|ty| ty.scalar_bits() > 64)
        || has("ldexp frexp") && types().any(|ty| ty.scalar_bits() == 16)
}

#[test]
fn final_code_gives_what_llvm_does() {
    let mut all = [calls(table::INSTRUCTIONS, true), calls(table::INTRINSICS, false)].concat();
    all.retain(|call| !is_left_out_of_final_code(call));
    let sampled: Vec<_> = all.into_iter().step_by(if is_full() { 1 } else { 5 }).collect();
    let sweep = Sweep::new(&sampled);
    let expected = sweep.by_llvm();
    for name in TARGETS {
        sweep.assert_gives(name, Code::Final, &expected, 0);
    }
}
