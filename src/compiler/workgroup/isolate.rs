//! Frees a loop that gathers from the sub-group operations around it, by a barrier on each side.
//!
//! A region with such an operation must run a whole sub-group in step. On its own, the loop may take any
//! tile, or run one work-item at a time. A barrier only orders work-items, so it changes no valid result.

use super::Setting;
use super::divergence::Divergence;
use super::shapes::{Shapes, Tile};
use crate::compiler::ir::{Block, Function, Op, Type, Value};
use crate::compiler::optimize::Body;

pub fn isolate_loops(body: &mut Body, setting: &Setting) {
    if !setting.has_sub_group_operations || setting.may_wait || body.cfg.loops.is_empty() {
        return;
    }
    let (function, cfg) = (&body.function, &body.cfg);
    let divergence = Divergence::new(body, [true; 3]);
    let shapes = Shapes::new(body, Tile { lanes: 8, rows: 1 }, [0, 1], 8);
    let is_together = |block: Block| cfg.depth(block) == 0 && divergence.is_unmasked(block);
    let mut spans: Vec<(Block, Block)> = Vec::new();
    for (id, data) in cfg.loops.iter().filter(|(_, data)| data.depth == 1) {
        let gathers = |value: Value| {
            function[value].op.access().is_some() && shapes.get(function[value].args[0]).likely.is_none()
        };
        let mut dominators = std::iter::successors(cfg.idom(data.header), |&block| cfg.idom(block));
        let before = dominators.find(|&block| is_together(block)).unwrap_or(Function::ENTRY);
        let Some(after) = cfg.order[data.span.end..].iter().copied().find(|&block| is_together(block)) else {
            continue;
        };
        let mut between = function.insts(&cfg.order[cfg.position(before) + 1..cfg.position(after)]);
        if function.insts(cfg.blocks_of(id)).any(gathers)
            && !between.any(|value| matches!(function[value].op, Op::SubGroup(_) | Op::Barrier))
        {
            spans.push((before, after));
        }
    }
    spans.dedup();
    for (before, after) in spans {
        body.function.append(before, Op::Barrier, Type::VOID, &[]);
        let barrier = body.function.new_value(Op::Barrier, Type::VOID, &[]);
        body.function[after].insts.insert(0, barrier);
    }
}
