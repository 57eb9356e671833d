//! Statements.

use super::Lowering;
use crate::compiler::ir::{Binary, Block, Condition};
use crate::compiler::opencl_c::tree::{ExprId, Label, Loop, Statement, StatementId};

impl Lowering<'_> {
    pub(super) fn statement(&mut self, id: StatementId) {
        match &self.tree.statements[id] {
            &Statement::Expr(expr) => drop(self.value(expr)),
            &Statement::Declare(local) => self.declare(local),
            Statement::Block(statements) => statements.iter().for_each(|&statement| self.statement(statement)),
            Statement::If { arms, otherwise } => self.if_statement(arms, *otherwise),
            Statement::Loop(repeated) => self.loop_statement(repeated),
            Statement::Switch { value, cases, default, body, exit } => {
                self.dispatch(*value, cases, *default);
                self.statement(*body);
                self.enter_label(*exit);
            }
            &Statement::Label(label) => self.enter_label(label),
            &Statement::Jump(label) => {
                let target = self.block(label);
                self.builder.jump(target);
                self.start_unreachable();
            }
            &Statement::Return(value) => self.return_statement(value),
        }
    }

    fn block(&mut self, label: Label) -> Block {
        *self.blocks.entry(label).or_insert_with(|| self.builder.new_block())
    }

    /// Falls through into a block.
    fn enter(&mut self, block: Block) {
        self.builder.jump(block);
        self.builder.switch_to(block);
    }

    fn enter_label(&mut self, label: Label) {
        let block = self.block(label);
        self.enter(block);
    }

    /// Gives what follows a jump somewhere to go.
    fn start_unreachable(&mut self) {
        let block = self.builder.new_block();
        self.builder.switch_to(block);
    }

    fn if_statement(&mut self, arms: &[(ExprId, StatementId)], otherwise: Option<StatementId>) {
        let join = self.builder.new_block();
        for (index, &(condition, body)) in arms.iter().enumerate() {
            let is_last = index + 1 == arms.len() && otherwise.is_none();
            let (then, next) = (self.builder.new_block(), if is_last { join } else { self.builder.new_block() });
            self.branch(condition, then, next);
            self.builder.switch_to(then);
            self.statement(body);
            self.builder.jump(join);
            self.builder.switch_to(next);
        }
        if let Some(otherwise) = otherwise {
            self.statement(otherwise);
            self.enter(join);
        }
    }

    fn loop_statement(&mut self, repeated: &Loop) {
        let (header, exit) = (self.builder.new_block(), self.block(repeated.exit));
        self.enter(header);
        if let Some(condition) = repeated.condition.filter(|_| repeated.tests_first) {
            let body = self.builder.new_block();
            self.branch(condition, body, exit);
            self.builder.switch_to(body);
        }
        self.statement(repeated.body);
        if self.blocks.contains_key(&repeated.next) {
            self.enter_label(repeated.next);
        }
        if let Some(step) = repeated.step {
            self.value(step);
        }
        match repeated.condition.filter(|_| !repeated.tests_first) {
            Some(condition) => self.branch(condition, header, exit),
            None => self.builder.jump(header),
        }
        self.builder.switch_to(exit);
    }

    fn dispatch(&mut self, value: ExprId, cases: &[(u64, u64, Label)], default: Label) {
        let (value, mut singles) = (self.scalar(value), Vec::new());
        for &(least, greatest, label) in cases {
            let target = self.block(label);
            if least == greatest {
                singles.push((least, target));
                continue;
            }
            let distance = self.builder.binary_imm(Binary::Sub, value, least as i64);
            let is_within = self.builder.compare_imm(Condition::ULe, distance, greatest.wrapping_sub(least) as i64);
            let next = self.builder.new_block();
            self.builder.branch(is_within, target, next);
            self.builder.switch_to(next);
        }
        let default = self.block(default);
        self.builder.switch(value, &singles, default);
        self.start_unreachable();
    }

    fn return_statement(&mut self, value: Option<ExprId>) {
        let mut values = value.map(|value| self.value(value)).unwrap_or_default();
        if let Some((address, value)) = self.result_address.zip(value) {
            self.copy(address, values.remove(0), self.tree.exprs[value].ty);
        }
        self.builder.ret(&values);
        self.start_unreachable();
    }
}
