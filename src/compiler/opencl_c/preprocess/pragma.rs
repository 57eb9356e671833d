//! `#pragma` and `_Pragma`. Unknown ones are ignored, and so are the hints about unrolling.

use std::fmt;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::macros::Macro;
use super::{Preprocessor, lexer};
use crate::compiler::features::EXTENSIONS;
use crate::compiler::opencl_c::diagnostics::Checked;
use crate::compiler::opencl_c::literal;
use crate::compiler::opencl_c::source::Location;
use crate::compiler::opencl_c::token::{Kind, Symbol, Token};

/// A pragma that the parser must know of.
#[derive(Clone, Copy)]
pub enum Pragma {
    /// Whether `a * b + c` may be rounded once.
    Contract(bool),
    /// The greatest alignment of a struct's members.
    Pack(Option<u64>),
}

impl fmt::Display for Pragma {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Pragma::Contract(on) => write!(f, "OPENCL FP_CONTRACT {}", if *on { "ON" } else { "OFF" }),
            Pragma::Pack(Some(alignment)) => write!(f, "pack({alignment})"),
            Pragma::Pack(None) => write!(f, "pack()"),
        }
    }
}

#[derive(Default)]
pub struct State {
    packing: Option<u64>,
    pushed_packings: Vec<Option<u64>>,
    pushed_macros: FxHashMap<Symbol, Vec<Option<Rc<Macro>>>>,
}

impl Preprocessor<'_, '_> {
    pub(super) fn pragma_operator(&mut self, argument: &[Token], location: Location) -> Checked<()> {
        match self.expand_all(argument, location)?[..] {
            [string @ Token { kind: Kind::String, .. }] => {
                let text = literal::string(self.spelling(&string)).unwrap_or_default();
                let mut tokens = lexer::tokens(&text, &mut self.session.names, location);
                tokens.retain(|token| !matches!(token.kind, Kind::Newline | Kind::OpenComment));
                self.pragma(&tokens)?;
            }
            _ => self.error(location, "_Pragma takes a string literal"),
        }
        Ok(())
    }

    pub(super) fn pragma(&mut self, tokens: &[Token]) -> Checked<()> {
        let words: Vec<&[u8]> = tokens.iter().map(|token| self.session.names.spelling(token)).collect();
        match words[..] {
            [b"once"] => self.file.header.iter().for_each(|header| header.once.set(true)),
            [b"OPENCL" | b"STDC", b"FP_CONTRACT", switch] | [b"clang", b"fp", b"contract", b"(", switch, b")"] => {
                self.pass_on(Pragma::Contract(!switch.eq_ignore_ascii_case(b"off")));
            }
            [b"OPENCL", b"EXTENSION", name, b":", b"enable"] => {
                // `printf` needs no extension, but programs for AMD's and Intel's old drivers ask for one.
                let is_known = name == b"all" || name.ends_with(b"_printf");
                if !is_known && !EXTENSIONS.iter().any(|(known, _)| known.as_bytes() == name) {
                    let message = format!("unsupported OpenCL extension '{}'", self.message(&tokens[2..3]));
                    self.session.diagnostics.warn(tokens[2].location, message);
                }
            }
            [b"pack", b"(", .., b")"] => self.pack(&tokens[2..tokens.len() - 1], tokens[0].location)?,
            [action @ (b"push_macro" | b"pop_macro"), b"(", [b'"', name @ .., b'"'], b")"] => {
                let (is_push, name) = (action == b"push_macro", name.to_vec());
                let name = self.session.names.intern(&name);
                let current = self.definition(name).cloned();
                let pushed = self.pragma_state.pushed_macros.entry(name).or_default();
                if is_push {
                    pushed.push(current);
                } else if let Some(definition) = pushed.pop() {
                    self.set_macro(name, definition);
                }
            }
            [b"message", ..] => self.session.diagnostics.warn(tokens[0].location, self.message(&tokens[1..])),
            _ => {}
        }
        Ok(())
    }

    fn pack(&mut self, operands: &[Token], location: Location) -> Checked<()> {
        let operands = self.expand_all(operands, location)?;
        let state = &mut self.pragma_state;
        if operands.is_empty() {
            state.packing = None;
        }
        for operand in operands {
            match (operand.kind, &*self.session.names.text(operand.symbol)) {
                (_, "push") => state.pushed_packings.push(state.packing),
                (_, "pop") => state.packing = state.pushed_packings.pop().flatten(),
                (_, number @ ("1" | "2" | "4" | "8" | "16")) => state.packing = number.parse().ok(),
                (Kind::Number, _) => self.session.diagnostics.warn(location, "#pragma pack takes 1, 2, 4, 8 or 16"),
                _ => {}
            }
        }
        self.pass_on(Pragma::Pack(self.pragma_state.packing));
        Ok(())
    }

    fn pass_on(&mut self, pragma: Pragma) {
        self.output.pragmas.push((self.output.tokens.len(), pragma));
    }
}
