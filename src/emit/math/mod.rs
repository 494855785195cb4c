//! Calls into the device math libraries.

mod integer;
mod table;

pub use integer::Signedness;
pub use table::{Math, MathSignature};

use super::{
    Builder, FloatPredicate, FunctionAttribute, Number, OperandKind, Predicate, Result, backend,
    primitives::llvm_scalar,
};
use crate::{
    ir::{OpExt, TypeExt},
    target::{ElementType, Feature, Target, join},
};
use melior::ir::{Type, TypeLike, Value, ValueLike};

/// How exact a math function must be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// Within the few units in the last place that the vendor's library documents.
    #[default]
    Precise,
    /// The hardware's approximation where there is one, in f32 and narrower types.
    /// Errors grow with the argument, and denormals may be flushed.
    Approximate,
}

impl Math {
    /// Its operands and results.
    pub fn signature(self) -> MathSignature {
        self.row().signature
    }

    /// The vendor's symbol for it, such as `__nv_expf` or `__ocml_exp_f32`.
    /// There is none for a type that goes through f32, or for a target without LLVM.
    pub fn symbol(self, target: &Target, element: ElementType, precision: Precision) -> Option<String> {
        let backend = backend::for_target(target).ok()?;
        backend
            .math_symbol(self, element, precision)
            .filter(|_| element != ElementType::F16 || target.has(Feature::Float16))
    }
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// A precise math function of f16, bf16, f32 or f64 scalars or vectors.
    ///
    /// ```
    /// # use gputarget::{melior::ir::{Location, Module}, *};
    /// # let (context, target) = (new_context(), "h100".parse::<Target>()?);
    /// # let module = Module::new(Location::unknown(&context));
    /// # let gpu = Emitter::new(&module, &target)?;
    /// # let t = gpu.types();
    /// use gputarget::melior::ir::Type;
    ///
    /// let (b, [data]) = gpu.define_kernel("roots", [t.pointer], LaunchBounds::none())?;
    /// let roots = b.math(Math::Sqrt, &[b.load(Type::vector(&[4], t.f32), data)?])?;
    /// // To floats of 8 bits, and back.
    /// let bytes = b.pack_floats(roots, ElementType::F8E4M3Fn, None)?;
    /// b.store(b.unpack_floats(bytes, ElementType::F8E4M3Fn, None, t.f32)?, data)?;
    /// b.finish();
    ///
    /// # let device = Device::simulator().with_checks(running::Checks::default());
    /// # let program = device.load(&Compiler::new(&target)?, &module)?;
    /// let mut arguments = [Argument::buffer(&[1.0_f32, 2.0, 4.0, 9.0])];
    /// program.launch("roots", &Launch::new([1; 3], [1; 3]), &mut arguments)?;
    /// assert_eq!(arguments[0].to_vec::<f32>()?, [1.0, 1.375, 2.0, 3.0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias("libdevice", "ocml"))]
    #[track_caller]
    pub fn math(&self, function: Math, operands: &[Value<'c, 'a>]) -> Result<Value<'c, 'a>> {
        self.math_with(function, operands, Precision::Precise)
    }

    /// A math function at a chosen precision.
    #[doc(alias("__expf", "fast_math"))]
    #[track_caller]
    pub fn math_with(
        &self,
        function: Math,
        operands: &[Value<'c, 'a>],
        precision: Precision,
    ) -> Result<Value<'c, 'a>> {
        self.math_results(function, operands, precision).map(|[result]| result)
    }

    /// A math function with two results: `sincos`, `sincospi`, `frexp`, `modf` or `remquo`.
    #[track_caller]
    pub fn math_pair(&self, function: Math, operands: &[Value<'c, 'a>]) -> Result<[Value<'c, 'a>; 2]> {
        self.math_results(function, operands, Precision::Precise)
    }

    #[track_caller]
    fn math_results<const N: usize>(
        &self,
        function: Math,
        operands: &[Value<'c, 'a>],
        precision: Precision,
    ) -> Result<[Value<'c, 'a>; N]> {
        self.located(|b| {
            let element = b.check_math(function, operands, N)?;
            if !operands[0].r#type().is_vector() {
                let results = b.scalar_math(function, element, operands, precision)?;
                return Ok(std::array::from_fn(|index| results[index]));
            }
            let columns: Vec<_> = operands.iter().map(|&operand| b.elements(operand)).collect();
            let row = |index: usize| columns.iter().map(|column| column[index]).collect::<Vec<_>>();
            let rows: Vec<_> = (0..columns[0].len())
                .map(|i| b.scalar_math(function, element, &row(i), precision))
                .collect::<Result<_>>()?;
            Ok(std::array::from_fn(|index| b.gather(&rows.iter().map(|row| row[index]).collect::<Vec<_>>())))
        })
    }

    fn check_math(&self, function: Math, operands: &[Value<'c, 'a>], results: usize) -> Result<ElementType> {
        let signature = function.signature();
        let is_pair = matches!(signature, MathSignature::TwoFloats | MathSignature::FloatAndInteger(_));
        if is_pair != (results == 2) {
            let [needed, used] = if is_pair { ["`math_pair`", "`math`"] } else { ["`math`", "`math_pair`"] };
            return Err(OperandKind::Method.error(function, needed, used));
        }
        let first =
            operands.first().map(ValueLike::r#type).filter(|_| operands.len() == signature.operands());
        let element =
            first.and_then(|first| llvm_scalar(first.scalar())).filter(|element| !element.is_integer());
        let rest = first.map(|first| match signature {
            MathSignature::Scale => self.shaped_like(first, self.cx().i32()),
            _ => first,
        });
        element.filter(|_| operands[1..].iter().all(|operand| Some(operand.r#type()) == rest)).ok_or_else(
            || {
                let expected = match signature {
                    MathSignature::Scale => "a float and an i32".into(),
                    _ => format!("{} of one type among f16, bf16, f32 and f64", signature.operands()),
                };
                let found = join(operands.iter().map(ValueLike::r#type), ", ");
                let kind = match (first, element) {
                    (None, _) => OperandKind::Count,
                    (_, None) => OperandKind::Type,
                    _ => OperandKind::Mismatch,
                };
                kind.error(function, format!("{expected}, or vectors of them"), format!("({found})"))
            },
        )
    }

    fn scalar_math(
        &self,
        function: Math,
        element: ElementType,
        operands: &[Value<'c, 'a>],
        precision: Precision,
    ) -> Result<[Value<'c, 'a>; 2]> {
        if let Some(symbol) = function.symbol(self.target(), element, precision) {
            if function == Math::Pow
                && function.symbol(self.target(), element, Precision::Precise).as_ref() != Some(&symbol)
            {
                return Ok([self.approximate_pow(&symbol, operands[0], operands[1])?; 2]);
            }
            // ocml 6.4 gives NaN from -8 down.
            if (function, element) == (Math::BesselI1, ElementType::F64) {
                let x = Number::new(self, operands[0]);
                let [magnitude, _] = self.library_call(function, &symbol, &[x.abs().value()])?;
                return Ok([x.signs(Number::new(self, magnitude)).value(); 2]);
            }
            return self.library_call(function, &symbol, operands);
        }
        let r#type = operands[0].r#type();
        match function {
            // Through f32, these would round twice, or step by too little.
            Math::Fma => return Ok([self.make("llvm.intr.fma", operands, r#type); 2]),
            Math::Nextafter => return Ok([self.narrow_nextafter(operands[0], operands[1]); 2]),
            _ => {}
        }
        let as_type = |value: Value<'c, 'a>, to| {
            if value.r#type().is_float() { self.resize_float(value, to) } else { value }
        };
        let widened: Vec<_> = operands.iter().map(|&operand| as_type(operand, ElementType::F32)).collect();
        let [first, second] = self.scalar_math(function, ElementType::F32, &widened, precision)?;
        let narrowed = as_type(first, element);
        Ok([narrowed, if second == first { narrowed } else { as_type(second, element) }])
    }

    /// The approximation is `exp2(y * log2(x))`, which is NaN for a negative base and for zero times infinity.
    fn approximate_pow(&self, symbol: &str, x: Value<'c, 'a>, y: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        let [x, y] = [x, y].map(|value| Number::new(self, value));
        let [magnitude, _] = self.library_call(Math::Pow, symbol, &[x.abs().value(), y.value()])?;
        let magnitude = Number::new(self, magnitude).unless(y.equals(0.0) | x.abs().equals(1.0), 1.0);
        let (integral, half) = (y.trunc().equals(y), y * 0.5);
        let signed = magnitude.unless(integral & !half.trunc().equals(half), x.signs(magnitude));
        Ok(signed.unless(x.less(0.0) & x.is_finite() & !integral, f64::NAN).value())
    }

    /// The function's two results, or its only one twice.
    fn library_call(
        &self,
        function: Math,
        symbol: &str,
        operands: &[Value<'c, 'a>],
    ) -> Result<[Value<'c, 'a>; 2]> {
        use FunctionAttribute::{NoMemory, NoUnwind, WillReturn};
        let (float, i32) = (operands[0].r#type(), self.cx().i32());
        let pure = |result: Type<'c>| match symbol.starts_with("llvm.") {
            true => Ok(self.compute(symbol, operands, result)),
            false => self
                .call_function(symbol, operands, Some(result), &[NoMemory, NoUnwind, WillReturn])
                .map(|call| call.output(0)),
        };
        let second = match function.signature() {
            MathSignature::Floats(_) | MathSignature::Scale => return Ok([pure(float)?; 2]),
            MathSignature::ToInteger => return Ok([pure(i32)?; 2]),
            MathSignature::Test => return Ok([self.is_nonzero(pure(i32)?); 2]),
            MathSignature::TwoFloats => float,
            MathSignature::FloatAndInteger(_) => i32,
        };
        let stores_first =
            matches!(function, Math::Sincos | Math::Sincospi) && !self.backend().sincos_returns_sine();
        let first_slot = stores_first.then(|| self.stack_slot(float, 1)).transpose()?;
        let second_slot = self.stack_slot(second, 1)?;
        let arguments: Vec<_> = operands.iter().copied().chain(first_slot).chain([second_slot]).collect();
        let call = self.call_function(
            symbol,
            &arguments,
            (!stores_first).then_some(float),
            &[NoUnwind, WillReturn],
        )?;
        Ok([
            first_slot.map_or_else(|| Ok(call.output(0)), |slot| self.load(float, slot))?,
            self.load(second, second_slot)?,
        ])
    }

    /// Neighbouring floats of one sign have neighbouring bit patterns.
    fn narrow_nextafter(&self, from: Value<'c, 'a>, towards: Value<'c, 'a>) -> Value<'c, 'a> {
        let (r#type, i16) = (from.r#type(), self.cx().int(16));
        let bits = self.bitcast(from, i16);
        let negative = self.compare(Predicate::SignedLess, bits, self.int(i16, 0));
        let away_from_zero = self.xor(self.compare_floats(FloatPredicate::Less, from, towards), negative);
        let stepped = self.add(bits, self.select(away_from_zero, self.int(i16, 1), self.int(i16, -1)));
        let smallest = self.or(self.and(self.bitcast(towards, i16), self.int(i16, 0x8000)), self.int(i16, 1));
        let next = self.select(self.is_nonzero(self.and(bits, self.int(i16, 0x7fff))), stepped, smallest);
        let from_is_nan = self.not(self.compare_floats(FloatPredicate::Ordered, from, from));
        self.select(
            self.compare_floats(FloatPredicate::NotEqual, from, towards),
            self.bitcast(next, r#type),
            self.select(from_is_nan, from, towards),
        )
    }
}
