//! Lists and launches the kernels of `kernels.cl`, for the tests of checked execution and for its benchmark.

use cl_sys::*;

use crate::harness::{Buffer, Device, Kernel, Range};

pub const SOURCE: &str = include_str!("kernels.cl");
/// Each buffer holds the ints from 0 up to this.
pub const LENGTH: usize = 64;

pub struct Example {
    pub kernel: &'static str,
    /// The faulty line and words of its report, unless the kernel is right.
    pub fault: Option<(usize, &'static str)>,
}

pub fn examples() -> Vec<Example> {
    let (mut examples, mut in_callee, mut is_in_kernel) = (Vec::<Example>::new(), None, false);
    for (number, line) in (1..).zip(SOURCE.lines()) {
        if let Some(rest) = line.strip_prefix("KERNEL(") {
            examples.push(Example { kernel: rest.split(')').next().unwrap(), fault: in_callee.take() });
        }
        is_in_kernel = line.starts_with("KERNEL(") || (is_in_kernel && line.starts_with(' '));
        if let Some((_, words)) = line.split_once(" //! ") {
            *if is_in_kernel { &mut examples.last_mut().unwrap().fault } else { &mut in_callee } =
                Some((number, words));
        }
    }
    examples
}

/// Gives the status of the kernel's event. `make_buffer` is given each buffer's index and flags.
pub fn launch(device: &Device, kernel: &Kernel, make_buffer: impl Fn(usize, cl_mem_flags) -> Buffer) -> cl_int {
    let flags = [CL_MEM_READ_WRITE, CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY, CL_MEM_READ_ONLY];
    let buffers = [0, 1, 2, 3].map(|index| make_buffer(index, flags[index]));
    (0..).zip(&buffers).for_each(|(index, buffer)| _ = kernel.buffer(index, buffer));
    kernel.local(4, 2 * LENGTH).value(5, &(LENGTH as i32));
    device.try_launch(kernel, &Range::new(&[LENGTH], &[LENGTH / 2]))
}
