//! The types of OpenCL C, their layouts and their names.

use std::ops::Index;

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;

use super::token::Symbol;
use crate::compiler::builtins::Number;
use crate::compiler::ir::{Layout, Scalar, Space};
use crate::compiler::module::{ImageAccess, ImageShape};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DerivedId(u32);
entity_impl!(DerivedId);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RecordId(u32);
entity_impl!(RecordId);

/// An enumeration is its underlying integer type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum TypeKind {
    Void,
    Number(Number),
    Atomic(Number),
    Pointer(DerivedId),
    Array(DerivedId),
    Record(RecordId),
    Image(ImageShape, ImageAccess),
    Pipe(DerivedId, ImageAccess),
    Sampler,
    Event,
    ReserveId,
}

/// An array's qualifiers are those of its elements, and are kept on the array.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type {
    pub kind: TypeKind,
    pub is_const: bool,
    pub is_volatile: bool,
    pub is_restrict: bool,
    /// Always known for an object, and for what a pointer points to.
    pub space: Option<Space>,
    /// The logarithm of the alignment that a typedef gave it.
    pub alignment: Option<u8>,
}

impl Type {
    pub const VOID: Type = Type::of(TypeKind::Void);
    pub const BOOL: Type = Type::of(TypeKind::Number(Number::BOOL));
    pub const CHAR: Type = Type::of(TypeKind::Number(Number::CHAR));
    pub const INT: Type = Type::of(TypeKind::Number(Number::INT));
    pub const LONG: Type = Type::of(TypeKind::Number(Number::LONG));
    pub const SIZE: Type = Type::of(TypeKind::Number(Number::ULONG));

    pub const fn of(kind: TypeKind) -> Type {
        Type { kind, is_const: false, is_volatile: false, is_restrict: false, space: None, alignment: None }
    }

    pub fn unqualified(self) -> Type {
        Type::of(self.kind)
    }

    pub fn in_space(self, space: Space) -> Type {
        Type { space: Some(space), ..self }
    }

    /// The type of a part of an object of type `whole`.
    pub fn within(self, whole: Type) -> Type {
        let (is_const, is_volatile) = (self.is_const | whole.is_const, self.is_volatile | whole.is_volatile);
        Type { is_const, is_volatile, space: whole.space, ..self }
    }

    pub fn number(self) -> Option<Number> {
        if let TypeKind::Number(number) = self.kind { Some(number) } else { None }
    }

    pub fn vector(self) -> Option<Number> {
        self.number().filter(|number| number.width > 1)
    }

    pub fn scalar_number(self) -> Option<Number> {
        self.number().filter(|number| number.width == 1)
    }

    /// Whether it is a scalar integer or `bool`.
    pub fn is_integer(self) -> bool {
        self.scalar_number().is_some_and(|number| !is_float(number))
    }

    pub fn is_pointer(self) -> bool {
        matches!(self.kind, TypeKind::Pointer(_))
    }

    pub fn is_array(self) -> bool {
        matches!(self.kind, TypeKind::Array(_))
    }

    pub fn is_aggregate(self) -> bool {
        matches!(self.kind, TypeKind::Array(_) | TypeKind::Record(_))
    }

    pub fn is_void(self) -> bool {
        self.kind == TypeKind::Void
    }

    pub fn is_image_or_pipe(self) -> bool {
        matches!(self.kind, TypeKind::Image(..) | TypeKind::Pipe(..))
    }

    pub fn is_read_only(self) -> bool {
        self.is_const || self.space == Some(Space::Constant)
    }

    /// How the IR holds a value: an aggregate as its address, and `void` as no components.
    pub fn held_as(self) -> Number {
        match self.kind {
            TypeKind::Number(number) | TypeKind::Atomic(number) => number,
            TypeKind::Void => Number::ULONG.with_width(0),
            _ => Number::ULONG,
        }
    }
}

impl From<Number> for Type {
    fn from(number: Number) -> Type {
        Type::of(TypeKind::Number(number))
    }
}

pub fn is_float(number: Number) -> bool {
    number.component().is_float()
}

/// The size of one component in memory, where a `bool` is a byte.
pub fn component_bytes(number: Number) -> u64 {
    number.component().bytes().max(1).into()
}

pub fn space_name(space: Space) -> &'static str {
    match space {
        Space::Private => "__private",
        Space::Local => "__local",
        Space::Global => "__global",
        Space::Constant => "__constant",
        Space::Generic => "__generic",
    }
}

pub const IMAGE_NAMES: [(&str, ImageShape); 8] = [
    ("image1d_t", ImageShape::D1),
    ("image1d_array_t", ImageShape::D1Array),
    ("image1d_buffer_t", ImageShape::D1Buffer),
    ("image2d_t", ImageShape::D2),
    ("image2d_array_t", ImageShape::D2Array),
    ("image2d_depth_t", ImageShape::D2Depth),
    ("image2d_array_depth_t", ImageShape::D2ArrayDepth),
    ("image3d_t", ImageShape::D3),
];

/// What a pointer, array or pipe is made from.
pub struct Derived {
    pub base: Type,
    /// An array's length, if it is known.
    pub length: Option<u64>,
    depth: usize,
}

/// A struct or union.
#[derive(Default)]
pub struct Record {
    pub name: String,
    pub is_union: bool,
    pub fields: Vec<Field>,
    /// The field that has each name, or the anonymous one that holds a member of that name.
    pub by_name: FxHashMap<Symbol, usize>,
    /// `None` until the definition is complete.
    pub layout: Option<Layout>,
    pub depth: usize,
    pub has_const_member: bool,
}

#[derive(Clone, Copy)]
pub struct Field {
    pub name: Option<Symbol>,
    pub ty: Type,
    pub offset: u64,
}

#[derive(Default)]
pub struct Types {
    derived: PrimaryMap<DerivedId, Derived>,
    known: FxHashMap<(Type, Option<u64>), DerivedId>,
    pub records: PrimaryMap<RecordId, Record>,
}

impl Index<DerivedId> for Types {
    type Output = Derived;
    fn index(&self, id: DerivedId) -> &Derived {
        &self.derived[id]
    }
}

impl Types {
    pub fn derive(&mut self, base: Type, length: Option<u64>) -> DerivedId {
        let depth = self.depth(base) + 1;
        *self.known.entry((base, length)).or_insert_with(|| self.derived.push(Derived { base, length, depth }))
    }

    pub fn pointer(&mut self, pointee: Type) -> Type {
        Type::of(TypeKind::Pointer(self.derive(pointee, None)))
    }

    pub fn array(&mut self, element: Type, length: Option<u64>) -> Type {
        let bare = Type { alignment: element.alignment, ..element.unqualified() };
        Type { kind: TypeKind::Array(self.derive(bare, length)), alignment: None, ..element }
    }

    pub fn pointee(&self, ty: Type) -> Option<Type> {
        if let TypeKind::Pointer(id) = ty.kind { Some(self[id].base) } else { None }
    }

    /// An array's element type and length.
    pub fn element(&self, ty: Type) -> Option<(Type, Option<u64>)> {
        if let TypeKind::Array(id) = ty.kind { Some((self[id].base.within(ty), self[id].length)) } else { None }
    }

    /// The type that is left when all of an array's dimensions are taken away.
    pub fn innermost(&self, ty: Type) -> Type {
        self.element(ty).map_or(ty, |(element, _)| self.innermost(element))
    }

    pub fn record(&self, ty: Type) -> Option<&Record> {
        if let TypeKind::Record(id) = ty.kind { Some(&self.records[id]) } else { None }
    }

    /// How deeply pointers, arrays and records are nested in it.
    pub fn depth(&self, ty: Type) -> usize {
        match ty.kind {
            TypeKind::Pointer(id) | TypeKind::Array(id) | TypeKind::Pipe(id, _) => self[id].depth,
            TypeKind::Record(id) => self.records[id].depth,
            _ => 0,
        }
    }

    /// `None` for an incomplete type.
    pub fn layout(&self, ty: Type) -> Option<Layout> {
        let natural = match ty.kind {
            TypeKind::Void => return None,
            TypeKind::Record(id) => self.records[id].layout?,
            TypeKind::Array(id) => {
                let element = self.layout(self[id].base)?;
                Layout { size: element.size.saturating_mul(self[id].length?), ..element }
            }
            _ => {
                let size = ty.held_as().bytes().max(1).into();
                Layout { size, align: size }
            }
        };
        Some(Layout { align: ty.alignment.map_or(natural.align, |log| 1 << log), ..natural })
    }

    /// The size of a type, or zero if it is incomplete.
    pub fn size(&self, ty: Type) -> u64 {
        self.layout(ty).map_or(0, |layout| layout.size)
    }

    /// Whether two types are the same but for their outermost qualifiers and unknown array lengths.
    pub fn are_compatible(&self, a: Type, b: Type) -> bool {
        match (a.kind, b.kind) {
            _ if a.kind == b.kind => true,
            (TypeKind::Pointer(a), TypeKind::Pointer(b)) | (TypeKind::Array(a), TypeKind::Array(b)) => {
                let (a, b) = (&self[a], &self[b]);
                let qualifiers = |ty: Type| (ty.is_const, ty.is_volatile, ty.space);
                a.length.zip(b.length).is_none_or(|(a, b)| a == b)
                    && qualifiers(a.base) == qualifiers(b.base)
                    && self.are_compatible(a.base, b.base)
            }
            _ => false,
        }
    }

    /// The type much as C spells it.
    pub fn describe(&self, ty: Type) -> String {
        let words = [ty.is_const.then_some("const"), ty.is_volatile.then_some("volatile"), ty.space.map(space_name)];
        let qualifiers: String = words.iter().flatten().flat_map(|word| [word, " "]).collect();
        let name = match ty.kind {
            TypeKind::Void => "void".into(),
            TypeKind::Number(number) => number.to_string(),
            TypeKind::Atomic(number) => format!("atomic_{number}"),
            TypeKind::Pointer(id) => return format!("{} *{}", self.describe(self[id].base), qualifiers.trim_end()),
            TypeKind::Array(_) => {
                let levels = std::iter::successors(self.element(ty), |&(element, _)| self.element(element));
                let brackets = levels.map(|(_, length)| length.map_or("[]".into(), |length| format!("[{length}]")));
                return self.describe(self.innermost(ty)) + &brackets.collect::<String>();
            }
            TypeKind::Record(id) => self.records[id].name.clone(),
            TypeKind::Image(shape, _) => {
                IMAGE_NAMES.iter().filter(|(_, known)| *known == shape).map(|(name, _)| *name).collect()
            }
            TypeKind::Pipe(id, _) => format!("pipe {}", self.describe(self[id].base)),
            TypeKind::Sampler => "sampler_t".into(),
            TypeKind::Event => "event_t".into(),
            TypeKind::ReserveId => "reserve_id_t".into(),
        };
        qualifiers + &name
    }
}

/// A scalar after C's integer promotions.
pub fn promoted(number: Number) -> Number {
    let is_narrow = matches!(number.scalar, Scalar::Bool | Scalar::I8 | Scalar::I16);
    if is_narrow && number.width == 1 { Number::INT } else { number }
}

/// The type of arithmetic on two scalars.
pub fn common(a: Number, b: Number) -> Number {
    let rank = |number: &Number| (is_float(*number), number.component().bits(), !number.signed);
    std::cmp::max_by_key(promoted(a), promoted(b), rank)
}
