//! Initialisers: braces, designators and strings, flattened into values at byte offsets.

use std::collections::BTreeMap;

use super::{Parser, limits};
use crate::compiler::headroom;
use crate::compiler::ir::{Global, Scalar, Space};
use crate::compiler::opencl_c::diagnostics::Checked;
use crate::compiler::opencl_c::token::Kind;
use crate::compiler::opencl_c::tree::{At, ExprId, ExprKind, Initializer, LocalId};
use crate::compiler::opencl_c::types::{Type, TypeKind};

/// An initialiser as it is being read.
#[derive(Default)]
struct Flattened {
    initializer: Initializer,
    /// The end of the furthest entry.
    end: u64,
}

/// The member or element of an aggregate that the next value goes to.
#[derive(Clone, Copy)]
struct Cursor {
    ty: Type,
    offset: u64,
    index: u64,
}

impl Parser<'_, '_> {
    /// Reads what follows the `=`. The type that it gives has the length of an array filled in.
    pub(super) fn initializer(&mut self, ty: Type) -> Checked<(Type, Initializer)> {
        let (at, mut flat) = (self.cursor, Flattened::default());
        self.layout(self.tree.types.innermost(ty), at)?;
        let length = if self.peek() == Kind::OpenBrace {
            self.braced(ty, 0, &mut flat)?
        } else if self.takes_string(ty, self.cursor) {
            self.string_initializer(ty, 0, &mut flat)?
        } else if ty.is_array() {
            return self.fail(at, "an array's initializer must be a list in braces");
        } else {
            let value = self.value(Self::assignment)?;
            self.add_entry(ty, 0, value, &mut flat)?;
            0
        };
        let ty = match self.tree.types.element(ty) {
            Some((element, None)) => Type { alignment: ty.alignment, ..self.array_type(element, Some(length), at)? },
            _ => ty,
        };
        flat.initializer.has_gaps |= flat.end < self.tree.types.size(ty);
        Ok((ty, flat.initializer))
    }

    pub(super) fn add_initial_bytes(&mut self, bytes: usize, at: At) -> Checked<()> {
        self.initial_bytes += bytes;
        self.check_limit(limits::INITIAL_BYTES, self.initial_bytes, at)?;
        headroom::grown(self.initial_bytes, bytes, headroom::PER_INITIAL_BYTE);
        Ok(())
    }

    fn add_entry(&mut self, ty: Type, offset: u64, value: ExprId, flat: &mut Flattened) -> Checked<()> {
        let value = self.coerce(value, ty)?;
        flat.initializer.has_gaps |= offset > flat.end;
        flat.end = flat.end.max(offset + self.tree.types.size(ty));
        flat.initializer.entries.push((offset, value));
        Ok(())
    }

    /// Clears what a designator has come back to, before it is initialised afresh.
    fn clear(&mut self, ty: Type, offset: u64, flat: &mut Flattened) -> Checked<()> {
        if offset < flat.end {
            flat.initializer.entries.push((offset, self.constant(ty, 0, self.cursor)?));
        }
        Ok(())
    }

    fn takes_string(&self, ty: Type, at: At) -> bool {
        let element = self.tree.types.element(ty).and_then(|(element, _)| element.scalar_number());
        self.token(at).kind == Kind::String && element.is_some_and(|number| number.scalar == Scalar::I8)
    }

    /// Gives the length of the string with its terminator.
    fn string_initializer(&mut self, ty: Type, offset: u64, flat: &mut Flattened) -> Checked<u64> {
        let (at, bytes) = (self.cursor, self.string_bytes()?);
        let room = self.tree.types.layout(ty).map_or(u64::MAX, |layout| layout.size);
        if bytes.len() as u64 > room {
            self.warn(at, "the string is too long for the array");
        }
        self.clear(ty, offset, flat)?;
        for (index, &byte) in (0..room).zip(&bytes) {
            let value = self.constant(Type::CHAR, byte.into(), at)?;
            self.add_entry(Type::CHAR, offset + index, value, flat)?;
        }
        Ok(bytes.len() as u64 + 1)
    }

    /// Reads a list in braces, and gives the number of elements that it has if it is an array's.
    fn braced(&mut self, ty: Type, offset: u64, flat: &mut Flattened) -> Checked<u64> {
        let at = self.advance();
        let length = self.nested(|this| {
            if this.takes_string(ty, this.cursor) {
                this.string_initializer(ty, offset, flat)
            } else if ty.is_aggregate() {
                this.clear(ty, offset, flat)?;
                this.members_or_elements(ty, offset, flat)
            } else if this.peek() == Kind::OpenBrace {
                this.braced(ty, offset, flat)
            } else {
                let value = this.braced_value(ty, at)?;
                this.add_entry(ty, offset, value, flat).map(|()| 0)
            }
        })?;
        self.eat(Kind::Comma);
        self.expect(Kind::CloseBrace)?;
        Ok(length)
    }

    /// The inside of the braces around a scalar's or a vector's value.
    fn braced_value(&mut self, ty: Type, at: At) -> Checked<ExprId> {
        let mut values = Vec::new();
        while self.peek() != Kind::CloseBrace {
            values.push(self.value(Self::assignment)?);
            if !self.eat(Kind::Comma) {
                break;
            }
        }
        match (ty.vector(), &values[..]) {
            (_, []) => self.constant(ty, 0, at),
            // `{0}` clears any type.
            (Some(_), &[only]) if self.tree.scalar_constant(only) == Some(0) => Ok(only),
            (Some(vector), _) => self.vector_of(vector, &values, at),
            (None, &[first, ref excess @ ..]) => {
                if let Some(&excess) = excess.first() {
                    self.warn(self.at(excess), "excess elements in the initializer");
                }
                Ok(first)
            }
        }
    }

    fn members_or_elements(&mut self, ty: Type, offset: u64, flat: &mut Flattened) -> Checked<u64> {
        // The first is for this list, and the others for the aggregates inside it whose braces are left out.
        let (mut path, mut length, mut has_excess) = (vec![Cursor { ty, offset, index: 0 }], 0, false);
        while self.peek() != Kind::CloseBrace {
            let mut repeats = 0;
            if matches!(self.peek(), Kind::Dot | Kind::OpenBracket) {
                path.truncate(1);
                repeats = self.designators(&mut path)?;
                self.expect(Kind::Equal)?;
            }
            if let Some((element, _)) = self.target(&path) {
                length = length.max(path[0].index + 1);
                let first = flat.initializer.entries.len();
                self.element_initializer(&mut path, flat)?;
                self.repeat_backward(first, repeats, self.tree.types.size(element), flat)?;
                self.step(&mut path);
            } else {
                if !std::mem::replace(&mut has_excess, true) {
                    self.warn(self.cursor, "excess elements in the initializer");
                }
                self.skip_element()?;
            }
            if !self.eat(Kind::Comma) {
                break;
            }
        }
        Ok(length)
    }

    /// Copies the entries from `first` on to as many earlier elements, for a designator `[a ... b]`.
    fn repeat_backward(&mut self, first: usize, repeats: u64, stride: u64, flat: &mut Flattened) -> Checked<()> {
        for index in (first..flat.initializer.entries.len()).filter(|_| repeats > 0) {
            let (offset, value) = flat.initializer.entries[index];
            let Some(value) = self.folded(value)? else {
                return self.fail(self.at(value), "a range of elements takes only scalar constants");
            };
            self.add_initial_bytes(repeats as usize * size_of::<(u64, ExprId)>(), self.at(value))?;
            flat.initializer.entries.extend((1..=repeats).map(|back| (offset - back * stride, value)));
        }
        Ok(())
    }

    fn skip_element(&mut self) -> Checked<()> {
        if !self.eat(Kind::OpenBrace) {
            return self.assignment().map(drop);
        }
        while !self.eat(Kind::CloseBrace) {
            self.nested(Self::skip_element)?;
            self.eat(Kind::Comma);
        }
        Ok(())
    }

    /// The type and offset of what the innermost cursor points to, unless it has passed the end.
    fn target(&self, path: &[Cursor]) -> Option<(Type, u64)> {
        let (&Cursor { ty, offset, index }, types) = (path.last()?, &self.tree.types);
        if let Some((element, length)) = types.element(ty) {
            // A flexible array member has no room.
            let length = length.unwrap_or(if path.len() == 1 { u64::MAX } else { 0 });
            return (index < length).then(|| (element, offset + index * types.size(element)));
        }
        let field = types.record(ty)?.fields.get(index as usize)?;
        types.layout(field.ty).map(|_| (field.ty, offset + field.offset))
    }

    /// Moves on from what was just initialised.
    fn step(&self, path: &mut Vec<Cursor>) {
        while let Some(last) = path.last_mut() {
            let is_union = self.tree.types.record(last.ty).is_some_and(|record| record.is_union);
            last.index = if is_union { u64::MAX } else { last.index + 1 };
            if path.len() == 1 || self.target(path).is_some() {
                return;
            }
            path.pop();
        }
    }

    fn current(&mut self, path: &[Cursor]) -> Checked<(Type, u64)> {
        self.target(path).map_or_else(|| self.fail(self.cursor, "there is no room for this initializer"), Ok)
    }

    fn descend(&mut self, path: &mut Vec<Cursor>) -> Checked<()> {
        let (ty, offset) = self.current(path)?;
        path.push(Cursor { ty, offset, index: 0 });
        Ok(())
    }

    fn element_initializer(&mut self, path: &mut Vec<Cursor>, flat: &mut Flattened) -> Checked<()> {
        // An expression is read early to see whether it is a whole struct or only its first member.
        let value = match self.peek() {
            Kind::OpenBrace | Kind::String => None,
            _ => Some(self.value(Self::assignment)?),
        };
        loop {
            let (ty, offset) = self.current(path)?;
            return match value {
                None if self.peek() == Kind::OpenBrace => self.braced(ty, offset, flat).map(drop),
                None if self.takes_string(ty, self.cursor) => self.string_initializer(ty, offset, flat).map(drop),
                _ if ty.is_aggregate() && value.is_none_or(|value| self.ty(value).kind != ty.kind) => {
                    self.descend(path)?;
                    continue;
                }
                Some(value) => self.add_entry(ty, offset, value, flat),
                None => self.value(Self::assignment).and_then(|value| self.add_entry(ty, offset, value, flat)),
            };
        }
    }

    /// A range of elements leaves the cursor at its last, and gives how many come before that.
    fn designators(&mut self, path: &mut Vec<Cursor>) -> Checked<u64> {
        loop {
            let (at, depth) = (self.advance(), path.len() - 1);
            if self.token(at).kind == Kind::Dot {
                let name = self.name()?;
                for (level, (index, _)) in self.member_path(path[depth].ty, name)?.into_iter().enumerate() {
                    if level > 0 {
                        self.descend(path)?;
                    }
                    path[depth + level].index = index as u64;
                }
            } else {
                let [least, index] = self.integer_range()?;
                self.expect(Kind::CloseBracket)?;
                let Some((element, length)) = self.tree.types.element(path[depth].ty) else {
                    return self.fail(at, format!("{} is not an array", self.quoted(path[depth].ty)));
                };
                if least < 0 || least > index || index >= length.unwrap_or(u64::MAX).into() {
                    return self.fail(at, format!("index {index} is outside the array"));
                }
                // Refuses an index that would make the array too large.
                self.array_type(element, Some(index as u64), at)?;
                path[depth].index = index as u64;
                if least < index {
                    return Ok((index - least) as u64);
                }
            }
            if !matches!(self.peek(), Kind::Dot | Kind::OpenBracket) {
                return Ok(0);
            }
            self.descend(path)?;
        }
    }

    pub(super) fn initialize_local(&mut self, local: LocalId, ty: Type, mut initializer: Initializer) -> Checked<()> {
        // A table gets a constant copy, unless it is nearly all zeros.
        let is_table = matches!(ty.kind, TypeKind::Array(_))
            && initializer.entries.len() > 1
            && self.tree.types.size(ty) <= 256 * initializer.entries.len() as u64
            && initializer.entries.iter().all(|&(_, value)| self.tree.constant(value).is_some());
        if is_table {
            let at = self.at(initializer.entries[0].1);
            let layout = self.layout(ty, at)?;
            let template = self.new_global("initializer".into(), Space::Constant, layout);
            self.initialize_global(template, ty, &initializer)?;
            initializer.template = Some(template);
        }
        let local = &mut self.tree.locals[local];
        (local.ty.kind, local.initializer) = (ty.kind, Some(initializer));
        Ok(())
    }

    pub(super) fn initialize_global(&mut self, global: Global, ty: Type, initializer: &Initializer) -> Checked<()> {
        let (mut bytes, mut relocations) = (Vec::new(), BTreeMap::new());
        for &(offset, value) in &initializer.entries {
            let (at, value_type) = (self.at(value), self.ty(value));
            let (start, end) = (offset as usize, (offset + self.tree.types.size(value_type)) as usize);
            self.add_initial_bytes(end - start.min(bytes.len()), at)?;
            bytes.resize(bytes.len().max(end), 0);
            bytes[start..end].fill(0);
            relocations.extract_if(offset.saturating_sub(7)..end as u64, |_, _| true).for_each(drop);
            let mut write = |from: &mut dyn Iterator<Item = u8>| {
                bytes[start..end].iter_mut().zip(from).for_each(|(to, byte)| *to = byte)
            };
            let written = match self.tree.exprs[value].kind {
                ExprKind::Constant(0) => Some(()),
                ExprKind::Load(place) if value_type.is_aggregate() => {
                    self.tree.fixed_bytes(place).map(|from| write(&mut from.iter().copied()))
                }
                _ => self.tree.constant(value).map(|constant| {
                    relocations.extend(constant.base.map(|base| (offset, base)));
                    write(&mut constant.bytes(value_type.held_as()));
                }),
            };
            if written.is_none() {
                return self.fail(at, "the initializer is not a compile-time constant");
            }
        }
        self.tree.is_fixed[global] = ty.is_read_only() && relocations.is_empty();
        let data = &mut self.tree.globals[global];
        (data.bytes, data.relocations) = (bytes, relocations.into_iter().collect());
        Ok(())
    }

    /// Reads the braces after a type in parentheses.
    pub(super) fn compound_literal(&mut self, ty: Type, at: At) -> Checked<ExprId> {
        self.enclosing(|this| {
            let (ty, initializer) = this.initializer(ty)?;
            let layout = this.layout(ty, at)?;
            if this.function.is_some() && ty.space != Some(Space::Constant) {
                let local = this.new_local(ty);
                this.initialize_local(local, ty, initializer)?;
                return this.node(ExprKind::Literal(local), ty.in_space(Space::Private), at);
            }
            let space = ty.space.unwrap_or(if this.version >= 200 { Space::Global } else { Space::Constant });
            let global = this.new_global("literal".into(), space, layout);
            // Only initialisers can read one outside a function, and they see its first value.
            this.initialize_global(global, Type { is_const: true, ..ty }, &initializer)?;
            this.node(ExprKind::Global(global), ty.in_space(space), at)
        })
    }
}
