//! Kernel launches in command buffers, and `cl_khr_command_buffer_mutable_dispatch`, which changes them.

use std::sync::Arc;

use opencl_sys::*;

use super::command_buffer::{Record, read_recording, target};
use super::entry::entry_points;
use super::handle::Handle;
use super::info::{Info, unknown};
use super::kernel::{check_exec_info, checked_arg, checked_pointer};
use super::launch::{read_range, sizes};
use super::pointer::In;
use crate::launch::NdRange;
use crate::runtime::{CommandBuffer, Dispatch, Kernel, Queue, Recorded, Result, Update, ensure, error};

pub const ALL_FIELDS: cl_mutable_dispatch_fields_khr = CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR
    | CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR
    | CL_MUTABLE_DISPATCH_LOCAL_SIZE_KHR
    | CL_MUTABLE_DISPATCH_ARGUMENTS_KHR
    | CL_MUTABLE_DISPATCH_EXEC_INFO_KHR;

/// `cl_mutable_dispatch_arg_khr` or `cl_mutable_dispatch_exec_info_khr`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Setting {
    key: cl_uint,
    size: usize,
    value: In<u8>,
}

/// `cl_mutable_dispatch_config_khr`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Config {
    dispatch: Handle<Dispatch>,
    arg_count: cl_uint,
    pointer_count: cl_uint,
    exec_info_count: cl_uint,
    dimensions: cl_uint,
    args: In<Setting>,
    pointers: In<Setting>,
    exec_infos: In<Setting>,
    offset: In<usize>,
    global: In<usize>,
    local: In<usize>,
}

/// Checks a configuration. `earlier` are the updates that the same call makes first.
fn checked(buffer: Handle<CommandBuffer>, config: Config, earlier: &[Update]) -> Result<Update> {
    let dispatch = config.dispatch.shared()?;
    let is_own = dispatch.buffer.as_ptr() == Arc::as_ptr(&*buffer.get()?);
    ensure!(is_own, CL_INVALID_MUTABLE_COMMAND_KHR, "the command is from another command buffer");
    let changes = [
        (!config.offset.is_null(), CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR),
        (!config.global.is_null(), CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR),
        (!config.local.is_null(), CL_MUTABLE_DISPATCH_LOCAL_SIZE_KHR),
        (config.arg_count > 0 || config.pointer_count > 0, CL_MUTABLE_DISPATCH_ARGUMENTS_KHR),
        (config.exec_info_count > 0, CL_MUTABLE_DISPATCH_EXEC_INFO_KHR),
    ];
    for (is_changed, field) in changes {
        let is_allowed = !is_changed || dispatch.recording.flags & field != 0;
        ensure!(is_allowed, CL_INVALID_OPERATION, "field {field:#x} was not recorded as updatable");
    }

    let previous = earlier.iter().rfind(|update| Arc::ptr_eq(&update.dispatch, &dispatch));
    let old = previous.map_or_else(|| dispatch.range(), |update| update.range);
    let dimensions = old.dimensions;
    ensure!([0, dimensions].contains(&config.dimensions), CL_INVALID_OPERATION, "the dimensions cannot change");
    let range = NdRange {
        dimensions,
        offset: sizes(config.offset, dimensions, 0).unwrap_or(old.offset),
        global: sizes(config.global, dimensions, 1).unwrap_or(old.global),
        local: sizes(config.local, dimensions, 1).or(old.local),
    };
    let kernel = &dispatch.kernel;
    kernel.checked_range(range)?;

    let mut args = Vec::new();
    for arg in config.args.optional_list(config.arg_count, "the arguments")? {
        args.push((arg.key as usize, checked_arg(kernel, arg.key, arg.size, arg.value)?));
    }
    for arg in config.pointers.optional_list(config.pointer_count, "the SVM arguments")? {
        args.push((arg.key as usize, checked_pointer(kernel, arg.key, arg.value.address())?));
    }
    for info in config.exec_infos.optional_list(config.exec_info_count, "the execution settings")? {
        check_exec_info(info.key, info.size, info.value)?;
    }
    Ok(Update { dispatch, range, args })
}

entry_points!(
    #[extension]
    fn clCommandNDRangeKernelKHR(
        buffer: Handle<CommandBuffer>,
        queue: Handle<Queue>,
        properties: In<cl_properties>,
        kernel: Handle<Kernel>,
        dimensions: cl_uint,
        offset: In<usize>,
        global: In<usize>,
        local: In<usize>,
    ) -> Result<Record> {
        let buffer = target(buffer, queue)?;
        let kernel = kernel.get_in(&buffer.queue.context)?;
        let fields = (CL_MUTABLE_DISPATCH_UPDATABLE_FIELDS_KHR, ALL_FIELDS);
        let mut recording = read_recording(properties, fields, CL_MUTABLE_DISPATCH_ASSERTS_KHR)?;
        let names_fields = recording.properties.iter().step_by(2).any(|&name| name == fields.0);
        if !names_fields && buffer.recording.flags & CL_COMMAND_BUFFER_MUTABLE_KHR != 0 {
            recording.flags = ALL_FIELDS;
        }
        let has_asserts = recording.asserts | buffer.recording.asserts != 0;
        ensure!(!has_asserts || !local.is_null(), CL_INVALID_VALUE, "a bound on work-groups needs a local size");
        let range = read_range(dimensions, offset, global, local)?;
        kernel.checked_range(range)?;
        // Only then may arguments be left for later. Otherwise this finds every error, and compiles the kernel.
        if recording.flags & CL_MUTABLE_DISPATCH_ARGUMENTS_KHR == 0 || kernel.ensure_args_are_set().is_ok() {
            kernel.command(&buffer.queue.device, range)?;
        }
        let dispatch = Dispatch::new(&buffer, &kernel, range, recording);
        Ok(Record(buffer, Recorded::Dispatch(dispatch)))
    }

    #[extension]
    fn clUpdateMutableCommandsKHR(
        handle: Handle<CommandBuffer>,
        count: cl_uint,
        types: In<cl_command_buffer_update_type_khr>,
        configs: In<In<Config>>,
    ) -> Result<()> {
        let buffer = handle.get()?;
        let is_mutable = buffer.is_finalized() && buffer.recording.flags & CL_COMMAND_BUFFER_MUTABLE_KHR != 0;
        ensure!(is_mutable, CL_INVALID_OPERATION, "the command buffer is not finalized, or not mutable");
        let types = types.optional_list(count, "the types")?;
        let mut updates = Vec::new();
        for (config, &kind) in configs.optional_list(count, "the configurations")?.iter().zip(types) {
            ensure!(kind == CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR, CL_INVALID_VALUE, "unknown type {kind:#x}");
            updates.push(checked(handle, config.value("a configuration")?, &updates)?);
        }
        updates.into_iter().for_each(Update::apply);
        Ok(())
    }

    #[extension]
    fn clGetMutableCommandInfoKHR(dispatch: Handle<Dispatch>, query: cl_mutable_command_info_khr) -> Result<Info> {
        let dispatch = dispatch.get()?;
        let buffer =
            dispatch.buffer.upgrade().ok_or_else(|| error!(CL_INVALID_MUTABLE_COMMAND_KHR, "its buffer is gone"))?;
        let range = dispatch.range();
        let list = |sizes: [usize; 3]| Info::list(&sizes[..range.dimensions as usize]);
        Ok(match query {
            CL_MUTABLE_COMMAND_COMMAND_QUEUE_KHR => Handle::of(&buffer.queue).into(),
            CL_MUTABLE_COMMAND_COMMAND_BUFFER_KHR => Handle::of(&buffer).into(),
            CL_MUTABLE_COMMAND_COMMAND_TYPE_KHR => CL_COMMAND_NDRANGE_KERNEL.into(),
            CL_MUTABLE_COMMAND_PROPERTIES_ARRAY_KHR => Info::list(&dispatch.recording.properties),
            CL_MUTABLE_DISPATCH_KERNEL_KHR => Handle::of(&dispatch.kernel).into(),
            CL_MUTABLE_DISPATCH_DIMENSIONS_KHR => range.dimensions.into(),
            CL_MUTABLE_DISPATCH_GLOBAL_WORK_OFFSET_KHR => list(range.offset),
            CL_MUTABLE_DISPATCH_GLOBAL_WORK_SIZE_KHR => list(range.global),
            CL_MUTABLE_DISPATCH_LOCAL_WORK_SIZE_KHR => list(range.local.unwrap_or_default()),
            _ => return Err(unknown(query)),
        })
    }
);
