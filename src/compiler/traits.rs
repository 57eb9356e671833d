//! What a launcher needs to know of a kernel before it picks a variant.

use cranelift_entity::SecondaryMap;

use super::ir::{Atomic, Binary, Global, Op, Query, Space, Type, Value};
use super::launch_block::Word;
use super::objects::Objects;
use super::optimize::Body;
use super::optimize::alias::Root;
use super::optimize::loops::Parts;
use super::optimize::waits::may_wait;

const SHORT_TRIPS: usize = 5;

#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    /// Whether it can tell which group a work-item is in. If not, any grouping gives the same result.
    pub sees_groups: bool,
    /// Whether a group's work-items share memory or wait for one another, and so must run together.
    pub cooperates: bool,
    pub has_sub_group_operations: bool,
    pub has_collectives: bool,
    /// Whether it has a loop of more than a few trips.
    pub has_loops: bool,
    /// Whether a loop may be waiting for another thread.
    pub may_wait: bool,
    /// The dimension whose neighbours seem to touch neighbouring memory.
    pub dense_dimension: usize,
    /// About how many a work-item runs, if it has no long loop.
    pub instructions: usize,
    /// What one work-item's arrays take.
    pub private_bytes: u64,
}

impl Traits {
    pub(super) fn of(body: &Body, objects: &Objects) -> Traits {
        let function = &body.function;
        let is_short = |id| {
            body.cfg.loops[id].depth <= 2
                && Parts::new(function, &body.cfg, id).simulate(SHORT_TRIPS, |_, _| {}).is_some()
        };
        let mut traits = Traits {
            has_loops: !body.cfg.loops.keys().all(is_short),
            may_wait: may_wait(body),
            dense_dimension: dense_dimension(body),
            ..Traits::default()
        };
        for &block in &body.cfg.order {
            for &value in &function[block].insts {
                let op = function[value].op;
                traits.instructions += SHORT_TRIPS.pow(body.cfg.depth(block).min(2));
                traits.has_sub_group_operations |= matches!(op, Op::SubGroup(_));
                traits.has_collectives |= matches!(op, Op::Query(Query::CollectiveScratch, _));
                traits.cooperates |= match op {
                    Op::GlobalAddress(object) => objects[object].space == Space::Local,
                    _ => matches!(op, Op::Barrier | Op::SubGroup(_)),
                };
                let is_global = |query| {
                    use Query::*;
                    matches!(
                        query,
                        GlobalId | GlobalSize | GlobalOffset | GlobalLinearId | WorkDimensions | MaxSubGroupSize
                    )
                };
                traits.sees_groups |= traits.cooperates || matches!(op, Op::Query(query, _) if !is_global(query));
            }
        }
        traits.private_bytes = function.slots.values().fold(0, |total, layout| total.saturating_add(layout.size));
        traits
    }
}

/// The integer arguments that decide a branch or a select, scale an index or divide.
pub(super) fn pinnable_arguments(body: &Body) -> Vec<Word> {
    let function = &body.function;
    let (mut pending, mut seen) = (Vec::<Value>::new(), SecondaryMap::<Value, bool>::new());
    for &block in &body.cfg.order {
        pending.extend(function[block].terminator.operands());
        for inst in function[block].insts.iter().map(|&value| &function[value]) {
            if inst.op.mask_position().is_some() || matches!(inst.op, Op::Binary(Binary::Offset, _)) {
                // An address is too likely to change, and gains little by being constant.
                seen[inst.args[0]] = true;
            }
            match inst.op {
                Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem, _) => pending.push(inst.args[1]),
                Op::Binary(Binary::Offset, _) => pending.push(inst.args[1]),
                Op::Select => pending.push(inst.args[0]),
                _ => {}
            }
        }
    }
    let homes = function.homes(&body.cfg);
    let mut words = Vec::new();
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

/// The one integer operation by which a kernel updates a buffer, and uses it in no other way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accumulation {
    pub op: Binary,
    pub ty: Type,
}

/// The objects that are only accumulated into, by atomics whose results go unused. Nothing in the kernel can
/// tell when those happen, if no other argument overlaps the object and every access has a known one.
pub(super) fn accumulations(body: &Body, objects: &Objects) -> SecondaryMap<Global, Option<Accumulation>> {
    let (function, mut found) = (&body.function, SecondaryMap::<Global, Option<Accumulation>>::new());
    if !body.holds(|op| matches!(op, Op::Atomic(..))) {
        return found;
    }
    let alias = body.alias(objects);
    let is_used = function.used_values(&body.cfg);
    let mut spoilt: Vec<Root> = body
        .cfg
        .order
        .iter()
        .flat_map(|&block| function[block].terminator.uses())
        .map(|value| alias.root(value))
        .collect();
    for value in function.insts(&body.cfg.order) {
        let inst = &function[value];
        let is_access = inst.op.mask_position().is_some() && (inst.op.has_effect() || inst.op.access().is_some());
        if is_access && alias.root(inst.args[0]) == Root::Unknown {
            return SecondaryMap::new();
        }
        let allowed = match (inst.op, inst.args.first().map(|&address| alias.root(address))) {
            (Op::Atomic(Atomic::Update(op), _), Some(Root::Object(object))) if inst.ty.is_int() && !is_used[value] => {
                *found[object].get_or_insert(Accumulation { op, ty: inst.ty }) == Accumulation { op, ty: inst.ty }
            }
            (op, _) => matches!(op, Op::Binary(Binary::Offset, _)),
        };
        spoilt.extend(inst.args.iter().skip(allowed.into()).map(|&arg| alias.root(arg)));
    }
    for root in spoilt {
        if let Root::Object(object) = root {
            found[object] = None;
        }
    }
    found
}
