//! Shared virtual memory. Kernels can use any host address, so all its kinds are the same.

use std::ffi::c_void;

use opencl_sys::*;

use super::entry::{Bare, entry_points};
use super::handle::Handle;
use super::memory::{KERNEL_ACCESS, check_flags, check_map_flags, check_migration_flags};
use super::pointer::{In, UserData};
use super::queue::Enqueue;
use super::transfer::Side;
use crate::runtime::{Command, Context, Origin, Queue, Result, ensure};

/// The largest alignment that an allocation may ask for.
const MAX_ALIGNMENT: cl_uint = 2 << 20;

pub fn allocate(context: &Context, size: usize, align: cl_uint, origin: Origin) -> Result<*mut c_void> {
    let is_valid = align == 0 || (align.is_power_of_two() && align <= MAX_ALIGNMENT);
    ensure!(is_valid, CL_INVALID_VALUE, "alignment {align} is not a power of two up to {MAX_ALIGNMENT}");
    Ok(context.allocate(size, align as usize, origin)? as *mut c_void)
}

pub fn copy_pointers(context: &Context, to: usize, from: usize, size: usize) -> Result<Command> {
    Side::pointer(context, to, size)?.copy_from(Side::pointer(context, from, size)?)
}

pub fn fill_pointer(
    context: &Context,
    to: usize,
    (pattern, pattern_size): (In<u8>, usize),
    size: usize,
) -> Result<Command> {
    let pattern = pattern.required(pattern_size, "the pattern")?;
    ensure!(to.is_multiple_of(pattern_size), CL_INVALID_VALUE, "{to:#x} is not aligned to the pattern's size");
    Side::pointer(context, to, size)?.fill(pattern)
}

/// The command of a call that has nothing to do but check its range.
pub fn touch(context: &Context, address: usize, size: usize) -> Result<Command> {
    Side::pointer(context, address, size).map(|_| Command::default())
}

type Free = Option<extern "C" fn(Handle<Queue>, cl_uint, *mut usize, UserData)>;

entry_points!(
    #[core("2.0")]
    fn clSVMAlloc(context: Handle<Context>, flags: cl_svm_mem_flags, size: usize, align: cl_uint) -> Result<Bare> {
        let context = context.get()?;
        check_flags(flags & KERNEL_ACCESS)?;
        let is_valid = flags & !KERNEL_ACCESS == 0
            || flags & !(KERNEL_ACCESS | CL_MEM_SVM_ATOMICS) == CL_MEM_SVM_FINE_GRAIN_BUFFER;
        ensure!(is_valid, CL_INVALID_VALUE, "SVM flags {flags:#x} are unknown, or ask for coarse-grained atomics");
        allocate(&context, size, align, Origin::SVM).map(Bare)
    }

    // C ignores the code.
    #[core("2.0")]
    fn clSVMFree(context: Handle<Context>, address: usize) -> Result<()> {
        context.get()?.free(address, false)
    }

    #[core("2.0")]
    fn clEnqueueSVMFree(
        queue: Handle<Queue>,
        count: cl_uint,
        addresses: In<usize>,
        free: Free,
        data: UserData,
    ) -> Result<Enqueue> {
        let (kept, addresses) = (queue.shared()?, addresses.optional_list(count, "the pointers")?.to_vec());
        let command = Command::call(move || match free {
            Some(free) => free(Handle::of(&kept), count, addresses.clone().as_mut_ptr(), data),
            None => addresses.iter().for_each(|&address| _ = kept.context.free(address, false)),
        });
        Ok(Enqueue::new(queue.get()?, CL_COMMAND_SVM_FREE, command))
    }

    #[core("2.0")]
    fn clEnqueueSVMMemcpy(
        queue: Handle<Queue>,
        blocks: cl_bool,
        to: usize,
        from: usize,
        size: usize,
    ) -> Result<Enqueue> {
        Ok(Enqueue::of(queue, CL_COMMAND_SVM_MEMCPY, |context| copy_pointers(context, to, from, size))?
            .blocking(blocks))
    }

    #[core("2.0")]
    fn clEnqueueSVMMemFill(
        queue: Handle<Queue>,
        to: usize,
        pattern: In<u8>,
        pattern_size: usize,
        size: usize,
    ) -> Result<Enqueue> {
        Enqueue::of(queue, CL_COMMAND_SVM_MEMFILL, |context| fill_pointer(context, to, (pattern, pattern_size), size))
    }

    #[core("2.0")]
    fn clEnqueueSVMMap(
        queue: Handle<Queue>,
        blocks: cl_bool,
        flags: cl_map_flags,
        address: usize,
        size: usize,
    ) -> Result<Enqueue> {
        let enqueue = Enqueue::of(queue, CL_COMMAND_SVM_MAP, |context| touch(context, address, size))?;
        ensure!(size > 0, CL_INVALID_VALUE, "the size is zero");
        check_map_flags(flags)?;
        Ok(enqueue.blocking(blocks))
    }

    #[core("2.0")]
    fn clEnqueueSVMUnmap(queue: Handle<Queue>, address: usize) -> Result<Enqueue> {
        Enqueue::of(queue, CL_COMMAND_SVM_UNMAP, |context| touch(context, address, 0))
    }

    #[core("2.1")]
    fn clEnqueueSVMMigrateMem(
        queue: Handle<Queue>,
        count: cl_uint,
        addresses: In<usize>,
        sizes: In<usize>,
        flags: cl_mem_migration_flags,
    ) -> Result<Enqueue> {
        Enqueue::of(queue, CL_COMMAND_SVM_MIGRATE_MEM, |context| {
            let sizes = sizes.slice(count as usize);
            for (index, &address) in addresses.required(count as usize, "the pointers")?.iter().enumerate() {
                touch(context, address, sizes.map_or(0, |sizes| sizes[index]))?;
            }
            check_migration_flags(flags).map(|()| Command::default())
        })
    }
);
