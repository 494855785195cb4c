//! Valid PTX that goes wrong when it runs.

use super::single::{module, objection, results};
use crate::support::*;
use gputarget::{FaultKind::*, *};

#[track_caller]
fn check(text: &str, kind: FaultKind, parts: &[&str]) {
    let ptx = module(text);
    assert_eq!(objection(&ptx), None);
    match refused(results(&ptx), parts) {
        RunError::Fault(fault) => assert_eq!(fault.kind, kind, "{fault}"),
        other => panic!("{other}"),
    }
}

#[test]
fn a_fault_names_the_source_line_or_else_the_ptx_line() {
    check("\n\nld.u32 %v, [%own+4];", OutOfBounds, &["thread [63, 0, 0]", "argument 0", "(at in.ptx:6)"]);
    check(".file 1 \"sum.py\"\n--- .loc 1 12 5\ntrap;", Trap, &["`trap`", "(at sum.py:12:5)"]);
}

#[test]
fn an_access_stays_in_its_variable_its_space_and_its_alignment() {
    check("ld.shared.u32 %v, [words+256];", OutOfBounds, &["`words`"]);
    check(".local .b32 one; ld.local.u32 %v, [one+4];", OutOfBounds, &["stack"]);
    check("ld.global.v2.u32 {%r0, %r1}, [%in+4];", BadAccess, &["aligned"]);
    check("cvta.shared.u64 %l0, words; ld.global.u32 %v, [%l0];", BadAccess, &["global"]);
    check(".const .b32 c; --- cvta.const.u64 %l0, c; st.u32 [%l0], 1;", BadAccess, &["constant"]);
    check("cp.async.cg.shared.global [words], [%in+4], 16;", BadAccess, &["aligned"]);
}

#[test]
fn calls_and_branches_need_somewhere_to_go() {
    check("shape: .callprototype _ (); call %in, (), shape;", BadAccess, &["no function"]);
    check("list: .branchtargets only; brx.idx %t, list; only:", Misuse, &["past the last target"]);
    check(".func deeper { call deeper; } --- setp.eq.u32 %p0, %t, 0; @%p0 call deeper;", StackOverflow, &[]);
    check("again: bra again;", StepLimit, &["in.ptx:4"]);
}

#[test]
fn barriers_that_cannot_complete_are_reported() {
    check("shr.u32 %r0, %t, 5; bar.sync %r0, 64;", Deadlock, &[]);
    check("bar.sync 1, 96;", Deadlock, &[]);
    check("mov.u32 %r0, 48; bar.sync 1, %r0;", Misuse, &["48"]);
    check("shfl.sync.idx.b32 %v, %t, 0, 31, 1;", Misuse, &["own lane"]);
    check("mbarrier.arrive.shared.b64 _, [words];", Misuse, &["`mbarrier.init`"]);
    check(
        "setp.ne.u32 %p0, %t, 0; @%p0 ret; mbarrier.init.shared.b64 [words], 2; mbarrier.arrive.shared.b64 %l0, [words];
         wait: mbarrier.test_wait.shared.b64 %p0, [words], %l0; @!%p0 bra wait;",
        Deadlock,
        &["in.ptx:5", "missing arrivals is 1"],
    );
}
