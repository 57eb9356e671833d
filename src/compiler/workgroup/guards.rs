//! Finds the conditions without which a region does nothing, and puts regions under conditions.

use cranelift_entity::SecondaryMap;

use crate::compiler::ir::{Binary, Block, Builder, Copier, Function, Op, Terminator, Type, Value};
use crate::compiler::optimize::Body;

/// The most instructions that are repeated to test a condition ahead of a region.
pub const MAX_REPEATED: u32 = 64;
const MAX_IMPLIED: usize = 24;

/// Moves to the top of a region each guard on the ids that all its effects are under, if it is inside a loop.
/// The rest of the region then takes the guard for granted.
pub fn hoist_guards(body: &Body) -> Option<Body> {
    let (function, cfg) = (&body.function, &body.cfg);
    let mut sizes = SecondaryMap::<Value, Option<u32>>::new();
    function.params().iter().for_each(|&param| sizes[param] = Some(0));
    for value in function.insts(&cfg.order).filter(|&value| function[value].op.is_pure()) {
        let args: Option<u32> =
            function[value].args.iter().map(|&arg| function.bits(arg).map_or(sizes[arg], |_| Some(0))).sum();
        sizes[value] = args.map(|size| size + 1).filter(|&size| size < MAX_REPEATED);
    }
    let in_loops = guards(body).into_iter().filter(|&(block, _, _)| cfg.depth(block) > 0);
    let hoisted: Vec<(Value, bool)> =
        in_loops.map(|(_, value, truth)| (value, truth)).filter(|&(value, _)| sizes[value].is_some()).collect();
    // A work-item that has no effect of its own still gives its value to the rest of its sub-group.
    if hoisted.is_empty() || body.holds(|op| matches!(op, Op::SubGroup(_))) {
        return None;
    }
    let condition = |b: &mut Builder| {
        let mut copier = Copier::new(function);
        function.params().iter().zip(b.params()).for_each(|(&param, &own)| copier.define(param, own));
        for value in function.insts(&cfg.order).filter(|&value| sizes[value].is_some()) {
            copier.inst(b, value);
        }
        hoisted.iter().fold(b.bool(true), |all, &(value, truth)| {
            let value = copier.value(b, value);
            let holds = if truth { value } else { b.not(value) };
            b.binary(Binary::And, all, holds)
        })
    };
    let known =
        |b: &mut Builder, value| hoisted.iter().find(|&&(guard, _)| guard == value).map(|&(_, truth)| b.bool(truth));
    Some(guarded(body, condition, known).simplified())
}

/// A region that runs only if a condition holds. Where `known` gives a value, that stands for the instruction.
pub fn guarded(
    body: &Body,
    condition: impl FnOnce(&mut Builder) -> Value,
    mut known: impl FnMut(&mut Builder, Value) -> Option<Value>,
) -> Body {
    let types: Vec<Type> = body.function.params().iter().map(|&param| body.function.ty(param)).collect();
    let mut b = Builder::new(Function::new(body.function.name.clone(), &types, &[]));
    let (holds, params) = (condition(&mut b), b.params().to_vec());
    b.if_then(holds, |b| {
        _ = Copier::new(&body.function).body(b, &body.cfg, &params, &mut |_, b, value| known(b, value))
    });
    b.ret(&[]);
    Body::new(b.finish()).with_canonical_loops()
}

/// The conditions that hold wherever a region has an effect, each with the block that it guards.
pub fn guards(body: &Body) -> Vec<(Block, Value, bool)> {
    let (function, cfg) = (&body.function, &body.cfg);
    let acts = |block: &Block| function[*block].insts.iter().any(|&value| function[value].op.has_effect());
    let top = cfg.order.iter().copied().filter(acts).reduce(|a, b| cfg.common_dominator(a, b));
    let guarded =
        std::iter::successors(top, |&block| cfg.idom(block)).filter_map(|block| Some((block, guard_of(body, block)?)));
    guarded
        .flat_map(|(block, (condition, truth, _))| {
            implied(function, condition, truth).into_iter().map(move |(value, truth)| (block, value, truth))
        })
        .collect()
}

/// The comparisons whose outcomes follow from a condition's.
pub fn implied(function: &Function, condition: Value, truth: bool) -> Vec<(Value, bool)> {
    let (mut pending, mut found) = (vec![(condition, truth)], Vec::new());
    while let Some((value, truth)) = pending.pop().filter(|_| found.len() < MAX_IMPLIED) {
        match (function.negated(value), function.as_binary(value, if truth { Binary::And } else { Binary::Or })) {
            (Some(opposite), _) => pending.push((opposite, !truth)),
            (_, Some((a, b))) => pending.extend([(a, truth), (b, truth)]),
            _ => found.push((value, truth)),
        }
    }
    found
}

/// The branch whose one edge is the only way into a block.
pub fn guard_of(body: &Body, block: Block) -> Option<(Value, bool, Block)> {
    let &[from] = body.cfg.predecessors(block) else { return None };
    let Terminator::Branch(condition, edges) = &body.function[from].terminator else { return None };
    let taken = edges[0].target == block;
    Some((*condition, taken, edges[usize::from(taken)].target))
}
