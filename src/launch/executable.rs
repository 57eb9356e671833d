//! A built program, whose kernels are compiled when they are first asked for.

use std::sync::{Arc, OnceLock};

use super::Kernel;
use crate::compiler::target::Generator;
use crate::compiler::{Error, Program};

pub struct Executable {
    program: Arc<Program>,
    generator: Generator,
    kernels: Vec<OnceLock<Result<Arc<Kernel>, Error>>>,
}

impl Executable {
    pub fn new(program: Program, generator: Generator) -> Executable {
        let kernels = program.kernels().iter().map(|_| OnceLock::new()).collect();
        Executable { program: Arc::new(program), generator, kernels }
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The kernel at this index of [`Program::kernels`]. It keeps the program's variables alive.
    pub fn kernel(&self, index: usize) -> Result<Arc<Kernel>, Error> {
        self.kernels[index].get_or_init(|| Kernel::new(&self.program, index, self.generator).map(Arc::new)).clone()
    }
}
