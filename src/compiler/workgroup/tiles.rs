//! Emits the loops that take one region over a group's work-items, a tile at a time.

use super::Width;
use super::interior::{Tester, find_interior};
use super::plan::{self, with_masks};
use super::shapes::{Shapes, Tile};
use super::widen::{Place, widen};
use crate::compiler::ir::{Binary, Builder, Condition, Copier, Function, NoWrap, Type, Value, Values};
use crate::compiler::optimize::Body;

/// Emits a region that does the same for every work-item.
pub fn emit_once(b: &mut Builder, body: &Body, place: Place) {
    widen(b, body, &Shapes::new(body, Tile::SINGLE, [0, 1], 1), Tile::SINGLE, place);
}

/// Emits a region for every work-item, and gives the other widths that would change the code.
pub fn emit_tiles(b: &mut Builder, body: &Body, place: Place, may_be_parked: bool) -> Vec<Width> {
    let (setting, zero) = (place.setting, b.int(Type::I32, 0));
    let interior = find_interior(body, setting, may_be_parked);
    let sizes = [0, 1, 2].map(|axis| setting.grid.size(b, axis));
    let tester = Tester { source: &body.function, place };
    let mut ranges = [0, 1, 2].map(|axis| tester.busy_range(b, &interior.idle, axis, [zero, sizes[axis as usize]]));
    let extent = [0, 1].map(|axis| match ranges[axis].map(|bound| b.signed(bound)) {
        [Some(start), Some(end)] => (end - start).max(1) as u32,
        _ => setting.grid.bounds()[axis],
    });
    let plan = plan::choose(interior.body.as_ref().unwrap_or(body), setting, extent);
    let (tile, Some(main)) = (plan.tile, &plan.linearised) else {
        each(b, ranges[2], 1, |b, z| {
            each(b, ranges[1], 1, |b, y| {
                each(b, ranges[0], 1, |b, x| emit_once(b, body, Place { origin: [x, y, z], ..place }))
            })
        });
        return plan.alternatives;
    };

    // The general version takes any tile at the edge of the group or of the interior.
    let is_sub_group = setting.has_sub_group_operations && u32::from(tile.lanes) == setting.sub_group_size;
    let least = Tile { lanes: if is_sub_group { tile.lanes } else { setting.generator.lanes() }, rows: 1 };
    let start = b.signed(ranges[0][0]);
    let divides = |axis: u8, count: u8| setting.grid.known_size(axis).is_some_and(|size| size % u32::from(count) == 0);
    let has_whole_rows = tile.rows == 1 || (divides(1, tile.rows) && b.signed(ranges[1][0]) == Some(0));
    let needs_general = !interior.tests.is_empty() || !divides(0, tile.lanes) || !has_whole_rows;
    let has_main = extent[0] >= tile.lanes.into() || !needs_general;
    let is_aligned = !needs_general || (interior.tests.is_empty() && has_whole_rows && start == Some(0));
    let alignment = if is_aligned { tile.lanes } else { least.lanes };
    ranges[0][0] = b.binary_imm(Binary::And, ranges[0][0], -i64::from(alignment));
    let main_shapes = Shapes::new(main, tile, [0, 1], alignment);
    let general = needs_general.then(|| {
        let body = if divides(0, least.lanes) { with_masks(body) } else { with_masks(&within_group(body, place)) };
        (Shapes::new(&body, least, [0, 1], least.lanes), body)
    });

    let row_of_tiles = |b: &mut Builder, y: Value, z: Value| {
        let Some((general_shapes, general)) = &general else {
            return each(b, ranges[0], tile.lanes, |b, x| {
                widen(b, main, &main_shapes, tile, Place { origin: [x, y, z], ..place })
            });
        };
        let last_y = advance(b, y, tile.rows);
        let rows = [y, b.binary(Binary::SMin, last_y, sizes[1])];
        let enters = b.compare(Condition::SLt, ranges[0][0], ranges[0][1]);
        let step = |b: &mut Builder, x: Value| {
            let place = Place { origin: [x, y, z], ..place };
            let mut fits =
                if has_main { Tester { place, ..tester }.hold(b, &interior.tests, tile) } else { b.bool(false) };
            let next = advance(b, x, tile.lanes);
            for (end, size, is_whole) in
                [(last_y, sizes[1], has_whole_rows), (next, sizes[0], tile == least && divides(0, tile.lanes))]
            {
                let inside = if is_whole { b.bool(true) } else { b.compare(Condition::SLe, end, size) };
                fits = b.binary(Binary::And, fits, inside);
            }
            let whole = |b: &mut Builder| {
                widen(b, main, &main_shapes, tile, place);
                Values::from_slice(&[next])
            };
            b.if_else(fits, whole, |b| {
                let row = |b: &mut Builder, y: Value| {
                    widen(b, general, general_shapes, least, Place { origin: [x, y, z], ..place })
                };
                if tile.rows == 1 {
                    row(b, y)
                } else {
                    each(b, rows, 1, row)
                }
                Values::from_slice(&[advance(b, x, least.lanes)])
            })
        };
        b.if_then(enters, |b| {
            b.do_while(&[ranges[0][0]], |b, x| {
                let next = step(b, x[0]);
                let again = b.compare(Condition::SLt, next[0], ranges[0][1]);
                (next, again)
            });
        });
    };
    each(b, ranges[2], 1, |b, z| each(b, ranges[1], tile.rows, |b, y| row_of_tiles(b, y, z)));
    plan.alternatives
}

fn advance(b: &mut Builder, id: Value, count: u8) -> Value {
    let count = b.int(Type::I32, count.into());
    b.binary_no_wrap(Binary::Add, NoWrap::BOTH, id, count)
}

/// A loop over ids, or its body alone if it makes one trip.
fn each(b: &mut Builder, [start, end]: [Value; 2], step: u8, body: impl FnOnce(&mut Builder, Value)) {
    match (b.signed(start), b.signed(end)) {
        (Some(first), Some(end)) if (1..=step.into()).contains(&(end - first)) => body(b, start),
        _ => {
            let step = b.int(Type::I32, step.into());
            b.for_range(start, end, step, body)
        }
    }
}

/// The region, for just those lanes that lie in the group.
fn within_group(body: &Body, place: Place) -> Body {
    let types: Vec<Type> = body.function.params().iter().map(|&param| body.function.ty(param)).collect();
    let mut b = Builder::new(Function::new(body.function.name.clone(), &types, &[]));
    let id = b.emit(crate::compiler::ir::Op::Query(crate::compiler::ir::Query::LocalId, 0), Type::I32, &[]);
    let (size, params) = (place.setting.grid.size(&mut b, 0), b.params().to_vec());
    let inside = b.compare(Condition::SLt, id, size);
    b.if_then(inside, |b| drop(Copier::new(&body.function).body(b, &body.cfg, &params, &mut |_, _, _| None)));
    b.ret(&[]);
    Body::new(b.finish()).with_canonical_loops()
}
