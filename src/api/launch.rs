//! Launching kernels and native functions.

use std::ffi::c_void;
use std::sync::Arc;

use opencl_sys::*;

use super::buffer::buffer_in;
use super::entry::entry_points;
use super::handle::Handle;
use super::pointer::{In, Out, invalid_value, required};
use super::queue::Enqueue;
use crate::launch::NdRange;
use crate::runtime::{Command, Kernel, Memory, Queue, Resource, Result, ensure};

/// The sizes at a pointer that may be null, with `rest` for the dimensions that are not given.
#[inline]
pub fn sizes(pointer: In<usize>, dimensions: cl_uint, rest: usize) -> Option<[usize; 3]> {
    let given = pointer.slice(dimensions as usize)?;
    Some([0, 1, 2].map(|axis| given.get(axis).copied().unwrap_or(rest)))
}

/// With no global size the range is empty.
#[inline]
pub fn read_range(dimensions: cl_uint, offset: In<usize>, global: In<usize>, local: In<usize>) -> Result<NdRange> {
    ensure!(
        (1..=3).contains(&dimensions),
        CL_INVALID_WORK_DIMENSION,
        "a range has 1 to 3 dimensions, not {dimensions}"
    );
    Ok(NdRange {
        dimensions,
        offset: sizes(offset, dimensions, 0).unwrap_or([0; 3]),
        global: sizes(global, dimensions, 1).unwrap_or([0, 1, 1]),
        local: sizes(local, dimensions, 1),
    })
}

#[inline]
fn launch(
    queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    command_type: cl_command_type,
    range: Result<NdRange>,
) -> Result<Enqueue> {
    let queue = queue.get()?;
    let command = kernel.get_in(&queue.context)?.command(&queue.device, range?)?;
    Ok(Enqueue::new(queue, command_type, command))
}

entry_points!(
    #[core("1.0")]
    fn clEnqueueNDRangeKernel(
        queue: Handle<Queue>,
        kernel: Handle<Kernel>,
        dimensions: cl_uint,
        offset: In<usize>,
        global: In<usize>,
        local: In<usize>,
    ) -> Result<Enqueue> {
        launch(queue, kernel, CL_COMMAND_NDRANGE_KERNEL, read_range(dimensions, offset, global, local))
    }

    #[core("1.0")]
    fn clEnqueueTask(queue: Handle<Queue>, kernel: Handle<Kernel>) -> Result<Enqueue> {
        let range = NdRange { dimensions: 1, offset: [0; 3], global: [1; 3], local: Some([1; 3]) };
        launch(queue, kernel, CL_COMMAND_TASK, Ok(range))
    }

    #[core("3.1")]
    fn clGetKernelSuggestedLocalWorkSize(
        queue: Handle<Queue>,
        kernel: Handle<Kernel>,
        dimensions: cl_uint,
        offset: In<usize>,
        global: In<usize>,
        suggested: Out<usize>,
    ) -> Result<()> {
        let queue = queue.get()?;
        let kernel = kernel.get_in(&queue.context)?;
        kernel.ensure_args_are_set()?;
        let range = kernel.checked_range(read_range(dimensions, offset, global, In::NULL)?)?;
        ensure!(!range.global.contains(&0), CL_INVALID_GLOBAL_WORK_SIZE, "the global size is null or zero");
        ensure!(!suggested.is_null(), CL_INVALID_VALUE, "the pointer for the answer is null");
        let local =
            range.local.unwrap_or_else(|| kernel.code.suggest_local_size(range.global, queue.device.compute_units));
        suggested.set_all(&local[..dimensions as usize]);
        Ok(())
    }

    #[core("1.0")]
    fn clEnqueueNativeKernel(
        queue: Handle<Queue>,
        function: Option<extern "C" fn(*mut c_void)>,
        args: In<u8>,
        size: usize,
        count: cl_uint,
        buffers: In<Handle<Memory>>,
        places: In<usize>,
    ) -> Result<Enqueue> {
        let (queue, function) = (queue.get()?, required(function)?);
        ensure!(
            args.is_null() == (size == 0),
            CL_INVALID_VALUE,
            "the arguments must be null exactly if their size is zero"
        );
        let places = places.optional_list(count, "the buffers' places")?;
        let mut bytes = args.slice(size).unwrap_or_default().to_vec();
        let mut resources = Vec::<Resource>::new();
        for (&buffer, place) in buffers.optional_list(count, "the buffers")?.iter().zip(places) {
            let field = bytes.get_mut(place.wrapping_sub(args.address())..).and_then(|rest| rest.first_chunk_mut());
            let field = field.ok_or_else(|| invalid_value("a buffer's place is not inside the arguments"))?;
            let buffer = (!buffer.is_null()).then(|| buffer_in(&queue.context, buffer)).transpose()?;
            *field = buffer.as_ref().map_or(0, |buffer| buffer.address).to_ne_bytes();
            resources.extend(buffer.map(|buffer| Arc::clone(&buffer) as Resource));
        }
        // A copy from the heap is aligned as the function would expect of `malloc`.
        let call = move || {
            let mut copy = bytes.clone();
            function(if size == 0 { std::ptr::null_mut() } else { copy.as_mut_ptr().cast() });
        };
        Ok(Enqueue::new(queue, CL_COMMAND_NATIVE_KERNEL, Command::call(call).holding(resources)))
    }
);
