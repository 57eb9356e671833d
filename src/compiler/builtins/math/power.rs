//! Powers and roots.

use super::coefficients::{EXP2, INVERSE_CBRT, POW_ATANH, TWICE_LOG2_E};
use super::exponential::{Scale, in_range, near_one};
use super::host::{on_host, unless_rare};
use super::logarithm::Split;
use super::{Rounded, bounded, from_exponent, polynomial};
use crate::compiler::builtins::expr::{Expr, rarely};
use crate::compiler::builtins::relational::{is_finite, is_not_positive_normal};
use crate::compiler::ir::evaluate::float_value;

/// `log2 x` of a positive normal number, as a sum, since a power multiplies its error by as much as the largest exponent.
fn log2_as_sum(x: Expr) -> [Expr; 2] {
    // The logarithm of the mantissa m is 2 atanh s, where s = (m - 1) / (m + 1).
    let Split { exponent, mantissa, .. } = Split::new(x);
    let (f, inverse) = (mantissa - 1, 1.0 / (mantissa + 1));
    let s = f * inverse;
    let s_error = (-s).fma(f, s.fma(-2, f)) * inverse;
    let (square, terms) = (s * s, POW_ATANH.like(x));
    let (cube, correction) = (s * square, s_error.mad(square, s_error));
    let (high, low) = if x.is_double() {
        let cube_error = s.fma(s.fma(s, -square), s.fma(square, -cube));
        let high = cube.fma(terms[0], s);
        let errors = cube_error.mad(terms[0], cube.fma(terms[0], s - high)) + correction;
        (high, (cube * square).mad(polynomial(&terms[1..], square), errors))
    } else {
        (s, cube.mad(polynomial(terms, square), correction))
    };
    let factor = TWICE_LOG2_E.like(x);
    let sum = high.fma(factor[0], exponent);
    [sum, low.mad(factor[0], high.mad(factor[1], high.fma(factor[0], exponent - sum)))]
}

/// `2^(y * (high + low))` for a finite `y`.
fn exp2_of_product(y: Expr, [high, low]: [Expr; 2]) -> Expr {
    let scale = Scale::nearest(in_range(y * (high + low), 1.0), 1.0);
    let r = y.fma(low, y.fma(high, -scale.exponent()));
    // Where the scale has been limited, `r` takes up the rest and could be anything.
    scale.apply(near_one(&EXP2, bounded(r, -1.0, 1.0)))
}

/// Zeros and negative bases are common enough that `adjust` mends their results without leaving the vector.
fn power(x: Expr, y: Expr, adjust: impl FnOnce(Expr) -> Expr) -> Expr {
    let a = x.abs();
    let usual = exp2_of_product(y, log2_as_sum(a));
    rarely(is_not_positive_normal(x) | !is_finite(y), [usual], || {
        let of_zero = y.eq(0).to(x.number).unless(y.lt(0), f64::INFINITY);
        let is_extreme = (is_not_positive_normal(a) & a.ne(0)) | !is_finite(y);
        [adjust(unless_rare!(usual.unless(a.eq(0), of_zero), is_extreme => libm::pow, a, y))]
    })[0]
}

pub fn pow(x: Expr, y: Expr) -> Expr {
    power(x, y, |magnitude| {
        let (is_whole, half) = (y.trunc().eq(y), y * 0.5);
        let signed = magnitude.unless(is_whole & half.trunc().ne(half), magnitude.times_sign(x));
        signed.unless(!is_whole & x.lt(0) & is_finite(x), f64::NAN)
    })
}

pub fn powr(x: Expr, y: Expr) -> Expr {
    power(x, y, |magnitude| {
        let is_indeterminate = (y.eq(0) & (x.eq(0) | !is_finite(x))) | (x.eq(1) & !is_finite(y));
        magnitude.unless(x.lt(0) | is_indeterminate, f64::NAN)
    })
}

pub fn pown(x: Expr, n: Expr) -> Expr {
    let usual = pow(x, n.to(x.number));
    if x.is_double() { usual } else { unless_rare!(usual, n.abs().unsigned().gt(1 << 24) => libm::pow, x, n) }
}

/// A power whose exponent is a small whole constant. Each product adds half an ulp at most.
pub fn by_multiplying(x: Expr, y: Expr) -> Option<Expr> {
    let bits = y.constant()?;
    let exponent = if y.is_float() { float_value(y.ty(), bits) } else { bits as f64 };
    let count = (1..=8u32).find(|&count| f64::from(count) == exponent)?;
    Some(
        (0..count.ilog2())
            .rev()
            .fold(x, |power, bit| if count >> bit & 1 == 1 { power * power * x } else { power * power }),
    )
}

/// The rounding of `1 / n` is magnified by the logarithm of `x`, so both ways make up for it.
pub fn rootn(x: Expr, n: Expr) -> Expr {
    fn of_extreme(a: f64, n: f64) -> f64 {
        let rough = libm::pow(a, n.recip());
        let correction = libm::fma(-n.recip(), n, 1.0) / n * libm::log(a);
        if correction.is_finite() && rough.is_finite() { libm::fma(rough, correction, rough) } else { rough }
    }
    let (a, inverse, is_odd) = (x.abs(), 1.0 / n.to(x.number), (n & 1).ne(0));
    let [high, low] = log2_as_sum(a);
    let usual = exp2_of_product(inverse, [high, high.mad((-inverse).fma(n.to(x.number), 1), low)]);
    let root = unless_rare!(usual, is_not_positive_normal(a) => of_extreme, a, n);
    root.unless(is_odd, root.times_sign(x)).unless(n.eq(0) | (x.lt(0) & !is_odd), f64::NAN)
}

pub fn cbrt(x: Expr) -> Expr {
    // |x| = 8^third * reduced, where reduced = 2^rest * mantissa and rest is -1, 0 or 1.
    let Split { exponent, mantissa, .. } = Split::new(x.abs());
    let third = Rounded::product(exponent, 1.0 / 3.0, x.number.exponent_bias());
    let rest = third.whole.mad(-3, exponent);
    let through = |below: f64, above: f64| polynomial(&[1.0, (above - below) / 2.0, (above + below) / 2.0 - 1.0], rest);
    let reduced = mantissa * through(0.5, 2.0);
    let mut inverse = INVERSE_CBRT.at(mantissa - 1) * through(libm::cbrt(2.0), libm::cbrt(0.5));
    if x.is_double() {
        let error = (-reduced * inverse).fma(inverse * inverse, 1);
        inverse = (inverse * error).mad(error.mad(2.0 / 9.0, 1.0 / 3.0), inverse);
    }
    let rough = reduced * (inverse * inverse);
    let root = (-rough).fma(rough * rough, reduced).fma(inverse * inverse * (1.0 / 3.0), rough);
    let usual = (root * from_exponent(third.bits, x)).times_sign(x);
    unless_rare!(usual, is_not_positive_normal(x.abs()) => libm::cbrt, x)
}

pub fn hypot(x: Expr, y: Expr) -> Expr {
    let (a, b, bias) = (x.abs(), y.abs(), x.number.exponent_bias());
    // Dividing by a power of two near the larger side keeps the squares in range.
    let larger = a.max(b).clamp(2f64.powi(1 - bias as i32), 2f64.powi(bias as i32 - 1));
    let scale = larger.unsigned() & x.like(f64::INFINITY).unsigned();
    let inverse = (x.like(1).unsigned() * 2 - scale).reinterpret(x.number);
    let length = (a * inverse).mad(a * inverse, (b * inverse) * (b * inverse)).sqrt() * scale.reinterpret(x.number);
    // An infinity wins even over a NaN.
    length.unless(a.eq(f64::INFINITY) | b.eq(f64::INFINITY), f64::INFINITY)
}
