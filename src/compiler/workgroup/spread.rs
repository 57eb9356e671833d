//! Makes the trips of a kernel's one loop into work-items of their own, along an unused dimension.
//!
//! Kernels written for a CPU give each work-item a long run of neighbouring elements. If the trips do not
//! depend on one another, the lanes can then follow that run.

use cranelift_entity::SecondaryMap;

use super::Setting;
use super::shapes::{Shapes, Tile};
use crate::compiler::ir::{Binary, Block, Cast, Condition, Op, Query, Terminator, Type, Value};
use crate::compiler::optimize::alias::Place;
use crate::compiler::optimize::linear::{Linear, Reading};
use crate::compiler::optimize::loops::{Counter, Parts};
use crate::compiler::optimize::{Body, offsets_of, tidy_memory};

/// A shorter loop does as well with its rows transposed.
const MIN_TRIPS: i64 = 32;
const MAX_TRIPS: i64 = 1 << 28;
/// Each pair of accesses is compared.
const MAX_ACCESSES: usize = 64;

/// A kernel's only loop, which counts up by one for a known number of trips.
pub struct Run<'a> {
    body: &'a Body,
    homes: SecondaryMap<Value, Block>,
    pub parts: Parts<'a>,
    pub counter: Counter,
    pub trips: u32,
    /// All that the kernel does besides computing: plain loads and stores.
    pub accesses: Vec<(Value, Place)>,
}

pub fn spread_loop(mut body: Body, setting: &mut Setting) -> Body {
    let Some(Run { parts, counter, trips, .. }) = Run::find(&body, setting).filter(|run| run.is_independent(setting))
    else {
        return body;
    };
    let Some(axis) = setting.grid.add_axis(trips) else { return body };
    let (preheader, header, latch) = (parts.preheader, parts.header, parts.latch);
    let exit = body.function[latch].terminator.edges().iter().find(|edge| edge.target != header).cloned();
    body.function[latch].terminator = Terminator::Jump(exit.expect("its latch leaves it"));
    body.function.build(preheader, |b| {
        let trip = b.emit(Op::Query(Query::LocalId, axis), Type::I32, &[]);
        let trip = b.cast(Cast::SignExtend, b.ty(counter.start), trip);
        let current = b.binary_no_wrap(Binary::Add, b.promise(counter.next), counter.start, trip);
        b[preheader].terminator.edges_mut()[0].args[0] = current;
    });
    tidy_memory(&Body::new(body.function).simplified(), &setting.objects)
}

impl<'a> Run<'a> {
    pub fn find(body: &'a Body, setting: &Setting) -> Option<Run<'a>> {
        let (function, cfg) = (&body.function, &body.cfg);
        let (id, None) = (cfg.loops.keys().next()?, cfg.loops.keys().nth(1)) else { return None };
        let (parts, homes) = (Parts::new(function, cfg, id), function.homes(cfg));
        let bound = parts
            .bound(&homes)
            .filter(|bound| function.bits(bound.counter.step) == Some(1) && function.ty(bound.limit).bits() >= 32)?;
        let reading = if matches!(bound.condition, Condition::ULt | Condition::ULe) {
            Reading::Unsigned
        } else {
            Reading::Signed
        };
        let mut distance = Linear::of(function, bound.limit, reading);
        distance.add_value(function, bound.counter.start, reading, -1);
        let trips = distance.constant.saturating_add(bound.overshoot() + 1);
        let is_plain = distance.terms.is_empty() && parts.exits().count() == 1 && function.slots.is_empty();
        if !is_plain || !(MIN_TRIPS..MAX_TRIPS).contains(&trips) || setting.generator.lanes() == 1 {
            return None;
        }
        let impure = function.insts(&cfg.order).filter(|&value| !function[value].op.is_pure());
        let accesses: Vec<_> =
            impure.map(|access| Some((access, Place::of(function, access)?))).collect::<Option<_>>()?;
        (accesses.len() <= MAX_ACCESSES).then_some(Run {
            body,
            homes,
            parts,
            counter: bound.counter,
            trips: trips as u32,
            accesses,
        })
    }

    pub fn holds(&self, value: Value) -> bool {
        self.body.cfg.contains(self.parts.id, self.homes[value])
    }

    /// How far an address moves on each trip, if that is a constant.
    pub fn step(&self, address: Value) -> Option<i64> {
        let function = &self.body.function;
        let (base, offsets) = offsets_of(function, address);
        let mut sum = Linear::of(function, base, Reading::Low);
        offsets.iter().for_each(|&offset| sum.add_value(function, offset, Reading::Low, 1));
        let moving = sum.terms.iter().filter(|(term, _)| self.holds(term.value));
        moving
            .map(|&(term, step)| (term.value == self.counter.param).then_some(step))
            .reduce(|_, _| None)
            .unwrap_or(Some(0))
    }

    /// Whether each trip only stores the next elements of runs that nothing else touches.
    fn is_independent(&self, setting: &Setting) -> bool {
        let (body, function) = (self.body, &self.body.function);
        let (alias, shapes) = (body.alias(&setting.objects), Shapes::new(body, Tile { lanes: 8, rows: 1 }, [0, 1], 1));
        let mut stores = self.accesses.iter().filter(|&&(access, _)| function[access].op.has_effect());
        function[self.parts.header].params.len() == 1
            && stores.all(|&(store, place)| {
                let size = Some(place.end - place.start);
                let is_alone = self.accesses.iter().all(|&(other, at)| {
                    at == place || alias.touches(function, other) & alias.touches(function, store) == 0
                });
                self.step(place.address) == size
                    && shapes.get(place.address).lane != size
                    && is_alone
                    && self.holds(store)
            })
    }
}
