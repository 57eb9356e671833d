//! The maths functions whose results are exact: rounding, remainders, and the parts of a float.

use super::from_exponent;
use super::host::{on_host, unless_rare};
use crate::compiler::builtins::common::{greatest, least};
use crate::compiler::builtins::definition::FLOATS;
use crate::compiler::builtins::expr::{Expr, rarely};
use crate::compiler::builtins::relational::is_finite;
use crate::compiler::builtins::types::Number;

/// The float just below a positive literal.
fn just_below(x: Expr, literal: f64) -> Expr {
    (x.like(literal).unsigned() - 1).reinterpret(x.number)
}

/// Adding a whole half would carry the float just below a half up to 1.
pub fn round(x: Expr) -> Expr {
    (x + just_below(x, 0.5).times_sign(x)).trunc()
}

pub fn fract(x: Expr) -> [Expr; 2] {
    let fraction = just_below(x, 1.0).min(x - x.floor());
    [fraction.unless(x.eq(0) | x.abs().eq(f64::INFINITY), x.like(0).times_sign(x)), x.floor()]
}

pub fn modf(x: Expr) -> [Expr; 2] {
    [(x - x.trunc()).unless(x.abs().eq(f64::INFINITY), 0).copysign(x), x.trunc()]
}

pub fn maxmag(x: Expr, y: Expr) -> Expr {
    greatest(x, y).unless(x.abs().gt(y.abs()), x).unless(y.abs().gt(x.abs()), y)
}

pub fn minmag(x: Expr, y: Expr) -> Expr {
    least(x, y).unless(x.abs().lt(y.abs()), x).unless(y.abs().lt(x.abs()), y)
}

pub fn nan(code: Expr) -> Expr {
    let float = *FLOATS.iter().find(|float| float.bytes() == code.number.bytes()).unwrap_or(&Number::FLOAT);
    let quiet_nan = (float.component().sign_bit() - (1 << (float.fraction_bits() - 1))) as i64;
    (code | quiet_nan).reinterpret(float)
}

pub fn nextafter(x: Expr, toward: Expr) -> Expr {
    let bits = x.unsigned();
    let is_outward = x.lt(toward) ^ x.sign_bit();
    let next = is_outward.select(bits + 1, bits - 1).reinterpret(x.number);
    let least = bits.like(1).reinterpret(x.number).times_sign(toward);
    next.unless(x.eq(0), least).unless(x.eq(toward), toward).unless(x.unordered(toward), x + toward)
}

/// The fraction and the exponent, which is an `int`.
pub fn frexp(x: Expr) -> [Expr; 2] {
    let (fraction_bits, bias) = (x.number.fraction_bits(), x.number.exponent_bias());
    let is_subnormal = x.abs().signed().lt(1 << fraction_bits);
    let normal = x.unless(is_subnormal, x * (1 << fraction_bits));
    let field = (normal.abs().unsigned() >> fraction_bits).signed();
    let exponent = field - is_subnormal.select(field.like(bias - 1 + fraction_bits), bias - 1);
    let fraction = (normal.signed() & !x.like(f64::INFINITY).signed()) | x.like(0.5).signed();
    let is_plain = is_finite(x) & x.ne(0);
    [is_plain.select(fraction.reinterpret(x.number), x), is_plain.select(exponent, 0).to(Number::INT)]
}

pub fn ilogb(x: Expr) -> Expr {
    (frexp(x)[1] - 1).unless(x.eq(0), i64::from(i32::MIN)).unless(!is_finite(x), i64::from(i32::MAX))
}

pub fn logb(x: Expr) -> Expr {
    (frexp(x)[1] - 1).to(x.number).unless(x.eq(0), f64::NEG_INFINITY).unless(!is_finite(x), x.abs())
}

pub fn ldexp(x: Expr, n: Expr) -> Expr {
    let bias = x.number.exponent_bias();
    let usual = x * from_exponent((n + bias).to(x.number.as_int(true)), x);
    unless_rare!(usual, n.abs().unsigned().ge(bias) => |x, n| libm::ldexp(x, n as i32), x, n)
}

/// While the quotient is small enough to be exact, rounding can only make it one too large.
pub fn fmod(x: Expr, y: Expr) -> Expr {
    let (a, b) = (x.abs(), y.abs());
    let quotient = (a / b).trunc();
    let rest = (-quotient).fma(b, a);
    let is_plain = quotient.lt(1 << x.number.fraction_bits()) & is_finite(y);
    unless_rare!(rest.unless(rest.lt(0), rest + b).times_sign(x), !is_plain => libm::fmod, x, y)
}

/// The remainder and the low bits of the quotient. Any quotient that leaves less than half of `y` is the right one.
pub fn remquo(x: Expr, y: Expr) -> [Expr; 2] {
    let (a, b) = (x.abs(), y.abs());
    let quotient = (a / b).rint();
    let rest = (-quotient).fma(b, a);
    let low_bits = (quotient * (1.0 / 128.0)).floor().fma(-128, quotient);
    let [rest, low_bits] = rarely(!(rest + rest).abs().lt(b), [rest, low_bits], || {
        [on_host!(libm::remainder, a, b), on_host!(|a, b| f64::from(libm::remquo(a, b).1 % 128), a, b)]
    });
    [rest.times_sign(x), low_bits.times_sign(x).times_sign(y)]
}
