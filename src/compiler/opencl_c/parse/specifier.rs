//! The words that start a declaration: its storage class, qualifiers and base type.

use super::attribute::Attributes;
use super::predeclared::Storage;
use super::{Keyword, Meaning, Parser};
use crate::compiler::builtins::Number;
use crate::compiler::ir::{Layout, Scalar, Space};
use crate::compiler::module::ImageAccess;
use crate::compiler::opencl_c::diagnostics::{Checked, Reported};
use crate::compiler::opencl_c::token::Kind;
use crate::compiler::opencl_c::tree::At;
use crate::compiler::opencl_c::types::{Type, TypeKind};

pub struct Specifiers {
    pub ty: Type,
    pub storage: Option<Storage>,
    pub is_inline: bool,
    pub is_kernel: bool,
    pub attributes: Attributes,
    /// The first token of a typedef's name or of an `enum`, by which a kernel's argument is reported.
    pub spelled: Option<At>,
    /// Whether the type is a struct or union that is defined here with no tag.
    pub is_untagged_record: bool,
    /// The address space of the object in a `typeof`. A pointer points there, but a variable is not put there.
    pub pointee_space: Option<Space>,
}

/// The words that make up the base type.
#[derive(Default)]
struct Words {
    base: Option<Type>,
    /// Whether `base` is the keyword `char`, which may have a sign.
    is_char: bool,
    ints: usize,
    shorts: usize,
    longs: usize,
    signed: Option<bool>,
}

impl Words {
    fn has_integer_word(&self) -> bool {
        self.ints + self.shorts + self.longs > 0
    }

    fn is_empty(&self) -> bool {
        self.base.is_none() && self.signed.is_none() && !self.has_integer_word()
    }

    fn combine(&self) -> Option<Type> {
        let scalar = match (self.base, self.ints, self.shorts, self.longs) {
            (Some(_), 0, 0, 0) if self.is_char => Scalar::I8,
            (Some(base), 0, 0, 0) if self.signed.is_none() => return Some(base),
            (None, 0 | 1, 0, 0) => Scalar::I32,
            (None, 0 | 1, 1, 0) => Scalar::I16,
            (None, 0 | 1, 0, 1 | 2) => Scalar::I64,
            _ => return None,
        };
        Some(Number::new(scalar, self.signed.unwrap_or(true), 1).into())
    }
}

impl Parser<'_, '_> {
    pub(super) fn starts_type(&self, at: At) -> bool {
        match self.meaning(at) {
            Meaning::Type(_) => true,
            Meaning::Keyword(keyword) => keyword.is_specifier(),
            _ => false,
        }
    }

    pub(super) fn specifiers(&mut self) -> Checked<Specifiers> {
        self.nested(Self::read_specifiers)
    }

    fn read_specifiers(&mut self) -> Checked<Specifiers> {
        let (start, mut words, mut access, mut is_pipe) = (self.cursor, Words::default(), None, false);
        let mut all = Specifiers {
            ty: Type::VOID,
            storage: None,
            is_inline: false,
            is_kernel: false,
            attributes: Attributes::default(),
            spelled: None,
            is_untagged_record: false,
            pointee_space: None,
        };
        loop {
            self.qualifiers(&mut all.ty, &mut all.attributes)?;
            let at = self.cursor;
            let keyword = match self.meaning(at) {
                Meaning::Type(ty) if words.is_empty() => {
                    (words.base, all.spelled) = (Some(ty), Some(self.advance()));
                    continue;
                }
                Meaning::Keyword(keyword) if keyword.is_specifier() => keyword,
                _ => break,
            };
            self.advance();
            let mut base = None;
            match keyword {
                Keyword::Basic(kind) => (base, words.is_char) = (Some(Type::of(kind)), kind == Type::CHAR.kind),
                Keyword::Int => words.ints += 1,
                Keyword::Short => words.shorts += 1,
                Keyword::Long => words.longs += 1,
                Keyword::Signed | Keyword::Unsigned if words.signed == Some(keyword != Keyword::Signed) => {
                    return self.fail(at, "a type cannot be both signed and unsigned");
                }
                Keyword::Signed | Keyword::Unsigned => words.signed = Some(keyword == Keyword::Signed),
                Keyword::Struct | Keyword::Union => {
                    let (ty, is_tagged) = self.record_specifier(keyword == Keyword::Union)?;
                    (base, all.is_untagged_record) = (Some(ty), !is_tagged);
                }
                Keyword::Enum => (base, all.spelled) = (Some(self.enum_specifier()?), Some(at)),
                Keyword::Typeof => base = Some(self.parenthesized(|this| this.type_of(&mut all))?),
                Keyword::Access(mode) if access.is_some_and(|(_, earlier)| earlier != mode) => {
                    return self.fail(at, "multiple access qualifiers");
                }
                Keyword::Access(mode) => access = Some((at, mode)),
                Keyword::Pipe => is_pipe = true,
                Keyword::Alignas => self.alignment(&mut all.attributes)?,
                Keyword::Storage(storage) => self.storage_class(storage, &mut all, at)?,
                Keyword::Inline => all.is_inline = true,
                Keyword::Kernel => all.is_kernel = true,
                _ => {}
            }
            if base.is_some() && std::mem::replace(&mut words.base, base).is_some() {
                return self.fail(at, "two types in one declaration; is a ';' missing?");
            }
        }
        if words.is_empty() {
            self.missing_type(start)?;
        }
        let Some(base) = words.combine() else { return self.fail(start, "invalid combination of type specifiers") };
        let base = self.apply_vector_size(base, &mut all.attributes)?;
        all.ty = self.qualify(base, all.ty, start)?;
        if is_pipe {
            self.layout(base, start)?;
            all.ty.kind = TypeKind::Pipe(self.tree.types.derive(base.unqualified(), None), ImageAccess::ReadOnly);
        }
        if let Some((at, mode)) = access {
            all.ty.kind = match all.ty.kind {
                TypeKind::Image(shape, _) if mode != ImageAccess::ReadWrite || self.version >= 200 => {
                    TypeKind::Image(shape, mode)
                }
                TypeKind::Pipe(packet, _) if mode != ImageAccess::ReadWrite => TypeKind::Pipe(packet, mode),
                _ => return self.fail(at, format!("'{}' cannot qualify {} here", self.text(at), self.quoted(all.ty))),
            };
        }
        Ok(all)
    }

    fn storage_class(&mut self, storage: Storage, all: &mut Specifiers, at: At) -> Checked<()> {
        if storage == Storage::Automatic {
            self.complain(at, format!("OpenCL C does not support the '{}' storage class", self.text(at)));
        } else if all.storage.replace(storage).is_some_and(|earlier| earlier != storage) {
            return self.fail(at, "multiple storage classes in one declaration");
        }
        Ok(())
    }

    /// Accepts C89's implicit `int` where that must be what was meant.
    fn missing_type(&mut self, start: At) -> Checked<()> {
        let (at, after) = (self.cursor, self.token(self.cursor + 1).kind);
        match self.peek() {
            Kind::Identifier if self.meaning(at) == Meaning::Excused => Err(Reported),
            Kind::Identifier if at > start && matches!(after, Kind::Equal | Kind::Semicolon | Kind::OpenParen) => {
                self.warn(at, "type specifier missing, defaults to 'int'");
                Ok(())
            }
            Kind::Identifier if self.keyword().is_none() => {
                self.scopes.excuse(self.symbol(at));
                self.fail(at, format!("unknown type name '{}'", self.text(at)))
            }
            _ => self.expected("a type"),
        }
    }

    /// Adds the qualifiers and attributes at the cursor.
    pub(super) fn qualifiers(&mut self, ty: &mut Type, attributes: &mut Attributes) -> Checked<()> {
        loop {
            match self.keyword() {
                Some(Keyword::Const) => ty.is_const = true,
                Some(Keyword::Volatile) => ty.is_volatile = true,
                Some(Keyword::Restrict) => ty.is_restrict = true,
                Some(Keyword::Space(space)) => *ty = self.qualify(*ty, Type::VOID.in_space(space), self.cursor)?,
                Some(Keyword::Attribute) => {
                    self.attributes(attributes)?;
                    continue;
                }
                _ => return Ok(()),
            }
            self.advance();
        }
    }

    /// Adds the qualifiers of `added` to a type.
    pub(super) fn qualify(&mut self, ty: Type, added: Type, at: At) -> Checked<Type> {
        if ty.space.zip(added.space).is_some_and(|(a, b)| a != b) {
            return self.fail(at, "multiple address spaces specified for a type");
        }
        Ok(Type {
            space: ty.space.or(added.space),
            is_restrict: ty.is_restrict | added.is_restrict,
            ..ty.within(added)
        })
    }

    fn type_of(&mut self, all: &mut Specifiers) -> Checked<Type> {
        if self.starts_type(self.cursor) {
            return self.type_name();
        }
        let operand = self.unevaluated(Self::expression)?;
        all.pointee_space = self.ty(operand).space;
        Ok(Type { space: None, ..self.ty(operand) })
    }

    /// The layout of a type that must be complete.
    pub(super) fn layout(&mut self, ty: Type, at: At) -> Checked<Layout> {
        match self.tree.types.layout(ty) {
            Some(layout) => Ok(layout),
            None => self.fail(at, format!("{} is an incomplete type", self.quoted(ty.unqualified()))),
        }
    }
}
