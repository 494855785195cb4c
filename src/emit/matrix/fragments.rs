//! Computing on fragments.

use super::{
    Fragment,
    fragment::{Form, Kind},
    slots::Slots,
    spread::place,
};
use crate::{
    emit::{Builder, OperandKind, Reduce, Result, is_number},
    ir::{TypeExt, is_zero},
    target::{Mma, Operand},
};
use melior::ir::{TypeLike, Value, ValueLike};

/// Operations on the elements of fragments, from [`Builder::fragments`]. All lanes of a full subgroup must reach them together.
///
/// A fragment keeps its instruction and its operand, but may hold any type of number until [`Builder::mma`] takes it. One with a single
/// column has a number for each row.
///
/// One subgroup multiplies two matrices, and divides each row of the product by its sum:
///
/// ```
/// # use gputarget::{melior::ir::{Location, Module}, *};
/// # let (context, target) = (new_context(), "mi300x".parse::<Target>()?);
/// # let module = Module::new(Location::unknown(&context));
/// # let gpu = Emitter::new(&module, &target)?;
/// # let t = gpu.types();
/// use gputarget::{ElementType::{F16, F32}, MatrixOrder::RowMajor, half::f16};
///
/// let mma = target.preferred_mma(&MatmulProblem::new([16; 3], [F16, F16, F32]))?;
/// let block = [target.subgroup_size(), 1, 1];
/// let (b, [x, out]) = gpu.define_kernel("shares", [t.pointer; 2], LaunchBounds::required_size(block))?;
/// let (a, f) = (b.arith(), b.fragments());
/// let matrix = |first| MatrixView::new(first, a.i32(16), RowMajor).aligned(32).part(0, 0, [16, 16]);
/// let (left, right) = (b.mma_load(mma, Operand::A, matrix(x))?, b.mma_load(mma, Operand::B, matrix(x))?);
/// let product = b.mma(left, right, f.filled(mma, Operand::C, [16, 16], a.f32(0.0))?)?;
/// let totals = f.reduce_rows(Reduce::Add, product)?;
/// b.mma_store(f.map([product, totals], |[own, total]| a.div(own, total))?, matrix(out))?;
/// b.finish();
///
/// # let device = Device::simulator().with_checks(running::Checks::default());
/// # let program = device.load(&Compiler::new(&target)?, &module)?;
/// let mut arguments = [Argument::buffer(&[f16::ONE; 256]), Argument::buffer(&[0.0_f32; 256])];
/// program.launch("shares", &Launch::new([1; 3], block), &mut arguments)?;
/// assert_eq!(arguments[1].to_vec::<f32>()?, [1.0 / 16.0; 256]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy)]
pub struct Fragments<'b, 'c, 'a> {
    b: &'b Builder<'c, 'a>,
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// Making, mapping, reducing and converting fragments.
    pub fn fragments(&self) -> Fragments<'_, 'c, 'a> {
        Fragments { b: self }
    }
}

impl<'c: 'a, 'a> Fragments<'_, 'c, 'a> {
    /// A block with one number in each element. Its rows and columns are powers of two, and multiples of the operand's.
    /// A block of C may also have one column.
    #[track_caller]
    pub fn filled(
        self,
        mma: Mma,
        operand: Operand,
        size: [u32; 2],
        scalar: Value<'c, 'a>,
    ) -> Result<Fragment<'c, 'a>> {
        self.b.located(|b| {
            check_number("`filled`", scalar)?;
            let kind = Kind::block(mma, operand, size)?;
            let (length, _) = b.part_type(kind, scalar.r#type())?.as_vector().expect("a part is a vector");
            let parts = vec![b.arith().splat(scalar, length)?; kind.parts().iter().product::<u32>() as usize];
            Ok(Fragment { is_zero: is_zero(scalar), ..b.of_parts(kind, &parts) })
        })
    }

    /// The fragment of one instruction with this vector, of [`Emitter::fragment_type`](crate::Emitter::fragment_type).
    #[track_caller]
    pub fn of_value(self, mma: Mma, operand: Operand, vector: Value<'c, 'a>) -> Result<Fragment<'c, 'a>> {
        self.b.located(|b| {
            let kind = Kind::single(mma, operand);
            b.expect(&kind.to_string(), vector, b.emitter.fragment_type(mma, operand)?)?;
            Ok(b.of_parts(kind, &[vector]))
        })
    }

    /// The lane's elements, in the order of those of its [`indices`](Self::indices).
    #[track_caller]
    pub fn elements(self, fragment: Fragment<'c, 'a>) -> Result<Vec<Value<'c, 'a>>> {
        self.b.located(|b| Ok(b.slots_of(&fragment)?.elements(b)))
    }

    /// The row and the column of each element, as fragments of `i32`s that are spread like this one.
    #[track_caller]
    pub fn indices(self, like: Fragment<'c, 'a>) -> Result<[Fragment<'c, 'a>; 2]> {
        self.b.located(|b| {
            let (spread, lane) = (like.kind().spread()?, b.lane_id()?);
            let along = |side: usize| {
                let own = b.sum_of_steps(lane, spread.lanes.iter().map(|step| step[side]));
                let values = (0..1 << spread.slots.len())
                    .map(|slot| b.add(own, b.i32(place(&spread.slots, slot)[side])));
                b.of_slots(
                    like.kind(),
                    Slots { spread: spread.clone(), element: b.cx().i32(), values: values.collect() },
                )
            };
            Ok([along(0)?, along(1)?])
        })
    }

    /// What `each` makes of the elements at one place of the fragments. They have one size, or one column that stands for all.
    /// The result is spread like the first of the widest. The closure runs for each element of a lane, and gives one type of number.
    /// It should only compute: on opaque fragments it runs twice for an element if it changes the type.
    #[doc(alias("elementwise", "zip"))]
    #[track_caller]
    pub fn map<const N: usize>(
        self,
        fragments: [Fragment<'c, 'a>; N],
        mut each: impl FnMut([Value<'c, 'a>; N]) -> Result<Value<'c, 'a>>,
    ) -> Result<Fragment<'c, 'a>> {
        self.b.located(|b| {
            let widest = fragments.iter().find(|fragment| !fragment.kind().is_column()).or(fragments.first());
            let like = *widest.ok_or_else(|| OperandKind::Count.error("`map`", "a fragment", "none"))?;
            let (kind, [rows, columns]) = (like.kind(), like.size());
            if let Some(other) =
                fragments.iter().find(|other| ![[rows, columns], [rows, 1]].contains(&other.size()))
            {
                let expected = "fragments of one size, or with one column";
                return Err(OperandKind::Layout.error(
                    "`map`",
                    expected,
                    format!("{kind} and {}", other.kind()),
                ));
            }
            let mut apply = |inputs: Vec<Vec<Value<'c, 'a>>>| {
                let results =
                    (0..inputs[0].len()).map(|slot| each(std::array::from_fn(|index| inputs[index][slot])));
                let results: Vec<_> = results.collect::<Result<_>>()?;
                check_number("the closure of `map`", results[0])?;
                results
                    .iter()
                    .try_for_each(|&result| b.expect("the closure of `map`", result, results[0].r#type()))
                    .map(|()| results)
            };

            // Opaque fragments that are alike have each element in the same slot, wherever that is.
            let is_alike = |other: &Fragment| {
                (other.kind(), other.element, other.order) == (kind, like.element, like.order)
            };
            if b.is_opaque(kind, like.element) && fragments.iter().all(is_alike) {
                let elements = |fragment| {
                    Ok(b.parts_of(fragment)?.into_iter().flat_map(|part| b.built_from(part)).collect())
                };
                let results = apply(fragments.iter().map(elements).collect::<Result<_>>()?)?;
                if results[0].r#type() == like.element {
                    let parts = results
                        .chunks(kind.mma.lane_elements(kind.operand) as usize)
                        .map(|part| b.gather(part));
                    return Ok(Fragment {
                        order: like.order,
                        ..b.of_parts(kind, &parts.collect::<Vec<_>>())
                    });
                }
            }
            let spread = kind.spread()?;
            let elements = |fragment| Ok(b.slots_of(fragment)?.respread(b, &spread)?.elements(b));
            let values = apply(fragments.iter().map(elements).collect::<Result<_>>()?)?;
            b.of_slots(kind, Slots { spread, element: values[0].r#type(), values })
        })
    }

    /// Combines the elements of each row, into a fragment with one column.
    #[track_caller]
    pub fn reduce_rows(self, op: Reduce, fragment: Fragment<'c, 'a>) -> Result<Fragment<'c, 'a>> {
        self.b.located(|b| {
            op.operation(fragment.element)?;
            b.of_slots(fragment.kind().of_rows(), b.slots_of(&fragment)?.reduce_rows(b, op)?)
        })
    }

    /// A fragment with one column, repeated along the rows of another. [`map`](Self::map) does that by itself.
    #[track_caller]
    pub fn broadcast_rows(
        self,
        column: Fragment<'c, 'a>,
        like: Fragment<'c, 'a>,
    ) -> Result<Fragment<'c, 'a>> {
        self.b.located(|b| {
            if column.size() != [like.size()[0], 1] {
                return Err(OperandKind::Layout.error(
                    "`broadcast_rows`",
                    like.kind().of_rows(),
                    column.kind(),
                ));
            }
            b.of_slots(like.kind(), b.slots_of(&column)?)
        })
    }

    /// The same matrix as an operand of an instruction, with floats rounded to that operand's type. It stays in its registers
    /// where the layouts agree, as a block of sums does to become A in 16 bits on all but RDNA3; otherwise lanes exchange it.
    #[track_caller]
    pub fn to_operand(
        self,
        fragment: Fragment<'c, 'a>,
        mma: Mma,
        operand: Operand,
    ) -> Result<Fragment<'c, 'a>> {
        self.b.located(|b| {
            let single = Kind::single(mma, operand);
            let is_single = fragment.form == Form::Single && fragment.size() == single.size();
            let kind = if is_single { single } else { Kind::block(mma, operand, fragment.size())? };
            let (element, mut slots) = (b.own_element(kind)?, b.slots_of(&fragment)?);
            // Bytes are in the format of the operand that they belong to.
            let [from, format] = [fragment.mma.element_type(fragment.operand), mma.element_type(operand)];
            let is_other_format = from != format && from.bits() == 8 && slots.element == b.types().i8;
            if is_other_format && !from.is_integer() {
                let floats = b.unpack_floats(b.gather(&slots.elements(b)), from, None, b.types().f32)?;
                slots = Slots { values: b.built_from(floats), element: b.types().f32, spread: slots.spread };
            }
            if slots.element != element || is_other_format {
                if !slots.element.is_float() || format.is_integer() {
                    let expected = format!(
                        "{}, which `map` can convert to",
                        if format.is_integer() { element.to_string() } else { "floats".into() }
                    );
                    return Err(OperandKind::Type.error(
                        single,
                        expected,
                        if is_other_format { from.to_string() } else { slots.element.to_string() },
                    ));
                }
                let (given, convert) = (slots.elements(b), |&value| b.arith().convert(value, element));
                let values = match format.bits() {
                    8 => b.built_from(b.pack_floats(b.gather(&given), format, None)?),
                    _ => given.iter().map(convert).collect::<Result<_>>()?,
                };
                slots = Slots { values, element, spread: slots.spread };
            }
            b.of_slots(kind, slots)
        })
    }
}

fn check_number(operation: &str, value: Value) -> Result<()> {
    match is_number(value.r#type()) {
        true => Ok(()),
        false => Err(OperandKind::Type.error(operation, "an integer, f16, bf16, f32 or f64", value.r#type())),
    }
}
