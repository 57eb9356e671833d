//! `cranecl build`: compiles a file as the driver would, with no device and no launch.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::FromRawFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Args, ValueEnum};
use cranecl::compiler::module::{ArgKind, KernelInfo, Module};
use cranecl::compiler::options::{Options, Stage};
use cranecl::compiler::{Program, on_large_stack, opencl_c, spirv};
use cranecl::launch::{Executable, Kernel, MAX_GROUP_SIZE, NdRange};
use cranecl::{Binary, Input, Unit, settings};
use opencl_sys::CL_PROGRAM_BINARY_TYPE_EXECUTABLE;

use crate::report;

#[derive(Args)]
#[command(after_help = "The driver compiles a kernel for the shape and the integer arguments of each launch, so give \
                        --global, --local and --arg to see the code that your program gets.")]
pub struct Build {
    /// OpenCL C or SPIR-V
    file: PathBuf,
    /// Say by source line what was vectorised, what became a gather or stayed scalar, and why
    #[arg(long, conflicts_with = "emit")]
    report: bool,
    /// What to write
    #[arg(long, value_enum, requires_if("binary", "output"))]
    emit: Option<Emit>,
    /// Write to this file, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Compile only this kernel
    #[arg(short, long, value_name = "NAME")]
    kernel: Option<String>,
    /// The global size to compile for [default: about a million work-items]
    #[arg(long, value_name = "X,Y,Z", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..))]
    global: Vec<u32>,
    /// The local size to compile for [default: the driver's choice]
    #[arg(long, value_name = "X,Y,Z", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..))]
    local: Vec<u32>,
    /// The value of an integer argument, by its name or index
    #[arg(long = "arg", value_name = "NAME=VALUE", value_parser = parse_argument)]
    arguments: Vec<(String, i64)>,
    /// Options for clBuildProgram, such as -DN=4 or -cl-std=CL3.0
    #[arg(last = true)]
    options: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Emit {
    /// One work-item's optimised IR
    ItemIr,
    /// The vectorised IR that runs whole work-groups
    Ir,
    /// Machine code, as objdump shows it
    Asm,
    /// A program binary for clCreateProgramWithBinary
    Binary,
}

fn parse_argument(text: &str) -> Result<(String, i64)> {
    let (name, value) = text.split_once('=').context("expected NAME=VALUE")?;
    Ok((name.into(), value.parse()?))
}

impl Build {
    pub fn run(self, out: &mut impl Write) -> Result<()> {
        let options = Options::join(&self.options);
        let (module, input) = on_large_stack(|| Ok(self.read_module(&options)))??;
        let program = Program::link(vec![Arc::new(module)])?;
        let executable = Executable::new(program, settings().generator);
        let mut written = self.compile_kernels(&executable)?;
        if self.emit == Some(Emit::Binary) {
            let units = vec![Unit::new(input, options)];
            written = Binary { kind: CL_PROGRAM_BINARY_TYPE_EXECUTABLE, units }.to_bytes();
        }
        match &self.output {
            Some(path) => fs::write(path, written).with_context(|| format!("cannot write {}", path.display())),
            None => Ok(out.write_all(&written)?),
        }
    }

    fn read_module(&self, options: &str) -> Result<(Module, Input)> {
        let mut options = Options::parse(options, Stage::Build).map_err(|problem| anyhow!(problem))?;
        ensure!(self.output.is_none() || self.report || self.emit.is_some(), "--output needs --emit or --report");
        let bytes = fs::read(&self.file).with_context(|| format!("cannot read {}", self.file.display()))?;
        let magic = ::spirv::MAGIC_NUMBER;
        if [magic.to_le_bytes(), magic.to_be_bytes()].iter().any(|magic| bytes.starts_with(magic)) {
            let module = spirv::Binary::parse(&bytes)?.with_notes(true).module(&[])?;
            return Ok((module, Input::Spirv(bytes.into(), Vec::new())));
        }
        options.include_directories.insert(0, self.file.parent().unwrap_or(Path::new("")).into());
        (options.makes_notes, options.source_name) = (true, Some(self.file.display().to_string()));
        let compilation = opencl_c::compile(&bytes, &[], &options);
        eprint!("{}", compilation.log);
        let module = compilation.module.with_context(|| format!("{} does not compile", self.file.display()))?;
        Ok((module, Input::Portable(compilation.portable)))
    }

    /// Takes each chosen kernel as far as machine code, since some errors show only then.
    fn compile_kernels(&self, executable: &Executable) -> Result<Vec<u8>> {
        let is_chosen = |(_, info): &(usize, &KernelInfo)| self.kernel.as_ref().is_none_or(|name| **name == *info.name);
        let chosen: Vec<_> = executable.program().kernels().iter().enumerate().filter(is_chosen).collect();
        if let (Some(name), []) = (&self.kernel, &chosen[..]) {
            bail!("{} has no kernel '{name}'", self.file.display());
        }
        for argument @ (name, _) in &self.arguments {
            let is_used =
                |(_, info): &(usize, &KernelInfo)| (0..info.args.len()).any(|at| value(info, at, argument).is_some());
            ensure!(chosen.iter().any(is_used), "no kernel takes an integer as its argument '{name}'");
        }
        let mut out = Vec::new();
        for (index, info) in chosen {
            let name = info.name.escape_debug();
            let given = |at: usize| self.arguments.iter().rev().find_map(|argument| value(info, at, argument));
            let kernel = executable.kernel(index).with_context(|| format!("kernel '{name}'"))?;
            let (values, range): (Vec<_>, _) = ((0..info.args.len()).map(given).collect(), self.range(&kernel)?);
            let (inspection, local) = kernel.inspect(&range, &values).with_context(|| format!("kernel '{name}'"))?;
            match self.emit {
                Some(Emit::ItemIr) => writeln!(out, "{}", inspection.work_item)?,
                Some(Emit::Ir) => writeln!(out, "{}", inspection.work_group)?,
                Some(Emit::Asm) => writeln!(out, "{name}:\n{}", disassemble(inspection.code.bytes())?)?,
                None if self.report => report::write(&mut out, info, &range, local, &inspection.stretches)?,
                Some(Emit::Binary) | None => {}
            }
        }
        Ok(out)
    }

    fn range(&self, kernel: &Kernel) -> Result<NdRange> {
        ensure!(self.global.len().max(self.local.len()) <= 3, "a size has at most three numbers");
        let sizes = |given: &[u32]| [0, 1, 2].map(|axis| given.get(axis).map_or(1, |&size| size as usize));
        let local = kernel.info().required_group_size.or((!self.local.is_empty()).then(|| sizes(&self.local)));
        let fits = local.is_none_or(|local| local.into_iter().fold(1, usize::saturating_mul) <= MAX_GROUP_SIZE);
        ensure!(fits, "a work-group has at most {MAX_GROUP_SIZE} work-items");
        let usual = [0, 1, 2]
            .map(|axis| kernel.typical_global_size()[axis].next_multiple_of(local.map_or(1, |local| local[axis])));
        let global = if self.global.is_empty() { usual } else { sizes(&self.global) };
        ensure!(global.into_iter().try_fold(1, usize::checked_mul).is_some(), "the number of work-items overflows");
        let dimensions = global.iter().rposition(|&size| size > 1).map_or(1, |last| last as u32 + 1);
        Ok(NdRange { dimensions, offset: [0; 3], global, local })
    }
}

/// The bytes for a kernel's argument, if `--arg` names it.
fn value(info: &KernelInfo, index: usize, (name, value): &(String, i64)) -> Option<Vec<u8>> {
    let arg = &info.args[index];
    let ArgKind::Value(layout) = arg.kind else { return None };
    let is_named = arg.name.as_ref() == Some(name) || name.parse() == Ok(index);
    value.to_le_bytes().get(..layout.size as usize).filter(|_| is_named).map(Vec::from)
}

fn disassemble(code: &[u8]) -> Result<String> {
    // SAFETY: the name ends in a null.
    let descriptor = unsafe { libc::memfd_create(c"code".as_ptr(), libc::MFD_CLOEXEC) };
    ensure!(descriptor >= 0, "cannot make a file for objdump: {}", std::io::Error::last_os_error());
    // SAFETY: nothing else owns the descriptor.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(code)?;
    let machine = if cfg!(target_arch = "x86_64") { "i386:x86-64:intel" } else { std::env::consts::ARCH };
    let mut objdump = Command::new("objdump");
    objdump.args(["-D", "--no-show-raw-insn", "-b", "binary", "-m", machine, "/dev/stdin"]).stdin(file);
    let output = objdump.output().context("--emit asm needs objdump, from binutils")?;
    ensure!(output.status.success(), "objdump failed: {}", String::from_utf8_lossy(&output.stderr));
    let listing = String::from_utf8_lossy(&output.stdout);
    // Padding parts the code from its constants.
    let lines = listing.lines().filter(|line| line.contains(":\t")).take_while(|line| !line.ends_with("int3"));
    Ok(lines.flat_map(|line| [line, "\n"]).collect())
}
