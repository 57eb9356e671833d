//! Deals out the trips of a kernel's one loop among the lanes of a vector, if it only totals integers.
//!
//! Kernels written for a CPU give each work-item a long run to sum or search, and integer totals come out the same in
//! any order. The lanes lie along an unused dimension and act as one sub-group. Outside the loop they all do the same,
//! which is harmless since the kernel reads nothing that it writes.

use rustc_hash::FxHashSet;

use super::Setting;
use super::shapes::{Shapes, Tile};
use super::spread::Run;
use crate::compiler::ir::{
    Binary, Cast, Condition, NoWrap, Op, Query, SubGroup, Substitution, Terminator, Type, Value,
};
use crate::compiler::optimize::Body;

const LANES: u32 = 32;
/// A shorter run would spend much of its time on the final sums.
const MIN_TRIPS: u32 = 8 * LANES;
/// A load that moves further on each trip would be a gather.
const MAX_STEP: i64 = 16;

/// A parameter of the loop that each trip only combines with other values, by one operation.
struct Total {
    position: usize,
    op: Binary,
    /// The parameter, and what is computed from it.
    partials: FxHashSet<Value>,
}

/// Gives the new code and the axis of its lanes, if the kernel is of this kind.
pub fn deal_loop(body: &Body, setting: &mut Setting) -> Option<(Body, u8)> {
    let run = Run::find(body, setting).filter(|run| run.trips >= MIN_TRIPS && run.parts.header == run.parts.latch)?;
    let totals = find_totals(body, &run).filter(|totals| !totals.is_empty() && walks_rows(body, &run, setting))?;
    let axis = setting.grid.add_axis(LANES)?;
    setting.sub_group_size = LANES;

    let (mut function, Run { parts, counter, .. }) = (body.function.clone(), &run);
    let (header, mut entry, mut back) = (parts.header, parts.entry.clone(), parts.back.clone());
    let exit = function.split_edge(header, parts.exits().next()?.1);
    let (mut outside, mut endings) = (Substitution::default(), Vec::new());
    for Total { position, op, partials } in &totals {
        let (start, last) = (entry.args[*position], back.args[*position]);
        let (ty, combine) = (function.ty(last), Op::Binary(*op, NoWrap::NONE));
        // A lane's own sum may wrap where the whole does not.
        for &partial in partials.iter().filter(|&&partial| matches!(body.function[partial].op, Op::Binary(..))) {
            function[partial].op = combine;
        }
        entry.args[*position] = function.constant(ty, op.identity(ty));
        let reduced = function.new_value(Op::SubGroup(SubGroup::Reduce(*op, 0)), ty, &[last, entry.args[*position]]);
        endings.extend([reduced, function.new_value(combine, ty, &[start, reduced])]);
        outside.insert(last, endings[endings.len() - 1]);
    }
    for &block in body.cfg.order.iter().filter(|&&block| block != header).chain([&exit]) {
        function.map_uses(block, |value| outside.resolve(value));
    }
    function[exit].insts = endings;

    let (trip, work) = (function.add_param(header, Type::I32), std::mem::take(&mut function[header].insts));
    entry.args.push(function.append(parts.preheader, Op::Query(Query::LocalId, axis), Type::I32, &[]));
    function[parts.preheader].terminator = Terminator::Jump(entry);
    let mut inside = Substitution::default();
    function.build(header, |b| {
        let passed = b.cast(Cast::SignExtend, b.ty(counter.start), trip);
        inside.insert(counter.param, b.binary_no_wrap(Binary::Add, b.promise(counter.next), counter.start, passed));
        b[header].insts.extend(work);
        let step = b.int(Type::I32, LANES.into());
        let next = b.binary_no_wrap(Binary::Add, NoWrap::BOTH, trip, step);
        let again = b.compare_imm(Condition::SLt, next, run.trips.into());
        back.args.push(next);
        b.branch(again, back, exit);
    });
    inside.apply(&mut function, &[header]);
    Some((Body::new(function).folded().with_canonical_loops(), axis))
}

/// Whether the loop only reads along rows that neighbouring work-items do not share, and nothing that is written.
fn walks_rows(body: &Body, run: &Run, setting: &Setting) -> bool {
    let (function, alias) = (&body.function, body.alias(&setting.objects));
    let shapes = Shapes::new(body, Tile { lanes: 8, rows: 1 }, [0, 1], 1);
    let written = run.accesses.iter().fold(0, |all, &(access, _)| all | alias.writes(function, access));
    let mut loads = run.accesses.iter().filter(|&&(access, _)| !function[access].op.has_effect());
    let inside: Vec<_> = run.accesses.iter().filter(|&&(access, _)| run.holds(access)).collect();
    let is_apart = |address: Value| shapes.get(address).lane.is_none_or(|stride| stride.abs() > MAX_STEP);
    loads.all(|&(load, _)| alias.touches(function, load) & written == 0)
        && inside.iter().all(|(access, place)| {
            !function[*access].op.has_effect()
                && run.step(place.address).is_some_and(|step| (0..=MAX_STEP).contains(&step))
        })
        && (setting.grid.bounds() == [1; 3] || inside.iter().any(|(_, place)| is_apart(place.address)))
}

/// Gives `None` unless all the loop's parameters but its counter are totals, and only those leave it.
fn find_totals(body: &Body, run: &Run) -> Option<Vec<Total>> {
    let (function, header) = (&body.function, run.parts.header);
    let params = function[header].params.iter().enumerate().filter(|&(_, &param)| param != run.counter.param);
    let totals: Vec<Total> = params.map(|(position, _)| find_total(body, run, position)).collect::<Option<_>>()?;
    let exit = &function[header].terminator.edges()[run.parts.exits().next()?.1];
    let others = body.cfg.order.iter().filter(|&&block| block != header).flat_map(|&block| function.uses(block));
    let mut leaving = others.chain(exit.args.iter().copied()).filter(|&value| run.holds(value));
    leaving.all(|value| totals.iter().any(|total| run.parts.back.args[total.position] == value)).then_some(totals)
}

fn find_total(body: &Body, run: &Run, position: usize) -> Option<Total> {
    use Binary::{Add, And, Or, SMax, SMin, UMax, UMin, Xor};
    let (function, data) = (&body.function, &body.function[run.parts.header]);
    let (mut partials, mut found) = (FxHashSet::from_iter([data.params[position]]), None);
    for &value in &data.insts {
        let is_partial: Vec<bool> = function[value].args.iter().map(|arg| partials.contains(arg)).collect();
        match (function[value].op, &is_partial[..]) {
            _ if !is_partial.contains(&true) => continue,
            (Op::Binary(op @ (Add | And | Or | Xor | SMin | SMax | UMin | UMax), _), [true, false] | [false, true])
                if *found.get_or_insert(op) == op => {}
            (Op::Select, [false, true, true]) => {}
            _ => return None,
        }
        partials.insert(value);
    }
    let mut passed = run.parts.back.args.iter().enumerate();
    let is_total = function.ty(data.params[position]).is_int()
        && passed.all(|(at, arg)| partials.contains(arg) == (at == position));
    is_total.then_some(Total { position, op: found?, partials })
}
