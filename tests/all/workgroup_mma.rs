//! The database's instructions of a workgroup, with ptxas as the judge.

use crate::support::*;
use gputarget::{ElementType::*, hardware::*, *};
use std::process::Command;

fn name_in_ptx(element: ElementType) -> String {
    let names = [(F8E4M3Fn, "e4m3"), (F8E5M2, "e5m2"), (I8, "s8"), (I32, "s32")];
    names.iter().find(|it| it.0 == element).map_or(element.to_string(), |it| it.1.into())
}

/// A `tcgen05.mma` has its shape in a register, so only its kind can be judged.
fn instruction(mma: WorkgroupMma, n: u32) -> String {
    let (types @ [a, _, c], k) = (mma.types(), mma.shapes().next().unwrap().k);
    if mma.homes(Operand::C) == [OperandHome::Tensor] {
        let kind = [(F16, "f16"), (Bf16, "f16"), (Tf32, "tf32"), (I8, "i8")]
            .iter()
            .find(|it| it.0 == a)
            .map_or("f8f6f4", |it| it.1);
        return format!("tcgen05.mma.cta_group::1.kind::{kind} [r0], d, d, r0, 1;");
    }
    let sums: Vec<_> = (0..n * c.bits() / 64).map(|index| format!("r{index}")).collect();
    let flags = if a.is_integer() {
        ""
    } else if mma.transposes() {
        ", 1, 1, 1, 1"
    } else {
        ", 1, 1"
    };
    let [a, b, c] = types.map(name_in_ptx);
    format!("wgmma.mma_async.sync.aligned.m64n{n}k{k}.{c}.{a}.{b} {{{}}}, d, d, 1{flags};", sums.join(", "))
}

fn assembles(target: &Target, version: PtxVersion, body: &str) -> bool {
    let arch = target.arch();
    let ptx = format!(
        ".version {version}\n.target {arch}\n.address_size 64\n.entry k() {{ .reg .b32 r<128>; .reg .b64 d; {body} }}"
    );
    let mut ptxas = Command::new(toolchain("nvidia/cu13/bin/ptxas"));
    run(ptxas.args(["-O0", "-o", "/dev/null", "-arch", arch, "-"]), ptx).code == Some(0)
}

#[test]
fn a_target_lists_exactly_those_that_ptxas_takes() {
    let names = [
        "sm_90", "sm_90a", "sm_100", "sm_100a", "sm_100f", "sm_103a", "sm_103f", "sm_110a", "sm_110f",
        "sm_120a",
    ];
    in_parallel(&names.map(target), |_, target| {
        let version = target.nvidia().unwrap().min_ptx;
        for mma in WorkgroupMma::all() {
            let is_taken = assembles(target, version.max(mma.min_ptx()), &instruction(mma, 8));
            assert_eq!(target.wgp().workgroup_mma.contains(&mma), is_taken, "{mma} on {target}");
        }
    });
}

#[test]
fn wgmma_has_the_widths_that_ptxas_takes() {
    let target = target("h100");
    in_parallel(&target.wgp().workgroup_mma, |_, &mma| {
        let all: String = mma.shapes().map(|shape| instruction(mma, shape.n)).collect();
        assert!(assembles(&target, mma.min_ptx(), &all), "{mma}");
        for n in (8..=256).step_by(8).filter(|&n| mma.shapes().all(|shape| shape.n != n)) {
            assert!(!assembles(&target, mma.min_ptx(), &instruction(mma, n)), "{mma} has N = {n}");
        }
    });
}

#[test]
fn the_best_instruction_is_a_workgroups_and_the_preferred_one_stays_a_subgroups() {
    let (large, thin) = (
        MatmulProblem::new([4096; 3], [F16, F16, F32]),
        MatmulProblem::new([16, 4096, 4096], [F16, F16, F32]),
    );
    for (name, best) in [
        ("h100", "NV_WGMMA_F32_64xNx16_F16"),
        ("b200", "NV_TCGEN05_F32_MxNx16_F16"),
        ("rtx5090", "NV_MMA_SYNC_F32_16x8x16_F16"),
    ] {
        let target = target(name);
        assert_eq!(target.best_mma(&large).unwrap().to_string(), best);
        assert_eq!(target.preferred_mma(&large).unwrap().to_string(), "NV_MMA_SYNC_F32_16x8x16_F16");
        assert!(matches!(target.best_mma(&thin).unwrap(), AnyMma::Subgroup(_)));
    }
}

#[test]
fn the_attribute_carries_them_and_irees_form_leaves_them_out() {
    let (context, target) = (new_context(), target("h100"));
    let attribute = TargetAttr::new(&context, &target).unwrap();
    assert_has(attribute, &["workgroup_mma = [", "NV_WGMMA_I32_64xNx32_I8"]);
    assert_eq!(attribute.to_target().unwrap().wgp().workgroup_mma, target.wgp().workgroup_mma);
    assert!(!run(&mut command("attr h100 --format iree"), "").out.contains("WGMMA"));
}
