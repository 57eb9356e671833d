//! Uses value ranges to decide comparisons, to prove that sums do not wrap, and to do in 32 bits
//! what the source did in `size_t`.

use super::linear::{Linear, Reading, Term};
use super::ranges::{Range, Ranges};
use crate::compiler::ir::{Binary, Builder, Cast, Cfg, Condition, Function, NoWrap, Op, Type, Value, rewrite};

pub fn narrow(function: &Function, cfg: &Cfg, local_sizes: [u32; 3]) -> Function {
    let ranges = Ranges::new(function, cfg, local_sizes);
    rewrite(function, cfg, |copier, b, value| {
        let (inst, result) = (&function[value], ranges.get(value));
        if !inst.op.is_pure() {
            return None;
        }
        if let Some(number) = result.constant().filter(|_| inst.ty.is_int() || inst.ty.is_bool()) {
            return Some(b.int(inst.ty, number));
        }
        let first = ranges.get(*inst.args.first().filter(|&&arg| function.ty(arg).is_int())?);
        let args = copier.args(b, value);
        match inst.op {
            Op::Compare(condition) => {
                let (term, constant) = difference(function, &ranges, condition, inst.args[0], inst.args[1])?;
                let (term, bound) = (
                    term.map(|(term, factor)| (term, copier.value(b, term.value), factor)),
                    b.int(Type::I64, -constant),
                );
                let gap = term.map_or(b.int(Type::I64, 0), |(term, copy, factor)| term.scaled(b, copy, factor));
                Some(b.compare(signed(condition), bound, gap))
            }
            // One spelling for both extensions lets sums of them be taken apart.
            Op::Cast(Cast::ZeroExtend) if first.is_natural() => Some(b.cast(Cast::SignExtend, inst.ty, args[0])),
            Op::Cast(Cast::SignExtend) => b.as_cast(args[0], Cast::Truncate).filter(|&wide| {
                b.ty(wide) == inst.ty
                    && function
                        .as_cast(inst.args[0], Cast::Truncate)
                        .is_some_and(|old| ranges.get(old).fits(b.ty(args[0])))
            }),
            Op::Cast(kind @ (Cast::SignedToFloat | Cast::UnsignedToFloat)) => {
                (first.fits(Type::I32) && (first.is_natural() || kind == Cast::SignedToFloat)).then(|| {
                    let narrow = b.cast(Cast::Truncate, Type::I32, args[0]);
                    b.cast(Cast::SignedToFloat, inst.ty, narrow)
                })
            }
            Op::Binary(op, promise) => {
                binary(b, op, promise, [args[0], args[1]], [first, ranges.get(inst.args[1])], result)
            }
            _ => None,
        }
    })
}

fn binary(
    b: &mut Builder,
    op: Binary,
    promise: NoWrap,
    args: [Value; 2],
    [x, y]: [Range; 2],
    result: Range,
) -> Option<Value> {
    use Binary::*;
    let ty = b.ty(args[0]);
    let natural = x.is_natural() && y.is_natural();
    let lies_below = |low: Range, high: Range| low.is_natural() && low.high >> high.zeros.min(63) == 0;
    let ordered = natural || matches!(op, SMin | SMax);
    let op = match op {
        SMin | UMin | SMax | UMax if ordered && (x.high <= y.low || y.high <= x.low) => {
            return Some(args[usize::from((x.high <= y.low) != matches!(op, SMin | UMin))]);
        }
        SRem | URem if natural && x.high < y.low => return Some(args[0]),
        And if natural && y.constant().is_some_and(|mask| x.high <= mask && (mask as u64 + 1).is_power_of_two()) => {
            return Some(args[0]);
        }
        Or | Xor if lies_below(x, y) || lies_below(y, x) => {
            return Some(in_32_bits(b, Add, NoWrap::BOTH, args, [x, y, result]));
        }
        SDiv if natural => UDiv,
        SRem if natural => URem,
        SShr if x.is_natural() => UShr,
        Offset => return None,
        same => same,
    };
    let exact = Range::exact(op, ty, x, y);
    let promise = NoWrap {
        signed: promise.signed || exact.is_some(),
        unsigned: promise.unsigned || (natural && exact.is_some_and(Range::is_natural)),
    };
    Some(in_32_bits(b, op, promise, args, [x, y, result]))
}

/// Emits the operation, at half the width if its arguments and result allow that and it pays.
fn in_32_bits(b: &mut Builder, op: Binary, promise: NoWrap, args: [Value; 2], ranges: [Range; 3]) -> Value {
    use Binary::*;
    let is_free = args.iter().all(|&arg| b.bits(arg).is_some() || b.as_extension(arg).is_some());
    let keeps_meaning = match op {
        Add | Sub | Mul => promise.signed,
        And | Or | Xor | SMin | SMax | UMin | UMax => true,
        Shl | SShr | UShr => ranges[0].is_natural() && ranges[1].is_natural() && ranges[1].high < 32,
        UDiv | URem => ranges[0].is_natural() && ranges[1].is_natural(),
        _ => false,
    };
    let pays = is_free || matches!(op, UDiv | URem);
    if b.ty(args[0]) != Type::I64 || !keeps_meaning || !pays || !ranges.iter().all(|range| range.fits(Type::I32)) {
        return b.binary_no_wrap(op, promise, args[0], args[1]);
    }
    let [x, y] = args.map(|wide| b.cast(Cast::Truncate, Type::I32, wide));
    let unsigned = promise.unsigned && ranges.iter().all(|range| range.is_natural());
    let narrow = b.binary_no_wrap(op, NoWrap { unsigned, ..promise }, x, y);
    b.cast(Cast::SignExtend, Type::I64, narrow)
}

fn signed(condition: Condition) -> Condition {
    match condition {
        Condition::ULt => Condition::SLt,
        Condition::ULe => Condition::SLe,
        same => same,
    }
}

/// `high - low` as at most one term and a constant, if the two have terms that cancel, as in
/// `start < start + count`. Work-items then agree on the comparison though its sides differ.
fn difference(
    function: &Function,
    ranges: &Ranges,
    condition: Condition,
    low: Value,
    high: Value,
) -> Option<(Option<(Term, i64)>, i64)> {
    let reading = if signed(condition) == condition { Reading::Signed } else { Reading::Unsigned };
    let is_exact = |range: Range| {
        range.low > -(1 << 61) && range.high < 1 << 61 && (range.is_natural() || reading == Reading::Signed)
    };
    if function.bits(low).or(function.bits(high)).is_some() || function.ty(low).bits() < 32 {
        return None;
    }
    let (lower, mut gap) = (Linear::of(function, low, reading), Linear::of(function, high, reading));
    let terms = lower.terms.len() + gap.terms.len();
    gap.add(&lower, -1);
    let fits = function.ty(low) == Type::I32 || (is_exact(ranges.get(low)) && is_exact(ranges.get(high)));
    let is_modest =
        gap.terms.iter().all(|&(term, factor)| factor.unsigned_abs() < 1 << 20 && function.ty(term.value).bits() <= 32);
    (fits && is_modest && gap.terms.len() <= 1 && gap.terms.len() + 2 <= terms)
        .then(|| (gap.terms.first().copied(), gap.constant))
}
