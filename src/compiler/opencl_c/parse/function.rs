//! Declarations and definitions of functions, and what the host is told of kernels.

use super::attribute::KernelAttributes;
use super::declarator::{Declarator, Parameter};
use super::predeclared::Storage;
use super::specifier::Specifiers;
use super::statement::FunctionState;
use super::{Keyword, Meaning, Parser, limits};
use crate::compiler::builtins::{self, Number};
use crate::compiler::ir::Space;
use crate::compiler::module::{ArgInfo, ArgKind, KernelInfo, Qualifiers};
use crate::compiler::opencl_c::diagnostics::Checked;
use crate::compiler::opencl_c::token::Kind;
use crate::compiler::opencl_c::tree::{At, Body, ENTRY_SUFFIX, Function, FunctionId};
use crate::compiler::opencl_c::types::{Type, TypeKind};

/// What the parser knows of a function beyond what the tree keeps.
pub struct Declared {
    pub id: FunctionId,
    pub at: At,
    pub is_overloadable: bool,
    pub first_call: Option<At>,
    is_defined: bool,
    attributes: KernelAttributes,
}

impl Parser<'_, '_> {
    /// Gives the function's index among those of its name.
    pub(super) fn declare_function(
        &mut self,
        name: At,
        specifiers: &Specifiers,
        declarator: Declarator,
        params: &[Parameter],
    ) -> Checked<usize> {
        let Declarator { ty: result, attributes, .. } = declarator;
        let is_static = specifiers.storage == Some(Storage::Static);
        if result.is_array() || result.is_image_or_pipe() || result.space.is_some_and(|space| space != Space::Private) {
            self.complain(name, format!("a function cannot return {}", self.quoted(result)));
        } else if specifiers.is_kernel && !result.is_void() {
            self.complain(name, "a kernel must return 'void'");
        } else if specifiers.is_kernel && is_static {
            self.complain(name, "a kernel cannot be 'static'");
        } else if !specifiers.is_kernel && !attributes.kernel.texts.is_empty() {
            self.complain(name, format!("only a kernel can have the attribute {}", attributes.kernel.texts[0]));
        }
        self.redeclare(name, Meaning::Function, |earlier| earlier == Meaning::Function)?;
        let function = Function {
            name: self.text(name).into(),
            result: result.unqualified(),
            params: params.iter().map(|param| param.ty.unqualified()).collect(),
            is_static,
            is_weak: false,
            is_kernel: false,
            body: None,
            builtin: None,
        };
        let index = self.find_or_add(name, function, attributes.is_overloadable && !specifiers.is_kernel)?;
        let symbol = self.symbol(name);
        let declared = &mut self.linked.functions.entry(symbol).or_default()[index];
        if !attributes.kernel.texts.is_empty() {
            declared.attributes = attributes.kernel;
        }
        let function = &mut self.tree.functions[declared.id];
        // Every unit that includes an inline function defines it, and any one definition will do.
        function.is_weak |= specifiers.is_inline || attributes.is_weak;
        function.is_kernel |= specifiers.is_kernel;
        Ok(index)
    }

    fn find_or_add(&mut self, name: At, mut function: Function, is_overloadable: bool) -> Checked<usize> {
        let symbol = self.symbol(name);
        let (all, types) = (self.linked.functions.entry(symbol).or_default(), &self.tree.types);
        for (index, declared) in all.iter().enumerate() {
            let (earlier, at) = (&self.tree.functions[declared.id], declared.at);
            let same_params = earlier.params.len() == function.params.len()
                && earlier.params.iter().zip(&function.params).all(|(&a, &b)| types.are_compatible(a, b));
            if same_params && types.are_compatible(earlier.result, function.result) {
                return Ok(index);
            }
            if same_params || !(is_overloadable || declared.is_overloadable) {
                return self.clash(name, "conflicting types for", at);
            }
        }
        if is_overloadable {
            let params: Vec<_> = function.params.iter().map(|&ty| self.distinct_name(ty)).collect();
            function.name = format!("{}({})", function.name, params.join(", ")).into();
        }
        let (id, attributes) = (self.tree.functions.push(function), KernelAttributes::default());
        let all = self.linked.functions.entry(symbol).or_default();
        all.push(Declared { id, at: name, is_overloadable, first_call: None, is_defined: false, attributes });
        let count = all.len();
        self.check_limit(limits::OVERLOADS, count, name).map(|()| count - 1)
    }

    /// A name that tells a parameter's type from every other.
    fn distinct_name(&self, ty: Type) -> String {
        match ty.kind {
            TypeKind::Image(_, access) | TypeKind::Pipe(_, access) => {
                format!("{access:?} {}", self.tree.types.describe(ty))
            }
            _ => self.tree.types.describe(ty),
        }
    }

    pub(super) fn define_function(&mut self, name: At, index: usize, params: &[Parameter]) -> Checked<()> {
        if self.function.is_some() {
            return self.fail(name, "a function cannot be defined inside another; is a '}' missing?");
        }
        let symbol = self.symbol(name);
        let declared = &mut self.linked.functions.entry(symbol).or_default()[index];
        let (id, earlier, attributes) = (declared.id, declared.at, std::mem::take(&mut declared.attributes));
        if std::mem::replace(&mut declared.is_defined, true) {
            return self.clash(name, "redefinition of", earlier);
        }
        let Function { result, is_kernel, .. } = self.tree.functions[id];
        if !result.is_void() {
            self.layout(result, name)?;
        }
        if is_kernel {
            self.add_kernel(name, params, attributes)?;
        }
        self.function = Some(FunctionState::new(name, result, is_kernel));
        let body = self.in_scope(|this| {
            let mut locals = Vec::with_capacity(params.len());
            for param in params {
                this.layout(param.ty, param.at)?;
                let local = this.new_local(param.ty);
                locals.push(local);
                param.name.map_or(Ok(()), |name| this.declare(name, Meaning::Local(local, None)))?;
            }
            this.expect(Kind::OpenBrace)?;
            Ok((locals, this.rest_of_block()?))
        });
        let (callees, has_labels) = self.finish_body();
        let (params, statements) = body?;
        let statement = self.block(statements);
        self.tree.functions[id].body = Some(Body { params, statement, callees, has_labels });
        Ok(())
    }

    fn add_kernel(&mut self, name: At, params: &[Parameter], attributes: KernelAttributes) -> Checked<()> {
        let args = params.iter().map(|param| self.argument_info(param)).collect::<Checked<_>>()?;
        let name = self.text(name).into_owned();
        self.kernels.push(KernelInfo {
            function: format!("{name}{ENTRY_SUFFIX}").into(),
            name: name.into(),
            args,
            required_group_size: attributes.group_size,
            required_sub_group_size: attributes.sub_group_size,
            attributes: attributes.texts.join(" "),
            uniform_groups: self.version < 200 || self.session.options.uniform_work_group_size,
        });
        Ok(())
    }

    fn argument_info(&mut self, param: &Parameter) -> Checked<ArgInfo> {
        let (ty, mut qualifiers) = (param.ty, Qualifiers::default());
        let (mut named, mut suffix) = (ty, "");
        let kind = match ty.kind {
            TypeKind::Pointer(id) => {
                (named, suffix) = (self.tree.types[id].base, "*");
                let (is_const, is_volatile) = (named.is_read_only(), named.is_volatile);
                qualifiers = Qualifiers { is_const, is_restrict: ty.is_restrict, is_volatile };
                let space = named.space.unwrap_or(Space::Generic);
                if matches!(space, Space::Private | Space::Generic) {
                    self.complain(param.at, "a kernel's pointer must be to __global, __constant or __local memory");
                } else if named.is_pointer() && self.version < 200 {
                    self.complain(param.at, "before OpenCL C 2.0, a kernel cannot take a pointer to a pointer");
                }
                ArgKind::Pointer(space)
            }
            TypeKind::Image(shape, access) => ArgKind::Image(shape, access),
            TypeKind::Pipe(packet, access) => {
                named = self.tree.types[packet].base;
                ArgKind::Pipe(access)
            }
            TypeKind::Sampler => ArgKind::Sampler,
            _ => {
                // The host cannot know the size of these.
                let is_size = |(at, _)| matches!(&*self.text(at), "size_t" | "ptrdiff_t" | "intptr_t" | "uintptr_t");
                if param.spelled.is_some_and(is_size)
                    || matches!(ty.kind, TypeKind::Event | TypeKind::ReserveId | TypeKind::Number(Number::BOOL))
                {
                    self.complain(param.at, format!("a kernel cannot take a '{}'", self.spelled_name(param, ty)));
                }
                ArgKind::Value(self.layout(ty, param.at)?)
            }
        };
        let name = Some(param.name.map_or(String::new(), |name| self.text(name).into()));
        Ok(ArgInfo { kind, name, type_name: Some(self.spelled_name(param, named) + suffix), qualifiers })
    }

    /// The name of a type as the parameter's declaration has it.
    fn spelled_name(&self, param: &Parameter, ty: Type) -> String {
        match param.spelled {
            Some((at, kind)) if kind == ty.kind && self.meaning(at) == Meaning::Keyword(Keyword::Enum) => {
                format!("enum {}", self.text(at + 1))
            }
            Some((at, kind)) if kind == ty.kind => self.text(at).into(),
            _ => self.tree.types.describe(ty.unqualified()),
        }
    }

    /// Deals with the functions that are called but have no body here.
    pub(super) fn finish_functions(&mut self) {
        let all = self.linked.functions.values().flatten().filter(|declared| !declared.is_defined);
        let mut missing: Vec<_> = all.filter_map(|declared| Some((declared.first_call?, declared.id))).collect();
        missing.sort_unstable();
        for (call, id) in missing {
            let (name, function) = (self.text(call), &self.tree.functions[id]);
            let params: Option<Vec<_>> = function.params.iter().map(|&ty| self.value_type(ty)).collect();
            let overload = params.and_then(|params| {
                let overload = builtins::resolve(&name, &params).ok()?;
                (overload.params[..] == params && Some(overload.result) == self.value_type(function.result))
                    .then_some(overload)
            });
            if let Some(overload) = overload {
                self.tree.functions[id].builtin = Some(self.tree.overloads.push(overload));
            } else if function.is_static && !self.session.diagnostics.has_errors() {
                self.warn(call, format!("static function '{name}' is called but never defined"));
            }
        }
    }
}
