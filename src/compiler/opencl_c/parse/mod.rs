//! Parses and checks a program in one pass, as C allows.
//!
//! An error abandons the statement or declaration that it is in, and reading goes on after that.

mod attribute;
mod call;
mod conversion;
mod declaration;
mod declarator;
mod expression;
mod function;
mod initializer;
mod intrinsic;
mod operator;
mod place;
mod predeclared;
mod record;
mod scope;
mod specifier;
mod statement;

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::diagnostics::{Checked, Reported};
use super::limits::{self, Limit};
use super::preprocess::{Pragma, Preprocessed, Session};
use super::token::{Kind, Symbol, Token};
use super::tree::{At, Expr, ExprId, ExprKind, OverloadId, Tree};
use super::types::Type;
use crate::compiler::module::KernelInfo;
pub use attribute::is_attribute;
pub use intrinsic::is_intrinsic;
use predeclared::Keyword;
use scope::{Meaning, Scopes};

struct Parser<'a, 'b> {
    session: &'a mut Session<'b>,
    tokens: &'a [Token],
    cursor: At,
    /// Those that are not yet in force.
    pragmas: &'a [(usize, Pragma)],
    may_fuse: bool,
    packing: Option<u64>,
    version: u32,
    nesting: usize,
    /// The greatest depth of an expression in the statement expression or compound literal being read.
    deepest: u16,
    initial_bytes: usize,
    scopes: Scopes,
    linked: declaration::Linked,
    /// The overloads of built-ins that were chosen already.
    resolved: FxHashMap<(Symbol, call::ArgumentTypes), OverloadId>,
    /// Set while a function's body is read.
    function: Option<statement::FunctionState>,
    tree: Tree,
    kernels: Vec<KernelInfo>,
}

/// The tree is whole only if no error was reported.
pub fn parse(session: &mut Session, input: &Preprocessed) -> (Tree, Vec<KernelInfo>) {
    let version = session.options.language_version();
    let mut parser = Parser {
        scopes: Scopes::new(&session.names, version),
        session,
        tokens: &input.tokens,
        cursor: 0,
        pragmas: &input.pragmas,
        may_fuse: true,
        packing: None,
        version,
        nesting: 0,
        deepest: 0,
        initial_bytes: 0,
        linked: declaration::Linked::default(),
        resolved: FxHashMap::default(),
        function: None,
        tree: Tree::default(),
        kernels: Vec::new(),
    };
    parser.tree.exprs.reserve(input.tokens.len());
    while !parser.is_finished() {
        parser.recovering(|parser| parser.declaration(&mut Vec::new()));
    }
    parser.finish_functions();
    (parser.tree, parser.kernels)
}

impl Parser<'_, '_> {
    fn token(&self, at: At) -> &Token {
        &self.tokens[(at as usize).min(self.tokens.len() - 1)]
    }

    fn peek(&self) -> Kind {
        self.token(self.cursor).kind
    }

    fn is_finished(&self) -> bool {
        self.peek() == Kind::End || self.session.diagnostics.is_stopped()
    }

    /// Passes a token, and gives its index.
    fn advance(&mut self) -> At {
        self.cursor += 1;
        self.cursor - 1
    }

    fn eat(&mut self, kind: Kind) -> bool {
        let is_next = self.peek() == kind;
        self.cursor += At::from(is_next);
        is_next
    }

    fn expect(&mut self, kind: Kind) -> Checked<()> {
        if self.eat(kind) { Ok(()) } else { self.expected(&format!("'{}'", kind.punctuation().unwrap_or_default())) }
    }

    #[cold]
    fn expected<T>(&mut self, wanted: &str) -> Checked<T> {
        match self.peek() {
            Kind::End => self.fail(self.cursor.saturating_sub(1), format!("expected {wanted} at the end of the input")),
            // The fault is most likely on the line of the token before.
            _ if wanted == "';'" => {
                self.fail(self.cursor - 1, format!("expected ';' after '{}'", self.text(self.cursor - 1)))
            }
            _ => self.fail(self.cursor, format!("expected {wanted} before '{}'", self.text(self.cursor))),
        }
    }

    fn meaning(&self, at: At) -> Meaning {
        self.scopes.meaning(self.symbol(at))
    }

    fn keyword(&self) -> Option<Keyword> {
        if let Meaning::Keyword(keyword) = self.meaning(self.cursor) { Some(keyword) } else { None }
    }

    fn eat_keyword(&mut self, keyword: Keyword) -> bool {
        let is_next = self.keyword() == Some(keyword);
        self.cursor += At::from(is_next);
        is_next
    }

    /// Passes an identifier that is not a keyword.
    fn eat_name(&mut self) -> Option<At> {
        (self.peek() == Kind::Identifier && self.keyword().is_none()).then(|| self.advance())
    }

    fn name(&mut self) -> Checked<At> {
        self.eat_name().map_or_else(|| self.expected("an identifier"), Ok)
    }

    fn symbol(&self, at: At) -> Symbol {
        self.token(at).symbol
    }

    fn text(&self, at: At) -> Cow<'_, str> {
        String::from_utf8_lossy(self.session.names.spelling(self.token(at)))
    }

    fn parenthesized<T>(&mut self, read: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        self.expect(Kind::OpenParen)?;
        let inside = read(self)?;
        self.expect(Kind::CloseParen)?;
        Ok(inside)
    }

    #[cold]
    fn fail<T>(&mut self, at: At, message: impl Into<String>) -> Checked<T> {
        Err(self.session.diagnostics.error(self.token(at).location, message))
    }

    /// Reports an error that does not keep the rest of the construct from being checked.
    #[cold]
    fn complain(&mut self, at: At, message: impl Into<String>) {
        self.session.diagnostics.error(self.token(at).location, message);
    }

    /// Reports "`problem` 'name'", and points to the earlier declaration.
    #[cold]
    fn clash<T>(&mut self, name: At, problem: &str, earlier: At) -> Checked<T> {
        let message = format!("{problem} '{}'", self.text(name));
        Err(self.session.diagnostics.conflict(self.token(name).location, message, self.token(earlier).location))
    }

    #[cold]
    fn warn(&mut self, at: At, message: impl Into<String>) {
        self.session.diagnostics.warn(self.token(at).location, message);
    }

    fn check_limit(&mut self, limit: Limit, count: usize, at: At) -> Checked<()> {
        self.session.diagnostics.check(limit, count, self.token(at).location)
    }

    /// Every cycle of calls in the parser passes through here.
    #[inline]
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        self.check_limit(limits::NESTING, self.nesting + 1, self.cursor)?;
        self.nesting += 1;
        let result = read(self);
        self.nesting -= 1;
        result
    }

    fn obey_pragmas(&mut self) {
        while let [(before, pragma), rest @ ..] = self.pragmas
            && *before <= self.cursor as usize
        {
            match *pragma {
                Pragma::Contract(on) => self.may_fuse = on,
                Pragma::Pack(packing) => self.packing = packing,
            }
            self.pragmas = rest;
        }
    }

    /// Reads a statement or a declaration. After an error, skips to the end of it.
    fn recovering(&mut self, read: impl FnOnce(&mut Self) -> Checked<()>) {
        self.obey_pragmas();
        let start = self.cursor;
        if let Err(Reported) = read(self)
            && !self.is_finished()
        {
            self.skip_construct(start);
        }
    }

    fn skip_construct(&mut self, start: At) {
        let failed_at = std::mem::replace(&mut self.cursor, start);
        let (mut braces, mut parentheses) = (0usize, 0usize);
        while !self.is_finished() {
            match self.peek() {
                Kind::OpenBrace => braces += 1,
                Kind::CloseBrace if braces == 0 && self.cursor > start => return,
                Kind::CloseBrace => braces = braces.saturating_sub(1),
                Kind::OpenParen => parentheses += 1,
                Kind::CloseParen => parentheses = parentheses.saturating_sub(1),
                // What this would have declared must not cause more errors.
                Kind::Identifier if braces + parentheses == 0 => self.scopes.excuse(self.symbol(self.cursor)),
                _ => {}
            }
            let at = self.advance();
            let ends = match self.token(at).kind {
                Kind::Semicolon => parentheses == 0 || self.meaning(start) != Meaning::Keyword(Keyword::For),
                Kind::CloseBrace => self.function.is_some() || self.token(self.cursor + 1).kind != Kind::Semicolon,
                _ => false,
            };
            if ends && braces == 0 && self.cursor >= failed_at && self.keyword() != Some(Keyword::Else) {
                return;
            }
        }
    }

    /// Passes tokens up to and including the parenthesis that closes the one at the cursor.
    fn skip_parenthesized(&mut self) -> Checked<()> {
        self.expect(Kind::OpenParen)?;
        let mut depth = 1usize;
        while depth > 0 {
            match self.peek() {
                Kind::OpenParen => depth += 1,
                Kind::CloseParen => depth -= 1,
                Kind::End => return self.expected("')'"),
                _ => {}
            }
            self.advance();
        }
        Ok(())
    }

    fn ty(&self, expr: ExprId) -> Type {
        self.tree.exprs[expr].ty
    }

    fn at(&self, expr: ExprId) -> At {
        self.tree.exprs[expr].at
    }

    /// A type's name in quotes, for a message.
    fn quoted(&self, ty: Type) -> String {
        format!("'{}'", self.tree.types.describe(ty))
    }

    /// Adds a node to the tree.
    fn node(&mut self, kind: ExprKind, ty: Type, at: At) -> Checked<ExprId> {
        use ExprKind::*;
        let exprs = &self.tree.exprs;
        let deepest_of = |operands: &[ExprId]| operands.iter().map(|&operand| exprs[operand].depth).max().unwrap_or(0);
        let depth = 1 + match kind {
            Local(_) | Global(_) | Constant(_) | Current => 0,
            Literal(_) | Statements(..) => self.deepest,
            Dereference(a) | Temporary(a) | Swizzle(a, _) | Load(a) | Address(a) => exprs[a].depth,
            Convert(a) | Splat(a) | Reinterpret(a) | FloatNegate(a) => exprs[a].depth,
            Part(a, b) | Component(a, b) | Comma(a, b) | Assign(a, b) => deepest_of(&[a, b]),
            Binary { left, right, .. } | Compare { left, right, .. } => deepest_of(&[left, right]),
            Update { place, value, .. } => deepest_of(&[place, value]),
            Conditional(a, b, c) => deepest_of(&[a, b, c]),
            Vector(list) | Call(_, list) | Builtin(_, list) | Bytes { arguments: list, .. } => {
                deepest_of(self.tree.list(list))
            }
        };
        let is_place = match kind {
            Local(_) | Global(_) | Literal(_) | Dereference(_) | Part(..) | Temporary(_) => true,
            Swizzle(vector, _) | Component(vector, _) => exprs[vector].is_place,
            _ => false,
        };
        self.check_limit(limits::EXPRESSION_DEPTH, depth.into(), at)?;
        self.deepest = self.deepest.max(depth);
        let ty = if is_place { ty } else { ty.unqualified() };
        Ok(self.tree.exprs.push(Expr { kind, ty, at, depth, is_place }))
    }

    /// Reads a statement expression or a compound literal, whose depth is that of all that is in it.
    fn enclosing(&mut self, read: impl FnOnce(&mut Self) -> Checked<ExprId>) -> Checked<ExprId> {
        let outer = std::mem::take(&mut self.deepest);
        let result = read(self);
        self.deepest = self.deepest.max(outer);
        result
    }

    fn constant(&mut self, ty: Type, bits: u64, at: At) -> Checked<ExprId> {
        self.node(ExprKind::Constant(bits & ty.held_as().component().ones()), ty, at)
    }
}
