//! Memory that the application names by address: SVM, and Intel's unified shared memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use opencl_sys::{CL_MEM_TYPE_UNKNOWN_INTEL, cl_mem_alloc_flags_intel, cl_unified_shared_memory_type_intel};
use parking_lot::RwLock;

use super::allocator::Block;
use super::command::Resource;
use super::wait::until_finished;
use super::{Context, Device, Queue, Result, Shared, ensure, error};

/// What `clGetMemAllocInfoINTEL` reports.
pub struct Origin {
    pub kind: cl_unified_shared_memory_type_intel,
    pub device: Option<Shared<Device>>,
    pub flags: cl_mem_alloc_flags_intel,
}

impl Origin {
    pub const SVM: Origin = Origin { kind: CL_MEM_TYPE_UNKNOWN_INTEL, device: None, flags: 0 };
}

pub struct Allocation {
    block: Block,
    pub size: usize,
    pub origin: Origin,
}

impl Allocation {
    pub fn address(&self) -> usize {
        self.block.address()
    }

    /// How many of its bytes lie at or after an address inside it.
    pub fn size_from(&self, address: usize) -> usize {
        self.address() + self.size - address
    }
}

/// A context's allocations, by address.
#[derive(Default)]
pub struct Pointers(RwLock<BTreeMap<usize, Arc<Allocation>>>);

impl Pointers {
    /// The allocation that holds an address.
    pub fn find(&self, address: usize) -> Option<Arc<Allocation>> {
        let allocations = self.0.read();
        let (start, allocation) = allocations.range(..=address).next_back()?;
        (address - start < allocation.size).then(|| allocation.clone())
    }

    /// The addresses of all the allocations, in order.
    pub(super) fn extents(&self) -> Vec<Range<u64>> {
        self.0.read().iter().map(|(&start, allocation)| start as u64..(start + allocation.size) as u64).collect()
    }

    /// Forgets the allocation that starts at an address. It is freed when nothing holds it.
    fn remove(&self, address: usize) -> Result<Arc<Allocation>> {
        let allocation = self.0.write().remove(&address);
        allocation
            .ok_or_else(|| error!(CL_INVALID_VALUE, "{address:#x} is not the start of an allocation in the context"))
    }
}

impl Context {
    pub fn allocate(&self, size: usize, align: usize, origin: Origin) -> Result<usize> {
        ensure_allocatable(size)?;
        let block = self.allocator.allocate(size, align)?;
        let address = block.address();
        self.pointers.0.write().insert(address, Arc::new(Allocation { block, size, origin }));
        Ok(address)
    }

    /// Frees an allocation once the commands enqueued so far have finished, since a kernel may reach it
    /// through any pointer.
    pub fn free(&self, address: usize, blocks: bool) -> Result {
        if address == 0 {
            return Ok(());
        }
        let allocation: Resource = self.pointers.remove(address)?;
        let frontier = self.events(Queue::frontier);
        if blocks && !self.may_be_gated() {
            until_finished(&frontier);
        } else if blocks {
            // To wait for every command could be to wait for this very thread.
            let mut users = self.events(Queue::pending);
            users.retain(|event| event.holds(&allocation));
            until_finished(&users);
        }
        frontier.iter().for_each(|event| event.hold(&allocation));
        Ok(())
    }
}

pub(super) fn ensure_allocatable(size: usize) -> Result {
    ensure!(size > 0, CL_INVALID_BUFFER_SIZE, "the size is zero");
    // Every device allows a mebibyte, and most programs then never need to read the machine's limit.
    let fits = size <= 1 << 20 || size as u64 <= Device::max_allocation();
    ensure!(fits, CL_INVALID_BUFFER_SIZE, "{size} bytes is past the limit of {}", Device::max_allocation());
    Ok(())
}
