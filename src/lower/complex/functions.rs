//! Complex functions in f32 or f64, with the special values of C's Annex G and no overflow on the way.

use crate::emit::{Math, Number, Result, Truth};

const INFINITY: f64 = f64::INFINITY;

#[derive(Clone, Copy)]
pub struct Complex<'b, 'c, 'a>(pub Number<'b, 'c, 'a>, pub Number<'b, 'c, 'a>);

impl<'b, 'c: 'a, 'a> Complex<'b, 'c, 'a> {
    pub fn map(self, part: impl Fn(Number<'b, 'c, 'a>) -> Number<'b, 'c, 'a>) -> Self {
        Self(part(self.0), part(self.1))
    }

    fn unless(self, condition: Truth<'b, 'c, 'a>, other: Self) -> Self {
        Self(self.0.unless(condition, other.0), self.1.unless(condition, other.1))
    }

    pub fn is_lost(self) -> Truth<'b, 'c, 'a> {
        self.0.is_nan() & self.1.is_nan()
    }

    fn is_infinite(self) -> Truth<'b, 'c, 'a> {
        self.0.is_infinite() | self.1.is_infinite()
    }

    fn is_finite(self) -> Truth<'b, 'c, 'a> {
        self.0.is_finite() & self.1.is_finite()
    }

    fn larger_part(self) -> Number<'b, 'c, 'a> {
        self.0.abs().max(self.1.abs())
    }

    /// Where an infinite number points, with parts of 0 and 1.
    fn direction(self) -> Self {
        self.map(|part| part.signs(part.constant(0.0).unless(part.is_infinite(), 1.0)))
    }

    pub fn conj(self) -> Self {
        Self(self.0, -self.1)
    }

    pub fn times(self, other: Self) -> Self {
        Self(self.0 * other.0 - self.1 * other.1, self.0 * other.1 + self.1 * other.0)
    }

    /// The product where both parts of [`times`](Self::times) are NaN: infinite, if a factor or a term is.
    pub fn recovered_product(self, other: Self) -> Self {
        let tamed = |z: Self| {
            z.map(|part| part.unless(part.is_nan(), part.signs(0.0))).unless(z.is_infinite(), z.direction())
        };
        let overflows = (self.larger_part() * other.larger_part()).is_infinite();
        let infinite = self.is_infinite() | other.is_infinite() | overflows;
        tamed(self).times(tamed(other)).map(|part| (part * INFINITY).unless(!infinite, f64::NAN))
    }

    /// Scaled so that its larger part has this exponent, and the exponent that undoes that.
    fn scaled_to(self, exponent: f64) -> Result<(Self, melior::ir::Value<'c, 'a>)> {
        let (b, larger) = (self.0.builder(), self.larger_part());
        let usable = larger.unless(!larger.is_finite() | larger.equals(0.0), 1.0);
        let shift = b.sub(b.i32(exponent as u32), b.math(Math::Ilogb, &[usable.value()])?);
        Ok((self.times_two_to(shift)?, shift))
    }

    fn times_two_to(self, exponent: melior::ir::Value<'c, 'a>) -> Result<Self> {
        let b = self.0.builder();
        let part = |part: Number<'b, 'c, 'a>| {
            b.math(Math::Ldexp, &[part.value(), exponent]).map(|x| Number::new(b, x))
        };
        Ok(Self(part(self.0)?, part(self.1)?))
    }

    pub fn div(self, divisor: Self) -> Result<Self> {
        // The dividend goes near the top of the range, which spares its smaller part.
        let ((n, up), (d, down)) = (self.scaled_to(self.0.by_type(123.0, 1019.0))?, divisor.scaled_to(0.0)?);
        let norm = d.0.fma(d.0, d.1 * d.1);
        let quotient = Self(products(n.0, d.0, n.1, d.1) / norm, products(n.1, d.0, -n.0, d.1) / norm);
        let quotient = quotient.times_two_to(self.0.builder().sub(down, up))?;
        let lost = quotient.is_lost();
        Ok(quotient
            .unless(
                lost & n.is_finite() & d.is_infinite(),
                n.times(d.direction().conj()).map(|part| part * 0.0),
            )
            .unless(
                self.is_infinite() & d.is_finite() & norm.greater(0.0),
                self.direction().times(divisor.conj()).map(|part| part * INFINITY),
            )
            .unless(norm.equals(0.0), self.map(|part| part * d.0.signs(INFINITY))))
    }

    pub fn abs(self) -> Result<Number<'b, 'c, 'a>> {
        self.0.call(Math::Hypot, &[self.1])
    }

    pub fn angle(self) -> Result<Number<'b, 'c, 'a>> {
        self.1.call(Math::Atan2, &[self.0])
    }

    pub fn sign(self) -> Result<Self> {
        let has_direction = self.is_infinite() & !self.0.is_nan() & !self.1.is_nan();
        let scaled = self.scaled_to(0.0)?.0.unless(has_direction, self.direction());
        let length = scaled.abs()?;
        Ok(scaled.map(|part| part / length).unless(length.equals(0.0), self))
    }

    pub fn sqrt(self) -> Result<Self> {
        let Self(x, y) = self;
        let (larger, boost) = (self.larger_part(), x.by_type(2_f64.powi(25), 2_f64.powi(54)));
        let (huge, tiny) = (larger.greater(x.by_type(1e37, 1e307)), larger.less(x.by_type(1e-30, 1e-290)));
        let factor =
            |huge_one: f64, tiny_one: f64| x.constant(1.0).unless(huge, huge_one).unless(tiny, tiny_one);
        let scale = factor(0.25, boost * boost);
        let scaled = self.map(|part| part * scale);
        let major = ((scaled.0.abs() + scaled.abs()?) * 0.5).sqrt() * factor(2.0, boost.recip());
        let minor = (y.abs() / (major * 2.0)).unless(major.equals(0.0), 0.0);
        let root = Self(major, y.signs(minor)).unless(x.less(0.0), Self(minor, y.signs(major)));
        Ok(root.unless(y.is_infinite(), Self(x.constant(INFINITY), y)))
    }

    pub fn rsqrt(self) -> Result<Self> {
        Self(self.0.constant(1.0), self.0.constant(0.0)).div(self.sqrt()?)
    }

    pub fn exp(self) -> Result<Self> {
        let Self(x, y) = self;
        let ([sin, cos], large) = (y.sincos()?, is_large(x));
        let power = x.unless(large, x * 0.25).call(Math::Exp, &[])?;
        let Self(re, im) =
            Self(cos, sin).map(|part| (part * power).unless(large, part * power * power * power * power));
        let aimless = x.is_infinite() & !y.is_finite();
        Ok(Self(
            re.unless(aimless, power),
            im.unless(aimless & x.less(0.0), y.signs(0.0)).unless(y.equals(0.0), y),
        ))
    }

    pub fn expm1(self) -> Result<Self> {
        let (Self(x, y), exp) = (self, self.exp()?);
        let half_sine = (y * 0.5).call(Math::Sin, &[])?;
        let near_zero = x.call(Math::Expm1, &[])? * y.call(Math::Cos, &[])? - half_sine * half_sine * 2.0;
        Ok(Self(x.abs().less(1.0).select(near_zero, exp.0 - 1.0), exp.1))
    }

    pub fn log(self) -> Result<Self> {
        let Self(x, y) = self.map(Number::abs);
        let Self(larger, smaller) = Self(x, y).unless(x.less(y), Self(y, x));
        // Near the unit circle the squares cancel against 1, which is taken from them so that each difference is exact.
        let ([big, big_error], [small, small_error]) = (square(larger), square(smaller));
        let share = x.constant(0.5).unless(small.less(0.25), 0.0);
        let excess = ((big - (x.constant(1.0) - share)) + (small - share)) + (big_error + small_error);
        let near = larger.greater(0.5) & larger.less(1.4);
        let ratio = (smaller / larger).unless(smaller.equals(larger), 1.0);
        let rest = near.select(excess, ratio * ratio).call(Math::Log1p, &[])? * 0.5;
        let length = larger.unless(near, 1.0).call(Math::Log, &[])? + rest;
        Ok(Self(length.unless(self.is_infinite(), INFINITY), self.angle()?))
    }

    pub fn log1p(self) -> Result<Self> {
        let (Self(x, y), log) = (self, Self(self.0 + 1.0, self.1).log()?);
        let ([xx, xx_error], [yy, yy_error]) = (square(x), square(y));
        let near_zero = (((x * 2.0 + yy) + xx) + (xx_error + yy_error)).call(Math::Log1p, &[])? * 0.5;
        Ok(Self(log.0.unless(x.abs().less(0.5) & y.abs().less(2.0), near_zero), log.1))
    }

    /// A zero in the exponent or in the logarithm stays zero beside an infinity, which gives the usual limits.
    pub fn pow(self, exponent: Self) -> Result<Self> {
        let (Self(a, b), Self(c, d)) = (self.log()?, exponent);
        Self(absorbing(a, c) - absorbing(b, d), absorbing(a, d) + absorbing(b, c)).exp()
    }

    /// `sin(x) * cosh(y)` and the three like it, by the sine or cosine and then by cosh or sinh.
    fn hyperbolic_products(self) -> Result<[[Number<'b, 'c, 'a>; 2]; 2]> {
        let Self(x, y) = self;
        let (large, power) = (is_large(y.abs()), (y.abs() * 0.25).call(Math::Exp, &[])?);
        let (cosh, sinh) = (y.call(Math::Cosh, &[])?, y.call(Math::Sinh, &[])?);
        Ok(x.sincos()?.map(|factor| {
            let grown = (factor * power * 0.5 * power * power * power).unless(factor.equals(0.0), factor);
            [
                absorbing(factor, cosh).unless(large, grown),
                absorbing(factor, sinh).unless(large, grown * y.signs(1.0)),
            ]
        }))
    }

    pub fn sin(self) -> Result<Self> {
        let [[re, _], [_, im]] = self.hyperbolic_products()?;
        Ok(Self(re, im.unless(self.1.is_infinite() & !self.0.is_finite(), self.1)))
    }

    pub fn cos(self) -> Result<Self> {
        let [[_, im], [re, _]] = self.hyperbolic_products()?;
        Ok(Self(re.unless(self.1.is_infinite() & !self.0.is_finite(), INFINITY), -im))
    }

    /// Kahan's formula, from "Branch cuts for complex elementary functions".
    pub fn tanh(self) -> Result<Self> {
        let Self(x, y) = self;
        let (tan, sinh) = (y.call(Math::Tan, &[])?, x.call(Math::Sinh, &[])?);
        let (secant_squared, cosh) = (tan * tan + 1.0, (sinh * sinh + 1.0).sqrt());
        let divisor = secant_squared * sinh * sinh + 1.0;
        let decay = (-x.abs()).call(Math::Exp, &[])?;
        let saturated = Self(x.signs(1.0), tan / secant_squared * 4.0 * decay * decay);
        let Self(re, im) = Self(secant_squared * cosh * sinh / divisor, tan / divisor)
            .unless(x.abs().greater(x.by_type(11.0, 22.0)) & y.is_finite(), saturated)
            .unless(x.is_infinite() & !y.is_finite(), Self(x.signs(1.0), y.signs(0.0)));
        Ok(Self(re.unless(x.equals(0.0), x), im.unless(y.equals(0.0), y)))
    }

    pub fn tan(self) -> Result<Self> {
        let Self(re, im) = Self(-self.1, self.0).tanh()?;
        Ok(Self(im, -re))
    }

    /// `-i * log((x + i * y) / sqrt(x * x + y * y))`, with `self` as `y`.
    pub fn atan2(self, x: Self) -> Result<Self> {
        let (real, larger) = (self.1.equals(0.0) & x.1.equals(0.0), self.larger_part().max(x.larger_part()));
        let of_reals = Self(self.0.call(Math::Atan2, &[x.0])?, larger.constant(0.0));
        let [y, x] =
            [self, x].map(|z| z.map(|part| part / larger).unless(larger.is_infinite(), z.direction()));
        let (forward, backward) = (Self(x.0 - y.1, x.1 + y.0), Self(x.0 + y.1, x.1 - y.0));
        let Self(re, im) = forward.div(forward.times(backward).sqrt()?)?.log()?;
        let has_nan = self.0.is_nan() | self.1.is_nan() | of_reals.0.is_nan();
        Ok(Self(im, -re).map(|part| part.unless(has_nan, f64::NAN)).unless(real, of_reals))
    }
}

/// Whether `exp` of it is near overflow.
fn is_large<'b, 'c: 'a, 'a>(x: Number<'b, 'c, 'a>) -> Truth<'b, 'c, 'a> {
    x.greater(x.by_type(88.0, 709.0))
}

/// The rounded square, and what rounding lost.
fn square<'b, 'c: 'a, 'a>(x: Number<'b, 'c, 'a>) -> [Number<'b, 'c, 'a>; 2] {
    let rounded = x * x;
    [rounded, x.fma(x, -rounded)]
}

/// `a * b + c * d`, exact enough where they cancel.
fn products<'b, 'c: 'a, 'a>(
    a: Number<'b, 'c, 'a>,
    b: Number<'b, 'c, 'a>,
    c: Number<'b, 'c, 'a>,
    d: Number<'b, 'c, 'a>,
) -> Number<'b, 'c, 'a> {
    let second = c * d;
    let (sum, error) = (a.fma(b, second), c.fma(d, -second));
    sum.unless(error.abs().greater(0.0), sum + error)
}

/// A product in which zero wins over infinity and NaN.
fn absorbing<'b, 'c: 'a, 'a>(x: Number<'b, 'c, 'a>, y: Number<'b, 'c, 'a>) -> Number<'b, 'c, 'a> {
    (x * y).unless(x.equals(0.0) | y.equals(0.0), x.signs(0.0) * y.signs(1.0))
}
