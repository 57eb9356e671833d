//! Gives every cycle a single entry, as all later passes expect.
//!
//! The edges into a cycle's several entries go to one new header instead, with a variable that says
//! where each was going. Nothing is duplicated.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::compiler::ir::{Block, Cfg, Function, Op, Type};

pub fn make_reducible(function: &mut Function) -> Cfg {
    let cfg = Cfg::new(function);
    if cfg.is_reducible {
        return cfg;
    }
    // The new headers change what dominates what, so every value that crosses blocks goes in a variable.
    function.demote(&cfg, |home, user| home != user);
    params_to_variables(function, &cfg);
    let mut graphs = vec![cfg.order.clone()];
    let mut sources = FxHashMap::<Block, Vec<Block>>::default();
    for &block in &cfg.order {
        sources.insert(block, cfg.predecessors(block).to_vec());
    }
    while let Some(blocks) = graphs.pop() {
        for cycle in cycles(function, &blocks, &sources) {
            let members: FxHashSet<Block> = cycle.iter().copied().collect();
            let (entries, rest): (Vec<Block>, Vec<Block>) =
                cycle.iter().partition(|block| sources[block].iter().any(|from| !members.contains(from)));
            if entries.len() > 1 {
                add_header(function, &entries, &mut sources);
            }
            graphs.push(rest);
        }
    }
    Cfg::new(function)
}

fn params_to_variables(function: &mut Function, cfg: &Cfg) {
    let mut variables = FxHashMap::default();
    for &block in &cfg.order[1..] {
        let params = std::mem::take(&mut function[block].params);
        let own: Vec<_> = params.iter().map(|&param| function.variables.push(function.ty(param))).collect();
        params.iter().zip(&own).for_each(|(&param, &variable)| function[param].op = Op::Get(variable));
        function[block].insts.splice(0..0, params);
        variables.insert(block, own);
    }
    for &block in &cfg.order {
        for edge in function[block].terminator.edges().to_vec() {
            // Setting the variables of the edge not taken does no harm: each edge to a block sets them all.
            let is_doubled = function[block].terminator.successors().all(|target| target == edge.target);
            for (index, &variable) in variables[&edge.target].iter().enumerate() {
                let mut value = edge.args[index];
                if let (true, &[condition]) = (is_doubled, function[block].terminator.operands()) {
                    let [then, otherwise] = [0, 1].map(|side| function[block].terminator.edges()[side].args[index]);
                    value = function.append(block, Op::Select, function.ty(value), &[condition, then, otherwise]);
                }
                function.append(block, Op::Set(variable), Type::VOID, &[value]);
            }
        }
        function[block].terminator.edges_mut().iter_mut().for_each(|edge| edge.args.clear());
    }
}

/// The strongly connected components of more than one block, by Kosaraju's two walks.
fn cycles(function: &Function, blocks: &[Block], sources: &FxHashMap<Block, Vec<Block>>) -> Vec<Vec<Block>> {
    let mut unseen: FxHashSet<Block> = blocks.iter().copied().collect();
    let mut finished = Vec::new();
    let mut stack: Vec<(Block, bool)> = blocks.iter().map(|&block| (block, false)).collect();
    while let Some((block, leaving)) = stack.pop() {
        if leaving {
            finished.push(block);
        } else if unseen.remove(&block) {
            stack.push((block, true));
            stack.extend(function[block].terminator.successors().map(|next| (next, false)));
        }
    }
    unseen.extend(blocks);
    let mut cycles = Vec::new();
    for &root in finished.iter().rev() {
        let (mut component, mut pending) = (Vec::new(), vec![root]);
        while let Some(block) = pending.pop() {
            if unseen.remove(&block) {
                component.push(block);
                pending.extend(&sources[&block]);
            }
        }
        if component.len() > 1 {
            cycles.push(component);
        }
    }
    cycles
}

fn add_header(function: &mut Function, entries: &[Block], sources: &mut FxHashMap<Block, Vec<Block>>) {
    let (header, wanted) = (function.new_block(), function.variables.push(Type::I32));
    let cases: Vec<(u64, Block)> = (0..).zip(entries.iter().copied()).collect();
    for &(number, entry) in &cases {
        for from in sources.remove(&entry).unwrap_or_default() {
            let stub = function.new_block();
            function.retarget(from, entry, stub);
            function.build(stub, |b| {
                let number = b.constant(Type::I32, number);
                b.set(wanted, number);
                b.jump(header);
            });
        }
    }
    function.build(header, |b| {
        let number = b.get(wanted);
        b.switch(number, &cases[1..], entries[0]);
    });
}
