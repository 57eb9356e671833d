//! Which image formats exist, and which are offered. The built-ins know how each is stored.

#![expect(non_upper_case_globals, reason = "the specification's names")]

use opencl_sys::*;

use super::float_mode::in_default_mode;
use super::{Error, Result, error};
use crate::compiler::builtins::ImageFormat;

fn is_offered(kind: cl_mem_object_type, format: ImageFormat) -> bool {
    format.order != CL_DEPTH || matches!(kind, CL_MEM_OBJECT_IMAGE2D | CL_MEM_OBJECT_IMAGE2D_ARRAY)
}

/// The formats of a type of image. Kernels are not offered writes to sRGB.
pub fn formats(kind: cl_mem_object_type, is_written: bool) -> Vec<ImageFormat> {
    let is_srgb = |format: ImageFormat| matches!(format.order, CL_sRGBA | CL_sBGRA);
    ImageFormat::supported().filter(|&format| is_offered(kind, format) && !(is_written && is_srgb(format))).collect()
}

/// The bytes in a pixel.
pub(super) fn checked_size(kind: cl_mem_object_type, format: ImageFormat) -> Result<usize> {
    format.texel_bytes().filter(|_| is_offered(kind, format)).ok_or_else(|| refusal(format))
}

/// The code depends on whether the specification allows the format at all.
fn refusal(format: ImageFormat) -> Error {
    let has_twin = |order| ImageFormat { order, ..format }.texel_bytes().is_some();
    let exists = match format.order {
        CL_Rx | CL_RGx => has_twin(CL_R),
        CL_RGBx => has_twin(CL_RGB),
        CL_sRGB | CL_sRGBx => has_twin(CL_sRGBA),
        CL_RGBA => format.channel_type == CL_UNORM_INT_101010_2,
        order => has_twin(order),
    };
    if exists {
        error!(CL_IMAGE_FORMAT_NOT_SUPPORTED, "{format:x?} is not offered for this type of image")
    } else {
        error!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "{format:x?} is not a valid format")
    }
}

/// Whether an image in one format may be viewed in the other.
pub fn are_compatible(first: ImageFormat, second: ImageFormat) -> bool {
    let stored = |format: ImageFormat| match format.order {
        CL_sRGBA => CL_RGBA,
        CL_sBGRA => CL_BGRA,
        CL_DEPTH => CL_R,
        order => order,
    };
    stored(first) == stored(second) && first.channel_type == second.channel_type
}

/// The pixel for a colour of four floats or integers.
pub fn pack(format: ImageFormat, color: [u32; 4]) -> Result<Vec<u8>> {
    in_default_mode(|| format.pack(color)).ok_or_else(|| refusal(format))
}
