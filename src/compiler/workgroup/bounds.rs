//! Turns the tests that [`super::interior`] found into bounds on the loops over a group's work-items.

use super::interior::{Tests, axis_of};
use super::shapes::Tile;
use super::widen::Place;
use crate::compiler::ir::{Binary, Builder, Condition, Function, Op, Type, Value, Values};
use crate::compiler::optimize::linear::Linear;

/// Beyond every id, either way.
const FAR: i64 = 1 << 30;

pub struct Bounds<'a> {
    /// The function that the tests' values belong to.
    pub source: &'a Function,
    pub place: Place<'a>,
}

impl Bounds<'_> {
    fn value(&self, b: &mut Builder, value: Value) -> Value {
        let inst = &self.source[value];
        if let Some(index) = self.source.params().iter().position(|&param| param == value) {
            return self.place.inputs[index];
        }
        let args: Values = inst.args.iter().map(|&arg| self.value(b, arg)).collect();
        if inst.op.is_constant() { b.intern(inst.op, inst.ty) } else { self.place.scalar(b, inst.op, inst.ty, &args) }
    }

    /// A test's least value in the tile, were the tile's origin 0 along `axis`.
    fn least(&self, b: &mut Builder, test: &Linear, axis: u8, tile: Tile) -> Value {
        let spans = [(0, tile.lanes - 1), (1, tile.rows - 1)];
        let within: i64 =
            spans.iter().map(|&(axis, span)| test.stride(self.source, axis).min(0) * i64::from(span)).sum();
        let mut terms = test.terms.clone();
        terms.retain(|(term, _)| axis_of(self.source, *term) != Some(axis));
        // What changes least often comes first, so that it is hoisted.
        terms.sort_by_key(|&(term, _)| axis_of(self.source, term).map(std::cmp::Reverse));
        terms.into_iter().fold(b.int(Type::I64, test.constant + within), |sum, (term, factor)| {
            let value = self.value(b, term.value);
            let scaled = term.scaled(b, value, factor.abs());
            b.binary(if factor < 0 { Binary::Sub } else { Binary::Add }, sum, scaled)
        })
    }

    /// The first and last origin along an axis at which the tests hold throughout a tile.
    pub fn origins(&self, b: &mut Builder, tests: &[Linear], axis: u8, tile: Tile) -> [Value; 2] {
        let [mut first, mut last, never, zero] = [-FAR, FAR, -FAR - 1, 0].map(|number| b.int(Type::I64, number));
        let mut tests: Vec<&Linear> = tests.iter().collect();
        tests.sort_by_key(|test| [1, 2].map(|axis| test.stride(self.source, axis) != 0));
        for test in tests {
            let (factor, rest) = (test.stride(self.source, axis), self.least(b, test, axis, tile));
            if factor == 0 {
                let holds = b.compare(Condition::SLe, zero, rest);
                last = b.select(holds, last, never);
                continue;
            }
            let quotient = self.floor_divide(b, rest, factor.abs());
            if factor > 0 {
                let edge = b.negate(quotient);
                first = b.binary(Binary::SMax, first, edge);
            } else {
                last = b.binary(Binary::SMin, last, quotient);
            }
        }
        [first, last]
    }

    fn floor_divide(&self, b: &mut Builder, dividend: Value, divisor: i64) -> Value {
        if divisor.count_ones() == 1 {
            return b.binary_imm(Binary::SShr, dividend, divisor.ilog2().into());
        }
        let sign = b.binary_imm(Binary::SShr, dividend, 63);
        let args = [b.binary(Binary::Xor, dividend, sign), b.int(Type::I64, divisor)];
        let quotient = self.place.scalar(b, Op::Binary(Binary::UDiv, <_>::default()), Type::I64, &args);
        b.binary(Binary::Xor, quotient, sign)
    }

    /// Narrows `start..end` along an axis to where the region is not idle.
    pub fn busy(&self, b: &mut Builder, idle: &[Tests], axis: u8, [mut start, mut end]: [Value; 2]) -> [Value; 2] {
        for tests in idle {
            let factor = tests.last().map_or(0, |test| test.stride(self.source, axis));
            if factor == 0 {
                continue;
            }
            // With a positive factor it is idle from an id on, and with a negative one up to an id.
            let [first, last] = self.origins(b, tests, axis, Tile::SINGLE);
            if factor > 0 {
                let (applies, tighter) = (b.compare(Condition::SLe, end, last), b.binary(Binary::SMin, end, first));
                end = b.select(applies, tighter, end);
            } else {
                let past = b.binary_imm(Binary::Add, last, 1);
                start = b.binary(Binary::SMax, start, past);
            }
        }
        [start, end]
    }
}
