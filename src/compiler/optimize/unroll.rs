//! Replaces a loop that makes a known, small number of trips with that many copies of its body.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::alias::{Alias, Root};
use super::loops::Parts;
use crate::compiler::ir::{Block, Cfg, Function, Loop, Op, Terminator, Value};

/// The most instructions that unrolling a loop may make.
const BUDGET: usize = 400;
/// The same, where unrolling can put a private array in registers.
const PRIVATE_ARRAY_BUDGET: usize = 6000;
/// Enough for a tree over the largest group.
pub const MAX_BARRIER_TRIPS: usize = 13;
/// A larger array would only be spilled.
const MAX_PROMOTED_ARRAY_BYTES: u64 = 1024;

/// Unrolls the innermost loops that can be, while `growth` lasts, and with `barriers` those that hold one.
/// Tells whether any were.
pub fn unroll_loops(function: &mut Function, cfg: &Cfg, alias: &Alias, barriers: bool, growth: &mut usize) -> bool {
    let mut holds_chosen = SecondaryMap::<Loop, bool>::new();
    let mut chosen = Vec::new();
    let mut owner = SecondaryMap::<Block, Option<Loop>>::new();
    for (id, data) in &cfg.loops {
        let parts = Parts::new(function, cfg, id);
        let has_barrier = parts.holds(|op| op == Op::Barrier);
        if !holds_chosen[id] && (barriers || !has_barrier) {
            let budget = match indexes_private_array(function, alias, &parts) {
                _ if has_barrier => MAX_BARRIER_TRIPS * parts.size().min(BUDGET / 4),
                true => PRIVATE_ARRAY_BUDGET,
                false if data.is_innermost => BUDGET,
                false => 0,
            };
            let size = parts.size();
            if let Some(trips) = parts.simulate((budget.min(*growth) / size).max(1), |_, _| {}) {
                *growth -= (trips - 1) * size;
                parts.blocks().iter().for_each(|&block| owner[block] = Some(id));
                chosen.push((id, parts.latch, trips));
                holds_chosen[id] = true;
            }
        }
        if let Some(parent) = data.parent {
            holds_chosen[parent] |= holds_chosen[id];
        }
    }
    if !chosen.is_empty() {
        function.demote(cfg, |home, user| owner[home].is_some() && owner[home] != owner[user]);
    }
    for &(id, latch, trips) in &chosen {
        let header = cfg.loops[id].header;
        let mut copies = vec![(header, latch)];
        for _ in 1..trips {
            let clones = function.clone_blocks(cfg.blocks_of(id));
            copies.push((clones.block(header), clones.block(latch)));
        }
        chain_copies(function, &copies);
        let (header, latch) = copies[trips - 1];
        keep_edge(function, latch, |target| target != header);
    }
    !chosen.is_empty()
}

/// Makes each copy of a loop, given as its header and latch, go straight on to the next.
pub fn chain_copies(function: &mut Function, copies: &[(Block, Block)]) {
    for pair in copies.windows(2) {
        let [(header, latch), (next, _)] = [pair[0], pair[1]];
        keep_edge(function, latch, |target| target == header);
        function.retarget(latch, header, next);
    }
}

fn keep_edge(function: &mut Function, block: Block, wanted: impl Fn(Block) -> bool) {
    let edge = function[block].terminator.edges().iter().find(|edge| wanted(edge.target)).cloned();
    function[block].terminator = Terminator::Jump(edge.expect("a latch both repeats and leaves its loop"));
}

/// Whether an address in a small private array depends on one of the loop's parameters.
fn indexes_private_array(function: &Function, alias: &Alias, parts: &Parts) -> bool {
    let mut follows: FxHashMap<Value, ()> = function[parts.header].params.iter().map(|&param| (param, ())).collect();
    function.insts(parts.blocks()).any(|value| {
        let inst = &function[value];
        if inst.op.is_pure() && inst.args.iter().any(|arg| follows.contains_key(arg)) {
            follows.insert(value, ());
        }
        inst.op.access().is_some()
            && follows.contains_key(&inst.args[0])
            && matches!(alias.root(inst.args[0]), Root::Slot(slot) if function.slots[slot].size <= MAX_PROMOTED_ARRAY_BYTES)
    })
}
