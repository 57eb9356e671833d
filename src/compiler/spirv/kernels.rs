//! Entry points and their execution modes, as the host sees them.

use std::fmt::Write;

use rustc_hash::FxHashMap;
use spirv::{Decoration, ExecutionMode, ExecutionModel, FunctionParameterAttribute as Attribute, Op};

use super::declarations::Declarations;
use super::instruction::{Id, Instruction, Result, first, invalid, require, split, string, unsupported};
use super::types::{Kind, TypeData};
use crate::compiler::Error;
use crate::compiler::ir::Space;
use crate::compiler::module::{ArgInfo, ArgKind, KernelInfo, Qualifiers};

/// Each entry point has its own copy of its function's arguments.
const MAX_ENTRY_POINTS: u32 = 16;

pub struct Kernel {
    pub id: Id,
    pub info: KernelInfo,
    pub contracts: bool,
}

/// Takes the module's `OpEntryPoint` and `OpExecutionMode` instructions.
pub fn read(module: &Declarations, instructions: &[Instruction]) -> Result<Vec<Kernel>> {
    let (entry_points, modes): (Vec<&Instruction>, Vec<_>) =
        instructions.iter().partition(|instruction| instruction.op() == Some(Op::EntryPoint));
    // One function may be several entry points, so the modes are gathered by function.
    let mut by_function = FxHashMap::<Id, Modes>::default();
    for instruction in modes {
        let read =
            |([id, mode], operands): ([u32; 2], _)| by_function.entry(id).or_default().add(module, mode, operands);
        split(instruction.operands).and_then(read).map_err(|error| instruction.blame(error))?;
    }
    let read = |instruction: &Instruction| {
        entry_point(module, instruction.operands, &mut by_function).map_err(|error| instruction.blame(error))
    };
    entry_points.into_iter().map(read).collect()
}

#[derive(Clone, Copy, Default)]
struct Modes {
    group_size: Option<[usize; 3]>,
    group_size_hint: Option<[usize; 3]>,
    sub_group_size: Option<u32>,
    contraction_off: bool,
    entry_points: u32,
}

impl Modes {
    fn add(&mut self, module: &Declarations, mode: u32, operands: &[u32]) -> Result<()> {
        let sizes = |by_id: bool| {
            let [x, y, z] = first(operands)?.map(|word| if by_id { module.integer(word) } else { Ok(word.into()) });
            let sizes = [x?, y?, z?].map(|size| size as u32 as usize);
            require(!sizes.contains(&0), "a work-group size is zero").map(|()| Some(sizes))
        };
        match ExecutionMode::from_u32(mode) {
            Some(ExecutionMode::LocalSize) => self.group_size = sizes(false)?,
            Some(ExecutionMode::LocalSizeId) => self.group_size = sizes(true)?,
            Some(ExecutionMode::LocalSizeHint) => self.group_size_hint = sizes(false)?,
            Some(ExecutionMode::LocalSizeHintId) => self.group_size_hint = sizes(true)?,
            Some(ExecutionMode::SubgroupSize) => self.sub_group_size = Some(first::<1>(operands)?[0]),
            Some(ExecutionMode::ContractionOff) => self.contraction_off = true,
            _ => {}
        }
        Ok(())
    }

    fn attributes(self) -> String {
        let mut text = String::new();
        for (name, sizes) in [("reqd_work_group_size", self.group_size), ("work_group_size_hint", self.group_size_hint)]
        {
            if let Some([x, y, z]) = sizes {
                _ = write!(text, "{name}({x},{y},{z}) ");
            }
        }
        if let Some(size) = self.sub_group_size {
            _ = write!(text, "intel_reqd_sub_group_size({size})");
        }
        text.trim_end().into()
    }
}

fn entry_point(module: &Declarations, operands: &[u32], modes: &mut FxHashMap<Id, Modes>) -> Result<Kernel> {
    let ([model, id], name) = split(operands)?;
    if model != ExecutionModel::Kernel as u32 {
        return Err(unsupported("an execution model other than Kernel"));
    }
    let (name, function) = (string(name)?, module.function(id)?);
    require(function.has_body, "the kernel has no body")?;
    let modes = modes.entry(id).or_default();
    modes.entry_points += 1;
    if modes.entry_points > MAX_ENTRY_POINTS {
        return Err(Error::Limit(format!("one function may be {MAX_ENTRY_POINTS} entry points")));
    }
    let args = match arguments(module, id) {
        // The kernel is listed, and lowering it gives this error again.
        Err(Error::Unsupported(_)) => Vec::new(),
        args => args?,
    };
    let info = KernelInfo {
        function: format!("{name}%entry").into(),
        name: name.into(),
        args,
        required_group_size: modes.group_size,
        required_sub_group_size: modes.sub_group_size,
        attributes: modes.attributes(),
        ..KernelInfo::default()
    };
    Ok(Kernel { id, info, contracts: !modes.contraction_off })
}

pub fn arguments(module: &Declarations, kernel: Id) -> Result<Vec<ArgInfo>> {
    let function = module.function(kernel)?;
    let (result, types) = module.signature(function)?;
    require(result.kind == Kind::Void, "a kernel returns a value")?;
    function.params.iter().zip(types).map(|(&id, ty)| argument(module, id, ty)).collect()
}

fn argument(module: &Declarations, id: Id, ty: &TypeData) -> Result<ArgInfo> {
    let decorations = &module.decorations;
    let kind = match ty.kind {
        Kind::Pointer(..) if decorations.has_attribute(id, Attribute::ByVal) => {
            ArgKind::Value(module.variable_layout(id, ty)?)
        }
        Kind::Pointer(Space::Private, _) => return Err(unsupported("a kernel argument that points to private memory")),
        Kind::Pointer(Space::Generic, _) => ArgKind::Pointer(Space::Global),
        Kind::Pointer(space, _) => ArgKind::Pointer(space),
        Kind::Scalar(_) | Kind::Vector(..) | Kind::Array(..) | Kind::Struct(_) => ArgKind::Value(ty.layout),
        Kind::Image(shape, access) => ArgKind::Image(shape, access),
        Kind::Sampler => ArgKind::Sampler,
        Kind::Pipe(access) => ArgKind::Pipe(access),
        _ => return Err(invalid("the host cannot pass an argument of this type")),
    };
    let is_pointer = matches!(kind, ArgKind::Pointer(_));
    let qualifiers = Qualifiers {
        is_const: is_pointer && decorations.has_attribute(id, Attribute::NoWrite),
        is_restrict: is_pointer
            && (decorations.has_attribute(id, Attribute::NoAlias) || decorations.has(id, Decoration::Restrict)),
        is_volatile: is_pointer && decorations.has(id, Decoration::Volatile),
    };
    Ok(ArgInfo { kind, name: module.name(id), type_name: None, qualifiers })
}
