//! Intel's extensions for SYCL: unified shared memory, and the host's access to program-scope variables.

use std::ffi::{c_char, c_void};

use opencl_sys::*;

use super::device::device_among;
use super::entry::entry_points;
use super::handle::Handle;
use super::info::{Info, unknown};
use super::memory::check_migration_flags;
use super::pointer::{In, invalid_property, null};
use super::queue::Enqueue;
use super::svm::{allocate, copy_pointers, fill_pointer, touch};
use super::transfer::Side;
use crate::runtime::{Command, Context, Device, Origin, Program, Queue, Result, Shared, ensure, error};

// From `cl_intel_global_variable_access`, which `opencl-sys` lacks.
const CL_COMMAND_READ_GLOBAL_VARIABLE_INTEL: cl_command_type = 0x418E;
const CL_COMMAND_WRITE_GLOBAL_VARIABLE_INTEL: cl_command_type = 0x418F;

fn allocate_usm(
    context: Handle<Context>,
    kind: cl_unified_shared_memory_type_intel,
    device: Handle<Device>,
    properties: In<cl_mem_properties_intel>,
    size: usize,
    align: cl_uint,
) -> Result<*mut c_void> {
    const PLACEMENT: u64 = CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL;
    let context = context.get()?;
    let has_device = kind == CL_MEM_TYPE_DEVICE_INTEL || !device.is_null();
    let device = has_device.then(|| device_among(device, &context.devices)).transpose()?;
    let known = CL_MEM_ALLOC_WRITE_COMBINED_INTEL | if kind == CL_MEM_TYPE_SHARED_INTEL { PLACEMENT } else { 0 };
    let mut flags = 0;
    for (name, value) in properties.properties(invalid_property)?.pairs() {
        let is_valid = name == CL_MEM_ALLOC_FLAGS_INTEL && value & !known == 0 && value & PLACEMENT != PLACEMENT;
        ensure!(is_valid, CL_INVALID_PROPERTY, "allocation property {name:#x} is unknown or cannot be {value:#x}");
        flags = value;
    }
    allocate(&context, size, align, Origin { kind, device, flags })
}

/// Part of the variable that the host knows by a name.
fn variable(
    context: &Shared<Context>,
    program: Handle<Program>,
    name: In<c_char>,
    offset: usize,
    size: usize,
) -> Result<Side> {
    let executable = program.get_in(context)?.executable()?;
    let name = name.text().ok_or_else(|| null("the variable's name"))?;
    let found = executable.program().host_variable(&name);
    let (address, whole) = found.ok_or_else(|| error!(CL_INVALID_ARG_VALUE, "the program has no variable '{name}'"))?;
    let fits = offset.checked_add(size).is_some_and(|end| end <= whole);
    ensure!(fits, CL_INVALID_VALUE, "{size} bytes at offset {offset} run past the {whole} bytes of '{name}'");
    Ok(Side::host(address as usize + offset, size)?.owned_by(executable))
}

/// SYCL passes null for both ends of a command of no bytes.
fn unless_empty(size: usize, make: impl FnOnce() -> Result<Command>) -> Result<Command> {
    if size == 0 { Ok(Command::default()) } else { make() }
}

entry_points!(
    #[extension]
    fn clHostMemAllocINTEL(
        context: Handle<Context>,
        properties: In<cl_mem_properties_intel>,
        size: usize,
        align: cl_uint,
    ) -> Result<*mut c_void> {
        allocate_usm(context, CL_MEM_TYPE_HOST_INTEL, Handle::NULL, properties, size, align)
    }

    #[extension]
    fn clDeviceMemAllocINTEL(
        context: Handle<Context>,
        device: Handle<Device>,
        properties: In<cl_mem_properties_intel>,
        size: usize,
        align: cl_uint,
    ) -> Result<*mut c_void> {
        allocate_usm(context, CL_MEM_TYPE_DEVICE_INTEL, device, properties, size, align)
    }

    #[extension]
    fn clSharedMemAllocINTEL(
        context: Handle<Context>,
        device: Handle<Device>,
        properties: In<cl_mem_properties_intel>,
        size: usize,
        align: cl_uint,
    ) -> Result<*mut c_void> {
        allocate_usm(context, CL_MEM_TYPE_SHARED_INTEL, device, properties, size, align)
    }

    #[extension]
    fn clMemFreeINTEL(context: Handle<Context>, address: usize) -> Result<()> {
        context.get()?.free(address, false)
    }

    #[extension]
    fn clMemBlockingFreeINTEL(context: Handle<Context>, address: usize) -> Result<()> {
        context.get()?.free(address, true)
    }

    // It succeeds for any address.
    #[extension]
    fn clGetMemAllocInfoINTEL(context: Handle<Context>, address: usize, query: cl_mem_info_intel) -> Result<Info> {
        let found = context.get()?.pointers.find(address);
        let found = found.as_deref().filter(|allocation| allocation.origin.kind != CL_MEM_TYPE_UNKNOWN_INTEL);
        Ok(match query {
            CL_MEM_ALLOC_TYPE_INTEL => found.map_or(CL_MEM_TYPE_UNKNOWN_INTEL, |found| found.origin.kind).into(),
            CL_MEM_ALLOC_BASE_PTR_INTEL => found.map_or(0, |found| found.address()).into(),
            CL_MEM_ALLOC_SIZE_INTEL => found.map_or(0, |found| found.size).into(),
            CL_MEM_ALLOC_DEVICE_INTEL => {
                Handle::of_optional(found.and_then(|found| found.origin.device.as_ref())).into()
            }
            _ if u64::from(query) == CL_MEM_ALLOC_FLAGS_INTEL => found.map_or(0, |found| found.origin.flags).into(),
            _ => return Err(unknown(query)),
        })
    }

    #[extension]
    fn clEnqueueMemcpyINTEL(
        queue: Handle<Queue>,
        blocks: cl_bool,
        to: usize,
        from: usize,
        size: usize,
    ) -> Result<Enqueue> {
        let copy = |context: &Shared<Context>| unless_empty(size, || copy_pointers(context, to, from, size));
        Ok(Enqueue::of(queue, CL_COMMAND_MEMCPY_INTEL, copy)?.blocking(blocks))
    }

    #[extension]
    fn clEnqueueMemFillINTEL(
        queue: Handle<Queue>,
        to: usize,
        pattern: In<u8>,
        pattern_size: usize,
        size: usize,
    ) -> Result<Enqueue> {
        Enqueue::of(queue, CL_COMMAND_MEMFILL_INTEL, |context| {
            unless_empty(size, || fill_pointer(context, to, (pattern, pattern_size), size))
        })
    }

    #[extension]
    fn clEnqueueMemsetINTEL(queue: Handle<Queue>, to: usize, value: cl_int, size: usize) -> Result<Enqueue> {
        Enqueue::of(queue, CL_COMMAND_MEMFILL_INTEL, |context| {
            unless_empty(size, || Side::pointer(context, to, size)?.fill(&[value as u8]))
        })
    }

    #[extension]
    fn clEnqueueMigrateMemINTEL(
        queue: Handle<Queue>,
        address: usize,
        size: usize,
        flags: cl_mem_migration_flags,
    ) -> Result<Enqueue> {
        Enqueue::of(queue, CL_COMMAND_MIGRATEMEM_INTEL, |context| {
            check_migration_flags(flags)?;
            touch(context, address, size)
        })
    }

    #[extension]
    fn clEnqueueMemAdviseINTEL(queue: Handle<Queue>, address: usize, size: usize, _advice: cl_uint) -> Result<Enqueue> {
        Enqueue::of(queue, CL_COMMAND_MEMADVISE_INTEL, |context| touch(context, address, size))
    }

    #[extension]
    fn clEnqueueReadGlobalVariableINTEL(
        queue: Handle<Queue>,
        program: Handle<Program>,
        name: In<c_char>,
        blocks: cl_bool,
        size: usize,
        offset: usize,
        host: usize,
    ) -> Result<Enqueue> {
        let read =
            |context: &_| Ok(Side::host(host, size)?.exchange_from(variable(context, program, name, offset, size)?));
        Ok(Enqueue::of(queue, CL_COMMAND_READ_GLOBAL_VARIABLE_INTEL, read)?.blocking(blocks))
    }

    #[extension]
    fn clEnqueueWriteGlobalVariableINTEL(
        queue: Handle<Queue>,
        program: Handle<Program>,
        name: In<c_char>,
        blocks: cl_bool,
        size: usize,
        offset: usize,
        host: usize,
    ) -> Result<Enqueue> {
        let write =
            |context: &_| Ok(variable(context, program, name, offset, size)?.exchange_from(Side::host(host, size)?));
        Ok(Enqueue::of(queue, CL_COMMAND_WRITE_GLOBAL_VARIABLE_INTEL, write)?.blocking(blocks))
    }
);
