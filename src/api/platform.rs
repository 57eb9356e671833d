//! The one platform.

use std::sync::LazyLock;

use opencl_sys::*;

use super::entry::entry_points;
use super::handle::Handle;
use super::info::{Info, unknown};
use super::pointer::Out;
use crate::compiler::features::{self, OPENCL_VERSION, Version};
use crate::runtime::{Object, Result};

pub const NAME: &str = "CraneCL";
pub const PROFILE: &str = "FULL_PROFILE";
pub const VERSION: &str = concat!("OpenCL 3.1 CraneCL ", env!("CARGO_PKG_VERSION"));
pub const NUMERIC_VERSION: cl_version = make_version(OPENCL_VERSION.0, OPENCL_VERSION.1, OPENCL_VERSION.2);

/// The extensions that do not change the kernel language.
const HOST_EXTENSIONS: &[(&str, Version)] = &[
    ("cl_khr_icd", (1, 0, 0)),
    ("cl_khr_command_buffer", (0, 9, 8)),
    ("cl_khr_command_buffer_mutable_dispatch", (0, 9, 5)),
    ("cl_khr_create_command_queue", (1, 0, 0)),
    ("cl_khr_device_uuid", (1, 0, 0)),
    ("cl_khr_extended_versioning", (1, 0, 0)),
    ("cl_khr_image2d_from_buffer", (1, 0, 0)),
    ("cl_khr_il_program", (1, 0, 0)),
    ("cl_khr_spirv_linkonce_odr", (1, 0, 0)),
    ("cl_khr_spirv_no_integer_wrap_decoration", (1, 0, 0)),
    ("cl_khr_spirv_queries", (1, 0, 0)),
    ("cl_khr_suggested_local_work_size", (1, 0, 0)),
    ("cl_ext_buffer_device_address", (1, 0, 2)),
    ("cl_intel_global_variable_access", (1, 0, 0)),
    ("cl_intel_unified_shared_memory", (1, 1, 0)),
];

/// Those of the platform and of every device.
pub fn extensions() -> impl Iterator<Item = &'static (&'static str, Version)> {
    HOST_EXTENSIONS.iter().chain(features::EXTENSIONS)
}

pub struct Platform;

pub fn platform() -> Handle<Platform> {
    static PLATFORM: LazyLock<Handle<Platform>> = LazyLock::new(|| Handle::new(Object::new(Platform)));
    *PLATFORM
}

/// Where the specification leaves a null platform to the driver, it means ours.
pub fn check_or_null(platform: Handle<Platform>) -> Result {
    if platform.is_null() { Ok(()) } else { platform.get().map(drop) }
}

entry_points!(
    #[core("1.0")]
    fn clGetPlatformIDs(capacity: cl_uint, platforms: Out<Handle<Platform>>, count: Out<cl_uint>) -> Result<()> {
        platforms.check_request(capacity, count)?;
        platforms.set_some(capacity, count, &[platform()]);
        Ok(())
    }

    #[core("1.0")]
    fn clGetPlatformInfo(platform: Handle<Platform>, query: cl_platform_info) -> Result<Info> {
        check_or_null(platform)?;
        Ok(match query {
            CL_PLATFORM_NAME | CL_PLATFORM_VENDOR => Info::text(NAME),
            CL_PLATFORM_PROFILE => Info::text(PROFILE),
            CL_PLATFORM_VERSION => Info::text(VERSION),
            CL_PLATFORM_NUMERIC_VERSION => NUMERIC_VERSION.into(),
            CL_PLATFORM_EXTENSIONS => Info::names(extensions()),
            CL_PLATFORM_EXTENSIONS_WITH_VERSION => Info::versions(extensions()),
            CL_PLATFORM_HOST_TIMER_RESOLUTION => 1u64.into(),
            CL_PLATFORM_ICD_SUFFIX_KHR => Info::text("CRANECL"),
            _ => return Err(unknown(query)),
        })
    }

    #[core("1.0")]
    fn clUnloadCompiler() -> Result<()> {
        Ok(())
    }

    #[core("1.2")]
    fn clUnloadPlatformCompiler(platform: Handle<Platform>) -> Result<()> {
        platform.get().map(drop)
    }
);
