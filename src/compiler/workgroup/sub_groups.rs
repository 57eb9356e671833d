//! Sub-group operations, on a tile that is one sub-group. Inactive lanes hold the identity already.

use super::widen::Widener;
use crate::compiler::ir::{Binary, Cast, Condition, Op, SubGroup, Type, Value};

impl Widener<'_> {
    pub(super) fn sub_group(&mut self, value: Value, operation: SubGroup) {
        let (args, lanes) = (&self.source[value].args, self.tile.lanes);
        let Some(&operand) = args.first() else { return };
        let mut own = self.vector(operand, 0);
        let is_bool = self.source.ty(value).is_bool();
        let numbers = |widener: &mut Self, vector| {
            if is_bool { widener.b.cast(Cast::SignExtend, Type::I32, vector) } else { vector }
        };
        own = numbers(self, own);
        let mut result = match operation {
            SubGroup::Barrier | SubGroup::Ballot => self.b.emit(Op::MaskBits, Type::I64, &[own]),
            SubGroup::Shuffle => self.shuffle(own, args[1]),
            SubGroup::Reduce(op, cluster) => {
                self.reduce(op, own, if cluster == 0 { lanes } else { cluster.min(lanes) })
            }
            SubGroup::InclusiveScan(op) | SubGroup::ExclusiveScan(op) => {
                let identity = self.vector(args[1], 0);
                let identity = numbers(self, identity);
                match operation {
                    SubGroup::InclusiveScan(_) => self.inclusive_scan(op, own),
                    _ => self.exclusive_scan(op, own, identity),
                }
            }
        };
        if self.shapes.get(value).lane.is_some() {
            result = self.b.extract(result, 0);
        }
        if is_bool {
            result = self.b.compare_imm(Condition::SLt, result, 0);
        }
        self.define(value, result);
    }

    fn shuffle(&mut self, own: Value, index: Value) -> Value {
        let (indices, lanes) = (self.vector(index, 0), self.tile.lanes as usize);
        match (0..lanes).map(|lane| self.b.lane_bits(indices, lane)).collect::<Option<Vec<u64>>>() {
            Some(pattern) => self.b.shuffle(own, own, |lane| pattern[lane] as usize % lanes),
            None => self.b.emit(Op::Permute, self.b.ty(own), &[own, indices]),
        }
    }

    fn combine(&mut self, op: Binary, earlier: Value, later: Value) -> Value {
        let combined = self.b.binary(op, earlier, later);
        if !matches!(op, Binary::FLesser | Binary::FGreater) {
            return combined;
        }
        let is_nan = self.b.compare(Condition::Unordered, later, later);
        self.b.select(is_nan, earlier, combined)
    }

    /// Leaves in each lane the total of its cluster, by a butterfly.
    pub(super) fn reduce(&mut self, op: Binary, mut vector: Value, cluster: u8) -> Value {
        for distance in (0..cluster.ilog2()).rev().map(|bit| 1 << bit) {
            // Both partners combine in one order, so that they get the same bits even of zeros.
            let (low, high) = if matches!(op, Binary::FLesser | Binary::FGreater) {
                (self.moved_lanes(vector, |lane| lane & !distance), self.moved_lanes(vector, |lane| lane | distance))
            } else {
                (vector, self.moved_lanes(vector, |lane| lane ^ distance))
            };
            vector = self.combine(op, low, high);
        }
        vector
    }

    /// Sklansky's scan: each round adds the total of a block's lower half to its upper half.
    fn inclusive_scan(&mut self, op: Binary, mut vector: Value) -> Value {
        let lanes = self.tile.lanes as usize;
        for half in (0..lanes.ilog2()).map(|bit| 1 << bit) {
            let totals = self.moved_lanes(vector, |lane| lane & !(2 * half - 1) | (half - 1));
            let sums = self.combine(op, totals, vector);
            vector = self.b.shuffle(vector, sums, |lane| if lane & half == 0 { lane } else { lanes + lane });
        }
        vector
    }

    pub(super) fn exclusive_scan(&mut self, op: Binary, vector: Value, identity: Value) -> Value {
        let (inclusive, lanes) = (self.inclusive_scan(op, vector), self.tile.lanes as usize);
        self.b.shuffle(identity, inclusive, |lane| lanes + lane - 1)
    }
}
