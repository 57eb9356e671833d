//! The text of `cranecl build --report`.

use std::io::{self, Write};

use cranecl::compiler::kernel::Stretch;
use cranecl::compiler::module::KernelInfo;
use cranecl::launch::NdRange;

pub fn write(
    out: &mut impl Write,
    info: &KernelInfo,
    range: &NdRange,
    local: [usize; 3],
    stretches: &[Stretch],
) -> io::Result<()> {
    let shape = |sizes: &[usize]| {
        sizes[..range.dimensions as usize].iter().map(usize::to_string).collect::<Vec<_>>().join(" x ")
    };
    let (global, local) = (shape(&range.global), shape(&local));
    writeln!(out, "kernel '{}': {global} work-items, run in groups of {local}", info.name.escape_debug())?;
    let has_lines = stretches.iter().any(|stretch| stretch.lines.is_some());
    // What has no line is the compiler's own: it keeps values across barriers.
    for stretch in stretches.iter().filter(|stretch| stretch.lines.is_some() || !has_lines) {
        writeln!(out, "  {}", heading(stretch))?;
        for ((position, text), &is_masked) in stretch.details.iter().filter(|((at, _), _)| at.is_some() || !has_lines) {
            let position = position.as_ref().map_or_else(String::new, |position| format!("{position}: "));
            writeln!(out, "    {position}{text}{}", if is_masked { "; under a mask" } else { "" })?;
        }
    }
    Ok(())
}

fn heading(stretch: &Stretch) -> String {
    let lines = match &stretch.lines {
        Some([first, last]) if first == last => format!("{first}: "),
        Some([first, last]) => format!("{first}-{}: ", last.line),
        None => String::new(),
    };
    let tile = match stretch.tile {
        [1, 1] => "one work-item at a time".into(),
        [1, rows] => format!("{rows} rows of one work-item at a time"),
        [lanes, 1] => format!("vectorised, {lanes} work-items at a time"),
        [lanes, rows] => format!("vectorised, {lanes} x {rows} work-items at a time"),
    };
    format!("{lines}{tile}{}{}", if stretch.reason.is_empty() { "" } else { ", since " }, stretch.reason)
}
