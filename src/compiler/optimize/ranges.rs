//! The least and greatest value of each integer, and how many of its low bits are zero.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::loops::{Counter, Parts};
use crate::compiler::ir::{Binary, Block, Cast, Cfg, Condition, Function, Op, Query, Type, Unary, Value};

const MAX_SIMULATED_TRIPS: usize = 128;

/// Bounds on a value that is read as signed. A `Bool` is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i64,
    pub high: i64,
    pub zeros: u32,
}

impl Range {
    fn of(ty: Type) -> Range {
        match ty.is_bool() {
            true => Range::new(0, 1),
            false => Range::new(ty.signed(ty.sign_bit()), (ty.ones() >> 1) as i64),
        }
    }

    const fn new(low: i64, high: i64) -> Range {
        Range { low, high, zeros: 0 }
    }

    fn exactly(number: i64) -> Range {
        Range { low: number, high: number, zeros: number.trailing_zeros() }
    }

    fn union(self, other: Range) -> Range {
        Range { low: self.low.min(other.low), high: self.high.max(other.high), zeros: self.zeros.min(other.zeros) }
    }

    pub fn is_natural(self) -> bool {
        self.low >= 0
    }

    pub fn fits(self, ty: Type) -> bool {
        self.low >= Range::of(ty).low && self.high <= Range::of(ty).high
    }

    pub fn constant(self) -> Option<i64> {
        (self.low == self.high).then_some(self.low)
    }

    /// The result of an `Add`, `Sub`, `Mul` or `Shl`, if it cannot wrap.
    pub fn exact(op: Binary, ty: Type, a: Range, b: Range) -> Option<Range> {
        let range = match op {
            Binary::Add => Range::new(a.low.checked_add(b.low)?, a.high.checked_add(b.high)?),
            Binary::Sub => Range::new(a.low.checked_sub(b.high)?, a.high.checked_sub(b.low)?),
            Binary::Mul => {
                let corners = [
                    a.low.checked_mul(b.low)?,
                    a.low.checked_mul(b.high)?,
                    a.high.checked_mul(b.low)?,
                    a.high.checked_mul(b.high)?,
                ];
                Range::new(*corners.iter().min()?, *corners.iter().max()?)
            }
            Binary::Shl if b.is_natural() && b.high < i64::from(ty.bits()) - 1 => {
                return Range::exact(Binary::Mul, ty, a, Range::new(1 << b.low, 1 << b.high));
            }
            _ => return None,
        };
        range.fits(ty).then_some(range)
    }

    /// The outcome of a comparison, if the ranges decide it.
    pub fn compare(condition: Condition, a: Range, b: Range) -> Option<bool> {
        let decide = |always: bool, never: bool| (always || never).then_some(always);
        let natural = a.is_natural() && b.is_natural();
        match condition {
            Condition::Eq | Condition::Ne => (a.high < b.low || b.high < a.low).then_some(condition == Condition::Ne),
            Condition::ULt | Condition::ULe if !natural => None,
            Condition::SLt | Condition::ULt => decide(a.high < b.low, a.low >= b.high),
            Condition::SLe | Condition::ULe => decide(a.high <= b.low, a.low > b.high),
            _ => None,
        }
    }
}

pub struct Ranges<'a> {
    function: &'a Function,
    known: SecondaryMap<Value, Option<Range>>,
}

impl<'a> Ranges<'a> {
    /// The loops are canonical. No local id reaches `local_sizes`.
    pub fn new(function: &'a Function, cfg: &Cfg, local_sizes: [u32; 3]) -> Ranges<'a> {
        let mut ranges = Ranges { function, known: SecondaryMap::with_capacity(function.values.len()) };
        let homes = function.homes(cfg);
        for &block in &cfg.order {
            if let Some(id) = cfg.loop_headed_by(block) {
                let parts = Parts::new(function, cfg, id);
                for counter in parts.counters(&homes) {
                    ranges.known[counter.param] = Some(ranges.of_counter(&parts, &homes, counter));
                }
                if parts.bound(&homes).is_none() {
                    ranges.simulate(&parts);
                }
            } else {
                for (index, &param) in function[block].params.iter().enumerate() {
                    ranges.known[param] = function
                        .incoming(cfg, block)
                        .map(|(_, edge)| ranges.get(edge.args[index]))
                        .reduce(Range::union);
                }
            }
            for &value in &function[block].insts {
                ranges.known[value] = match function[value].op {
                    Op::Query(Query::LocalId, dimension) => {
                        Some(Range::new(0, i64::from(local_sizes[dimension as usize]) - 1))
                    }
                    _ if function.ty(value).is_float() => None,
                    _ => ranges.of_inst(value),
                };
            }
        }
        ranges
    }

    pub fn get(&self, value: Value) -> Range {
        let ty = self.function.ty(value);
        match self.function.bits(value) {
            Some(bits) => Range::exactly(if ty.is_bool() { bits as i64 } else { ty.signed(bits) }),
            None => self.known[value].unwrap_or(Range::of(ty)),
        }
    }

    /// Finds the ranges in a short loop that counts in some other way, such as by halves or in a `char`.
    fn simulate(&mut self, parts: &Parts) {
        let mut seen = FxHashMap::<Value, Option<Range>>::default();
        let visit = |param: Value, bits: Option<u64>| {
            let ty = self.function.ty(param);
            let now = bits.filter(|_| ty.is_int()).map(|bits| Range::exactly(ty.signed(bits)));
            seen.entry(param).and_modify(|all| *all = all.zip(now).map(|(all, now)| all.union(now))).or_insert(now);
        };
        if parts.simulate(MAX_SIMULATED_TRIPS, visit).is_some() {
            seen.into_iter().for_each(|(param, range)| self.known[param] = range.or(self.known[param]));
        }
    }

    fn of_counter(&self, parts: &Parts, homes: &SecondaryMap<Value, Block>, counter: Counter) -> Range {
        let (start, step, full) =
            (self.get(counter.start), self.get(counter.step), Range::of(self.function.ty(counter.param)));
        let promise = self.function.promise(counter.next);
        // A promise is trusted only of small steps: hashes that overflow a signed sum take large ones.
        let promised = promise.signed && step.low.abs_diff(0).max(step.high.abs_diff(0)) < 1 << 16;
        let last = parts.bound(homes).filter(|bound| bound.counter.param == counter.param).and_then(|bound| {
            let limit = self.get(bound.limit);
            let is_signed_test = match bound.condition {
                // A counter that starts past its limit would overflow, unless another exit ends the loop.
                Condition::Ne if promised && parts.exits().count() == 1 => true,
                Condition::Ne => start.high <= limit.low.checked_add(bound.overshoot())?,
                Condition::ULt | Condition::ULe => start.is_natural() && limit.is_natural(),
                _ => true,
            };
            let last = limit.high.checked_add(bound.overshoot())?.checked_add(if bound.tests_next {
                0
            } else {
                step.high.max(1) - 1
            })?;
            Some(last.max(start.high)).filter(|&last| is_signed_test && last <= full.high.saturating_sub(step.high))
        });
        let (low, high) = match last {
            Some(last) if step.is_natural() => (start.low, last),
            _ if promised && step.is_natural() => (start.low, full.high),
            _ if promised && step.high <= 0 => (full.low, start.high),
            _ => (full.low, full.high),
        };
        Range { low, high, zeros: start.zeros.min(step.zeros) }
    }

    fn of_inst(&self, value: Value) -> Option<Range> {
        let inst = &self.function[value];
        let arg = |index: usize| self.get(inst.args[index]);
        match inst.op {
            Op::Binary(op, _) if inst.ty.is_int() => Some(binary(op, inst.ty, arg(0), arg(1))),
            Op::Compare(condition) => {
                Range::compare(condition, arg(0), arg(1)).map(|truth| Range::exactly(truth.into()))
            }
            Op::Select => Some(arg(1).union(arg(2))),
            Op::Unary(Unary::LeadingZeros | Unary::TrailingZeros | Unary::CountOnes) => {
                Some(Range::new(0, inst.ty.bits().into()))
            }
            Op::Cast(Cast::SignExtend) if self.function.ty(inst.args[0]).is_bool() => Some(Range::new(-1, 0)),
            Op::Cast(Cast::SignExtend) => Some(arg(0)),
            Op::Cast(Cast::ZeroExtend) if arg(0).is_natural() => Some(arg(0)),
            Op::Cast(Cast::ZeroExtend) => {
                Some(Range { low: 0, high: self.function.ty(inst.args[0]).ones() as i64, ..arg(0) })
            }
            Op::Cast(Cast::Truncate) if arg(0).fits(inst.ty) => Some(arg(0)),
            _ => None,
        }
    }
}

fn binary(op: Binary, ty: Type, a: Range, b: Range) -> Range {
    use Binary::*;
    let natural = a.is_natural() && b.is_natural();
    let count = b.constant().map(|count| count as u32 % ty.bits());
    let least_natural_high = [a, b].iter().filter(|range| range.is_natural()).map(|range| range.high).min();
    let bounds = match (op, count) {
        (Add | Sub | Mul | Shl, _) => Range::exact(op, ty, a, b),
        (UMin, _) if natural => Some(Range::new(a.low.min(b.low), a.high.min(b.high))),
        (And | UMin, _) => least_natural_high.map(|high| Range::new(0, high)),
        (Or | Xor, _) if natural => {
            Some(Range::new(0, ((a.high.max(b.high) as u64 + 1).next_power_of_two() - 1) as i64))
        }
        (SMin, _) => Some(Range::new(a.low.min(b.low), a.high.min(b.high))),
        (SMax | UMax, _) if natural || op == SMax => Some(Range::new(a.low.max(b.low), a.high.max(b.high))),
        (SShr | UShr, Some(count)) if op == SShr || a.is_natural() => Some(Range::new(a.low >> count, a.high >> count)),
        (UShr, Some(count @ 1..)) => Some(Range::new(0, (ty.ones() >> count) as i64)),
        (SDiv | UDiv, _) if natural => Some(Range::new(a.low / b.high.max(1), a.high / b.low.max(1))),
        (SShr | UShr | UDiv, _) if a.is_natural() => Some(Range::new(0, a.high)),
        (SRem | URem, _) if natural => Some(Range::new(0, a.high.min(b.high.max(1) - 1))),
        (URem, _) if b.is_natural() => Some(Range::new(0, b.high.max(1) - 1)),
        (SRem, _) if b.low > 0 => Some(Range::new(1 - b.high, b.high - 1)),
        _ => None,
    };
    let (zeros, bounds) = (low_zeros(op, ty, [a.zeros, b.zeros], count), bounds.unwrap_or(Range::of(ty)));
    Range { low: bounds.low, high: (bounds.high & -1 << zeros.min(62)).max(bounds.low), zeros }
}

/// How many low bits of a result are zero, given the same of its arguments, and a shift's constant count.
pub fn low_zeros(op: Binary, ty: Type, [a, b]: [u32; 2], count: Option<u32>) -> u32 {
    use Binary::*;
    let zeros = match op {
        Add | Sub | Or | Xor | SMin | SMax | UMin | UMax => a.min(b),
        Mul => a + b,
        Shl => a + count.unwrap_or(0),
        And => a.max(b),
        _ => 0,
    };
    zeros.min(ty.bits())
}
