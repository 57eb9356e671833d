//! What all memory objects share: flags, queries, maps and migration.

use std::ffi::c_void;

use opencl_sys::*;

use super::entry::{Tail, entry_points};
use super::event::wait_list;
use super::handle::{Destructor, Handle, objects_in, reference_count};
use super::info::{Info, unknown};
use super::pointer::{In, Out, UserData};
use super::queue::Enqueue;
use crate::runtime::{Event, Memory, Queue, Result, Shape, Shared, ensure};

pub const KERNEL_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
const HOST_ACCESS: cl_mem_flags = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
const HOST_POINTER: cl_mem_flags = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

pub fn check_flags(flags: cl_mem_flags) -> Result {
    let is_valid = flags & !(KERNEL_ACCESS | HOST_ACCESS | HOST_POINTER) == 0
        && (flags & KERNEL_ACCESS).count_ones() <= 1
        && (flags & HOST_ACCESS).count_ones() <= 1
        && (flags & CL_MEM_USE_HOST_PTR == 0 || flags & HOST_POINTER == CL_MEM_USE_HOST_PTR);
    ensure!(is_valid, CL_INVALID_VALUE, "memory flags {flags:#x} are unknown or exclude each other");
    Ok(())
}

pub fn check_host_pointer(flags: cl_mem_flags, host: In<u8>) -> Result {
    let is_needed = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0;
    ensure!(
        is_needed != host.is_null(),
        CL_INVALID_HOST_PTR,
        "a host pointer must be given exactly if it is used or copied"
    );
    Ok(())
}

/// The flags of an object in another's memory. It may ask for less access than its parent, but not more.
pub fn inherit_flags(parent: &Memory, mut flags: cl_mem_flags) -> Result<cl_mem_flags> {
    check_flags(flags)?;
    ensure!(flags & HOST_POINTER == 0, CL_INVALID_VALUE, "host pointer flags come from the parent");
    for (group, unrestricted, none) in [(KERNEL_ACCESS, CL_MEM_READ_WRITE, 0), (HOST_ACCESS, 0, CL_MEM_HOST_NO_ACCESS)]
    {
        let (own, parents) = (flags & group, parent.flags & group);
        let is_allowed = [0, none, parents].contains(&own) || [0, unrestricted].contains(&parents);
        ensure!(is_allowed, CL_INVALID_VALUE, "flags {own:#x} allow more than the parent's {parents:#x}");
        flags |= if own == 0 { parents } else { 0 };
    }
    Ok(flags | parent.flags & HOST_POINTER)
}

/// Checks that the host may access the object in the ways that these map flags name.
pub fn check_host_access(memory: &Memory, access: cl_map_flags) -> Result {
    let reads = if access & CL_MAP_READ != 0 { CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS } else { 0 };
    let writes = if access & !CL_MAP_READ != 0 { CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS } else { 0 };
    ensure!(memory.flags & (reads | writes) == 0, CL_INVALID_OPERATION, "the object's flags forbid this host access");
    Ok(())
}

pub fn check_map_flags(flags: cl_map_flags) -> Result {
    let is_valid = flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0 || flags == CL_MAP_WRITE_INVALIDATE_REGION;
    ensure!(is_valid, CL_INVALID_VALUE, "map flags {flags:#x} are unknown or exclude each other");
    Ok(())
}

pub fn check_migration_flags(flags: cl_mem_migration_flags) -> Result {
    let known = CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    ensure!(flags & !known == 0, CL_INVALID_VALUE, "unknown migration flags {flags:#x}");
    Ok(())
}

/// Enqueues a map, which copies nothing, and returns the address.
pub fn map(
    enqueue: Enqueue,
    memory: &Shared<Memory>,
    flags: cl_map_flags,
    address: usize,
    (count, list, event): Tail<Enqueue>,
) -> Result<*mut c_void> {
    check_map_flags(flags)?;
    check_host_access(memory, flags)?;
    enqueue.after(wait_list(&memory.context, count, list)?, event)?;
    memory.note_map(address);
    Ok(address as *mut c_void)
}

entry_points!(
    #[core("1.0")]
    fn clRetainMemObject(memory: Handle<Memory>) -> Result<()> {
        memory.retain()
    }

    #[core("1.0")]
    fn clReleaseMemObject(memory: Handle<Memory>) -> Result<()> {
        memory.release()
    }

    #[core("1.1")]
    fn clSetMemObjectDestructorCallback(
        memory: Handle<Memory>,
        callback: Destructor<Memory>,
        data: UserData,
    ) -> Result<()> {
        memory.on_destruction(callback, data)
    }

    #[core("1.0")]
    fn clGetMemObjectInfo(memory: Handle<Memory>, query: cl_mem_info) -> Result<Info> {
        let memory = memory.get()?;
        Ok(match query {
            CL_MEM_TYPE => match &memory.shape {
                Shape::Buffer => CL_MEM_OBJECT_BUFFER.into(),
                Shape::Image(image) => image.kind.into(),
                Shape::Pipe { .. } => CL_MEM_OBJECT_PIPE.into(),
            },
            CL_MEM_FLAGS => memory.flags.into(),
            CL_MEM_SIZE => memory.size.into(),
            CL_MEM_HOST_PTR => if memory.flags & CL_MEM_USE_HOST_PTR != 0 { memory.address } else { 0 }.into(),
            CL_MEM_MAP_COUNT => (memory.map_count() as cl_uint).into(),
            CL_MEM_REFERENCE_COUNT => reference_count(&memory).into(),
            CL_MEM_CONTEXT => Handle::of(&memory.context).into(),
            CL_MEM_ASSOCIATED_MEMOBJECT => Handle::of_optional(memory.parent()).into(),
            CL_MEM_OFFSET => memory.parent().map_or(0, |parent| memory.address - parent.address).into(),
            CL_MEM_USES_SVM_POINTER => memory.uses_svm().into(),
            CL_MEM_PROPERTIES => Info::list(&memory.properties),
            CL_MEM_DEVICE_ADDRESS_EXT => {
                let properties = &memory.parent().unwrap_or(&memory).properties;
                let was_asked = properties.starts_with(&[CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT, CL_TRUE.into()]);
                ensure!(was_asked, CL_INVALID_OPERATION, "the buffer was made without a device address");
                Info::list(&vec![memory.address as u64; memory.context.devices.len()])
            }
            _ => return Err(unknown(query)),
        })
    }

    #[core("1.0")]
    fn clEnqueueUnmapMemObject(
        queue: Handle<Queue>,
        memory: Handle<Memory>,
        address: usize,
        count: cl_uint,
        list: In<Handle<Event>>,
        event: Out<Handle<Event>>,
    ) -> Result<()> {
        let queue = queue.get()?;
        let memory = memory.get_in(&queue.context)?;
        let prerequisites = wait_list(&queue.context, count, list)?;
        memory.note_unmap(address)?;
        Enqueue::nothing(queue, CL_COMMAND_UNMAP_MEM_OBJECT).after(prerequisites, event)
    }

    #[core("1.2")]
    fn clEnqueueMigrateMemObjects(
        queue: Handle<Queue>,
        count: cl_uint,
        objects: In<Handle<Memory>>,
        flags: cl_mem_migration_flags,
    ) -> Result<Enqueue> {
        let queue = queue.get()?;
        objects_in(&queue.context, count, objects, "the memory objects")?;
        check_migration_flags(flags)?;
        Ok(Enqueue::nothing(queue, CL_COMMAND_MIGRATE_MEM_OBJECTS))
    }
);
