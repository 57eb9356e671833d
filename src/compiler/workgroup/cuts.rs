//! Cuts a kernel into regions that hold no barrier, each with one entry block. Nothing is duplicated.
//!
//! A region starts after each barrier and wherever two regions meet. A branch that the whole group takes
//! together, and that decides which barriers it reaches, gets a region of its own, so that it runs once.

use cranelift_entity::SecondaryMap;

use super::divergence::Divergence;
use crate::compiler::ir::{Block, Cfg, Function, Loop, Op, Terminator};
use crate::compiler::optimize::Body;

pub struct Cuts {
    /// The kernel, with blocks split at the cuts and no barriers.
    pub body: Body,
    /// The first block of each region, in the graph's order.
    pub heads: Vec<Block>,
    pub region_of: SecondaryMap<Block, usize>,
    /// The block of the divergence analysis that each block came from.
    pub origins: SecondaryMap<Block, Block>,
}

pub fn cut(divergence: &Divergence) -> Cuts {
    let (cfg, mut function) = (&divergence.body.cfg, divergence.body.function.clone());
    let controls = barrier_branches(&divergence.body);
    let mut is_head = SecondaryMap::<Block, bool>::new();
    let mut origins = SecondaryMap::with_default(Function::ENTRY);
    let holds_barrier = |block: &Block| function[*block].insts.iter().any(|&value| function[value].op == Op::Barrier);
    let mut is_group_header = SecondaryMap::<Block, bool>::new();
    for (id, data) in &cfg.loops {
        is_group_header[data.header] = cfg.blocks_of(id).iter().any(holds_barrier);
    }
    is_head[Function::ENTRY] = true;
    for &block in &cfg.order {
        origins[block] = block;
        let terminator = &function[block].terminator;
        let is_group_branch = controls[block] && !divergence.visits[block].is_divergent;
        // What the group passes into a loop is stored once, apart from the work-items' own work.
        let ends_alone =
            is_group_branch || matches!(terminator, Terminator::Jump(edge) if is_group_header[edge.target]);
        terminator.successors().for_each(|next| is_head[next] |= is_group_branch);
        let mut positions = Vec::new();
        for value in std::mem::take(&mut function[block].insts) {
            match function[value].op {
                Op::Barrier => positions.push(function[block].insts.len()),
                _ => function[block].insts.push(value),
            }
        }
        positions.extend(ends_alone.then_some(function[block].insts.len()));
        positions.dedup();
        for &position in positions.iter().rev() {
            let rest = function.split_block(block, position);
            (is_head[rest], origins[rest]) = (true, block);
        }
    }

    let cfg = Cfg::new(&function);
    let (mut heads, mut region_of) = (Vec::new(), SecondaryMap::<Block, usize>::new());
    for &block in &cfg.order {
        let sources = cfg.predecessors(block);
        let starts = is_head[block]
            || match cfg.loop_headed_by(block) {
                Some(id) => cfg.blocks_of(id).iter().any(|&inner| is_head[inner]),
                None => sources.iter().any(|&from| region_of[from] != region_of[sources[0]]),
            };
        if starts {
            heads.push(block);
        }
        region_of[block] = match cfg.idom(block) {
            Some(idom) if !starts => region_of[idom],
            _ => heads.len() - 1,
        };
    }
    Cuts { body: Body { function, cfg }, heads, region_of, origins }
}

/// The branches that may pass a barrier before their two sides meet again.
fn barrier_branches(body: &Body) -> SecondaryMap<Block, bool> {
    let (function, cfg) = (&body.function, &body.cfg);
    let end = cfg.order.len();
    let mut barriers_before = vec![0; end + 1];
    for (position, &block) in cfg.order.iter().enumerate() {
        let here = function[block].insts.iter().any(|&value| function[value].op == Op::Barrier);
        barriers_before[position + 1] = barriers_before[position] + usize::from(here);
    }
    // Where the paths from each position first meet, if a back edge is taken to lead past its loop.
    let mut meets = vec![end; end + 1];
    let mut controls = SecondaryMap::new();
    for (position, &block) in cfg.order.iter().enumerate().rev() {
        let onward =
            function[block].terminator.successors().map(|next| cfg.position(next)).filter(|&next| next > position);
        let meet = onward.reduce(|mut a, mut b| {
            while a != b {
                let earlier = if a < b { &mut a } else { &mut b };
                *earlier = meets[*earlier];
            }
            a
        });
        meets[position] =
            meet.unwrap_or_else(|| cfg.innermost(block).and_then(|id| first_exit(body, id)).unwrap_or(end));
        let left = cfg.loops_around(block).take_while(|&id| cfg.loops[id].span.end <= meets[position]).last();
        let start = left.map_or(position + 1, |id| cfg.loops[id].span.start);
        controls[block] = !function[block].terminator.operands().is_empty()
            && barriers_before[meets[position]] > barriers_before[start];
    }
    controls
}

/// The position of the earliest block that a loop leaves to.
fn first_exit(body: &Body, id: Loop) -> Option<usize> {
    let targets = body.cfg.blocks_of(id).iter().flat_map(|&block| body.function[block].terminator.successors());
    targets.map(|next| body.cfg.position(next)).filter(|&next| next >= body.cfg.loops[id].span.end).min()
}
