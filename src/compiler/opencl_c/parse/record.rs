//! Structs, unions and enumerations.

use super::attribute::Attributes;
use super::scope::Namespace;
use super::{Keyword, Meaning, Parser, limits};
use crate::compiler::builtins::Number;
use crate::compiler::ir::Layout;
use crate::compiler::opencl_c::diagnostics::Checked;
use crate::compiler::opencl_c::token::{Kind, Symbol};
use crate::compiler::opencl_c::tree::At;
use crate::compiler::opencl_c::types::{Field, Record, RecordId, Type, TypeKind};

struct Member {
    name: Option<Symbol>,
    at: At,
    ty: Type,
    alignment: Option<u64>,
    is_packed: bool,
}

impl Parser<'_, '_> {
    /// Reads what follows `struct` or `union`, and says whether there was a tag.
    pub(super) fn record_specifier(&mut self, is_union: bool) -> Checked<(Type, bool)> {
        let mut attributes = Attributes::default();
        self.attributes(&mut attributes)?;
        let (start, tag) = (self.cursor, self.eat_name());
        let known = match tag {
            Some(tag) => self.tagged(tag),
            None if self.peek() == Kind::OpenBrace => None,
            None => return self.expected("a tag or '{'"),
        };
        let id = match known {
            Some((Type { kind: TypeKind::Record(id), .. }, _)) if self.tree.types.records[id].is_union == is_union => {
                id
            }
            Some((_, earlier)) => return self.clash(start, "another kind of type has the tag", earlier),
            None => self.new_record(is_union, tag),
        };
        if self.eat(Kind::OpenBrace) {
            let (packing, members) = (self.packing, self.members()?);
            self.attributes(&mut attributes)?;
            if self.tree.types.records[id].layout.is_some() {
                return self.clash(start, "redefinition of", known.map_or(start, |(_, earlier)| earlier));
            }
            self.lay_out(id, &members, &attributes, packing)?;
        }
        Ok((Type::of(TypeKind::Record(id)), tag.is_some()))
    }

    /// The type that the tag just read stands for, and where it was declared.
    fn tagged(&self, tag: At) -> Option<(Type, At)> {
        let binding = match self.peek() {
            Kind::OpenBrace | Kind::Semicolon => self.scopes.innermost(Namespace::Tag, self.symbol(tag))?,
            _ => *self.scopes.visible(Namespace::Tag, self.symbol(tag)),
        };
        if let Meaning::Type(ty) = binding.meaning { Some((ty, binding.at)) } else { None }
    }

    fn bind_tag(&mut self, tag: Option<At>, ty: Type) {
        if let Some(tag) = tag {
            self.scopes.bind(Namespace::Tag, self.symbol(tag), Meaning::Type(ty), tag);
        }
    }

    fn new_record(&mut self, is_union: bool, tag: Option<At>) -> RecordId {
        let keyword = if is_union { "union" } else { "struct" };
        let name = tag.map_or(String::new(), |tag| format!("{keyword} {}", self.text(tag)));
        let id = self.tree.types.records.push(Record { name, is_union, ..Record::default() });
        self.bind_tag(tag, Type::of(TypeKind::Record(id)));
        id
    }

    fn members(&mut self) -> Checked<Vec<Member>> {
        let mut members = Vec::new();
        while !self.eat(Kind::CloseBrace) {
            if self.is_finished() {
                return self.expected("'}'");
            }
            self.recovering(|this| this.member_declaration(&mut members));
        }
        Ok(members)
    }

    fn member_declaration(&mut self, members: &mut Vec<Member>) -> Checked<()> {
        self.eat_keyword(Keyword::Extension);
        if self.eat(Kind::Semicolon) {
            return Ok(());
        }
        if self.keyword() == Some(Keyword::StaticAssert) {
            return self.static_assertion();
        }
        let (start, specifiers) = (self.cursor, self.specifiers()?);
        if specifiers.storage.is_some() {
            return self.fail(start, "a member cannot have a storage class");
        }
        let member = |name, at, ty, attributes: &Attributes| Member {
            name,
            at,
            ty,
            alignment: attributes.alignment,
            is_packed: attributes.is_packed,
        };
        if self.peek() == Kind::Semicolon && specifiers.is_untagged_record {
            members.push(member(None, start, specifiers.ty, &specifiers.attributes));
        }
        while self.peek() != Kind::Semicolon {
            let declarator = self.object_declarator(&specifiers)?;
            if self.peek() == Kind::Colon {
                return self.fail(self.cursor, "bit-fields are not supported in OpenCL C");
            }
            let Some(name) = declarator.name else { return self.expected("a member's name") };
            let ty = declarator.ty;
            let inner = self.tree.types.innermost(ty);
            if inner.is_image_or_pipe() || matches!(inner.kind, TypeKind::Sampler | TypeKind::Event) {
                return self.fail(name, format!("a member cannot have the type {}", self.quoted(inner)));
            }
            if ty.space.is_some() {
                return self.fail(name, "a member cannot have an address space");
            }
            self.layout(inner, name)?;
            members.push(member(Some(self.symbol(name)), name, ty, &declarator.attributes));
            if !self.eat(Kind::Comma) {
                break;
            }
        }
        self.expect(Kind::Semicolon)
    }

    fn lay_out(&mut self, id: RecordId, members: &[Member], all: &Attributes, packing: Option<u64>) -> Checked<()> {
        let mut record = Record { is_union: self.tree.types.records[id].is_union, ..Record::default() };
        let mut whole = Layout { size: 0, align: all.alignment.unwrap_or(1) };
        for (index, &Member { name, at, ty, alignment, is_packed }) in members.iter().enumerate() {
            let natural = match self.tree.types.element(ty) {
                Some((element, None)) if index + 1 == members.len() => Layout { size: 0, ..self.layout(element, at)? },
                _ => self.layout(ty, at)?,
            };
            let align = if is_packed || all.is_packed { 1 } else { natural.align };
            let align = align.max(alignment.unwrap_or(1)).min(packing.unwrap_or(u64::MAX));
            let offset = if record.is_union { 0 } else { whole.size.next_multiple_of(align) };
            whole = Layout { size: whole.size.max(offset + natural.size), align: whole.align.max(align) };
            record.fields.push(Field { name, ty, offset });
            record.depth = record.depth.max(self.tree.types.depth(ty) + 1);
            self.check_limit(limits::OBJECT_BYTES, whole.size as usize, at)?;
            self.check_limit(limits::TYPE_DEPTH, record.depth, at)?;

            let inner = self.tree.types.record(self.tree.types.innermost(ty));
            record.has_const_member |= ty.is_const || inner.is_some_and(|inner| inner.has_const_member);
            let lent = inner.filter(|_| name.is_none()).into_iter().flat_map(|inner| inner.by_name.keys().copied());
            if let Some(twice) = name.into_iter().chain(lent).find(|&name| record.by_name.insert(name, index).is_some())
            {
                self.complain(at, format!("duplicate member '{}'", self.session.names.text(twice)));
            }
        }
        record.layout = Some(Layout { size: whole.size.next_multiple_of(whole.align), ..whole });
        let slot = &mut self.tree.types.records[id];
        *slot = Record { name: std::mem::take(&mut slot.name), ..record };
        Ok(())
    }

    /// Reads what follows `enum`.
    pub(super) fn enum_specifier(&mut self) -> Checked<Type> {
        let mut attributes = Attributes::default();
        self.attributes(&mut attributes)?;
        let (start, tag) = (self.cursor, self.eat_name());
        let has_base = self.peek() == Kind::Colon && self.starts_type(self.cursor + 1);
        let base = (has_base && self.eat(Kind::Colon)).then(|| self.type_name()).transpose()?;
        if base.is_some_and(|base| !base.is_integer()) {
            return self.fail(start, "an enumeration's underlying type must be an integer");
        }
        match (tag.and_then(|tag| self.tagged(tag)), self.peek()) {
            (None, Kind::OpenBrace) => self.advance(),
            (None, _) if tag.is_some() => return Ok(Number::UINT.into()),
            (None, _) => return self.expected("a tag or '{'"),
            (Some((ty, _)), next) if ty.is_integer() && next != Kind::OpenBrace => return Ok(ty),
            (Some((_, earlier)), _) => return self.clash(start, "redefinition of", earlier),
        };
        let (mut value, mut least, mut greatest) = (0i128, 0, 0);
        loop {
            let name = self.name()?;
            self.skip_attributes()?;
            if self.eat(Kind::Equal) {
                value = self.integer_constant()?;
            }
            let ty = base.unwrap_or(first_fitting(&[Number::INT, Number::UINT, Number::LONG], value, value));
            self.declare(name, Meaning::Constant(ty, value as u64))?;
            (least, greatest, value) = (least.min(value), greatest.max(value), value + 1);
            if !self.eat(Kind::Comma) || self.peek() == Kind::CloseBrace {
                break;
            }
        }
        self.expect(Kind::CloseBrace)?;
        self.attributes(&mut attributes)?;
        use Number as N;
        let sizes = [N::UCHAR, N::CHAR, N::USHORT, N::SHORT, N::UINT, N::INT, N::ULONG, N::LONG];
        let ty = base.unwrap_or(first_fitting(&sizes[if attributes.is_packed { 0 } else { 4 }..], least, greatest));
        self.bind_tag(tag, ty);
        Ok(ty)
    }
}

/// The first of the integer types that holds both values, or else `ulong`.
pub fn first_fitting(candidates: &[Number], least: i128, greatest: i128) -> Type {
    let fits = |number: &&Number| {
        let end = 1i128 << (number.component().bits() - u32::from(number.signed));
        least >= if number.signed { -end } else { 0 } && greatest < end
    };
    candidates.iter().find(fits).map_or(Type::SIZE, |&number| number.into())
}
