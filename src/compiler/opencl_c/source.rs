//! Source files, and the places in them and in macro expansions that tokens come from.

use std::cell::OnceCell;
use std::rc::Rc;

use super::token::Symbol;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Location {
    /// Where the token is spelled, among the joined lines of all files laid end to end.
    pub offset: u32,
    /// One more than the index of the macro expansion that made the token, or zero.
    pub expansion: u32,
}

/// A file's bytes.
pub struct Text {
    /// With continued lines joined and trigraphs replaced: what the lexer reads.
    pub joined: Vec<u8>,
    original: Vec<u8>,
    /// Pairs of offsets in `joined` and in `original`, from which the two agree again.
    shifts: Vec<(usize, usize)>,
    line_starts: OnceCell<Vec<usize>>,
}

impl Text {
    pub fn new(original: Vec<u8>) -> Rc<Text> {
        let (mut joined, mut shifts) = (Vec::with_capacity(original.len()), Vec::new());
        let mut rest = &original[..];
        while let Some(plain) = memchr::memchr2(b'\\', b'?', rest) {
            joined.extend_from_slice(&rest[..plain]);
            rest = &rest[plain..];
            let (byte, length) = trigraph(rest).map_or((rest[0], 1), |byte| (byte, 3));
            rest = &rest[length..];
            let line_break = if byte == b'\\' { line_break_length(rest) } else { 0 };
            rest = &rest[line_break..];
            if line_break == 0 {
                joined.push(byte);
            }
            if length + line_break > 1 {
                shifts.push((joined.len(), original.len() - rest.len()));
            }
        }
        joined.extend_from_slice(rest);
        Rc::new(Text { joined, original, shifts, line_starts: OnceCell::new() })
    }

    fn original_offset(&self, offset: usize) -> usize {
        let passed = &self.shifts[..self.shifts.partition_point(|&(joined, _)| joined <= offset)];
        passed.last().map_or(offset, |&(joined, original)| original + (offset - joined))
    }

    /// The index of the line that holds an offset in `original`, and where that line starts.
    fn line_at(&self, offset: usize) -> (usize, usize) {
        let starts = self.line_starts.get_or_init(|| {
            let text = &self.original;
            let ends = memchr::memchr2_iter(b'\n', b'\r', text).filter(|&at| !text[at..].starts_with(b"\r\n"));
            std::iter::once(0).chain(ends.map(|at| at + 1)).collect()
        });
        let index = starts.partition_point(|&start| start <= offset) - 1;
        (index, starts[index])
    }
}

fn trigraph(text: &[u8]) -> Option<u8> {
    let [b'?', b'?', third, ..] = text else { return None };
    b"=(/)'<!>-".iter().position(|byte| byte == third).map(|index| b"#[\\]^{|}~"[index])
}

/// The length of the blanks and the line end that `text` starts with, or zero.
fn line_break_length(text: &[u8]) -> usize {
    let blanks = text.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    match text[blanks..] {
        [b'\r', b'\n', ..] => blanks + 2,
        [b'\r' | b'\n', ..] => blanks + 1,
        _ => 0,
    }
}

/// One reading of a file.
struct File {
    start: u32,
    text: Rc<Text>,
    /// The file's own numbering, and then that of each `#line`.
    numberings: Vec<Numbering>,
}

struct Numbering {
    first_line: usize,
    number: usize,
    name: Rc<str>,
}

/// A location as the user counts it.
pub struct Position<'a> {
    pub file: &'a Rc<str>,
    pub line: usize,
    /// The file from the start of that line on, and the offset of the location in it.
    pub text: &'a [u8],
    pub offset: usize,
}

#[derive(Default)]
pub struct Sources {
    files: Vec<File>,
    /// Each macro that was expanded, and where it was called.
    expansions: Vec<(Symbol, Location)>,
}

impl Sources {
    /// The offset that the next file will start at.
    pub fn end(&self) -> usize {
        self.files.last().map_or(0, |file| file.start as usize + file.text.joined.len() + 1)
    }

    /// Gives the offset of the file's first byte.
    pub fn add(&mut self, name: Rc<str>, text: Rc<Text>) -> u32 {
        let start = self.end() as u32;
        self.files.push(File { start, text, numberings: vec![Numbering { first_line: 0, number: 1, name }] });
        start
    }

    /// Gives the `expansion` of the locations in the macro's body.
    pub fn add_expansion(&mut self, name: Symbol, call: Location) -> u32 {
        self.expansions.push((name, call));
        self.expansions.len() as u32
    }

    /// The macro whose body holds the location, and where it was called.
    pub fn expansion(&self, location: Location) -> Option<(Symbol, Location)> {
        Some(self.expansions[location.expansion.checked_sub(1)? as usize])
    }

    /// Numbers the line after the one that holds `line_end`, as `#line` does.
    pub fn renumber(&mut self, line_end: Location, number: usize, name: Option<Rc<str>>) {
        let name = name.unwrap_or_else(|| self.position(line_end).file.clone());
        let index = self.file_index(line_end);
        let file = &mut self.files[index];
        let (line, _) = file.text.line_at(file.text.original_offset((line_end.offset - file.start) as usize));
        file.numberings.push(Numbering { first_line: line + 1, number, name });
    }

    /// Where the token is spelled.
    pub fn position(&self, location: Location) -> Position<'_> {
        let File { start, text, numberings } = &self.files[self.file_index(location)];
        let offset = text.original_offset((location.offset - start) as usize);
        let (line, line_start) = text.line_at(offset);
        let numbering = &numberings[numberings.partition_point(|numbering| numbering.first_line <= line) - 1];
        Position {
            file: &numbering.name,
            line: numbering.number + (line - numbering.first_line),
            text: &text.original[line_start..],
            offset: offset - line_start,
        }
    }

    fn file_index(&self, location: Location) -> usize {
        self.files.partition_point(|file| file.start <= location.offset) - 1
    }
}
