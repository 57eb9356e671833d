//! Finding the device, dividing it, and reading its timer.

use std::sync::LazyLock;

use opencl_sys::*;

use super::device_info;
use super::entry::entry_points;
use super::handle::Handle;
use super::info::Info;
use super::platform::{Platform, check_or_null};
use super::pointer::{In, Out};
use crate::runtime::{Device, Result, Shared, bail, ensure, machine};

/// The device, if it is of one of these types.
pub fn device_of_type(types: cl_device_type) -> Result<Handle<Device>> {
    static ROOT: LazyLock<Handle<Device>> = LazyLock::new(|| Handle::new(Device::root().clone()));
    const OURS: cl_device_type = CL_DEVICE_TYPE_DEFAULT | CL_DEVICE_TYPE_CPU;
    const KNOWN: cl_device_type = OURS | CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CUSTOM;
    // Programs also pass `CL_DEVICE_TYPE_ALL` less the bits that they do not want.
    let is_valid = types != 0 && (types & !KNOWN == 0 || (types | KNOWN) as u32 == u32::MAX);
    ensure!(is_valid, CL_INVALID_DEVICE_TYPE, "{types:#x} is not a device type");
    ensure!(types & OURS != 0, CL_DEVICE_NOT_FOUND, "the only device is a CPU");
    Ok(*ROOT)
}

/// The devices of a list, each of which must be one of `allowed`.
pub fn devices_among(list: &[Handle<Device>], allowed: &[Shared<Device>]) -> Result<Vec<Shared<Device>>> {
    list.iter().map(|&device| device_among(device, allowed)).collect()
}

pub fn device_among(device: Handle<Device>, allowed: &[Shared<Device>]) -> Result<Shared<Device>> {
    let device = device.shared()?;
    let is_allowed = allowed.iter().any(|other| Shared::ptr_eq(other, &device));
    ensure!(is_allowed, CL_INVALID_DEVICE, "the device does not belong to the context or program");
    Ok(device)
}

/// The compute units of each sub-device, and the properties as queries report them.
fn partition(device: &Device, properties: In<isize>) -> Result<(Vec<usize>, Vec<isize>)> {
    let (units, mut properties) = (device.compute_units, properties.terminated(1).to_vec());
    ensure!(units > 1, CL_INVALID_VALUE, "a device with one compute unit cannot be partitioned");
    let counts = match *properties.as_slice() {
        [CL_DEVICE_PARTITION_EQUALLY, each @ (1..), 0] => {
            ensure!(each as usize <= units, CL_INVALID_DEVICE_PARTITION_COUNT, "there are only {units} compute units");
            ensure!(each as usize != units, CL_DEVICE_PARTITION_FAILED, "one part would be the whole device");
            vec![each as usize; units / each as usize]
        }
        [CL_DEVICE_PARTITION_BY_COUNTS, ref counts @ .., 0] => {
            let counts: Vec<usize> = counts.iter().map(|&count| count as usize).collect();
            let total = counts.iter().copied().fold(0, usize::saturating_add);
            let fits = (1..=units).contains(&total);
            ensure!(fits, CL_INVALID_DEVICE_PARTITION_COUNT, "the counts must be positive and total at most {units}");
            properties.push(0);
            counts
        }
        _ => bail!(CL_INVALID_VALUE, "a device can be partitioned equally or by counts, not as {properties:?}"),
    };
    Ok((counts, properties))
}

entry_points!(
    #[core("1.0")]
    fn clGetDeviceIDs(
        platform: Handle<Platform>,
        types: cl_device_type,
        capacity: cl_uint,
        devices: Out<Handle<Device>>,
        count: Out<cl_uint>,
    ) -> Result<()> {
        check_or_null(platform)?;
        devices.check_request(capacity, count)?;
        // Many programs read the count without looking at the code.
        count.set(0);
        devices.set_some(capacity, count, &[device_of_type(types)?]);
        Ok(())
    }

    #[core("1.0")]
    fn clGetDeviceInfo(device: Handle<Device>, query: cl_device_info) -> Result<Info> {
        device_info::answer(&*device.get()?, query)
    }

    #[core("1.2")]
    fn clCreateSubDevices(
        device: Handle<Device>,
        properties: In<cl_device_partition_property>,
        capacity: cl_uint,
        devices: Out<Handle<Device>>,
        count: Out<cl_uint>,
    ) -> Result<()> {
        let device = device.get()?;
        let (counts, properties) = partition(&device, properties)?;
        if !devices.is_null() {
            ensure!(capacity as usize >= counts.len(), CL_INVALID_VALUE, "there are {} sub-devices", counts.len());
            let parts = Device::split(&device, &counts, &properties);
            devices.set_all(&parts.into_iter().map(Handle::new).collect::<Vec<_>>());
        }
        count.set(counts.len() as cl_uint);
        Ok(())
    }

    #[core("1.2")]
    fn clRetainDevice(device: Handle<Device>) -> Result<()> {
        if device.get()?.parent.is_some() { device.retain() } else { Ok(()) }
    }

    #[core("1.2")]
    fn clReleaseDevice(device: Handle<Device>) -> Result<()> {
        if device.get()?.parent.is_some() { device.release() } else { Ok(()) }
    }

    #[core("2.1")]
    fn clGetDeviceAndHostTimer(device: Handle<Device>, device_time: Out<u64>, host_time: Out<u64>) -> Result<()> {
        read_timer(device, &[device_time, host_time])
    }

    #[core("2.1")]
    fn clGetHostTimer(device: Handle<Device>, host_time: Out<u64>) -> Result<()> {
        read_timer(device, &[host_time])
    }
);

fn read_timer(device: Handle<Device>, times: &[Out<u64>]) -> Result {
    device.get()?;
    ensure!(!times.iter().any(|time| time.is_null()), CL_INVALID_VALUE, "a pointer for a time is null");
    let now = machine::now();
    times.iter().for_each(|time| time.set(now));
    Ok(())
}
