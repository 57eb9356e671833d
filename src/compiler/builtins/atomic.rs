//! The atomic functions of OpenCL C 1.x and of C11, on integers and floats.

use super::common::{greatest, least};
use super::definition::{Call, Definition, FIXED, Scalars, action, single};
use super::expr::{Expr, Exprs, building, do_while, effect, if_then, literal, rarely};
use super::types::{Number, ValueType};
use crate::compiler::ir::{Access, Atomic, Binary, Builder, Op, Space, Value};

const ATOMICS: Scalars =
    &[Number::INT, Number::UINT, Number::LONG, Number::ULONG, Number::FLOAT, Number::DOUBLE, Number::HALF];
const INTEGER_ATOMICS: Scalars = ATOMICS.split_at(4).0;
const RELAXED: u64 = 0;

/// The object that a call works on.
#[derive(Clone, Copy)]
struct Place {
    address: Expr,
    space: Space,
}

pub(super) fn define(name: &str, _: &[ValueType]) -> Option<Definition> {
    if let Some(name) = name.strip_prefix("atom_") {
        return legacy(name);
    }
    let name = name.strip_prefix("atomic_")?;
    legacy(name).or_else(|| c11(name))
}

fn place(call: &Call) -> Place {
    Place { address: call.arg(0), space: call.space(0) }
}

fn legacy(name: &str) -> Option<Definition> {
    let step = |by: i64| {
        single(INTEGER_ATOMICS, "S(*S)", move |call| place(call).update(Binary::Add, literal(call.number(0), by)))
    };
    Some(match name {
        "inc" => step(1),
        "dec" => step(-1),
        "xchg" => single(ATOMICS, "S(*S, S)", |call| place(call).apply(Atomic::Exchange, &[call.arg(1)])),
        "cmpxchg" => single(INTEGER_ATOMICS, "S(*S, S, S)", |call| {
            place(call).apply(Atomic::CompareExchange, &[call.arg(1), call.arg(2)])
        }),
        _ => return fetch(name, "S(*S, S)".into(), |_| false),
    })
}

/// Whether the memory order in this argument, if there is one, is more than relaxed.
fn is_ordered(call: &Call, at: usize) -> bool {
    call.args.get(at).is_none_or(|order| order[0].constant() != Some(RELAXED))
}

fn c11(name: &str) -> Option<Definition> {
    let (name, is_explicit) = name.strip_suffix("_explicit").map_or((name, false), |name| (name, true));
    let ordered = |start: &str, orders: usize| match is_explicit {
        true => format!("{start}{}, int?)", ", int".repeat(orders)),
        false => format!("{start})"),
    };
    Some(match name {
        "init" if !is_explicit => action(ATOMICS, "void(*S, S)", |call| place(call).store(call.arg(1), false)),
        "store" => {
            action(ATOMICS, ordered("void(*S, S", 1), |call| place(call).store(call.arg(1), is_ordered(call, 2)))
        }
        "load" => single(ATOMICS, ordered("S(*S", 1), |call| {
            let value = place(call).load(call.number(0));
            if is_ordered(call, 1) {
                acquire();
            }
            value
        }),
        "exchange" => {
            single(ATOMICS, ordered("S(*S, S", 1), |call| place(call).apply(Atomic::Exchange, &[call.arg(1)]))
        }
        "compare_exchange_strong" | "compare_exchange_weak" => {
            single(ATOMICS, ordered("bool(*S, *S, S", 2), compare_exchange)
        }
        "flag_test_and_set" => single(FIXED, ordered("bool(*int", 1), |call| {
            place(call).apply(Atomic::Exchange, &[literal(Number::INT, 1)])
        }),
        "flag_clear" => action(FIXED, ordered("void(*int", 1), |call| {
            place(call).store(literal(Number::INT, 0), is_ordered(call, 1));
        }),
        _ => return fetch(name.strip_prefix("fetch_")?, ordered("S(*S, S", 1), |call| is_ordered(call, 2)),
    })
}

fn fetch(operation: &str, signature: String, is_ordered: fn(&Call) -> bool) -> Option<Definition> {
    let negates = operation == "sub";
    let operations = operations(if negates { "add" } else { operation }).filter(|_| operation != "mul")?;
    let scalars = if operations[0] == operations[1] { INTEGER_ATOMICS } else { ATOMICS };
    Some(single(scalars, signature, move |call| {
        let value = call.arg(1);
        let op = Atomic::Update(value.pick(operations));
        place(call).apply_in_order(op, &[if negates { -value } else { value }], is_ordered(call))
    }))
}

/// What the last word of an atomic or collective function does to floats, signed and unsigned integers.
pub(super) fn operations(word: &str) -> Option<[Binary; 3]> {
    Some(match word {
        "add" => [Binary::FAdd, Binary::Add, Binary::Add],
        "mul" => [Binary::FMul, Binary::Mul, Binary::Mul],
        "min" => [Binary::FLesser, Binary::SMin, Binary::UMin],
        "max" => [Binary::FGreater, Binary::SMax, Binary::UMax],
        "and" => [Binary::And; 3],
        "or" => [Binary::Or; 3],
        "xor" => [Binary::Xor; 3],
        _ => return None,
    })
}

/// Applies one of those operations. A minimum or maximum passes over a NaN.
pub(super) fn combine(operation: Binary, x: Expr, y: Expr) -> Expr {
    match operation {
        Binary::FLesser => least(x, y),
        Binary::FGreater => greatest(x, y),
        _ => x.binary(operation, y),
    }
}

/// Keeps later accesses after a load. Every load of an x86 does that.
fn acquire() {
    if !cfg!(target_arch = "x86_64") {
        effect(Op::Fence, &[]);
    }
}

fn compare_exchange(call: &Call) -> Expr {
    let access = Access::plain(call.space(1));
    let expected = call.arg(1).load(call.number(0), access);
    let found = place(call).apply(Atomic::CompareExchange, &[expected, call.arg(2)]);
    let succeeded = found.unsigned().eq(expected.unsigned());
    if_then(!succeeded, || call.arg(1).store(found, access));
    succeeded
}

impl Place {
    fn load(self, number: Number) -> Expr {
        self.address.load(number, Access::volatile(self.space))
    }

    fn store(self, value: Expr, ordered: bool) {
        if ordered && self.space != Space::Local {
            self.apply(Atomic::Exchange, &[value]);
        } else {
            self.address.store(value, Access::volatile(self.space));
        }
    }

    fn instruction(self, op: Atomic, operands: &[Expr]) -> Expr {
        let args: Exprs = [self.address].iter().chain(operands).copied().collect();
        Expr::emit(Op::Atomic(op, self.space), operands[0].number, &args)
    }

    fn apply(self, op: Atomic, operands: &[Expr]) -> Expr {
        if let Atomic::Update(operation) = op {
            return self.update(operation, operands[0]);
        }
        let bits: Exprs = operands.iter().map(|operand| operand.unsigned()).collect();
        self.instruction(op, &bits).reinterpret(operands[0].number)
    }

    /// Every instruction but a minimum or maximum orders accesses by itself.
    fn apply_in_order(self, op: Atomic, operands: &[Expr], ordered: bool) -> Expr {
        let needs_fence = ordered && self.space != Space::Local && matches!(op, Atomic::Update(op) if op.is_extreme());
        if needs_fence {
            effect(Op::Fence, &[]);
        }
        let old = self.apply(op, operands);
        if needs_fence {
            acquire();
        }
        old
    }

    fn update(self, operation: Binary, value: Expr) -> Expr {
        if value.number == Number::HALF {
            return self.update_in_loop(operation, value);
        }
        let old = self.instruction(Atomic::Update(operation), &[value]);
        match operation {
            // The instruction leaves a NaN where it is.
            Binary::FLesser | Binary::FGreater => {
                rarely(old.is_nan(), [old], || [self.update_in_loop(operation, value)])[0]
            }
            _ => old,
        }
    }

    fn update_in_loop(self, operation: Binary, value: Expr) -> Expr {
        do_while([self.load(value.number)], |[old]| {
            let found = self.apply(Atomic::CompareExchange, &[old, combine(operation, old, value)]);
            ([found], found.unsigned().ne(old.unsigned()))
        })[0]
    }
}

/// As [`Op::Atomic`], but every operation takes every float type, and a minimum or maximum passes over NaNs.
/// `ordered` is false for a relaxed one.
pub fn atomic(
    builder: &mut Builder,
    op: Atomic,
    space: Space,
    address: Value,
    operands: &[Value],
    ordered: bool,
) -> Value {
    building(builder, || {
        let operands: Exprs = operands.iter().map(|&operand| Expr::signless(operand)).collect();
        Place { address: Expr::signless(address), space }.apply_in_order(op, &operands, ordered).value
    })
}

/// `ordered` is false for a relaxed store.
pub fn atomic_store(builder: &mut Builder, space: Space, address: Value, value: Value, ordered: bool) {
    building(builder, || Place { address: Expr::signless(address), space }.store(Expr::signless(value), ordered));
}
