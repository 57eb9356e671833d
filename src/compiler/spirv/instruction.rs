//! Splits words into instructions and operands, and words the errors that name an instruction.

use std::fmt;
use std::ops::Range;

use spirv::Op;

use crate::compiler::Error;

pub type Result<T> = std::result::Result<T, Error>;
pub type Id = u32;

/// The reason alone. [`Instruction::blame`] makes a line of the build log from it.
pub fn invalid(reason: impl Into<String>) -> Error {
    Error::Invalid(reason.into())
}

pub fn unsupported(what: impl Into<String>) -> Error {
    Error::Unsupported(what.into())
}

pub fn require(condition: bool, reason: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(invalid(reason)) }
}

/// The first `N` operands, and the rest.
pub fn split<const N: usize>(operands: &[u32]) -> Result<([u32; N], &[u32])> {
    let (first, rest) = operands.split_first_chunk().ok_or_else(|| invalid("it has too few operands"))?;
    Ok((*first, rest))
}

/// The first `N` operands. Any others are hints.
pub fn first<const N: usize>(operands: &[u32]) -> Result<[u32; N]> {
    Ok(split(operands)?.0)
}

/// The string that the operands start with.
pub fn string(operands: &[u32]) -> Result<String> {
    let bytes: Vec<u8> = operands.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    require(bytes.len() < 4 * operands.len(), "a string has no end")?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// A number of one or two words.
pub fn literal(words: &[u32]) -> u64 {
    words.iter().take(2).rfold(0, |high, &word| high << 32 | u64::from(word))
}

/// The name of an enumerant, or its number if it has none.
pub fn describe<T: fmt::Debug>(known: Option<T>, number: u32) -> String {
    known.map_or_else(|| number.to_string(), |name| format!("{name:?}"))
}

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub opcode: u32,
    /// The index of its first word in the module.
    pub position: usize,
    pub operands: &'a [u32],
}

impl Instruction<'_> {
    pub fn op(&self) -> Option<Op> {
        Op::from_u32(self.opcode)
    }

    pub fn name(&self) -> String {
        self.op().map_or_else(|| format!("opcode {}", self.opcode), |op| format!("Op{op:?}"))
    }

    pub fn end(&self) -> usize {
        self.position + 1 + self.operands.len()
    }

    /// Adds the instruction's name and place to a reason.
    pub fn blame(&self, error: Error) -> Error {
        let (name, position) = (self.name(), self.position);
        match error {
            Error::Invalid(reason) => invalid(format!("error: invalid SPIR-V: {name} at word {position}: {reason}")),
            Error::Unsupported(what) if what == name => unsupported(format!("{name} at word {position}")),
            Error::Unsupported(what) => unsupported(format!("{what}, needed by {name} at word {position}")),
            Error::Limit(limit) => Error::Limit(format!("{limit}, at {name} at word {position}")),
            Error::NoMemory(_) | Error::Bug(_) => error,
        }
    }
}

/// Stops at the end of its range, or at an instruction that does not fit there.
pub struct Instructions<'a> {
    rest: &'a [u32],
    position: usize,
}

impl<'a> Instructions<'a> {
    pub fn new(words: &'a [u32], range: Range<usize>) -> Instructions<'a> {
        Instructions { position: range.start, rest: &words[range] }
    }

    /// The instruction at which the iteration stopped early.
    pub fn misfit(&self) -> Option<Instruction<'a>> {
        Some(Instruction { opcode: self.rest.first()? & 0xffff, position: self.position, operands: &[] })
    }
}

impl<'a> Iterator for Instructions<'a> {
    type Item = Instruction<'a>;

    fn next(&mut self) -> Option<Instruction<'a>> {
        let head = *self.rest.first()?;
        let operands = self.rest.get(1..(head >> 16) as usize)?;
        let instruction = Instruction { opcode: head & 0xffff, position: self.position, operands };
        (self.rest, self.position) = (&self.rest[1 + operands.len()..], instruction.end());
        Some(instruction)
    }
}
