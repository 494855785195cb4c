//! For each instruction: copies into tiles, blocks from them, a product, and its way out through another tile.

use super::*;
use crate::{matrix::bits, values::*};
use gputarget::{MatrixOrder::*, Operand::*, emitting::SharedTile};

const SIDE: u32 = 64;

fn stored_type<'c>(b: &Builder<'c, '_>, mma: Mma, operand: Operand) -> melior::ir::Type<'c> {
    match mma.element_type(operand) {
        ElementType::Tf32 => b.types().f32,
        element if element.bits() == 8 => b.types().i8,
        element => element_type(b.context(), element),
    }
}

fn bytes(element: ElementType, values: &[f64]) -> Argument {
    let of = |&value: &f64| {
        bits(element, value as i32).to_le_bytes().into_iter().take(element.bits() as usize / 8)
    };
    Argument::buffer(&values.iter().flat_map(of).collect::<Vec<_>>())
}

/// Two subgroups, each with half of the rows. Returns the profile's lines for shared memory, if the device keeps one.
fn multiply(device: &Device, target: &Target, mma: Mma, orders: [MatrixOrder; 2]) -> Vec<running::Traffic> {
    let k = (1024 / mma.element_type(A).bits()).max(mma.shape().k);
    let [x, y] = [1, 2].map(|seed| seeded(seed, (SIDE * k) as usize, -2..3, 1.0));
    let stored =
        |values: &[f64], is_along_k| if is_along_k { values.into() } else { transposed(values, k as usize) };
    let sums = bytes(mma.element_type(C), &product(&x, &y, k as usize));
    let mut buffers = [
        bytes(mma.element_type(A), &stored(&x, orders[0] == RowMajor)),
        bytes(mma.element_type(B), &stored(&y, orders[1] == ColumnMajor)),
        Argument::buffer(&vec![0_u8; sums.bytes().len()]),
    ];
    let outcome =
        launch(device, target, 2 * target.subgroup_size(), &mut buffers, |b, [left, right, out]| {
            let (a, own) = (b.arith(), b.subgroup_id()?);
            let mut tiles = Vec::new();
            for (pointer, operand, size, order) in
                [(left, A, [SIDE, k], orders[0]), (right, B, [k, SIDE], orders[1])]
            {
                let tile = b
                    .shared_tile(&SharedTile::new(&operand.to_string(), mma, operand, size, order))?
                    .stage(0);
                let pitch = a.u32(if order == RowMajor { size[1] } else { size[0] });
                b.copy_async(
                    stored_type(b, mma, operand),
                    MatrixView::new(pointer, pitch, order).aligned(16),
                    tile,
                )?;
                tiles.push(tile);
            }
            b.commit_copies();
            b.wait_for_copies(0);
            b.barrier()?;
            let zero =
                b.fragments().filled(mma, C, [SIDE / 2, SIDE], a.constant(stored_type(b, mma, C), 0)?)?;
            let sum = b.mma(
                b.mma_load(mma, A, tiles[0].part(own, 0, [SIDE / 2, k]))?,
                b.mma_load(mma, B, tiles[1])?,
                zero,
            )?;
            let out = MatrixView::new(out, a.u32(SIDE), RowMajor).aligned(32).part(own, 0, [SIDE / 2, SIDE]);
            if mma.element_type(C).bits() > 32 {
                return b.mma_store(sum, out);
            }
            let through = b
                .shared_tile(&SharedTile::new("sums", mma, C, [SIDE; 2], orders[0]))?
                .stage(0)
                .part(own, 0, [SIDE / 2, SIDE]);
            b.mma_store(sum, through)?;
            b.subgroup_barrier()?;
            b.mma_store(b.mma_load(mma, C, through)?, out)
        });
    let profile = outcome.unwrap_or_else(|error| panic!("{mma} on {target}, {orders:?}: {error}")).profile;
    assert!(buffers[2] == sums, "{mma} on {target}, {orders:?}");
    profile
        .into_iter()
        .flat_map(|profile| profile.traffic)
        .filter(|line| line.space == AddressSpace::Workgroup)
        .collect()
}

const ORDERS: [[MatrixOrder; 2]; 2] = [[RowMajor; 2], [ColumnMajor; 2]];

pub fn check(device: &Device, target: &Target) {
    let all = target.wgp().mma.iter().filter(|mma| mma.shape().batch == 1);
    for (turn, &mma) in all.enumerate() {
        let orders = ORDERS.into_iter().skip(turn % 2).take(1);
        orders
            .chain(ORDERS.into_iter().filter(|_| is_full_sweep()))
            .for_each(|orders| drop(multiply(device, target, mma, orders)));
    }
}

#[test]
fn a_product_of_blocks_is_right_for_each_instruction() {
    in_parallel(&FAMILIES, |_, name| check(&checked().with_final_code(), &target(name)));
}

#[test]
fn tiles_of_halves_have_no_bank_conflict_in_either_order() {
    in_parallel(&["sm_75", "sm_90", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"], |_, name| {
        let target = target(name);
        let is_of_halves = |mma: &&Mma| {
            mma.element_type(A) == ElementType::F16 && mma.shape().batch == 1 && mma.layout(A).is_some()
        };
        for (&mma, orders) in
            target.wgp().mma.iter().filter(is_of_halves).flat_map(|mma| ORDERS.map(|orders| (mma, orders)))
        {
            // The first two lines copy and load the factors.
            let lines = multiply(&Device::simulator().with_profile(), &target, mma, orders);
            assert!(
                lines[..2].iter().all(|line| line.transactions.is_some() && line.transactions == line.ideal),
                "{mma} on {name}, {orders:?}: {lines:?}"
            );
        }
    });
}

#[test]
fn fragments_move_by_the_instructions_made_for_them() {
    let cases: [(_, &[_]); 3] = [
        ("sm_90", &["ldmatrix.sync.aligned.m8n8.x4.trans", "stmatrix.sync.aligned.m8n8.x4.trans"]),
        ("gfx950", &["ds_read_b64_tr_b16"]),
        ("gfx1250", &["ds_load_tr16_b128"]),
    ];
    for (name, instructions) in cases {
        let (context, target) = (new_context(), target(name));
        let module = kernel(&context, &target, LaunchBounds::required_size([64, 1, 1]), |b, [memory]| {
            let (mma, plain) = (
                of_halves(b.target()),
                MatrixView::new(memory, b.arith().i32(64), RowMajor).part(0, 0, [64; 2]),
            );
            let tile = b.shared_tile(&SharedTile::new("tile", mma, B, [64; 2], RowMajor))?.stage(0);
            b.mma_store(b.mma_load(mma, B, plain)?, tile)?;
            b.barrier()?;
            b.mma_store(b.mma_load(mma, B, tile)?, plain)
        });
        let module = module.unwrap();
        assert_has(text_of(&module, &target, Format::Assembly), instructions);
        Compiler::new(&target).unwrap().compile(&module, Format::Binary).unwrap();
    }
}
