//! The relational functions, and shuffles of a vector's components.

use super::definition::{Call, Definition, FLOATS, INTEGERS, NUMBERS, each, single, whole};
use super::expr::{Expr, Exprs};
use super::types::ValueType;

pub fn define(name: &str, args: &[ValueType]) -> Option<Definition> {
    let comparison = |compare: fn(Expr, Expr) -> Expr| each(FLOATS, "R(T, T)", move |[x, y]| compare(x, y));
    let test = |test: fn(Expr) -> Expr| each(FLOATS, "R(T)", move |[x]| test(x));
    let top_bits = |join: fn(Expr, Expr) -> Expr| {
        single(INTEGERS, "int(T)", move |call| call.args[0].iter().copied().fold(call.arg(0), join).sign_bit())
    };
    Some(match name {
        "isequal" => comparison(Expr::eq),
        "isnotequal" => comparison(Expr::ne),
        "isgreater" => comparison(Expr::gt),
        "isgreaterequal" => comparison(Expr::ge),
        "isless" => comparison(Expr::lt),
        "islessequal" => comparison(Expr::le),
        "islessgreater" => comparison(|x, y| x.lt(y) | x.gt(y)),
        "isordered" => comparison(|x, y| !x.unordered(y)),
        "isunordered" => comparison(Expr::unordered),
        "isfinite" => test(is_finite),
        "isinf" => test(|x| x.abs().eq(f64::INFINITY)),
        "isnan" => test(Expr::is_nan),
        "isnormal" => test(|x| !is_not_positive_normal(x.abs())),
        "signbit" => test(Expr::sign_bit),
        "any" => top_bits(|x, y| x | y),
        "all" => top_bits(|x, y| x & y),
        "bitselect" => each(NUMBERS, "T(T, T, T)", |args| {
            let [x, y, mask] = args.map(Expr::unsigned);
            (x ^ ((x ^ y) & mask)).reinterpret(args[0].number)
        }),
        "select" => whole(NUMBERS, "T(T, T, I) | T(T, T, U)", |call| {
            call.map(|[x, y, choice]| {
                x.unless(if call.args[0].len() > 1 { choice.sign_bit() } else { choice.ne(0) }, y)
            })
        }),
        "shuffle" | "shuffle2" => {
            let width = |arg: Option<&ValueType>| arg.and_then(|arg| arg.number()).map_or(2, |arg| arg.width);
            let source = format!("S{}, ", width(args.first()).next_power_of_two());
            let sources = source.repeat(if name == "shuffle" { 1 } else { 2 });
            whole(NUMBERS, format!("T({sources}U)"), shuffle)
        }
        _ => return None,
    })
}

pub fn is_finite(x: Expr) -> Expr {
    x.abs().lt(f64::INFINITY)
}

/// Adding one to the exponent field takes an infinity or a NaN round to the negative numbers.
pub fn is_not_positive_normal(x: Expr) -> Expr {
    let least_normal = 1 << x.number.fraction_bits();
    (x.signed() + least_normal).lt(2 * least_normal)
}

fn shuffle(call: &Call) -> Exprs {
    let (sources, masks) = call.args.split_at(call.args.len() - 1);
    let sources: Exprs = sources.iter().flatten().copied().collect();
    masks[0].iter().map(|&index| component(&sources, index)).collect()
}

/// The choice at `index` modulo their number, which is a power of two.
pub fn component(choices: &[Expr], index: Expr) -> Expr {
    if let Some(known) = index.constant().or((choices.len() == 1).then_some(0)) {
        return choices[known as usize % choices.len()];
    }
    let (low, high) = choices.split_at(choices.len() / 2);
    (index & low.len() as i64).eq(0).select(component(low, index), component(high, index))
}
