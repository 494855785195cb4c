//! Kernels that use each part of the language, with the results that the PTX ISA gives them.

use super::single::{HEAD, THREADS, load, module, objection, results};
use crate::support::*;
use gputarget::*;

/// The text for [`module`], and the result of each thread.
type Case = (&'static str, fn(i32) -> i32);

/// Shared memory that nothing has written.
const UNWRITTEN: i32 = -1;

const CONTROL: &[Case] = &[
    (
        "setp.lt.u32 %p0|%p1, %t, 5;
         @%p0 add.u32 %v, %v, 1; @!%p0 add.u32 %v, %v, 10; @%p1 add.u32 %v, %v, 100;
         @%p0 setp.ne.u32 %p0, %t, %t; @%p0 mov.u32 %v, -1;",
        |t| if t < 5 { 1 } else { 110 },
    ),
    ("setp.lt.u32 %p0, %t, 9; mov.u32 %v, 7; @%p0 ret; setp.gt.u32 %p0, %t, 40; @%p0 exit;", |t| {
        if (9..=40).contains(&t) { 7 } else { 0 }
    }),
    (
        "mov.u32 %r0, %t;
         again: setp.eq.u32 %p0, %r0, 0; @%p0 bra done;
         add.u32 %v, %v, %r0; sub.u32 %r0, %r0, 1; bra again;
         done:",
        |t| t * (t + 1) / 2,
    ),
    // A loop with two entrances.
    (
        "setp.lt.u32 %p0, %t, 3; @%p0 bra second;
         first: add.u32 %v, %v, 100;
         second: add.u32 %v, %v, 1; setp.lt.u32 %p1, %v, 200; @%p1 bra first;",
        |t| if t < 3 { 203 } else { 202 },
    ),
    (
        "{ .reg .b32 x; mov.u32 x, 1;
           { .reg .b32 x, %v; mov.u32 x, 20; mov.u32 %v, 300; bra over; trap; over: }
           { bra over; trap; over: add.u32 x, x, %t; }
           add.u32 %v, %v, x; }",
        |t| t + 1,
    ),
    (
        "rem.u32 %r0, %t, 3; table: .branchtargets zero, one, two; brx.idx %r0, table;
         two: add.u32 %v, %v, 100; one: add.u32 %v, %v, 10; zero: add.u32 %v, %v, 1;",
        |t| [1, 11, 111][t as usize % 3],
    ),
    (
        ".func (.reg .b32 sum) triangle(.reg .b32 n) {
           .reg .pred last; .reg .b32 less; mov.u32 sum, 0; setp.eq.u32 last, n, 0; @last ret;
           sub.u32 less, n, 1; call (sum), triangle, (less); add.u32 sum, sum, n; ret; }
         --- setp.ne.u32 %p0, %t, 7; @%p0 call (%v), triangle, (%t);",
        |t| if t == 7 { 0 } else { t * (t + 1) / 2 },
    ),
    (
        ".func (.param .b32 y) twice(.param .b32 x) { .reg .b32 a; ld.param.b32 a, [x]; add.u32 a, a, a; st.param.b32 [y], a; }
         .func (.param .b32 y) minus(.param .b32 x) { .reg .b32 a; ld.param.b32 a, [x]; neg.s32 a, a; st.param.b32 [y], a; }
         .global .u64 both[2] = {twice, minus};
         --- and.b32 %r0, %t, 1; mov.u64 %l0, both; mad.wide.u32 %l0, %r0, 8, %l0; ld.global.u64 %l0, [%l0];
         { .param .b32 x; .param .b32 y; st.param.b32 [x], %t;
           shape: .callprototype (.param .b32 _) _ (.param .b32 _);
           call (y), %l0, (x), shape; ld.param.b32 %v, [y]; }",
        |t| if t % 2 == 0 { 2 * t } else { -t },
    ),
    (
        ".func (.param .b32 y) second(.param .align 8 .b8 pair[16]) {
           .reg .b64 at; .reg .b32 a; mov.u64 at, pair; ld.local.u32 a, [at+8]; st.param.b32 [y], a; }
         --- { .param .align 8 .b8 pair[16]; .param .b32 y;
           st.param.b64 [pair], 5; st.param.b32 [pair+8], %t; call.uni (y), second, (pair); ld.param.b32 %v, [y]; }",
        |t| t,
    ),
];

const MEMORY: &[Case] = &[
    ("mov.u32 %v, (1 << 4 | 3) * 2 - 010 + (0b11 > 2 ? 0x100 : 1 / 1) + WARP_SZ + (-7 >> 1);", |_| 314),
    (
        ".const .s16 grid[][3] = {{1, -2}, {3, 4, 5}}; .global .f32 half = 0.5; .global .u64 middle = generic(grid) + 8;
         --- ld.const.s16 %r0, [grid+2]; ld.const.s16 %r1, [grid+4]; ld.global.u64 %l0, [middle]; ld.s16 %r2, [%l0];
         ld.global.b32 %v, [half]; add.u32 %v, %v, %r0; add.u32 %v, %v, %r1; add.u32 %v, %v, %r2;",
        |_| 0x3f00_0002,
    ),
    ("st.shared.u8 [%word], 200; ld.shared.s8 %r0, [%word]; ld.shared.u8 %r1, [%word]; add.u32 %v, %r0, %r1;", |_| 144),
    (
        ".reg .v4 .b32 four; ld.global.nc.L1::no_allocate.v4.b32 four, [%in+16]; ld.v2.u32 {_, %r0}, [%in];
         add.u32 %v, four.w, %r0;",
        |_| 208,
    ),
    (
        "mov.b64 %l0, {%t, 7}; mov.b128 %q0, {%l0, 9}; mov.b128 {%l1, %l2}, %q0; mov.b64 {%h0, %h1, %h2, %h3}, %l1;
         mov.b32 %v, {%h2, %h0};",
        |t| t << 16 | 7,
    ),
    (
        ".extern .shared .align 4 .b8 dynamic[];
         --- cvta.shared.u64 %l0, dynamic; mad.wide.u32 %l1, %t, 4, %l0; st.u32 [%l1], %t; bar.sync 0;
         ld.shared.u32 %v, [dynamic+252]; mov.u32 %r0, %dynamic_smem_size; add.u32 %v, %v, %r0;
         isspacep.shared %p0, %l1; isspacep.global %p1, %l1; @!%p0 trap; @%p1 trap;",
        |_| 63 + 256,
    ),
    (
        ".local .b32 few[4]; st.local.u32 few[2], %t; cvta.local.u64 %l0, few; ld.u32 %v, [%l0+8];
         stacksave.u64 %l1; alloca.u64 %l2, 32, 16; st.local.u32 [%l2+28], 5; ld.local.u32 %r0, [%l2+28];
         stackrestore.u64 %l1; add.u32 %v, %v, %r0;",
        |t| t + 5,
    ),
    ("red.global.add.u32 [%in], %t; atom.inc.u32 %r0, [%in+4], 150; bar.sync 0; ld.v2.u32 {%r0, %r1}, [%in]; add.u32 %v, %r0, %r1;", |_| {
        100 + 63 * 32 + (101 + 64) % 151
    }),
    (
        "atom.cas.b32 %r0, [%own], 105, 1; atom.acq_rel.sys.exch.b32 %v, [%own], 0; fence.acq_rel.gpu; membar.gl;",
        |t| if t == 5 { 1 } else { 100 + t },
    ),
    ("st.shared.u32 words[%t], %t; bar.sync 0; and.b32 %r0, %t, 7; ld.shared.u32 %v, words[%r0+2];", |t| t % 8 + 2),
    // LLVM widens a load so.
    (
        ".global .align 16 .b8 few[6] = {1, 0, 0, 0, 6};
         --- .pragma \"used_bytes_mask 0x3f\"; ld.global.v4.b32 {%r0, %r1, %r2, %r3}, [few];
         and.b32 %r1, %r1, 0xffff; add.u32 %v, %r0, %r1;",
        |_| 7,
    ),
    // Only global memory flushes the denormals.
    (
        "st.shared.u32 [%word], 1; red.shared.add.f32 [%word], 0f00000002; red.global.add.f32 [%own], 0f00000002;
         ld.shared.u32 %r0, [%word]; ld.global.u32 %r1, [%own]; add.u32 %v, %r0, %r1;",
        |_| 3,
    ),
    ("st.u32 [%own], 0x3c004000; mov.b32 %r0, 0x3c003c00; red.add.noftz.f16x2 [%own], %r0; ld.u32 %v, [%own];", |_| 0x4000_4200),
    (
        "createpolicy.fractional.L2::evict_last.b64 %l0, 1.0; prefetch.global.L2 [%own]; nanosleep.u32 5;
         prefetch.tensormap [%in]; ld.global.L2::cache_hint.u32 %v, [%own], %l0;",
        |t| 100 + t,
    ),
];

const LANES: &[Case] = &[
    ("shfl.sync.down.b32 %v|%p0, %t, 3, 0x181f, -1; @!%p0 neg.s32 %v, %v;", |t| {
        if t % 8 < 5 { t + 3 } else { -t }
    }),
    ("shfl.sync.up.b32 %v, %t, 2, 0x1000, -1;", |t| if t % 16 < 2 { t } else { t - 2 }),
    ("shfl.sync.idx.b32 %v, %t, 13, 0x181f, -1;", |t| t / 8 * 8 + 5),
    // From two different instructions.
    (
        "and.b32 %r0, %t, 1; setp.eq.u32 %p0, %r0, 1; @%p0 bra odd;
         shfl.sync.bfly.b32 %v, %t, 1, 31, -1; bra done;
         odd: neg.s32 %r1, %t; shfl.sync.bfly.b32 %v, %r1, 1, 31, -1; done:",
        |t| if t % 2 == 0 { -(t + 1) } else { t - 1 },
    ),
    (
        "setp.lt.u32 %p0, %t, 36; vote.sync.ballot.b32 %v, !%p0, -1; vote.sync.uni.pred %p1, %p0, -1; @%p1 add.u32 %v, %v, 9;",
        |t| {
            if t < 32 { 9 } else { !15 }
        },
    ),
    ("shr.u32 %r0, %t, 2; match.any.sync.b32 %v, %r0, -1;", |t| 15 << (t & 28)),
    ("sub.s32 %r0, 9, %t; redux.sync.min.s32 %v, %r0, -1;", |t| 9 - (t | 31)),
    (
        "setp.lt.u32 %p0, %t, 35; @%p0 activemask.b32 %v; mov.u32 %r0, %lanemask_le; and.b32 %v, %v, %r0;",
        |t| {
            if t < 35 { (u32::MAX >> (31 - t % 32)) as i32 } else { 0 }
        },
    ),
    ("elect.sync _|%p0, -1; selp.u32 %r0, 1, 0, %p0; redux.sync.add.u32 %v, %r0, -1;", |_| 1),
];

const BARRIERS: &[Case] = &[
    // The second warp produces, and the first consumes.
    (
        "setp.lt.u32 %p0, %t, 32; @%p0 bra consume;
         st.shared.u32 [%word], %t; bar.arrive 3, 64; bra done;
         consume: bar.sync 3, 64; ld.shared.u32 %v, [%word+128]; bar.sync 4, 32; done:",
        |t| if t < 32 { t + 32 } else { 0 },
    ),
    (
        "setp.lt.u32 %p0, %t, 41; bar.red.popc.u32 %v, 1, %p0; barrier.cta.red.and.pred %p1, 2, 64, %p0;
         bar.red.or.pred %p2, 0, !%p0; @%p1 trap; @!%p2 trap;",
        |_| 41,
    ),
    (
        "and.b32 %r0, %t, 1; setp.eq.u32 %p0, %r0, 0; st.shared.u32 [%word], %t; @%p0 bra even;
         barrier.sync 0; bra done; even: barrier.sync 0; done: ld.shared.u32 %v, [words+252];",
        |_| 63,
    ),
    (
        ".shared .b64 gate; setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [gate], 64; bar.sync 0;
         st.shared.u32 [%word], %t; mbarrier.arrive.shared.b64 %l0, [gate];
         first: mbarrier.test_wait.shared.b64 %p1, [gate], %l0; @!%p1 bra first;
         ld.shared.u32 %v, [words+252]; mbarrier.arrive.shared.b64 _, [gate];
         second: mbarrier.try_wait.parity.shared.b64 %p1, [gate], 1; @!%p1 bra second;",
        |_| 63,
    ),
    // Bytes in flight hold a phase open.
    (
        ".shared .b64 gate; setp.ne.u32 %p0, %t, 0; @%p0 ret; mbarrier.init.shared.b64 [gate], 3;
         mbarrier.arrive.noComplete.shared.b64 %l0, [gate], 2; mbarrier.pending_count.b64 %v, %l0;
         mbarrier.arrive.expect_tx.shared.b64 %l0, [gate], 16; mbarrier.test_wait.shared.b64 %p1, [gate], %l0; @%p1 trap;
         mbarrier.complete_tx.shared.b64 [gate], 16; mbarrier.test_wait.shared.b64 %p1, [gate], %l0; @!%p1 trap;",
        |t| if t == 0 { 3 } else { 0 },
    ),
];

const COPIES: &[Case] = &[
    ("cp.async.ca.shared.global [%word], [%own], 4; cp.async.wait_all; ld.shared.u32 %v, [%word];", |t| 100 + t),
    ("cp.async.ca.shared.global [%word], [%own], 4; cp.async.commit_group; bar.sync 0; ld.shared.u32 %v, [%word];", |_| UNWRITTEN),
    ("cp.async.ca.shared.global [%word], [%own], 4; cp.async.wait_group 0; ld.shared.u32 %v, [%word];", |_| UNWRITTEN),
    // Each thread's newest group stays in flight.
    (
        "setp.lt.u32 %p0, %t, 10; @%p0 cp.async.ca.shared.global [%word], [%own], 4; cp.async.commit_group;
         @!%p0 cp.async.ca.shared.global [%word], [%own], 4; cp.async.commit_group;
         cp.async.wait_group 1; ld.shared.u32 %v, [%word];",
        |t| if t < 10 { 100 + t } else { UNWRITTEN },
    ),
    (
        "setp.eq.u32 %p0, %t, 0; @%p0 cp.async.cg.shared.global [words], [%in], 16, 8; cp.async.wait_all; bar.sync 0;
         ld.shared.u32 %v, [%word];",
        |t| *[100, 101, 0, 0].get(t as usize).unwrap_or(&UNWRITTEN),
    ),
    (
        ".shared .b64 gate; setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [gate], 64; bar.sync 0;
         cp.async.ca.shared.global [%word], [%own], 4; cp.async.mbarrier.arrive.noinc.shared.b64 [gate];
         wait: mbarrier.test_wait.parity.shared.b64 %p1, [gate], 0; @!%p1 bra wait; ld.shared.u32 %v, [words+252];",
        |_| 163,
    ),
];

const VIDEO: &[Case] = &[
    ("mov.b32 %r0, 0x8000; vadd.s32.s32.u32 %v, %r0.b1, %t;", |t| t - 128),
    ("mov.b32 %r0, 0x11223344; mov.b32 %r1, 20; vsub.u32.u32.u32.sat %v.b2, %t, %r1, %r0;", |t| {
        0x1100_3344 | (t - 20).max(0) << 16
    }),
    ("mov.b32 %r0, -1; mov.b32 %r1, 5; vshr.u32.u32.u32.clamp.add %v, %r0, %t, %r1;", |t| {
        (u32::MAX.checked_shr(t as u32).unwrap_or(0) as i32).wrapping_add(5)
    }),
    ("mov.b32 %r0, 1000; vmad.s32.s32.s32.shr7 %v, -%t, %r0, %r0;", |t| (1000 - 1000 * t) >> 7),
    ("mov.b32 %r0, -1; vset.s32.u32.lt.add %v, %r0, %t, %t;", |t| t + 1),
    ("mov.b32 %r0, 0x7ff0fff0; vadd2.s32.s32.s32.sat %v, %r0, %t.h22, %v;", |t| {
        (0x7ff0 + t).min(0x7fff) << 16 | (t - 16) & 0xffff
    }),
    ("mov.b32 %r0, 0x01020304; vabsdiff4.u32.u32.u32.add %v.b310, %r0, %t, %t;", |t| {
        t + (t - 4).abs() + 3 + 1
    }),
    ("mov.b32 %r0, 0xfd03; vavrg4.s32.s32.s32 %v, %r0, %v, %v;", |_| 0xfe02),
];

pub fn modules() -> Vec<String> {
    [CONTROL, MEMORY, LANES, BARRIERS, COPIES, VIDEO].concat().iter().map(|(text, _)| module(text)).collect()
}

fn check(cases: &[Case]) {
    let failure = |&(text, expected): &Case| {
        let (ptx, expected) = (module(text), (0..THREADS as i32).map(expected).collect::<Vec<_>>());
        let problem = objection(&ptx).or_else(|| match results(&ptx) {
            Ok(found) => (found != expected).then(|| format!("{found:?} is not {expected:?}")),
            Err(error) => Some(error.to_string()),
        });
        problem.map(|problem| format!("{text}\n{problem}\n\n"))
    };
    let failures: String = cases.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn predicates_labels_scopes_and_calls() {
    check(CONTROL);
}

#[test]
fn variables_addresses_and_atomics() {
    check(MEMORY);
}

#[test]
fn lanes_exchange_values() {
    check(LANES);
}

#[test]
fn named_barriers_and_mbarriers() {
    check(BARRIERS);
}

#[test]
fn a_copy_lands_at_its_wait_and_no_sooner() {
    check(COPIES);
}

#[test]
fn video_instructions() {
    check(VIDEO);
}

#[test]
fn a_file_may_have_a_byte_order_mark_and_carriage_returns() {
    let ptx =
        format!("\u{feff}// é\n{}", module("/* one\ntwo */ mov.u32 %v, 3; // three")).replace('\n', "\r\n");
    assert_eq!(results(&ptx).unwrap(), [3; THREADS]);
}

#[test]
fn a_wide_store_leaves_elements_out() {
    let ptx = ".version 8.8 .target sm_100 .address_size 64 .entry k(.param .u64 out) {
        .reg .b64 at; .reg .b32 x; ld.param.u64 at, [out]; mov.u32 x, 7; st.global.v8.b32 [at], {_, x, _, x, _, _, _, _}; }";
    let (program, mut given) =
        (Device::simulator().load_ptx(&target("sm_100"), ptx, "in.ptx"), arguments("4xi32=1"));
    program.unwrap().launch("k", &Launch::new([1; 3], [1; 3]), &mut given).unwrap();
    assert_eq!(given[0].to_vec::<i32>().unwrap(), [1, 7, 1, 7]);
}

#[test]
fn clusters_know_their_places_and_meet() {
    let ptx = format!(
        "{HEAD}.entry k(.param .u64 out) .explicitcluster .reqnctapercluster 2, 1, 1 {{
           .reg .b32 %r<4>; .reg .b64 %l<3>; ld.param.u64 %l0, [out];
           mov.u32 %r0, %ctaid.x; xor.b32 %r1, %r0, 1; mad.wide.u32 %l1, %r0, 4, %l0; mad.wide.u32 %l2, %r1, 4, %l0;
           mov.u32 %r2, %clusterid.x; mov.u32 %r3, %cluster_ctarank; mad.lo.u32 %r2, %r2, 10, %r3; st.u32 [%l1], %r2;
           .reg .pred %p; mov.pred %p, %is_explicit_cluster; @!%p trap;
           barrier.cluster.arrive; barrier.cluster.wait; ld.u32 %r2, [%l2]; st.u32 [%l1+16], %r2; }}"
    );
    assert_eq!(objection(&ptx), None);
    let mut given = arguments("8xi32=0");
    load(ptx).unwrap().launch("k", &Launch::new([4, 1, 1], [1; 3]), &mut given).unwrap();
    assert_eq!(given[0].to_vec::<i32>().unwrap(), [0, 1, 10, 11, 1, 0, 11, 10]);
}

#[test]
fn a_kernel_has_the_bounds_that_it_states_and_the_shared_memory_that_it_reaches() {
    let ptx = format!(
        "{HEAD}.shared .b8 near[100], far[2000], unused[30000];
         .func helper {{ st.shared.u8 [far], 1; }}
         .entry calls(.param .f32 x, .param .align 4 .b8 s[12]) .reqntid 8, 2 {{ st.shared.u8 [near+1], 1; call helper; }}
         .entry alone .maxntid 16, 4 {{ .shared .b32 own[5]; st.shared.u32 [own], 1; }}"
    );
    assert_eq!(objection(&ptx), None);
    let program = load(ptx).unwrap();
    let [calls, alone] = program.kernels().collect::<Vec<_>>()[..] else { panic!("{program:?}") };
    assert_eq!((calls.static_shared_bytes, calls.bounds.required_size), (2100, Some([8, 2, 1])));
    assert_eq!((alone.static_shared_bytes, alone.bounds.max_threads), (20, Some(64)));
    assert_eq!(calls.parameters.iter().map(ToString::to_string).collect::<Vec<_>>(), ["f32", "12 bytes"]);
}
