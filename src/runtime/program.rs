//! A program object, and its compiling and linking. One build serves all of a context's devices.

use std::sync::Arc;

use opencl_sys::{
    CL_BUILD_ERROR, CL_BUILD_IN_PROGRESS, CL_BUILD_NONE, CL_BUILD_SUCCESS, CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
    CL_PROGRAM_BINARY_TYPE_EXECUTABLE, CL_PROGRAM_BINARY_TYPE_LIBRARY, cl_build_status, cl_program_binary_type,
};
use parking_lot::Mutex;

use super::binary::Binary;
use super::float_mode::in_default_mode;
use super::unit::{Constants, Header, Input, Unit};
use super::{Context, Device, Error, Object, Result, Shared, bail, ensure, error, trace};
use crate::compiler::options::{Options, Stage};
use crate::compiler::{self, headroom, on_large_stack, spirv};
use crate::launch::Executable;
use crate::settings::settings;

pub struct Program {
    pub context: Shared<Context>,
    pub devices: Vec<Shared<Device>>,
    origin: Origin,
    state: Mutex<State>,
}

enum Origin {
    Source(Vec<u8>),
    /// With the id and size of each specialisation constant.
    Spirv(Arc<[u8]>, Vec<(u32, usize)>),
    Binary(Binary),
    Link,
}

struct State {
    status: cl_build_status,
    options: String,
    has_arg_info: bool,
    log: String,
    constants: Constants,
    binary: Binary,
    executable: Option<Arc<Executable>>,
}

type Compiled<T> = std::result::Result<T, compiler::Error>;

/// A failed allocation ends the process, so this asks first whether a large program's bytes can be copied a few times.
pub fn ensure_room(bytes: usize) -> Result {
    let fits = bytes < 1 << 16 || headroom::is_available(4 * bytes);
    ensure!(fits, CL_OUT_OF_HOST_MEMORY, "no memory to copy a program of {bytes} bytes");
    Ok(())
}

impl Program {
    fn new(context: &Shared<Context>, devices: Vec<Shared<Device>>, origin: Origin) -> Shared<Program> {
        let binary = if let Origin::Binary(binary) = &origin { binary.clone() } else { Binary::default() };
        let (options, has_arg_info, log, constants) = Default::default();
        let state = Mutex::new(State {
            status: CL_BUILD_NONE,
            options,
            has_arg_info,
            log,
            constants,
            binary,
            executable: None,
        });
        Object::new(Program { context: context.clone(), devices, origin, state })
    }

    pub fn from_source(context: &Shared<Context>, text: Vec<u8>) -> Shared<Program> {
        Program::new(context, context.devices.clone(), Origin::Source(text))
    }

    pub fn from_spirv(context: &Shared<Context>, bytes: &[u8]) -> Result<Shared<Program>> {
        ensure_room(bytes.len())?;
        let binary = spirv::Binary::parse(bytes).map_err(|problem| error!(CL_INVALID_VALUE, "{problem}"))?;
        Ok(Program::new(context, context.devices.clone(), Origin::Spirv(bytes.into(), binary.spec_constants())))
    }

    pub fn from_binary(
        context: &Shared<Context>,
        devices: Vec<Shared<Device>>,
        bytes: &[u8],
    ) -> Result<Shared<Program>> {
        ensure_room(bytes.len())?;
        Ok(Program::new(context, devices, Origin::Binary(Binary::from_bytes(bytes)?)))
    }

    pub fn source(&self) -> Option<&[u8]> {
        if let Origin::Source(text) = &self.origin { Some(text) } else { None }
    }

    pub fn spirv(&self) -> Option<&[u8]> {
        if let Origin::Spirv(bytes, _) = &self.origin { Some(bytes) } else { None }
    }

    pub fn status(&self) -> cl_build_status {
        self.state.lock().status
    }

    pub fn options(&self) -> String {
        self.state.lock().options.clone()
    }

    /// The specification requires `-cl-kernel-arg-info`. As in PoCL, a build given null options has it too.
    pub fn has_arg_info(&self) -> bool {
        self.source().is_none() || self.state.lock().has_arg_info
    }

    pub fn log(&self) -> String {
        self.state.lock().log.clone()
    }

    pub fn binary_type(&self) -> cl_program_binary_type {
        self.state.lock().binary.kind
    }

    /// Empty if nothing has been compiled.
    pub fn binary(&self) -> Result<Vec<u8>> {
        let binary = self.state.lock().binary.clone();
        ensure_room(binary.units.iter().map(|unit| unit.input.bytes().len()).sum())?;
        Ok(if binary.units.is_empty() { Vec::new() } else { binary.to_bytes() })
    }

    pub fn executable(&self) -> Result<Arc<Executable>> {
        let executable = self.state.lock().executable.clone();
        executable.ok_or_else(|| error!(CL_INVALID_PROGRAM_EXECUTABLE, "the program has not been built successfully"))
    }

    pub fn set_constant(&self, id: u32, value: &[u8]) -> Result {
        let Origin::Spirv(_, sizes) = &self.origin else {
            bail!(CL_INVALID_PROGRAM, "the program was not made from SPIR-V");
        };
        let Some(&(_, size)) = sizes.iter().find(|&&(known, _)| known == id) else {
            bail!(CL_INVALID_SPEC_ID, "the module has no specialisation constant {id}");
        };
        ensure!(value.len() == size, CL_INVALID_VALUE, "constant {id} takes {size} bytes, not {}", value.len());
        let mut bits = [0; 8];
        bits[..size].copy_from_slice(value);
        let constants = &mut self.state.lock().constants;
        constants.retain(|&(known, _)| known != id);
        constants.push((id, u64::from_le_bytes(bits)));
        Ok(())
    }

    /// Kernels are compiled when first used, so that can fail after the build. `refusal` makes the call's error.
    pub(super) fn log_failure(&self, kernel: &str, problem: &compiler::Error, refusal: fn(&str) -> Error) -> Error {
        let line = format!("kernel '{kernel}': {problem}");
        if let compiler::Error::NoMemory(_) = problem {
            return error!(CL_OUT_OF_HOST_MEMORY, "{line}");
        }
        let log = &mut self.state.lock().log;
        if !log.contains(&line) {
            append(log, &line);
        }
        refusal(&line)
    }

    /// The outer error refuses the call, and changes nothing. The inner one is how the build ended.
    pub fn build(&self, options: Option<&str>) -> Result<Result> {
        ensure!(!matches!(self.origin, Origin::Link), CL_INVALID_OPERATION, "the program came from clLinkProgram");
        self.run(Stage::Build, options, |options, constants, log| {
            let units = match &self.origin {
                Origin::Binary(binary) => binary.units.clone(),
                _ => vec![self.compile_unit(&[], options, constants, log)?],
            };
            Ok(Binary { kind: CL_PROGRAM_BINARY_TYPE_EXECUTABLE, units })
        })
    }

    pub fn compile(&self, options: Option<&str>, headers: &[Header]) -> Result<Result> {
        let has_input = matches!(self.origin, Origin::Source(_) | Origin::Spirv(..));
        ensure!(has_input, CL_INVALID_OPERATION, "the program has neither source nor SPIR-V");
        self.run(Stage::Compile, options, |options, constants, log| {
            let units = vec![self.compile_unit(headers, options, constants, log)?];
            Ok(Binary { kind: CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT, units })
        })
    }

    pub fn link(
        context: &Shared<Context>,
        devices: Vec<Shared<Device>>,
        options: &str,
        inputs: &[Shared<Program>],
    ) -> Result<(Shared<Program>, Result)> {
        let is_library = parse(options, Stage::Link)?.create_library;
        let mut units = Vec::new();
        for (index, input) in inputs.iter().enumerate() {
            let state = input.state.lock();
            let is_ready = state.status != CL_BUILD_IN_PROGRESS
                && matches!(state.binary.kind, CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT | CL_PROGRAM_BINARY_TYPE_LIBRARY);
            ensure!(is_ready, CL_INVALID_OPERATION, "input program {index} is neither a compiled object nor a library");
            units.extend_from_slice(&state.binary.units);
        }
        let kind = if is_library { CL_PROGRAM_BINARY_TYPE_LIBRARY } else { CL_PROGRAM_BINARY_TYPE_EXECUTABLE };
        let program = Program::new(context, devices, Origin::Link);
        let outcome = program.run(Stage::Link, Some(options), |_, _, _| Ok(Binary { kind, units }))?;
        Ok((program, outcome))
    }

    fn compile_unit(
        &self,
        headers: &[Header],
        options: &str,
        constants: Constants,
        log: &mut String,
    ) -> Compiled<Unit> {
        let Origin::Spirv(bytes, _) = &self.origin else {
            return Unit::from_source(self.source().unwrap_or_default(), headers, options, log);
        };
        let mut unit = Unit::new(Input::Spirv(bytes.clone(), constants), options.into());
        unit.module(log)?;
        Ok(unit)
    }

    /// Has `produce` make the units, links them if they are an executable's, and records the outcome.
    fn run(
        &self,
        stage: Stage,
        options: Option<&str>,
        produce: impl FnOnce(&str, Constants, &mut String) -> Compiled<Binary>,
    ) -> Result<Result> {
        let constants = self.begin(stage, options)?;
        let mut log = String::new();
        let compile = || {
            let mut binary = produce(options.unwrap_or_default(), constants, &mut log)?;
            if binary.kind != CL_PROGRAM_BINARY_TYPE_EXECUTABLE {
                return Ok((binary, None));
            }
            let modules = binary.units.iter_mut().map(|unit| unit.module(&mut log)).collect::<Compiled<_>>()?;
            let program = compiler::Program::link(modules)?;
            let executable = if settings().check {
                Executable::checked(program)
            } else {
                Executable::new(program, settings().generator)
            };
            Ok((binary, Some(Arc::new(executable))))
        };
        let outcome = trace::slice("build", "program", || in_default_mode(|| on_large_stack(compile)));

        let mut state = self.state.lock();
        state.log = log;
        let problem = match outcome {
            Ok((binary, executable)) => {
                (state.status, state.binary, state.executable) = (CL_BUILD_SUCCESS, binary, executable);
                return Ok(Ok(()));
            }
            Err(problem) => problem,
        };
        state.status = CL_BUILD_ERROR;
        if !matches!(self.origin, Origin::Binary(_)) {
            state.binary = Binary::default();
        }
        append(&mut state.log, &problem.to_string());
        let log = state.log.trim_end();
        Ok(Err(match stage {
            _ if matches!(problem, compiler::Error::NoMemory(_)) => error!(CL_OUT_OF_HOST_MEMORY, "{log}"),
            Stage::Build => error!(CL_BUILD_PROGRAM_FAILURE, "{log}"),
            Stage::Compile => error!(CL_COMPILE_PROGRAM_FAILURE, "{log}"),
            Stage::Link => error!(CL_LINK_PROGRAM_FAILURE, "{log}"),
        }))
    }

    fn begin(&self, stage: Stage, options: Option<&str>) -> Result<Constants> {
        let mut state = self.state.lock();
        ensure!(state.status != CL_BUILD_IN_PROGRESS, CL_INVALID_OPERATION, "the program is already being built");
        let is_free = state.executable.as_ref().is_none_or(|executable| Arc::strong_count(executable) == 1);
        ensure!(is_free, CL_INVALID_OPERATION, "the program still has kernel objects");
        let text = options.unwrap_or_default();
        let parsed = parse(text, stage).inspect_err(|refusal| {
            // Clients print the log whatever the error was, so a program that has no build to lose explains.
            if state.status != CL_BUILD_SUCCESS {
                state.log = format!("{refusal}\n");
            }
        })?;
        state.has_arg_info = parsed.kernel_arg_info || options.is_none();
        (state.status, state.options, state.executable) = (CL_BUILD_IN_PROGRESS, text.into(), None);
        Ok(state.constants.clone())
    }
}

fn parse(options: &str, stage: Stage) -> Result<Options> {
    Options::parse(options, stage).map_err(|problem| match stage {
        Stage::Build => error!(CL_INVALID_BUILD_OPTIONS, "{problem}"),
        Stage::Compile => error!(CL_INVALID_COMPILER_OPTIONS, "{problem}"),
        Stage::Link => error!(CL_INVALID_LINKER_OPTIONS, "{problem}"),
    })
}

fn append(log: &mut String, text: &str) {
    if !text.is_empty() {
        log.push_str(text.trim_end());
        log.push('\n');
    }
}
