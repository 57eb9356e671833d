//! Memory objects. Each is a range of host memory that the host and kernels both use in place.

use std::sync::Arc;

use opencl_sys::{CL_MEM_USE_HOST_PTR, cl_mem_flags, cl_mem_properties};
use parking_lot::Mutex;

use super::allocator::Block;
use super::pointers::{Allocation, ensure_allocatable};
use super::{BASE_ALIGNMENT, Context, Image, Object, Result, Shared, ensure, error};
use crate::compiler::builtins::Pipe;

pub struct Memory {
    pub context: Shared<Context>,
    pub flags: cl_mem_flags,
    pub properties: Vec<cl_mem_properties>,
    pub address: usize,
    pub size: usize,
    pub shape: Shape,
    storage: Storage,
    /// The addresses that maps have returned and no unmap has named yet.
    maps: Mutex<Vec<usize>>,
}

pub enum Shape {
    Buffer,
    Image(Image),
    Pipe { packet_size: u32, capacity: u32 },
}

enum Storage {
    Own(#[expect(dead_code, reason = "held to be freed")] Block),
    /// The application's, with the SVM allocation that it lies in, if any.
    Host(Option<Arc<Allocation>>),
    Parent(Shared<Memory>),
}

impl Memory {
    /// An object with memory of its own, or at `host` if the flags say to use that.
    pub fn new(
        context: &Shared<Context>,
        flags: cl_mem_flags,
        properties: Vec<cl_mem_properties>,
        size: usize,
        shape: Shape,
        host: usize,
    ) -> Result<Shared<Memory>> {
        ensure_allocatable(size)?;
        let svm = if host == 0 { None } else { context.pointers.find(host) };
        let fits = svm.as_ref().is_none_or(|allocation| size <= allocation.size_from(host));
        ensure!(fits, CL_INVALID_BUFFER_SIZE, "{size} bytes run past the end of the host pointer's allocation");
        let (address, storage) = if flags & CL_MEM_USE_HOST_PTR != 0 {
            (host, Storage::Host(svm))
        } else {
            let block = context.allocator.allocate(size, BASE_ALIGNMENT)?;
            (block.address(), Storage::Own(block))
        };
        let (context, maps) = (context.clone(), Mutex::default());
        Ok(Object::new(Memory { context, flags, properties, address, size, shape, storage, maps }))
    }

    pub fn pipe(
        context: &Shared<Context>,
        flags: cl_mem_flags,
        properties: Vec<cl_mem_properties>,
        packet_size: u32,
        capacity: u32,
    ) -> Result<Shared<Memory>> {
        let pipe = Pipe::new(packet_size, capacity);
        let memory =
            Memory::new(context, flags, properties, pipe.bytes() as usize, Shape::Pipe { packet_size, capacity }, 0)
                .map_err(|problem| error!(CL_MEM_OBJECT_ALLOCATION_FAILURE, "{}", problem.reason()))?;
        // SAFETY: the memory is new, aligned, and as large as the pipe asked for.
        unsafe { (memory.address as *mut Pipe).write(pipe) };
        Ok(memory)
    }

    /// A sub-buffer, or an image in another object's memory.
    pub fn view(
        parent: &Shared<Memory>,
        flags: cl_mem_flags,
        properties: Vec<cl_mem_properties>,
        offset: usize,
        size: usize,
        shape: Shape,
    ) -> Result<Shared<Memory>> {
        let address = parent.address_of(offset, size)?;
        let (context, storage, maps) = (parent.context.clone(), Storage::Parent(parent.clone()), Mutex::default());
        Ok(Object::new(Memory { context, flags, properties, address, size, shape, storage, maps }))
    }

    pub fn parent(&self) -> Option<&Shared<Memory>> {
        match &self.storage {
            Storage::Parent(parent) => Some(parent),
            _ => None,
        }
    }

    pub fn uses_svm(&self) -> bool {
        matches!(self.parent().map_or(&self.storage, |parent| &parent.storage), Storage::Host(Some(_)))
    }

    /// The address of a range, if all of it lies in the object.
    pub fn address_of(&self, offset: usize, size: usize) -> Result<usize> {
        let fits = offset.checked_add(size).is_some_and(|end| end <= self.size);
        ensure!(fits, CL_INVALID_VALUE, "{size} bytes at offset {offset} run past the object's {} bytes", self.size);
        Ok(self.address + offset)
    }

    pub fn map_count(&self) -> usize {
        self.maps.lock().len()
    }

    pub fn note_map(&self, address: usize) {
        self.maps.lock().push(address);
    }

    pub fn note_unmap(&self, address: usize) -> Result {
        let mut maps = self.maps.lock();
        let place = maps.iter().rposition(|&mapped| mapped == address);
        maps.swap_remove(place.ok_or_else(|| error!(CL_INVALID_VALUE, "{address:#x} is not a mapping of the object"))?);
        Ok(())
    }
}
