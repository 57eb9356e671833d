//! Pixel formats: which exist, which we offer, and how a colour is stored in each.

#![expect(non_upper_case_globals, reason = "the specification's names")]

use opencl_sys::*;

use super::{Result, ensure, error};

/// The component of a colour that each stored channel holds.
fn channels(order: cl_channel_order) -> Option<&'static [usize]> {
    Some(match order {
        CL_R | CL_INTENSITY | CL_LUMINANCE | CL_DEPTH => &[0],
        CL_A => &[3],
        CL_RG => &[0, 1],
        CL_RA => &[0, 3],
        CL_RGBA | CL_sRGBA => &[0, 1, 2, 3],
        CL_BGRA | CL_sBGRA => &[2, 1, 0, 3],
        CL_ARGB => &[3, 0, 1, 2],
        CL_ABGR => &[3, 2, 1, 0],
        _ => return None,
    })
}

fn channel_bytes(data_type: cl_channel_type) -> Option<usize> {
    Some(match data_type {
        CL_SNORM_INT8 | CL_UNORM_INT8 | CL_SIGNED_INT8 | CL_UNSIGNED_INT8 => 1,
        CL_SNORM_INT16 | CL_UNORM_INT16 | CL_SIGNED_INT16 | CL_UNSIGNED_INT16 | CL_HALF_FLOAT => 2,
        CL_SIGNED_INT32 | CL_UNSIGNED_INT32 | CL_FLOAT => 4,
        _ => return None,
    })
}

pub fn parts(format: cl_image_format) -> (cl_channel_order, cl_channel_type) {
    (format.image_channel_order, format.image_channel_data_type)
}

/// Whether the specification allows the pair at all.
fn exists((order, data_type): (cl_channel_order, cl_channel_type)) -> bool {
    let is_packed = matches!(data_type, CL_UNORM_SHORT_565 | CL_UNORM_SHORT_555 | CL_UNORM_INT_101010);
    match order {
        CL_RGB | CL_RGBx => is_packed,
        CL_RGBA if data_type == CL_UNORM_INT_101010_2 => true,
        CL_BGRA | CL_ARGB | CL_ABGR => channel_bytes(data_type) == Some(1),
        CL_sRGB | CL_sRGBx | CL_sRGBA | CL_sBGRA => data_type == CL_UNORM_INT8,
        CL_DEPTH => matches!(data_type, CL_UNORM_INT16 | CL_FLOAT),
        CL_INTENSITY | CL_LUMINANCE => matches!(data_type, CL_SNORM_INT8..=CL_UNORM_INT16 | CL_HALF_FLOAT | CL_FLOAT),
        CL_R | CL_A | CL_RG | CL_RA | CL_RGBA | CL_Rx | CL_RGx => channel_bytes(data_type).is_some(),
        _ => false,
    }
}

/// The bytes in a pixel, if this type of image is offered in the format.
fn size(kind: cl_mem_object_type, (order, data_type): (cl_channel_order, cl_channel_type)) -> Option<usize> {
    let is_allowed = order != CL_DEPTH || matches!(kind, CL_MEM_OBJECT_IMAGE2D | CL_MEM_OBJECT_IMAGE2D_ARRAY);
    (is_allowed && exists((order, data_type))).then_some(channels(order)?.len() * channel_bytes(data_type)?)
}

pub(super) fn checked_size(kind: cl_mem_object_type, format: cl_image_format) -> Result<usize> {
    let format = parts(format);
    ensure!(exists(format), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "{format:x?} is not an image format");
    size(kind, format).ok_or_else(|| error!(CL_IMAGE_FORMAT_NOT_SUPPORTED, "format {format:x?} is not offered"))
}

/// The formats of a type of image. Kernels cannot write sRGB.
pub fn formats(kind: cl_mem_object_type, is_written: bool) -> Vec<cl_image_format> {
    let all = (CL_R..=CL_ABGR).flat_map(|order| (CL_SNORM_INT8..=CL_FLOAT).map(move |data_type| (order, data_type)));
    all.filter(|&format| size(kind, format).is_some() && !(is_written && linear_order(format.0) != format.0))
        .map(|(image_channel_order, image_channel_data_type)| cl_image_format {
            image_channel_order,
            image_channel_data_type,
        })
        .collect()
}

fn linear_order(order: cl_channel_order) -> cl_channel_order {
    match order {
        CL_sRGBA => CL_RGBA,
        CL_sBGRA => CL_BGRA,
        _ => order,
    }
}

/// Whether an image in one format may be viewed in the other.
pub fn are_compatible(first: cl_image_format, second: cl_image_format) -> bool {
    let stored = |(order, data_type)| (if order == CL_DEPTH { CL_R } else { linear_order(order) }, data_type);
    stored(parts(first)) == stored(parts(second))
}

/// The pixel for a colour of four floats or integers, in a format that we offer.
pub fn pack(format: cl_image_format, color: [u32; 4]) -> Vec<u8> {
    let (order, data_type) = parts(format);
    let bytes = channel_bytes(data_type).unwrap_or_default();
    let (unsigned_max, signed_max) = ((1i64 << (8 * bytes)) - 1, (1i64 << (8 * bytes - 1)) - 1);
    let channel = |&component: &usize| {
        let (bits, mut value) = (color[component], f32::from_bits(color[component]));
        if linear_order(order) != order && component < 3 {
            value = if value < 0.0031308 { 12.92 * value } else { 1.055 * libm::powf(value, 1.0 / 2.4) - 0.055 };
        }
        let scaled = |max: i64| (value * max as f32).round_ties_even() as i64;
        let stored = match data_type {
            CL_UNORM_INT8 | CL_UNORM_INT16 => scaled(unsigned_max).clamp(0, unsigned_max),
            CL_SNORM_INT8 | CL_SNORM_INT16 => scaled(signed_max).clamp(!signed_max, signed_max),
            CL_SIGNED_INT8 | CL_SIGNED_INT16 | CL_SIGNED_INT32 => i64::from(bits as i32).clamp(!signed_max, signed_max),
            CL_HALF_FLOAT => half::f16::from_f32(value).to_bits().into(),
            _ => i64::from(bits).min(unsigned_max),
        };
        stored.to_le_bytes().into_iter().take(bytes)
    };
    super::float_mode::in_default_mode(|| channels(order).unwrap_or_default().iter().flat_map(channel).collect())
}
