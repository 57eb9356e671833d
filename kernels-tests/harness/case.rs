//! Reads a case from the comments of its kernel file, and runs it. `cases/README.md` has the format.

use super::values::{Element, Spread};
use super::{Buffer, Device, Kernel, Program, Range};

/// Follows each buffer, to catch a vector store that runs past the end.
const GUARD: [u8; 128] = [0xa5; 128];

#[derive(Default)]
pub struct Case {
    pub options: String,
    /// Prefixes of the names of the routes that cannot take this case.
    pub skipped: Vec<String>,
    pub launches: Vec<Launch>,
}

pub struct Launch {
    pub kernel: String,
    pub range: Range,
    args: Vec<Arg>,
}

enum Arg {
    Value(Vec<u8>),
    Local(usize),
    Buffer(Element, Vec<u8>, Expected),
}

enum Expected {
    Anything,
    Values { bytes: Vec<u8>, tolerance: f64 },
    Checksum(u32),
}

impl Case {
    pub fn parse(text: &str) -> Result<Case, String> {
        let mut directives: Vec<Vec<&str>> = Vec::new();
        for line in text.lines().filter_map(|line| line.strip_prefix("//!").or(line.strip_prefix(";!"))) {
            match (line.trim().strip_prefix('|'), directives.last_mut()) {
                (Some(rest), Some(last)) => last.extend(rest.split_whitespace()),
                _ => directives.push(line.split_whitespace().collect()),
            }
        }
        let mut case = Case::default();
        for words in directives {
            case.add(&words).ok_or_else(|| format!("cannot read `{}`", words.join(" ")))?;
        }
        if case.launches.is_empty() { Err("the case has no `run` line".into()) } else { Ok(case) }
    }

    fn add(&mut self, words: &[&str]) -> Option<()> {
        match words {
            [] => {}
            ["options", options @ ..] => self.options = options.join(" "),
            ["skip", route, _reason, ..] => self.skipped.push(route.strip_suffix(':')?.into()),
            ["run", kernel, shape @ ..] => {
                self.launches.push(Launch { kernel: (*kernel).into(), range: parse_range(shape)?, args: Vec::new() });
            }
            _ => {
                let args = &mut self.launches.last_mut()?.args;
                args.push(parse_arg(words, args.len() as u64)?);
            }
        }
        Some(())
    }

    /// Runs every launch, and describes what went wrong.
    pub fn run(&self, device: &Device, program: &Program) -> Vec<String> {
        let mut faults = Vec::new();
        for (number, launch) in (1..).zip(&self.launches) {
            let describe = |fault| format!("run {number} ({}): {fault}", launch.kernel);
            faults.extend(launch.run(device, program).into_iter().map(describe));
        }
        faults
    }
}

fn parse_range(words: &[&str]) -> Option<Range> {
    let mut range = Range::default();
    for word in words {
        let (key, sizes) = word.split_once('=')?;
        *match key {
            "global" => &mut range.global,
            "local" => &mut range.local,
            "offset" => &mut range.offset,
            _ => return None,
        } = sizes.split(',').map(|size| size.parse().ok()).collect::<Option<_>>()?;
    }
    Some(range)
}

fn parse_arg(words: &[&str], seed: u64) -> Option<Arg> {
    if let ["local", bytes] = words {
        return bytes.parse().ok().map(Arg::Local);
    }
    let Some((name, count)) = words[0].strip_suffix(']').and_then(|word| word.split_once('[')) else {
        return parse_values(Element::named(words[0])?, words).map(Arg::Value);
    };
    let (element, count) = (Element::named(name)?, count.parse::<usize>().ok()?);
    let fill = |words: &[&str]| match words {
        [] => Some(vec![0; count * element.size]),
        ["random"] => Some(element.random(count, Spread::Any, seed)),
        ["random", "below", limit] => Some(element.random(count, Spread::Below(limit.parse().ok()?), seed)),
        ["random", "between", low, high] => {
            Some(element.random(count, Spread::Between(low.parse().ok()?, high.parse().ok()?), seed))
        }
        _ => parse_values(element, words).filter(|bytes| bytes.len() == count * element.size),
    };
    let mut sides = words[1..].split(|&word| word == "->");
    let initial = fill(sides.next()?)?;
    let expected = match sides.next() {
        None => Expected::Values { bytes: initial.clone(), tolerance: 0.0 },
        Some(["anything"]) => Expected::Anything,
        Some(["crc32", sum]) => Expected::Checksum(u32::from_str_radix(sum, 16).ok()?),
        Some([values @ .., "within", limit]) => {
            Expected::Values { bytes: fill(values)?, tolerance: limit.parse().ok()? }
        }
        Some(values) => Expected::Values { bytes: fill(values)?, tolerance: 0.0 },
    };
    Some(Arg::Buffer(element, initial, expected))
}

/// A type's name among the values changes the type of those that follow.
fn parse_values(mut element: Element, words: &[&str]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    for word in words {
        match Element::named(word) {
            Some(next) => element = next,
            None => bytes.extend(element.parse(word)?),
        }
    }
    Some(bytes)
}

/// A kernel with all its arguments set.
pub struct Bound<'a> {
    pub kernel: Kernel,
    buffers: Vec<(u32, Buffer, Element, &'a Expected)>,
}

impl Launch {
    pub fn bind(&self, device: &Device, kernel: Kernel) -> Bound<'_> {
        let mut buffers = Vec::new();
        for (index, arg) in (0..).zip(&self.args) {
            match arg {
                Arg::Value(bytes) => _ = kernel.value(index, &bytes[..]),
                Arg::Local(bytes) => _ = kernel.local(index, *bytes),
                Arg::Buffer(element, initial, expected) => {
                    let buffer = device.buffer(&[initial, &GUARD[..]].concat());
                    kernel.buffer(index, &buffer);
                    buffers.push((index, buffer, *element, expected));
                }
            }
        }
        Bound { kernel, buffers }
    }

    fn run(&self, device: &Device, program: &Program) -> Vec<String> {
        let failure = |status| vec![format!("error {status}: {}", device.build_log(program).trim_end())];
        let bound = match program.try_kernel(&self.kernel) {
            Ok(kernel) => self.bind(device, kernel),
            Err(status) => return failure(status),
        };
        match device.try_launch(&bound.kernel, &self.range) {
            cl_sys::CL_SUCCESS => bound.faults(device),
            status => failure(status),
        }
    }
}

impl Bound<'_> {
    fn faults(&self, device: &Device) -> Vec<String> {
        let faults = self.buffers.iter().filter_map(|(index, buffer, element, expected)| {
            let fault = expected.difference(*element, &device.read(buffer))?;
            Some(format!("argument {index}: {fault}"))
        });
        faults.collect()
    }

    /// One number for the first buffer's contents, which rounding errors barely move.
    pub fn fingerprint(&self, device: &Device) -> f64 {
        let (_, buffer, element, _) = &self.buffers[0];
        let contents = device.read(buffer);
        element.weighted_sum(&contents[..contents.len() - GUARD.len()])
    }
}

impl Expected {
    fn difference(&self, element: Element, contents: &[u8]) -> Option<String> {
        let Some(got) = contents.strip_suffix(&GUARD) else { return Some("written past its end".into()) };
        let checksum = crc32fast::hash(got);
        let fault = match self {
            Expected::Anything => None,
            Expected::Values { bytes, tolerance } => element.difference(got, bytes, *tolerance),
            Expected::Checksum(expected) => (checksum != *expected).then(|| "the checksum differs".into()),
        }?;
        Some(format!("{fault}; got crc32 {checksum:08x} = {}", element.list(got)))
    }
}
