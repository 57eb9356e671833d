//! Collects errors and warnings, and writes the build log.

use std::ops::Range;

use codespan_reporting::diagnostic::{Diagnostic, Label, LabelStyle, Severity};
use codespan_reporting::files::{self, Files};
use codespan_reporting::term;

use super::limits::{EXCEEDED, Limit};
use super::source::{Location, Position, Sources};
use super::token::Names;
use crate::compiler::options::Options;

/// Says that an error is in the log, so the caller need only give up.
#[derive(Debug)]
pub struct Reported;

pub type Checked<T> = Result<T, Reported>;

const MOST_ERRORS: usize = 20;
const MOST_WARNINGS: usize = 50;
/// How many macros a report names, from the innermost out.
const MOST_MACROS: usize = 6;
/// How much of a long line is shown on each side of the caret.
const CONTEXT_BYTES: usize = 120;

struct Report {
    severity: Severity,
    message: String,
    location: Location,
    note: Option<(Location, &'static str)>,
}

pub struct Diagnostics {
    reports: Vec<Report>,
    /// What a warning counts as, if anything.
    warning_severity: Option<Severity>,
    errors: usize,
    stopped: bool,
}

impl Diagnostics {
    pub fn new(options: &Options) -> Diagnostics {
        let severity = if options.warnings_are_errors { Severity::Error } else { Severity::Warning };
        let warning_severity = (!options.suppress_warnings).then_some(severity);
        Diagnostics { reports: Vec::new(), warning_severity, errors: 0, stopped: false }
    }

    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// Whether there is no use in reading further.
    pub fn is_stopped(&self) -> bool {
        self.stopped
    }

    pub fn error(&mut self, location: Location, message: impl Into<String>) -> Reported {
        self.add(Report { severity: Severity::Error, message: message.into(), location, note: None })
    }

    /// An error about a clash with something earlier.
    pub fn conflict(&mut self, location: Location, message: String, earlier: Location) -> Reported {
        self.add(Report { severity: Severity::Error, message, location, note: Some((earlier, "the earlier one")) })
    }

    pub fn fatal(&mut self, location: Location, message: impl Into<String>) -> Reported {
        self.error(location, message);
        self.stopped = true;
        Reported
    }

    pub fn warn(&mut self, location: Location, message: impl Into<String>) {
        if let Some(severity) = self.warning_severity
            && self.reports.len() - self.errors < MOST_WARNINGS
        {
            self.add(Report { severity, message: message.into(), location, note: None });
        }
    }

    #[inline]
    pub fn check(&mut self, limit: Limit, count: usize, location: Location) -> Checked<()> {
        if count <= limit.most { Ok(()) } else { Err(self.exceeded(limit, location)) }
    }

    #[cold]
    fn exceeded(&mut self, limit: Limit, location: Location) -> Reported {
        self.fatal(location, format!("{EXCEEDED}: more than {} {}", limit.most, limit.counts))
    }

    fn add(&mut self, report: Report) -> Reported {
        if !self.stopped {
            self.errors += usize::from(report.severity == Severity::Error);
            self.stopped = self.errors == MOST_ERRORS;
            self.reports.push(report);
        }
        Reported
    }

    pub fn render(&self, sources: &Sources, names: &Names) -> String {
        let mut log = String::new();
        for report in &self.reports {
            report.render(sources, names, &mut log);
        }
        if self.errors == MOST_ERRORS {
            log += "error: too many errors, stopping now\n";
        }
        // The log is a C string, and may be shown on a terminal.
        log.replace(|letter: char| letter.is_control() && letter != '\n', "\u{fffd}")
    }
}

impl Report {
    fn render(&self, sources: &Sources, names: &Names, log: &mut String) {
        let (mut location, mut notes) = (self.location, Vec::new());
        while let Some((name, call)) = sources.expansion(location) {
            if notes.len() < MOST_MACROS {
                notes.push((location, format!("expanded from macro '{}'", names.text(name))));
            }
            location = call;
        }
        notes.push((location, String::new()));
        notes.reverse();
        notes.extend(self.note.map(|(location, text)| (location, text.into())));
        let excerpts = Excerpts(notes.iter().map(|&(location, _)| Excerpt::new(sources.position(location))).collect());
        let labels = notes.iter().zip(&excerpts.0).enumerate().map(|(index, ((_, text), excerpt))| {
            let style = if index == 0 { LabelStyle::Primary } else { LabelStyle::Secondary };
            Label::new(style, index, excerpt.caret..excerpt.caret).with_message(text)
        });
        let diagnostic = Diagnostic::new(self.severity).with_message(&self.message).with_labels_iter(labels);
        let config = term::Config { chars: term::Chars::ascii(), ..Default::default() };
        term::emit_to_string(log, &config, &excerpts, &diagnostic).expect("each label lies in its excerpt");
    }
}

/// The part of one line that a label points into.
struct Excerpt<'a> {
    position: Position<'a>,
    text: String,
    caret: usize,
}

impl Excerpt<'_> {
    fn new(position: Position) -> Excerpt {
        let (before, after) = position.text.split_at(position.offset);
        let mut text = String::from_utf8_lossy(&before[before.len().saturating_sub(CONTEXT_BYTES)..]).into_owned();
        let caret = text.len();
        let shown = after.iter().take(CONTEXT_BYTES).take_while(|byte| !matches!(byte, b'\r' | b'\n')).count();
        text += &String::from_utf8_lossy(&after[..shown]);
        Excerpt { position, text, caret }
    }
}

/// Shows each excerpt as a file of one line, since `#line` may give any line its own name and number.
struct Excerpts<'a>(Vec<Excerpt<'a>>);

impl<'a> Files<'a> for Excerpts<'_> {
    type FileId = usize;
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, id: usize) -> Result<&'a str, files::Error> {
        Ok(self.0[id].position.file)
    }

    fn source(&'a self, id: usize) -> Result<&'a str, files::Error> {
        Ok(&self.0[id].text)
    }

    fn line_index(&'a self, _: usize, _: usize) -> Result<usize, files::Error> {
        Ok(0)
    }

    fn line_number(&'a self, id: usize, _: usize) -> Result<usize, files::Error> {
        // `#line 0` is allowed, but the renderer cannot print a zero.
        Ok(self.0[id].position.line.max(1))
    }

    fn column_number(&'a self, id: usize, _: usize, _: usize) -> Result<usize, files::Error> {
        Ok(self.0[id].position.offset + 1)
    }

    fn line_range(&'a self, id: usize, _: usize) -> Result<Range<usize>, files::Error> {
        Ok(0..self.0[id].text.len())
    }
}
