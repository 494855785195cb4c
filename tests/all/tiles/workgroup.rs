//! Products of whole tiles, and copies through tensor maps. One source takes each target's own way.

use super::*;
use crate::values::*;
use gputarget::{ElementType::*, MatrixOrder::*, Operand::*, emitting::SharedTile};

const ORDERS: [[MatrixOrder; 2]; 4] =
    [[RowMajor, ColumnMajor], [RowMajor, RowMajor], [ColumnMajor, ColumnMajor], [ColumnMajor, RowMajor]];
const HALVES: [ElementType; 3] = [F16, F16, F32];
const OTHERS: [[ElementType; 3]; 6] = [
    [Bf16, Bf16, F32],
    [F16; 3],
    [Tf32, Tf32, F32],
    [F8E4M3Fn, F8E4M3Fn, F32],
    [F8E5M2, F8E4M3Fn, F32],
    [I8, I8, I32],
];

/// A buffer of a matrix that is given row by row.
pub fn matrix(element: ElementType, rows: &[f64], size: [u32; 2], order: MatrixOrder) -> Argument {
    let name = if element == Tf32 { F32 } else { element }.to_string();
    let (values, shape) = match order {
        RowMajor => (rows.into(), size),
        ColumnMajor => (transposed(rows, size[1] as usize), [size[1], size[0]]),
    };
    buffer(&name, &values).with_shape(&shape.map(u64::from)).unwrap()
}

pub fn view<'c, 'a>(
    b: &Builder<'c, 'a>,
    pointer: Value<'c, 'a>,
    size: [u32; 2],
    order: MatrixOrder,
) -> MatrixView<'c, 'a> {
    let [rows, columns] = size.map(|side| b.arith().u32(side));
    let pitch = if order == RowMajor { columns } else { rows };
    MatrixView::new(pointer, pitch, order).with_rows(rows).with_columns(columns).aligned(16)
}

/// Factors of `m x k` and `k x n`, zeros for the result, and the factors again; and their product.
pub fn operands(
    types: [ElementType; 3],
    [m, n, k]: [u32; 3],
    orders: [MatrixOrder; 2],
) -> ([Argument; 5], Vec<f64>) {
    let (x, y) = (seeded(1, (m * k) as usize, -2..3, 1.0), seeded(2, (k * n) as usize, -2..3, 1.0));
    let buffers = [
        matrix(types[0], &x, [m, k], orders[0]),
        matrix(types[1], &y, [k, n], orders[1]),
        matrix(types[2], &vec![0.0; (m * n) as usize], [m, n], RowMajor),
        Argument::same_as(0),
        Argument::same_as(1),
    ];
    (buffers, product(&x, &transposed(&y, n as usize), k as usize))
}

pub fn own_part<'c, 'a>(
    b: &Builder<'c, 'a>,
    config: &TileConfig,
    subgroup: Value<'c, 'a>,
    all: MatrixView<'c, 'a>,
) -> Result<MatrixView<'c, 'a>, EmitError> {
    let (a, [rows, columns, _]) = (b.arith().unsigned(), config.subgroup_tile());
    Ok(all.part(
        a.div(subgroup, config.subgroups[1])?,
        a.rem(subgroup, config.subgroups[1])?,
        [rows, columns],
    ))
}

#[derive(Clone, Copy, Debug)]
struct Case {
    types: [ElementType; 3],
    orders: [MatrixOrder; 2],
    /// What the tiles are chosen for.
    problem: [u32; 3],
    has_maps: bool,
}

impl Case {
    fn config(self, target: &Target) -> Option<TileConfig> {
        target.tile_config(&MatmulProblem::new(self.problem, self.types).by_workgroup()).ok()
    }

    /// The matrices end within the tiles.
    fn size(config: &TileConfig) -> [u32; 3] {
        let [m, n, k] = config.workgroup_tile();
        [(m - 16).max(16), (n - 16).max(16), 5 * k - 16]
    }

    fn emit<'c, 'a>(
        self,
        b: &Builder<'c, 'a>,
        [x, y, out, x_map, y_map]: [Value<'c, 'a>; 5],
    ) -> Result<(), EmitError> {
        let config = self.config(b.target()).unwrap();
        let ([m, n, k], [tile_m, tile_n, tile_k]) = (Self::size(&config), config.workgroup_tile());
        let (x, y) = (view(b, x, [m, k], self.orders[0]), view(b, y, [k, n], self.orders[1]));
        let (x, y) = if self.has_maps { (x.through(x_map), y.through(y_map)) } else { (x, y) };
        let [left, right] = SharedTile::factors(&config, [("x", self.orders[0]), ("y", self.orders[1])]);
        let tiles = [b.shared_tile(&left)?, b.shared_tile(&right)?];
        let sums = b.workgroup_sums(&config, |b, zeros| {
            let sources = |step| Ok([x.part(0, step, [tile_m, tile_k]), y.part(step, 0, [tile_k, tile_n])]);
            let step =
                |b: &Builder<'c, 'a>, _, [x, y]: [_; 2], [sums]: [_; 1]| Ok([b.workgroup_mma(x, y, sums)?]);
            Ok(b.pipeline(k.div_ceil(tile_k), tiles, sources, [zeros], step)?[0])
        })?;
        b.mma_store(sums, own_part(b, &config, b.subgroup_id()?, view(b, out, [m, n], RowMajor))?)
    }

    /// Nothing if the target has no instruction for the types.
    fn check(self, device: &Device, target: &Target) -> Option<()> {
        let config = self.config(target)?;
        let (mut buffers, expected) = operands(self.types, Self::size(&config), self.orders);
        let outcome =
            launch(device, target, config.threads(), &mut buffers, |b, pointers| self.emit(b, pointers));
        outcome.unwrap_or_else(|error| panic!("{target}, {self:?}: {error}"));
        assert_eq!(difference(&values(&buffers[2]), &expected, 0.0), None, "{target}, {self:?}");
        Some(())
    }

    fn ptx(self, target: &Target) -> String {
        let (context, bounds) = (new_context(), self.config(target).unwrap().bounds());
        text_of(
            &kernel(&context, target, bounds, |b, pointers| self.emit(b, pointers)).unwrap(),
            target,
            Format::Assembly,
        )
    }
}

/// Lines of 32, 64, 128 and 256 bytes.
fn of_halves_in_every_order() -> Vec<Case> {
    let problems = [[128, 128, 64], [64, 32, 32], [64, 64, 16]];
    let all = problems
        .into_iter()
        .flat_map(|problem| ORDERS.map(|orders| Case { types: HALVES, orders, problem, has_maps: true }));
    all.chain([Case { types: HALVES, orders: ORDERS[1], problem: problems[0], has_maps: false }]).collect()
}

fn of_other_types() -> Vec<Case> {
    let of = |types| {
        [ORDERS[0], ORDERS[3]].map(|orders| Case { types, orders, problem: [128, 64, 64], has_maps: true })
    };
    OTHERS.into_iter().flat_map(of).collect()
}

pub fn check(device: &Device, target: &Target) {
    let count = [of_halves_in_every_order(), of_other_types()]
        .concat()
        .iter()
        .filter_map(|case| case.check(device, target))
        .count();
    assert!(count >= 13, "{target}");
    moved_through_a_tile(device, target);
    ORDERS[..2].iter().for_each(|&[_, order]| multiplied_from_registers(device, target, order));
}

#[test]
fn products_of_tiles_are_right_in_every_type_order_and_swizzle() {
    let few = ["sm_90a", "sm_100a"].map(target).into();
    let targets = if is_full_sweep() { with_matrix_instructions() } else { few };
    in_parallel(&targets, |_, target| check(&checked().with_final_code(), target));
}

#[test]
fn the_same_source_is_right_without_the_hardware() {
    in_parallel(&["sm_70", "sm_80", "sm_120", "gfx942", "gfx950", "gfx1100"], |_, name| {
        let (device, target) = (checked().with_final_code(), target(name));
        of_halves_in_every_order()[4].check(&device, &target).unwrap();
        moved_through_a_tile(&device, &target);
        multiplied_from_registers(&device, &target, ColumnMajor);
    });
}

#[test]
fn each_type_takes_the_targets_own_instruction_which_ptxas_does_not_serialise() {
    let cases = [&of_halves_in_every_order()[..4], &of_other_types()].concat();
    in_parallel(&cases, |_, case| {
        for (name, instruction) in [("sm_90a", "wgmma.mma_async"), ("sm_100a", "tcgen05.mma")] {
            let ptx = case.ptx(&target(name));
            let is_copied_as_it_lies = case.types[0].bits() == 16 || case.orders == ORDERS[0];
            assert!(ptx.contains(instruction) && !ptx.contains("\tmma.sync"), "{case:?} on {name}");
            assert_eq!(ptx.contains("cp.async.bulk.tensor"), is_copied_as_it_lies, "{case:?} on {name}");
            assert_eq!(complaints_of_ptxas(name, &ptx), "", "{case:?}");
        }
    });
}

/// One matrix of three goes into a tile, is doubled there, and goes out to one that is smaller than the tile.
fn moved_through_a_tile(device: &Device, target: &Target) {
    let (size @ [rows, columns], smaller) = ([50, 120], [40, 72]);
    let x = seeded(1, 3 * 50 * 120, -99..99, 1.0);
    let from = buffer("f32", &x).with_shape(&[3, 50, 120]).unwrap();
    let mut buffers =
        [from, matrix(F32, &[0.0; 40 * 72], smaller, RowMajor), Argument::same_as(0), Argument::same_as(1)];
    let outcome = launch(
        device,
        target,
        2 * target.subgroup_size(),
        &mut buffers,
        |b, [from, to, from_map, to_map]| {
            let (a, mma) = (b.arith().signed(), of_halves(b.target()));
            let tile = b
                .shared_tile(&SharedTile::new("tile", mma, C, [64, 128], RowMajor).for_workgroup())?
                .stage(0);
            let last = view(b, b.offset(from, b.types().f32, a.u32(2 * rows * columns))?, size, RowMajor);
            let landed = b.phase_barriers(1, 2)?.at(0);
            landed.copy_and_arrive(
                b,
                &[[last.through_slice(from_map, &[a.i32(2)]).part(0, 0, [64, 128]), tile]],
            )?;
            landed.wait(b, 0)?;
            let own = tile.part(b.subgroup_id()?, 0, [32, 128]);
            let doubled = b.fragments().map([b.mma_load(mma, C, own)?], |[x]| a.add(x, x))?;
            b.barrier()?;
            b.mma_store(doubled, own)?;
            b.barrier()?;
            b.copy_out(tile, view(b, to, smaller, RowMajor).through(to_map).part(0, 0, [64, 128]))
        },
    );
    outcome.unwrap_or_else(|error| panic!("{target}: {error}"));
    let expected: Vec<_> =
        x[2 * 50 * 120..].chunks(120).take(40).flat_map(|row| row[..72].iter().map(|x| 2.0 * x)).collect();
    assert_eq!(difference(&values(&buffers[1]), &expected, 0.0), None, "{target}");
}

/// Two warpgroups, whose second product adds to the first.
fn multiplied_from_registers(device: &Device, target: &Target, order: MatrixOrder) {
    let (mut buffers, once) = operands(HALVES, [256, 32, 64], [RowMajor, order]);
    let outcome = launch(device, target, 8 * target.subgroup_size(), &mut buffers, |b, [x, y, out, _, _]| {
        let (mma, subgroup) = (of_halves(b.target()), b.subgroup_id()?);
        let tile = b.shared_tile(&SharedTile::new("y", mma, B, [64, 32], order).for_workgroup())?.stage(0);
        b.copy_async(b.types().f16, view(b, y, [64, 32], order), tile)?;
        b.commit_copies();
        b.wait_for_copies(0);
        b.barrier()?;
        let left = b.mma_load(mma, A, view(b, x, [256, 64], RowMajor).part(subgroup, 0, [32, 64]))?;
        let zeros = b.fragments().filled(mma, C, [32, 32], b.arith().f32(0.0))?;
        let sums = b.mma_with_tile(left, tile, b.mma_with_tile(left, tile, zeros)?)?;
        b.mma_store(sums, view(b, out, [256, 32], RowMajor).part(subgroup, 0, [32, 32]))
    });
    outcome.unwrap_or_else(|error| panic!("{target}, {order:?}: {error}"));
    assert_eq!(difference(&values(&buffers[2]), &added(&once, &once), 0.0), None, "{target}, {order:?}");
}

#[test]
fn a_tensor_copy_starts_a_whole_step_before_its_tile_is_used() {
    for (name, stages) in [("sm_90a", 2), ("sm_100a", 3)] {
        let mut buffers = [
            matrix(F16, &[0.0; 6 * 64 * 64], [6 * 64, 64], RowMajor),
            Argument::same_as(0),
            buffer("i32", &[0.0; 7]),
        ];
        let outcome = launch(&checked(), &target(name), 32, &mut buffers, |b, [x, map, log]| {
            let (a, t) = (b.arith().signed(), b.types());
            let tile = SharedTile::new("x", of_halves(b.target()), A, [64; 2], RowMajor).with_stages(stages);
            let note =
                |at, value| b.if_then(a.eq(b.lane_id()?, 0)?, |b| b.store(value, b.offset(log, t.i32, at)?));
            let sources = |step| {
                note(a.add(step, 1)?, b.subgroup_barrier().and_then(|()| b.load(t.i32, log))?)?;
                Ok([view(b, x, [6 * 64, 64], RowMajor).through(map).part(step, 0, [64; 2])])
            };
            let tiles = [b.shared_tile(&tile.for_workgroup())?];
            b.pipeline(6, tiles, sources, [a.i32(0)], |b, step, _, same| {
                b.barrier()?;
                note(a.i32(0), a.add(step, 1)?).map(|()| same)
            })
            .map(drop)
        });
        outcome.unwrap_or_else(|error| panic!("{error}"));
        let steps_done_before_each: Vec<_> =
            (0..6_u32).map(|step| f64::from((step + 1).saturating_sub(stages))).collect();
        assert_eq!(values(&buffers[2])[1..], steps_done_before_each);
    }
}

#[test]
fn sums_that_tensor_memory_cannot_take_stay_in_registers() {
    let (context, target) = (new_context(), target("b200"));
    let allocations = |widths: &'static [u32], is_nested: bool| {
        fn add<'c: 'a, 'a>(b: &Builder<'c, 'a>, widths: &[u32], is_nested: bool) -> Result<(), EmitError> {
            let Some((width, rest)) = widths.split_first() else { return Ok(()) };
            let mut config = crate::kernels::matmul::config(b.target()).unwrap();
            config.tiles[1] = width / 8;
            b.workgroup_sums(&config, |b, zeros| {
                add(b, if is_nested { rest } else { &[] }, true).map(|()| zeros)
            })?;
            add(b, if is_nested { &[] } else { rest }, false)
        }
        let module = kernel(&context, &target, LaunchBounds::required_size([128, 1, 1]), |b, []| {
            add(b, widths, is_nested)
        });
        module.unwrap().as_operation().to_string().matches("tcgen05.alloc").count()
    };
    assert_eq!(
        [allocations(&[256; 3], false), allocations(&[256; 3], true), allocations(&[32, 64, 8], false)],
        [3, 2, 1]
    );
}

#[test]
fn a_tensor_copy_follows_a_fence_for_global_memory() {
    let ptx = of_halves_in_every_order()[0].ptx(&target("h100"));
    assert!(ptx.find("fence.proxy.async;").unwrap() < ptx.find("cp.async.bulk").unwrap());
}

#[test]
fn sums_in_tensor_memory_may_run_in_another_order_than_they_were_emitted_in() {
    fn sums<'c: 'a, 'a>(b: &Builder<'c, 'a>, width: u32) -> Result<(), EmitError> {
        let mut config = crate::kernels::matmul::config(b.target()).unwrap();
        config.tiles[1] = width / 8;
        b.workgroup_sums(&config, |_, zeros| Ok(zeros)).map(drop)
    }
    type Body = for<'c, 'a> fn(&Builder<'c, 'a>) -> Result<(), EmitError>;
    let bodies: [Body; 2] = [
        |b| {
            let first = melior::ir::operation::OperationResult::try_from(b.thread_id(Dim::Y)?).unwrap();
            sums(b, 128)?;
            sums(&b.emitter().before(&first.owner())?, 32)
        },
        |b| {
            let twice = |b: &_| sums(b, 64).and_then(|()| sums(b, 64)).map(|()| []);
            b.if_else(b.arith().eq(b.block_id(Dim::X)?, 0)?, twice, |_| Ok([])).map(|[]| ())
        },
    ];
    let (context, target) = (new_context(), target("b200"));
    for body in bodies {
        let module = kernel(&context, &target, LaunchBounds::required_size([128, 1, 1]), |b, []| body(b));
        let ptx = text_of(&module.unwrap(), &target, Format::Assembly);
        assert_eq!(ptx.matches("tcgen05.alloc").count(), 2);
        let program = checked().load_ptx(&target, ptx, "in.ptx").unwrap();
        program.launch("k", &Launch::new([1; 3], [128, 1, 1]), &mut []).unwrap();
    }
}

#[test]
fn a_kernel_keeps_its_right_to_allocate_in_a_loop_of_any_dialect() {
    let gives_it_up = |body: &str| {
        let (context, target) = (new_context(), target("b200"));
        context.set_allow_unregistered_dialects(true);
        let source = format!("llvm.func @k() {{ {body} llvm.return }}");
        let (mut module, manager) =
            (parse_module(&context, source, "in.mlir").unwrap(), melior::pass::PassManager::new(&context));
        let config = crate::kernels::matmul::config(&target).unwrap();
        manager.add_pass(passes::attach_target(&context, &target));
        manager.add_pass(passes::from_fn(&context, "toy", move |gpu| {
            gpu.rewrite(|b, op| match op.name() {
                "llvm.func" => b.emitter().mark_kernel(&op, config.bounds()).map(|()| passes::Action::Keep),
                "toy.sums" => b.workgroup_sums(&config, |_, zeros| Ok(zeros)).map(|_| passes::Action::Erase),
                _ => Ok(passes::Action::Keep),
            })
        }));
        passes::run(&manager, &mut module).unwrap();
        module.as_operation().to_string().contains("tcgen05.relinq")
    };
    let sums = r#""toy.sums"() : () -> ()"#;
    assert!(gives_it_up(sums));
    assert!(!gives_it_up(&format!("scf.forall (%i) in (2) {{ {sums} }}")));
    assert!(!gives_it_up(&format!("affine.for %i = 0 to 2 {{ {sums} }}")));
    assert!(!gives_it_up(&format!("llvm.br ^again ^again: {sums} llvm.br ^again ^end:")));
}
