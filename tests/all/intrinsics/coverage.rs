//! The simulator knows every target-independent intrinsic that `llc` compiles for either vendor.

use super::{
    Code,
    call::{Call, Domain, calls},
    intrinsic_names, load_ir, table,
};
use crate::support::*;
use std::collections::BTreeMap;

/// The starts of names that belong to something which device code does not have.
const FOREIGN: [(&str, &str); 6] = [
    ("exceptions", "eh. seh. localaddress localescape localrecover"),
    ("coroutines, which the optimiser splits", "coro."),
    (
        "a language's runtime",
        "objc. swift. gcread gcroot gcwrite experimental.gc. experimental.deoptimize experimental.guard \
         experimental.stackmap experimental.patchpoint",
    ),
    ("instrumentation", "instrprof. asan. hwasan. allow.sanitize. stackguard stackprotector alloc.token.id"),
    (
        "another processor or calling convention",
        "ptrauth. protected.field.ptr preserve. call.preallocated. callbr.landingpad icall.branch.funnel \
         loop.decrement set.loop. start.loop. test.set.loop. test.start.loop.",
    ),
    ("debug records, which are no calls once they are read", "dbg."),
];

/// AMD's back end compiles these. They reach parts of the hardware's registers that are not modelled.
const REFUSED: [&str; 4] = ["get.fpenv", "set.fpenv", "get.fpmode", "write_register"];

/// Those that the sweep does not have. `%p`, `%n`, `%x`, `%v`, `%f`, `%m` and `%ps` are operands.
const OTHERS: &str = r#"
ptr addressofreturnaddress()
ptr adjust.trampoline(ptr %p)
void init.trampoline(ptr %p, ptr @abort, ptr %p)
i1 allow.runtime.check(metadata !"a")
i1 allow.ubsan.check(i8 1)
i32 annotation(i32 %n, ptr %p, ptr %p, i32 1)
ptr ptr.annotation(ptr %p, ptr %p, ptr %p, i32 1, ptr %p)
void var.annotation(ptr %p, ptr %p, ptr %p, i32 1, ptr %p)
void codeview.annotation(metadata !{})
void assume(i1 true)
void clear_cache(ptr %p, ptr %p)
void trap()
void debugtrap()
void ubsantrap(i8 1)
void donothing()
void sideeffect()
void (...) fake.use(i32 %n)
token experimental.convergence.anchor()
token experimental.convergence.entry()
void experimental.noalias.scope.decl(metadata !{!1})
i1 experimental.widenable.condition()
half fptrunc.round(float %x, metadata !"round.upward")
i1 experimental.constrained.fcmps(float %x, float %x, metadata !"olt", metadata !"fpexcept.strict")
{float, float} sincospi(float %x)
ptr frameaddress(i32 0)
ptr returnaddress(i32 0)
ptr sponentry()
ptr addrspace(1) thread.pointer()
ptr threadlocal.address(ptr @local)
i32 get.dynamic.area.offset()
ptr addrspace(5) stackaddress()
ptr addrspace(5) stacksave()
void stackrestore(ptr addrspace(5) %slot)
void lifetime.start(ptr addrspace(5) %slot)
void lifetime.end(ptr addrspace(5) %slot)
i64 get.fpenv()
void set.fpenv(i64 0)
void reset.fpenv()
i32 get.fpmode()
void set.fpmode(i32 %n)
void reset.fpmode()
i32 get.rounding()
void set.rounding(i32 %n)
ptr invariant.start(i64 4, ptr %p)
void invariant.end(ptr %p, i64 4, ptr %p)
ptr launder.invariant.group(ptr %p)
ptr strip.invariant.group(ptr %p)
i1 is.constant(i32 %n)
i64 objectsize(ptr %p, i1 false, i1 false, i1 false)
ptr load.relative(ptr %p, i32 %n)
<4 x i1> loop.dependence.raw.mask(ptr %p, ptr %out, i64 8)
<4 x i1> loop.dependence.war.mask(ptr %p, ptr %out, i64 8)
ptr ptrmask(ptr %p, i64 -16)
void memcpy.element.unordered.atomic(ptr align 4 %p, ptr align 4 %p, i32 %n, i32 4)
void memmove.element.unordered.atomic(ptr align 4 %p, ptr align 4 %p, i32 %n, i32 4)
void memset.element.unordered.atomic(ptr align 4 %p, i8 0, i32 %n, i32 4)
void pcmarker(i32 1)
void prefetch(ptr %p, i32 0, i32 0, i32 1)
void pseudoprobe(i64 1, i64 1, i32 0, i64 -1)
void reloc.none(metadata !"abort")
void xray.customevent(ptr %p, i64 1)
void xray.typedevent(i64 1, ptr %p, i64 1)
i1 type.test(ptr %p, metadata !"a")
i1 public.type.test(ptr %p, metadata !"a")
{ptr, i1} type.checked.load(ptr %p, i32 0, metadata !"a")
{ptr, i1} type.checked.load.relative(ptr %p, i32 0, metadata !"a")
i64 read_register(metadata !{!"exec"})
i64 read_volatile_register(metadata !{!"exec"})
void write_register(metadata !{!"m0"}, i32 0)
i64 readcyclecounter()
i64 readsteadycounter()
i32 ssa.copy(i32 %n)
i32 vscale()
<4 x i32> experimental.vp.reverse(<4 x i32> %v, <4 x i1> %m, i32 %n)
<4 x i32> experimental.vp.splice(<4 x i32> %v, <4 x i32> %v, i32 1, <4 x i1> %m, i32 %n, i32 %n)
<4 x i32> experimental.vp.strided.load(ptr %p, i32 %n, <4 x i1> %m, i32 %n)
void experimental.vp.strided.store(<4 x i32> %v, ptr %p, i32 %n, <4 x i1> %m, i32 %n)
i32 vp.cttz.elts(<4 x i32> %v, i1 false, <4 x i1> %m, i32 %n)
<4 x i32> vp.load(ptr %p, <4 x i1> %m, i32 %n)
{<4 x i32>, i32} vp.load.ff(ptr %p, <4 x i1> %m, i32 %n)
<4 x i32> vp.gather(<4 x ptr> %ps, <4 x i1> %m, i32 %n)
void vp.scatter(<4 x i32> %v, <4 x ptr> %ps, <4 x i1> %m, i32 %n)
<4 x ptr> vp.inttoptr(<4 x i32> %v, <4 x i1> %m, i32 %n)
<4 x i32> vp.ptrtoint(<4 x ptr> %ps, <4 x i1> %m, i32 %n)
"#;

/// A call of each intrinsic, as the parameters and the body of a function.
fn samples(known: &[String]) -> BTreeMap<String, (String, String)> {
    let plain =
        [calls(table::INSTRUCTIONS, true), calls(table::INTRINSICS, false), calls(table::APPROXIMATE, false)]
            .concat();
    let forms = |call: &Call| [Some(call.clone()), call.constrained(known), call.predicated(known)];
    let mut samples = BTreeMap::new();
    for call in plain.iter().flat_map(forms).flatten().filter(|call| !call.is_instruction) {
        let operands =
            call.operands.iter().enumerate().filter(|(_, (_, domain))| !matches!(domain, Domain::Literal(_)));
        let parameters: Vec<_> = operands.map(|(index, (ty, _))| format!("{ty} %a{index}")).collect();
        samples
            .entry(call.name.clone())
            .or_insert((parameters.join(", "), keep(&call.result(), call.text())));
    }
    let mut others: Vec<_> = OTHERS.trim().lines().map(String::from).collect();
    for name in known {
        let repeat = |text, prefix| vec![text; name[prefix..].parse().unwrap()].join(", ");
        let whole = || format!("<{} x i32>", 4 * name[name.len() - 1..].parse::<u32>().unwrap());
        others.push(match name.rsplit_once('.') {
            Some(("vp.reduce", kind)) if kind.starts_with('f') => {
                format!("float {name}(float %x, <4 x float> %f, <4 x i1> %m, i32 %n)")
            }
            Some(("vp.reduce", _)) => format!("i32 {name}(i32 %n, <4 x i32> %v, <4 x i1> %m, i32 %n)"),
            _ if name.starts_with("vector.interleave") => {
                format!("{} {name}({})", whole(), repeat("<4 x i32> %v", name.len() - 1))
            }
            _ if name.starts_with("vector.deinterleave") => {
                format!("{{{}}} {name}({} zeroinitializer)", repeat("<4 x i32>", name.len() - 1), whole())
            }
            _ => continue,
        });
    }
    for line in others {
        let name = line.split(' ').find_map(|word| {
            Some(word.split_once('(')?.0).filter(|name| known.iter().any(|known| known == name))
        });
        let name = name.unwrap_or_else(|| panic!("LLVM has no intrinsic in `{line}`"));
        let (result, call) = line.split_once(&format!(" {name}(")).unwrap();
        let text = format!(
            "{}call {result} @llvm.{name}({call}",
            if result.starts_with("void") { "" } else { "%r = " }
        );
        let text =
            if call.contains("%slot") { format!("%slot = alloca i32, addrspace(5)\n{text}") } else { text };
        let parameters = "ptr %p, i32 %n, float %x, <4 x i32> %v, <4 x float> %f, <4 x i1> %m, <4 x ptr> %ps";
        samples.insert(name.into(), (parameters.into(), keep(result, text)));
    }
    samples
}

/// Uses the result, so that the code generator must select the call.
fn keep(result: &str, call: String) -> String {
    match result.starts_with("void") || result == "token" {
        true => call,
        false => format!("{call}\nstore volatile {result} %r, ptr %out"),
    }
}

fn module<'a>(samples: impl IntoIterator<Item = &'a (String, String)>) -> String {
    let mut module = "@local = thread_local global i32 0\ndefine void @abort() { ret void }\n!0 = distinct !{!0}\n!1 = distinct !{!1, !0}\n".to_string();
    for (number, (parameters, body)) in samples.into_iter().enumerate() {
        let comma = if parameters.is_empty() { "" } else { ", " };
        module += &format!(
            "define void @f{number}(ptr %out{comma}{parameters}) convergent {{\n{body}\nret void }}\n"
        );
    }
    module
}

#[test]
fn the_simulator_knows_each_intrinsic_that_a_back_end_compiles() {
    let known = intrinsic_names();
    let samples = samples(&known);
    // These need more than a call, and other tests here run them.
    let elsewhere = ["va_start", "va_copy", "va_end", "experimental.convergence.loop"];
    let is_foreign = |name: &str| {
        FOREIGN.iter().flat_map(|(_, starts)| starts.split(' ')).any(|start| name.starts_with(start))
    };
    let missing: Vec<_> = known
        .iter()
        .filter(|name| {
            !samples.contains_key(*name) && !is_foreign(name) && !elsewhere.contains(&name.as_str())
        })
        .collect();
    assert!(missing.is_empty(), "there is no sample of {missing:?}");

    let table: Vec<_> = (0..samples.len()).map(|number| format!("ptr @f{number}")).collect();
    let all = format!(
        "{}@all = constant [{} x ptr] [{}]\ndefine KERNEL void @k(ptr %out) {{ store ptr @all, ptr %out \n ret void }}",
        module(samples.values()),
        table.len(),
        table.join(", ")
    );
    let all = output(
        llvm("opt").args(["-S", "-mtriple=amdgcn-amd-amdhsa"]),
        all.replace("KERNEL", "amdgpu_kernel"),
    );
    let refusal = refused(load_ir(Code::Plain, &all, "gfx942"), &["the simulator does not know"]).to_string();
    // A name with its types starts with the names of shorter intrinsics too.
    let named = |text: &str| {
        known
            .iter()
            .filter(|name| format!("{text}.").starts_with(&format!("llvm.{name}.")))
            .max_by_key(|name| name.len())
    };
    let unknown: Vec<_> = refusal.split('`').filter_map(named).collect();
    assert!(REFUSED.iter().all(|name| unknown.iter().any(|unknown| unknown == name)), "{refusal}");
    in_parallel(&unknown, |_, &name| {
        let compiles = |(triple, processor, global)| {
            let mut llc = llvm("llc");
            llc.args(["-mtriple", triple, "-mcpu", processor]).env("LLVM_DISABLE_SYMBOLIZATION", "1");
            let ran = run(
                &mut llc,
                module([&samples[name]]).replace("thread_local", "").replace("addrspace(1)", global),
            );
            assert!(!ran.err.contains("<stdin>:") && !ran.err.contains("cannot be verified"), "{}", ran.err);
            ran.code == Some(0)
        };
        let is_compiled =
            [("amdgcn-amd-amdhsa", "gfx942", "addrspace(1)"), ("nvptx64-nvidia-cuda", "sm_90", "")]
                .into_iter()
                .any(compiles);
        assert_eq!(is_compiled, REFUSED.contains(&name.as_str()), "whether llc compiles `llvm.{name}`");
    });
}
