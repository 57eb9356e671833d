//! Finds and opens the files that `#include` names.

use std::cell::Cell;
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{OpenFile, Preprocessor, lexer, limits};
use crate::compiler::headroom;
use crate::compiler::opencl_c::diagnostics::Checked;
use crate::compiler::opencl_c::source::{Location, Text};
use crate::compiler::opencl_c::token::{Kind, Symbol, Token};

pub struct Header {
    path: PathBuf,
    text: Rc<Text>,
    pub first_token: usize,
    /// Set by `#pragma once`.
    pub once: Cell<bool>,
    /// While this macro is defined, the whole file would be skipped.
    pub guard: Cell<Option<Symbol>>,
}

pub struct Includes<'a> {
    /// The headers given to `clCompileProgram`. Of several with one name, the first counts.
    embedded: FxHashMap<PathBuf, &'a [u8]>,
    /// By embedded name or by canonical path.
    loaded: FxHashMap<PathBuf, Rc<Header>>,
    count: usize,
}

impl<'a> Includes<'a> {
    pub fn new(headers: &'a [(String, Vec<u8>)]) -> Includes<'a> {
        let embedded = headers.iter().rev().map(|(name, text)| (normalise(Path::new(name)), &text[..])).collect();
        Includes { embedded, loaded: FxHashMap::default(), count: 0 }
    }

    fn load(&mut self, key: PathBuf, path: &Path, read: impl FnOnce() -> Option<Vec<u8>>) -> Option<Rc<Header>> {
        if !self.loaded.contains_key(&key) {
            let text = Text::new(read()?);
            let first_token = lexer::next_on_any_line(&text.joined, 0).start;
            let header = Header { path: path.into(), text, first_token, once: false.into(), guard: None.into() };
            self.loaded.insert(key.clone(), Rc::new(header));
        }
        self.loaded.get(&key).cloned()
    }

    fn embedded(&mut self, path: &Path) -> Option<Rc<Header>> {
        let key = normalise(path);
        let text = *self.embedded.get(&key)?;
        self.load(key, path, || Some(text.into()))
    }

    fn on_disk(&mut self, path: &Path) -> Option<Rc<Header>> {
        // Opening a pipe or a device could block for ever.
        let key = path.is_file().then(|| path.canonicalize().ok())??;
        self.load(key, path, || {
            let mut text = Vec::new();
            std::fs::File::open(path).ok()?.take(limits::SOURCE_BYTES.most as u64 + 1).read_to_end(&mut text).ok()?;
            Some(text)
        })
    }
}

/// Resolves `.` and `..` without looking at the disk.
fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

impl Preprocessor<'_, '_> {
    pub(super) fn include(&mut self, operands: &[Token], location: Location) -> Checked<()> {
        let Some((name, header)) = self.find_header(operands, location)? else { return Ok(()) };
        let Some(header) = header else {
            return Err(self.session.diagnostics.fatal(location, format!("'{}' file not found", name.display())));
        };
        if header.once.get() || header.guard.get().is_some_and(|guard| self.is_defined(guard)) {
            return Ok(());
        }
        let session = &mut *self.session;
        session.diagnostics.check(limits::INCLUDE_DEPTH, self.includers.len() + 1, location)?;
        session.diagnostics.check(limits::SOURCE_BYTES, session.sources.end() + header.text.joined.len(), location)?;
        headroom::ask(header.text.joined.len(), headroom::PER_INPUT_BYTE);
        let mut file = OpenFile::new(&mut session.sources, header.path.to_string_lossy().into(), header.text.clone());
        file.header = Some(header);
        self.includers.push(std::mem::replace(&mut self.file, file));
        Ok(())
    }

    /// The name that the tokens spell, if they spell one, and the header of that name, if there is one.
    pub(super) fn find_header(
        &mut self,
        operands: &[Token],
        location: Location,
    ) -> Checked<Option<(PathBuf, Option<Rc<Header>>)>> {
        self.includes.count += 1;
        self.session.diagnostics.check(limits::INCLUDES, self.includes.count, location)?;
        let operands = match operands.first().map(|token| token.kind) {
            Some(Kind::Identifier) => self.expand_all(operands, location)?,
            _ => operands.into(),
        };
        let close = operands.iter().position(|token| token.kind == Kind::Greater);
        let (spelled, is_quoted) = match (operands.first().map(|token| token.kind), close) {
            (Some(Kind::String), _) => (self.session.names.join(&operands[..1]), true),
            (Some(Kind::Less), Some(close)) => (self.session.names.join(&operands[..=close]), false),
            _ => {
                self.error(location, "expected \"FILENAME\" or <FILENAME>");
                return Ok(None);
            }
        };
        let name = Path::new(OsStr::from_bytes(&spelled[1..spelled.len() - 1]));
        let includer = self.file.header.as_ref().filter(|_| is_quoted);
        let beside = includer.and_then(|header| header.path.parent()).map(|directory| directory.join(name));
        let directories = self.session.options.include_directories.iter().map(|directory| directory.join(name));
        let header = (beside.iter().map(PathBuf::as_path).chain([name]))
            .find_map(|path| self.includes.embedded(path))
            .or_else(|| {
                let mut paths = beside.clone().into_iter().chain(directories).chain([name.into()]);
                paths.find_map(|path| self.includes.on_disk(&path))
            });
        Ok(Some((name.into(), header)))
    }
}
