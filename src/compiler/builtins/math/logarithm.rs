//! Logarithms and the inverse hyperbolic functions.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_E};

use super::coefficients::{LOG, LOG10_2};
use super::host::{on_host, unless_rare};
use super::{from_exponent, polynomial};
use crate::compiler::builtins::expr::{Expr, rarely};
use crate::compiler::builtins::relational::is_not_positive_normal;

/// A positive normal number as `2^exponent * mantissa`, with the mantissa within a factor √2 of 1.
pub struct Split {
    pub exponent: Expr,
    pub mantissa: Expr,
    /// The exponent as the bits of an exponent field.
    biased: Expr,
}

impl Split {
    pub fn new(x: Expr) -> Split {
        let (fraction_bits, least) = (x.number.fraction_bits(), x.like(FRAC_1_SQRT_2).unsigned());
        let shifted = x.unsigned() + (x.like(1).unsigned() - least);
        let biased = shifted >> fraction_bits;
        // A small integer set in the fraction of this number is added to it.
        let holder = 1 << fraction_bits;
        Split {
            exponent: (biased | x.like(holder).unsigned()).reinterpret(x.number) - (holder + x.number.exponent_bias()),
            mantissa: ((shifted & (holder - 1)) + least).reinterpret(x.number),
            biased,
        }
    }
}

/// `ln(1 + f)` for a mantissa `1 + f`. A double would need 20 terms, so a division pays for itself there.
fn log_of_mantissa(f: Expr) -> Expr {
    if !f.is_double() {
        return (f * f).mad(LOG.at(f), f);
    }
    // With s = f / (2 + f), this is 2 atanh s, and 2s = f - sf.
    let s = f / (f + 2);
    let doubled: Vec<f64> = LOG.like(f).iter().map(|c| 2.0 * c).collect();
    s.fma((s * s).mad(polynomial(&doubled, s * s), -f), f)
}

/// `of_subnormal` is also given infinities and NaNs. Zeros and negative numbers are too common to leave the vector.
fn logarithm(x: Expr, combine: impl FnOnce(Expr, Expr) -> Expr, of_subnormal: impl FnOnce() -> Expr) -> Expr {
    let split = Split::new(x);
    rarely(is_not_positive_normal(x), [combine(split.exponent, log_of_mantissa(split.mantissa - 1))], || {
        let plain = x.like(f64::NAN).unless(x.eq(0), f64::NEG_INFINITY);
        rarely(!x.le(0), [plain], || [of_subnormal()])
    })[0]
}

pub fn log(x: Expr) -> Expr {
    logarithm(x, |exponent, rest| exponent.fma(LN_2, rest), || on_host!(libm::log, x))
}

pub fn log2(x: Expr) -> Expr {
    logarithm(x, |exponent, rest| rest.fma(LOG2_E, exponent), || on_host!(libm::log2, x))
}

pub fn log10(x: Expr) -> Expr {
    let parts = LOG10_2.like(x);
    let combine = |exponent: Expr, rest: Expr| exponent.fma(parts[0], rest.fma(LOG10_E, exponent * parts[1]));
    logarithm(x, combine, || on_host!(libm::log10, x))
}

/// The logarithm of a number that is known to be positive and normal.
pub fn log_of_normal(x: Expr) -> Expr {
    let split = Split::new(x);
    split.exponent.fma(LN_2, log_of_mantissa(split.mantissa - 1))
}

/// `ln(1 + x)` above -1 and well short of overflow. The mantissa is formed from `x`, since `1 + x` drops bits.
fn log1p_in_range(x: Expr) -> Expr {
    let split = Split::new(x + 1);
    let inverse_scale = from_exponent(2 * x.number.exponent_bias() - split.biased, x);
    split.exponent.fma(LN_2, log_of_mantissa(x.fma(inverse_scale, inverse_scale - 1)))
}

/// A number below this can be squared.
fn large(x: Expr) -> f64 {
    x.per(1e18, 1e150)
}

pub fn log1p(x: Expr) -> Expr {
    unless_rare!(log1p_in_range(x).copysign(x), !(x.gt(-1) & x.lt(large(x))) => libm::log1p, x)
}

pub fn asinh(x: Expr) -> Expr {
    let usual = log1p_in_range(x.abs() + x * x / (x.mad(x, 1).sqrt() + 1)).times_sign(x);
    unless_rare!(usual, !x.abs().lt(large(x)) => libm::asinh, x)
}

pub fn acosh(x: Expr) -> Expr {
    let t = x - 1;
    let usual = log1p_in_range(t + t.mad(t, t + t).sqrt());
    unless_rare!(usual, !(x.ge(1) & x.lt(large(x))) => |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) }, x)
}

pub fn atanh(x: Expr) -> Expr {
    let a = x.abs();
    unless_rare!((log1p_in_range((a + a) / (1.0 - a)) * 0.5).times_sign(x), !a.lt(1) => libm::atanh, x)
}
