//! Vector loads and stores, asynchronous copies, and the address space functions.

use super::convert::{Rounding, converted, split_rounding};
use super::definition::{Call, Definition, FIXED, FLOATS, NUMBERS, action, each, single, whole};
use super::expr::{Expr, Exprs, effect, if_then, literal, query, repeat};
use super::types::{Number, ValueType, split_width};
use super::work_item::{GLOBAL_FENCE, LOCAL_FENCE};
use crate::compiler::ir::{Access, Op, Query, Space};

pub fn define(name: &str, _: &[ValueType]) -> Option<Definition> {
    let narrowing = |signature: &'static str, space: Space| {
        each(FIXED, signature, move |[pointer]| is_in(pointer, space).select(pointer, 0))
    };
    Some(match name {
        "async_work_group_copy" => single(NUMBERS, "event(*T, *T, ulong, event)", |call| {
            let bytes = call.arg(2) * i64::from(call.number(0).bytes());
            once_in_group(|| effect(Op::CopyMemory, &[call.arg(0), call.arg(1), bytes]));
            call.arg(3)
        }),
        "async_work_group_strided_copy" => single(NUMBERS, "event(*T, *T, ulong, ulong, event)", |call| {
            once_in_group(|| strided_copy(call));
            call.arg(4)
        }),
        "wait_group_events" => action(FIXED, "void(int, *)", |_| effect(Op::Barrier, &[])),
        // The hardware's own prefetcher does better than a hint from each work-item.
        "prefetch" => action(FIXED, "void(*, ulong)", |_| {}),
        "to_global" => narrowing("global*(*)", Space::Global),
        "to_local" => narrowing("local*(*)", Space::Local),
        "to_private" => narrowing("private*(*)", Space::Private),
        "get_fence" => each(FIXED, "uint(*)", |[pointer]| {
            is_in(pointer, Space::Local).select(literal(Number::UINT, LOCAL_FENCE), GLOBAL_FENCE)
        }),
        _ if name.starts_with('v') => return vector_access(name),
        _ => return None,
    })
}

fn is_in(pointer: Expr, space: Space) -> Expr {
    Expr::emit(Op::IsInSpace(space), Number::BOOL, &[pointer])
}

/// A group runs on one thread, so sharing out such work would gain nothing.
pub fn once_in_group(work: impl FnOnce()) {
    if_then(query(Query::LocalLinearId).eq(0), work);
}

/// The stride applies to the side that is not local.
fn strided_copy(call: &Call) {
    let element = call.number(0);
    repeat(call.arg(2), |index| {
        let [to, from] = [0, 1].map(|side| {
            let is_strided = (call.space(0) == Space::Local) == (side == 1);
            call.arg(side).offset(if is_strided { index * call.arg(3) } else { index } * i64::from(element.bytes()))
        });
        let whole = element.with_width(element.width.next_power_of_two());
        store_vector(to, &load_vector(from, whole, call.space(1)), call.space(0));
    });
}

fn load_vector(address: Expr, number: Number, space: Space) -> Exprs {
    let size = number.component().bytes() as i32;
    (0..number.width.into()).map(|at: i32| address.load(number, Access::plain(space).at(at * size))).collect()
}

pub fn store_vector(address: Expr, components: &[Expr], space: Space) {
    for (at, &component) in (0..).zip(components) {
        address.store(component, Access::plain(space).at(at * component.ty().bytes() as i32));
    }
}

/// `vload4`, `vstorea_half3_rtz` and the like.
fn vector_access(name: &str) -> Option<Definition> {
    let (name, rounding) = split_rounding(name);
    let (stem, width) = split_width(name)?;
    let suffix = &name[stem.len()..];
    let step = if stem.ends_with("a_half") { width.next_power_of_two() } else { width };
    Some(match (stem, rounding) {
        ("vload", None) => whole(NUMBERS, format!("S{suffix}(ulong, *S)"), move |call| load(call, width, step)),
        ("vstore", None) => action(NUMBERS, format!("void(S{suffix}, ulong, *S)"), move |call| store(call, step, None)),
        ("vload_half" | "vloada_half", None) => {
            whole(FIXED, format!("float{suffix}(ulong, *half)"), move |call| load(call, width, step))
        }
        ("vstore_half" | "vstorea_half", _) => {
            action(&FLOATS[..2], format!("void(S{suffix}, ulong, *half)"), move |call| store(call, step, rounding))
        }
        _ => return None,
    })
}

/// The last two arguments are an index, in steps of so many components, and a pointer.
fn indexed(call: &Call, step: u8) -> Expr {
    let pointer = call.args.len() - 1;
    call.arg(pointer).offset(call.arg(pointer - 1) * i64::from(u32::from(step) * call.number(pointer).bytes()))
}

fn load(call: &Call, width: u8, step: u8) -> Exprs {
    load_vector(indexed(call, step), call.number(1).with_width(width), call.space(1))
}

fn store(call: &Call, step: u8, rounding: Option<Rounding>) {
    let components = call.map(|[x]| converted(x, call.number(2), rounding, false));
    store_vector(indexed(call, step), &components, call.space(2));
}
