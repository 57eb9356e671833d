//! Finds accesses to neighbouring fields of one record for each work-item, such as a `float4`'s parts.
//! They are made together, and transposed.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::shapes::Shapes;
use crate::compiler::ir::{Function, Op, Value};
use crate::compiler::objects::Objects;
use crate::compiler::optimize::Body;
use crate::compiler::optimize::alias::{Alias, Place};

/// How many accesses apart the fields of one record may be.
const WINDOW: usize = 160;

/// Loads are made at the first of them, and stores at the last.
#[derive(Clone)]
pub struct Record {
    /// In the order of their addresses: 4 bytes of narrow fields, or 8 or 16 bytes of wide ones.
    pub fields: SmallVec<[Value; 4]>,
    pub leader: Value,
}

#[derive(Default)]
pub struct Records(FxHashMap<Value, Record>);

impl Records {
    pub fn find(body: &Body, shapes: &Shapes, objects: &Objects) -> Records {
        let (function, mut records, mut alias) = (&body.function, Records::default(), None);
        let is_spread = |value: Value| {
            Place::of(function, value).is_some_and(|place| {
                shapes.get(place.address).lane.is_none_or(|stride| stride.abs() > place.end - place.start)
            })
        };
        for &block in &body.cfg.order {
            let accesses: Vec<Value> =
                function[block].insts.iter().copied().filter(|&value| !function[value].op.is_pure()).collect();
            let key = |value: Value| Some((Place::of(function, value)?, matches!(function[value].op, Op::Load(_))));
            let mut places = FxHashMap::<_, SmallVec<[usize; 1]>>::default();
            let mut starts: Vec<usize> = (0..accesses.len()).filter(|&index| is_spread(accesses[index])).collect();
            starts.iter().for_each(|&index| places.entry(key(accesses[index])).or_default().push(index));
            starts.sort_by_key(|&index| function[accesses[index]].op.access().map(|access| access.offset));
            for start in starts {
                let (first, Some((place, is_load))) = (accesses[start], key(accesses[start])) else { continue };
                let (size, mask) = (place.end - place.start, function.mask(first));
                let field = |number: i64| {
                    let place = Place { start: place.start + number * size, end: place.end + number * size, ..place };
                    let others = places.get(&Some((place, is_load)))?.iter().copied();
                    let nearest = others
                        .min_by_key(|index| index.abs_diff(start))
                        .filter(|index| index.abs_diff(start) < WINDOW)?;
                    (!records.0.contains_key(&accesses[nearest]) && function.mask(accesses[nearest]) == mask)
                        .then_some(nearest)
                };
                let is_whole = mask.is_none_or(|mask| shapes.get(mask).lane.is_some());
                let is_pair = size == 4 && shapes.get(place.address).likely == Some(8);
                let bytes = match size {
                    1 | 2 => 4,
                    _ if is_pair => 8,
                    _ if is_whole => 16,
                    _ => continue,
                };
                let Some(fields) = (0..bytes / size).map(field).collect::<Option<SmallVec<[usize; 4]>>>() else {
                    continue;
                };
                let leader = if is_load { fields.iter().min() } else { fields.iter().max() }.copied().unwrap_or(start);
                let alias = alias.get_or_insert_with(|| body.alias(objects));
                if fields.iter().all(|&field| records.can_move(function, alias, &accesses, field, leader)) {
                    let record = Record {
                        fields: fields.iter().map(|&index| accesses[index]).collect(),
                        leader: accesses[leader],
                    };
                    records.0.extend(record.fields.iter().map(|&field| (field, record.clone())));
                }
            }
        }
        records
    }

    pub fn of(&self, access: Value) -> Option<&Record> {
        self.0.get(&access)
    }

    /// Loads only move up and stores only down, so no two that keep clear of each other's places can cross,
    /// but for a store that moves down past where a later load was moved up to.
    fn can_move(&self, function: &Function, alias: &Alias, accesses: &[Value], from: usize, to: usize) -> bool {
        let moved = accesses[from];
        let is_load = |value: Value| matches!(function[value].op, Op::Load(_)) && alias.writes(function, value) == 0;
        let conflicts = |other: Value| {
            other != moved && !(is_load(moved) && is_load(other)) && alias.may_overlap(function, moved, other)
        };
        let span = &accesses[from.min(to)..=from.max(to)];
        let lands_in_span = |&other: &Value| {
            span.contains(&other) || self.of(other).is_some_and(|record| span.contains(&record.leader))
        };
        let nearby = &accesses[from.min(to).saturating_sub(2 * WINDOW)..accesses.len().min(from.max(to) + 2 * WINDOW)];
        !nearby.iter().any(|other| conflicts(*other) && lands_in_span(other))
    }
}
