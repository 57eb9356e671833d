//! Exponentials and the hyperbolic functions. Each splits its argument as `n ln 2 + r`, with `r` small.

use std::f64::consts::{LOG2_10, LOG2_E};

use super::coefficients::{COSH, EXP, EXP2, EXP10, EXPM1, LN_2, LOG10_2, SINH};
use super::host::{on_host, unless_rare};
use super::{Rounded, Table, bounded, from_exponent};
use crate::compiler::builtins::expr::Expr;

/// A power of two, which may lie beyond the type's range at either end.
#[derive(Clone, Copy)]
pub struct Scale(Rounded);

impl Scale {
    /// The power nearest to `x * factor`.
    pub fn nearest(x: Expr, factor: f64) -> Scale {
        Scale(Rounded::product(x, factor, 2 * x.number.exponent_bias()))
    }

    pub fn exponent(self) -> Expr {
        self.0.whole
    }

    /// Multiplies in two steps, so that overflow and gradual underflow need no branch.
    pub fn apply(self, x: Expr) -> Expr {
        let half = self.0.bits >> 1;
        x * from_exponent(half, x) * from_exponent(self.0.bits - half, x)
    }
}

/// `1 + r P(r)`.
pub fn near_one(table: &Table, r: Expr) -> Expr {
    table.at(r).mad(r, 1)
}

/// Limits `x` to where `2^(x * factor)` has just overflowed or vanished.
pub fn in_range(x: Expr, factor: f64) -> Expr {
    let limit = (x.number.exponent_bias() + x.number.fraction_bits() + 2) as f64 / factor;
    bounded(x, -limit, limit)
}

fn power(x: Expr, log2_base: f64, log_of_two: &Table, table: &Table) -> Expr {
    let x = in_range(x, log2_base);
    let scale = Scale::nearest(x, log2_base);
    scale.apply(near_one(table, log_of_two.reduce(x, scale.exponent(), 1.0)))
}

pub fn exp(x: Expr) -> Expr {
    power(x, LOG2_E, &LN_2, &EXP)
}

pub fn exp10(x: Expr) -> Expr {
    power(x, LOG2_10, &LOG10_2, &EXP10)
}

pub fn exp2(x: Expr) -> Expr {
    let x = in_range(x, 1.0);
    let scale = Scale::nearest(x, 1.0);
    scale.apply(near_one(&EXP2, x - scale.exponent()))
}

/// `(e^x - 1) / 2`. The half keeps the power of two finite for as long as the result is.
fn half_expm1(x: Expr) -> Expr {
    let n = Rounded::product(x, LOG2_E, x.number.exponent_bias() - 1);
    let r = LN_2.reduce(x, n.whole, 1.0);
    let scale = from_exponent(n.bits, x);
    scale.fma((r * r).mad(EXPM1.at(r), r), scale - 0.5)
}

/// Whether `x^2` is lost beside `x`. Such a number, halved, could lose its sign or its last bit.
fn is_tiny(x: Expr) -> Expr {
    x.abs().lt(x.per(1e-8, 1e-17))
}

pub fn expm1(x: Expr) -> Expr {
    (half_expm1(bounded(x, -40.0, x.per(89.0, 710.0))) * 2).unless(is_tiny(x), x)
}

pub fn tanh(x: Expr) -> Expr {
    let t = half_expm1(x.like(20).min(x.abs()) * 2);
    (t / (t + 1)).times_sign(x)
}

/// What the addition formulas need: `sinh(n ln 2)`, `cosh(n ln 2)`, `sinh r` and `cosh r - 1`.
fn hyperbolic_parts(x: Expr) -> [Expr; 4] {
    let bias = x.number.exponent_bias() - 1;
    let n = Rounded::product(x, LOG2_E, bias);
    let r = LN_2.reduce(x, n.whole, 1.0);
    let (up, down) = (from_exponent(n.bits, x), from_exponent(2 * bias - n.bits, x));
    [up - down, up + down, SINH.odd(r, r * r), r * r * COSH.at(r * r)]
}

fn is_near_overflow(x: Expr) -> Expr {
    x.abs().gt(x.per(86.0, 707.0))
}

pub fn sinh(x: Expr) -> Expr {
    let [sinh_n, cosh_n, sinh_r, cosh_r_tail] = hyperbolic_parts(x.abs());
    let usual = (cosh_n.mad(sinh_r, sinh_n * cosh_r_tail) + sinh_n).times_sign(x);
    unless_rare!(usual, is_near_overflow(x) => libm::sinh, x)
}

pub fn cosh(x: Expr) -> Expr {
    let [sinh_n, cosh_n, sinh_r, cosh_r_tail] = hyperbolic_parts(x.abs());
    unless_rare!(sinh_n.mad(sinh_r, cosh_n * cosh_r_tail) + cosh_n, is_near_overflow(x) => libm::cosh, x)
}
