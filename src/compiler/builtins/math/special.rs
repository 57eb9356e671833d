//! The error functions and the gamma function.

use std::f64::consts::{LOG2_E, TAU};

use super::coefficients::{ERF, ERF_DIVISOR, ERFC, ERFC_DIVISOR, EXP, LN_2};
use super::exponential::{Scale, exp, near_one};
use super::host::{on_host, unless_rare};
use super::logarithm::log_of_normal;
use super::polynomial;
use crate::compiler::builtins::expr::Expr;
use crate::compiler::builtins::types::Number;

pub fn erf(x: Expr) -> Expr {
    let (a, square) = (x.abs(), x * x);
    let rational = a * (ERF.at(square) / ERF_DIVISOR.at(square));
    x.like(1).min(rational).unless(a.gt(x.per(3.92, 5.93)), 1).times_sign(x)
}

pub fn erfc(x: Expr) -> Expr {
    let a = x.like(x.per(10.2, 27.4)).min(x.abs());
    // The square is never rounded on its own, since the exponential would magnify that error.
    let (scale, ln_2) = (Scale::nearest(a * a, -LOG2_E), LN_2.like(x));
    let r = scale.exponent().fma(-ln_2[1], (-a).fma(a, scale.exponent() * -ln_2[0]));
    let tail = scale.apply(near_one(&EXP, r) * (ERFC.at(a) / ERFC_DIVISOR.at(a)));
    tail.unless(x.lt(0), 2.0 - tail)
}

/// From here on, Stirling's series is as exact as a double.
const STIRLING_START: i64 = 10;

/// The logarithm of the gamma function of a double that is at least [`STIRLING_START`].
fn stirling(z: Expr) -> Expr {
    let bernoulli = [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0];
    let terms: Vec<f64> = (1..).zip(bernoulli).map(|(n, number)| number / f64::from(2 * n * (2 * n - 1))).collect();
    let inverse = 1.0 / z;
    let tail = inverse.mad(polynomial(&terms, inverse * inverse), (libm::log(TAU) - 1.0) / 2.0);
    (z - 0.5).mad(log_of_normal(z) - 1, tail)
}

/// For a positive float, in doubles: the logarithm of the gamma function further on, and the factor between the two.
fn shifted_gamma(x: Expr) -> [Expr; 2] {
    let x = x.to(Number::DOUBLE);
    [stirling(x + STIRLING_START), (1..STIRLING_START).fold(x, |product, step| product * (x + step))]
}

pub fn lgamma(x: Expr) -> Expr {
    if x.is_double() {
        return unless_rare!(stirling(x), !(x.ge(STIRLING_START) & x.lt(1e300)) => libm::lgamma, x);
    }
    let [further, factor] = shifted_gamma(x);
    let usual = (further - log_of_normal(factor)).to(x.number).unless(x.eq(1) | x.eq(2), 0);
    unless_rare!(usual, !(x.gt(0) & x.lt(1e30)) => libm::lgamma, x)
}

pub fn tgamma(x: Expr) -> Expr {
    if x.is_double() {
        return on_host!(libm::tgamma, x);
    }
    let [further, factor] = shifted_gamma(x);
    unless_rare!((exp(further) / factor).to(x.number), !(x.gt(0) & x.lt(100)) => libm::tgamma, x)
}

pub fn lgamma_r(x: Expr) -> [Expr; 2] {
    fn sign(x: f64) -> f64 {
        if x <= 0.0 && x == x.trunc() { 0.0 } else { f64::from(libm::lgamma_r(x).1) }
    }
    [lgamma(x), unless_rare!(x.like(1), !x.gt(0) => sign, x)]
}
