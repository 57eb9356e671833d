//! Keywords, and the types and enumerators that a program starts with.

use super::scope::Meaning;
use crate::compiler::builtins::Number;
use crate::compiler::ir::Space;
use crate::compiler::module::ImageAccess;
use crate::compiler::opencl_c::types::{IMAGE_NAMES, Type, TypeKind};

#[derive(Clone, Copy, PartialEq)]
pub enum Keyword {
    // What a type name may start with.
    /// `void`, or a number that is a word of its own, such as `float`.
    Basic(TypeKind),
    Int,
    Short,
    Long,
    Signed,
    Unsigned,
    Struct,
    Union,
    Enum,
    Typeof,
    Const,
    Volatile,
    Restrict,
    Space(Space),
    Access(ImageAccess),
    Pipe,
    Attribute,
    Alignas,
    Storage(Storage),
    Inline,
    Noreturn,
    Kernel,

    StaticAssert,
    Extension,
    Asm,
    Sizeof,
    Alignof,
    VecStep,
    Generic,
    FunctionName,
    If,
    Else,
    Switch,
    Case,
    Default,
    While,
    Do,
    For,
    Goto,
    Continue,
    Break,
    Return,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Typedef,
    Extern,
    Static,
    /// `auto` or `register`, which OpenCL C 1.2 took away.
    Automatic,
}

impl Keyword {
    pub fn is_specifier(self) -> bool {
        use Keyword::*;
        matches!(self, Basic(_) | Int | Short | Long | Signed | Unsigned | Struct | Union | Enum | Typeof | Pipe)
            || matches!(self, Const | Volatile | Restrict | Space(_) | Access(_) | Attribute | Alignas)
            || matches!(self, Storage(_) | Inline | Noreturn | Kernel)
    }
}

pub fn meaning(name: &[u8], version: u32) -> Option<Meaning> {
    // All of these names are longer than a letter, and start in lower case or with an underscore.
    if !matches!(name, [b'a'..=b'z' | b'_', _, ..]) {
        return None;
    }
    let name = str::from_utf8(name).ok()?;
    (keyword(name, version).map(Meaning::Keyword))
        .or_else(|| type_named(name).map(|kind| Meaning::Type(Type::of(kind))))
        .or_else(|| enumerator(name).map(|(ty, value)| Meaning::Constant(ty, value)))
}

fn keyword(name: &str, version: u32) -> Option<Keyword> {
    use Keyword::*;
    Some(match name {
        "void" => Basic(TypeKind::Void),
        "bool" | "_Bool" => Basic(TypeKind::Number(Number::BOOL)),
        "char" => Basic(TypeKind::Number(Number::CHAR)),
        "half" | "_Float16" | "__fp16" => Basic(TypeKind::Number(Number::HALF)),
        "float" => Basic(TypeKind::Number(Number::FLOAT)),
        "double" => Basic(TypeKind::Number(Number::DOUBLE)),
        "int" => Int,
        "short" => Short,
        "long" => Long,
        "signed" | "__signed" | "__signed__" => Signed,
        "unsigned" => Unsigned,
        "struct" => Struct,
        "union" => Union,
        "enum" => Enum,
        "typeof" | "__typeof" | "__typeof__" => Typeof,
        "const" | "__const" | "__const__" => Const,
        "volatile" | "__volatile" | "__volatile__" => Volatile,
        "restrict" | "__restrict" | "__restrict__" => Restrict,
        "global" | "__global" => Space(self::Space::Global),
        "local" | "__local" => Space(self::Space::Local),
        "constant" | "__constant" => Space(self::Space::Constant),
        "private" | "__private" => Space(self::Space::Private),
        "generic" | "__generic" if version >= 200 => Space(self::Space::Generic),
        "read_only" | "__read_only" => Access(ImageAccess::ReadOnly),
        "write_only" | "__write_only" => Access(ImageAccess::WriteOnly),
        "read_write" | "__read_write" => Access(ImageAccess::ReadWrite),
        "pipe" if version >= 200 => Pipe,
        "__attribute__" | "__attribute" => Attribute,
        "_Alignas" => Alignas,
        "typedef" => Storage(self::Storage::Typedef),
        "extern" => Storage(self::Storage::Extern),
        "static" => Storage(self::Storage::Static),
        "auto" | "register" => Storage(self::Storage::Automatic),
        "inline" | "__inline" | "__inline__" => Inline,
        "_Noreturn" => Noreturn,
        "kernel" | "__kernel" => Kernel,
        "_Static_assert" => StaticAssert,
        "__extension__" => Extension,
        "__asm" | "__asm__" => Asm,
        "sizeof" => Sizeof,
        "_Alignof" | "__alignof" | "__alignof__" => Alignof,
        "vec_step" => VecStep,
        "_Generic" => Generic,
        "__func__" | "__FUNCTION__" | "__PRETTY_FUNCTION__" => FunctionName,
        "if" => If,
        "else" => Else,
        "switch" => Switch,
        "case" => Case,
        "default" => Default,
        "while" => While,
        "do" => Do,
        "for" => For,
        "goto" => Goto,
        "continue" => Continue,
        "break" => Break,
        "return" => Return,
        _ => return None,
    })
}

/// The scalar or vector type of this name, typedefs included.
pub fn number_named(name: &str) -> Option<Number> {
    match name {
        "size_t" | "uintptr_t" => Some(Number::ULONG),
        "ptrdiff_t" | "intptr_t" => Some(Number::LONG),
        _ => Number::from_name(name).filter(|number| !number.component().is_bool()),
    }
}

fn type_named(name: &str) -> Option<TypeKind> {
    Some(match name {
        "sampler_t" => TypeKind::Sampler,
        "event_t" => TypeKind::Event,
        "reserve_id_t" => TypeKind::ReserveId,
        "cl_mem_fence_flags" | "memory_order" | "memory_scope" => TypeKind::Number(Number::UINT),
        "atomic_flag" => TypeKind::Atomic(Number::INT),
        _ => match (name.strip_prefix("atomic_"), IMAGE_NAMES.iter().find(|(known, _)| *known == name)) {
            (Some(value), _) => {
                TypeKind::Atomic(number_named(value).filter(|number| number.width == 1 && number.bytes() >= 4)?)
            }
            (_, Some(&(_, shape))) => TypeKind::Image(shape, ImageAccess::ReadOnly),
            _ => TypeKind::Number(number_named(name)?),
        },
    })
}

fn enumerator(name: &str) -> Option<(Type, u64)> {
    let value = match name {
        "false" => return Some((Type::BOOL, 0)),
        "true" => return Some((Type::BOOL, 1)),
        "memory_order_relaxed" | "memory_scope_work_item" => 0,
        "memory_scope_work_group" => 1,
        "memory_order_acquire" | "memory_scope_device" => 2,
        "memory_order_release" | "memory_scope_all_svm_devices" | "memory_scope_all_devices" => 3,
        "memory_order_acq_rel" | "memory_scope_sub_group" => 4,
        "memory_order_seq_cst" => 5,
        _ => return None,
    };
    Some((Type::INT, value))
}
