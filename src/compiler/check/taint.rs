//! Gives each value a *taint*: zero, or the number of a read of unwritten local memory that it depends on.
//!
//! Scans read past their data and throw the sums away, so such a read is a fault only once its value matters.
//! What is set under a branch depends on the condition too, until the branch's paths meet again.

use cranelift_entity::SecondaryMap;

use crate::compiler::ir::{Binary, Block, Builder, Condition, Function, Op, SubGroup, Terminator, Type, Value};
use crate::compiler::optimize::Body;

pub const TAINT: Type = Type::I32;

/// The default taints nothing.
#[derive(Default)]
pub struct Taints {
    values: SecondaryMap<Value, Option<Value>>,
    /// That of the conditions that lead to each block.
    blocks: SecondaryMap<Block, Option<Value>>,
}

impl Taints {
    /// Adds the instructions and block parameters. After each load comes an `Op::Get` that stands for its taint.
    pub fn new(body: Body) -> (Body, Taints) {
        let (cfg, mut b, mut taints) = (body.cfg, Builder::new(body.function), Taints::default());
        let (loaded, clean) = (b.new_variable(TAINT), b.constant(TAINT, 0));
        let mut exits = SecondaryMap::<Block, Option<Value>>::new();
        for &block in &cfg.order {
            taints.blocks[block] = match cfg.predecessors(block) {
                &[only] => exits[only],
                _ => cfg.idom(block).and_then(|idom| taints.blocks[idom]),
            };
            for param in b[block].params.clone() {
                taints.values[param] = Some(b.add_param(block, TAINT));
            }
            b.switch_to(block);
            for value in std::mem::take(&mut b[block].insts) {
                b[block].insts.push(value);
                let is_load = matches!(b[value].op, Op::Load(_));
                taints.values[value] = Some(if is_load { b.get(loaded) } else { taints.derive(&mut b, value) });
            }
            let mut terminator = std::mem::take(&mut b[block].terminator);
            let mut exit = taints.blocks[block].unwrap_or(clean);
            if let Terminator::Branch(condition, _) = terminator {
                exit = taints.with(&mut b, exit, &[condition]);
            }
            for edge in terminator.edges_mut() {
                for arg in edge.args.clone() {
                    edge.args.push(taints.with(&mut b, exit, &[arg]));
                }
            }
            (b[block].terminator, exits[block]) = (terminator, Some(exit));
        }
        (Body { function: b.finish(), cfg }, taints)
    }

    /// The taints of these values, and of the way to this block.
    pub fn of(&self, values: &[Value], block: Option<Block>) -> impl Iterator<Item = Value> {
        values.iter().filter_map(|&value| self.values[value]).chain(block.and_then(|block| self.blocks[block]))
    }

    fn with(&self, b: &mut Builder, taint: Value, values: &[Value]) -> Value {
        self.of(values, None).fold(taint, |all, next| b.binary(Binary::UMax, all, next))
    }

    fn own(&self, function: &mut Function, value: Value) -> Value {
        self.values[value].unwrap_or_else(|| function.constant(TAINT, 0))
    }

    fn derive(&self, b: &mut Builder, value: Value) -> Value {
        let (args, clean) = (b[value].args.clone(), b.constant(TAINT, 0));
        match b[value].op {
            Op::Select => {
                let [then, otherwise] = [args[1], args[2]].map(|side| self.own(b, side));
                let chosen = b.select(args[0], then, otherwise);
                self.with(b, chosen, &args[..1])
            }
            // A mask discards a value as a select does.
            Op::Binary(op @ (Binary::And | Binary::Or | Binary::Mul), _) => {
                let both = self.with(b, clean, &args);
                args.iter().fold(both, |taint, &arg| {
                    let (decides, own) = (decides(b, op, arg), self.own(b, arg));
                    let least = b.binary(Binary::UMin, own, taint);
                    b.select(decides, least, taint)
                })
            }
            Op::SubGroup(SubGroup::Barrier) => clean,
            Op::SubGroup(operation) => {
                let (operation, second) = match operation {
                    SubGroup::Shuffle => (operation, args[1]),
                    SubGroup::Reduce(_, cluster) => (SubGroup::Reduce(Binary::UMax, cluster), clean),
                    SubGroup::InclusiveScan(_) => (SubGroup::InclusiveScan(Binary::UMax), clean),
                    SubGroup::ExclusiveScan(_) => (SubGroup::ExclusiveScan(Binary::UMax), clean),
                    SubGroup::Ballot | SubGroup::Barrier => (SubGroup::Reduce(Binary::UMax, 0), clean),
                };
                let own = self.own(b, args[0]);
                let others = b.emit(Op::SubGroup(operation), TAINT, &[own, second]);
                self.with(b, others, &args[1..])
            }
            _ => self.with(b, clean, &args),
        }
    }
}

/// Whether this operand alone fixes the result.
fn decides(b: &mut Builder, op: Binary, operand: Value) -> Value {
    match (b.ty(operand).is_bool(), op) {
        (true, Binary::Or) => operand,
        (true, _) => b.not(operand),
        (false, _) => b.compare_imm(Condition::Eq, operand, if op == Binary::Or { -1 } else { 0 }),
    }
}
