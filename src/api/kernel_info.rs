//! Queries about a kernel, its arguments, its work-groups and its sub-groups.

use opencl_sys::*;

use super::device::device_among;
use super::device_info::PREFERRED_GROUP_MULTIPLE;
use super::entry::{Reply, entry_points};
use super::handle::{Borrowed, Handle, reference_count};
use super::info::{Info, unknown};
use super::kernel::arg_info;
use super::pointer::{In, Out};
use crate::compiler::ir::Space;
use crate::compiler::module::{ArgInfo, ArgKind, ImageAccess};
use crate::launch::MAX_GROUP_SIZE;
use crate::runtime::{Device, Kernel, Result, ensure, error};

/// The device may be null if the kernel has only one.
fn kernel_on(kernel: Handle<Kernel>, device: Handle<Device>) -> Result<Borrowed<Kernel>> {
    let kernel = kernel.get()?;
    if !device.is_null() || kernel.program.devices.len() > 1 {
        device_among(device, &kernel.program.context.devices)?;
    }
    Ok(kernel)
}

fn max_group_size(kernel: &Kernel) -> usize {
    kernel
        .info()
        .required_group_size
        .map_or(MAX_GROUP_SIZE, |size| size.into_iter().fold(1, usize::saturating_mul))
        .min(MAX_GROUP_SIZE)
}

fn type_qualifiers(arg: &ArgInfo) -> cl_bitfield {
    let is_constant = arg.kind == ArgKind::Pointer(Space::Constant);
    let is_pointer = matches!(arg.kind, ArgKind::Pointer(_));
    let bits = [
        (is_pointer && (arg.qualifiers.is_const || is_constant), CL_KERNEL_ARG_TYPE_CONST),
        (is_pointer && arg.qualifiers.is_restrict, CL_KERNEL_ARG_TYPE_RESTRICT),
        (is_pointer && arg.qualifiers.is_volatile, CL_KERNEL_ARG_TYPE_VOLATILE),
        (matches!(arg.kind, ArgKind::Pipe(_)), CL_KERNEL_ARG_TYPE_PIPE),
    ];
    bits.into_iter().filter_map(|(holds, bit)| holds.then_some(cl_bitfield::from(bit))).sum()
}

/// How many sizes there are in so many bytes, which must be one to three.
fn dimensions_in(bytes: usize) -> Result<usize> {
    let count = (1..=3).find(|count| count * size_of::<usize>() == bytes);
    count.ok_or_else(|| error!(CL_INVALID_VALUE, "{bytes} bytes are not the size of one to three dimensions"))
}

fn sub_group_info(
    kernel: &Kernel,
    query: cl_kernel_sub_group_info,
    (size, input): (usize, In<usize>),
    room: Option<usize>,
) -> Result<Info> {
    let width = kernel.code.sub_group_size();
    let items = || -> Result<usize> {
        Ok(input.required(dimensions_in(size)?, "the local size")?.iter().copied().fold(1, usize::saturating_mul))
    };
    Ok(match query {
        CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => items().map(|_| width)?.into(),
        CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => items()?.div_ceil(width).into(),
        CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
            ensure!(size == size_of::<usize>(), CL_INVALID_VALUE, "the input is not one number");
            let items = input.value("the number of sub-groups")?.saturating_mul(width);
            let local = kernel.info().required_group_size.unwrap_or([items, 1, 1]);
            let local = &local[..room.map_or(Ok(3), dimensions_in)?];
            let is_possible = (1..=MAX_GROUP_SIZE).contains(&items) && local.iter().product::<usize>() == items;
            Info::list(if is_possible { local } else { &[0; 3][..local.len()] })
        }
        CL_KERNEL_MAX_NUM_SUB_GROUPS => max_group_size(kernel).div_ceil(width).into(),
        CL_KERNEL_COMPILE_NUM_SUB_GROUPS => 0usize.into(),
        CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL => (kernel.info().required_sub_group_size.unwrap_or(0) as usize).into(),
        _ => return Err(unknown(query)),
    })
}

entry_points!(
    #[core("1.0")]
    fn clGetKernelInfo(kernel: Handle<Kernel>, query: cl_kernel_info) -> Result<Info> {
        let kernel = kernel.get()?;
        Ok(match query {
            CL_KERNEL_FUNCTION_NAME => Info::text(&*kernel.info().name),
            CL_KERNEL_NUM_ARGS => (kernel.info().args.len() as cl_uint).into(),
            CL_KERNEL_REFERENCE_COUNT => reference_count(&kernel).into(),
            CL_KERNEL_CONTEXT => Handle::of(&kernel.program.context).into(),
            CL_KERNEL_PROGRAM => Handle::of(&kernel.program).into(),
            CL_KERNEL_ATTRIBUTES => Info::text(&kernel.info().attributes),
            _ => return Err(unknown(query)),
        })
    }

    #[core("1.2")]
    fn clGetKernelArgInfo(kernel: Handle<Kernel>, index: cl_uint, query: cl_kernel_arg_info) -> Result<Info> {
        let kernel = kernel.get()?;
        let arg = arg_info(&kernel, index)?;
        ensure!(kernel.program.has_arg_info(), CL_KERNEL_ARG_INFO_NOT_AVAILABLE, "build with -cl-kernel-arg-info");
        let text = |text: &Option<String>| {
            text.as_ref()
                .map(Info::text)
                .ok_or_else(|| error!(CL_KERNEL_ARG_INFO_NOT_AVAILABLE, "the module does not say"))
        };
        Ok(match query {
            CL_KERNEL_ARG_NAME => text(&arg.name)?,
            CL_KERNEL_ARG_TYPE_NAME => text(&arg.type_name)?,
            CL_KERNEL_ARG_TYPE_QUALIFIER => type_qualifiers(arg).into(),
            CL_KERNEL_ARG_ADDRESS_QUALIFIER => Info::from(match arg.kind {
                ArgKind::Pointer(Space::Local) => CL_KERNEL_ARG_ADDRESS_LOCAL,
                ArgKind::Pointer(Space::Constant) => CL_KERNEL_ARG_ADDRESS_CONSTANT,
                ArgKind::Pointer(_) | ArgKind::Image(..) | ArgKind::Pipe(_) => CL_KERNEL_ARG_ADDRESS_GLOBAL,
                ArgKind::Value(_) | ArgKind::Sampler => CL_KERNEL_ARG_ADDRESS_PRIVATE,
            }),
            CL_KERNEL_ARG_ACCESS_QUALIFIER => Info::from(match arg.kind {
                ArgKind::Image(_, access) | ArgKind::Pipe(access) => match access {
                    ImageAccess::ReadOnly => CL_KERNEL_ARG_ACCESS_READ_ONLY,
                    ImageAccess::WriteOnly => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
                    ImageAccess::ReadWrite => CL_KERNEL_ARG_ACCESS_READ_WRITE,
                },
                _ => CL_KERNEL_ARG_ACCESS_NONE,
            }),
            _ => return Err(unknown(query)),
        })
    }

    #[core("1.0")]
    fn clGetKernelWorkGroupInfo(
        kernel: Handle<Kernel>,
        device: Handle<Device>,
        query: cl_kernel_work_group_info,
    ) -> Result<Info> {
        let kernel = kernel_on(kernel, device)?;
        Ok(match query {
            CL_KERNEL_WORK_GROUP_SIZE => max_group_size(&kernel).into(),
            CL_KERNEL_COMPILE_WORK_GROUP_SIZE => Info::list(&kernel.info().required_group_size.unwrap_or_default()),
            CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => PREFERRED_GROUP_MULTIPLE.into(),
            CL_KERNEL_LOCAL_MEM_SIZE => (kernel.local_bytes() as u64).into(),
            CL_KERNEL_PRIVATE_MEM_SIZE => (kernel.code.private_bytes() as u64).into(),
            CL_KERNEL_SPILL_MEM_SIZE_INTEL => 0u64.into(),
            _ => return Err(unknown(query)),
        })
    }

    // One answer's length depends on the room for it.
    #[core("2.1")]
    fn clGetKernelSubGroupInfo(
        kernel: Handle<Kernel>,
        device: Handle<Device>,
        query: cl_kernel_sub_group_info,
        input_size: usize,
        input: In<usize>,
        room: usize,
        value: Out<u8>,
        size: Out<usize>,
    ) -> Result<()> {
        let kernel = kernel_on(kernel, device)?;
        let answer = sub_group_info(&kernel, query, (input_size, input), (!value.is_null()).then_some(room))?;
        answer.deliver((room, value, size)).map(drop)
    }
);
