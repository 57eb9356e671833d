//! What the source says of an instruction, beyond its meaning. Only checks and reports read this.
//!
//! Notes stand beside the instructions, so they change no code. A front end makes them only when asked.

use std::fmt;
use std::sync::Arc;

use super::{Builder, Function, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Position {
    pub file: Arc<str>,
    pub line: u32,
}

/// An access lies `offset` bytes into a value whose type needs an alignment of `bytes`, a power of two.
#[derive(Clone, Copy, Debug)]
pub struct Alignment {
    pub bytes: u32,
    pub offset: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Note {
    pub position: Option<Position>,
    /// Only a load or store that the source spells out has one, and not one inside a built-in.
    pub alignment: Option<Alignment>,
}

impl Function {
    pub fn position(&self, value: Value) -> Option<&Position> {
        self.notes[value].as_ref()?.position.as_ref()
    }
}

impl Builder {
    /// Says where the instructions that follow come from. Gives what was said before.
    pub fn set_position(&mut self, position: Option<Position>) -> Option<Position> {
        self.note.replace(Note { position, alignment: None })?.position
    }

    /// Says that what follows is the compiler's own, if notes are being made.
    pub fn leave_source(&mut self) {
        self.note.iter_mut().for_each(|note| *note = Note::default());
    }

    /// Says how the next load or store must be aligned, if notes are being made.
    pub fn set_alignment(&mut self, bytes: u64, offset: u64) {
        if let Some(note) = &mut self.note {
            note.alignment = Some(Alignment { bytes: 1 << bytes.trailing_zeros().min(16), offset: offset as u32 });
        }
    }

    /// Gives what follows the note of another function's instruction. A built-in has none, and so takes its call's.
    #[inline]
    pub fn follow(&mut self, source: &Function, value: Value) {
        if source.notes[value].is_some() {
            self.note.clone_from(&source.notes[value]);
        }
    }

    #[inline]
    pub(super) fn attach_note(&mut self, value: Value) {
        let is_access = self.note.is_some() && self[value].op.access().is_some();
        if let Some(note) = &mut self.note {
            let note = Note { position: note.position.clone(), alignment: note.alignment.take_if(|_| is_access) };
            self.notes[value] = Some(note);
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let file: String = self.file.chars().map(|letter| if letter.is_control() { '?' } else { letter }).collect();
        write!(f, "{file}:{}", self.line)
    }
}
