//! What fast kernels are made of, as far as it needs no matrix instruction.

use super::probe::{Expect::*, *};
use crate::shorthand::Shorthand;
use gputarget::{
    ElementType::*,
    emitting::{InstructionClass, Unroll},
    *,
};
use melior::ir::ValueLike;

/// All threads use one array, which is the inputs of the first thread of their workgroup and then those of the others.
fn bounded(bytes: u32) -> Probe {
    const COUNT: u32 = 60 * 128;
    let probe = Probe::new(
        "bounded accesses",
        bytes,
        move |Scene { b, memory, .. }| {
            let (a, own, byte) = (b.arith().unsigned(), b.thread_id(Dim::X)?, b.integer_type(8));
            let (r#type, array) = (
                melior::ir::Type::vector(&[bytes.into()], byte),
                b.offset(*memory, byte, a.mul(own, -128)?)?,
            );
            // An index whose offset would wrap into the array.
            let far = a.select(
                a.eq(own, 7)?,
                (u32::MAX / bytes).wrapping_add(u32::from(bytes > 1)),
                a.mul(own, 128 / bytes)?,
            )?;
            let loaded = b.load_bounded(r#type, array, far, a.u32(COUNT / bytes))?;
            b.store_bounded(
                a.not(loaded)?,
                array,
                a.add(a.mul(own, 128 / bytes)?, 32 / bytes)?,
                a.u32(COUNT / 2 / bytes),
            )?;
            Ok(vec![
                a.extract(loaded, bytes - 1)?,
                b.load(byte, b.offset(*memory, byte, a.u32(32 + bytes - 1))?)?,
            ])
        },
        move |t| {
            let last = noise(t.index, u64::from(bytes / 16)) >> (8 * ((bytes - 1) % 8)) & 0xff;
            let loaded = if t.in_workgroup < 60 && t.in_workgroup != 7 { last } else { 0 };
            vec![Bits(loaded), Bits(if t.in_workgroup < 30 { loaded ^ 0xff } else { 0 })]
        },
    );
    probe.input(I64, |thread| noise(thread, 0)).input(I64, |thread| noise(thread, 1))
}

/// The inputs of a workgroup are a matrix with a row for each thread. Each thread reads back the row of the next.
fn copy(threads: u32, alignment: u32, order: MatrixOrder) -> Probe {
    const ROWS: u32 = 50;
    let mut probe = Probe::new(
        "asynchronous copy",
        format!("{threads} {alignment} {order:?}"),
        move |Scene { b, memory, .. }| {
            let (a, own, i16) = (b.arith().unsigned(), b.thread_id(Dim::X)?, b.integer_type(16));
            let from =
                MatrixView::new(b.offset(*memory, i16, a.mul(own, -64)?)?, a.i32(64), MatrixOrder::RowMajor);
            let (tile, strides) = (
                b.shared_memory(i16, 128 * 16)?,
                if order == MatrixOrder::RowMajor { [16, 1] } else { [1, 128] },
            );
            let from =
                from.aligned(alignment).with_rows(a.u32(ROWS)).with_columns(a.i32(8)).part(0, 0, [128, 16]);
            b.copy_async(
                i16,
                from,
                MatrixView::new(tile, a.i32(strides[0] * strides[1]), order).aligned(16),
            )?;
            b.commit_copies();
            b.wait_for_copies(0);
            b.barrier()?;
            let row = a.mul(a.rem(a.add(own, 1)?, threads)?, strides[0])?;
            [1, 7, 8]
                .into_iter()
                .map(|column| b.load(i16, b.offset(tile, i16, a.add(row, column * strides[1])?)?))
                .collect()
        },
        |t| {
            let next = (t.in_workgroup + 1) % t.workgroup_size;
            let half = |salt, shift: u32| {
                if next < ROWS as usize {
                    noise(t.workgroup().start + next, salt) >> shift & 0xffff
                } else {
                    0
                }
            };
            vec![Bits(half(0, 16)), Bits(half(1, 48)), Bits(0)]
        },
    );
    probe.bounds = LaunchBounds::required_size([threads, 1, 1]);
    probe
        .input(I64, |thread| noise(thread, 0))
        .input(I64, |thread| noise(thread, 1))
        .launched(Launch::new([2, 1, 1], [threads, 1, 1]))
}

/// Numbers that every format holds, and one that all must saturate.
fn packed(format: ElementType, largest: f64, element: ElementType) -> Probe {
    let number = |thread: usize| [0.5, -1.5, 3.0, 6.0, -4.0][thread % 5];
    let probe = Probe::new(
        "packed floats",
        format!("{format} {element}"),
        move |Scene { b, inputs, .. }| {
            let (a, x, scale) = (b.arith(), inputs[0], Some(inputs[1]));
            let values = a.vector([x, a.neg(x)?, a.constant(x.r#type(), f32::NEG_INFINITY)?, x])?;
            let packed = b.pack_floats(values, format, scale)?;
            a.elements(b.unpack_floats(packed, format, None, b.types().f32)?)
        },
        move |t| [number(t.index), -number(t.index), -largest].map(|x| Near(F32, x, 0.0)).into(),
    );
    let exponent = |thread: usize| thread as i32 % 7 - 3;
    probe
        .input(element, move |t| encode(element, number(t) * 2_f64.powi(exponent(t))))
        .input(I8, move |t| (127 + exponent(t)) as u64)
}

fn hints(unroll: Unroll) -> Probe {
    let probe = Probe::new(
        "hints",
        format!("{unroll:?}"),
        move |Scene { b, inputs, .. }| {
            b.set_priority(3)?;
            let sums = b.for_range(0, 10, 1, [inputs[0]], |b, round, [sum]| {
                b.unroll_loop(unroll)?;
                b.schedule_barrier(&[InstructionClass::Scalar]);
                let next = b.arith().add(b.arith().mul(sum, 3)?, round)?;
                b.schedule_groups(&[(InstructionClass::Vector, 2), (InstructionClass::SharedLoad, 1)]);
                Ok([next])
            })?;
            Ok(sums.into())
        },
        |t| vec![Bits(wrap(I32, (0..10).fold(t.index as u64, |sum, round| 3 * sum + round)))],
    );
    probe.input(I32, |thread| thread as u64)
}

pub fn probes() -> Vec<Probe> {
    use MatrixOrder::*;
    let copies = [
        (64, 16, RowMajor),
        (128, 8, RowMajor),
        (64, 4, RowMajor),
        (128, 2, RowMajor),
        (107, 16, RowMajor),
        (64, 16, ColumnMajor),
    ];
    let formats = [
        (F8E4M3Fn, 448.0),
        (F8E5M2, 57344.0),
        (F8E4M3Fnuz, 240.0),
        (F8E5M2Fnuz, 57344.0),
        (F6E2M3Fn, 7.5),
        (F6E3M2Fn, 28.0),
        (F4E2M1Fn, 6.0),
    ];
    let of_formats = formats.into_iter().zip([F32, F16, Bf16].into_iter().cycle());
    ([1, 2, 4, 8, 16].map(bounded).into_iter())
        .chain(copies.map(|(threads, alignment, order)| copy(threads, alignment, order)))
        .chain(of_formats.map(|((format, largest), element)| packed(format, largest, element)))
        .chain([Unroll::Never, Unroll::By(4), Unroll::Fully].map(hints))
        .collect()
}
