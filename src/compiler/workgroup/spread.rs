//! Makes the trips of a kernel's one loop into work-items of their own, along an unused dimension.
//!
//! Kernels written for a CPU give each work-item a long run of neighbouring elements. If the trips do not
//! depend on one another, the lanes can then follow that run.

use super::Setting;
use super::shapes::{Shapes, Tile};
use crate::compiler::ir::{Binary, Cast, Condition, Op, Query, Terminator, Type, Value};
use crate::compiler::optimize::alias::Place;
use crate::compiler::optimize::linear::{Linear, Reading};
use crate::compiler::optimize::loops::{Bound, Parts};
use crate::compiler::optimize::{Body, offsets_of, tidy_memory};

/// A shorter loop does as well with its rows transposed.
const MIN_TRIPS: i64 = 32;
const MAX_TRIPS: i64 = 1 << 28;
/// Each pair of accesses is compared.
const MAX_ACCESSES: usize = 64;

pub fn spread_loop(mut body: Body, setting: &mut Setting) -> Body {
    let Some((bound, trips)) = find_loop(&body, setting) else { return body };
    let Some(axis) = setting.grid.add_axis(trips) else { return body };
    let parts = Parts::new(&body.function, &body.cfg, body.cfg.loops.keys().next().expect("it has one loop"));
    let (preheader, header, latch, counter) = (parts.preheader, parts.header, parts.latch, bound.counter);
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

fn find_loop(body: &Body, setting: &Setting) -> Option<(Bound, u32)> {
    let (function, cfg) = (&body.function, &body.cfg);
    let (id, None) = (cfg.loops.keys().next()?, cfg.loops.keys().nth(1)) else { return None };
    let (parts, homes) = (Parts::new(function, cfg, id), function.homes(cfg));
    let bound = parts
        .bound(&homes)
        .filter(|bound| function.bits(bound.counter.step) == Some(1) && function.ty(bound.limit).bits() >= 32)?;
    let reading =
        if matches!(bound.condition, Condition::ULt | Condition::ULe) { Reading::Unsigned } else { Reading::Signed };
    let mut distance = Linear::of(function, bound.limit, reading);
    distance.add_value(function, bound.counter.start, reading, -1);
    let trips = distance.constant.saturating_add(bound.overshoot() + 1);
    let is_plain = distance.terms.is_empty() && function[parts.header].params.len() == 1 && parts.exits().count() == 1;
    if !is_plain
        || !(MIN_TRIPS..MAX_TRIPS).contains(&trips)
        || !function.slots.is_empty()
        || setting.generator.lanes() == 1
    {
        return None;
    }

    let accesses: Vec<Value> = function.insts(&cfg.order).filter(|&value| !function[value].op.is_pure()).collect();
    let places = accesses
        .iter()
        .map(|&access| Place::of(function, access))
        .collect::<Option<Vec<Place>>>()
        .filter(|places| places.len() <= MAX_ACCESSES)?;
    let (alias, shapes) = (body.alias(&setting.objects), Shapes::new(body, Tile { lanes: 8, rows: 1 }, [0, 1], 1));
    for (&store, place) in accesses.iter().zip(&places).filter(|&(&access, _)| function[access].op.has_effect()) {
        let (base, offsets) = offsets_of(function, place.address);
        let mut sum = Linear::of(function, base, Reading::Low);
        offsets.iter().for_each(|&offset| sum.add_value(function, offset, Reading::Low, 1));
        let mut moving = sum.terms.iter().filter(|(term, _)| cfg.contains(id, homes[term.value]));
        let (&(term, step), None) = (moving.next()?, moving.next()) else { return None };
        let is_run = term.value == bound.counter.param
            && step == place.end - place.start
            && shapes.get(place.address).lane != Some(step);
        let is_alone = accesses
            .iter()
            .zip(&places)
            .all(|(&other, at)| at == place || alias.touches(function, other) & alias.touches(function, store) == 0);
        if !is_run || !is_alone || !cfg.contains(id, homes[store]) {
            return None;
        }
    }
    Some((bound, trips as u32))
}
