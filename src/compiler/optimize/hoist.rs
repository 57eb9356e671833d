//! Moves work out of loops: what does not change goes before, and a store to a fixed place or a last
//! result goes after.

use cranelift_entity::SecondaryMap;

use super::alias::{Alias, Place};
use super::loops::Parts;
use crate::compiler::ir::{Binary, Block, Cfg, Function, Loop, Op, Type, Value};

/// Hoists pure instructions. With `alias`, hoists plain loads that every trip makes, too.
pub fn hoist_invariants(function: &mut Function, cfg: &Cfg, alias: Option<&Alias>) {
    let mut homes = function.homes(cfg);
    for id in cfg.loops.keys() {
        let parts = Parts::new(function, cfg, id);
        let (preheader, certain) = (parts.preheader, parts.last_certain_block());
        let alias = alias.filter(|_| !parts.holds(|op| op == Op::Barrier));
        let written = alias.map_or(!0, |alias| {
            function.insts(parts.blocks()).fold(0, |all, value| all | alias.writes(function, value))
        });
        for &block in cfg.blocks_of(id) {
            if cfg.innermost(block) != Some(id) || function[block].cold {
                continue;
            }
            let is_certain = cfg.dominates(block, certain);
            let mut insts = std::mem::take(&mut function[block].insts);
            insts.retain(|&value| {
                let inst = &function[value];
                let can_move = match inst.op {
                    Op::Load(_) => {
                        is_certain && alias.is_some_and(|alias| alias.touches(function, value) & written == 0)
                    }
                    Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem, _) => is_certain,
                    op => op.is_pure(),
                };
                let moves =
                    can_move && !inst.op.has_effect() && inst.args.iter().all(|&arg| !cfg.contains(id, homes[arg]));
                if moves {
                    function[preheader].insts.push(value);
                    homes[value] = preheader;
                }
                !moves
            });
            function[block].insts = insts;
        }
    }
}

/// A loop with more accesses than this is not searched, since each pair is compared.
const MAX_ACCESSES: usize = 256;

/// Keeps in a variable each place that an innermost loop stores to on every trip. Tells whether any was.
pub fn sink_stores(function: &mut Function, cfg: &Cfg, alias: &Alias) -> bool {
    let homes = function.homes(cfg);
    let mut promoted = Vec::new();
    for (id, _) in cfg.loops.iter().filter(|(_, data)| data.is_innermost) {
        let parts = Parts::new(function, cfg, id);
        let certain = parts.last_certain_block();
        let accesses: Vec<Value> =
            function.insts(parts.blocks()).filter(|&value| alias.touches(function, value) != 0).collect();
        let held_type = |access: Value| function.ty(function[access].args.get(1).copied().unwrap_or(access));
        let mut seen = Vec::new();
        for &store in accesses.iter().filter(|_| accesses.len() <= MAX_ACCESSES) {
            let (Op::Store(_), Some(place)) = (function[store].op, Place::of(function, store)) else { continue };
            if cfg.contains(id, homes[place.address]) || !cfg.dominates(homes[store], certain) || seen.contains(&place)
            {
                continue;
            }
            seen.push(place);
            let group: Vec<Value> =
                accesses.iter().copied().filter(|&other| alias.may_overlap(function, store, other)).collect();
            if group
                .iter()
                .all(|&other| Place::of(function, other) == Some(place) && held_type(other) == held_type(store))
            {
                promoted.push((
                    parts.preheader,
                    parts.exits().collect::<Vec<(Block, usize)>>(),
                    function[store].clone(),
                    group,
                ));
            }
        }
    }
    for (preheader, exits, store, group) in &promoted {
        let (address, ty) = (store.args[0], function.ty(store.args[1]));
        let variable = function.variables.push(ty);
        let first = function.append(*preheader, Op::Load(store.op.access().expect("it is a store")), ty, &[address]);
        function.append(*preheader, Op::Set(variable), Type::VOID, &[first]);
        for &access in group {
            let inst = &mut function[access];
            inst.op = if matches!(inst.op, Op::Load(_)) { Op::Get(variable) } else { Op::Set(variable) };
            inst.args.remove(0);
        }
        for &(from, index) in exits {
            let landing = function.split_edge(from, index);
            let last = function.append(landing, Op::Get(variable), ty, &[]);
            function.append(landing, store.op, Type::VOID, &[address, last]);
        }
    }
    !promoted.is_empty()
}

/// Moves past each innermost loop with one exit what only later code needs.
pub fn sink_results(function: &mut Function, cfg: &Cfg) {
    let mut is_needed = SecondaryMap::<Value, Option<Loop>>::new();
    for (id, _) in cfg.loops.iter().filter(|(_, data)| data.is_innermost) {
        let &[(from, index)] = &Parts::new(function, cfg, id).exits().collect::<Vec<_>>()[..] else { continue };
        let exit = function[from].terminator.edges()[index].target;
        if cfg.predecessors(exit).len() > 1 {
            continue;
        }
        let mut sunk = Vec::new();
        for &block in cfg.blocks_of(id).iter().rev() {
            function[block].terminator.uses().for_each(|value| is_needed[value] = Some(id));
            let mut kept = Vec::new();
            for value in std::mem::take(&mut function[block].insts).into_iter().rev() {
                if function[value].op.is_pure() && is_needed[value] != Some(id) {
                    sunk.push(value);
                } else {
                    function[value].args.iter().for_each(|&arg| is_needed[arg] = Some(id));
                    kept.push(value);
                }
            }
            function[block].insts.extend(kept.into_iter().rev());
        }
        function[exit].insts.splice(0..0, sunk.into_iter().rev());
    }
}
