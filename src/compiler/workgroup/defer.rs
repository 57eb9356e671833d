//! Gathers the atomics with which groups end, such as a reduction's last addition, into one for a whole run of groups.
//!
//! An atomic whose result is not used, and after which its work-item touches no shared memory, may take effect at
//! any later time. The threads then seldom fight over its cache line.

use cranelift_entity::SecondaryMap;

use super::Setting;
use super::widen::Place;
use crate::compiler::ir::{Access, Atomic, Binary, Builder, Condition, Function, Global, Op, Space, Type, Value};
use crate::compiler::objects::Object;
use crate::compiler::optimize::Body;

/// Each has a cell, and costs every run of groups a little.
const MAX_DEFERRED: usize = 16;
/// Where a cell keeps the total so far, and the address that it is meant for.
const TOTAL: Access = Access::plain(Space::Local);
const TARGET: Access = TOTAL.at(8);

pub struct Deferred {
    op: Binary,
    ty: Type,
    cell: Global,
}

/// Makes those atomics update cells in the arena, which it gives in the atomics' order.
pub fn defer_atomics(body: Body, setting: &mut Setting) -> (Body, Vec<Deferred>) {
    let (function, mut deferred) = (&body.function, Vec::new());
    let chosen = if setting.may_wait { Vec::new() } else { find(&body) };
    if chosen.is_empty() {
        return (body, deferred);
    }
    for &(atomic, op) in &chosen {
        let home = setting.reserve(16, 8);
        deferred.push(Deferred {
            op,
            ty: function.ty(atomic),
            cell: setting.objects.push(Object::new(Space::Local, home)),
        });
    }
    let rewritten = body.rewritten(|copier, b, value| {
        let Deferred { op, ty, cell } = deferred[chosen.iter().position(|&(atomic, _)| atomic == value)?];
        let (args, cell) = (copier.args(b, value), b.emit(Op::GlobalAddress(cell), Type::PTR, &[]));
        b.store(cell, args[0], TARGET);
        Some(b.emit(Op::Atomic(Atomic::Update(op), Space::Local), ty, &[cell, args[1]]))
    });
    (rewritten.with_canonical_loops(), deferred)
}

fn find(body: &Body) -> Vec<(Value, Binary)> {
    let (function, cfg) = (&body.function, &body.cfg);
    if !body.holds(|op| matches!(op, Op::Atomic(Atomic::Update(_), Space::Global))) {
        return Vec::new();
    }
    let (is_used, mut varies) = (function.used_values(cfg), SecondaryMap::<Value, bool>::new());
    for &block in &cfg.order {
        for &value in function[block].params.iter().chain(&function[block].insts) {
            let inst = &function[value];
            varies[value] =
                !inst.op.is_pure() || matches!(inst.op, Op::Query(..)) || inst.args.iter().any(|&arg| varies[arg]);
        }
    }
    let mut chosen: Vec<(Value, Binary)> = Vec::new();
    // How many were chosen after the outermost loop in hand. Whatever is in a loop follows all the rest of it.
    let (mut kept, mut outermost) = (0, None);
    for &block in cfg.order.iter().rev() {
        let around = cfg.loops_around(block).last();
        if std::mem::replace(&mut outermost, around) != around {
            kept = chosen.len();
        }
        for &value in function[block].insts.iter().rev().filter(|&&value| is_shared(function, value)) {
            match function[value].op {
                // Different operations on one place could not take turns.
                Op::Atomic(Atomic::Update(op), Space::Global)
                    if function.ty(value).is_int()
                        && !is_used[value]
                        && !varies[function[value].args[0]]
                        && chosen.len() < MAX_DEFERRED
                        && (around.is_none() || chosen[kept..].iter().all(|&(_, other)| other == op)) =>
                {
                    chosen.push((value, op))
                }
                _ => {
                    chosen.truncate(if around.is_some() { kept } else { chosen.len() });
                    return chosen.into_iter().rev().collect();
                }
            }
        }
    }
    chosen.into_iter().rev().collect()
}

/// Whether an instruction may reach memory that other groups see.
fn is_shared(function: &Function, value: Value) -> bool {
    match function[value].op {
        Op::Load(Access { space, .. }) | Op::Store(Access { space, .. }) | Op::Atomic(_, space) => {
            matches!(space, Space::Global | Space::Generic)
        }
        op => op.has_effect() && !matches!(op, Op::Barrier | Op::SubGroup(_)),
    }
}

impl Deferred {
    fn cell(&self, b: &mut Builder, place: Place) -> Value {
        place.scalar(b, Op::GlobalAddress(self.cell), Type::PTR, &[])
    }

    pub fn start(&self, b: &mut Builder, place: Place) {
        let (cell, identity) = (self.cell(b, place), b.constant(self.ty, self.op.identity(self.ty)));
        b.store(cell, identity, TOTAL);
    }

    pub fn finish(&self, b: &mut Builder, place: Place) {
        let (cell, identity) = (self.cell(b, place), b.constant(self.ty, self.op.identity(self.ty)));
        let total = b.load(self.ty, cell, TOTAL);
        let matters = b.compare(Condition::Ne, total, identity);
        b.if_then(matters, |b| {
            let target = b.load(Type::PTR, cell, TARGET);
            b.emit(Op::Atomic(Atomic::Update(self.op), Space::Global), self.ty, &[target, total]);
        });
    }
}
