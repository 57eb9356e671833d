//! Each operation on each type, with operands of every kind.

use super::{Case, INTEGERS, STORABLE, shapes};
use crate::compiler::ir::{Binary, Cast, Condition, NoWrap, Op, Scalar, Type, Unary, Value};

pub const INTEGER_CONDITIONS: [Condition; 6] =
    [Condition::Eq, Condition::Ne, Condition::SLt, Condition::SLe, Condition::ULt, Condition::ULe];

/// An operation, the type of a lane of its result, and those of its arguments.
pub type Signature = (Op, Type, Vec<Type>);

pub fn lanewise() -> Vec<Signature> {
    use {Binary::*, Condition::*, Unary::*};
    let mut all = Vec::new();
    let mut add = |ty: Type, unary: &[Unary], binary: &[Binary], conditions: &[Condition]| {
        all.extend(unary.iter().map(|&op| (Op::Unary(op), ty, vec![ty])));
        all.extend(binary.iter().map(|&op| (Op::Binary(op, NoWrap::NONE), ty, vec![ty; 2])));
        all.extend(conditions.iter().map(|&condition| (Op::Compare(condition), Type::BOOL, vec![ty; 2])));
        all.push((Op::Select, ty, vec![Type::BOOL, ty, ty]));
    };
    for ty in INTEGERS {
        let arithmetic = [Add, Sub, Mul, SMulHigh, UMulHigh, SDiv, UDiv, SRem, URem, SMin, UMin, SMax, UMax];
        let binary = [&arithmetic[..], &[And, Or, Xor, Shl, SShr, UShr, RotateLeft]].concat();
        add(ty, &[Abs, LeadingZeros, TrailingZeros, CountOnes], &binary, &INTEGER_CONDITIONS);
    }
    for ty in [Type::F32, Type::F64] {
        let unary = [FNeg, FAbs, Sqrt, Floor, Ceil, Trunc, Nearest];
        add(ty, &unary, &[FAdd, FSub, FMul, FDiv, FLesser, FGreater], &[FEq, FNe, FLt, FLe, Unordered]);
    }
    add(Type::BOOL, &[], &[And, Or, Xor], &[]);
    add(Type::F16, &[], &[], &[]);
    all.extend([Type::F32, Type::F64].map(|ty| (Op::Fma, ty, vec![ty; 3])));
    for (from, to) in STORABLE.into_iter().chain([Type::BOOL]).flat_map(|from| STORABLE.map(|to| (from, to))) {
        let are_words = from.bits().min(to.bits()) >= 32;
        let casts = [
            (Cast::Bits, from != to && from.bits() == to.bits()),
            (Cast::Truncate, from.is_int() && to.is_int() && to.bits() < from.bits()),
            (Cast::ZeroExtend, !from.is_float() && to.is_int() && to.bits() > from.bits()),
            (Cast::SignExtend, !from.is_float() && to.is_int() && to.bits() > from.bits()),
            (Cast::Float, from.is_float() && to.is_float() && (from.bits() == 32) != (to.bits() == 32)),
            (Cast::SignedToFloat, from.is_int() && to.is_float() && are_words),
            (Cast::UnsignedToFloat, from.is_int() && to.is_float() && are_words),
            (Cast::FloatToSigned, from.is_float() && to.is_int() && are_words),
        ];
        all.extend(casts.into_iter().filter(|cast| cast.1).map(|(cast, _)| (Op::Cast(cast), to, vec![from])));
    }
    all
}

#[test]
fn lanewise_operations_match_their_definition() {
    for (seed, (generator, lanes)) in (0..).zip(shapes(&[1, 4, 8])) {
        let mut case = Case::new(generator, seed);
        for (op, ty, types) in lanewise() {
            for operand in [Case::input, Case::operand, Case::operand] {
                let args: Vec<Value> = types.iter().map(|ty| operand(&mut case, ty.with_lanes(lanes))).collect();
                let result = case.emit(op, ty.with_lanes(lanes), &args);
                case.output(result);
            }
        }
        case.check(if lanes == 1 { 60 } else { 20 });
    }
}

/// A pattern that is regular, as those are that have instructions of their own, or else random.
fn pattern(case: &mut Case, lanes: usize) -> Vec<u64> {
    let random = &mut case.random;
    let (kind, step, bit, swap) = (random.below(10), random.below(lanes), random.below(2), random.below(2) * lanes);
    let places = [(); 4].map(|()| random.below(4));
    let source = |lane: usize| match kind {
        0 => lane + step,
        1 => lane ^ step,
        2 => 2 * lane + bit,
        3 => step,
        4 => lane + random.below(2) * lanes,
        5 => (lane & !3) + places[lane % 4] + lane % 4 / 2 * lanes * bit,
        6 => (lane & !3) + lane % 4 / 2 + 2 * bit + lane % 2 * lanes,
        7 => (lane & !3) + (lane + step) % 4 + (lane % 4 + step % 4) / 4 * lanes,
        8 => lane % 4 + places[lane / 4 % 4] * 4,
        _ => random.below(2 * lanes),
    };
    (0..lanes).map(source).map(|source| ((source + swap) % (2 * lanes)) as u64).collect()
}

#[test]
fn lanes_move_as_defined() {
    for (seed, (generator, lanes)) in (0..).zip(shapes(&[4, 8, 16, 32, 64])) {
        let mut case = Case::new(generator, seed);
        for ty in [Type::BOOL, Type::I8, Type::I32, Type::F32, Type::I64, Type::F64].map(|ty| ty.with_lanes(lanes)) {
            for _ in 0..if lanes <= generator.lanes().max(8) && ty.is_float() { 100 } else { 3 } {
                let (pattern, args) = (pattern(&mut case, lanes.into()), [case.operand(ty), case.operand(ty)]);
                let list = case.b.list(&pattern);
                let shuffled = case.emit(Op::Shuffle(list), ty, &args);
                case.output(shuffled);
            }
            let (vector, indices) = (case.input(ty), case.input(ty.with_scalar(Scalar::I32)));
            let mut scalars: Vec<Value> =
                (0..lanes).map(|lane| case.emit(Op::Extract(lane), ty.lane(), &[vector])).collect();
            scalars.rotate_left(1);
            let (loaded, condition) = (case.input(ty.lane()), case.input(Type::BOOL));
            (scalars[1], scalars[2]) = (loaded, case.constant(ty.lane()));
            let results = [
                case.emit(Op::Permute, ty, &[vector, indices]),
                case.emit(Op::Pack, ty, &scalars),
                case.emit(Op::Splat, ty, &scalars[..1]),
            ];
            let chosen = case.emit(Op::Select, ty, &[condition, results[0], results[1]]);
            results.into_iter().chain([chosen]).for_each(|result| case.output(result));
        }
        for _ in 0..6 {
            let mask = case.operand(Type::BOOL.with_lanes(lanes));
            for (op, ty) in [(Op::Any, Type::BOOL), (Op::All, Type::BOOL), (Op::MaskBits, Type::I64)] {
                let result = case.emit(op, ty, &[mask]);
                case.output(result);
            }
        }
        case.check(4);
    }
}
