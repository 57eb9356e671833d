//! Conversions with a rounding mode and saturation.

use super::definition::{Definition, NUMBERS, each};
use super::expr::{Expr, building, literal};
use super::types::{Number, ValueType};
use crate::compiler::ir::{Builder, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    TowardZero,
    Up,
    Down,
}

/// Splits a suffix such as `_rte` from a name.
pub(super) fn split_rounding(name: &str) -> (&str, Option<Rounding>) {
    match name.rsplit_once('_') {
        Some((stem, "rte")) => (stem, Some(Rounding::NearestEven)),
        Some((stem, "rtz")) => (stem, Some(Rounding::TowardZero)),
        Some((stem, "rtp")) => (stem, Some(Rounding::Up)),
        Some((stem, "rtn")) => (stem, Some(Rounding::Down)),
        _ => (name, None),
    }
}

pub(super) fn define(name: &str, _: &[ValueType]) -> Option<Definition> {
    let (name, rounding) = split_rounding(name.strip_prefix("convert_")?);
    let (name, saturating) = name.strip_suffix("_sat").map_or((name, false), |name| (name, true));
    let to =
        Number::from_name(name).filter(|to| to.component().is_int() || to.component().is_float() && !saturating)?;
    let source = if to.width == 1 { "S".into() } else { format!("S{}", to.width) };
    Some(each(NUMBERS, format!("{to}({source})"), move |[x]| converted(x, to.with_width(1), rounding, saturating)))
}

/// Converts one component. By default, integers are rounded toward zero and floats to nearest.
pub fn convert(
    builder: &mut Builder,
    value: Value,
    from: Number,
    to: Number,
    rounding: Option<Rounding>,
    saturate: bool,
) -> Value {
    building(builder, || converted(Expr::new(value, from), to.with_width(1), rounding, saturate).value)
}

pub(super) fn converted(x: Expr, to: Number, rounding: Option<Rounding>, saturating: bool) -> Expr {
    if to.component().is_float() {
        return rounded_to_float(x, to, rounding.unwrap_or(Rounding::NearestEven));
    }
    let x = x.widened();
    let whole = match rounding.filter(|_| x.is_float()) {
        None | Some(Rounding::TowardZero) => x,
        Some(Rounding::NearestEven) => x.rint(),
        Some(Rounding::Up) => x.ceil(),
        Some(Rounding::Down) => x.floor(),
    };
    if saturating { saturate(whole, to) } else { whole.to(to) }
}

/// Converts an integer, a float or a double to the nearest value in an integer type's range. A NaN gives 0.
pub(super) fn saturate(x: Expr, to: Number) -> Expr {
    let (low, high) = to.range();
    if !x.is_float() {
        let (least, greatest) = x.number.range();
        let x = if least < low { x.max(low as i64) } else { x };
        return if greatest > high { x.min(high as i64) } else { x }.to(to);
    }
    let bounded = if to.signed { x.unless(x.is_nan(), 0) } else { x }.max(low as f64);
    if i64::from(to.component().bits()) <= x.number.fraction_bits() {
        return bounded.min(high as f64).to(to);
    }
    bounded.to(to).unless(x.ge((high + 1) as f64), high as i64)
}

/// Rounds to nearest, then steps to the neighbour if that went the wrong way.
fn rounded_to_float(x: Expr, to: Number, rounding: Rounding) -> Expr {
    let digits = if x.is_float() { x.number.fraction_bits() } else { x.size() };
    if rounding == Rounding::NearestEven || digits <= to.fraction_bits() {
        return x.to(to);
    }
    if !x.is_float() && to == Number::HALF {
        // Rounding twice in one direction is the same as rounding once.
        return rounded_to_float(rounded_to_float(x, Number::FLOAT, rounding), to, rounding);
    }
    let nearest = x.to(to);
    let (above, below) = if x.is_float() {
        (nearest.to(x.number).gt(x), nearest.to(x.number).lt(x))
    } else {
        let back = saturate(nearest, x.number);
        (back.gt(x) | nearest.ge((x.number.range().1 + 1) as f64), back.lt(x))
    };
    let (bits, negative) = (nearest.signed(), nearest.sign_bit());
    let upward = negative.select(literal(bits.number, -1), 1);
    let stepped = match rounding {
        Rounding::Up => bits.unless(below, bits + upward),
        Rounding::Down => bits.unless(above, bits - upward),
        _ => bits.unless((above & !negative) | (below & negative), bits - 1),
    };
    stepped.reinterpret(to)
}
