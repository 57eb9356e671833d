//! The maths functions.
//!
//! Work-items run side by side in vector lanes, so the common functions are straight lines of
//! arithmetic with no tables. Rare inputs branch to [`host`], which costs a call for each lane that
//! needs it. Each function is written once for floats and doubles, and halves are worked on as floats.

mod coefficients;
mod exact;
mod exponential;
mod host;
mod logarithm;
mod power;
mod special;
mod trigonometric;

use std::f64::consts::{FRAC_1_PI, PI};

use super::definition::{Definition, FLOATS, each, each_float, whole};
use super::expr::{Expr, Exprs};
use super::library::outlined;
use super::memory::store_vector;
use super::types::{Number, ValueType};
pub use power::powr;

pub fn define(name: &str, args: &[ValueType]) -> Option<Definition> {
    if let Some(name) = name.strip_prefix("native_").or(name.strip_prefix("half_")) {
        return for_floats_only(name, args);
    }
    short(name).or_else(|| long(name)).or_else(|| with_second_result(name))
}

/// The `native_` and `half_` functions are as exact as the plain ones.
fn for_floats_only(name: &str, args: &[ValueType]) -> Option<Definition> {
    let definition = match name {
        "divide" => each_float("T(T, T)", |[x, y]| x / y),
        "recip" => each_float("T(T)", |[x]| 1.0 / x),
        "sin" | "cos" | "tan" | "exp" | "exp2" | "exp10" | "log" | "log2" | "log10" | "powr" | "sqrt" | "rsqrt" => {
            define(name, args)?
        }
        _ => return None,
    };
    Some(Definition { scalars: &[Number::FLOAT], ..definition })
}

/// Functions of a few instructions, which are emitted in place.
fn short(name: &str) -> Option<Definition> {
    let unary = |function: fn(Expr) -> Expr| each_float("T(T)", move |[x]| function(x));
    let binary = |function: fn(Expr, Expr) -> Expr| each(FLOATS, "T(T, T)", move |[x, y]| function(x, y));
    Some(match name {
        "fabs" => each(FLOATS, "T(T)", |[x]| x.abs()),
        "sqrt" => unary(Expr::sqrt),
        "rsqrt" => unary(|x| 1.0 / x.sqrt()),
        "floor" => unary(Expr::floor),
        "ceil" => unary(Expr::ceil),
        "trunc" => unary(Expr::trunc),
        "rint" => unary(Expr::rint),
        "round" => unary(exact::round),
        "logb" => unary(exact::logb),
        "ilogb" => each_float("N(T)", |[x]| exact::ilogb(x)),
        "copysign" => binary(Expr::copysign),
        "nextafter" => binary(exact::nextafter),
        "fdim" => binary(|x, y| (x - y).unless(x.le(y), 0)),
        "maxmag" => binary(exact::maxmag),
        "minmag" => binary(exact::minmag),
        "mad" => each_float("T(T, T, T)", |[x, y, z]| x.mad(y, z)),
        "fma" => each(FLOATS, "T(T, T, T)", |args| {
            // A half that came through a float would be rounded twice.
            let [x, y, z] = args.map(|arg| if arg.number == Number::HALF { arg.to(Number::DOUBLE) } else { arg });
            x.fma(y, z)
        }),
        "nan" => each(FLOATS, "T(U)", |[code]| exact::nan(code)),
        _ => return None,
    })
}

fn long(name: &str) -> Option<Definition> {
    let unary = |function: fn(Expr) -> Expr| routine(name, "T(T)", move |[x]| function(x));
    let binary = |signature, function: fn(Expr, Expr) -> Expr| routine(name, signature, move |[x, y]| function(x, y));
    let power = |signature, function: fn(Expr, Expr) -> Expr| {
        let name = name.to_owned();
        each_float(signature, move |[x, y]| {
            power::by_multiplying(x, y).unwrap_or_else(|| outlined(&name, [x, y], |[x, y]| [function(x, y)])[0])
        })
    };
    Some(match name {
        "exp" => unary(exponential::exp),
        "exp2" => unary(exponential::exp2),
        "exp10" => unary(exponential::exp10),
        "expm1" => unary(exponential::expm1),
        "sinh" => unary(exponential::sinh),
        "cosh" => unary(exponential::cosh),
        "tanh" => unary(exponential::tanh),
        "log" => unary(logarithm::log),
        "log2" => unary(logarithm::log2),
        "log10" => unary(logarithm::log10),
        "log1p" => unary(logarithm::log1p),
        "asinh" => unary(logarithm::asinh),
        "acosh" => unary(logarithm::acosh),
        "atanh" => unary(logarithm::atanh),
        "pow" => power("T(T, T)", power::pow),
        "pown" => power("T(T, N)", power::pown),
        "powr" => binary("T(T, T)", power::powr),
        "rootn" => binary("T(T, N)", power::rootn),
        "cbrt" => unary(power::cbrt),
        "hypot" => binary("T(T, T)", power::hypot),
        "sin" => unary(trigonometric::sin),
        "cos" => unary(trigonometric::cos),
        "tan" => unary(trigonometric::tan),
        "sinpi" => unary(|x| trigonometric::sincospi(x)[0]),
        "cospi" => unary(|x| trigonometric::sincospi(x)[1]),
        "tanpi" => unary(trigonometric::tanpi),
        "asin" => unary(trigonometric::asin),
        "acos" => unary(trigonometric::acos),
        "atan" => unary(|x| trigonometric::atan(x, PI)),
        "atan2" => binary("T(T, T)", |y, x| trigonometric::atan2(y, x, PI)),
        "asinpi" => unary(|x| trigonometric::asin(x) * FRAC_1_PI),
        "acospi" => unary(|x| trigonometric::acos(x) * FRAC_1_PI),
        "atanpi" => unary(|x| trigonometric::atan(x, 1.0)),
        "atan2pi" => binary("T(T, T)", |y, x| trigonometric::atan2(y, x, 1.0)),
        "erf" => unary(special::erf),
        "erfc" => unary(special::erfc),
        "lgamma" => unary(special::lgamma),
        "tgamma" => unary(special::tgamma),
        "fmod" => binary("T(T, T)", exact::fmod),
        "remainder" => binary("T(T, T)", |x, y| exact::remquo(x, y)[0]),
        "ldexp" => binary("T(T, N)", exact::ldexp),
        _ => return None,
    })
}

fn routine<const N: usize>(
    name: &str,
    signature: &'static str,
    body: impl Fn([Expr; N]) -> Expr + Send + Sync + 'static,
) -> Definition {
    let name = name.to_owned();
    each_float(signature, move |args| outlined(&name, args, |args| [body(args)])[0])
}

/// Functions that store a second result through their last argument.
fn with_second_result(name: &str) -> Option<Definition> {
    let (signature, function): (_, fn(Expr, Expr) -> [Expr; 2]) = match name {
        "sincos" => ("T(T, *T)", |x, _| outlined("sincos", [x.widened()], |[x]| trigonometric::sincos(x))),
        "fract" => ("T(T, *T)", |x, _| exact::fract(x)),
        "modf" => ("T(T, *T)", |x, _| exact::modf(x.widened())),
        "frexp" => ("T(T, *N)", |x, _| exact::frexp(x.widened())),
        "lgamma_r" => ("T(T, *N)", |x, _| outlined("lgamma_r", [x.widened()], |[x]| special::lgamma_r(x))),
        "remquo" => ("T(T, T, *N)", |x, y| outlined("remquo", [x, y].map(Expr::widened), |[x, y]| exact::remquo(x, y))),
        _ => return None,
    };
    Some(whole(FLOATS, signature, move |call| {
        let (pointer, mut seconds) = (call.args.len() - 1, Exprs::new());
        let firsts = call.map(|[x, y]| {
            let [first, second] = function(x, y);
            seconds.push(second.to(call.number(pointer)));
            first
        });
        store_vector(call.arg(pointer), &seconds, call.space(pointer));
        firsts
    }))
}

/// Numbers that differ with the precision: a polynomial's coefficients, or the parts of a sum.
pub struct Table {
    single: &'static [f64],
    double: &'static [f64],
}

impl Table {
    fn like(&self, x: Expr) -> &'static [f64] {
        x.per(self.single, self.double)
    }

    /// The polynomial at `x`.
    fn at(&self, x: Expr) -> Expr {
        polynomial(self.like(x), x)
    }

    /// `x + x^3 P(x^2)`, given the square too.
    fn odd(&self, x: Expr, square: Expr) -> Expr {
        (x * square).mad(self.at(square), x)
    }

    /// `x - count * sum`, as exactly as the parts allow.
    fn reduce(&self, x: Expr, count: Expr, scale: f64) -> Expr {
        self.like(x).iter().fold(x, |rest, part| count.fma(-part * scale, rest))
    }
}

/// A long polynomial's upper terms run as two chains, even and odd, which halves the wait for the result.
fn polynomial(coefficients: &[f64], x: Expr) -> Expr {
    fn horner<'a>(highest_first: impl Iterator<Item = &'a f64>, x: Expr) -> Expr {
        highest_first.map(|&c| x.like(c)).reduce(|sum, c| sum.mad(x, c)).unwrap_or(x.like(0))
    }
    if coefficients.len() < 9 {
        return horner(coefficients.iter().rev(), x);
    }
    let [even, odd] = [2, 3].map(|start| horner(coefficients[start..].iter().step_by(2).rev(), x * x));
    odd.mad(x, even).mad(x, coefficients[1]).mad(x, coefficients[0])
}

/// A number rounded to an integer by adding one so large that no fraction is left. That needs no
/// conversion, which vectors of doubles lack, and leaves the integer in the low bits of the sum.
#[derive(Clone, Copy)]
struct Rounded {
    whole: Expr,
    /// An unsigned integer whose low bits hold `whole + bias`.
    bits: Expr,
}

impl Rounded {
    /// `x * factor`, which is below 2^21, or 2^50 for a double.
    fn product(x: Expr, factor: f64, bias: i64) -> Rounded {
        let magic = ((3i64 << (x.number.fraction_bits() - 1)) + bias) as f64;
        let sum = if factor == 1.0 { x + magic } else { x.fma(factor, magic) };
        Rounded { whole: sum - magic, bits: sum.unsigned() }
    }
}

/// The power of two whose exponent field holds the low bits of `biased`.
fn from_exponent(biased: Expr, like: Expr) -> Expr {
    (biased << like.number.fraction_bits()).reinterpret(like.number)
}

/// Limits `x` to a range, and keeps a NaN.
fn bounded(x: Expr, low: f64, high: f64) -> Expr {
    x.like(high).min(x.like(low).max(x))
}
