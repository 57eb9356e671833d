//! Replaces divergent branches with masks, in the order that [`Divergence`] found.
//!
//! The result is still scalar code, whose branches all work-items agree on. It promises the widener
//! that an instruction with a mask runs only when some work-item's mask is true.

use cranelift_entity::SecondaryMap;

use super::divergence::Divergence;
use crate::compiler::ir::{Binary, Block, Builder, Edge, Function, Op, SubGroup, Terminator, Type, Value, Variable};
use crate::compiler::optimize::Body;

/// Up to this many pure instructions cost less to run for no work-item than to jump over.
const MAX_UNSKIPPED: usize = 14;

/// Where a loop's test is `a && b` and the work-items agree on one half, makes that half a branch of its own.
pub fn split_mixed_exits(divergence: &Divergence) -> Option<Body> {
    let (source, cfg, mut split) = (&divergence.body.function, &divergence.body.cfg, None);
    for &block in cfg.order.iter().filter(|&&block| divergence.visits[block].is_divergent) {
        let Terminator::Branch(test, edges) = &source[block].terminator else { continue };
        let is_exit = cfg.innermost(block).is_some_and(|id| !cfg.contains(id, edges[1].target));
        let Some((a, b)) = source.as_binary(*test, Binary::And).filter(|_| is_exit) else { continue };
        let Some([agreed, own]) =
            [[a, b], [b, a]].into_iter().find(|&[agreed, _]| !divergence.varies_at(agreed, block))
        else {
            continue;
        };
        let function = split.get_or_insert_with(|| source.clone());
        let rest = function.new_block();
        function[rest].terminator = Terminator::Branch(own, edges.clone());
        function[block].terminator = Terminator::Branch(agreed, [rest.into(), edges[1].clone()]);
    }
    split.map(|function| Body::new(function).with_canonical_loops())
}

pub fn linearise(divergence: &Divergence) -> Body {
    let cfg = &divergence.body.cfg;
    let mut function = divergence.body.function.clone();
    let mut pass = Linearise {
        divergence,
        masks: SecondaryMap::new(),
        arrivals: SecondaryMap::new(),
        params: SecondaryMap::new(),
        resets: SecondaryMap::new(),
        captured: SecondaryMap::new(),
        weights: SecondaryMap::new(),
    };
    pass.weigh_subtrees();
    // A user that has left only loops that all leave together must not get a value that differs among them.
    for is_divergent in [true, false] {
        pass.capture_loop_results(&mut function, is_divergent);
    }
    pass.make_variables(&mut function);
    let mut b = Builder::new(function);
    for &block in &cfg.order {
        pass.mask_block(&mut b, block);
    }
    Body::new(b.finish()).folded().hoisted()
}

struct Linearise<'a> {
    divergence: &'a Divergence,
    masks: SecondaryMap<Block, Option<Value>>,
    /// For a block that does not reconverge, the work-items that have reached it.
    arrivals: SecondaryMap<Block, Option<Variable>>,
    params: SecondaryMap<Block, Vec<Variable>>,
    /// What to set at the end of a block, before any edge that adds to those variables.
    resets: SecondaryMap<Block, Vec<(Variable, Value)>>,
    /// The variables that must keep each work-item's last value from a divergent loop.
    captured: SecondaryMap<Variable, bool>,
    /// The cost of running a block and all that it dominates needlessly.
    weights: SecondaryMap<Block, usize>,
}

impl Linearise<'_> {
    fn weigh_subtrees(&mut self) {
        let Body { function, cfg } = &self.divergence.body;
        for &block in cfg.order.iter().rev() {
            let insts = &function[block].insts;
            let must_skip = function[block].cold
                || cfg.loop_headed_by(block).is_some()
                || insts.iter().any(|&value| !function[value].op.is_pure());
            self.weights[block] += insts.len() + if must_skip { MAX_UNSKIPPED + 1 } else { 0 };
            if let Some(idom) = cfg.idom(block) {
                self.weights[idom] += self.weights[block];
            }
        }
    }

    /// A loop's blocks no longer dominate its exits, so values leave it through variables.
    fn capture_loop_results(&mut self, function: &mut Function, is_divergent: bool) {
        let (divergence, cfg) = (self.divergence, &self.divergence.body.cfg);
        if cfg.loops.keys().all(|id| divergence.divergent_loops[id] != is_divergent) {
            return;
        }
        let homes = function.homes(cfg);
        let mut last_users = SecondaryMap::<Value, Block>::with_default(Function::ENTRY);
        for &block in &cfg.order {
            function.uses(block).for_each(|value| last_users[value] = block);
        }
        let leaves_loop = |home: Block, user: Block| {
            cfg.innermost(home).is_some_and(|id| !cfg.contains(id, user))
                && divergence.leaves_divergent_loop(home, user) == is_divergent
        };
        for (value, variable) in function.demote(cfg, leaves_loop) {
            let (home, user) = (homes[value], last_users[value]);
            self.captured[variable] = is_divergent;
            self.resets[divergence.outside_loops(home, user)].push((variable, function.undef(function.ty(value))));
        }
    }

    fn make_variables(&mut self, function: &mut Function) {
        let divergence = self.divergence;
        for &block in &divergence.body.cfg.order[1..] {
            // A latch may be reached without the block that dominated it, but never without its header.
            let cfg = &divergence.body.cfg;
            let header =
                function[block].terminator.successors().find(|&next| cfg.position(next) <= cfg.position(block));
            let anchor = header.unwrap_or(divergence.anchor(block));
            for param in std::mem::take(&mut function[block].params).into_iter().rev() {
                let variable = function.variables.push(function.ty(param));
                function[param].op = Op::Get(variable);
                function[block].insts.insert(0, param);
                self.params[block].insert(0, variable);
                self.resets[anchor].push((variable, function.undef(function.ty(param))));
            }
            if !divergence.visits[block].reconverges {
                let arrivals = function.variables.push(Type::BOOL);
                self.arrivals[block] = Some(arrivals);
                self.resets[anchor].push((arrivals, function.constant(Type::BOOL, 0)));
            }
        }
    }

    fn mask_block(&mut self, b: &mut Builder, block: Block) {
        let (divergence, visit) = (self.divergence, &self.divergence.visits[block]);
        let insts = std::mem::take(&mut b[block].insts);
        let terminator = std::mem::take(&mut b[block].terminator);
        b.switch_to(block);
        let mask = match self.arrivals[block] {
            Some(arrivals) => b.get(arrivals),
            None => self.masks[divergence.anchor(block)].unwrap_or_else(|| b.bool(true)),
        };
        self.masks[block] = Some(mask);
        if let Some(skip) = visit.skip.filter(|_| self.weights[block] > MAX_UNSKIPPED) {
            let (any, rest) = (b.emit(Op::AnyItem, Type::BOOL, &[mask]), b.new_block());
            b.branch(any, rest, skip);
            b[rest].cold = std::mem::take(&mut b[block].cold);
            b.switch_to(rest);
        }
        for value in insts {
            self.mask_inst(b, value, mask);
        }
        self.resets[block].iter().for_each(|&(variable, value)| b.set(variable, value));

        let cfg = &divergence.body.cfg;
        let next = |index: usize| visit.next[index].expect("an edge leads on");
        match terminator {
            Terminator::Jump(edge) if cfg.position(edge.target) <= cfg.position(block) => {
                self.params[edge.target].iter().zip(&edge.args).for_each(|(&variable, &arg)| b.set(variable, arg));
                if let (Some(arrivals), Some(exit)) = (self.arrivals[edge.target], visit.next[0]) {
                    b.set(arrivals, mask);
                    let any = b.emit(Op::AnyItem, Type::BOOL, &[mask]);
                    b.branch(any, edge.target, exit);
                } else {
                    b.jump(edge.target);
                }
            }
            Terminator::Jump(edge) => {
                self.take_edge(b, &edge, mask, visit.joins[0]);
                b.jump(next(0));
            }
            Terminator::Branch(condition, edges) if visit.is_divergent => {
                let sides = [condition, b.not(condition)].map(|side| b.binary(Binary::And, mask, side));
                (0..2).for_each(|index| self.take_edge(b, &edges[index], sides[index], visit.joins[index]));
                b.jump(next(0));
            }
            Terminator::Branch(condition, edges) => {
                let sides = [b.new_block(), b.new_block()];
                b.branch(condition, sides[0], sides[1]);
                for index in 0..2 {
                    b.switch_to(sides[index]);
                    self.take_edge(b, &edges[index], mask, visit.joins[index]);
                    b.jump(next(index));
                }
            }
            end => b.terminate(visit.next[0].map_or(end, |next| Terminator::Jump(next.into()))),
        }
    }

    fn mask_inst(&self, b: &mut Builder, value: Value, mask: Value) {
        let (op, args) = (b[value].op, b[value].args.clone());
        match op {
            _ if b.bits(mask) == Some(1) => {}
            Op::Set(variable) if self.captured[variable] => return blend(b, variable, mask, args[0]),
            Op::SubGroup(SubGroup::Ballot) => b[value].args[0] = b.binary(Binary::And, args[0], mask),
            Op::SubGroup(SubGroup::Barrier | SubGroup::Shuffle) => {}
            Op::SubGroup(_) => b[value].args[0] = b.select(mask, args[0], args[1]),
            _ if op.mask_position().is_some() => b[value].args.push(mask),
            _ => {}
        }
        let block = b.block();
        b[block].insts.push(value);
    }

    fn take_edge(&self, b: &mut Builder, edge: &Edge, mask: Value, joins: bool) {
        for (&variable, &arg) in self.params[edge.target].iter().zip(&edge.args) {
            if joins { blend(b, variable, mask, arg) } else { b.set(variable, arg) }
        }
        if let Some(arrivals) = self.arrivals[edge.target] {
            let earlier = if joins { b.get(arrivals) } else { b.bool(false) };
            let all = b.binary(Binary::Or, earlier, mask);
            b.set(arrivals, all);
        }
    }
}

fn blend(b: &mut Builder, variable: Variable, mask: Value, value: Value) {
    let earlier = b.get(variable);
    let blended = b.select(mask, value, earlier);
    b.set(variable, blended);
}
