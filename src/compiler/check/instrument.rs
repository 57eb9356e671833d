//! Puts a guard before each access and around each barrier.
//!
//! A guard calls [`super::watch`], which has the last word. Where the object is known and is not `local`, a
//! test in line spares every good access that call.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::memory::{Region, Source, bounds_words};
use super::provenance::{Provenance, TRUSTED, origin_of_region};
use super::taint::{TAINT, Taints};
use super::{Action, Checks, Site, watch};
use crate::compiler::inline::Inlined;
use crate::compiler::ir::{
    AccessKind, Alignment, Atomic, Binary, Block, Builder, Cast, Condition, Copier, Function, HostFunction, Inst, Op,
    Query, Space, SubGroup, Type, Value, rewrite,
};
use crate::compiler::objects::Objects;
use crate::compiler::optimize::Body;
use crate::compiler::optimize::alias::{Alias, Root};
use crate::compiler::optimize::slots::accessed_type;
use crate::compiler::{Error, Program};

const UNALIGNED: Alignment = Alignment { bytes: 1, offset: 0 };

/// Changes the inlined function of the kernel at `index`. Its arguments' bounds will lie at `bounds_offset`.
pub fn instrument(inlined: &mut Inlined, program: &Program, index: usize, bounds_offset: u32) -> Result<Checks, Error> {
    // With no table's contents known, a read past the end of one is not folded away.
    let mut objects: Objects = inlined.objects.clone();
    objects.values_mut().for_each(|object| object.contents = None);
    // Unoptimised code keeps its pointers in private variables, where their origins would be lost.
    let function = std::mem::replace(&mut inlined.function, Function::new("", &[], &[]));
    let body = Body::within_limits(function)?.with_slots_promoted(&objects);
    let inert = find_inert(&body);
    let has_local = objects.values().any(|object| object.space == Space::Local);
    let (body, taints) = if has_local { Taints::new(body) } else { (body, Taints::default()) };
    let (body, provenance) = Provenance::new(body, objects.len());

    let info = &program.kernels()[index];
    let mut regions = Region::of_objects(inlined, program, info);
    regions.extend(body.function.slots.values().map(|layout| Region::of_slot(layout.size)));
    let checks = Checks { kernel: info.name.clone(), sites: Vec::new(), regions, bounds_offset, cell_bytes: 8 };
    let alias = body.alias(&objects);
    let mut pass = Pass {
        body: &body,
        alias,
        provenance,
        has_local,
        taints,
        loaded: None,
        inert,
        object_count: objects.len(),
        checks,
    };
    inlined.function = rewrite(&body.function, &body.cfg, |copier, b, value| pass.guard(copier, b, value));
    Ok(pass.checks)
}

/// The stores of what was just loaded from the same place, and the loads that nothing else uses.
fn find_inert(body: &Body) -> SecondaryMap<Value, bool> {
    let (function, mut uses, mut inert) = (&body.function, SecondaryMap::<Value, u32>::new(), SecondaryMap::new());
    for &block in &body.cfg.order {
        function.uses(block).for_each(|value| uses[value] += 1);
    }
    let homes = function.homes(&body.cfg);
    for store in function.insts(&body.cfg.order) {
        let (Op::Store(access), &[address, load]) = (function[store].op, &function[store].args[..]) else { continue };
        if function[load].op == Op::Load(access) && function[load].args[0] == address && homes[load] == homes[store] {
            (inert[store], inert[load]) = (true, uses[load] == 1);
        }
    }
    inert
}

struct Pass<'a> {
    body: &'a Body,
    alias: Alias<'a>,
    provenance: Provenance,
    /// Without local memory nothing is tainted.
    has_local: bool,
    taints: Taints,
    /// The taint of what the last access read, in the new function.
    loaded: Option<Value>,
    inert: SecondaryMap<Value, bool>,
    object_count: usize,
    checks: Checks,
}

impl Pass<'_> {
    fn guard(&mut self, copier: &mut Copier, b: &mut Builder, value: Value) -> Option<Value> {
        let (function, is_inert) = (&self.body.function, self.inert[value]);
        let Inst { op, ty, ref args } = function[value];
        let site = |action: Action| Site {
            position: function.position(value).cloned(),
            action,
            bytes: None,
            alignment: UNALIGNED,
            is_atomic: false,
            may_spin: false,
            is_inert,
        };
        let is_in_loop = self.body.cfg.depth(copier.block) > 0;
        let scalar = |action: Action, is_shared: bool| {
            let bytes = accessed_type(function, value).bytes();
            let declared = function.notes[value].as_ref().and_then(|note| note.alignment);
            Site {
                bytes: Some(bytes),
                alignment: declared.unwrap_or(Alignment { bytes, offset: 0 }),
                // An atomic load or store is a volatile one that a built-in makes.
                is_atomic: is_shared && declared.is_none(),
                may_spin: is_shared && is_in_loop,
                ..site(action)
            }
        };
        let block = Some(copier.block);
        match op {
            Op::Get(_) => return self.loaded,
            Op::CallHost(host) if !host.pure => {
                let taint = self.taint(copier, b, args, block);
                self.forbid(b, taint, site(Action::Call));
            }
            Op::Load(access) | Op::Store(access) => {
                let action = if let Op::Load(_) = op { Action::Read } else { Action::Write };
                let site = scalar(action, access.kind == AccessKind::Volatile);
                let taint = self.taint(copier, b, &args[1..], block.filter(|_| action == Action::Write));
                self.access(copier, b, site, (args[0], access.offset), args.get(1).copied(), taint);
            }
            Op::Atomic(kind, _) => {
                let site = scalar(if kind == Atomic::Exchange { Action::Write } else { Action::Update }, true);
                let taint = self.taint(copier, b, &args[1..], block);
                self.access(copier, b, site, (args[0], 0), None, taint);
            }
            Op::CopyMemory | Op::FillMemory => {
                let source = (op == Op::CopyMemory).then(|| (site(Action::Read), args[1]));
                let taint = self.taint(copier, b, &args[1..], block);
                for (site, address) in source.into_iter().chain([(site(Action::Write), args[0])]) {
                    self.access(copier, b, site, (address, 0), Some(args[2]), taint);
                }
            }
            Op::Barrier | Op::SubGroup(SubGroup::Barrier) => {
                let taint = self.taint(copier, b, &[], block);
                self.forbid(b, taint, site(Action::Barrier));
                let key = self.key(b, site(Action::Barrier));
                if op == Op::Barrier {
                    ask(b, watch::reach_barrier, &[key]);
                }
                let barrier = copier.inst(b, value);
                ask(b, if op == Op::Barrier { watch::pass_barrier } else { watch::pass_sub_group_barrier }, &[key]);
                return Some(barrier);
            }
            // An index that overflows must wrap in the same way for the guard and for the access.
            Op::Binary(op, _) if ty.is_int() => {
                let args = copier.args(b, value);
                return Some(b.binary(op, args[0], args[1]));
            }
            _ => {}
        }
        None
    }

    /// What tells the watch the site and the work-item.
    fn key(&mut self, b: &mut Builder, site: Site) -> Value {
        let (item, index) = (b.query(Query::LocalLinearId, 0), self.checks.sites.len() as i64);
        self.checks.sites.push(site);
        b.binary_imm(Binary::Add, item, index << watch::ITEM_BITS)
    }

    /// The taint of these values of the source, and of the way to this block of it.
    fn taint(&self, copier: &mut Copier, b: &mut Builder, values: &[Value], block: Option<Block>) -> Value {
        self.taints.of(values, block).fold(b.constant(TAINT, 0), |all, next| {
            let next = copier.value(b, next);
            b.binary(Binary::UMax, all, next)
        })
    }

    /// Guards a use that a tainted value must not reach.
    fn forbid(&mut self, b: &mut Builder, taint: Value, site: Site) {
        if b.bits(taint) != Some(0) {
            let is_tainted = b.compare_imm(Condition::Ne, taint, 0);
            b.if_then(is_tainted, |b| _ = self.ask_with(b, watch::use_tainted, site, taint, &[]));
        }
    }

    fn ask_with(&mut self, b: &mut Builder, guard: HostFunction, site: Site, taint: Value, args: &[Value]) -> Value {
        let (key, taint) = (self.key(b, site), b.resize(Type::I64, taint, false));
        let taint = b.binary_imm(Binary::Shl, taint, watch::TAINT_SHIFT.into());
        let key = b.binary(Binary::Or, key, taint);
        ask(b, guard, &[&[key], args].concat())
    }

    /// `operand` is the value that is stored, or the size of a copy or fill. `taint` is that of what is written.
    fn access(
        &mut self,
        copier: &mut Copier,
        b: &mut Builder,
        site: Site,
        (address, displacement): (Value, i32),
        operand: Option<Value>,
        taint: Value,
    ) {
        self.loaded = Some(b.constant(TAINT, 0));
        let misleading = self.taint(copier, b, &[address], None);
        self.forbid(b, misleading, site.clone());
        let zero = b.int(Type::I64, 0);
        let [origin, offset] = match self.provenance.derived(address) {
            Some(parts) => parts.map(|part| copier.value(b, part)),
            None if self.body.function[address].op == Op::Undef => [zero; 2],
            None => [copier.value(b, address), zero],
        };
        let is_trusted = b.bits(origin) == Some(TRUSTED);
        if is_trusted && !self.has_local {
            return;
        }
        let offset = b.binary_imm(Binary::Add, offset, displacement.into());
        let operand = operand.map_or(zero, |operand| {
            let operand = copier.value(b, operand);
            let bits = b.cast(Cast::Bits, b.ty(operand).as_int(), operand);
            b.resize(Type::I64, bits, false)
        });
        let region = match self.alias.root(address) {
            Root::Object(object) => Some(object.index()),
            Root::Slot(slot) => Some(self.object_count + slot.index()),
            Root::Unset | Root::Unknown => None,
        };
        let unshared = region.filter(|&region| self.checks.regions[region].space != Space::Local);
        if unshared.is_none() && !is_trusted {
            let Alignment { bytes, offset } = site.alignment;
            let sizes = self.checks.cell_bytes | u64::from(bytes | offset | site.bytes.unwrap_or(1));
            self.checks.cell_bytes = 1 << sizes.trailing_zeros();
        }
        // The watch follows taints through private memory and through copies.
        let may_carry = |region: usize| site.bytes.is_none() || self.checks.regions[region].space == Space::Private;
        let is_plain = |&region: &usize| !(site.is_atomic || site.may_spin || (self.has_local && may_carry(region)));
        let args = [origin, offset, operand];
        let Some(region) = unshared.filter(is_plain) else {
            let answer = self.ask_with(b, watch::access, site, taint, &args);
            let taint = b.binary_imm(Binary::UShr, answer, 1);
            self.loaded = Some(b.resize(TAINT, taint, false));
            return;
        };
        let bytes = site.bytes.map_or(operand, |bytes| b.constant(Type::I64, bytes.into()));
        let (is_good, is_tainted) =
            (self.is_good(b, &site, region, [origin, offset, bytes]), b.compare_imm(Condition::Ne, taint, 0));
        let is_bad = b.not(is_good);
        let is_doubtful = b.binary(Binary::Or, is_bad, is_tainted);
        b.if_then(is_doubtful, |b| _ = self.ask_with(b, watch::access, site, taint, &args));
    }

    fn is_good(&self, b: &mut Builder, site: &Site, index: usize, [origin, offset, bytes]: [Value; 3]) -> Value {
        let (region, writes) = (&self.checks.regions[index], site.action != Action::Read);
        let [pointer, lead, size] = match region.source {
            Source::Argument { index, offset } => {
                let [lead, readable, writable] = bounds_words(self.checks.bounds_offset, index);
                [offset, lead, if writes { writable } else { readable }]
                    .map(|word| b.emit(Op::Argument(word), Type::I64, &[]))
            }
            Source::Variable => [region.pointer, 0, region.room(writes)].map(|bits| b.constant(Type::I64, bits)),
        };
        let (start, last) = (b.binary(Binary::Add, offset, lead), b.binary(Binary::Sub, size, bytes));
        let address = b.binary(Binary::Add, pointer, offset);
        let misfit = b.binary_imm(Binary::And, address, i64::from(site.alignment.bytes) - 1);
        let tests = [
            b.compare_imm(Condition::Eq, origin, origin_of_region(index) as i64),
            b.compare(Condition::ULe, bytes, size),
            b.compare_imm(Condition::Eq, misfit, (site.alignment.offset % site.alignment.bytes).into()),
            b.compare(Condition::ULe, start, last),
        ];
        tests.into_iter().fold(b.bool(true), |all, test| b.binary(Binary::And, all, test))
    }
}

/// Calls the watch and gives its answer, or ends the work-item if it says to.
fn ask(b: &mut Builder, function: HostFunction, args: &[Value]) -> Value {
    let answer = b.call_host(function, false, args);
    let (must_stop, [stop, onward]) =
        (b.compare_imm(Condition::Eq, answer, watch::STOP as i64), [(); 2].map(|()| b.new_block()));
    b.branch(must_stop, stop, onward);
    b.switch_within(stop, b.scope());
    b.ret(&[]);
    b.switch_within(onward, b.scope());
    answer
}
