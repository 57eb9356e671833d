//! The one pass over a module, and the index of functions that it leaves for lowering.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

use super::constants::Variables;
use super::declarations::{Declarations, FunctionData};
use super::instruction::{Id, Instruction, Instructions, Result, first, invalid, require};
use super::kernels::{self, Kernel};
use super::{Binary, SpecConstants, lower};
use crate::compiler::Error;
use crate::compiler::ir::Function;
use crate::compiler::module::{Functions, Linkage, Module};

#[derive(Clone, Copy)]
enum Symbol {
    Function(Id),
    /// The function that unpacks a launch's arguments and calls this one.
    Entry(Id),
}

struct Index {
    module: Declarations,
    symbols: FxHashMap<Arc<str>, Symbol>,
    exports: Vec<(Arc<str>, bool)>,
    /// The functions that only kernels without `ContractionOff` reach.
    may_contract: FxHashSet<Id>,
}

pub fn index(binary: &Binary, spec_constants: &SpecConstants) -> Result<Module> {
    let mut index = Index {
        module: Declarations::new(binary.words.clone(), binary.makes_notes),
        symbols: FxHashMap::default(),
        exports: Vec::new(),
        may_contract: FxHashSet::default(),
    };
    let (mut variables, mut kernel_instructions) = (Variables::default(), Vec::new());
    let mut instructions = binary.instructions();
    while let Some(instruction) = instructions.next() {
        match instruction.op() {
            Some(Op::Function) => index.add_function(instruction, &mut instructions),
            Some(Op::EntryPoint | Op::ExecutionMode | Op::ExecutionModeId) => {
                kernel_instructions.push(instruction);
                Ok(())
            }
            _ => index.module.declare(instruction, spec_constants, &mut variables),
        }
        .map_err(|error| instruction.blame(error))?;
    }
    require(index.module.has_memory_model, "error: invalid SPIR-V: there is no OpMemoryModel")?;

    let kernels = kernels::read(&index.module, &kernel_instructions)?;
    let reached = |contracts| index.reached_from(kernels.iter().filter(|kernel| kernel.contracts == contracts));
    index.may_contract = &reached(true) - &reached(false);
    index.symbols.extend(kernels.iter().map(|kernel| (kernel.info.function.clone(), Symbol::Entry(kernel.id))));
    let kernels = kernels.into_iter().map(|kernel| kernel.info).collect();
    Ok(Module { kernels, globals: variables.globals, functions: Box::new(index) })
}

impl Index {
    /// Passes over a function's body, noting only what linking needs.
    fn add_function(&mut self, head: Instruction, rest: &mut Instructions) -> Result<()> {
        let [_, id, _, ty] = first(head.operands)?;
        let (name, linkage) = self.module.decorations.linkage(id).unwrap_or_else(|| {
            (format!("{:.200}%{id}", self.module.name(id).unwrap_or_default()).into(), Linkage::Internal)
        });
        let (mut params, mut callees, mut has_body) = (Vec::new(), Vec::new(), false);
        let end = loop {
            let instruction = rest.next().ok_or_else(|| invalid("it has no OpFunctionEnd"))?;
            match (instruction.op(), instruction.operands) {
                (Some(Op::FunctionParameter), &[_, param]) => params.push(param),
                (Some(Op::FunctionCall), &[_, _, callee, ..]) => callees.push(callee),
                (Some(Op::Label), _) => has_body = true,
                (Some(Op::Function), _) => return Err(invalid("it has no OpFunctionEnd")),
                (Some(Op::FunctionEnd), _) => break instruction.position,
                _ => {}
            }
        };
        callees.sort_unstable();
        callees.dedup();
        if has_body {
            require(self.symbols.insert(name.clone(), Symbol::Function(id)).is_none(), "its name is taken")?;
            if matches!(linkage, Linkage::Export | Linkage::Weak) {
                self.exports.push((name.clone(), linkage == Linkage::Weak));
            }
        }
        self.module.add_function(id, FunctionData { name, ty, words: head.position..end, params, callees, has_body })
    }

    fn reached_from<'a>(&self, kernels: impl Iterator<Item = &'a Kernel>) -> FxHashSet<Id> {
        let (mut reached, mut pending) = (FxHashSet::default(), Vec::from_iter(kernels.map(|kernel| kernel.id)));
        while let Some(id) = pending.pop() {
            if let (true, Ok(function)) = (reached.insert(id), self.module.function(id)) {
                pending.extend(&function.callees);
            }
        }
        reached
    }
}

impl Functions for Index {
    fn lower(&self, name: &str) -> Option<std::result::Result<Function, Error>> {
        Some(match *self.symbols.get(name)? {
            Symbol::Function(id) => lower::function(&self.module, id, self.may_contract.contains(&id)),
            Symbol::Entry(id) => lower::entry(&self.module, id, name),
        })
    }

    fn exports(&self) -> Vec<(Arc<str>, bool)> {
        self.exports.clone()
    }

    fn callees(&self, name: &str) -> Option<Vec<Arc<str>>> {
        let ids = match self.symbols.get(name)? {
            Symbol::Function(id) => &self.module.function(*id).ok()?.callees,
            Symbol::Entry(id) => std::slice::from_ref(id),
        };
        let callees = ids.iter().filter_map(|&id| self.module.function(id).ok());
        Some(callees.filter(|callee| !lower::is_supplied(callee)).map(|callee| callee.name.clone()).collect())
    }
}
