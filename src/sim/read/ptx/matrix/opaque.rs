//! `wmma.load` and `wmma.store`.

use super::form::{self, Order, Shape};
use crate::sim::{
    code::{
        access::{Access, Space},
        instruction::{Pointer, Reg, Special},
        together::Members,
    },
    fault::{FaultKind, Stop},
    ops::{
        bits::repack,
        format::Rounding,
        matrix::{
            fragment::Fragment,
            nvidia::{self, Along},
        },
    },
    read::ptx::{
        context::Context,
        statement::{Reading, Refusal, invalid},
        types::Type,
    },
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Left,
    Right,
    Sum,
}

/// A matrix in memory, and the fragment that holds it.
struct Tile {
    space: Space,
    register_type: Type,
    registers: usize,
    fragment: Fragment,
    /// Whether neighbours in memory are in one row of the fragment's layout.
    is_by_rows: bool,
}

impl Tile {
    fn take(c: &mut Context, parts: &[(&str, Part)]) -> Reading<Self> {
        let part = c.modifiers.take_from(parts).ok_or(Refusal::Unknown)?;
        let (shape, order, r#type) = (Shape::take(c)?, Order::take(c)?, c.modifiers.take_type()?);
        form::require(c, form::WMMA, shape, |form| {
            let types = if part == Part::Sum { form.sums } else { form.factors };
            types.contains(&r#type)
        })?;
        let space = c.take_space();
        if !matches!(space, Space::Generic | Space::Global | Space::Shared) {
            return invalid("its matrix must be in global or shared memory");
        }
        let is_by_rows = (order == Order::Rows) != (part == Part::Right);
        if r#type.bits() < 8 && !is_by_rows {
            return invalid("this type needs `.row` for A and `.col` for B");
        }
        let along = if is_by_rows { Along::K } else { Along::Lines };
        let layout = match part {
            Part::Left => nvidia::opaque_factor(shape.m, shape.k, r#type.bits(), along),
            Part::Right => nvidia::opaque_factor(shape.n, shape.k, r#type.bits(), along),
            Part::Sum => nvidia::sum(shape.m, shape.n),
        };
        let matrix = form::matrix(r#type, Rounding::NearestEven, layout);
        let registers = match part {
            Part::Sum => matrix.fragment.registers(),
            _ => form::opaque_registers(r#type, &matrix),
        };
        let register_type = form::register_type(r#type);
        Ok(Self { space, register_type, registers, fragment: matrix.fragment, is_by_rows })
    }

    /// The bits of one access. A register of elements below a byte is one.
    fn piece_bits(&self) -> u32 {
        if self.fragment.element_bits < 8 { 32 } else { self.fragment.element_bits }
    }

    fn access(&self) -> Access {
        Access::plain(self.space, self.piece_bits() / 8, u64::from(self.piece_bits() / 8))
    }

    /// Where each piece of the lane's fragment is. The stride is the third operand, if there is one.
    fn pieces(&self, c: &mut Context, address_operand: usize) -> Reading<Vec<Pointer>> {
        let Fragment { layout, element_bits, .. } = &self.fragment;
        let (bits, columns, is_by_rows) = (u64::from(*element_bits), layout.columns, self.is_by_rows);
        let start = c.address(address_operand, self.space)?;
        let stride = match c.count() {
            3.. => c.source(2, Type::B32)?,
            _ => c.b.constant(if is_by_rows { columns } else { layout.rows } as u64),
        };
        self.check(c, start.address, stride);

        let offset = move |place: usize, stride: u64| {
            let (row, column) = ((place / columns) as u64, (place % columns) as u64);
            let elements = if is_by_rows { row * stride + column } else { column * stride + row };
            elements * bits / 8
        };
        let (lane, places) = (c.b.read(Special::Lane), layout.lanes.clone());
        let own = c.b.compute([start.address, stride, lane], move |[address, stride, lane]| {
            address.wrapping_add(offset(places[lane as usize % 32], stride as u32 as u64))
        });
        let piece = |&place: &usize| Pointer {
            address: c.b.compute([own, stride], move |[own, stride]| {
                own.wrapping_add(offset(place, stride as u32 as u64))
            }),
            ..start
        };
        Ok(layout.slots.iter().step_by((self.piece_bits() / element_bits) as usize).map(piece).collect())
    }

    /// The PTX ISA aligns each line to the fragment's size, and the CUDA guide asks for a start that is a multiple
    /// of 32 bytes and a stride of 16. What neither allows is a fault.
    fn check(&self, c: &mut Context, address: Reg, stride: Reg) {
        let (name, bits) = (c.name.to_owned(), u64::from(self.fragment.element_bits));
        let bytes = (self.registers * self.fragment.register_bits as usize / 8) as u64;
        let (start_unit, stride_unit) = (bytes.min(32), bytes.min(16));
        c.b.collective(Members::Whole, &[address, stride], 0, move |wave| {
            let of_lane = |lane: usize| std::array::from_fn(|input| wave.inputs[input][lane]);
            let [address, stride] = of_lane(0);
            if { wave.members }.any(|lane| of_lane(lane) != [address, stride]) {
                return Err(Stop::misuse(format!("{name} needs the same address and stride in every lane")));
            }
            if !address.is_multiple_of(start_unit) || !stride.wrapping_mul(bits).is_multiple_of(8 * stride_unit) {
                let message = format!(
                    "{name} needs an address that is a multiple of {start_unit} and a stride of a multiple of \
                     {stride_unit} bytes"
                );
                return Err(Stop(FaultKind::BadAccess, message));
            }
            Ok(())
        });
    }
}

pub fn load(c: &mut Context) -> Reading<()> {
    let tile = Tile::take(c, &[("a", Part::Left), ("b", Part::Right), ("c", Part::Sum)])?;
    let pointers = tile.pieces(c, 1)?;
    let pieces: Vec<Reg> =
        pointers.into_iter().flat_map(|pointer| c.b.load(tile.access(), pointer, 1)).collect();
    let registers = repack(c.b, &pieces, tile.piece_bits(), tile.fragment.register_bits);
    let registers: Vec<Reg> = registers.into_iter().cycle().take(tile.registers).collect();
    c.set_vector(0, tile.register_type, &registers)
}

pub fn store(c: &mut Context) -> Reading<()> {
    let tile = Tile::take(c, &[("d", Part::Sum)])?;
    let registers = c.vector(1, tile.register_type, tile.registers)?;
    let pieces = repack(c.b, &registers, tile.fragment.register_bits, tile.piece_bits());
    for (pointer, piece) in tile.pieces(c, 0)?.into_iter().zip(pieces) {
        c.b.store(tile.access(), pointer, &[piece]);
    }
    Ok(())
}
