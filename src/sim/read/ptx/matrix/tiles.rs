//! `ldmatrix`, `stmatrix` and `movmatrix`, on 8 by 8 matrices of 16 bits, and on Blackwell's of bytes.

use super::form::require_sm;
use crate::sim::{
    code::{
        access::{Access, Space},
        instruction::{Pointer, Reg, Special},
    },
    ops::matrix::{
        fragment::{Fragment, rearrange},
        layout::Layout,
        nvidia,
    },
    read::ptx::{
        context::Context,
        statement::{Reading, Refusal, invalid},
        types::Type,
    },
};

fn fragment(layout: Layout) -> Fragment {
    Fragment { layout, element_bits: 16, register_bits: 32 }
}

fn require_form(c: &mut Context, first_sm: u8) -> Reading<()> {
    c.modifiers.require("m8n8")?;
    c.modifiers.require("b16")?;
    require_sm(c, first_sm)
}

/// Matrices between shared memory and registers.
struct Transfer {
    in_memory: Fragment,
    in_registers: Fragment,
    /// The lane's row, in the lanes that have one.
    row: Pointer,
    has_row: Reg,
}

impl Transfer {
    /// `of_bytes` is the instruction's other shape, and its rows in memory.
    fn take(c: &mut Context, address_operand: usize, first_sm: u8, of_bytes: (&str, usize)) -> Reading<Self> {
        let count = c.modifiers.take_from(&[("x1", 1), ("x2", 2), ("x4", 4)]).ok_or(Refusal::Unknown)?;
        let (rows, [in_memory, in_registers]) =
            match (c.modifiers.take(of_bytes.0), c.modifiers.take("trans")) {
                (false, is_transposed) => {
                    require_form(c, first_sm)?;
                    let tiles =
                        if is_transposed { nvidia::transposed_tiles(count) } else { nvidia::tiles(count) };
                    (8 * count, [nvidia::rows_in_memory(count), tiles].map(fragment))
                }
                (true, true) if of_bytes.1 * count <= 32 => {
                    c.modifiers.require("b8")?;
                    require_sm(c, 100)?;
                    let layouts = [nvidia::rows_of_bytes, nvidia::transposed_bytes]
                        .map(|layout| layout(of_bytes.1, count));
                    (
                        of_bytes.1 * count,
                        layouts.map(|layout| Fragment { element_bits: 8, ..fragment(layout) }),
                    )
                }
                _ => return invalid("matrices of bytes need `.trans`, and have 32 rows at most"),
            };
        let space = c.take_space();
        let mut row = c.address(address_operand, space)?;
        match space {
            Space::Shared => {}
            Space::Generic => {
                let [address, origin] = [row.address, row.origin]
                    .map(|reg| c.b.compute([reg], |[generic]| generic.wrapping_sub(Space::Shared.window())));
                row = Pointer { address, origin };
            }
            _ => return invalid("its matrices must be in shared memory"),
        }
        let lane = c.b.read(Special::Lane);
        Ok(Self {
            in_memory,
            in_registers,
            row,
            has_row: c.b.compute([lane], move |[lane]| u64::from(lane < rows as u64)),
        })
    }
}

fn row_access() -> Access {
    Access::plain(Space::Shared, 4, 16)
}

pub fn load(c: &mut Context) -> Reading<()> {
    let Transfer { in_memory, in_registers, row, has_row } = Transfer::take(c, 1, 75, ("m16n16", 16))?;
    let words = c.b.guarded(has_row, |b| b.load(row_access(), row, in_memory.registers()));
    let registers = rearrange(c.b, &words, in_memory, in_registers);
    c.set_vector(0, Type::B32, &registers)
}

pub fn store(c: &mut Context) -> Reading<()> {
    let Transfer { in_memory, in_registers, row, has_row } = Transfer::take(c, 0, 90, ("m16n8", 8))?;
    let registers = c.vector(1, Type::B32, in_registers.registers())?;
    let words = rearrange(c.b, &registers, in_registers, in_memory);
    c.b.guarded(has_row, |b| b.store(row_access(), row, &words));
    Ok(())
}

pub fn transpose(c: &mut Context) -> Reading<()> {
    require_form(c, 75)?;
    c.modifiers.require("trans")?;
    let source = c.source(1, Type::B32)?;
    let result = rearrange(c.b, &[source], fragment(nvidia::tiles(1)), fragment(nvidia::transposed_tiles(1)));
    c.set(0, Type::B32, result[0])
}
