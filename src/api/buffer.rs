//! Making buffers and sub-buffers, and mapping them.

use std::ffi::c_void;

use opencl_sys::*;

use super::entry::entry_points;
use super::handle::{Borrowed, Handle, ensure_same_context};
use super::memory::{check_flags, check_host_pointer, inherit_flags, map};
use super::pointer::{In, Out, invalid_property};
use super::queue::Enqueue;
use super::transfer::Side;
use crate::runtime::{BASE_ALIGNMENT, Context, Event, Memory, Queue, Result, Shape, Shared, ensure};

#[inline]
pub fn buffer_in(context: &Shared<Context>, handle: Handle<Memory>) -> Result<Borrowed<Memory>> {
    let buffer = handle.get()?;
    ensure!(matches!(buffer.shape, Shape::Buffer), CL_INVALID_MEM_OBJECT, "the memory object is not a buffer");
    ensure_same_context(&buffer, context)?;
    Ok(buffer)
}

/// The flags of a new object with memory of its own, or the host's.
pub fn own_flags(flags: cl_mem_flags, host: In<u8>) -> Result<cl_mem_flags> {
    check_flags(flags)?;
    check_host_pointer(flags, host)?;
    Ok(if flags == 0 { CL_MEM_READ_WRITE } else { flags })
}

fn create(
    context: &Shared<Context>,
    properties: Vec<cl_mem_properties>,
    flags: cl_mem_flags,
    size: usize,
    host: In<u8>,
) -> Result<Handle<Memory>> {
    let buffer = Memory::new(context, own_flags(flags, host)?, properties, size, Shape::Buffer, host.address())?;
    if flags & CL_MEM_COPY_HOST_PTR != 0 {
        context.run_now(Side::range(&buffer, 0, size)?.exchange_from(Side::host(host.address(), size)?))?;
    }
    Ok(Handle::new(buffer))
}

entry_points!(
    #[core("1.0")]
    fn clCreateBuffer(
        context: Handle<Context>,
        flags: cl_mem_flags,
        size: usize,
        host: In<u8>,
    ) -> Result<Handle<Memory>> {
        create(&*context.get()?, Vec::new(), flags, size, host)
    }

    #[core("3.0")]
    fn clCreateBufferWithProperties(
        context: Handle<Context>,
        properties: In<cl_mem_properties>,
        flags: cl_mem_flags,
        size: usize,
        host: In<u8>,
    ) -> Result<Handle<Memory>> {
        let context = context.get()?;
        let properties = properties.properties(invalid_property)?;
        for (name, value) in properties.pairs() {
            let is_valid = name == CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT && value <= CL_TRUE.into();
            ensure!(is_valid, CL_INVALID_PROPERTY, "buffer property {name:#x} is unknown or cannot be {value:#x}");
        }
        create(&context, properties.to_vec(), flags, size, host)
    }

    #[core("1.1")]
    fn clCreateSubBuffer(
        parent: Handle<Memory>,
        flags: cl_mem_flags,
        kind: cl_buffer_create_type,
        region: In<cl_buffer_region>,
    ) -> Result<Handle<Memory>> {
        let parent = buffer_in(&parent.get()?.context, parent)?;
        ensure!(parent.parent().is_none(), CL_INVALID_MEM_OBJECT, "a sub-buffer cannot have sub-buffers");
        let flags = inherit_flags(&parent, flags)?;
        ensure!(kind == CL_BUFFER_CREATE_TYPE_REGION, CL_INVALID_VALUE, "unknown kind of sub-buffer {kind:#x}");
        let cl_buffer_region { origin, size } = region.value("the region")?;
        ensure!(size > 0, CL_INVALID_BUFFER_SIZE, "the size is zero");
        let buffer = Memory::view(&parent, flags, Vec::new(), origin, size, Shape::Buffer)?;
        let is_aligned = origin.is_multiple_of(BASE_ALIGNMENT);
        ensure!(is_aligned, CL_MISALIGNED_SUB_BUFFER_OFFSET, "offset {origin} is not a multiple of {BASE_ALIGNMENT}");
        Ok(Handle::new(buffer))
    }

    #[core("1.0")]
    fn clEnqueueMapBuffer(
        queue: Handle<Queue>,
        buffer: Handle<Memory>,
        blocks: cl_bool,
        flags: cl_map_flags,
        offset: usize,
        size: usize,
        count: cl_uint,
        list: In<Handle<Event>>,
        event: Out<Handle<Event>>,
    ) -> Result<*mut c_void> {
        let queue = queue.get()?;
        let buffer = buffer_in(&queue.context, buffer)?;
        ensure!(size > 0, CL_INVALID_VALUE, "the size is zero");
        let enqueue = Enqueue::nothing(queue, CL_COMMAND_MAP_BUFFER).blocking(blocks);
        map(enqueue, &buffer, flags, buffer.address_of(offset, size)?, (count, list, event))
    }
);
