//! Emits the order in which a group goes through its regions.
//!
//! While the work-items agree, the group jumps from region to region. Where they may not, each is parked
//! at the region that it wants, and the earliest such region runs next for those that are there. So one
//! that returns early, or that misses a barrier, cannot hang the others.

use super::axes::choose_axes;
use super::guards::hoist_guards;
use super::regions::{END, Region, Regions};
use super::tiles::{emit_once, emit_tiles};
use super::widen::Place;
use super::{Setting, Width};
use crate::compiler::ir::{Access, Binary, Block, Builder, Cast, Condition, Space, Type, Value};
use crate::compiler::optimize::tidy_memory;

/// Gives the other widths that would change the code.
pub fn emit_regions(b: &mut Builder, regions: &Regions, place: Place) -> Vec<Width> {
    let cell = |offset: i32| Access::plain(Space::Private).at(offset);
    let (scope, end) = (b.scope(), b.new_block());
    let blocks: Vec<Block> = regions.list.iter().map(|_| b.new_block()).collect();
    let cases = |exits: &[u32]| -> Vec<(u64, Block)> {
        exits.iter().map(|&exit| (exit.into(), blocks.get(exit as usize).copied().unwrap_or(end))).collect()
    };
    let mut alternatives = Vec::new();
    let mut run = |b: &mut Builder, region: &Region, block: Block| {
        b.switch_within(block, scope);
        let inputs: Vec<Value> =
            region.inputs.iter().map(|&(offset, ty)| b.load(ty, place.cells, cell(offset))).collect();
        let place = Place { inputs: &inputs, ..place };
        if region.runs_once {
            emit_once(b, &region.body, place);
        } else {
            let body = tidy_memory(hoist_guards(&region.body).as_ref().unwrap_or(&region.body), &place.setting.objects);
            let reordered = (regions.list.len() > 1).then(|| choose_axes(&body, place.setting)).flatten();
            let (body, setting) =
                reordered.map_or((body, None), |(body, grid)| (body, Some(Setting { grid, ..place.setting.clone() })));
            let place = Place { setting: setting.as_ref().unwrap_or(place.setting), ..place };
            alternatives.extend(emit_tiles(b, &body, place, regions.parking.is_some()));
        }
        match region.exits[..] {
            [] => b.constant(Type::I32, END.into()),
            [only] => b.constant(Type::I32, only.into()),
            _ => b.load(Type::I32, place.cells, cell(regions.exit_cell)),
        }
    };

    let Some((any_parked, parked)) = regions.parking else {
        b.jump(blocks[0]);
        for (region, &block) in regions.list.iter().zip(&blocks) {
            let exit = run(b, region, block);
            let cases = cases(&region.exits);
            b.switch(exit, cases.get(1..).unwrap_or_default(), cases.first().map_or(end, |&(_, first)| first));
        }
        b.switch_within(end, scope);
        return alternatives;
    };

    let wanted = b.new_variable(Type::I32);
    let [dispatch, regroup] = [(); 2].map(|()| b.new_block());
    let (array, items) = (b.offset_imm(place.arena, parked), place.setting.grid.items(b));
    let (items, zero) = (b.cast(Cast::ZeroExtend, Type::I64, items), b.int(Type::I32, 0));
    b.call_host(start_all, false, &[array, items]);
    b.store(place.cells, zero, cell(any_parked));

    b.set(wanted, zero);
    b.jump(dispatch);
    for (region, &block) in regions.list.iter().zip(&blocks) {
        let exit = run(b, region, block);
        b.set(wanted, exit);
        // Less one, a cell of 0 for nobody comes after every exit.
        let waiting = b.load(Type::I32, place.cells, cell(any_parked));
        let [exit, waiting] = [exit, waiting].map(|region| b.binary_imm(Binary::Add, region, -1));
        let is_first = if region.diverges { b.bool(false) } else { b.compare(Condition::ULt, exit, waiting) };
        b.branch(is_first, dispatch, regroup);
    }
    b.switch_to(regroup);
    let exit = b.get(wanted);
    let exit = b.cast(Cast::ZeroExtend, Type::I64, exit);
    let both = b.call_host(resume_earliest, false, &[array, items, exit]);
    let [next, waiting] = [0, 32].map(|shift| {
        let half = b.binary_imm(Binary::UShr, both, shift);
        b.cast(Cast::Truncate, Type::I32, half)
    });
    b.store(place.cells, waiting, cell(any_parked));
    b.set(wanted, next);
    b.jump(dispatch);
    b.switch_to(dispatch);
    let next = b.get(wanted);
    b.switch(next, &cases(&(0..blocks.len() as u32).collect::<Vec<_>>()), end);
    b.switch_within(end, scope);
    alternatives
}

extern "C" fn start_all(parked: u64, items: u64, _: u64, _: u64) -> u64 {
    // SAFETY: the generated code passes its array of one word for each work-item.
    unsafe { (parked as *mut u32).write_bytes(0, items as usize) };
    0
}

/// Parks the work-items that still run at `exit`, and starts those at the earliest region. Gives that
/// region, and in the upper half the earliest at which any is still parked, or 0.
extern "C" fn resume_earliest(parked: u64, items: u64, exit: u64, _: u64) -> u64 {
    // SAFETY: the generated code passes its array of one word for each work-item.
    let parked = unsafe { std::slice::from_raw_parts_mut(parked as *mut u32, items as usize) };
    parked.iter_mut().for_each(|place| *place = if *place == 0 { exit as u32 } else { *place });
    let next = parked.iter().fold(END, |least, &place| least.min(place));
    parked.iter_mut().for_each(|place| *place = if *place == next { 0 } else { *place });
    let waiting = parked.iter().fold(u32::MAX, |least, &place| least.min(place.wrapping_sub(1))).wrapping_add(1);
    u64::from(waiting) << 32 | u64::from(next)
}
