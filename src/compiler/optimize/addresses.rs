//! Rebuilds each address as a base, then terms from the outermost loop inward, then a constant.
//!
//! Neighbouring accesses then share one address, the part that a loop does not change can be hoisted,
//! and strides show. Where unsigned arithmetic may wrap, the sum cannot be taken apart in 64 bits. But
//! a valid access lies within its object, so in a small object the offset is right modulo 2^32 too.

use cranelift_entity::SecondaryMap;

use super::alias::{Alias, Root};
use super::linear::{Linear, Reading};
use crate::compiler::ir::{
    Access, Binary, Block, Builder, Cast, Cfg, Copier, Function, Op, Query, Type, Value, rewrite,
};
use crate::compiler::objects::Objects;

/// A larger constant stays in the sum, so that the sum itself is still small.
const MAX_SMALL_DISPLACEMENT: i64 = 1 << 28;
/// A longer chain of offsets is not followed to its base.
const MAX_OFFSETS: usize = 16;

pub fn rebuild_addresses(function: &Function, cfg: &Cfg, objects: &Objects) -> Function {
    let alias = Alias::new(function, cfg, objects);
    let mut per_item = SecondaryMap::<Value, bool>::new();
    let mut passed_on = SecondaryMap::<Value, bool>::new();
    for &block in &cfg.order {
        function[block].params.iter().for_each(|&param| {
            per_item[param] = function
                .incoming(cfg, block)
                .any(|(_, edge)| edge.args.iter().any(|&arg| per_item[arg] && function.ty(arg) == function.ty(param)))
        });
        for &value in &function[block].insts {
            let inst = &function[value];
            per_item[value] =
                matches!(inst.op, Op::Query(Query::LocalId, _)) || inst.args.iter().any(|&arg| per_item[arg]);
        }
        function[block].terminator.uses().for_each(|value| passed_on[value] = true);
    }
    let pass = Addresses { function, cfg, objects, alias, homes: function.homes(cfg), per_item };
    rewrite(function, cfg, |copier, b, value| {
        let inst = &function[value];
        let &address = inst.args.first()?;
        let (op, address) = match inst.op {
            Op::Load(access) | Op::Store(access) => {
                let (rebuilt, offset) = pass.rebuild(copier, b, address, access.offset.into());
                let access = Access { offset, space: pass.alias.space(address, access.space), ..access };
                (if matches!(inst.op, Op::Load(_)) { Op::Load(access) } else { Op::Store(access) }, rebuilt)
            }
            Op::Atomic(kind, space) => {
                let (rebuilt, offset) = pass.rebuild(copier, b, address, 0);
                (Op::Atomic(kind, pass.alias.space(address, space)), b.offset_imm(rebuilt, offset.into()))
            }
            // Where a pointer that a loop steps starts out.
            Op::Binary(Binary::Offset, _) if passed_on[value] && function[address].op != Op::Param => {
                let (rebuilt, offset) = pass.rebuild(copier, b, value, 0);
                return Some(b.offset_imm(rebuilt, offset.into()));
            }
            _ => return None,
        };
        let mut args = copier.args(b, value);
        args[0] = address;
        Some(b.emit(op, inst.ty, &args))
    })
}

/// An address as its base and the values added to it.
pub fn offsets_of(function: &Function, mut address: Value) -> (Value, Vec<Value>) {
    let mut offsets = Vec::new();
    while matches!(function[address].op, Op::Binary(Binary::Offset, _) | Op::Index) && offsets.len() < MAX_OFFSETS {
        offsets.push(function[address].args[1]);
        address = function[address].args[0];
    }
    (address, offsets)
}

struct Addresses<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    objects: &'a Objects,
    alias: Alias<'a>,
    homes: SecondaryMap<Value, Block>,
    /// A guess at which values differ between work-items.
    per_item: SecondaryMap<Value, bool>,
}

impl Addresses<'_> {
    fn rebuild(&self, copier: &mut Copier, b: &mut Builder, address: Value, displacement: i64) -> (Value, i32) {
        let function = self.function;
        let (base, offsets) = offsets_of(function, address);
        let sum = |reading| {
            let mut linear = Linear { constant: displacement, ..Linear::default() };
            offsets.iter().for_each(|&offset| linear.add_value(function, offset, reading, 1));
            linear
        };
        let is_small = match self.alias.root(base) {
            Root::Object(object) => self.objects[object].is_small,
            root => matches!(root, Root::Slot(_)),
        };
        let mut linear = sum(Reading::Signed);
        let was_low = offsets.iter().any(|&offset| function.ty(offset) == Type::I32);
        let low = is_small && (was_low || self.is_better_low(&linear));
        if low {
            linear = sum(Reading::Low);
            linear.constant = i64::from(linear.constant as i32);
        } else if was_low {
            return (copier.value(b, address), displacement as i32);
        }
        let limit = if low { MAX_SMALL_DISPLACEMENT } else { 1 << 30 };
        let kept = if linear.constant.abs_diff(0) < limit as u64 { 0 } else { std::mem::take(&mut linear.constant) };
        linear
            .terms
            .sort_by_key(|&(term, _)| (self.cfg.depth(self.homes[term.value]), self.changes_fastest(term.value)));

        let mut address = copier.value(b, base);
        let mut total = b.int(if low { Type::I32 } else { Type::I64 }, kept);
        if !low {
            address = b.offset(address, total);
        }
        for &(term, factor) in &linear.terms {
            let copy = copier.value(b, term.value);
            let scaled = term.scaled(b, copy, factor);
            if low {
                total = b.binary(Binary::Add, total, scaled);
            } else {
                address = b.offset(address, scaled);
            }
        }
        (if low { b.emit(Op::Index, Type::PTR, &[address, total]) } else { address }, linear.constant as i32)
    }

    /// Ranks a term by how often it changes as the work-items of a group go by.
    fn changes_fastest(&self, value: Value) -> u8 {
        match self.function[value].op {
            Op::Query(Query::LocalId, dimension) => 3 - dimension,
            _ if self.per_item[value] => 4,
            _ => 0,
        }
    }

    /// Whether the 64-bit sum hides a stride, or would make a gather work on 64-bit lanes.
    fn is_better_low(&self, linear: &Linear) -> bool {
        let op = |value: Value| self.function[value].op;
        let varying = || linear.terms.iter().map(|&(term, _)| term).filter(|term| self.per_item[term.value]);
        let hides_stride = varying().any(|term| match op(term.value) {
            _ if self.function.ty(term.value).bits() < 32 => false,
            Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl, _) | Op::Cast(Cast::Truncate) => true,
            Op::Param if term.reading == Reading::Unsigned => true,
            _ => self.function.ty(term.value) == Type::I64,
        });
        let hides_constant =
            linear.terms.iter().any(|(term, _)| self.function.as_binary_imm(term.value, Binary::Add).is_some());
        let is_id = |value: Value| matches!(op(value), Op::Query(..));
        hides_stride || hides_constant || (varying().count() > 1 && !varying().all(|term| is_id(term.value)))
    }
}
