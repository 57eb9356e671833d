//! How an image lies in memory, and samplers.

use opencl_sys::{
    CL_ADDRESS_MIRRORED_REPEAT, CL_ADDRESS_NONE, CL_FILTER_LINEAR, CL_FILTER_NEAREST, CL_MEM_OBJECT_IMAGE1D_ARRAY,
    CL_MEM_OBJECT_IMAGE1D_BUFFER, CL_MEM_OBJECT_IMAGE2D_ARRAY, CL_MEM_OBJECT_IMAGE3D, CL_TRUE, cl_addressing_mode,
    cl_bool, cl_filter_mode, cl_mem_object_type, cl_sampler_properties,
};

use super::{Context, Extent, Object, Result, Shared, ensure, pixel};
use crate::compiler::builtins::{ImageDescriptor, ImageFormat};

#[derive(Clone, Copy)]
pub struct Image {
    pub kind: cl_mem_object_type,
    pub format: ImageFormat,
    pub pixel_bytes: usize,
    /// Along each of the API's three coordinates, so that an array's layers follow its last dimension.
    pub size: [usize; 3],
    /// The bytes in a step along the second and the third coordinate.
    pub pitches: [usize; 2],
    /// As queries report it. It differs from the first pitch only in a 1D array.
    pub row_pitch: usize,
}

impl Image {
    pub const MAX_2D: usize = 16384;
    pub const MAX_3D: usize = 2048;
    pub const MAX_LAYERS: usize = 2048;
    pub const MAX_BUFFER_PIXELS: usize = 1 << 24;

    /// An image with no gaps between its rows and slices.
    pub fn new(kind: cl_mem_object_type, format: ImageFormat, size: [usize; 3]) -> Result<Image> {
        let pixel_bytes = pixel::checked_size(kind, format)?;
        let limit = match kind {
            CL_MEM_OBJECT_IMAGE1D_BUFFER => [Image::MAX_BUFFER_PIXELS; 3],
            CL_MEM_OBJECT_IMAGE1D_ARRAY => [Image::MAX_2D, Image::MAX_LAYERS, 1],
            CL_MEM_OBJECT_IMAGE3D => [Image::MAX_3D; 3],
            _ => [Image::MAX_2D, Image::MAX_2D, Image::MAX_LAYERS],
        };
        ensure!(!size.contains(&0), CL_INVALID_IMAGE_DESCRIPTOR, "image size {size:?} is empty");
        let fits = (0..3).all(|axis| size[axis] <= limit[axis]);
        ensure!(fits, CL_INVALID_IMAGE_SIZE, "image size {size:?} is past the limit of {limit:?}");
        let row_pitch = size[0] * pixel_bytes;
        Ok(Image { kind, format, pixel_bytes, size, pitches: [row_pitch, row_pitch * size[1]], row_pitch })
    }

    /// The dense image with the application's pitches, for which zero means no gaps.
    pub fn with_pitches(self, row_pitch: usize, slice_pitch: usize) -> Result<Image> {
        let checked = |pitch: usize, least: usize| {
            let pitch = if pitch == 0 { least } else { pitch };
            // The upper bound keeps products with sizes from overflowing.
            let is_valid = (least..1 << 48).contains(&pitch) && pitch.is_multiple_of(self.pixel_bytes);
            ensure!(is_valid, CL_INVALID_IMAGE_DESCRIPTOR, "pitch {pitch} is under {least}, or splits a pixel");
            Ok(pitch)
        };
        let row_pitch = checked(row_pitch, self.row_pitch)?;
        let second =
            if self.kind == CL_MEM_OBJECT_IMAGE1D_ARRAY { checked(slice_pitch, row_pitch)? } else { row_pitch };
        let has_third = self.has_slices() && self.kind != CL_MEM_OBJECT_IMAGE1D_ARRAY;
        let third = checked(if has_third { slice_pitch } else { 0 }, second * self.size[1])?;
        Ok(Image { pitches: [second, third], row_pitch, ..self })
    }

    pub fn has_slices(&self) -> bool {
        matches!(self.kind, CL_MEM_OBJECT_IMAGE1D_ARRAY | CL_MEM_OBJECT_IMAGE2D_ARRAY | CL_MEM_OBJECT_IMAGE3D)
    }

    /// As queries report it.
    pub fn slice_pitch(&self) -> usize {
        match self.kind {
            CL_MEM_OBJECT_IMAGE1D_ARRAY => self.pitches[0],
            _ if self.has_slices() => self.pitches[1],
            _ => 0,
        }
    }

    pub fn bytes(&self) -> usize {
        self.pitches[1] * self.size[2]
    }

    /// What a kernel gets for the image at an address.
    pub fn descriptor(&self, address: usize) -> Box<[u8]> {
        Box::new(ImageDescriptor::new(address, self.format, self.size, self.pitches).to_bytes())
    }

    /// A region's width in bytes, rows and slices.
    pub fn extent(&self, [width, rows, slices]: [usize; 3]) -> Extent {
        [width * self.pixel_bytes, rows, slices]
    }
}

pub struct Sampler {
    pub context: Shared<Context>,
    pub properties: Vec<cl_sampler_properties>,
    pub is_normalized: bool,
    pub addressing: cl_addressing_mode,
    pub filter: cl_filter_mode,
}

impl Sampler {
    pub fn new(
        context: Shared<Context>,
        properties: Vec<cl_sampler_properties>,
        is_normalized: cl_bool,
        addressing: cl_addressing_mode,
        filter: cl_filter_mode,
    ) -> Result<Shared<Sampler>> {
        ensure!(is_normalized <= CL_TRUE, CL_INVALID_VALUE, "{is_normalized} is not a bool");
        let is_known = (CL_ADDRESS_NONE..=CL_ADDRESS_MIRRORED_REPEAT).contains(&addressing);
        ensure!(is_known, CL_INVALID_VALUE, "unknown addressing mode {addressing:#x}");
        ensure!(matches!(filter, CL_FILTER_NEAREST | CL_FILTER_LINEAR), CL_INVALID_VALUE, "unknown filter {filter:#x}");
        Ok(Object::new(Sampler { context, properties, is_normalized: is_normalized == CL_TRUE, addressing, filter }))
    }

    /// The `CLK_*` bits that a kernel gets.
    pub fn bits(&self) -> u64 {
        let (addressing, filter) = (self.addressing - CL_ADDRESS_NONE, self.filter - CL_FILTER_NEAREST);
        u64::from(u32::from(self.is_normalized) | addressing << 1 | 0x10 << filter)
    }
}
