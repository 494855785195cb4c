//! Constants, arithmetic and comparisons, typed by their operands.

mod convert;
mod term;
mod typing;
mod vector;

pub use term::{Literal, Term};

use super::{Builder, FloatPredicate, Math, OperandKind, Predicate, Result, Signedness};
use crate::ir::{TypeExt, llvm_dialect::is_value_type};
use melior::ir::{Type, TypeLike, Value, ValueLike};

/// Plain arithmetic at a builder's place, from [`Builder::arith`].
///
/// The operands choose the instruction. They are integers of any width, `index`, f16, bf16, f32 or f64, or vectors of
/// one dimension, and all of one type; a Rust number takes the type of the value beside it. Integers wrap.
///
/// MLIR's integers have no sign, so an operation that needs one is an error
/// until you choose [`signed`](Self::signed) or [`unsigned`](Self::unsigned).
///
/// ```
/// # use gputarget::{Dim, Emitter, LaunchBounds, melior::ir::{Location, Module}};
/// # let context = gputarget::new_context();
/// # let module = Module::new(Location::unknown(&context));
/// # let gpu = Emitter::new(&module, &"h100".parse()?)?;
/// # let (t, (b, [])) = (gpu.types(), gpu.define_kernel("k", [], LaunchBounds::none())?);
/// let (a, id) = (b.arith().unsigned(), b.thread_id(Dim::X)?);
/// let half = a.mul(a.convert(a.div(id, 32)?, t.f32)?, 0.5)?;
/// let x = a.select(a.lt(id, 100)?, half, 0.0)?;
/// assert!(a.add(x, id).is_err()); // an f32 and an i32
/// assert!(b.arith().div(id, 32).is_err()); // signed or unsigned?
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy)]
pub struct Arith<'b, 'c, 'a> {
    b: &'b Builder<'c, 'a>,
    sign: Option<Signedness>,
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// Constants, arithmetic, comparisons, casts and vectors.
    #[doc(alias("add", "mul", "constant", "compare", "select"))]
    pub fn arith(&self) -> Arith<'_, 'c, 'a> {
        Arith { b: self, sign: None }
    }
}

/// What an operation becomes for integers.
#[derive(Clone, Copy)]
enum ForIntegers<T> {
    Always(T),
    BySign { signed: T, unsigned: T },
}
use ForIntegers::{Always, BySign};

macro_rules! constants {
    ($($name:ident: $doc:literal,)*) => {$(
        #[doc = $doc]
        #[track_caller]
        pub fn $name(self, value: $name) -> Value<'c, 'a> {
            let literal = Literal::from(value);
            let constant = self.constant(self.b.cx().element(literal.own), literal);
            constant.expect("a Rust number fits its own type")
        }
    )*};
}

/// Methods of two operands, each with the call that does its work.
macro_rules! binary {
    ($($(#[$doc:meta])* $name:ident => $work:ident($($choice:expr),*);)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(self, left: impl Into<Term<'c, 'a>>, right: impl Into<Term<'c, 'a>>) -> Result<Value<'c, 'a>> {
            self.located(|a| a.$work(concat!("`", stringify!($name), "`"), [left.into(), right.into()], $($choice),*))
        }
    )*};
}

/// Which operand a comparison's predicate takes first.
#[derive(Clone, Copy)]
enum First {
    Left,
    Right,
}

const LESS: ForIntegers<Predicate> = BySign { signed: Predicate::SignedLess, unsigned: Predicate::Less };
const AT_MOST: ForIntegers<Predicate> =
    BySign { signed: Predicate::SignedLessOrEqual, unsigned: Predicate::LessOrEqual };

impl<'c: 'a, 'a> Arith<'_, 'c, 'a> {
    /// The same, reading integers as two's complement.
    pub fn signed(self) -> Self {
        Self { sign: Some(Signedness::Signed), ..self }
    }

    /// The same, reading integers as natural numbers.
    pub fn unsigned(self) -> Self {
        Self { sign: Some(Signedness::Unsigned), ..self }
    }

    constants! {
        bool: "An `i1`.",
        i32: "An `i32`.",
        u32: "An `i32` with these bits.",
        i64: "An `i64`.",
        u64: "An `i64` with these bits.",
        f32: "An `f32`.",
        f64: "An `f64`.",
    }

    /// A number of any type. A vector has it in each element.
    #[track_caller]
    pub fn constant(self, r#type: Type<'c>, value: impl Into<Literal>) -> Result<Value<'c, 'a>> {
        self.located(|a| a.either_sign().literal("a constant", r#type, value.into()))
    }

    binary! {
        /// The sum.
        add => compute(Always("llvm.add"), Some("llvm.fadd"));
        /// The difference.
        sub => compute(Always("llvm.sub"), Some("llvm.fsub"));
        /// The product.
        mul => compute(Always("llvm.mul"), Some("llvm.fmul"));
        /// The quotient. Integers need a sign, and round towards zero; their division by zero is undefined.
        div => divide(BySign { signed: "llvm.sdiv", unsigned: "llvm.udiv" }, |b, x, y| Ok(b.make("llvm.fdiv", &[x, y], x.r#type())));
        /// The remainder, with the sign of the left operand. Integers need a sign.
        rem => divide(BySign { signed: "llvm.srem", unsigned: "llvm.urem" }, |b, x, y| b.math(Math::Fmod, &[x, y]));
        /// The lesser, passing over NaN. Integers need a sign.
        min => compute(BySign { signed: "llvm.intr.smin", unsigned: "llvm.intr.umin" }, Some("llvm.intr.minnum"));
        /// The greater, passing over NaN. Integers need a sign.
        max => compute(BySign { signed: "llvm.intr.smax", unsigned: "llvm.intr.umax" }, Some("llvm.intr.maxnum"));
        /// Bitwise and.
        and => compute(Always("llvm.and"), None);
        /// Bitwise or.
        or => compute(Always("llvm.or"), None);
        /// Bitwise exclusive or.
        xor => compute(Always("llvm.xor"), None);
        /// A shift to the left, by less than the width.
        shl => shift(Always("llvm.shl"));
        /// A shift to the right, by less than the width. It needs a sign.
        shr => shift(BySign { signed: "llvm.ashr", unsigned: "llvm.lshr" });
        /// Whether numbers or pointers are equal, as an `i1` or a vector of them. NaN equals nothing.
        eq => compare(Always(Predicate::Equal), FloatPredicate::Equal, First::Left);
        /// The opposite of [`eq`](Self::eq).
        ne => compare(Always(Predicate::NotEqual), FloatPredicate::UnorderedOrNotEqual, First::Left);
        /// `left < right`, which is false for NaN. Integers need a sign.
        lt => compare(LESS, FloatPredicate::Less, First::Left);
        /// `left <= right`, in the same way.
        le => compare(AT_MOST, FloatPredicate::LessOrEqual, First::Left);
        /// `left > right`, in the same way.
        gt => compare(LESS, FloatPredicate::Less, First::Right);
        /// `left >= right`, in the same way.
        ge => compare(AT_MOST, FloatPredicate::LessOrEqual, First::Right);
    }

    /// The negation.
    #[track_caller]
    pub fn neg(self, value: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        self.located(|a| match a.is_float("`neg`", value.r#type())? {
            true => Ok(a.b.make("llvm.fneg", &[value], value.r#type())),
            false => a.compute("`neg`", [0.into(), value.into()], Always("llvm.sub"), None),
        })
    }

    /// The magnitude of a float or a signed integer. That of the least integer is itself.
    #[track_caller]
    pub fn abs(self, value: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        self.located(|a| match (a.is_float("`abs`", value.r#type())?, a.sign) {
            (true, _) => Ok(a.b.compute("llvm.fabs", &[value], value.r#type())),
            (false, Some(Signedness::Unsigned)) => Ok(value),
            (false, _) => a.signed().max(value, a.neg(value)?),
        })
    }

    /// Every bit inverted, which for an `i1` is "not".
    #[track_caller]
    pub fn not(self, value: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        let ones = if value.r#type().scalar().scalar_bits() == Some(1) { 1 } else { -1 };
        self.located(|a| a.compute("`not`", [value.into(), ones.into()], Always("llvm.xor"), None))
    }

    /// One of two values of any type, by an `i1`. A vector of `i1`s chooses each element.
    #[track_caller]
    pub fn select(
        self,
        condition: Value<'c, 'a>,
        then: impl Into<Term<'c, 'a>>,
        otherwise: impl Into<Term<'c, 'a>>,
    ) -> Result<Value<'c, 'a>> {
        self.located(|a| {
            let [then, otherwise] = a.either_sign().unify("`select`", [then.into(), otherwise.into()])?;
            let (r#type, i1) = (then.r#type(), a.b.cx().int(1));
            if condition.r#type() != a.b.shaped_like(r#type, i1) {
                a.b.expect("the condition of `select`", condition, i1)?;
            }
            let name = if is_value_type(r#type) { "llvm.select" } else { "arith.select" };
            Ok(a.b.make(name, &[condition, then, otherwise], r#type))
        })
    }

    #[track_caller]
    fn located<T>(self, work: impl FnOnce(Arith<'_, 'c, 'a>) -> Result<T>) -> Result<T> {
        self.b.located(|b| work(Arith { b, sign: self.sign }))
    }

    /// For an operation that gives the same bits under both readings, so that a literal may be of either.
    fn either_sign(self) -> Self {
        Self { sign: None, ..self }
    }

    fn choose<T>(self, operation: &str, r#type: Type<'c>, choice: ForIntegers<T>) -> Result<(Self, T)> {
        match (choice, self.sign) {
            (Always(only), _) => Ok((self.either_sign(), only)),
            // As in Rust, false is less than true.
            (BySign { unsigned, .. }, _) if self.width(r#type) == Some(1) => Ok((self, unsigned)),
            (BySign { signed, .. }, Some(Signedness::Signed)) => Ok((self, signed)),
            (BySign { unsigned, .. }, Some(Signedness::Unsigned)) => Ok((self, unsigned)),
            (BySign { .. }, None) => Err(OperandKind::Signedness.error(
                format!("{operation} of {type}"),
                "`arith().signed()` or `arith().unsigned()`",
                "`arith()` alone",
            )),
        }
    }

    fn compute(
        self,
        operation: &str,
        terms: [Term<'c, 'a>; 2],
        integers: ForIntegers<&str>,
        floats: Option<&str>,
    ) -> Result<Value<'c, 'a>> {
        let r#type = self.common_type(operation, &terms)?;
        let (a, name) = match self.is_float(operation, r#type)? {
            true => (self, floats.ok_or_else(|| OperandKind::Type.error(operation, "integers", r#type))?),
            false => self.choose(operation, r#type, integers)?,
        };
        let operands @ [left, _] = a.unify(operation, terms)?.map(|value| a.b.without_index(value));
        Ok(a.retype_index(a.b.make(name, &operands, left.r#type()), r#type))
    }

    fn divide(
        self,
        operation: &str,
        terms @ [_, divisor]: [Term<'c, 'a>; 2],
        integers: ForIntegers<&str>,
        floats: impl FnOnce(&Builder<'c, 'a>, Value<'c, 'a>, Value<'c, 'a>) -> Result<Value<'c, 'a>>,
    ) -> Result<Value<'c, 'a>> {
        if self.is_float(operation, self.common_type(operation, &terms)?)? {
            let [left, right] = self.unify(operation, terms)?;
            return floats(self.b, left, right);
        }
        if divisor.integer() == Some(0) {
            return Err(OperandKind::Range.error(operation, "a divisor other than zero", 0));
        }
        self.compute(operation, terms, integers, None)
    }

    fn shift(
        self,
        operation: &str,
        terms @ [_, amount]: [Term<'c, 'a>; 2],
        name: ForIntegers<&str>,
    ) -> Result<Value<'c, 'a>> {
        let bits = self.width(self.common_type(operation, &terms)?);
        match bits.zip(amount.integer()).filter(|&(bits, amount)| !(0..bits.into()).contains(&amount)) {
            Some((bits, amount)) => {
                Err(OperandKind::Range.error(operation, format!("a distance below {bits}"), amount))
            }
            None => self.compute(operation, terms, name, None),
        }
    }

    fn compare(
        self,
        operation: &str,
        [left, right]: [Term<'c, 'a>; 2],
        integers: ForIntegers<Predicate>,
        floats: FloatPredicate,
        first: First,
    ) -> Result<Value<'c, 'a>> {
        let r#type = self.common_type(operation, &[left, right])?;
        let terms = match first {
            First::Left => [left, right],
            First::Right => [right, left],
        };
        if !r#type.is_llvm_pointer_type() && self.is_float(operation, r#type)? {
            let [first, second] = self.unify(operation, terms)?;
            return Ok(self.b.compare_floats(floats, first, second));
        }
        let (a, predicate) = self.choose(operation, r#type, integers)?;
        let [first, second] = a.unify(operation, terms)?.map(|value| a.b.without_index(value));
        Ok(a.b.compare(predicate, first, second))
    }
}
