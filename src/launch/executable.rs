//! A built program, whose kernels are compiled when they are first asked for.

use std::sync::{Arc, OnceLock};

use super::Kernel;
use crate::compiler::target::Generator;
use crate::compiler::{Error, Program};

pub struct Executable {
    program: Arc<Program>,
    generator: Generator,
    is_checked: bool,
    kernels: Vec<OnceLock<Result<Arc<Kernel>, Error>>>,
}

impl Executable {
    pub fn new(program: Program, generator: Generator) -> Executable {
        let kernels = program.kernels().iter().map(|_| OnceLock::new()).collect();
        Executable { program: Arc::new(program), generator, is_checked: false, kernels }
    }

    /// One whose launches need [`Kernel::watch`]. They are scalar, so that a group's faults come in a fixed order.
    pub fn checked(program: Program) -> Executable {
        Executable { is_checked: true, ..Executable::new(program, Generator::Scalar) }
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The kernel at this index of [`Program::kernels`]. It keeps the program's variables alive.
    pub fn kernel(&self, index: usize) -> Result<Arc<Kernel>, Error> {
        self.kernels[index]
            .get_or_init(|| Kernel::new(&self.program, index, self.generator, self.is_checked).map(Arc::new))
            .clone()
    }
}
