//! The common functions, with the minimum, maximum and clamp of integers too.

use super::definition::{Definition, FLOATS, NUMBERS, each, each_float};
use super::expr::Expr;
use super::types::ValueType;

pub fn define(name: &str, _: &[ValueType]) -> Option<Definition> {
    Some(match name {
        "min" => each(NUMBERS, "T(T, T)", |[x, y]| y.min(x)),
        "max" => each(NUMBERS, "T(T, T)", |[x, y]| y.max(x)),
        "clamp" => each(NUMBERS, "T(T, T, T)", |[x, low, high]| least(greatest(x, low), high)),
        "fmin" => each(FLOATS, "T(T, T)", |[x, y]| least(x, y)),
        "fmax" => each(FLOATS, "T(T, T)", |[x, y]| greatest(x, y)),
        "degrees" => each_float("T(T)", |[x]| x * 1f64.to_degrees()),
        "radians" => each_float("T(T)", |[x]| x * 1f64.to_radians()),
        "mix" => each_float("T(T, T, T)", |[x, y, share]| mix(x, y, share)),
        "step" => each_float("T(T, T)", |[edge, x]| x.like(1).unless(x.lt(edge), 0)),
        "smoothstep" => each_float("T(T, T, T)", |[low, high, x]| {
            let t = ((x - low) / (high - low)).clamp(0, 1);
            t * t * t.mad(-2, 3)
        }),
        "sign" => each_float("T(T)", |[x]| x.like(1).unless(x.eq(0), 0).times_sign(x).unless(x.is_nan(), 0)),
        _ => return None,
    })
}

pub fn mix(x: Expr, y: Expr, share: Expr) -> Expr {
    (y - x).mad(share, x)
}

/// The minimum, passing over a NaN.
pub fn least(x: Expr, y: Expr) -> Expr {
    passing_over_nans(x, y, Expr::min)
}

/// The maximum, passing over a NaN.
pub fn greatest(x: Expr, y: Expr) -> Expr {
    passing_over_nans(x, y, Expr::max)
}

fn passing_over_nans(x: Expr, y: Expr, choose: fn(Expr, Expr) -> Expr) -> Expr {
    if !x.is_float() {
        return choose(x, y);
    }
    // With a constant on the right, the test for a NaN folds away.
    let (x, y) = if x.constant().is_some() { (y, x) } else { (x, y) };
    choose(x, y).unless(y.is_nan(), x)
}
