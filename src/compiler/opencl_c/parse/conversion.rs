//! Implicit conversions, casts and vector literals.

use super::Parser;
use super::expression::Arguments;
use crate::compiler::builtins::Number;
use crate::compiler::ir::Space;
use crate::compiler::opencl_c::constant;
use crate::compiler::opencl_c::diagnostics::Checked;
use crate::compiler::opencl_c::tree::{At, Expr, ExprId, ExprKind, ExprList};
use crate::compiler::opencl_c::types::{self, Type, TypeKind, is_float};

/// How well a value suits a type, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Exact,
    /// A pointer gains a qualifier or becomes generic.
    Qualified,
    Promoted,
    Converted,
    Splatted,
    /// Allowed, with this warning.
    Dubious(&'static str),
    /// Not allowed, for this reason.
    Wrong(&'static str),
}

/// Whether a pointer into `inner` is also one into `outer`.
pub fn encloses(outer: Type, inner: Type) -> bool {
    outer.space == inner.space || (outer.space == Some(Space::Generic) && inner.space != Some(Space::Constant))
}

impl Parser<'_, '_> {
    /// Converts a value that is known to be convertible.
    pub(super) fn convert(&mut self, value: ExprId, to: Type) -> Checked<ExprId> {
        let Expr { kind, ty, at, .. } = self.tree.exprs[value];
        let (source, target) = (ty.held_as(), to.held_as());
        match kind {
            _ if ty.kind == to.kind => Ok(value),
            _ if to.is_void() => self.node(ExprKind::Convert(value), to, at),
            ExprKind::Constant(bits) => self.constant(to, constant::convert(source, target, bits), at),
            // A comparison gives an `int`, which is often tested again at once.
            ExprKind::Convert(truth) if to == Type::BOOL && self.ty(truth) == Type::BOOL => Ok(truth),
            _ if source.width < target.width => {
                let component = self.convert(value, target.with_width(1).into())?;
                self.node(ExprKind::Splat(component), to, at)
            }
            _ => self.node(ExprKind::Convert(value), to, at),
        }
    }

    /// A scalar constant as one node, which may be used many times at no cost.
    pub(super) fn folded(&mut self, value: ExprId) -> Checked<Option<ExprId>> {
        self.tree.scalar_constant(value).map(|bits| self.constant(self.ty(value), bits, self.at(value))).transpose()
    }

    pub(super) fn is_null(&self, value: ExprId) -> bool {
        let ty = self.ty(value);
        (ty.is_integer() || self.tree.types.pointee(ty).is_some_and(Type::is_void))
            && self.tree.scalar_constant(value) == Some(0)
    }

    pub(super) fn fit(&self, value: ExprId, to: Type) -> Fit {
        let (from, types) = (self.ty(value), &self.tree.types);
        match (from.kind, to.kind) {
            (a, b) if a == b && !from.is_void() => Fit::Exact,
            (TypeKind::Number(a), TypeKind::Number(b) | TypeKind::Atomic(b)) if a.width == 1 => {
                let is_promotion = types::promoted(a) == b || (is_float(a) && is_float(b) && a.bytes() < b.bytes());
                match b.width {
                    1 if is_promotion => Fit::Promoted,
                    1 => Fit::Converted,
                    _ => Fit::Splatted,
                }
            }
            (_, TypeKind::Pointer(_) | TypeKind::Event) if self.is_null(value) => Fit::Converted,
            (TypeKind::Pointer(_), TypeKind::Number(Number::BOOL)) => Fit::Converted,
            (_, TypeKind::Sampler) if from.is_integer() => Fit::Converted,
            (TypeKind::Pointer(a), TypeKind::Pointer(b)) => {
                let (a, b) = (types[a].base, types[b].base);
                let are_compatible = types.are_compatible(a, b);
                if !encloses(b, a) {
                    Fit::Wrong("changes the address space of the pointer")
                } else if !are_compatible
                    && types.pointee(a).zip(types.pointee(b)).is_some_and(|(a, b)| a.space != b.space)
                {
                    Fit::Wrong("changes the address space of a nested pointer")
                } else if !(are_compatible || a.is_void() || b.is_void()) {
                    Fit::Dubious("mixes incompatible pointer types")
                } else if (a.is_const && !b.is_read_only()) || (a.is_volatile && !b.is_volatile) {
                    Fit::Dubious("discards qualifiers")
                } else if are_compatible {
                    if a.space == b.space { Fit::Qualified } else { Fit::Promoted }
                } else {
                    Fit::Converted
                }
            }
            _ if from.vector().is_some() && to.vector().is_some() => Fit::Wrong("needs a convert_ or as_ function"),
            _ if from.is_pointer() != to.is_pointer() && (from.is_integer() || to.is_integer()) => {
                Fit::Wrong("needs a cast")
            }
            _ => Fit::Wrong("is not possible"),
        }
    }

    /// Converts a value as assignment does.
    pub(super) fn coerce(&mut self, value: ExprId, to: Type) -> Checked<ExprId> {
        let (fit, at) = (self.fit(value, to), self.at(value));
        if let Fit::Dubious(reason) | Fit::Wrong(reason) = fit {
            let message =
                format!("converting {} to {} {reason}", self.quoted(self.ty(value)), self.quoted(to.unqualified()));
            if fit == Fit::Wrong(reason) {
                return self.fail(at, message);
            }
            self.warn(at, message);
        }
        self.convert_as_cast(value, to)
    }

    /// As `convert`, but `true` sets all the bits of a vector of integers.
    fn convert_as_cast(&mut self, mut value: ExprId, to: Type) -> Checked<ExprId> {
        if let Some(vector) = to.vector().filter(|&vector| !is_float(vector) && self.ty(value) == Type::BOOL) {
            value = self.convert(value, Number::BOOL.with_width(vector.width).into())?;
        }
        self.convert(value, to)
    }

    pub(super) fn cast(&mut self, value: ExprId, to: Type, at: At) -> Checked<ExprId> {
        let (from, types) = (self.ty(value), &self.tree.types);
        let is_allowed = match (types.pointee(from), types.pointee(to)) {
            _ if to.is_void() => true,
            (Some(a), Some(b)) => encloses(a, b) || encloses(b, a) || self.is_null(value),
            (Some(_), None) => to.is_integer(),
            (None, Some(_)) => from.is_integer(),
            (None, None) => !matches!(self.fit(value, to), Fit::Wrong(_)) && !matches!(to.kind, TypeKind::Atomic(_)),
        };
        if !is_allowed {
            let reason = if from.is_pointer() && to.is_pointer() { ", which is in another address space" } else { "" };
            return self.fail(at, format!("cannot cast {} to {}{reason}", self.quoted(from), self.quoted(to)));
        }
        self.convert_as_cast(value, to)
    }

    /// Whether a scalar is not zero.
    pub(super) fn truth(&mut self, value: ExprId) -> Checked<ExprId> {
        let ty = self.ty(value);
        if ty.scalar_number().is_none() && !ty.is_pointer() {
            return self.fail(self.at(value), format!("a condition must be a scalar, not {}", self.quoted(ty)));
        }
        self.convert(value, Type::BOOL)
    }

    pub(super) fn reinterpret(&mut self, value: ExprId, to: Type, at: At) -> Checked<ExprId> {
        let (from, types) = (self.ty(value), &self.tree.types);
        let has_bits = |ty: Type| !ty.is_aggregate() && !ty.is_void() && ty.kind != Type::BOOL.kind;
        if !has_bits(from) || !has_bits(to) || types.size(from) != types.size(to) {
            return self.fail(at, format!("cannot reinterpret {} as {}", self.quoted(from), self.quoted(to)));
        }
        self.node(ExprKind::Reinterpret(value), to, at)
    }

    pub(super) fn vector_of(&mut self, vector: Number, parts: &[ExprId], at: At) -> Checked<ExprId> {
        let (mut converted, mut width) = (Arguments::new(), 0);
        for &part in parts {
            let part_width = self.ty(part).vector().map_or(1, |part| part.width);
            converted.push(self.coerce(part, vector.with_width(part_width).into())?);
            width += usize::from(part_width);
        }
        if width != usize::from(vector.width) {
            return self.fail(at, format!("'{vector}' has {} components, but {width} are given", vector.width));
        }
        let list = self.list(&converted);
        self.node(ExprKind::Vector(list), vector.into(), at)
    }

    pub(super) fn list(&mut self, exprs: &[ExprId]) -> ExprList {
        ExprList::from_slice(exprs, &mut self.tree.lists)
    }
}
