//! Producers and consumers, and the barriers between them.

use super::{workgroup::*, *};
use crate::values::*;
use gputarget::{
    ElementType::*,
    MatrixOrder::*,
    emitting::{OperandKind, Role, SharedTile},
    running::FindingKind,
};

const SIZE: [u32; 3] = [56, 48, 200];
const STAGES: u32 = 2;

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    NoWaitForTheCopy,
    NoWaitForTheProduct,
}

fn config(target: &Target) -> TileConfig {
    let mut config =
        target.tile_config(&MatmulProblem::new([64, 64, 32], [F16, F16, F32]).by_workgroup()).unwrap();
    config.stages = STAGES;
    config
}

fn roles(target: &Target) -> [Role; 2] {
    match config(target).subgroups.iter().product() {
        4 => [Role::new(4).with_registers(40), Role::new(4).with_registers(216)],
        consumers => [Role::new(4), Role::new(consumers)],
    }
}

fn threads(target: &Target) -> u32 {
    config(target).threads() + 4 * target.subgroup_size()
}

fn emit<'c, 'a>(
    b: &Builder<'c, 'a>,
    [x, y, out, x_map, y_map]: [Value<'c, 'a>; 5],
    flaw: Flaw,
) -> Result<(), EmitError> {
    let (a, config, [m, n, k]) = (b.arith().signed(), config(b.target()), SIZE);
    let ([tile_m, tile_n, tile_k], consumers) = (config.workgroup_tile(), config.subgroups.iter().product());
    let (x, y) = (view(b, x, [m, k], RowMajor).through(x_map), view(b, y, [k, n], RowMajor).through(y_map));
    let [left, right] = SharedTile::factors(&config, [("x", RowMajor), ("y", RowMajor)]);
    let (left, right) = (b.shared_tile(&left)?, b.shared_tile(&right)?);
    let (full, free, steps) =
        (b.phase_barriers(STAGES, 4)?, b.phase_barriers(STAGES, consumers)?, k.div_ceil(tile_k));

    b.with_roles(&roles(b.target()), |b, role, subgroup| {
        if role == 0 {
            return b.for_each(0, steps, 1, |b, step| {
                let (stage, phase) = (a.rem(step, STAGES)?, a.div(step, STAGES)?);
                free.at(stage).wait(b, a.sub(phase, 1)?)?;
                let copies = [
                    [x.part(0, step, [tile_m, tile_k]), left.stage(stage)],
                    [y.part(step, 0, [tile_k, tile_n]), right.stage(stage)],
                ];
                full.at(stage).copy_and_arrive(b, &copies)
            });
        }
        let sums = b.workgroup_sums(&config, |b, zeros| {
            let [sums] = b.for_range(0, steps, 1, [zeros.value()], |b, step, [sums]| {
                let stage = a.rem(step, STAGES)?;
                if flaw != Flaw::NoWaitForTheCopy {
                    full.at(stage).wait(b, a.div(step, STAGES)?)?;
                }
                let sums = b.workgroup_mma(left.stage(stage), right.stage(stage), zeros.with_value(sums))?;
                let sums = if flaw == Flaw::NoWaitForTheProduct { sums } else { sums.wait(b)? };
                free.at(stage).arrive(b).map(|()| [sums.value()])
            })?;
            Ok(zeros.with_value(sums))
        })?;
        b.barrier()?;
        b.mma_store(sums, own_part(b, &config, subgroup, view(b, out, [m, n], RowMajor))?)
    })
}

fn run(device: &Device, target: &Target, flaw: Flaw) -> Result<Option<String>, RunError> {
    let (mut buffers, expected) = operands([F16, F16, F32], SIZE, [RowMajor; 2]);
    launch(device, target, threads(target), &mut buffers, |b, pointers| emit(b, pointers, flaw))?;
    Ok(difference(&values(&buffers[2]), &expected, 0.0))
}

pub fn check(device: &Device, target: &Target) {
    assert_eq!(
        run(device, target, Flaw::None).unwrap_or_else(|error| panic!("{target}: {error}")),
        None,
        "{target}"
    );
}

#[test]
fn a_producer_feeds_a_consumer_on_every_target_in_any_order() {
    let targets = if is_full_sweep() { with_matrix_instructions() } else { FAMILIES.map(target).into() };
    in_parallel(&targets, |index, target| {
        check(&checked().with_final_code(), target);
        check(&checked().with_seed(index as u64), target);
    });
}

#[test]
fn a_target_that_newer_ptx_has_renamed_keeps_its_instructions() {
    check(&checked(), &target("sm_101a"));
}

#[test]
fn budgets_move_registers_where_the_target_can() {
    for (name, can) in [("sm_90a", true), ("sm_100a", true), ("sm_90", false)] {
        let (context, target) = (new_context(), target(name));
        let bounds = LaunchBounds::required_size([threads(&target), 1, 1]);
        let module = kernel(&context, &target, bounds, |b, pointers| emit(b, pointers, Flaw::None)).unwrap();
        let ptx = text_of(&module, &target, Format::Assembly);
        assert_eq!([ptx.contains("setmaxnreg.dec"), ptx.contains(".maxnreg 216")], [can; 2], "{name}");
        assert_eq!(complaints_of_ptxas(name, &ptx), "");
    }
}

#[test]
fn a_wait_that_is_left_out_is_found_at_its_line_of_rust() {
    for name in ["sm_90a", "sm_100a"] {
        for (flaw, kind) in [
            (Flaw::NoWaitForTheCopy, FindingKind::MissingWait),
            (Flaw::NoWaitForTheProduct, FindingKind::EarlyReuse),
        ] {
            let Err(RunError::Findings(found)) = run(&checked(), &target(name), flaw) else {
                panic!("{name}: no {kind}")
            };
            assert!(found.list.iter().any(|finding| finding.kind == kind), "{name}: {found}");
            assert_has(found, &["roles.rs:"]);
        }
    }
}

type Mistake = for<'c, 'a> fn(&Builder<'c, 'a>, [Value<'c, 'a>; 2]) -> Result<(), EmitError>;

fn tile<'c, 'a>(
    b: &Builder<'c, 'a>,
    operand: Operand,
    size: [u32; 2],
) -> Result<MatrixView<'c, 'a>, EmitError> {
    let tile =
        SharedTile::new(&format!("{operand}{}", size[0]), config(b.target()).mma, operand, size, RowMajor);
    Ok(b.shared_tile(&tile.for_workgroup())?.stage(0))
}

fn copy_out<'c, 'a>(
    b: &Builder<'c, 'a>,
    rows: u32,
    memory: Value<'c, 'a>,
    map: Value<'c, 'a>,
) -> Result<(), EmitError> {
    b.copy_out(
        tile(b, Operand::A, [rows, 32])?,
        view(b, memory, [64; 2], RowMajor).through(map).part(0, 0, [rows, 32]),
    )
}

#[test]
fn each_mistake_is_refused_with_what_would_work() {
    use {Operand::*, OperandKind::*};
    let cases: &[(Mistake, OperandKind, &str)] = &[
        (
            |b, [memory, map]| copy_out(b, 32, b.offset(memory, b.types().f16, b.arith().i32(64))?, map),
            Layout,
            "its buffer's start",
        ),
        (
            |b, _| {
                let (x, y) = (tile(b, A, [64, 32])?, tile(b, B, [32, 64])?);
                b.workgroup_sums(&config(b.target()), |b, zeros| {
                    let step = |b: &_, _, [sums]: [_; 1]| {
                        Ok([Builder::workgroup_mma(b, x, y, zeros.with_value(sums))?.value()])
                    };
                    b.for_range(0, 2, 1, [zeros.value()], step).map(|_| zeros)
                })
                .map(drop)
            },
            Fragment,
            "their last product",
        ),
        (|b, _| b.with_roles(&[Role::new(3)], |_, _, _| Ok(())), Count, "128 threads"),
        (|b, _| b.with_roles(&[Role::new(4), Role::new(0)], |_, _, _| Ok(())), Count, "none empty"),
        (|b, _| b.with_roles(&[Role::new(4).with_registers(20)], |_, _, _| Ok(())), Range, "from 24 to 256"),
        (
            |b, _| b.with_roles(&[Role::new(4)], |b, _, _| b.with_roles(&[Role::new(4)], |_, _, _| Ok(()))),
            Place,
            "a role",
        ),
        (
            |b, _| b.with_roles(&[Role::new(4)], |b, _, own| b.workgroup_reduce(Reduce::Add, own).map(drop)),
            Place,
            "a role",
        ),
        (|b, _| b.for_each(0, 2, 1, |b, _| b.phase_barriers(1, 1).map(drop)), Place, "in a loop"),
        (|b, _| b.phase_barriers(2, 1)?.at(2).arrive(b), Range, "below 2"),
        (|b, _| b.phase_barriers(1, 1)?.at(0).wait(b, -2), Range, "from -1"),
        (|b, [memory, _]| copy_out(b, 32, memory, memory), Place, "the map alone"),
        (|b, [memory, _]| copy_out(b, 32, memory, b.arith().i32(0)), Place, "parameter of the kernel"),
        (
            |b, [memory, map]| copy_out(b, 32, memory, map).and_then(|()| copy_out(b, 64, memory, map)),
            Layout,
            "a parameter of its own",
        ),
        (
            |b, [memory, _]| b.copy_out(view(b, memory, [8; 2], RowMajor), view(b, memory, [8; 2], RowMajor)),
            AddressSpace,
            "a tile",
        ),
        (
            |b, [memory, map]| {
                let plain =
                    b.shared_tile(&SharedTile::new("plain", config(b.target()).mma, A, [32; 2], RowMajor))?;
                b.copy_out(plain.stage(0), view(b, memory, [32; 2], RowMajor).through(map))
            },
            Layout,
            "`for_workgroup`",
        ),
        (
            |b, _| {
                let tile = SharedTile::new("", config(b.target()).mma, A, [64; 2], RowMajor);
                b.shared_tile(&tile.for_workgroup().in_dynamic_memory(512)).map(drop)
            },
            Alignment,
            "multiple of 1024",
        ),
        (
            |b, _| {
                b.workgroup_sums(&config(b.target()), |b, sums| {
                    b.workgroup_mma(tile(b, A, [32; 2])?, tile(b, B, [32, 64])?, sums)
                })
                .map(drop)
            },
            Layout,
            "64 x K and K x 64",
        ),
        (
            |b, _| {
                b.workgroup_sums(&config(b.target()), |b, sums| {
                    b.workgroup_mma(tile(b, C, [64, 32])?, tile(b, B, [32, 64])?, sums)
                })
                .map(drop)
            },
            Type,
            "a tile of f16",
        ),
        (
            |b, _| {
                b.with_roles(&[Role::new(2); 2], |b, _, _| {
                    b.workgroup_sums(&config(b.target()), |_, sums| Ok(sums)).map(drop)
                })
            },
            Count,
            "these 64 threads",
        ),
    ];
    for (name, (mistake, kind, part)) in
        ["h100", "b200"].into_iter().flat_map(|name| cases.iter().map(move |case| (name, case)))
    {
        let context = new_context();
        let module = kernel(&context, &target(name), LaunchBounds::required_size([128, 1, 1]), mistake);
        let error = refused(module.map(drop), &[part]);
        assert!(matches!(error, EmitError::Operand { kind: found, .. } if found == *kind), "{error:?}");
    }
}
