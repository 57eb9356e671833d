//! Gathers all that a kernel calls into one function, and all that it names into one table of objects.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::ir::{Builder, Copier, Function, Global, Op, Space, Type, Value, Values};
use super::link::{FunctionId, VariableId};
use super::module::{ArgKind, KernelInfo};
use super::objects::{Home, Object, Objects, SMALL_OBJECT_BYTES};
use super::optimize::Body;
use super::{Error, Program, builtins};

/// The most instructions that a kernel may have once its calls are inlined.
pub const MAX_INLINED_INSTRUCTIONS: usize = 2_000_000;
pub const MAX_CALL_DEPTH: usize = 1000;
/// Functions of the built-in library belong to no module.
const LIBRARY: usize = usize::MAX;

pub struct Inlined {
    pub function: Function,
    pub objects: Objects,
    /// For each argument that is a pointer, its object.
    pub arg_objects: Vec<Option<Global>>,
    pub variables: FxHashMap<VariableId, Global>,
    pub local_bytes: u64,
}

/// `offsets` says where each argument lies in a launch block of `block_bytes`.
pub fn inline(program: &Program, index: usize, offsets: &[u32], block_bytes: u32) -> Result<Inlined, Error> {
    let info: &KernelInfo = &program.kernels()[index];
    let mut inliner = Inliner {
        program,
        objects: Objects::new(),
        variables: <_>::default(),
        bodies: <_>::default(),
        local_bytes: 0,
        size: 0,
    };
    let mut b = Builder::new(Function::new(info.name.clone(), &[], &[]));
    let block = inliner.objects.push(Object::new(Space::Constant, Home::LaunchBlock(block_bytes)));
    let (mut args, mut arg_objects) = (Vec::new(), Vec::new());
    for (arg, &offset) in info.args.iter().zip(offsets) {
        let object = match arg.kind {
            ArgKind::Pointer(Space::Local) => Some(Object::new(Space::Local, Home::LocalPointer(offset))),
            ArgKind::Pointer(space) => Some(Object::new(space, Home::Pointer(offset))),
            _ => None,
        };
        let object = object.map(|object| inliner.objects.push(object));
        let address = b.emit(Op::GlobalAddress(object.unwrap_or(block)), Type::PTR, &[]);
        args.push(match arg.kind {
            ArgKind::Pointer(_) => address,
            ArgKind::Value(_) | ArgKind::Image(..) => b.offset_imm(address, offset.into()),
            ArgKind::Sampler | ArgKind::Pipe(_) => b.emit(Op::Argument(offset), Type::I64, &[]),
        });
        arg_objects.push(object);
    }
    inliner.call(&mut b, program.kernel_function(index), &args, 0)?;
    b.ret(&[]);
    let Inliner { objects, variables, local_bytes, .. } = inliner;
    Ok(Inlined { function: b.finish(), objects, arg_objects, variables, local_bytes })
}

struct Inliner<'a> {
    program: &'a Program,
    objects: Objects,
    variables: FxHashMap<VariableId, Global>,
    bodies: FxHashMap<FunctionId, Rc<Body>>,
    local_bytes: u64,
    size: usize,
}

impl Inliner<'_> {
    fn body(&mut self, id: &FunctionId) -> Result<Rc<Body>, Error> {
        if let Some(body) = self.bodies.get(id) {
            return Ok(body.clone());
        }
        let function = match id.0 {
            LIBRARY => builtins::library_function(&id.1).map(|found| found.map(Arc::unwrap_or_clone)),
            module => self.program.module(module).functions.lower(&id.1),
        };
        let function =
            function.ok_or_else(|| Error::Invalid(format!("error: function '{}' is not defined", id.1)))??;
        Ok(self.bodies.entry(id.clone()).or_insert(Rc::new(Body::within_limits(function)?)).clone())
    }

    fn call(&mut self, b: &mut Builder, id: FunctionId, args: &[Value], depth: usize) -> Result<Values, Error> {
        let body = self.body(&id)?;
        let (source, params) = (&body.function, body.function.params());
        if params.len() != args.len() || params.iter().zip(args).any(|(&param, &arg)| source.ty(param) != b.ty(arg)) {
            return Err(mismatch(&id.1));
        }
        if depth > MAX_CALL_DEPTH {
            return Err(Error::Limit(format!("calls are nested more than {MAX_CALL_DEPTH} deep")));
        }
        let mut results = FxHashMap::<Value, (Arc<str>, Values)>::default();
        let mut fault = None;
        let returned = Copier::new(source).body(b, &body.cfg, args, &mut |copier, b, value| {
            let inst = &source[value];
            self.size += 1;
            let copy = match inst.op {
                _ if fault.is_some() => Ok(b.undef(inst.ty)),
                _ if self.size > MAX_INLINED_INSTRUCTIONS => Err(Error::Limit(format!(
                    "kernel '{}' has over {MAX_INLINED_INSTRUCTIONS} instructions once its calls are inlined",
                    b.name
                ))),
                Op::GlobalAddress(global) => {
                    self.object((id.0, global)).map(|object| b.emit(Op::GlobalAddress(object), Type::PTR, &[]))
                }
                Op::Call(callee) => self.resolve(id.0, &source.callees[callee]).and_then(|target| {
                    let args = copier.args(b, value);
                    results.insert(value, (target.1.clone(), self.call(b, target, &args, depth + 1)?));
                    Ok(b.undef(Type::VOID))
                }),
                Op::Result(index) => {
                    let (name, values) = &results[&inst.args[0]];
                    values
                        .get(index as usize)
                        .copied()
                        .filter(|&result| b.ty(result) == inst.ty)
                        .ok_or_else(|| mismatch(name))
                }
                _ => return None,
            };
            Some(copy.unwrap_or_else(|error| {
                fault = Some(error);
                b.undef(inst.ty)
            }))
        });
        fault.map_or(Ok(returned), Err)
    }

    fn resolve(&self, module: usize, name: &Arc<str>) -> Result<FunctionId, Error> {
        let is_own = || self.program.module(module).functions.callees(name).is_some();
        match module == LIBRARY || (name.starts_with("__cl_") && !is_own()) {
            true => Ok((LIBRARY, name.clone())),
            false => self.program.resolve_function(module, name),
        }
    }

    fn object(&mut self, id: VariableId) -> Result<Global, Error> {
        let id = self.program.resolve_variable(id)?;
        if let Some(&object) = self.variables.get(&id) {
            return Ok(object);
        }
        let module = self.program.module(id.0);
        let data = &module.globals[id.1];
        let home = if data.space == Space::Local {
            let start = self.local_bytes.next_multiple_of(data.layout.align.max(64));
            self.local_bytes = start.saturating_add(data.layout.size).min(1 << 48);
            Home::Arena(start as i64)
        } else {
            Home::Fixed(self.program.address(id))
        };
        let is_known = data.space == Space::Constant && data.relocations.is_empty() && data.host_name.is_none();
        let object = self.objects.push(Object {
            is_small: data.layout.size <= SMALL_OBJECT_BYTES,
            contents: is_known.then(|| (module.clone(), id.1)),
            ..Object::new(data.space, home)
        });
        self.variables.insert(id, object);
        Ok(object)
    }
}

fn mismatch(name: &str) -> Error {
    Error::Invalid(format!("error: a call to '{name}' does not match its definition"))
}
