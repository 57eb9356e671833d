//! A record of how each region was vectorised, and why, for `cranecl build --report`.
//!
//! What an instruction became is read from the code that was emitted for it, so the record cannot drift.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use cranelift_entity::EntityRef;

use super::plan::Plan;
use super::widen::Widener;
use crate::compiler::ir::{Inst, Op, Position, Value};
use crate::compiler::optimize::Body;
use crate::compiler::optimize::slots::accessed_type;

/// The code between two barriers.
pub struct Stretch {
    /// The first and last line that touches memory, in the file of the first.
    pub lines: Option<[Position; 2]>,
    /// How many work-items run together along the vector, and how many such rows.
    pub tile: [u8; 2],
    pub reason: &'static str,
    /// What each line's accesses and calls became, and whether always under a mask.
    pub details: BTreeMap<(Option<Position>, String), bool>,
}

#[derive(Clone, Default)]
pub struct Remarks(Rc<RefCell<Vec<Stretch>>>);

impl Remarks {
    pub fn into_stretches(self) -> Vec<Stretch> {
        self.0.take()
    }

    pub(super) fn start_region(&self, body: &Body, plan: &Plan) {
        let function = &body.function;
        let positions = function.insts(&body.cfg.order).filter(|&value| !function[value].op.is_pure());
        let mut positions: Vec<&Position> = positions.filter_map(|value| function.position(value)).collect();
        let file = positions.first().map(|first| first.file.clone());
        positions.retain(|position| Some(&position.file) == file.as_ref());
        let ends = positions.iter().min().zip(positions.iter().max());
        let lines = ends.map(|(&first, &last)| [first.clone(), last.clone()]);
        let (tile, reason) = ([plan.tile.lanes, plan.tile.rows], plan.reason);
        self.0.borrow_mut().push(Stretch { lines, tile, reason, details: BTreeMap::new() });
    }
}

impl Widener<'_> {
    /// Records what an instruction became: the values from number `first` on.
    pub(super) fn remark(&self, value: Value, first: usize) {
        let Some(remarks) = self.place.setting.remarks.as_ref().filter(|_| self.tile.lanes > 1) else { return };
        let emitted: Vec<&Inst> = (first..self.b.values.len()).map(|index| &self.b[Value::new(index)]).collect();
        // An atomic on local memory ends in a plain store.
        let acts = emitted.iter().filter(|inst| matches!(inst.op, Op::Atomic(..) | Op::CallHost(_) | Op::Store(_)));
        let is_serial = acts.count() > self.tile.rows.into() || emitted.iter().any(|inst| inst.op == Op::Param);
        let text = match self.source[value].op {
            Op::Load(_) => self.describe_access(value, &emitted).map(|how| format!("load: {how}")),
            Op::Store(_) => self.describe_access(value, &emitted).map(|how| format!("store: {how}")),
            Op::Atomic(..) if is_serial => Some("atomic: lane by lane".into()),
            Op::Atomic(..) => Some("atomic: one for all the lanes, which share its address".into()),
            Op::CallHost(_) if is_serial => {
                Some("call: lane by lane, for printf, a long copy or a built-in's slow path".into())
            }
            _ => None,
        };
        if let (Some(text), Some(stretch)) = (text, remarks.0.borrow_mut().last_mut()) {
            let is_masked = self.source.mask(value).is_some_and(|mask| self.shapes.get(mask).lane.is_none());
            *stretch.details.entry((self.source.position(value).cloned(), text)).or_insert(true) &= is_masked;
        }
    }

    /// `None` if it went with another access, as one field of a record.
    fn describe_access(&self, value: Value, emitted: &[&Inst]) -> Option<String> {
        let (mut is_whole, mut is_indexed, mut is_piecemeal) = (false, false, false);
        for inst in emitted {
            let moved = if let Op::Store(_) = inst.op { self.b.ty(inst.args[1]) } else { inst.ty };
            match inst.op {
                Op::Gather(..) | Op::Scatter(..) => is_indexed = true,
                Op::Load(_) | Op::Store(_) if !moved.is_vector() => is_piecemeal = true,
                op => is_whole |= op.access().is_some(),
            }
        }
        let (inst, size) = (&self.source[value], i64::from(accessed_type(self.source, value).bytes()));
        let slow = match (is_indexed, inst.op) {
            (true, Op::Load(_)) => "a gather",
            (true, _) => "a scatter",
            (false, _) => "lane by lane",
        };
        Some(match (self.shapes.get(inst.args[0]).lane, is_whole, is_indexed || is_piecemeal) {
            (_, false, false) => return None,
            (Some(0), ..) => "one address for all the lanes".into(),
            (Some(stride), true, false) if stride.abs() == size => "contiguous".into(),
            (_, true, false) => "whole vectors, then shuffles".into(),
            (_, true, true) => format!("contiguous where a test finds it so, and otherwise {slow}"),
            (Some(stride), false, true) => format!("{slow}, since neighbouring work-items are {stride} bytes apart"),
            (None, false, true) => format!("{slow}, since the step between neighbouring work-items is not a constant"),
        })
    }
}
