//! Finds the comparisons that depend on the ids in a straight line, such as guards and clamps.
//!
//! Most tiles fall wholly on one side of each, and can run a copy of the region with all of them decided.
//! A guard around the whole region also bounds the loop over the work-items.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::Setting;
use super::guards::{MAX_REPEATED, guard_of, guards, implied};
use crate::compiler::ir::{Binary, Condition, Function, NoWrap, Op, Query, Type, Value};
use crate::compiler::optimize::linear::{Linear, Reading, Term};
use crate::compiler::optimize::ranges::Ranges;
use crate::compiler::optimize::{Body, tidy_memory};

/// More tests than this for each tile cost more than they save.
const MAX_TESTS: usize = 24;
/// Terms and factors below these limits cannot make a sum wrap.
const MAX_TERM: i64 = 1 << 38;
const MAX_FACTOR: i64 = 1 << 20;

/// Sums that are all at least zero, over the ids and values that are fixed for the group.
pub type Tests = Vec<Linear>;

pub struct Interior {
    /// The region with the comparisons decided, if there are any.
    pub body: Option<Body>,
    /// What must hold throughout a tile for it to run that.
    pub tests: Tests,
    /// Where one of these lists holds, the region does nothing. Only the last of a list depends on an id.
    pub idle: Vec<Tests>,
}

/// With `first_is_zero`, the region's first parameter is expected to be zero too.
pub fn find_interior(body: &Body, setting: &Setting, first_is_zero: bool) -> Interior {
    let (function, cfg) = (&body.function, &body.cfg);
    let mut finder = Finder {
        body,
        ranges: Ranges::new(function, cfg, setting.grid.bounds()),
        is_fixed: fixed_values(body, setting),
        wanted: FxHashMap::default(),
        decided: FxHashMap::default(),
        tests: Vec::new(),
    };
    finder.note_one_armed_branches();
    let idle = finder.find_guards();
    if first_is_zero {
        let mut test = Linear::default();
        test.add_term(Term { value: function.params()[0], reading: Reading::Unsigned }, -1);
        finder.tests.push(test);
    }
    if setting.tuning.separates_interior {
        function.insts(&cfg.order).for_each(|value| finder.decide(value));
    }
    if !finder.tests.is_empty() && setting.grid.bounds()[0] <= 64 {
        setting.has_interior.set(true);
    }
    let Finder { decided, tests, .. } = finder;
    let decided = (!tests.is_empty()).then(|| {
        body.rewritten(|copier, b, value| {
            if first_is_zero {
                copier.define(function.params()[0], b.int(Type::I32, 0));
            }
            Some(match *decided.get(&value)? {
                Outcome::Truth(truth) => b.bool(truth),
                Outcome::Same(other, 0) => copier.value(b, other),
                Outcome::Same(other, addend) => {
                    let (other, addend) = (copier.value(b, other), b.int(function.ty(value), addend));
                    b.binary_no_wrap(Binary::Add, NoWrap::SIGNED, other, addend)
                }
            })
        })
    });
    Interior { body: decided.map(|body| tidy_memory(&body.simplified(), &setting.objects)), tests, idle }
}

/// The values that are the same throughout the group, and can be computed before the region runs.
fn fixed_values(body: &Body, setting: &Setting) -> SecondaryMap<Value, bool> {
    let (function, alias) = (&body.function, body.alias(&setting.objects));
    let written = function.insts(&body.cfg.order).fold(0, |all, value| all | alias.writes(function, value));
    let mut depths = SecondaryMap::<Value, Option<u32>>::new();
    function.params().iter().for_each(|&param| depths[param] = Some(0));
    for &block in &body.cfg.order {
        for &value in &function[block].insts {
            let inst = &function[value];
            let can_repeat = match inst.op {
                Op::Query(query, _) => query == Query::GroupId,
                Op::Load(_) => {
                    block == Function::ENTRY && !inst.op.has_effect() && alias.touches(function, value) & written == 0
                }
                op => op.is_pure(),
            };
            let args: Option<u32> =
                inst.args.iter().map(|&arg| function.bits(arg).map_or(depths[arg], |_| Some(0))).sum();
            depths[value] = args.map(|size| size + 1).filter(|&size| can_repeat && size < MAX_REPEATED);
        }
    }
    let mut is_fixed = SecondaryMap::new();
    depths.iter().for_each(|(value, depth)| is_fixed[value] = depth.is_some());
    is_fixed
}

#[derive(Clone, Copy)]
enum Outcome {
    Truth(bool),
    /// Another value, plus a constant.
    Same(Value, i64),
}

struct Finder<'a> {
    body: &'a Body,
    ranges: Ranges<'a>,
    is_fixed: SecondaryMap<Value, bool>,
    /// The outcome that leads to more work, and whether the whole region depends on it.
    wanted: FxHashMap<Value, (bool, bool)>,
    decided: FxHashMap<Value, Outcome>,
    tests: Tests,
}

pub fn axis_of(function: &Function, term: Term) -> Option<u8> {
    if let Op::Query(Query::LocalId, axis) = function[term.value].op { Some(axis) } else { None }
}

impl Finder<'_> {
    fn note_one_armed_branches(&mut self) {
        for &block in &self.body.cfg.order {
            if let Some((condition, truth, _)) =
                guard_of(self.body, block).filter(|&(_, _, other)| guard_of(self.body, other).is_none())
            {
                self.wanted.extend(
                    implied(&self.body.function, condition, truth)
                        .into_iter()
                        .map(|(value, truth)| (value, (truth, false))),
                );
            }
        }
    }

    fn find_guards(&mut self) -> Vec<Tests> {
        let (function, mut idle) = (&self.body.function, Vec::new());
        for (_, value, truth) in guards(self.body) {
            self.wanted.insert(value, (truth, true));
            let (Op::Compare(condition), &[a, b]) = (function[value].op, &function[value].args[..]) else { continue };
            let ids = |test: &Linear| test.terms.iter().filter(|&&(term, _)| axis_of(function, term).is_some()).count();
            for mut tests in self.ways(condition, [a, b], !truth) {
                tests.sort_by_key(ids);
                if tests.iter().map(ids).sum::<usize>() == 1 {
                    idle.push(tests);
                }
            }
        }
        idle
    }

    fn decide(&mut self, value: Value) {
        let inst = &self.body.function[value];
        let condition = match inst.op {
            Op::Select if let Some(&Outcome::Truth(truth)) = self.decided.get(&inst.args[0]) => {
                self.decided.insert(value, Outcome::Same(inst.args[2 - usize::from(truth)], 0));
                return;
            }
            Op::Binary(Binary::SRem | Binary::URem | Binary::And, _) => {
                return self.decide_wrap(value).unwrap_or_default();
            }
            Op::Compare(condition) => condition,
            Op::Binary(Binary::SMin | Binary::SMax, _) => Condition::SLe,
            Op::Binary(Binary::UMin | Binary::UMax, _) => Condition::ULe,
            _ => return,
        };
        let is_greater = matches!(inst.op, Op::Binary(Binary::SMax | Binary::UMax, _));
        let args = [inst.args[usize::from(is_greater)], inst.args[usize::from(!is_greater)]];
        let function = &self.body.function;
        let has_id = |test: &Linear| test.terms.iter().any(|&(term, _)| axis_of(function, term).is_some());
        let mut best = None;
        for truth in [true, false] {
            for tests in self.ways(condition, args, truth).into_iter().filter(|tests| tests.iter().any(has_id)) {
                let (is_wanted, is_guard) =
                    self.wanted.get(&value).map_or((false, false), |&(wanted, is_guard)| (wanted == truth, is_guard));
                let in_middle = tests.iter().map(|test| self.holds_in_middle(test)).min().flatten();
                // With nothing else to go by, ids lie above a constant and below an unknown size.
                let is_usual = tests.iter().filter(|test| has_id(test)).all(|test| {
                    let rises =
                        test.terms.iter().any(|&(term, factor)| axis_of(function, term).is_some() && factor > 0);
                    rises == args.iter().any(|&arg| function.signed(arg).is_some_and(|number| number.abs() < 8))
                });
                let rank = (is_wanted && is_guard, in_middle == Some(true), is_wanted, is_usual);
                if (is_wanted || !is_guard)
                    && (is_guard || in_middle != Some(false))
                    && best.as_ref().is_none_or(|(earlier, _, _)| rank > *earlier)
                {
                    best = Some((rank, truth, tests));
                }
            }
        }
        let Some((_, truth, tests)) = best.filter(|_| self.tests.len() < MAX_TESTS) else { return };
        self.require(tests);
        let outcome =
            if inst.ty.is_bool() { Outcome::Truth(truth) } else { Outcome::Same(inst.args[usize::from(!truth)], 0) };
        self.decided.insert(value, outcome);
    }

    fn require(&mut self, tests: Tests) {
        for test in tests {
            match self.tests.iter_mut().find(|other| other.terms == test.terms) {
                Some(other) => other.constant = other.constant.min(test.constant),
                None => self.tests.push(test),
            }
        }
    }

    /// An index that wraps round at the edges, such as `(x + 1) % width`, is a plain sum in between.
    fn decide_wrap(&mut self, value: Value) -> Option<()> {
        let function = &self.body.function;
        let (inst, mut tests) = (&function[value], Tests::new());
        let period =
            function.signed(inst.args[1])?.checked_add(function.as_binary(value, Binary::And).is_some().into())?;
        let range = self.ranges.get(inst.args[0]);
        let is_remainder = function.as_binary(value, Binary::And).is_none() || period.count_ones() == 1;
        if !is_remainder
            || !(64..1 << 30).contains(&period)
            || range.high.abs_diff(range.low) > (period + period / 8) as u64
            || self.tests.len() >= MAX_TESTS
        {
            return None;
        }
        let start = (range.low.midpoint(range.high) / period * period).max(0);
        let mut above = self.linear(inst.args[0], Reading::Signed, &mut tests)?;
        above.terms.iter().find(|&&(term, _)| axis_of(function, term).is_some())?;
        above.constant -= start;
        let mut below = Linear { constant: period - 1, ..Linear::default() };
        below.add(&above, -1);
        let tests = tests.into_iter().chain([above, below]).filter_map(|test| self.worst_over_loops(test)).collect();
        self.require(tests);
        self.decided.insert(value, Outcome::Same(inst.args[0], -start)).map(drop)
    }

    fn holds_in_middle(&self, test: &Linear) -> Option<bool> {
        let middles = test.terms.iter().map(|&(term, factor)| {
            let range = self.ranges.get(term.value);
            (range.high.abs_diff(range.low) < 1 << 30).then(|| factor * (range.low + range.high) / 2)
        });
        Some(middles.sum::<Option<i64>>()? + test.constant >= 0)
    }

    /// A value as a sum of ids, fixed values and loop counters, with tests that keep the sum from wrapping.
    fn linear(&self, value: Value, reading: Reading, tests: &mut Tests) -> Option<Linear> {
        let function = &self.body.function;
        let mut linear = Linear::of(function, value, reading);
        for _ in 0..MAX_TESTS {
            let same = |&(term, factor): &(Term, i64)| match self.decided.get(&term.value) {
                Some(&Outcome::Same(other, addend)) if addend == 0 || term.reading == Reading::Signed => {
                    Some((term, factor, other, addend))
                }
                _ => None,
            };
            let Some((term, factor, other, addend)) = linear.terms.iter().find_map(same) else { break };
            linear.add_term(term, -factor);
            linear.constant = linear.constant.wrapping_add(factor.wrapping_mul(addend));
            linear.add_value(function, other, term.reading, factor);
        }
        for &(term, factor) in &linear.terms {
            let range = self.ranges.get(term.value);
            let is_counter = function[term.value].op == Op::Param
                && range.high.abs_diff(range.low) <= 64
                && (range.is_natural() || term.reading == Reading::Signed);
            if factor.unsigned_abs() > MAX_FACTOR as u64
                || !(self.is_fixed[term.value] || is_counter || axis_of(function, term).is_some())
            {
                return None;
            }
            for sign in [1, -1].into_iter().filter(|_| range.low < -MAX_TERM || range.high > MAX_TERM) {
                tests.push(Linear { terms: [(term, sign)].into_iter().collect(), constant: MAX_TERM });
            }
        }
        (linear.constant.unsigned_abs() < MAX_TERM as u64).then_some(linear)
    }

    /// Lists of tests, each of which is enough for the comparison to have this outcome.
    fn ways(&self, condition: Condition, [a, b]: [Value; 2], truth: bool) -> Vec<Tests> {
        use Condition::*;
        let Some(opposite) = condition.opposite_swapped() else { return Vec::new() };
        let (condition, a, b) = if truth { (condition, a, b) } else { (opposite, b, a) };
        let below = |low: Value, high: Value, reading: Reading| {
            let mut tests = Tests::new();
            let (low, mut gap) = (self.linear(low, reading, &mut tests)?, self.linear(high, reading, &mut tests)?);
            gap.add(&low, -1);
            gap.constant -= i64::from(matches!(condition, SLt | ULt | Ne));
            let is_wide = self.body.function.ty(a) == Type::I64;
            // What is in order as signed numbers is so as unsigned ones, if the lesser is not negative.
            tests.extend((matches!(condition, ULt | ULe) && (reading == Reading::Signed || is_wide)).then_some(low));
            tests.push(gap);
            Some(tests.into_iter().filter_map(|test| self.worst_over_loops(test)).collect())
        };
        let ways = match condition {
            Eq => [None, None],
            Ne => [(a, b), (b, a)]
                .map(|(low, high)| below(low, high, Reading::Signed).or_else(|| below(low, high, Reading::Unsigned))),
            SLt | SLe => [below(a, b, Reading::Signed), None],
            _ => [below(a, b, Reading::Unsigned).or_else(|| below(a, b, Reading::Signed)), None],
        };
        ways.into_iter().flatten().collect()
    }

    /// Puts each loop counter at the end of its range where the test is hardest. `None` if it always holds.
    fn worst_over_loops(&self, mut test: Linear) -> Option<Linear> {
        let least = |term: Term, factor: i64| {
            let range = self.ranges.get(term.value);
            let (low, high) = if range.is_natural() || term.reading == Reading::Signed {
                (range.low, range.high)
            } else {
                (0, u32::MAX.into())
            };
            i128::from(factor) * i128::from(if factor > 0 { low } else { high })
        };
        let overall =
            test.terms.iter().map(|&(term, factor)| least(term, factor)).sum::<i128>() + i128::from(test.constant);
        for (term, factor) in test.terms.clone() {
            if !self.is_fixed[term.value] && axis_of(&self.body.function, term).is_none() {
                test.add_term(term, -factor);
                test.constant += least(term, factor) as i64;
            }
        }
        (overall < 0).then_some(test)
    }
}
