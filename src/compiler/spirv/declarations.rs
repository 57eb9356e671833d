//! What a module's ids mean outside its functions.

use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use spirv::{AddressingModel, MemoryModel, Op};

use super::SpecConstants;
use super::constants::{Constant, Variables};
use super::decorations::Decorations;
use super::instruction::{Id, Instruction, Instructions, Result, first, invalid, split, string, unsupported};
use super::types::{Kind, TypeData};
use crate::compiler::Error;
use crate::compiler::ir::Global;

enum Definition {
    Type(TypeData),
    /// With its type. A variable is the constant that points to it.
    Constant(Id, Constant),
    InstructionSet(InstructionSet),
    Function(FunctionData),
    /// Fails whatever uses it, with this reason.
    Unsupported(String),
}

#[derive(Clone, Copy, PartialEq)]
pub enum InstructionSet {
    OpenCl,
    /// Debug information that gives lines in its own way, in place of `OpLine`.
    Lines,
    /// Other debug information and the like.
    Ignored,
}

pub struct FunctionData {
    /// Unique in the module.
    pub name: Arc<str>,
    pub ty: Id,
    /// From `OpFunction` to `OpFunctionEnd`.
    pub words: Range<usize>,
    pub params: Vec<Id>,
    pub callees: Vec<Id>,
    pub has_body: bool,
}

#[derive(Default)]
pub struct Declarations {
    pub words: Arc<[u32]>,
    pub decorations: Decorations,
    /// Constant variables that hold only zeros.
    pub is_always_zero: SecondaryMap<Global, bool>,
    pub has_memory_model: bool,
    pub makes_notes: bool,
    /// Each `OpString`, and the file of each `DebugSource`, if notes are made.
    pub files: FxHashMap<Id, Arc<str>>,
    definitions: FxHashMap<Id, Definition>,
    /// Where each `OpName` keeps its string.
    names: FxHashMap<Id, Range<usize>>,
}

impl Declarations {
    pub fn new(words: Arc<[u32]>, makes_notes: bool) -> Declarations {
        Declarations { words, makes_notes, ..Declarations::default() }
    }

    /// Reads an instruction that stands outside any function.
    pub fn declare(&mut self, instruction: Instruction, set: &SpecConstants, variables: &mut Variables) -> Result<()> {
        let (Some(op), operands) = (instruction.op(), instruction.operands) else { return Ok(()) };
        let (id, definition) = match op {
            Op::Decorate | Op::DecorateId | Op::DecorateString => return self.decorations.add(operands),
            Op::GroupDecorate => return self.decorations.add_group(operands),
            Op::MemoryModel => return self.read_memory_model(operands),
            Op::Name => {
                self.names.insert(first::<1>(operands)?[0], instruction.position + 2..instruction.end());
                return Ok(());
            }
            Op::String | Op::ExtInst if self.makes_notes => return self.read_file_name(op, operands),
            Op::ExtInstImport => {
                let ([id], name) = split(operands)?;
                (id, instruction_set(&string(name)?).map(Definition::InstructionSet))
            }
            Op::TypeStructContinuedINTEL | Op::ConstantCompositeContinuedINTEL => {
                return Err(unsupported(instruction.name()));
            }
            _ if op.is_type() || op == Op::TypeForwardPointer => {
                let ([id], rest) = split(operands)?;
                (id, self.read_type(op, id, rest).map(Definition::Type))
            }
            _ if op.is_constant() || matches!(op, Op::Undef | Op::Variable | Op::ConstantFunctionPointerINTEL) => {
                let ([ty, id], rest) = split(operands)?;
                let constant = match op {
                    Op::Variable => self.read_variable([ty, id], rest, variables),
                    _ => self.read_constant(op, [ty, id], rest, set),
                };
                (id, constant.map(|constant| Definition::Constant(ty, constant)))
            }
            _ => return Ok(()),
        };
        match definition {
            Err(Error::Unsupported(what)) => self.define(id, Definition::Unsupported(what)),
            definition => self.define(id, definition?),
        }
    }

    fn read_file_name(&mut self, op: Op, operands: &[u32]) -> Result<()> {
        const DEBUG_SOURCE: u32 = 35;
        let file = match (op, operands) {
            (Op::String, [id, text @ ..]) => string(text).ok().map(|name| (*id, name.into())),
            (_, &[_, id, set, DEBUG_SOURCE, name, ..]) if self.instruction_set(set) == Ok(InstructionSet::Lines) => {
                self.files.get(&name).map(|name| (id, name.clone()))
            }
            _ => None,
        };
        self.files.extend(file);
        Ok(())
    }

    fn read_memory_model(&mut self, operands: &[u32]) -> Result<()> {
        self.has_memory_model = first(operands)? == [AddressingModel::Physical64 as u32, MemoryModel::OpenCL as u32];
        if self.has_memory_model { Ok(()) } else { Err(unsupported("a model other than Physical64 OpenCL")) }
    }

    pub fn add_function(&mut self, id: Id, function: FunctionData) -> Result<()> {
        self.define(id, Definition::Function(function))
    }

    fn define(&mut self, id: Id, definition: Definition) -> Result<()> {
        let pointee = |definition: &Definition| match definition {
            Definition::Type(TypeData { kind: Kind::Pointer(_, pointee), .. }) => Some(*pointee),
            _ => None,
        };
        match self.definitions.entry(id) {
            Entry::Vacant(entry) => _ = entry.insert(definition),
            // A forward pointer is completed.
            Entry::Occupied(mut entry) if pointee(entry.get()) == Some(0) && pointee(&definition).is_some() => {
                entry.insert(definition);
            }
            Entry::Occupied(entry) if matches!(entry.get(), Definition::Unsupported(_)) => {}
            Entry::Occupied(_) => return Err(invalid(format!("%{id} is defined twice"))),
        }
        Ok(())
    }

    fn find<'a, T>(&'a self, id: Id, wanted: &str, pick: impl FnOnce(&'a Definition) -> Option<T>) -> Result<T> {
        match self.definitions.get(&id) {
            Some(Definition::Unsupported(what)) => Err(unsupported(what)),
            found => found.and_then(pick).ok_or_else(|| invalid(format!("%{id} is not defined here as {wanted}"))),
        }
    }

    pub fn ty(&self, id: Id) -> Result<&TypeData> {
        self.find(id, "a type", |found| if let Definition::Type(ty) = found { Some(ty) } else { None })
    }

    pub fn constant(&self, id: Id) -> Result<(&TypeData, &Constant)> {
        let (ty, constant) = self.find(id, "a value", |found| match found {
            Definition::Constant(ty, constant) => Some((*ty, constant)),
            _ => None,
        })?;
        Ok((self.ty(ty)?, constant))
    }

    /// The bits of an integer constant.
    pub fn integer(&self, id: Id) -> Result<u64> {
        match self.constant(id)? {
            (TypeData { kind: Kind::Scalar(ty), .. }, Constant::Zero) if ty.is_int() => Ok(0),
            (TypeData { kind: Kind::Scalar(ty), .. }, Constant::Leaves(known)) if ty.is_int() => Ok(known[0].bits),
            _ => Err(invalid(format!("%{id} is not an integer constant"))),
        }
    }

    pub fn instruction_set(&self, id: Id) -> Result<InstructionSet> {
        self.find(id, "an instruction set", |found| match found {
            Definition::InstructionSet(set) => Some(*set),
            _ => None,
        })
    }

    pub fn function(&self, id: Id) -> Result<&FunctionData> {
        self.find(id, "a function", |found| if let Definition::Function(data) = found { Some(data) } else { None })
    }

    /// The types of a function's result and parameters.
    pub fn signature(&self, function: &FunctionData) -> Result<(&TypeData, Vec<&TypeData>)> {
        match &self.ty(function.ty)?.kind {
            Kind::Function(types) if types.len() == 1 + function.params.len() || !function.has_body => {
                Ok((self.ty(types[0])?, types[1..].iter().map(|&id| self.ty(id)).collect::<Result<_>>()?))
            }
            _ => Err(invalid("a function's parameters differ from its type")),
        }
    }

    pub fn instructions(&self, function: &FunctionData) -> Instructions<'_> {
        Instructions::new(&self.words, function.words.clone())
    }

    pub fn name(&self, id: Id) -> Option<String> {
        string(&self.words[self.names.get(&id)?.clone()]).ok()
    }
}

fn instruction_set(name: &str) -> Result<InstructionSet> {
    match name {
        "OpenCL.std" => Ok(InstructionSet::OpenCl),
        "OpenCL.DebugInfo.100" | "SPIRV.debug" | "DebugInfo" => Ok(InstructionSet::Ignored),
        _ if name.starts_with("NonSemantic.Shader.DebugInfo.") => Ok(InstructionSet::Lines),
        _ if name.starts_with("NonSemantic.") => Ok(InstructionSet::Ignored),
        _ => Err(unsupported(format!("instruction set '{:.80}'", name.escape_debug().to_string()))),
    }
}
