//! Joins modules into a program: resolves names, and gives program-scope variables their memory.

use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use memmap2::{MmapMut, MmapRaw};
use rustc_hash::FxHashMap;

use super::Error;
use super::ir::{Global, Space};
use super::module::{GlobalData, KernelInfo, Linkage, Module};

/// The most that a program's variables may take together.
pub const MAX_VARIABLE_BYTES: u64 = 1 << 32;

/// A function: the index of the module that defines it, and its name there.
pub type FunctionId = (usize, Arc<str>);
/// A variable: the index of the module that defines it, and its number there.
pub type VariableId = (usize, Global);

pub struct Program {
    modules: Vec<Arc<Module>>,
    functions: FxHashMap<Arc<str>, (usize, bool)>,
    variables: FxHashMap<Arc<str>, VariableId>,
    kernels: Vec<KernelInfo>,
    kernel_modules: Vec<usize>,
    /// Where each variable lies in `memory`.
    offsets: Vec<SecondaryMap<Global, u64>>,
    memory: Option<MmapRaw>,
}

impl Program {
    pub fn link(modules: Vec<Arc<Module>>) -> Result<Program, Error> {
        let mut program = Program {
            modules,
            functions: FxHashMap::default(),
            variables: FxHashMap::default(),
            kernels: Vec::new(),
            kernel_modules: Vec::new(),
            offsets: Vec::new(),
            memory: None,
        };
        program.collect_exports()?;
        program.check_calls()?;
        program.place_variables()?;
        Ok(program)
    }

    pub fn kernels(&self) -> &[KernelInfo] {
        &self.kernels
    }

    pub fn kernel_function(&self, index: usize) -> FunctionId {
        (self.kernel_modules[index], self.kernels[index].function.clone())
    }

    pub fn module(&self, index: usize) -> &Arc<Module> {
        &self.modules[index]
    }

    /// The address and size of the variable that the host knows by this name.
    pub fn host_variable(&self, name: &str) -> Option<(*mut u8, usize)> {
        let (id, data) = self.defined_variables().find(|(_, data)| data.host_name.as_deref() == Some(name))?;
        Some((self.address(id) as *mut u8, data.layout.size as usize))
    }

    /// What `CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE` reports.
    pub fn global_variable_bytes(&self) -> u64 {
        self.defined_variables().filter(|(_, data)| data.space == Space::Global).map(|(_, data)| data.layout.size).sum()
    }

    /// The function that a module means by a name.
    pub fn resolve_function(&self, module: usize, name: &Arc<str>) -> Result<FunctionId, Error> {
        let is_own = self.modules[module].functions.callees(name).is_some();
        let home = if is_own { Some(module) } else { self.functions.get(name).map(|&(home, _)| home) };
        let home =
            home.ok_or_else(|| Error::Invalid(format!("error: function '{name}' is called but never defined")))?;
        Ok((home, name.clone()))
    }

    pub fn resolve_variable(&self, (module, global): VariableId) -> Result<VariableId, Error> {
        let data = &self.modules[module].globals[global];
        if data.linkage == Linkage::Internal {
            return Ok((module, global));
        }
        let undefined = || Error::Invalid(format!("error: variable '{}' is used but never defined", data.name));
        self.variables.get(&data.name).copied().ok_or_else(undefined)
    }

    /// The address of a resolved variable that is not `local`.
    pub fn address(&self, (module, global): VariableId) -> u64 {
        self.memory.as_ref().map_or(0, |memory| memory.as_ptr() as u64) + self.offsets[module][global]
    }

    fn defined_variables(&self) -> impl Iterator<Item = (VariableId, &GlobalData)> {
        let all = self.modules.iter().enumerate();
        all.flat_map(|(index, module)| module.globals.iter().map(move |(global, data)| ((index, global), data)))
            .filter(|&(id, data)| data.space != Space::Local && self.resolve_variable(id) == Ok(id))
    }

    fn collect_exports(&mut self) -> Result<(), Error> {
        let twice = |name: &str| Error::Invalid(format!("error: '{name}' is defined more than once"));
        let mut kernel_names = FxHashMap::default();
        for (index, module) in self.modules.iter().enumerate() {
            for (name, is_weak) in module.functions.exports() {
                match self.functions.get(&name) {
                    Some((_, false)) if !is_weak => return Err(twice(&name)),
                    Some(_) if is_weak => {}
                    _ => drop(self.functions.insert(name, (index, is_weak))),
                }
            }
            for (global, data) in &module.globals {
                let earlier = self.variables.get(&data.name).map(|&(home, id)| self.modules[home].globals[id].linkage);
                match (earlier, data.linkage) {
                    (Some(Linkage::Export), Linkage::Export) => return Err(twice(&data.name)),
                    (_, Linkage::Export) | (None, Linkage::Weak) => {
                        self.variables.insert(data.name.clone(), (index, global));
                    }
                    _ => {}
                }
            }
            for kernel in &module.kernels {
                if kernel_names.insert(&kernel.name, index).is_none() {
                    self.kernels.push(kernel.clone());
                    self.kernel_modules.push(index);
                } else if !self.functions.get(&kernel.name).is_some_and(|&(_, is_weak)| is_weak) {
                    return Err(twice(&kernel.name));
                }
            }
        }
        Ok(())
    }

    /// Finds missing functions and recursion in all that the kernels reach.
    fn check_calls(&self) -> Result<(), Error> {
        let mut finished = FxHashMap::<FunctionId, bool>::default();
        let mut stack: Vec<_> = (0..self.kernels.len()).map(|index| (self.kernel_function(index), false)).collect();
        while let Some((function, leaving)) = stack.pop() {
            match finished.get(&function) {
                Some(true) => continue,
                Some(false) if !leaving => {
                    return Err(Error::Invalid(format!(
                        "error: '{}' calls itself: OpenCL forbids recursion",
                        function.1
                    )));
                }
                _ => finished.insert(function.clone(), leaving),
            };
            if !leaving {
                let callees = self.modules[function.0].functions.callees(&function.1).unwrap_or_default();
                stack.push((function.clone(), true));
                for name in &callees {
                    stack.push((self.resolve_function(function.0, name)?, false));
                }
            }
        }
        Ok(())
    }

    fn place_variables(&mut self) -> Result<(), Error> {
        let mut offsets = vec![SecondaryMap::new(); self.modules.len()];
        let (mut end, mut align) = (0u64, 1);
        for ((module, global), data) in self.defined_variables() {
            align = data.layout.align.clamp(align, MAX_VARIABLE_BYTES);
            offsets[module][global] = end.next_multiple_of(data.layout.align.clamp(16, MAX_VARIABLE_BYTES));
            end = offsets[module][global].saturating_add(data.layout.size.max(1));
            if end > MAX_VARIABLE_BYTES {
                return Err(Error::Limit(format!("program-scope variables take over {MAX_VARIABLE_BYTES} bytes")));
            }
        }
        if end == 0 {
            self.offsets = offsets;
            return Ok(());
        }
        let mut memory =
            MmapMut::map_anon((end + align) as usize).map_err(|_| Error::NoMemory("program-scope variables"))?;
        let base = memory.as_ptr() as u64;
        let padding = base.next_multiple_of(align) - base;
        for ((module, global), _) in self.defined_variables() {
            offsets[module][global] += padding;
        }
        for ((module, global), data) in self.defined_variables() {
            let bytes = &mut memory[offsets[module][global] as usize..][..data.layout.size as usize];
            bytes[..data.bytes.len()].copy_from_slice(&data.bytes);
            for &(offset, target) in &data.relocations {
                let (home, target) = self.resolve_variable((module, target))?;
                let field = bytes[offset as usize..].first_chunk_mut().expect("a relocation lies in its variable");
                *field = u64::from_ne_bytes(*field).wrapping_add(base + offsets[home][target]).to_ne_bytes();
            }
        }
        (self.offsets, self.memory) = (offsets, Some(memory.into()));
        Ok(())
    }
}
