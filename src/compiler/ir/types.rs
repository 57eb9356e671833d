//! The types of IR values.
//!
//! Front ends flatten source vectors and aggregates into scalars. Only the vectoriser makes types of
//! several lanes, and a lane is then a work-item.

use std::fmt;

/// A lane's type. Integers have no sign, and an address is an `I64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scalar {
    /// The type of an instruction that gives no value.
    Void,
    /// A truth value. It is never loaded or stored. A vector of them is a mask.
    Bool,
    I8,
    I16,
    I32,
    I64,
    /// Only stored, selected and cast: the builder does its arithmetic in `F32`.
    F16,
    F32,
    F64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Type {
    pub scalar: Scalar,
    /// One for a scalar, and otherwise a power of two up to [`Type::MAX_LANES`].
    pub lanes: u8,
}

impl Type {
    pub const VOID: Type = Type::of(Scalar::Void);
    pub const BOOL: Type = Type::of(Scalar::Bool);
    pub const I8: Type = Type::of(Scalar::I8);
    pub const I16: Type = Type::of(Scalar::I16);
    pub const I32: Type = Type::of(Scalar::I32);
    pub const I64: Type = Type::of(Scalar::I64);
    pub const F16: Type = Type::of(Scalar::F16);
    pub const F32: Type = Type::of(Scalar::F32);
    pub const F64: Type = Type::of(Scalar::F64);
    pub const PTR: Type = Type::I64;
    pub const MAX_LANES: u8 = 64;

    pub const fn of(scalar: Scalar) -> Type {
        Type { scalar, lanes: 1 }
    }

    /// The integer type of 8, 16, 32 or 64 bits.
    pub fn int(bits: u32) -> Option<Type> {
        [Type::I8, Type::I16, Type::I32, Type::I64].into_iter().find(|ty| ty.bits() == bits)
    }

    pub const fn with_lanes(self, lanes: u8) -> Type {
        Type { lanes, ..self }
    }

    pub const fn with_scalar(self, scalar: Scalar) -> Type {
        Type { scalar, ..self }
    }

    pub const fn lane(self) -> Type {
        self.with_lanes(1)
    }

    /// The integer type of the same size and lanes.
    pub const fn as_int(self) -> Type {
        match self.scalar {
            Scalar::F16 => self.with_scalar(Scalar::I16),
            Scalar::F32 => self.with_scalar(Scalar::I32),
            Scalar::F64 => self.with_scalar(Scalar::I64),
            _ => self,
        }
    }

    /// The width of one lane.
    pub const fn bits(self) -> u32 {
        match self.scalar {
            Scalar::Void => 0,
            Scalar::Bool => 1,
            Scalar::I8 => 8,
            Scalar::I16 | Scalar::F16 => 16,
            Scalar::I32 | Scalar::F32 => 32,
            Scalar::I64 | Scalar::F64 => 64,
        }
    }

    /// The size in memory of all lanes.
    pub const fn bytes(self) -> u32 {
        self.bits() / 8 * self.lanes as u32
    }

    pub const fn is_vector(self) -> bool {
        self.lanes > 1
    }

    pub const fn is_bool(self) -> bool {
        matches!(self.scalar, Scalar::Bool)
    }

    pub const fn is_int(self) -> bool {
        matches!(self.scalar, Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64)
    }

    pub const fn is_float(self) -> bool {
        matches!(self.scalar, Scalar::F16 | Scalar::F32 | Scalar::F64)
    }

    /// All of a lane's bits set.
    pub const fn ones(self) -> u64 {
        if self.bits() == 64 { u64::MAX } else { (1 << self.bits()) - 1 }
    }

    pub const fn sign_bit(self) -> u64 {
        self.ones() ^ (self.ones() >> 1)
    }

    /// Reads a lane's bits as a signed number.
    pub const fn signed(self, bits: u64) -> i64 {
        let unused = (64 - self.bits()) & 63;
        ((bits << unused) as i64) >> unused
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", format!("{:?}", self.scalar).to_lowercase())?;
        if self.is_vector() { write!(f, "x{}", self.lanes) } else { Ok(()) }
    }
}

/// Where an address points. All spaces are host memory, so a cast between them keeps the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Private,
    Local,
    Global,
    /// Never written while a kernel runs.
    Constant,
    /// Any of the others, or not known.
    Generic,
}
