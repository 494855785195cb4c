//! Each mistake of `mistakes.mlir` and `mistakes.ptx` is the body of a kernel, under `== what | kinds | targets`.
//! A line with `-` is only in the wrong kernel, and one with `+` only in the mended one. `// <-` marks the lines that
//! must be named, and no other may be.

use super::*;
use crate::support::*;
use std::collections::BTreeSet;

const MLIR: &str = "!s = memref<128xf32, #gpu.address_space<workgroup>> !g = memref<256xf32> !p = !llvm.ptr<1>
gpu.module @m { func.func @twice(%v: f32) -> f32 { %w = arith.addf %v, %v : f32 return %w : f32 }
gpu.func @k(%in: !g, %out: !g, %flag: !p, %data: !p) workgroup(%s: !s) kernel {
  CONSTANTS %zero = arith.constant 0.0 : f32 %one = arith.constant 1.0 : f32
  %t = gpu.thread_id x %g = gpu.global_id x %next = arith.xori %t, %c1 : index %far = arith.xori %t, %c64 : index
  %ti = arith.index_cast %t : index to i32 %gi = arith.index_cast %g : index to i32 %x = arith.sitofp %ti : i32 to f32
  %first = arith.cmpi eq, %t, %c0 : index %even = arith.cmpi ult, %t, %next : index
  %receiver = arith.cmpi eq, %g, %c0 : index %sender = arith.cmpi eq, %g, %c128 : index
  %kept = llvm.alloca %i1 x i128 : (i32) -> !llvm.ptr
BODY
llvm.return } }";

const WAIT: &str = r#"scf.while : () -> () { %seen = llvm.load %flag atomic syncscope("DEVICE") ORDERING {alignment = 4 : i64} : !p -> i32
    %again = arith.cmpi eq, %seen, %i0 : i32 scf.condition(%again) } do { scf.yield }"#;

const PTX: &str = ".version 8.6\n.target sm_90\n.address_size 64
.entry k(.param .u64 in, .param .u64 out, .param .u64 flag, .param .u64 data) .reqnctapercluster 2, 1, 1 {
  .shared .align 16 .b8 s[1024]; .shared .b64 gate; .shared .b32 slot;
  .reg .b32 %t, %g, %v, %own, %next, %far; .reg .b64 %data, %mine, %state; .reg .pred %p, %first, %leads;
  .reg .b32 %c<4>, %columns, %lanes; .reg .b64 %tile;
  mov.u32 %t, %tid.x; mov.u32 %g, %ctaid.x; mad.lo.u32 %g, %g, 128, %t;
  ld.param.u64 %data, [data]; mad.wide.u32 %mine, %g, 4, %data;
  mov.u32 %v, s; mad.lo.u32 %own, %t, 4, %v; xor.b32 %next, %own, 4; xor.b32 %far, %own, 256;
  setp.eq.u32 %first, %t, 0; setp.lt.u32 %leads, %t, 32; shr.u32 %c0, %v, 4; and.b32 %c0, %c0, 0x3fff; cvt.u64.u32 %tile, %c0;
BODY
ret; }";

/// Each stays on its line. `%tile` is a descriptor whose strides are zero, so a product reads the first 128 bytes of `s`.
const PTX_SHORTHAND: [(&str, &str); 7] = [
    ("GATE(1)", "@%first mbarrier.init.shared.b64 [gate], 1; bar.sync 0;"),
    ("PHASE(0)", "{ again: mbarrier.try_wait.parity.shared.b64 %p, [gate], 0; @!%p bra again; }"),
    ("FILLED", "st.shared.u32 [%own], 0; fence.proxy.async; bar.sync 0;"),
    (
        "WGMMA",
        "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%c0, %c1, %c2, %c3}, %tile, %tile, 0, 1, 1, 0, 0;",
    ),
    (
        "ALLOCATE",
        "@%leads tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [slot], 32; bar.sync 0; ld.shared.u32 %columns, [slot]; \
         and.b32 %lanes, %t, 96; mad.lo.u32 %lanes, %lanes, 65536, %columns;",
    ),
    (
        "TCGEN05",
        "or.b64 %tile, %tile, 1 << 46; @%first tcgen05.mma.cta_group::1.kind::f16 [%columns], %tile, %tile, 0x8040010, 0;",
    ),
    ("FREE", "bar.sync 0; @%leads tcgen05.dealloc.cta_group::1.sync.aligned.b32 %columns, 32;"),
];

struct Mistake {
    what: &'static str,
    kind: &'static str,
    target: &'static str,
    body: &'static str,
    is_ptx: bool,
}

fn mistakes() -> Vec<Mistake> {
    let mut all = Vec::new();
    for (file, is_ptx) in [(include_str!("mistakes.mlir"), false), (include_str!("mistakes.ptx"), true)] {
        for (head, body) in file.split("== ").filter_map(|case| case.split_once('\n')) {
            let [what, kind, targets] = head.split(" | ").collect::<Vec<_>>()[..] else { panic!("{head}") };
            let targets =
                if targets == "all" { TARGETS.into() } else { targets.split(' ').collect::<Vec<_>>() };
            all.extend(targets.into_iter().map(|target| Mistake { what, kind, target, body, is_ptx }));
        }
    }
    all
}

impl Mistake {
    /// `kept` is the sign of the lines that stay.
    fn source(&self, kept: char) -> String {
        let lines = self.body.lines().filter(|line| line.starts_with(kept) || !line.starts_with(['+', '-']));
        let body = lines.map(|line| line.trim_start_matches(kept)).collect::<Vec<_>>().join("\n");
        if self.is_ptx {
            let body = PTX_SHORTHAND.iter().fold(body, |body, (short, long)| body.replace(short, long));
            return PTX.replace("BODY", &body).replace("sm_90", target(self.target).arch());
        }
        let constants = [0, 1, 2, 4, 16, 64, 128]
            .map(|n| format!("%c{n} = arith.constant {n} : index %i{n} = arith.constant {n} : i32"));
        let mut source = MLIR.replace("CONSTANTS", &constants.join(" ")).replace("BODY", &body);
        for ordering in ["acquire", "monotonic"] {
            source = source
                .replace(&format!("WAIT({ordering})"), &WAIT.replace("ORDERING", ordering).replace('\n', ""));
        }
        // The returns before a further function are the kernel's own.
        let (kernel, rest) = source.split_at(source.find("\n}\n").map_or(source.len(), |end| end));
        let source = kernel.replace("llvm.return", "gpu.return") + rest;
        let [workgroup, device] =
            if target(self.target).nvidia().is_some() { ["block", "device"] } else { ["workgroup", "agent"] };
        source.replace("WORKGROUP", workgroup).replace("DEVICE", device)
    }

    fn run(&self, source: &str, seed: Option<u64>) -> Result<Outcome, RunError> {
        let device = seed.into_iter().fold(checked(), Device::with_seed);
        let program = match self.is_ptx {
            true => device.load_ptx(&target(self.target), source, "in.ptx")?,
            false => load_mlir(&device, source, self.target),
        };
        let mut given = arguments("256xf32=random 256xf32=0 1xi32=0 256xi32=0");
        program.launch("k", &Launch::new([2, 1, 1], [128, 1, 1]), &mut given)
    }
}

const SEEDS: [Option<u64>; 3] = [None, Some(1), Some(2)];

#[test]
fn each_planted_mistake_is_found_at_its_lines_whatever_the_order() {
    let (all, failures) = (mistakes(), std::sync::Mutex::new(String::new()));
    for name in TARGETS {
        assert!(all.iter().filter(|it| it.target == name).count() >= 40, "{name}");
    }
    in_parallel(&all, |_, it| {
        let source = it.source('-');
        let marked: BTreeSet<_> =
            (1..).zip(source.lines()).filter(|(_, line)| line.ends_with("// <-")).map(|it| it.0).collect();
        for seed in SEEDS {
            let result = it.run(&source, seed);
            let found: (BTreeSet<_>, BTreeSet<_>) = match &result {
                Err(RunError::Findings(found)) => (
                    found.list.iter().map(|it| it.kind.to_string()).collect(),
                    found.list.iter().flat_map(lines).collect(),
                ),
                Err(RunError::Fault(fault)) => {
                    ([format!("{:?}", fault.kind)].into(), fault.position.iter().map(|at| at.line).collect())
                }
                _ => Default::default(),
            };
            if found != (it.kind.split(", ").map(Into::into).collect(), marked.clone()) {
                let shown = result.map_or_else(|error| error.to_string(), |_| "nothing".into());
                *failures.lock().unwrap() +=
                    &format!("{} on {}, {seed:?}, at {marked:?}: {shown}\n\n", it.what, it.target);
                break;
            }
        }
    });
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn each_planted_mistake_raises_no_alarm_once_it_is_mended() {
    let failures = std::sync::Mutex::new(String::new());
    in_parallel(&mistakes(), |_, it| {
        if let Some(error) = SEEDS.into_iter().find_map(|seed| it.run(&it.source('+'), seed).err()) {
            *failures.lock().unwrap() += &format!("{} on {}: {error}\n\n", it.what, it.target);
        }
    });
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn a_vector_has_its_index_checked_in_a_module_with_no_other_use_of_a_memref() {
    let body = "%t = gpu.thread_id x %v = arith.constant dense<1> : vector<1xi8>
        %c0 = arith.constant 0 : index vector.store %v, %m[%c0, %t] : memref<2x2xi8>, vector<1xi8>";
    let ran = run(
        &mut command("run - --target h100 --grid 1 --block 3 --arg 2x2xi8=0 --check"),
        gpu_kernel("%m: memref<2x2xi8>", body),
    );
    assert_has(ran.err, &["dimension 1 of `m`", "<stdin>:3:40: "]);
}

#[test]
fn what_only_lock_step_forbids_is_right_where_lanes_run_apart() {
    let of_lock_step = mistakes().into_iter().filter(|it| it.target == "sm_60").collect::<Vec<_>>();
    assert_eq!(of_lock_step.len(), 4);
    for it in of_lock_step.into_iter().map(|it| Mistake { target: "h100", ..it }) {
        it.run(&it.source('-'), None).unwrap_or_else(|error| panic!("{}: {error}", it.what));
    }
}
