//! Turns a loop that retries a compare-exchange into the atomic update that it is.

use super::Body;
use super::loops::Parts;
use super::waits::retried_exchange;
use crate::compiler::ir::{Atomic, Binary, Block, Cast, Function, Op, Unary, Value};

struct Update {
    block: Block,
    exchange: Value,
    /// What the loop takes the memory to hold.
    expected: Value,
    op: Binary,
    operand: Value,
    is_negated: bool,
}

/// The loops are canonical, and their invariants hoisted.
pub fn simplify_updates(body: Body) -> Body {
    let (function, cfg) = (&body.function, &body.cfg);
    let updates: Vec<Update> =
        cfg.loops.keys().filter_map(|id| find(function, &Parts::new(function, cfg, id))).collect();
    if updates.is_empty() {
        return body;
    }
    let mut old = None;
    let rewritten = body.rewritten(|copier, b, value| {
        let update = updates.iter().find(|update| update.block == copier.block)?;
        if value == function[update.block].insts[0] {
            let Op::Atomic(_, space) = function[update.exchange].op else { return None };
            let (address, mut operand) =
                (copier.value(b, function[update.exchange].args[0]), copier.value(b, update.operand));
            if update.is_negated {
                operand = b.unary(Unary::FNeg, operand);
            }
            let before = b.emit(Op::Atomic(Atomic::Update(update.op), space), b.ty(operand), &[address, operand]);
            let expected = b.cast(Cast::Bits, function.ty(update.expected), before);
            copier.define(update.expected, expected);
            old = Some(expected);
        }
        [update.exchange, update.expected]
            .contains(&value)
            .then(|| b.cast(Cast::Bits, function.ty(value), old.expect("it is made first")))
    });
    rewritten.with_canonical_loops()
}

fn find(function: &Function, parts: &Parts) -> Option<Update> {
    let (exchange, block) = (retried_exchange(function, parts)?, parts.header);
    let bits = |value: Value| function.as_cast(value, Cast::Bits).unwrap_or(value);
    let &[address, expected, wanted] = &function[exchange].args[..] else { return None };
    let (expected, wanted) = (bits(expected), &function[bits(wanted)]);
    let (op, is_negated, operand) = match (wanted.op, &wanted.args[..]) {
        (Op::Binary(Binary::FAdd, _), &[a, b]) if bits(a) == expected || bits(b) == expected => {
            (Binary::FAdd, false, if bits(a) == expected { b } else { a })
        }
        (Op::Binary(Binary::FSub, _), &[a, b]) if bits(a) == expected => (Binary::FAdd, true, b),
        _ => return None,
    };
    let data = &function[block];
    let is_outside = |value: Value| !data.params.contains(&value) && !data.insts.contains(&value);
    let reads_target =
        function[expected].op.access().is_none_or(|access| access.offset == 0 && function[expected].args[0] == address);
    let does_nothing_else =
        data.insts.iter().all(|&value| value == exchange || value == expected || function[value].op.is_pure());
    let is_alone = data.params.iter().all(|&param| param == expected);
    (is_outside(address) && is_outside(operand) && reads_target && does_nothing_else && is_alone).then_some(Update {
        block,
        exchange,
        expected,
        op,
        operand,
        is_negated,
    })
}
