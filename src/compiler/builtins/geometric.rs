//! The geometric functions.

use super::definition::{Call, Definition, FLOATS, single, whole};
use super::expr::{Expr, Exprs, rarely};
use super::integer;
use super::types::ValueType;

pub fn define(name: &str, _: &[ValueType]) -> Option<Definition> {
    Some(match name {
        "dot" => single(
            FLOATS,
            "S(T, T) | uint(uchar4, uchar4) | int(char4, char4) | int(uchar4, char4) | int(char4, uchar4)",
            |call| if call.arg(0).is_float() { dot } else { integer::dot }(&vector(call, 0), &vector(call, 1)),
        ),
        "cross" => whole(FLOATS, "S3(S3, S3) | S4(S4, S4)", |call| cross(&vector(call, 0), &vector(call, 1))),
        "length" => single(FLOATS, "S(T)", |call| length(&vector(call, 0))),
        "distance" => single(FLOATS, "S(T, T)", |call| length(&difference(call))),
        "normalize" => whole(FLOATS, "S(S) | S2(S2) | S3(S3) | S4(S4)", |call| normalize(&vector(call, 0))),
        "fast_length" => single(FLOATS, "S(T)", |call| square(&vector(call, 0)).sqrt()),
        "fast_distance" => single(FLOATS, "S(T, T)", |call| square(&difference(call)).sqrt()),
        "fast_normalize" => whole(FLOATS, "T(T)", |call| {
            let p = vector(call, 0);
            scaled(&p, inverse_length(&p))
        }),
        _ => return None,
    })
}

fn vector(call: &Call, arg: usize) -> Exprs {
    call.args[arg].iter().map(|component| component.widened()).collect()
}

fn difference(call: &Call) -> Exprs {
    call.map(|[x, y]| x.widened() - y.widened())
}

fn dot(p: &[Expr], q: &[Expr]) -> Expr {
    p.iter().zip(q).skip(1).fold(p[0] * q[0], |sum, (x, &y)| x.mad(y, sum))
}

fn square(p: &[Expr]) -> Expr {
    dot(p, p)
}

fn scaled(p: &[Expr], factor: Expr) -> Exprs {
    p.iter().map(|&x| x * factor).collect()
}

/// The products are rounded alike, so that the cross product of a vector with itself is zero.
fn cross(p: &[Expr], q: &[Expr]) -> Exprs {
    let component = |at: usize| p[(at + 1) % 3] * q[(at + 2) % 3] - p[(at + 2) % 3] * q[(at + 1) % 3];
    (0..p.len()).map(|at| if at < 3 { component(at) } else { p[0].like(0) }).collect()
}

/// Whether a sum of squares has overflowed, or is so small that its terms may have lost bits.
fn is_extreme(square: Expr) -> Expr {
    square.lt(2f64.powi(square.per(-100, -900))) | square.eq(f64::INFINITY)
}

/// The power of two that brings a vector with an extreme square into range. It shrinks one no further
/// than it must, or small components would vanish from the direction.
fn rescaling(square: Expr) -> Expr {
    square.lt(1).select(square.like(2f64.powi(square.per(100, 600))), 2f64.powi(square.per(-65, -513)))
}

fn length(p: &[Expr]) -> Expr {
    if let [x] = p {
        return x.abs();
    }
    let sum = square(p);
    rarely(is_extreme(sum), [sum.sqrt()], || [square(&scaled(p, rescaling(sum))).sqrt() / rescaling(sum)])[0]
}

/// One for a zero vector, which is its own direction.
fn inverse_length(p: &[Expr]) -> Expr {
    let sum = square(p);
    1.0 / sum.unless(sum.eq(0), 1).sqrt()
}

fn normalize(p: &[Expr]) -> Exprs {
    let sum = square(p);
    let padded = |p: Exprs| std::array::from_fn::<_, 4, _>(|at| p[at % p.len()]);
    let direction = rarely(is_extreme(sum), padded(scaled(p, 1.0 / sum.sqrt())), || {
        let p = scaled(p, rescaling(sum));
        let is_infinite = |x: Expr| x.abs().eq(f64::INFINITY);
        let only_infinities_count = is_infinite(square(&p));
        let p: Exprs =
            p.iter().map(|&x| x.unless(only_infinities_count, is_infinite(x).to(x.number).times_sign(x))).collect();
        padded(scaled(&p, inverse_length(&p)))
    });
    direction[..p.len()].into()
}
