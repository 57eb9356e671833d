//! Statements.

use std::collections::BTreeMap;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Keyword, Meaning, Parser};
use crate::compiler::builtins::Number;
use crate::compiler::opencl_c::constant;
use crate::compiler::opencl_c::diagnostics::{Checked, Reported};
use crate::compiler::opencl_c::token::{Kind, Symbol};
use crate::compiler::opencl_c::tree::{At, ExprId, ExprKind, FunctionId, Label, Loop, Statement, StatementId};
use crate::compiler::opencl_c::types::{self, Type};

/// What is known while a function's body is read.
pub struct FunctionState {
    pub name: At,
    pub is_kernel: bool,
    pub callees: Vec<FunctionId>,
    result: Type,
    label_count: usize,
    named_labels: FxHashMap<Symbol, NamedLabel>,
    /// The name after each `goto`.
    gotos: Vec<At>,
    /// The first and last token of each statement expression, which no jump may enter.
    enclosures: Vec<(At, At)>,
    enclosure: Option<usize>,
    exit: Option<Label>,
    next: Option<Label>,
    switch: Option<Switch>,
}

struct NamedLabel {
    label: Label,
    /// Where it stands, and in which statement expression.
    definition: Option<(At, Option<usize>)>,
}

struct Switch {
    number: Number,
    /// By least value: the greatest value and the label.
    cases: BTreeMap<i128, (i128, Label)>,
    default: Option<Label>,
}

impl FunctionState {
    pub fn new(name: At, result: Type, is_kernel: bool) -> FunctionState {
        FunctionState {
            name,
            is_kernel,
            callees: Vec::new(),
            result,
            label_count: 0,
            named_labels: FxHashMap::default(),
            gotos: Vec::new(),
            enclosures: Vec::new(),
            enclosure: None,
            exit: None,
            next: None,
            switch: None,
        }
    }

    pub fn is_in_switch(&self) -> bool {
        self.switch.is_some()
    }

    fn new_label(&mut self) -> Label {
        self.label_count += 1;
        Label::new(self.label_count - 1)
    }

    fn named_label(&mut self, name: Symbol) -> &mut NamedLabel {
        let label = self.new_label();
        self.named_labels.entry(name).or_insert(NamedLabel { label, definition: None })
    }
}

impl Parser<'_, '_> {
    fn state(&mut self) -> &mut FunctionState {
        self.function.as_mut().expect("statements are read only in a function")
    }

    fn add(&mut self, statement: Statement) -> StatementId {
        self.tree.statements.push(statement)
    }

    pub(super) fn block(&mut self, statements: Vec<StatementId>) -> StatementId {
        if let [only] = statements[..] { only } else { self.add(Statement::Block(statements)) }
    }

    /// Leaves a function's body. Gives what it calls, and whether it has labels.
    pub(super) fn finish_body(&mut self) -> (Vec<FunctionId>, bool) {
        let mut state = self.function.take().expect("a body is being read");
        for &goto in &state.gotos {
            match state.named_labels[&self.symbol(goto)].definition {
                None => self.complain(goto, format!("use of undeclared label '{}'", self.text(goto))),
                Some((_, Some(index))) if !(state.enclosures[index].0..state.enclosures[index].1).contains(&goto) => {
                    self.complain(goto, "cannot jump into a statement expression");
                }
                Some(_) => {}
            }
        }
        state.callees.sort_unstable();
        state.callees.dedup();
        (state.callees, !state.named_labels.is_empty())
    }

    /// Reads from after a `{` to its `}`.
    pub(super) fn rest_of_block(&mut self) -> Checked<Vec<StatementId>> {
        let (outer_may_fuse, mut statements) = (self.may_fuse, Vec::new());
        while self.peek() != Kind::CloseBrace {
            if self.is_finished() {
                return self.expected("'}'");
            }
            self.recovering(|this| this.block_item(&mut statements));
        }
        self.obey_pragmas();
        self.may_fuse = outer_may_fuse;
        self.advance();
        Ok(statements)
    }

    /// Reads the inside of `({ .. })`.
    pub(super) fn statement_expression(&mut self) -> Checked<ExprId> {
        let at = self.advance();
        let Some(state) = &mut self.function else {
            return self.fail(at, "a statement expression must be in a function");
        };
        let index = state.enclosures.len();
        state.enclosures.push((at, At::MAX));
        let outer = (state.enclosure.replace(index), state.switch.take());
        let result = self.enclosing(|this| {
            let mut statements = this.in_scope(Self::rest_of_block)?;
            let ends_in_brace = this.token(this.cursor - 2).kind == Kind::CloseBrace;
            let value = match statements.last().map(|&last| &this.tree.statements[last]) {
                Some(&Statement::Expr(value)) if !ends_in_brace => statements.pop().map(|_| value),
                _ => None,
            };
            let (block, ty) = (this.block(statements), value.map_or(Type::VOID, |value| this.ty(value)));
            this.node(ExprKind::Statements(block, value), ty, at)
        });
        let end = self.cursor;
        let state = self.state();
        (state.enclosures[index].1, (state.enclosure, state.switch)) = (end, outer);
        result
    }

    fn block_item(&mut self, into: &mut Vec<StatementId>) -> Checked<()> {
        if self.labels(into)? && self.peek() == Kind::CloseBrace {
            return Ok(());
        }
        if self.starts_declaration()? {
            return self.declaration(into);
        }
        into.push(self.nested(Self::unlabelled_statement)?);
        Ok(())
    }

    fn starts_declaration(&mut self) -> Checked<bool> {
        let start = self.cursor;
        while self.eat_keyword(Keyword::Extension) {}
        while self.eat_keyword(Keyword::Attribute) {
            self.skip_parenthesized()?;
        }
        let is_unknown_type = matches!(self.meaning(self.cursor), Meaning::Unknown | Meaning::Excused)
            && [self.peek(), self.token(self.cursor + 1).kind] == [Kind::Identifier; 2];
        let answer = self.starts_type(self.cursor) || self.keyword() == Some(Keyword::StaticAssert) || is_unknown_type;
        self.cursor = start;
        Ok(answer && self.text(start) != "asm")
    }

    /// Reads any labels, and says whether there were some.
    fn labels(&mut self, into: &mut Vec<StatementId>) -> Checked<bool> {
        let start = self.cursor;
        loop {
            let label = match self.keyword() {
                Some(keyword @ (Keyword::Case | Keyword::Default)) => self.case_label(keyword)?,
                None if self.token(self.cursor + 1).kind == Kind::Colon && self.peek() == Kind::Identifier => {
                    let name = self.advance();
                    let (symbol, enclosure) = (self.symbol(name), self.state().enclosure);
                    let named = self.state().named_label(symbol);
                    match named.definition.replace((name, enclosure)) {
                        Some((earlier, _)) => return self.clash(name, "redefinition of label", earlier),
                        None => named.label,
                    }
                }
                _ => return Ok(self.cursor > start),
            };
            self.expect(Kind::Colon)?;
            into.push(self.add(Statement::Label(label)));
        }
    }

    fn case_label(&mut self, keyword: Keyword) -> Checked<Label> {
        let (at, label) = (self.advance(), self.state().new_label());
        let range = (keyword == Keyword::Case).then(|| self.integer_range()).transpose()?;
        let Some(switch) = &mut self.state().switch else {
            return self.fail(at, format!("'{}' is not in a switch statement", self.text(at)));
        };
        let number = switch.number;
        let convert = |value: i128| constant::integer_value(number, value as u64 & number.component().ones());
        let is_duplicate = match range.map(|range| range.map(convert)) {
            None => switch.default.replace(label).is_some(),
            Some([least, greatest]) if least > greatest => false,
            Some([least, greatest]) => {
                let overlaps = switch.cases.range(..=greatest).next_back().is_some_and(|(_, case)| case.0 >= least);
                switch.cases.insert(least, (greatest, label));
                overlaps
            }
        };
        if is_duplicate {
            self.complain(at, format!("duplicate '{}' label", self.text(at)));
        }
        Ok(label)
    }

    /// The body of an `if`, a loop or a `switch`.
    fn statement(&mut self) -> Checked<StatementId> {
        let mut statements = Vec::new();
        if !self.labels(&mut statements)? {
            return self.nested(Self::unlabelled_statement);
        }
        statements.push(self.nested(Self::unlabelled_statement)?);
        Ok(self.block(statements))
    }

    fn unlabelled_statement(&mut self) -> Checked<StatementId> {
        self.skip_attributes()?;
        let statement = match (self.peek(), self.keyword()) {
            (Kind::OpenBrace, _) => {
                self.advance();
                let statements = self.in_scope(Self::rest_of_block)?;
                return Ok(self.block(statements));
            }
            (_, Some(Keyword::If)) => self.if_statement()?,
            (_, Some(Keyword::Switch)) => self.switch_statement()?,
            (_, Some(Keyword::While)) => self.while_loop()?,
            (_, Some(Keyword::For)) => self.in_scope(Self::for_loop)?,
            _ => {
                let statement = self.simple_statement()?;
                self.expect(Kind::Semicolon)?;
                statement
            }
        };
        Ok(self.add(statement))
    }

    /// A statement that ends in a semicolon, without that.
    fn simple_statement(&mut self) -> Checked<Statement> {
        let at = self.cursor;
        match self.keyword() {
            Some(Keyword::Do) => self.do_loop(),
            Some(Keyword::Return) => self.return_statement(),
            Some(Keyword::Goto) => {
                self.advance();
                let name = self.name()?;
                let symbol = self.symbol(name);
                self.state().gotos.push(name);
                Ok(Statement::Jump(self.state().named_label(symbol).label))
            }
            Some(keyword @ (Keyword::Break | Keyword::Continue)) => {
                self.advance();
                match if keyword == Keyword::Break { self.state().exit } else { self.state().next } {
                    Some(label) => Ok(Statement::Jump(label)),
                    None => self.fail(at, format!("there is no loop for this '{}'", self.text(at))),
                }
            }
            _ if self.peek() == Kind::Semicolon => Ok(Statement::Block(Vec::new())),
            _ => Ok(Statement::Expr(self.value(Self::expression)?)),
        }
    }

    /// A parenthesised condition. After an error in it, the statement's body is still checked.
    fn header(&mut self, read: impl FnOnce(&mut Self) -> Checked<ExprId>) -> Checked<ExprId> {
        let start = self.cursor;
        self.parenthesized(read).or_else(|Reported| {
            if self.token(start).kind != Kind::OpenParen || self.is_finished() {
                return Err(Reported);
            }
            self.cursor = start;
            self.skip_parenthesized()?;
            self.constant(Type::INT, 0, start)
        })
    }

    fn condition(&mut self) -> Checked<ExprId> {
        let value = self.value(Self::expression)?;
        self.truth(value)
    }

    fn if_statement(&mut self) -> Checked<Statement> {
        let mut arms = SmallVec::new();
        while self.eat_keyword(Keyword::If) {
            arms.push((self.header(Self::condition)?, self.statement()?));
            if !self.eat_keyword(Keyword::Else) {
                return Ok(Statement::If { arms, otherwise: None });
            }
        }
        Ok(Statement::If { arms, otherwise: Some(self.statement()?) })
    }

    fn switch_statement(&mut self) -> Checked<Statement> {
        self.advance();
        let value = self.header(|this| {
            let value = this.value(Self::expression)?;
            if !this.ty(value).is_integer() {
                return this.fail(this.at(value), format!("cannot switch on {}", this.quoted(this.ty(value))));
            }
            this.convert(value, types::promoted(this.ty(value).held_as()).into())
        })?;
        let (number, state) = (self.ty(value).held_as(), self.state());
        let exit = state.new_label();
        let outer_exit = state.exit.replace(exit);
        let outer = state.switch.replace(Switch { number, cases: BTreeMap::new(), default: None });
        let body = self.statement();
        self.state().exit = outer_exit;
        let switch = std::mem::replace(&mut self.state().switch, outer).expect("the body leaves its switch in place");
        let cases = switch.cases.into_iter().map(|(least, (greatest, label))| (least as u64, greatest as u64, label));
        Ok(Statement::Switch {
            value,
            cases: cases.collect(),
            default: switch.default.unwrap_or(exit),
            body: body?,
            exit,
        })
    }

    fn loop_body(&mut self, condition: Option<ExprId>, step: Option<ExprId>) -> Checked<Loop> {
        let state = self.state();
        let (next, exit) = (state.new_label(), state.new_label());
        let outer = (state.next.replace(next), state.exit.replace(exit));
        let body = self.statement();
        let state = self.state();
        (state.next, state.exit) = outer;
        Ok(Loop { condition, tests_first: true, body: body?, step, next, exit })
    }

    fn while_loop(&mut self) -> Checked<Statement> {
        self.advance();
        let condition = self.header(Self::condition)?;
        Ok(Statement::Loop(self.loop_body(Some(condition), None)?))
    }

    fn do_loop(&mut self) -> Checked<Statement> {
        self.advance();
        let body = self.loop_body(None, None)?;
        if !self.eat_keyword(Keyword::While) {
            return self.expected("'while'");
        }
        Ok(Statement::Loop(Loop { condition: Some(self.header(Self::condition)?), tests_first: false, ..body }))
    }

    fn for_loop(&mut self) -> Checked<Statement> {
        self.advance();
        self.expect(Kind::OpenParen)?;
        let mut statements = Vec::new();
        if self.starts_declaration()? {
            self.declaration(&mut statements)?;
        } else if !self.eat(Kind::Semicolon) {
            let start = self.value(Self::expression)?;
            statements.push(self.add(Statement::Expr(start)));
            self.expect(Kind::Semicolon)?;
        }
        let condition = (self.peek() != Kind::Semicolon).then(|| self.condition()).transpose()?;
        self.expect(Kind::Semicolon)?;
        let step = (self.peek() != Kind::CloseParen).then(|| self.value(Self::expression)).transpose()?;
        self.expect(Kind::CloseParen)?;
        let repeated = self.loop_body(condition, step)?;
        statements.push(self.add(Statement::Loop(repeated)));
        Ok(Statement::Block(statements))
    }

    fn return_statement(&mut self) -> Checked<Statement> {
        let (at, result) = (self.advance(), self.state().result);
        let value = (self.peek() != Kind::Semicolon).then(|| self.value(Self::expression)).transpose()?;
        match value {
            None if !result.is_void() => self.fail(at, "this function must return a value"),
            Some(value) if !result.is_void() => Ok(Statement::Return(Some(self.coerce(value, result)?))),
            Some(value) if !self.ty(value).is_void() => self.fail(at, "a 'void' function cannot return a value"),
            _ => Ok(Statement::Return(value)),
        }
    }
}
