//! Makes SPIR-V with other people's tools.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{command, scratch_file, try_pipe};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Producer {
    /// clang-15 at this optimisation level, then llvm-spirv-15.
    Translator(&'static str),
    /// clang-22's own `spirv64` target at this optimisation level.
    Backend(&'static str),
    /// spirv-as.
    Assembler,
}

impl Producer {
    pub const COMPILERS: [Producer; 4] =
        [Producer::Translator("-O0"), Producer::Translator("-O2"), Producer::Backend("-O0"), Producer::Backend("-O2")];

    pub fn name(self) -> String {
        match self {
            Producer::Translator(level) => format!("clang-15{level}"),
            Producer::Backend(level) => format!("clang-22{level}"),
            Producer::Assembler => "spirv-as".into(),
        }
    }

    /// The tools are slow beside the driver, so their output is kept under `target/`.
    pub fn try_compile(self, source: &str, options: &str) -> Result<Vec<u8>, String> {
        let mut hasher = DefaultHasher::new();
        (self, source, options, include_str!("producers.rs")).hash(&mut hasher);
        let path = scratch_file(&format!("{:016x}.spv", hasher.finish()));
        std::fs::read(&path).or_else(|_| {
            let il = self.run_tools(source.as_bytes(), options)?;
            let partial = path.with_extension(format!("{}-{:?}", std::process::id(), std::thread::current().id()));
            std::fs::write(&partial, &il).and_then(|()| std::fs::rename(partial, path)).unwrap();
            Ok(il)
        })
    }

    pub fn compile(self, source: &str, options: &str) -> Vec<u8> {
        self.try_compile(source, options).unwrap_or_else(|printed| panic!("{printed}"))
    }

    fn run_tools(self, source: &[u8], options: &str) -> Result<Vec<u8>, String> {
        let run = |line: &str, input: &[u8]| {
            let mut words = line.split_whitespace();
            try_pipe(command(words.next().unwrap()).args(words).args(["-o", "-", "-"]), input)
        };
        match self {
            Producer::Translator(level) => {
                let clang = "clang-15 -target spir64 -emit-llvm";
                let text = run(&format!("{clang} -x cl -cl-std=CL1.2 {level} {options} -S"), source)?;
                let text = without_freeze(&String::from_utf8_lossy(&text));
                let bitcode = run(&format!("{clang} -x ir -c"), text.as_bytes())?;
                run("llvm-spirv-15 --spirv-ext=+SPV_KHR_no_integer_wrap_decoration,+SPV_INTEL_subgroups", &bitcode)
            }
            Producer::Backend(level) => {
                run(&format!("clang-22 -target spirv64 -x cl -cl-std=CL1.2 {level} {options} -c"), source)
            }
            Producer::Assembler => run("spirv-as --target-env spv1.4", source),
        }
    }
}

/// llvm-spirv-15 does not know `freeze`, so each becomes a cast that changes nothing.
fn without_freeze(llvm: &str) -> String {
    let replace = |line: &str| {
        let (result, operand) = line.split_once(" = freeze ")?;
        let (ty, value) = operand.split(", !").next()?.rsplit_once(' ')?;
        Some(format!("{result} = bitcast {ty} {value} to {ty}"))
    };
    llvm.lines().map(|line| replace(line).unwrap_or_else(|| line.into()) + "\n").collect()
}
