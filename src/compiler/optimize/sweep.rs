//! Removes instructions and block parameters that nothing needs. No edge changes its target.

use cranelift_entity::SecondaryMap;

use crate::compiler::ir::{Block, Cfg, Function, Op, Substitution, Value};

pub fn sweep(function: &mut Function, cfg: &Cfg) {
    let live = find_live(function, cfg);
    for &block in &cfg.order {
        function[block].insts.retain(|&value| live[value]);
        let mut terminator = std::mem::take(&mut function[block].terminator);
        for edge in terminator.edges_mut() {
            let mut params = function[edge.target].params.iter();
            edge.args.retain(|_| params.next().is_some_and(|&param| live[param]));
        }
        function[block].terminator = terminator;
    }
    for &block in &cfg.order[1..] {
        function[block].params.retain(|&param| live[param]);
    }
}

/// Replaces each parameter that can have only one value with that value.
pub fn replace_trivial_params(function: &mut Function, cfg: &Cfg) {
    let mut substitution = Substitution::default();
    let (mut replaced, mut changed) = (false, true);
    while std::mem::take(&mut changed) {
        for &block in &cfg.order[1..] {
            for (index, &param) in function[block].params.iter().enumerate() {
                let mut others = function
                    .incoming(cfg, block)
                    .map(|(_, edge)| substitution.resolve(edge.args[index]))
                    .filter(|&arg| arg != param);
                if !substitution.replaces(param)
                    && let Some(only) = others.next()
                    && others.all(|arg| arg == only)
                {
                    drop(others);
                    substitution.insert(param, only);
                    (replaced, changed) = (true, !cfg.loops.is_empty());
                }
            }
        }
    }
    if replaced {
        substitution.apply(function, &cfg.order);
    }
}

fn find_live(function: &Function, cfg: &Cfg) -> SecondaryMap<Value, bool> {
    let mut places = SecondaryMap::<Value, Option<(Block, u32)>>::new();
    let mut pending: Vec<Value> = Vec::new();
    for &block in &cfg.order {
        let data = &function[block];
        (0..).zip(&data.params).for_each(|(index, &param)| places[param] = Some((block, index)));
        pending.extend(data.insts.iter().filter(|&&value| function[value].op.has_effect()));
        pending.extend(data.terminator.operands());
    }
    let mut live = SecondaryMap::new();
    live.resize(function.values.len());
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut live[value], true) {
            continue;
        }
        pending.extend(&function[value].args);
        if let (Op::Param, Some((block, index))) = (function[value].op, places[value]) {
            pending.extend(function.incoming(cfg, block).map(|(_, edge)| edge.args[index as usize]));
        }
    }
    live
}
