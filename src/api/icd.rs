//! How loaders and applications find entry points: the dispatch table, and look-up by name.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::LazyLock;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::{CL_INVALID_OPERATION, cl_int};

use super::entry::{Bare, entry_points};
use super::handle::Handle;
use super::platform::Platform;
use super::pointer::In;
use crate::runtime::Result;

type Module = (fn(&str) -> Option<*mut c_void>, fn(&mut cl_icd_dispatch));

macro_rules! modules {
    ($($module:ident),*) => { &[$((super::$module::address_of, super::$module::fill)),*] };
}

const MODULES: &[Module] = modules!(
    buffer,
    command_buffer,
    context,
    device,
    dispatch,
    event,
    icd,
    image,
    image_transfer,
    kernel,
    kernel_info,
    launch,
    memory,
    pipe,
    platform,
    program,
    queue,
    sampler,
    sharing,
    svm,
    transfer,
    usm
);

/// Extension functions that behave as another function does.
const ALIASES: &[(&str, &str)] = &[
    ("clIcdGetPlatformIDsKHR", "clGetPlatformIDs"),
    ("clCreateCommandQueueWithPropertiesKHR", "clCreateCommandQueueWithProperties"),
    ("clCreateProgramWithILKHR", "clCreateProgramWithIL"),
    ("clGetKernelSubGroupInfoKHR", "clGetKernelSubGroupInfo"),
    ("clGetKernelSuggestedLocalWorkSizeKHR", "clGetKernelSuggestedLocalWorkSize"),
    ("clSetKernelArgMemPointerINTEL", "clSetKernelArgSVMPointer"),
];

#[inline]
pub fn dispatch_table() -> *mut () {
    const SLOTS: usize = size_of::<cl_icd_dispatch>() / size_of::<usize>();
    static TABLE: LazyLock<cl_icd_dispatch> = LazyLock::new(|| {
        // Loaders call a slot without checking it. Those left over are for Direct3D and other systems' APIs.
        extern "C" fn absent() -> cl_int {
            CL_INVALID_OPERATION
        }
        let mut table = MaybeUninit::<cl_icd_dispatch>::uninit();
        // SAFETY: the table is nothing but pointers to functions.
        let mut table = unsafe {
            table.as_mut_ptr().cast::<[extern "C" fn() -> cl_int; SLOTS]>().write([absent; SLOTS]);
            table.assume_init()
        };
        MODULES.iter().for_each(|(_, fill)| fill(&mut table));
        table.clGetKernelSubGroupInfoKHR = table.clGetKernelSubGroupInfo;
        (table.clRetainDeviceEXT, table.clReleaseDeviceEXT) = (table.clRetainDevice, table.clReleaseDevice);
        table
    });
    (&raw const *TABLE).cast_mut().cast()
}

fn find(name: In<c_char>) -> Bare {
    let name = name.text().unwrap_or_default();
    let name = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(&*name, |(_, original)| original);
    Bare(MODULES.iter().find_map(|(address_of, _)| address_of(name)).unwrap_or(null_mut()))
}

entry_points!(
    #[core("1.0")]
    fn clGetExtensionFunctionAddress(name: In<c_char>) -> Result<Bare> {
        Ok(find(name))
    }

    #[core("1.2")]
    fn clGetExtensionFunctionAddressForPlatform(platform: Handle<Platform>, name: In<c_char>) -> Result<Bare> {
        platform.get().map(|_| find(name))
    }
);
