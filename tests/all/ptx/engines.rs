//! What Hopper's and Blackwell's asynchronous instructions refuse, and the rules of a tensor map.

use super::single::module;
use crate::support::*;
use gputarget::{hardware::*, *};

fn for_target(name: &str, text: &str) -> String {
    module(text).replace("sm_90", name)
}

#[test]
fn forms_that_are_not_simulated_are_refused_by_name() {
    let sums = "{%r0, %r1, %r2, %r3}";
    let forms = [
        (
            "sm_90a",
            "wgmma.mma_async.sp.sync.aligned.m64n8k32.f32.f16.f16",
            &*format!("{sums}, %l0, %l1, %r4, 0, 1, 1, 1, 0, 0"),
        ),
        (
            "sm_90a",
            "cp.async.bulk.tensor.3d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes",
            "[%words], [%in, {%t, %t, %t}], [%word], {%h0}",
        ),
        ("sm_90a", "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32", "[%in], [%words], 16"),
        ("sm_100a", "tcgen05.alloc.cta_group::2.sync.aligned.shared::cta.b32", "[%words], 32"),
        ("sm_100a", "tcgen05.mma.cta_group::2.kind::f16", "[%r0], %l0, %l1, %r1, %p0"),
        ("sm_100a", "tcgen05.mma.sp.cta_group::1.kind::f16", "[%r0], %l0, %l1, [%r2], %r1, %p0"),
        ("sm_100a", "tcgen05.cp.cta_group::1.128x256b", "[%r0], %l0"),
    ];
    for (name, form, operands) in forms {
        let ptx = for_target(name, &format!("{form} {operands};"));
        complaints_of_ptxas(name, &ptx);
        let error = refused(Device::simulator().load_ptx(&target(name), ptx, "in.ptx"), &[form, "in.ptx:4"]);
        assert!(matches!(error, RunError::NotSimulated(_)), "{error}");
    }
}

/// Copies the box at the origin, of at most 256 bytes, and gives what lands.
fn fetched(map: &str, bytes: u32) -> Result<Vec<i32>, RunError> {
    let rank = map.parse::<Argument>()?.shape().unwrap().len();
    let ptx = module(&format!(
        ".shared .align 1024 .b32 tile[64]; .shared .b64 gate;
         mov.u32 %r0, tile; mad.lo.u32 %r0, %t, 4, %r0; st.shared.u32 [%r0], -1;
         setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [gate], 1; bar.sync 0;
         @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [gate], {bytes};
         @%p0 cp.async.bulk.tensor.{rank}d.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%in, {{{}}}], [gate];
         again: mbarrier.try_wait.parity.shared.b64 %p1, [gate], 0; @!%p1 bra again; ld.shared.u32 %v, [%r0];",
        vec!["%v"; rank].join(", ")
    ));
    let mut given = [map.parse()?, Argument::buffer(&[0_i32; 64])];
    checked().load_ptx(&target("sm_90"), ptx, "in.ptx")?.launch(
        "k",
        &Launch::new([1; 3], [64, 1, 1]),
        &mut given,
    )?;
    Ok(given[1].to_vec::<i32>()?[..bytes as usize / 4].into())
}

#[test]
fn a_map_has_its_own_sizes_strides_steps_and_fill() {
    let numbers = format!("4x8xi32={}", (1..=32).map(|it| it.to_string()).collect::<Vec<_>>().join(","));
    let of = |map: &str, bytes| fetched(&format!("tensormap:{map}:{numbers}"), bytes).unwrap();
    assert_eq!(of("box=2x4", 32), [1, 2, 3, 4, 9, 10, 11, 12]);
    assert_eq!(of(" BOX = 2x4 : Sizes=1x3", 32), [1, 2, 3, 0, 0, 0, 0, 0]);
    assert_eq!(of("box=2x4:sizes=2x4:strides=16", 32), [1, 2, 3, 4, 17, 18, 19, 20]);
    assert_eq!(of("box=4x4:steps=3x1", 32), [1, 2, 3, 4, 25, 26, 27, 28]);
    let filled = fetched("tensormap:box=4:fill=nan:2xf32=1", 16).unwrap();
    assert_eq!(
        filled.iter().map(|&bits| f32::from_bits(bits as u32).is_nan()).collect::<Vec<_>>(),
        [false, false, true, true]
    );
}

#[test]
fn a_map_that_the_driver_would_refuse_is_refused_with_the_rule() {
    let flaws = [
        ("box=2x3:4x8xi32=0", "16"),
        ("box=2x4:4x6xi32=0", "16"),
        ("box=257x4:4x8xi32=0", "256"),
        ("box=0x4:4x8xi32=0", "256"),
        ("box=2x16:swizzle=32:4x16xi32=0", "swizzle"),
        ("box=2x32:swizzle=128/32:4x32xi32=0", "sm_100"),
        ("box=2x4:steps=9x1:4x8xi32=0", "8"),
        ("box=2x4:fill=nan:4x8xi32=0", "NaN"),
        ("box=1x1x1x1x1x4:1x1x1x1x1x4xi32=0", "5"),
        ("box=2x4:sizes=5x8:4x8xi32=0", "spans 160 bytes"),
        ("box=4:4x8xi32=0", "1 dimensions"),
        ("box=2x4:box=2x4:4x8xi32=0", "each field once"),
        ("swizzle=32:4x8xi32=0", "a box"),
        ("box=2x4", "ends in its buffer"),
    ];
    let program = checked().load_ptx(&target("sm_90"), module(""), "in.ptx").unwrap();
    for (map, part) in flaws {
        let launch = |map| {
            program.launch("k", &Launch::new([1; 3], [64, 1, 1]), &mut [map, Argument::buffer(&[0_i32; 64])])
        };
        refused(format!("tensormap:{map}").parse().and_then(launch), &[part]);
    }
}

#[test]
fn a_map_is_read_back_from_its_text() {
    let map = TensorMap::new(&[8, 64]).with_swizzle(MapSwizzle::Bytes128By32).with_fill(MapFill::Nan);
    let map = map.with_sizes(&[9, 60]).with_strides(&[64]).with_steps(&[2, 1]);
    assert_eq!(map.to_string(), "box=8x64:swizzle=128/32:fill=nan:sizes=9x60:strides=64:steps=2x1");
    assert_eq!(map.to_string().parse::<TensorMap>().unwrap(), map);
}

#[test]
fn a_kernels_own_map_takes_only_a_buffer_that_suits_it() {
    use crate::kernels::{Example, cases::*};
    let (context, target) = (new_context(), target("h100"));
    let program = checked()
        .load(&Compiler::new(&target).unwrap(), &Example::Matmul.build(&context, &target).unwrap())
        .unwrap();
    for (argument, part) in [
        ("64x64xf32=0", "cannot be one of f32"),
        ("64x60xf16=0", "16"),
        ("4096xf16=0", "2 dimensions"),
        ("null", "tensor map"),
        ("same=1", "the buffer of argument 1, and the view that goes through it 0"),
        (
            "tensormap:box=128x64:swizzle=128:sizes=40x64:same=0",
            "lines of 40, and the view that goes through it 64",
        ),
    ] {
        let mut case = Case::matmul(Version::Emitted, &target, [64; 3]).unwrap();
        case.arguments[3] = argument.parse().unwrap();
        refused(program.launch("matmul", &case.launch, &mut case.arguments), &[part]);
    }
}
