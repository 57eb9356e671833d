//! The error functions and the sign of the gamma function.

use std::f64::consts::LOG2_E;

use super::coefficients::{ERF, ERF_DIVISOR, ERFC, ERFC_DIVISOR, EXP, LN_2};
use super::exponential::{Scale, near_one};
use super::host::on_host;
use crate::compiler::builtins::expr::Expr;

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

pub fn lgamma_r(x: Expr) -> [Expr; 2] {
    fn sign(x: f64) -> f64 {
        if x <= 0.0 && x == x.trunc() { 0.0 } else { f64::from(libm::lgamma_r(x).1) }
    }
    [on_host!(libm::lgamma, x), on_host!(sign, x)]
}
