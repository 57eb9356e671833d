//! Marks the stores that may bypass the cache: those to a large buffer that the kernel never reads.

use super::Setting;
use crate::compiler::ir::{Access, AccessKind, Op, Value};
use crate::compiler::optimize::Body;
use crate::compiler::optimize::alias::Root;

pub fn mark_streams(body: &mut Body, setting: &mut Setting) {
    if !setting.objects.values().any(|object| object.is_large) {
        return;
    }
    let (function, alias) = (&body.function, body.alias(&setting.objects));
    let is_store = |value: Value| matches!(function[value].op, Op::Store(access) if access.kind == AccessKind::Plain);
    let others = function.insts(&body.cfg.order).filter(|&value| !is_store(value) && function[value].op != Op::Barrier);
    let read = others.fold(0, |all, value| all | alias.touches(function, value));
    let is_stream = |&value: &Value| {
        is_store(value)
            && alias.touches(function, value) & read == 0
            && matches!(alias.root(function[value].args[0]), Root::Object(object) if setting.objects[object].is_large)
    };
    let streams: Vec<Value> = function.insts(&body.cfg.order).filter(is_stream).collect();
    setting.may_stream = !streams.is_empty();
    for value in streams.into_iter().filter(|_| setting.tuning.streams) {
        if let Op::Store(access) = body.function[value].op {
            body.function[value].op = Op::Store(Access { kind: AccessKind::Streaming, ..access });
        }
    }
}
