//! Tells a loop that may spin until another work-item acts from one that is sure to end by itself.

use cranelift_entity::SecondaryMap;

use super::Body;
use super::loops::Parts;
use crate::compiler::ir::{AccessKind, Atomic, Cast, Condition, Function, Op, Value};

/// The loops are canonical.
pub fn may_wait(body: &Body) -> bool {
    let (function, cfg) = (&body.function, &body.cfg);
    let is_shared =
        |op: Op| matches!(op, Op::Atomic(..)) || matches!(op, Op::Load(access) if access.kind == AccessKind::Volatile);
    let mut loops =
        cfg.loops.keys().map(|id| Parts::new(function, cfg, id)).filter(|parts| parts.holds(is_shared)).peekable();
    if loops.peek().is_none() {
        return false;
    }
    let homes = function.homes(cfg);
    let mut is_observed = SecondaryMap::<Value, bool>::new();
    for value in function.insts(&cfg.order) {
        is_observed[value] = is_shared(function[value].op) || function[value].args.iter().any(|&arg| is_observed[arg]);
    }
    // A loop that counts up to a limit ends, even if it reads the limit anew on each trip.
    let is_counted = |parts: &Parts| {
        let &[test] = function[parts.latch].terminator.operands() else { return false };
        let is_counter =
            |value: Value| parts.counters(&homes).any(|counter| counter.next == value || counter.param == value);
        let is_limit = |value: Value| {
            !cfg.contains(parts.id, homes[value]) || matches!(function[value].op, Op::Load(_)) && !is_observed[value]
        };
        matches!(function[test].args[..], [a, b] if matches!(function[test].op, Op::Compare(_)) && (is_counter(a) && is_limit(b) || is_counter(b) && is_limit(a)))
    };
    loops.any(|parts| {
        let mut decides = parts.blocks().iter().flat_map(|&block| function[block].terminator.uses());
        !is_counted(&parts) && retried_exchange(function, &parts).is_none() && decides.any(|value| is_observed[value])
    })
}

/// The compare-exchange of a loop that only retries it with the value last seen, until it succeeds.
pub fn retried_exchange(function: &Function, parts: &Parts) -> Option<Value> {
    let [block] = *parts.blocks() else { return None };
    let is_exchange = |value: &Value| matches!(function[*value].op, Op::Atomic(Atomic::CompareExchange, _));
    let exchange = function[block].insts.iter().copied().find(is_exchange)?;
    let bits = |value: Value| function.as_cast(value, Cast::Bits).unwrap_or(value);
    let expected = bits(function[exchange].args[1]);
    let is_last_seen = match function[block].params.iter().position(|&param| param == expected) {
        // C11 leaves the expected value alone on success, when it equals the one seen.
        Some(index) => {
            let passed = &function[bits(parts.back.args[index])];
            let choices = if passed.op == Op::Select { &passed.args[1..] } else { &parts.back.args[index..=index] };
            choices.iter().any(|&choice| bits(choice) == exchange)
                && choices.iter().all(|&choice| [exchange, expected].contains(&bits(choice)))
        }
        None => matches!(function[expected].op, Op::Load(_)) && function[block].insts.contains(&expected),
    };
    let &[test] = function[block].terminator.operands() else { return None };
    let repeats_when =
        if function[block].terminator.edges()[0].target == block { Condition::Ne } else { Condition::Eq };
    let tests_success = function[test].op == Op::Compare(repeats_when)
        && function[test].args.iter().all(|&arg| [exchange, expected].contains(&bits(arg)));
    (is_last_seen && tests_success).then_some(exchange)
}
