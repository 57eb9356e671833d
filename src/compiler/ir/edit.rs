//! Changes to a function in place, for passes that move or duplicate blocks.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::FxHashMap;

use super::{Block, Builder, Cfg, Edge, Function, Op, Terminator, Type, Value, Values, Variable};

/// Values that stand for others.
#[derive(Default)]
pub struct Substitution(SecondaryMap<Value, PackedOption<Value>>);

impl Substitution {
    pub fn insert(&mut self, old: Value, new: Value) {
        self.0[old] = self.resolve(new).into();
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(next) = self.0[value].expand() {
            value = next;
        }
        value
    }

    pub fn replaces(&self, value: Value) -> bool {
        self.0[value].is_some()
    }

    /// Changes every use, and drops the instructions that were replaced.
    pub fn apply(&self, function: &mut Function, blocks: &[Block]) {
        for &block in blocks {
            function[block].insts.retain(|&value| !self.replaces(value));
            function.map_uses(block, |value| self.resolve(value));
        }
    }
}

impl Function {
    pub fn map_uses(&mut self, block: Block, mut map: impl FnMut(Value) -> Value) {
        for &value in &self.blocks[block].insts {
            self.values[value].args.iter_mut().for_each(|arg| *arg = map(*arg));
        }
        self[block].terminator.map_uses(map);
    }

    /// Every value that a block uses, once for each use.
    pub fn uses(&self, block: Block) -> impl Iterator<Item = Value> + '_ {
        let data = &self[block];
        data.insts.iter().flat_map(|&value| self[value].args.iter().copied()).chain(data.terminator.uses())
    }

    /// Whether anything uses each value.
    pub fn used_values(&self, cfg: &Cfg) -> SecondaryMap<Value, bool> {
        let mut used = SecondaryMap::with_capacity(self.values.len());
        cfg.order.iter().flat_map(|&block| self.uses(block)).for_each(|value| used[value] = true);
        used
    }

    pub fn insts<'a>(&'a self, blocks: &'a [Block]) -> impl Iterator<Item = Value> + 'a {
        blocks.iter().flat_map(|&block| &self[block].insts).copied()
    }

    /// The block that defines each value. Constants belong to the entry.
    pub fn homes(&self, cfg: &Cfg) -> SecondaryMap<Value, Block> {
        let mut homes = SecondaryMap::with_default(Function::ENTRY);
        homes.resize(self.values.len());
        for &block in &cfg.order {
            self[block].params.iter().chain(&self[block].insts).for_each(|&value| homes[value] = block);
        }
        homes
    }

    /// The edges into a block, each with the block that it leaves.
    pub fn incoming<'a>(&'a self, cfg: &'a Cfg, block: Block) -> impl Iterator<Item = (Block, &'a Edge)> {
        let sources = cfg.predecessors(block);
        sources.iter().enumerate().map(move |(index, &from)| {
            let edges = self[from].terminator.edges();
            // A block with two edges to this one is listed twice, though not always side by side.
            let is_second = edges.len() == 2 && edges[0].target == edges[1].target && sources[..index].contains(&from);
            (from, if is_second || edges[0].target != block { &edges[1] } else { &edges[0] })
        })
    }

    /// Runs a builder on this function, at the end of a block.
    pub fn build<T>(&mut self, block: Block, work: impl FnOnce(&mut Builder) -> T) -> T {
        let placeholder = Function::new(self.name.clone(), &[], &[]);
        let mut builder = Builder::new(std::mem::replace(self, placeholder));
        builder.switch_to(block);
        let result = work(&mut builder);
        *self = builder.finish();
        result
    }

    pub fn append(&mut self, block: Block, op: Op, ty: Type, args: &[Value]) -> Value {
        let value = self.new_value(op, ty, args);
        self[block].insts.push(value);
        value
    }

    /// Puts a new, empty block on an edge.
    pub fn split_edge(&mut self, from: Block, index: usize) -> Block {
        let middle = self.new_block();
        let edge = std::mem::replace(&mut self[from].terminator.edges_mut()[index], middle.into());
        self[middle].terminator = Terminator::Jump(edge);
        middle
    }

    /// Moves a block's instructions from `position` on, and its terminator, to a new block that it jumps to.
    pub fn split_block(&mut self, block: Block, position: usize) -> Block {
        let rest = self.new_block();
        self[rest].insts = self[block].insts.split_off(position);
        self[rest].terminator = std::mem::replace(&mut self[block].terminator, Terminator::Jump(rest.into()));
        rest
    }

    /// Makes a block that only passes its parameters on to `target`, and sends the edges from `sources` to it.
    pub fn funnel(&mut self, sources: &[Block], target: Block) -> Block {
        let funnel = self.new_block();
        let args =
            self[target].params.clone().into_iter().map(|param| self.add_param(funnel, self.ty(param))).collect();
        self[funnel].terminator = Terminator::Jump(Edge { target, args });
        sources.iter().for_each(|&from| self.retarget(from, target, funnel));
        funnel
    }

    pub fn retarget(&mut self, from: Block, old: Block, new: Block) {
        self[from]
            .terminator
            .edges_mut()
            .iter_mut()
            .filter(|edge| edge.target == old)
            .for_each(|edge| edge.target = new);
    }

    /// Duplicates blocks, which are listed with definitions before uses. Edges among them lead to the copies.
    pub fn clone_blocks(&mut self, blocks: &[Block]) -> Clones {
        let mut clones = Clones::default();
        for &block in blocks {
            clones.blocks.insert(block, self.new_block());
        }
        for &block in blocks {
            let mut data = self[block].clone();
            for value in data.params.iter_mut().chain(&mut data.insts) {
                let args: Values = self[*value].args.iter().map(|&arg| clones.value(arg)).collect();
                let copy = self.new_value(self[*value].op, self.ty(*value), &args);
                if let Some(note) = self.notes[*value].clone() {
                    self.notes[copy] = Some(note);
                }
                clones.values.insert(std::mem::replace(value, copy), copy);
            }
            data.terminator.map_uses(|value| clones.value(value));
            data.terminator.edges_mut().iter_mut().for_each(|edge| edge.target = clones.block(edge.target));
            self[clones.block(block)] = data;
        }
        clones
    }

    /// Passes a value through a variable to each block of which `is_far(definition's block, block)` holds,
    /// so that its definition need not dominate them any more. Gives each such value and its variable.
    pub fn demote(&mut self, cfg: &Cfg, is_far: impl Fn(Block, Block) -> bool) -> Vec<(Value, Variable)> {
        let homes = self.homes(cfg);
        let mut variables = FxHashMap::<Value, Variable>::default();
        let mut demoted = Vec::new();
        for &block in &cfg.order {
            let mut far: Vec<Value> = self
                .uses(block)
                .filter(|&value| !self[value].op.is_constant() && is_far(homes[value], block))
                .collect();
            far.sort_unstable();
            far.dedup();
            let mut reads = Vec::new();
            for &value in &far {
                let ty = self.ty(value);
                let variable = *variables.entry(value).or_insert_with(|| {
                    demoted.push((value, self.variables.next_key()));
                    self.variables.push(ty)
                });
                reads.push(self.new_value(Op::Get(variable), ty, &[]));
            }
            if !far.is_empty() {
                self.map_uses(block, |value| far.binary_search(&value).map_or(value, |index| reads[index]));
                self[block].insts.splice(0..0, reads);
            }
        }
        for &(value, variable) in &demoted {
            self.append(homes[value], Op::Set(variable), Type::VOID, &[value]);
        }
        demoted
    }
}

/// What [`Function::clone_blocks`] made. Whatever was not duplicated stands for itself.
#[derive(Default)]
pub struct Clones {
    blocks: FxHashMap<Block, Block>,
    values: FxHashMap<Value, Value>,
}

impl Clones {
    pub fn block(&self, block: Block) -> Block {
        self.blocks.get(&block).copied().unwrap_or(block)
    }

    pub fn value(&self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or(value)
    }
}
