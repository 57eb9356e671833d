//! The circular functions and their inverses.

use std::f64::consts::{FRAC_1_PI, FRAC_2_PI, FRAC_PI_2};

use super::coefficients::{ASIN, ATAN, COS, PI, SIN, SIN_HALF_TURN};
use super::host::{on_host, unless_rare};
use super::{Rounded, bounded};
use crate::compiler::builtins::expr::{Expr, rarely};

const HALF_TURN: f64 = std::f64::consts::PI;

/// Whether three parts of pi are too few to reduce the angle.
fn is_huge(x: Expr) -> Expr {
    x.abs().gt(2f64.powi(x.per(17, 40)))
}

/// Negates `x` if that bit of `count` is set.
fn negated_by_bit(x: Expr, count: Expr, bit: i64) -> Expr {
    let moved = count << (x.size() - 1 - bit);
    if bit == 0 { (x.unsigned() ^ moved).reinterpret(x.number) } else { x.times_sign(moved) }
}

/// The sine of an angle within pi / 2 of zero. Rounding must not take it past 1.
fn sine(r: Expr) -> Expr {
    bounded(SIN_HALF_TURN.odd(r, r * r), -1.0, 1.0)
}

pub fn sin(x: Expr) -> Expr {
    let n = Rounded::product(x.abs(), FRAC_1_PI, 0);
    let usual = negated_by_bit(sine(PI.reduce(x.abs(), n.whole, 1.0)), n.bits, 0).times_sign(x);
    unless_rare!(usual, is_huge(x) => libm::sin, x)
}

pub fn cos(x: Expr) -> Expr {
    let n = Rounded::product(x.abs().fma(FRAC_1_PI, 0.5), 1.0, 0);
    let usual = negated_by_bit(sine(PI.reduce(x.abs(), n.whole - 0.5, 1.0)), n.bits, 0);
    unless_rare!(usual, is_huge(x) => libm::cos, x)
}

/// The sine and cosine of `|x|` but for their signs, and the count of quarter turns that gives those.
fn unsigned_pair(x: Expr) -> [Expr; 3] {
    let n = Rounded::product(x.abs(), FRAC_2_PI, 0);
    let r = PI.reduce(x.abs(), n.whole, 0.5);
    let (sine, cosine) = (SIN.odd(r, r * r), (r * r).mad(COS.at(r * r), 1));
    let is_even = (n.bits & 1).eq(0);
    [is_even.select(sine, cosine), is_even.select(cosine, sine), n.bits]
}

pub fn sincos(x: Expr) -> [Expr; 2] {
    let [sine, cosine, quarters] = unsigned_pair(x);
    let usual = [negated_by_bit(sine, quarters, 1).times_sign(x), negated_by_bit(cosine, quarters + 1, 1)];
    rarely(is_huge(x), usual, || [on_host!(libm::sin, x), on_host!(libm::cos, x)])
}

pub fn tan(x: Expr) -> Expr {
    let [sine, cosine, quarters] = unsigned_pair(x);
    unless_rare!(negated_by_bit(sine / cosine, quarters, 0).times_sign(x), is_huge(x) => libm::tan, x)
}

pub fn sincospi(x: Expr) -> [Expr; 2] {
    // Each step is exact, and gives only positive zeros, as the specification asks.
    let r = (x.abs() * 0.5).rint().fma(-2, x.abs());
    [sine(r.min(1.0 - r).max(-1.0 - r) * HALF_TURN).times_sign(x), sine((0.5 - r.abs()) * HALF_TURN)]
}

pub fn tanpi(x: Expr) -> Expr {
    let [sine, cosine] = sincospi(x);
    sine / cosine
}

/// Whether `|x|` is over a half, and `asin |x|` if not. If it is, half of `acos |x|`.
fn arcsine_parts(x: Expr) -> (Expr, Expr) {
    let is_large = x.abs().gt(0.5);
    let square = x.abs().mad(-0.5, 0.5).min(x * x);
    (is_large, ASIN.odd(is_large.select(square.sqrt(), x.abs()), square))
}

pub fn asin(x: Expr) -> Expr {
    let (is_large, angle) = arcsine_parts(x);
    angle.unless(is_large, angle.mad(-2, FRAC_PI_2)).times_sign(x)
}

pub fn acos(x: Expr) -> Expr {
    let (is_large, angle) = arcsine_parts(x);
    let angle = angle.times_sign(x);
    is_large.select(angle.mad(2, x.like(0).unless(x.lt(0), HALF_TURN)), FRAC_PI_2 - angle)
}

/// The arctangent of a ratio from 0 to 1, in a unit of which `half_turn` make half a turn.
fn first_octant(ratio: Expr, half_turn: f64) -> Expr {
    let radians = ATAN.odd(ratio, ratio * ratio);
    if half_turn == HALF_TURN { radians } else { radians * (half_turn / HALF_TURN) }
}

pub fn atan(x: Expr, half_turn: f64) -> Expr {
    let (a, one) = (x.abs(), x.like(1));
    let angle = first_octant(one.min(a) / one.max(a), half_turn);
    angle.unless(a.gt(1), half_turn / 2.0 - angle).times_sign(x)
}

pub fn atan2(y: Expr, x: Expr, half_turn: f64) -> Expr {
    let (rise, run) = (y.abs(), x.abs());
    // In this order, a NaN on either side reaches the quotient. Equal sides may be 0 / 0 or two infinities.
    let angle = first_octant(rise.min(run) / run.max(rise), half_turn);
    let angle = angle.unless(rise.eq(run), y.like(half_turn / 4.0).unless(rise.eq(0), 0));
    let angle = angle.unless(rise.gt(run), half_turn / 2.0 - angle);
    angle.unless(x.sign_bit(), half_turn - angle).times_sign(y)
}
