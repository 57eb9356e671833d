//! Copies what a small loop carries, on the way in and on the way out.
//!
//! The allocator gives a value one place for its whole life, or else spills it at every use. With the copies, a
//! sum that must be spilled elsewhere still has a register in the loop.

use cranelift_entity::SecondaryMap;

use crate::compiler::ir::{Block, Cfg, Function, Loop, Op, Terminator, Value};

/// In a larger loop, constants seldom find a register.
const SMALL_LOOP: usize = 96;
/// In a larger one, a spill matters less. Past a small one, the copies only help if what is carried fits the registers.
const ISOLATED_LOOP: usize = 400;
const FEW_PARAMS: usize = 14;

pub fn is_small(function: &Function, cfg: &Cfg, id: Loop) -> bool {
    is_within(function, cfg, id, SMALL_LOOP)
}

fn is_within(function: &Function, cfg: &Cfg, id: Loop, instructions: usize) -> bool {
    let hot = cfg.blocks_of(id).iter().filter(|&&block| !function[block].cold);
    cfg.loops[id].is_innermost && hot.map(|&block| function[block].insts.len()).sum::<usize>() <= instructions
}

/// Gives the new graph.
pub fn isolate_loops(function: &mut Function, cfg: &Cfg) -> Cfg {
    let is_chosen = |&id: &Loop| {
        let header = &function[cfg.loops[id].header];
        let most = if header.params.len() <= FEW_PARAMS { ISOLATED_LOOP } else { SMALL_LOOP };
        is_within(function, cfg, id, most) && !header.cold && header.params.len() > 1
    };
    let (chosen, homes): (Vec<Loop>, _) = (cfg.loops.keys().filter(is_chosen).collect(), function.homes(cfg));
    // For each value, its loop, and the copy that stands for it past that.
    let mut copies = SecondaryMap::<Value, Option<(Loop, Value)>>::new();
    let mut landings = Vec::new();
    for &id in &chosen {
        let &[(from, index)] = &edges(function, cfg.blocks_of(id), |to| !cfg.contains(id, to))[..] else { continue };
        let (header, landing) = (cfg.loops[id].header, function.split_edge(from, index));
        for (latch, index) in edges(function, cfg.blocks_of(id), |to| to == header) {
            for value in function[latch].terminator.edges()[index].args.clone() {
                if cfg.contains(id, homes[value]) && cfg.dominates(homes[value], from) && copies[value].is_none() {
                    let copy = function.new_value(Op::Copy, function.ty(value), &[value]);
                    copies[value] = Some((id, copy));
                    function[landing].insts.push(copy);
                }
            }
        }
        landings.push(landing);
    }
    for &block in &cfg.order {
        let is_past = |&(id, _): &(Loop, Value)| !cfg.contains(id, block);
        function.map_uses(block, |value| copies[value].filter(is_past).map_or(value, |(_, copy)| copy));
    }
    for &landing in &landings {
        let outside = |value: Value| copies[value].map_or(value, |(_, copy)| copy);
        function[landing].terminator.map_uses(outside);
    }
    for &id in &chosen {
        let entries: Vec<Block> =
            cfg.predecessors(cfg.loops[id].header).iter().copied().filter(|&from| !cfg.contains(id, from)).collect();
        for (from, index) in edges(function, &entries, |to| to == cfg.loops[id].header) {
            let is_jump = matches!(function[from].terminator, Terminator::Jump(_));
            let entry = if is_jump { from } else { function.split_edge(from, index) };
            for position in 0..function[entry].terminator.edges()[0].args.len() {
                let arg = function[entry].terminator.edges()[0].args[position];
                if !function[arg].op.is_constant() {
                    let copy = function.append(entry, Op::Copy, function.ty(arg), &[arg]);
                    function[entry].terminator.edges_mut()[0].args[position] = copy;
                }
            }
        }
    }
    Cfg::new(function)
}

/// The edges from these blocks to a wanted one, each as its block and index.
fn edges(function: &Function, blocks: &[Block], is_wanted: impl Fn(Block) -> bool) -> Vec<(Block, usize)> {
    let all = blocks
        .iter()
        .flat_map(|&block| function[block].terminator.successors().enumerate().map(move |edge| (block, edge)));
    all.filter(|&(_, (_, to))| is_wanted(to)).map(|(block, (index, _))| (block, index)).collect()
}
