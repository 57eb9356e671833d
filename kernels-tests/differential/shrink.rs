//! Makes a failing trial smaller, by any cut after which it is still valid and still fails.

use std::ops::Range;

use crate::trial::Trial;

pub fn shrink(mut trial: Trial, fails: impl Fn(&Trial) -> bool) -> Trial {
    for index in (0..trial.launches.len()).rev() {
        let mut fewer = trial.clone();
        fewer.launches.remove(index);
        if !fewer.launches.is_empty() && fails(&fewer) {
            trial = fewer;
        }
    }
    for (index, d) in (0..trial.launches.len()).flat_map(|index| [0, 1, 2].map(|d| (index, d))) {
        let mut narrower = trial.clone();
        let range = &mut narrower.launches[index].range;
        range.global[d] = range.local.map_or(range.global[d].div_ceil(2), |local| local[d]);
        if fails(&narrower) {
            trial = narrower;
        }
    }
    loop {
        let before = trial.source.len();
        for cuts in [line_cuts, expression_cuts] {
            let mut skipped = 0;
            while let Some((range, replacement)) = cuts(&trial.source).into_iter().nth(skipped) {
                let mut smaller = trial.clone();
                smaller.source.replace_range(range, &replacement);
                if smaller.source.len() < trial.source.len() && fails(&smaller) {
                    trial = smaller
                } else {
                    skipped += 1
                }
            }
        }
        if 10 * trial.source.len() >= 9 * before {
            return trial;
        }
    }
}

/// Each pair of these brackets with what lies between, in the order in which they open.
fn bracketed(source: &str, open: u8, close: u8) -> Vec<Range<usize>> {
    let (mut pending, mut found) = (Vec::new(), Vec::new());
    for (at, byte) in source.bytes().enumerate() {
        if byte == open {
            pending.push(at);
        } else if byte == close {
            found.extend(pending.pop().map(|start| start..at + 1));
        }
    }
    found.sort_by_key(|range| range.start);
    found
}

/// Removes, empties or unwraps a block, or removes a line.
fn line_cuts(source: &str) -> Vec<(Range<usize>, String)> {
    let mut cuts = Vec::new();
    for block in bracketed(source, b'{', b'}').into_iter().filter(|block| source[block.clone()].starts_with("{\n")) {
        let whole = source[..block.start].rfind('\n').map_or(0, |at| at + 1)..block.end + 1;
        let inside = block.start + 2..source[..block.end].rfind('\n').unwrap() + 1;
        cuts.extend([(whole.clone(), String::new()), (inside.clone(), String::new()), (whole, source[inside].into())]);
    }
    let mut end = source.len();
    for line in source.split_inclusive('\n').rev() {
        cuts.extend(line.ends_with(";\n").then(|| (end - line.len()..end, String::new())));
        end -= line.len();
    }
    cuts
}

/// Replaces what is in brackets with a number or with one of its operands, or drops a call or a subscript.
fn expression_cuts(source: &str) -> Vec<(Range<usize>, String)> {
    let mut groups = [bracketed(source, b'(', b')'), bracketed(source, b'[', b']')].concat();
    groups.sort_by_key(|group| group.start);
    let mut cuts = Vec::new();
    // The launches need the kernel's parameters as they are.
    for group in groups.into_iter().filter(|group| !source[..group.start].ends_with("kernel void k")) {
        let inside = group.start + 1..group.end - 1;
        let named = source[..group.start].trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len()..group.end;
        // A cast is no use as a number.
        if source[inside.clone()].contains([' ', '[', '(']) || named.start < group.start {
            cuts.push((named, "1u".into()));
        }
        let mut depth = 0;
        let operands = source[inside.clone()].split(|c: char| {
            depth += i32::from("([".contains(c)) - i32::from(")]".contains(c));
            depth == 0 && c == ' '
        });
        let operands: Vec<&str> = operands.filter(|word| word.contains(char::is_alphanumeric)).collect();
        if (2..5).contains(&operands.len()) {
            cuts.extend(operands.iter().map(|&operand| (inside.clone(), operand.trim_end_matches(',').into())));
        }
    }
    cuts
}
