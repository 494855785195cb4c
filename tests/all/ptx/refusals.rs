//! PTX that is not read.

use super::single::{HEAD, load, module, objection, results};
use crate::support::*;
use gputarget::*;

#[test]
fn what_ptxas_refuses_is_an_error_with_its_line() {
    let flaws = [
        ("add.u32 %v, %t;", "more operands"),
        ("add.u32 %v, %t, %t, %t;", "4 operands"),
        ("add.u32 %v, %t, %l0;", "`%l0` has 64 bits"),
        ("mov.u32 %r8, 1;", "`%r8` is not declared"),
        ("mov.u32 %v 1;", "expected `;`"),
        ("mov.u32 %v, 1 / 0;", "divides by zero"),
        ("mov.u32 %v, 99999999999999999999999;", "64 bits"),
        ("mov.u32 %v, #;", "`#`"),
        ("@%t trap;", "`%t`"),
        ("{ inner: } bra inner;", "no label `inner`"),
        ("twice: twice:", "declared twice"),
        ("{ .reg .b32 x; } mov.u32 x, 1;", "`x` is not declared"),
        ("ld.global.u32 %v, [words];", "not in global memory"),
        ("ld.relaxed.u32 %v, [%in];", "scope"),
        ("cp.async.cg.shared.global [words], [%in], 4;", "16"),
        ("ld.volatile.global.ca.u32 %v, [%in];", "cache operator"),
        ("ld.shared.nc.u32 %v, [words];", "global memory"),
        ("bar.sync 16;", "at most 15"),
        ("add.u32 %v, %tid.x, 1;", "only `mov`"),
        ("add.u32 %v, words, 4;", "`mov` its address"),
        (".pragma \"used_bytes_mask x\"; ld.global.u32 %v, [%in];", "a number"),
        ("call nothing;", "`nothing`"),
        (".func f(.reg .b32 x) { } --- call f;", "0 arguments"),
        (".global .b8 a[2] = {1, 2, 3}; ---", "more values"),
        (".const .b8 a[65537]; --- ld.const.u8 %v, [a];", "65536"),
        (".shared .align 3 .b8 a[2];", "power of two"),
        ("/* open", "no end"),
    ];
    for (text, part) in flaws {
        let ptx = module(&format!("\n{text}"));
        assert!(objection(&ptx).is_some(), "{text}");
        refused(load(ptx), &["in.ptx:5: ", part]);
    }
}

#[test]
fn an_instruction_needs_its_architecture_and_its_version() {
    let kernel =
        ".address_size 64\n.entry k {\n.reg .b32 r; redux.sync.add.u32 r, 1, -1; bmsk.wrap.b32 r, r, r; }";
    refused(
        load(format!(".version 8.0 .target sm_75 {kernel}")),
        &["in.ptx:3", "`redux.sync.add.u32`", "sm_80"],
    );
    refused(load(format!(".version 7.0 .target sm_80 {kernel}")), &["in.ptx:3", "`bmsk.wrap.b32`", "7.6"]);
}

#[test]
fn textures_and_all_else_that_is_unknown_are_named_together() {
    let ptx = module(
        "tex.1d.v4.s32.s32 {%r0, %r1, %r2, %r3}, [%in, {%t}];
         suld.b.1d.b32.trap {%r0}, [%in, {%t}]; txq.width.b32 %r0, [%in];
         mov.u32 %v, %pm0;",
    );
    assert_eq!(objection(&ptx), None);
    let parts = [
        "`tex.1d.v4.s32.s32` at in.ptx:4",
        "`suld.b.1d.b32.trap` at in.ptx:5",
        "`txq.width.b32`",
        "`%pm0` at in.ptx:6",
    ];
    assert!(matches!(refused(load(ptx), &parts), RunError::NotSimulated(_)));
    let sparse = "mma.sp.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16";
    let operands = "{%r0, %r1}, {%r0, %r1}, {%r0, %r1}, {%r0, %r1}, %t, 0";
    refused(load(module(&format!("{sparse} {operands};"))), &["does not know", sparse]);
    refused(load(module(".global .texref image; ---")), &["`.texref` at in.ptx:4"]);
    refused(load(module(".extern .func elsewhere; --- call elsewhere;")), &["the function `elsewhere`"]);
}

#[test]
fn depth_takes_no_stack() {
    let nested = |open: &str, middle: &str, close: &str| open.repeat(50_000) + middle + &close.repeat(50_000);
    assert_eq!(results(&module(&format!("mov.u32 %v, {};", nested("-(", "3", ")")))).unwrap()[0], 3);
    load(module(&format!(".global .b8 a{} = {}; ---", "[1]".repeat(50_000), nested("{", "1", "}")))).unwrap();
    refused(load(module(&nested("{", "", "}"))), &["in.ptx:4", "nest"]);
}

#[test]
fn sizes_take_no_memory() {
    assert_eq!(
        results(&module(".reg .b32 x<4000000000>; mov.u32 x3999999999, 2; mov.u32 %v, x3999999999;"))
            .unwrap()[0],
        2
    );
    refused(load(module(".global .b64 a[1 << 40][1 << 40] = {{1}, {2}}; ---")), &["in.ptx:4", "limit"]);
    refused(
        load(module(".shared .b8 a[50000]; st.shared.u8 [a], 1;")),
        &["in.ptx:4", "dynamic shared memory"],
    );
    refused(results(&module(".local .b8 a[1 << 40];")), &["stack"]);
    refused(load(format!("{HEAD}.entry k(.param .b8 a[1 << 40]) {{ }}")), &["in.ptx:4", "pass a buffer"]);
    if std::env::var_os("FULL_SWEEP").is_some() {
        let branches = format!(
            "list: .branchtargets {}a; {} a:",
            "a,".repeat(1 << 14),
            "brx.idx 0, list;".repeat(1 << 14)
        );
        refused(load(module(&branches)), &["in.ptx:4", "tables"]);
        refused(load(module(&";".repeat(1 << 23))), &["in.ptx:4", "split the module"]);
    }
}
