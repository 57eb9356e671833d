//! The CPU as a device, and sub-devices that each own some of its processors.

use std::sync::{Arc, LazyLock};

use opencl_sys::cl_device_partition_property;

use super::{Object, Shared, machine};
use crate::launch::pool::Pool;
use crate::launch::pool_threads::allowed_processors;
use crate::settings::settings;

/// The alignment of every buffer: that of `long16`.
pub const BASE_ALIGNMENT: usize = 128;

pub struct Device {
    pub parent: Option<Shared<Device>>,
    /// The properties that a sub-device was made with.
    pub partition: Vec<cl_device_partition_property>,
    pub compute_units: usize,
    processors: Arc<[usize]>,
    pub(super) pool: Pool,
}

impl Device {
    pub fn root() -> &'static Shared<Device> {
        static ROOT: LazyLock<Shared<Device>> =
            LazyLock::new(|| Device::new(None, Vec::new(), settings().threads, allowed_processors()));
        &ROOT
    }

    fn new(
        parent: Option<Shared<Device>>,
        partition: Vec<cl_device_partition_property>,
        compute_units: usize,
        processors: Arc<[usize]>,
    ) -> Shared<Device> {
        // A waiting thread may be on any processor, so it helps only the root device.
        let pool = Pool::new(compute_units, processors.clone(), parent.is_none());
        Object::new(Device { parent, partition, compute_units, processors, pool })
    }

    /// Sub-devices with these numbers of compute units, which together do not exceed the parent's.
    pub fn split(
        parent: &Shared<Device>,
        counts: &[usize],
        partition: &[cl_device_partition_property],
    ) -> Vec<Shared<Device>> {
        let processors = &parent.processors;
        let processor_of = |unit: usize| unit * processors.len() / parent.compute_units;
        let mut next = 0;
        let part = |&count: &usize| {
            let first = processor_of(next);
            next += count;
            // With more compute units than processors, neighbours share one.
            let own = processors.get(first..processor_of(next).max(first + 1)).unwrap_or_default();
            Device::new(Some(parent.clone()), partition.to_vec(), count, own.into())
        };
        counts.iter().map(part).collect()
    }

    pub fn max_allocation() -> u64 {
        machine::memory_size() / 2
    }
}
