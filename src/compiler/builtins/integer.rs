//! The integer functions, the extended bit operations and the integer dot products.

use super::convert::saturate;
use super::definition::{Definition, FIXED, INTEGERS, WORDS, each, single};
use super::expr::Expr;
use super::types::{Number, ValueType};
use crate::compiler::ir::{Binary, Type};

pub fn define(name: &str, _: &[ValueType]) -> Option<Definition> {
    Some(match name {
        "abs" => each(INTEGERS, "U(T)", |[x]| x.abs()),
        "abs_diff" => each(INTEGERS, "U(T, T)", |[x, y]| x.max(y) - x.min(y)),
        "add_sat" => each(INTEGERS, "T(T, T)", |[x, y]| add_sat(x, y)),
        "sub_sat" => each(INTEGERS, "T(T, T)", |[x, y]| sub_sat(x, y)),
        "hadd" => each(INTEGERS, "T(T, T)", |[x, y]| (x & y) + ((x ^ y) >> 1)),
        "rhadd" => each(INTEGERS, "T(T, T)", |[x, y]| (x | y) - ((x ^ y) >> 1)),
        "clz" => each(INTEGERS, "T(T)", |[x]| x.leading_zeros()),
        "ctz" => each(INTEGERS, "T(T)", |[x]| x.trailing_zeros()),
        "popcount" => each(INTEGERS, "T(T)", |[x]| x.count_ones()),
        "mul_hi" => each(INTEGERS, "T(T, T)", |[x, y]| mul_hi(x, y)),
        "mad_hi" => each(INTEGERS, "T(T, T, T)", |[x, y, z]| mul_hi(x, y) + z),
        "mad_sat" => each(INTEGERS, "T(T, T, T)", |[x, y, z]| mad_sat(x, y, z)),
        "mul24" => each(WORDS, "T(T, T)", |[x, y]| x * y),
        "mad24" => each(WORDS, "T(T, T, T)", |[x, y, z]| x * y + z),
        "rotate" => each(INTEGERS, "T(T, T)", |[x, count]| x.binary(Binary::RotateLeft, count)),
        "upsample" => each(&INTEGERS[..6], "W(T, U)", |[high, low]| (doubled(high) << high.size()) | doubled(low)),
        "bitfield_insert" => each(INTEGERS, "T(T, T, uint, uint)", |[base, insert, offset, count]| {
            let offset = offset.to(base.number);
            base ^ ((base ^ (insert << offset)) & (low_bits(base.unsigned(), count) << offset))
        }),
        "bitfield_extract_signed" => {
            each(INTEGERS, "I(T, uint, uint)", |[base, offset, count]| extract(base.signed(), offset, count))
        }
        "bitfield_extract_unsigned" => {
            each(INTEGERS, "U(T, uint, uint)", |[base, offset, count]| extract(base.unsigned(), offset, count))
        }
        "bit_reverse" => each(INTEGERS, "T(T)", |[x]| bit_reverse(x.unsigned())),
        "dot_acc_sat" => single(
            FIXED,
            "uint(uchar4, uchar4, uint) | int(char4, char4, int) | int(uchar4, char4, int) | int(char4, uchar4, int)",
            |call| add_sat(call.arg(2), dot(&call.args[0], &call.args[1])),
        ),
        "dot_4x8packed_uu_uint" | "dot_4x8packed_ss_int" | "dot_4x8packed_us_int" | "dot_4x8packed_su_int" => {
            packed_dot(name, ["uint(uint, uint)", "int(uint, uint)"])
        }
        "dot_acc_sat_4x8packed_uu_uint"
        | "dot_acc_sat_4x8packed_ss_int"
        | "dot_acc_sat_4x8packed_us_int"
        | "dot_acc_sat_4x8packed_su_int" => packed_dot(name, ["uint(uint, uint, uint)", "int(uint, uint, int)"]),
        _ => return None,
    })
}

/// The same value in a type of twice the size.
fn doubled(x: Expr) -> Expr {
    x.to(Number { scalar: Type::int(2 * x.ty().bits()).unwrap_or(Type::I64).scalar, ..x.number })
}

/// The end of a signed type's range that lies on the side of `x`.
fn limit_toward(x: Expr) -> Expr {
    let (least, greatest) = x.number.range();
    x.lt(0).select(x.like(least as i64), greatest as i64)
}

fn add_sat(x: Expr, y: Expr) -> Expr {
    if !x.number.signed {
        return x.min(!y) + y;
    }
    let sum = x + y;
    sum.unless(((x ^ sum) & (y ^ sum)).sign_bit(), limit_toward(x))
}

fn sub_sat(x: Expr, y: Expr) -> Expr {
    if !x.number.signed {
        return x.max(y) - y;
    }
    let difference = x - y;
    difference.unless(((x ^ y) & (x ^ difference)).sign_bit(), limit_toward(x))
}

fn mul_hi(x: Expr, y: Expr) -> Expr {
    x.binary(if x.number.signed { Binary::SMulHigh } else { Binary::UMulHigh }, y)
}

fn mad_sat(x: Expr, y: Expr, z: Expr) -> Expr {
    if x.size() < 64 {
        return saturate(doubled(x) * doubled(y) + doubled(z), x.number);
    }
    let low = x * y + z;
    let high = mul_hi(x, y) + low.unsigned().lt(z).to(x.number);
    if !x.number.signed {
        return low.unless(high.ne(0), -1);
    }
    let high = high + (z >> 63);
    low.unless(high.ne(low >> 63), limit_toward(high))
}

/// Ones in the lowest `count` bits of an unsigned type like that of `x`.
fn low_bits(x: Expr, count: Expr) -> Expr {
    (x.like(-1) >> -count.to(x.number)).unless(count.eq(0), 0)
}

fn extract(base: Expr, offset: Expr, count: Expr) -> Expr {
    // Shift counts are taken modulo the size, so `-n` stands for `size - n`.
    ((base << -(offset + count).to(base.number)) >> -count.to(base.number)).unless(count.eq(0), 0)
}

fn bit_reverse(x: Expr) -> Expr {
    (0..x.size().ilog2()).fold(x, |x, step| {
        let distance = 1 << step;
        let lower_halves = (u64::MAX / ((1 << distance) + 1)) as i64;
        ((x & lower_halves) << distance) | ((x >> distance) & lower_halves)
    })
}

/// The dot product of bytes, which cannot overflow an `int`.
pub fn dot(x: &[Expr], y: &[Expr]) -> Expr {
    let product = |at: usize| x[at].to(Number::INT) * y[at].to(Number::INT);
    (1..x.len()).fold(product(0), |sum, at| sum + product(at))
}

/// The name ends with the signs of the operands and the type of the result.
fn packed_dot(name: &str, [unsigned, signed]: [&'static str; 2]) -> Definition {
    let signs = name.rsplit('_').nth(1).unwrap_or_default();
    let types = [signs.starts_with('s'), signs.ends_with('s')].map(|signed| Number::CHAR.as_int(signed));
    single(FIXED, if signs == "uu" { unsigned } else { signed }, move |call| {
        let [x, y] = [0, 1].map(|arg| [0, 8, 16, 24].map(|shift| (call.arg(arg) >> shift).to(types[arg])));
        call.args.get(2).map_or(dot(&x, &y), |sum| add_sat(sum[0], dot(&x, &y)))
    })
}
