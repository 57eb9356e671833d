//! The source-level types that choose among a built-in's overloads.

use std::fmt;

use crate::compiler::ir::{Layout, Scalar, Space, Type};
use crate::compiler::module::{ImageAccess, ImageShape};

/// A scalar or vector of `bool`, integers or floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Number {
    pub scalar: Scalar,
    /// Only ever true of an integer.
    pub signed: bool,
    /// The number of components, which is one for a scalar.
    pub width: u8,
}

/// Every type but `Void` and `Number` is one `I64` in the IR.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ValueType {
    Void,
    Number(Number),
    Pointer(Pointee, Space),
    Image(ImageShape, ImageAccess),
    Sampler,
    Event,
    /// With the layout of a packet.
    Pipe(ImageAccess, Layout),
    ReserveId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pointee {
    Number(Number),
    /// `atomic_flag` is an atomic `int`.
    Atomic(Number),
    /// `void`, a struct, a pointer or anything else.
    Other,
}

const SCALARS: [(&str, Number); 12] = [
    ("bool", Number::BOOL),
    ("char", Number::CHAR),
    ("uchar", Number::UCHAR),
    ("short", Number::SHORT),
    ("ushort", Number::USHORT),
    ("int", Number::INT),
    ("uint", Number::UINT),
    ("long", Number::LONG),
    ("ulong", Number::ULONG),
    ("half", Number::HALF),
    ("float", Number::FLOAT),
    ("double", Number::DOUBLE),
];

impl Number {
    pub const BOOL: Number = Number::new(Scalar::Bool, false, 1);
    pub const CHAR: Number = Number::new(Scalar::I8, true, 1);
    pub const UCHAR: Number = Number::new(Scalar::I8, false, 1);
    pub const SHORT: Number = Number::new(Scalar::I16, true, 1);
    pub const USHORT: Number = Number::new(Scalar::I16, false, 1);
    pub const INT: Number = Number::new(Scalar::I32, true, 1);
    pub const UINT: Number = Number::new(Scalar::I32, false, 1);
    pub const LONG: Number = Number::new(Scalar::I64, true, 1);
    pub const ULONG: Number = Number::new(Scalar::I64, false, 1);
    pub const HALF: Number = Number::new(Scalar::F16, false, 1);
    pub const FLOAT: Number = Number::new(Scalar::F32, false, 1);
    pub const DOUBLE: Number = Number::new(Scalar::F64, false, 1);

    /// `signed` is ignored unless the scalar is an integer.
    pub const fn new(scalar: Scalar, signed: bool, width: u8) -> Number {
        Number { scalar, signed: signed && Type::of(scalar).is_int(), width }
    }

    /// Reads a name such as `uint` or `float4`.
    pub fn from_name(name: &str) -> Option<Number> {
        let (scalar, width) = split_width(name)?;
        SCALARS.iter().find(|(name, _)| *name == scalar).map(|(_, number)| number.with_width(width))
    }

    pub const fn with_width(self, width: u8) -> Number {
        Number { width, ..self }
    }

    /// The integers of the same size and width.
    pub const fn as_int(self, signed: bool) -> Number {
        Number::new(self.component().as_int().scalar, signed, self.width)
    }

    /// The IR type of one component.
    pub const fn component(self) -> Type {
        Type::of(self.scalar)
    }

    /// The least and the greatest value of an integer type.
    pub const fn range(self) -> (i128, i128) {
        let ty = self.component();
        if self.signed { (-(ty.sign_bit() as i128), ty.sign_bit() as i128 - 1) } else { (0, ty.ones() as i128) }
    }

    /// How many bits of a float's significand are stored.
    pub const fn fraction_bits(self) -> i64 {
        match self.scalar {
            Scalar::F16 => 10,
            Scalar::F32 => 23,
            _ => 52,
        }
    }

    /// What a float's exponent field holds for 1.0.
    pub const fn exponent_bias(self) -> i64 {
        (self.component().sign_bit() - 1) as i64 >> (self.fraction_bits() + 1)
    }

    /// The size in memory, where three components take the room of four.
    pub const fn bytes(self) -> u32 {
        self.component().bytes() * self.width.next_power_of_two() as u32
    }
}

/// Splits a vector width from the end of a name. A name without one has width 1.
pub(super) fn split_width(name: &str) -> Option<(&str, u8)> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    match &name[stem.len()..] {
        "" => Some((stem, 1)),
        digits @ ("2" | "3" | "4" | "8" | "16") => Some((stem, digits.parse().ok()?)),
        _ => None,
    }
}

impl ValueType {
    /// The number that this is, or that it points to.
    pub(super) fn number(self) -> Option<Number> {
        match self {
            ValueType::Number(number) | ValueType::Pointer(Pointee::Number(number) | Pointee::Atomic(number), _) => {
                Some(number)
            }
            _ => None,
        }
    }
}

impl From<Number> for ValueType {
    fn from(number: Number) -> ValueType {
        ValueType::Number(number)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let scalar = Number::new(self.scalar, self.signed, 1);
        f.write_str(SCALARS.iter().find(|(_, number)| *number == scalar).map_or("void", |(name, _)| name))?;
        if self.width > 1 { write!(f, "{}", self.width) } else { Ok(()) }
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let access = |access: &ImageAccess| match access {
            ImageAccess::ReadOnly => "read_only",
            ImageAccess::WriteOnly => "write_only",
            ImageAccess::ReadWrite => "read_write",
        };
        match self {
            ValueType::Void => f.write_str("void"),
            ValueType::Number(number) => number.fmt(f),
            ValueType::Pointer(pointee, space) => {
                let space = format!("{space:?}").to_lowercase();
                match pointee {
                    Pointee::Number(number) => write!(f, "{space} {number} *"),
                    Pointee::Atomic(number) => write!(f, "{space} atomic_{number} *"),
                    Pointee::Other => write!(f, "{space} void *"),
                }
            }
            ValueType::Image(_, mode) => write!(f, "{} image", access(mode)),
            ValueType::Sampler => f.write_str("sampler_t"),
            ValueType::Event => f.write_str("event_t"),
            ValueType::Pipe(mode, _) => write!(f, "{} pipe", access(mode)),
            ValueType::ReserveId => f.write_str("reserve_id_t"),
        }
    }
}
