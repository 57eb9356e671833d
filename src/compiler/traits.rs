//! What a launcher needs to know of a kernel before it picks a variant.

use cranelift_entity::SecondaryMap;

use super::ir::{AccessKind, Binary, Op, Query, Space, Value};
use super::launch_block::Word;
use super::objects::Objects;
use super::optimize::Body;

#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    /// Whether it can tell which group a work-item is in. If not, any grouping gives the same result.
    pub sees_groups: bool,
    pub has_sub_group_operations: bool,
    pub has_collectives: bool,
    pub has_loops: bool,
    /// Whether a loop may be waiting for another thread.
    pub may_wait: bool,
    /// The dimension whose neighbours seem to touch neighbouring memory.
    pub dense_dimension: usize,
    pub instructions: usize,
    /// What one work-item's arrays take.
    pub private_bytes: u64,
}

impl Traits {
    pub(super) fn of(body: &Body, objects: &Objects) -> Traits {
        let function = &body.function;
        let mut traits = Traits {
            has_loops: !body.cfg.loops.is_empty(),
            dense_dimension: dense_dimension(body),
            ..Traits::default()
        };
        for &block in &body.cfg.order {
            for &value in &function[block].insts {
                let op = function[value].op;
                let is_shared = matches!(op, Op::Atomic(..))
                    || op.access().is_some_and(|access| access.kind == AccessKind::Volatile);
                traits.instructions += 1;
                traits.may_wait |= is_shared && body.cfg.depth(block) > 0;
                traits.has_sub_group_operations |= matches!(op, Op::SubGroup(_));
                traits.has_collectives |= matches!(op, Op::Query(Query::CollectiveScratch, _));
                traits.sees_groups |= match op {
                    Op::Query(query, _) => {
                        use Query::*;
                        !matches!(
                            query,
                            GlobalId | GlobalSize | GlobalOffset | GlobalLinearId | WorkDimensions | MaxSubGroupSize
                        )
                    }
                    Op::GlobalAddress(object) => objects[object].space == Space::Local,
                    _ => matches!(op, Op::Barrier | Op::SubGroup(_)),
                };
            }
        }
        traits.private_bytes = function.slots.values().fold(0, |total, layout| total.saturating_add(layout.size));
        traits
    }
}

/// The integer arguments that decide a branch or a select, scale an index or divide.
pub(super) fn pinnable_arguments(body: &Body) -> Vec<Word> {
    let function = &body.function;
    let mut pending: Vec<Value> = Vec::new();
    for &block in &body.cfg.order {
        pending.extend(function[block].terminator.operands());
        for inst in function[block].insts.iter().map(|&value| &function[value]) {
            match inst.op {
                Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem, _) => pending.push(inst.args[1]),
                Op::Binary(Binary::Offset, _) => pending.push(inst.args[1]),
                Op::Select => pending.push(inst.args[0]),
                _ => {}
            }
        }
    }
    let homes = function.homes(&body.cfg);
    let (mut seen, mut words) = (SecondaryMap::<Value, bool>::new(), Vec::new());
    while let Some(value) = pending.pop() {
        let inst = &function[value];
        match inst.op {
            _ if inst.ty.is_float() || std::mem::replace(&mut seen[value], true) => {}
            Op::Argument(offset) => words.push(Word { offset, ty: inst.ty }),
            Op::Param => {
                let index = function[homes[value]].params.iter().position(|&param| param == value);
                pending
                    .extend(function.incoming(&body.cfg, homes[value]).filter_map(|(_, edge)| Some(edge.args[index?])));
            }
            op if op.is_pure() => pending.extend(&inst.args),
            _ => {}
        }
    }
    words
}

/// The dimension whose global id reaches the most addresses without being multiplied by much.
fn dense_dimension(body: &Body) -> usize {
    let function = &body.function;
    let mut dimensions = SecondaryMap::<Value, u8>::new();
    let mut votes = [0; 3];
    for &block in &body.cfg.order {
        for &value in &function[block].insts {
            let inst = &function[value];
            let scales_by = |most: i64| function.signed(inst.args[1]).is_some_and(|factor| factor <= most);
            dimensions[value] = match inst.op {
                Op::Query(Query::GlobalId, dimension) => 1 << dimension,
                Op::Binary(Binary::Mul, _) if !scales_by(32) => 0,
                Op::Binary(Binary::Shl, _) if !scales_by(5) => 0,
                op if op.is_pure() => inst.args.iter().fold(0, |all, &arg| all | dimensions[arg]),
                _ => 0,
            };
            for dimension in
                (0..3).filter(|dimension| inst.op.access().is_some() && dimensions[inst.args[0]] >> dimension & 1 == 1)
            {
                votes[dimension] += 1 + 4 * body.cfg.depth(block);
            }
        }
    }
    (0..3).rev().max_by_key(|&dimension| votes[dimension]).unwrap_or(0)
}
