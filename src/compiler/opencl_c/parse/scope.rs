//! What each name means at the point that the parser has reached.

use cranelift_entity::SecondaryMap;

use super::Parser;
use super::predeclared::{self, Keyword};
use crate::compiler::ir::Global;
use crate::compiler::opencl_c::diagnostics::Checked;
use crate::compiler::opencl_c::token::{Names, Symbol};
use crate::compiler::opencl_c::tree::{At, LocalId};
use crate::compiler::opencl_c::types::Type;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Meaning {
    #[default]
    Unknown,
    /// Not declared, and an error has said so or said why.
    Excused,
    Keyword(Keyword),
    Type(Type),
    /// An enumerator or a sampler.
    Constant(Type, u64),
    /// With its value, if it is a scalar that never changes.
    Local(LocalId, Option<u64>),
    Global(Global, Type, Option<u64>),
    Function,
}

#[derive(Clone, Copy, Default)]
pub struct Binding {
    pub meaning: Meaning,
    pub at: At,
    /// Zero for what is predeclared, and one for the file's scope.
    depth: u32,
}

#[derive(Clone, Copy)]
pub enum Namespace {
    Ordinary,
    Tag,
}

pub struct Scopes {
    bindings: [SecondaryMap<Symbol, Binding>; 2],
    /// The bindings that inner scopes hide, to be put back.
    hidden: Vec<(Namespace, Symbol, Binding)>,
    depth: u32,
}

impl Scopes {
    pub fn new(names: &Names, version: u32) -> Scopes {
        let mut ordinary = SecondaryMap::new();
        for symbol in names.symbols().rev() {
            if let Some(meaning) = predeclared::meaning(names.bytes(symbol), version) {
                ordinary[symbol] = Binding { meaning, ..Binding::default() };
            }
        }
        Scopes { bindings: [ordinary, SecondaryMap::new()], hidden: Vec::new(), depth: 1 }
    }

    pub fn meaning(&self, name: Symbol) -> Meaning {
        self.visible(Namespace::Ordinary, name).meaning
    }

    pub fn visible(&self, namespace: Namespace, name: Symbol) -> &Binding {
        &self.bindings[namespace as usize][name]
    }

    /// The name's binding, if the innermost scope made it.
    pub fn innermost(&self, namespace: Namespace, name: Symbol) -> Option<Binding> {
        Some(*self.visible(namespace, name)).filter(|binding| binding.depth == self.depth)
    }

    /// How many blocks are open, counting a function's body.
    pub fn open_blocks(&self) -> u32 {
        self.depth - 1
    }

    pub fn bind(&mut self, namespace: Namespace, name: Symbol, meaning: Meaning, at: At) {
        let binding = Binding { meaning, at, depth: self.depth };
        let old = std::mem::replace(&mut self.bindings[namespace as usize][name], binding);
        if self.depth > 1 {
            self.hidden.push((namespace, name, old));
        }
    }

    pub fn excuse(&mut self, name: Symbol) {
        if self.meaning(name) == Meaning::Unknown {
            self.bindings[Namespace::Ordinary as usize][name].meaning = Meaning::Excused;
        }
    }
}

impl Parser<'_, '_> {
    pub(super) fn in_scope<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.scopes.hidden.len();
        self.scopes.depth += 1;
        let result = read(self);
        self.scopes.depth -= 1;
        for (namespace, name, binding) in self.scopes.hidden.drain(mark..).rev() {
            self.scopes.bindings[namespace as usize][name] = binding;
        }
        result
    }

    /// Gives a meaning to a name that the innermost scope must not have yet.
    pub(super) fn declare(&mut self, name: At, meaning: Meaning) -> Checked<()> {
        self.redeclare(name, meaning, |_| false)
    }

    /// As `declare`, but the scope may have an earlier declaration that `is_same` accepts.
    pub(super) fn redeclare(&mut self, name: At, meaning: Meaning, is_same: impl Fn(Meaning) -> bool) -> Checked<()> {
        match self.scopes.innermost(Namespace::Ordinary, self.symbol(name)) {
            Some(earlier) if !is_same(earlier.meaning) => self.clash(name, "redefinition of", earlier.at),
            _ => {
                self.scopes.bind(Namespace::Ordinary, self.symbol(name), meaning, name);
                Ok(())
            }
        }
    }
}
