//! Splits a loop whose running values do not fit the registers into several, each with some of them.
//!
//! Kernels written for a GPU keep dozens of independent sums in one loop. If it only reads memory, it can
//! be run once for each batch of sums. Each copy is whole, and what it is not asked for is swept away.

use cranelift_entity::SecondaryMap;

use super::Setting;
use super::shapes::{Shapes, Tile};
use crate::compiler::ir::{Block, Cfg, Edge, Function, Loop, Terminator, Value};
use crate::compiler::optimize::Body;
use crate::compiler::optimize::loops::Parts;

/// The registers that a trip needs for what it loads.
const SPARE_REGISTERS: u32 = 4;
/// The copies together may do this many times the work of the loop.
const MAX_REPETITION: f32 = 1.45;

/// A set of a header's parameters.
type Params = u128;

struct Distribution {
    id: Loop,
    /// For each value of the loop, the first batch that computes it.
    batch_of: SecondaryMap<Value, u8>,
    batches: usize,
}

pub fn distribute_loops(mut body: Body, setting: &Setting) -> Body {
    let budget = setting.generator.vector_registers() - SPARE_REGISTERS;
    let is_crowded = |id: &Loop| {
        body.cfg.loops[*id].is_innermost && 2 * body.function[body.cfg.loops[*id].header].params.len() > budget as usize
    };
    let crowded: Vec<Loop> = body.cfg.loops.keys().filter(is_crowded).collect();
    if crowded.is_empty() {
        return body;
    }
    let shapes = Shapes::new(&body, Tile { lanes: 8, rows: 1 }, [0, 1], 1);
    let chosen: Vec<Distribution> = crowded.into_iter().filter_map(|id| consider(&body, id, &shapes, budget)).collect();
    if chosen.is_empty() {
        return body;
    }
    let mut owner = SecondaryMap::<Block, Option<Loop>>::new();
    chosen
        .iter()
        .for_each(|chosen| body.cfg.blocks_of(chosen.id).iter().for_each(|&block| owner[block] = Some(chosen.id)));
    for chosen in &chosen {
        // What the exit's edge carries leaves through variables too.
        let exit = Parts::new(&body.function, &body.cfg, chosen.id).exits().next().expect("it has one exit");
        body.function.split_edge(exit.0, exit.1);
    }
    body.function.demote(&Cfg::new(&body.function), |home, user| owner[home].is_some() && owner[home] != owner[user]);
    chosen.iter().for_each(|chosen| copy_for_batches(&mut body, chosen));
    Body::new(body.function).simplified().with_canonical_loops()
}

fn consider(body: &Body, id: Loop, shapes: &Shapes, budget: u32) -> Option<Distribution> {
    let (function, parts) = (&body.function, Parts::new(&body.function, &body.cfg, id));
    let params = &function[parts.header].params;
    if params.len() > Params::BITS as usize
        || parts.exits().count() != 1
        || parts.holds(|op| !op.is_pure() && (op.has_effect() || op.access().is_none()))
    {
        return None;
    }
    let sources = find_sources(body, &parts);
    let closed = |mut set: Params| loop {
        let next = (0..params.len())
            .filter(|index| set >> index & 1 == 1)
            .fold(set, |all, index| all | sources[parts.back.args[index]]);
        if std::mem::replace(&mut set, next) == next {
            return set;
        }
    };
    let is_vector = |index: usize| shapes.get(params[index]).lane.is_none() || function.ty(params[index]).is_float();
    let registers = |set: Params| {
        (0..params.len())
            .filter(|&index| set >> index & 1 == 1 && is_vector(index))
            .map(|index| function.ty(params[index]).bits().div_ceil(32))
            .sum::<u32>()
    };
    let tests = parts.blocks().iter().flat_map(|&block| function[block].terminator.operands());
    let shared = closed(tests.fold(0, |all, &test| all | sources[test]));
    let total = registers(!shared);
    let room = budget.checked_sub(registers(shared))?.max(1);
    let fill = match total.div_ceil(total.div_ceil(room).max(1)) {
        // With no loads to repeat, the fullest batches hide the most latency, if there are enough to outweigh the last.
        _ if total > 4 * room && !parts.holds(|op| op.access().is_some()) => room,
        // Rows of a tile of sums come in powers of two, and a batch of whole rows repeats the fewest loads.
        even if total.is_power_of_two() => 1 << even.ilog2(),
        even => even,
    };

    let mut batches: Vec<Params> = Vec::new();
    for index in 0..params.len() {
        let needed = closed(1 << index) | shared;
        if batches.iter().any(|&batch| needed & !batch == 0) {
            continue;
        }
        match batches.last_mut() {
            Some(batch) if registers((*batch | needed) & !shared) <= fill => *batch |= needed,
            _ => batches.push(needed),
        }
    }
    if total <= budget + 2 || batches.len() < 2 || batches.iter().any(|&batch| registers(batch) > budget + 2) {
        return None;
    }
    let mut batch_of = SecondaryMap::new();
    for &block in parts.blocks() {
        for &value in function[block].params.iter().chain(&function[block].insts) {
            batch_of[value] = batches.iter().position(|&batch| sources[value] & !batch == 0)? as u8;
        }
    }
    let work: usize = batches.iter().map(|&batch| count_needed(function, &parts, shapes, batch)).sum();
    (work as f32 <= MAX_REPETITION * count_needed(function, &parts, shapes, !0) as f32).then_some(Distribution {
        id,
        batch_of,
        batches: batches.len(),
    })
}

/// The parameters that each value of a trip is computed from.
fn find_sources(body: &Body, parts: &Parts) -> SecondaryMap<Value, Params> {
    let (function, mut sources) = (&body.function, SecondaryMap::<Value, Params>::new());
    for &block in parts.blocks() {
        for (index, &param) in function[block].params.iter().enumerate() {
            let passed = function.incoming(&body.cfg, block).fold(0, |all, (_, edge)| all | sources[edge.args[index]]);
            sources[param] = if block == parts.header { 1 << index } else { passed };
        }
        for &value in &function[block].insts {
            sources[value] = function[value].args.iter().fold(0, |all, &arg| all | sources[arg]);
        }
    }
    sources
}

/// The vector work that a trip needs for the next values of a batch. A gather counts for many.
fn count_needed(function: &Function, parts: &Parts, shapes: &Shapes, batch: Params) -> usize {
    let mut is_needed = SecondaryMap::<Value, bool>::new();
    parts.back.args.iter().enumerate().for_each(|(index, &next)| is_needed[next] |= batch >> index & 1 == 1);
    let mut count = 0;
    for &block in parts.blocks().iter().rev() {
        for Edge { target, args } in
            function[block].terminator.edges().iter().filter(|edge| edge.target != parts.header)
        {
            function[*target].params.iter().zip(args).for_each(|(&param, &arg)| is_needed[arg] |= is_needed[param]);
        }
        for &value in function[block].insts.iter().rev() {
            if is_needed[value] {
                let stride = function[value].op.access().map(|_| shapes.get(function[value].args[0]).lane);
                count += match stride {
                    None => usize::from(shapes.get(value).lane.is_none()),
                    Some(Some(-8..=8)) => 1,
                    Some(_) => 10,
                };
                function[value].args.iter().for_each(|&arg| is_needed[arg] = true);
            }
        }
    }
    count
}

/// The loop itself is the last copy. Each sets the variables of its own batch only.
fn copy_for_batches(body: &mut Body, chosen: &Distribution) {
    let (function, blocks) = (&mut body.function, body.cfg.blocks_of(chosen.id));
    let header = blocks[0];
    let preheader = body.cfg.idom(header).expect("a loop has a preheader");
    let mut entry = function[preheader].terminator.edges()[0].clone();
    for batch in 0..chosen.batches {
        let clones = function.clone_blocks(if batch + 1 < chosen.batches { blocks } else { &[] });
        for &block in blocks {
            let is_kept = |value: Value| {
                !function[value].op.has_effect() || usize::from(chosen.batch_of[function[value].args[0]]) == batch
            };
            let kept = function[block]
                .insts
                .iter()
                .filter(|&&value| is_kept(value))
                .map(|&value| clones.value(value))
                .collect();
            function[clones.block(block)].insts = kept;
            for index in 0..function[block].terminator.edges().len() {
                let is_exit = !blocks.contains(&function[block].terminator.edges()[index].target);
                if is_exit && clones.block(block) != block {
                    function[clones.block(block)].terminator.edges_mut()[index] = entry.clone();
                }
            }
        }
        if batch + 1 < chosen.batches {
            entry.target = clones.block(header);
        }
    }
    function[preheader].terminator = Terminator::Jump(entry);
}
