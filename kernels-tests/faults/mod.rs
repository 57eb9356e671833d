//! Lists and launches the kernels of `kernels.cl`, for the tests of checked execution and for its benchmark.

use cl_sys::*;

use crate::harness::{Buffer, Device, Program, Range, create};

pub const SOURCE: &str = include_str!("kernels.cl");
const LENGTH: usize = 64;
/// The buffers lie this many ints apart in one parent, which shows any write that strays.
const PITCH: usize = 1024;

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

pub struct Outcome {
    pub status: cl_int,
    /// Whether nothing has changed but `p` and `out`.
    pub is_contained: bool,
}

pub fn launch(device: &Device, program: &Program, name: &str) -> Outcome {
    let before: Vec<i32> = (0..5 * PITCH).map(|index| (index % PITCH) as i32).collect();
    let (parent, kernel) = (device.buffer(&before), program.kernel(name));
    let part = |(index, flags): (u32, cl_mem_flags)| {
        let region = [4 * PITCH * (index as usize + 1), 4 * LENGTH];
        let region = region.as_ptr().cast();
        // SAFETY: a `cl_buffer_region` is an origin and a size.
        let part = create(|status| unsafe {
            clCreateSubBuffer(parent.0, flags, CL_BUFFER_CREATE_TYPE_REGION, region, status)
        });
        kernel.value(index, &part);
        Buffer(part)
    };
    let _parts: Vec<_> =
        (0..).zip([CL_MEM_READ_WRITE, CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY, CL_MEM_READ_ONLY]).map(part).collect();
    kernel.local(4, 2 * LENGTH).value(5, &(LENGTH as i32));
    let status = device.try_launch(&kernel, &Range::new(&[LENGTH], &[LENGTH / 2]));
    let may_change = |index: usize| matches!(index / PITCH, 1 | 3) && index % PITCH < LENGTH;
    let after: Vec<i32> = device.read(&parent);
    Outcome { status, is_contained: (0..after.len()).all(|index| may_change(index) || after[index] == before[index]) }
}
