//! Making images, and queries about them.

use opencl_sys::*;

use super::buffer::own_flags;
use super::entry::entry_points;
use super::handle::{Handle, ensure_same_context};
use super::info::{Info, unknown};
use super::memory::{check_flags, check_host_pointer, inherit_flags};
use super::pointer::{In, Out};
use super::transfer::{Rectangle, Side};
use crate::compiler::builtins::ImageFormat;
use crate::runtime::{Context, Image, Memory, Result, Shape, Shared, bail, ensure, error, pixel};

/// `cl_image_desc`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Description {
    kind: cl_mem_object_type,
    width: usize,
    height: usize,
    depth: usize,
    array_size: usize,
    row_pitch: usize,
    slice_pitch: usize,
    mip_levels: cl_uint,
    samples: cl_uint,
    parent: Handle<Memory>,
}

impl Description {
    /// What the calls of OpenCL 1.0 describe.
    fn simple(
        kind: cl_mem_object_type,
        [width, height, depth]: [usize; 3],
        row_pitch: usize,
        slice_pitch: usize,
    ) -> Self {
        let (array_size, mip_levels, samples, parent) = (0, 0, 0, Handle::NULL);
        Description { kind, width, height, depth, array_size, row_pitch, slice_pitch, mip_levels, samples, parent }
    }

    /// The image with no gaps between its rows and slices.
    fn dense(&self, format: In<ImageFormat>) -> Result<Image> {
        let format = format.read().ok_or_else(|| error!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the format is null"))?;
        let size = match self.kind {
            CL_MEM_OBJECT_IMAGE1D | CL_MEM_OBJECT_IMAGE1D_BUFFER => [self.width, 1, 1],
            CL_MEM_OBJECT_IMAGE1D_ARRAY => [self.width, self.array_size, 1],
            CL_MEM_OBJECT_IMAGE2D => [self.width, self.height, 1],
            CL_MEM_OBJECT_IMAGE2D_ARRAY => [self.width, self.height, self.array_size],
            CL_MEM_OBJECT_IMAGE3D => [self.width, self.height, self.depth],
            kind => bail!(CL_INVALID_IMAGE_DESCRIPTOR, "{kind:#x} is not a type of image"),
        };
        let is_plain = self.mip_levels == 0 && self.samples == 0;
        ensure!(is_plain, CL_INVALID_IMAGE_DESCRIPTOR, "mip levels and samples are not offered");
        Image::new(self.kind, format, size)
    }
}

pub fn image_of(memory: &Memory) -> Result<&Image> {
    let Shape::Image(image) = &memory.shape else { bail!(CL_INVALID_MEM_OBJECT, "the memory object is not an image") };
    Ok(image)
}

fn create(
    context: &Shared<Context>,
    properties: Vec<cl_mem_properties>,
    flags: cl_mem_flags,
    format: In<ImageFormat>,
    description: Option<Description>,
    host: In<u8>,
) -> Result<Handle<Memory>> {
    check_flags(flags)?;
    let description = description.ok_or_else(|| error!(CL_INVALID_IMAGE_DESCRIPTOR, "the description is null"))?;
    let dense = description.dense(format)?;
    if !description.parent.is_null() || dense.kind == CL_MEM_OBJECT_IMAGE1D_BUFFER {
        return create_view(context, properties, flags, dense, description, host).map(Handle::new);
    }
    let flags = own_flags(flags, host)?;
    let has_pitch = description.row_pitch != 0 || (description.slice_pitch != 0 && dense.has_slices());
    ensure!(!has_pitch || !host.is_null(), CL_INVALID_IMAGE_DESCRIPTOR, "there are pitches but no host pointer");
    let at_host = dense.with_pitches(description.row_pitch, description.slice_pitch)?;
    let image = if flags & CL_MEM_USE_HOST_PTR != 0 { at_host } else { dense };
    let memory = Memory::new(context, flags, properties, image.bytes(), Shape::Image(image), host.address())?;
    if flags & CL_MEM_COPY_HOST_PTR != 0 {
        let extent = image.extent(image.size);
        let from = Side::host_rectangle(host.address(), Rectangle::in_image(&at_host, [0; 3]), extent)?;
        context.run_now(Side::rectangle(&memory, Rectangle::in_image(&image, [0; 3]), extent)?.exchange_from(from))?;
    }
    Ok(Handle::new(memory))
}

/// An image in the memory of a buffer, or of an image that differs at most in its order of channels.
fn create_view(
    context: &Shared<Context>,
    properties: Vec<cl_mem_properties>,
    flags: cl_mem_flags,
    dense: Image,
    description: Description,
    host: In<u8>,
) -> Result<Shared<Memory>> {
    let invalid = |reason| error!(CL_INVALID_IMAGE_DESCRIPTOR, "{reason}");
    let parent = description.parent.get().map_err(|_| invalid("the image's buffer is not a memory object"))?;
    ensure_same_context(&parent, context)?;
    let inherited = inherit_flags(&parent, flags)?;
    check_host_pointer(flags, host)?;
    let image = match (&parent.shape, dense.kind) {
        (Shape::Buffer, CL_MEM_OBJECT_IMAGE1D_BUFFER) => dense,
        (Shape::Buffer, CL_MEM_OBJECT_IMAGE2D) => dense.with_pitches(description.row_pitch, 0)?,
        (Shape::Image(original), CL_MEM_OBJECT_IMAGE2D) if original.kind == dense.kind => {
            if original.size != dense.size || ![0, original.pitches[0]].contains(&description.row_pitch) {
                return Err(invalid("the size or the pitch differs from the original image's"));
            }
            let is_compatible = pixel::are_compatible(original.format, dense.format);
            ensure!(is_compatible, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the format cannot stand for the original's");
            Image { format: dense.format, ..*original }
        }
        _ => return Err(invalid("this type of image cannot be made from that memory object")),
    };
    let fits = image.bytes() <= parent.size;
    ensure!(fits, CL_INVALID_IMAGE_SIZE, "the image takes {} bytes, and its buffer has {}", image.bytes(), parent.size);
    Memory::view(&parent, inherited, properties, 0, image.bytes(), Shape::Image(image))
}

/// The calls of OpenCL 1.0 have no description to blame.
fn create_simple(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: In<ImageFormat>,
    description: Description,
    host: In<u8>,
) -> Result<Handle<Memory>> {
    create(&*context.get()?, Vec::new(), flags, format, Some(description), host).map_err(|problem| {
        match problem.code() {
            CL_INVALID_IMAGE_DESCRIPTOR => error!(CL_INVALID_IMAGE_SIZE, "{}", problem.reason()),
            _ => problem,
        }
    })
}

entry_points!(
    #[core("1.2")]
    fn clCreateImage(
        context: Handle<Context>,
        flags: cl_mem_flags,
        format: In<ImageFormat>,
        description: In<Description>,
        host: In<u8>,
    ) -> Result<Handle<Memory>> {
        create(&*context.get()?, Vec::new(), flags, format, description.read(), host)
    }

    #[core("3.0")]
    fn clCreateImageWithProperties(
        context: Handle<Context>,
        properties: In<cl_mem_properties>,
        flags: cl_mem_flags,
        format: In<ImageFormat>,
        description: In<Description>,
        host: In<u8>,
    ) -> Result<Handle<Memory>> {
        let context = context.get()?;
        ensure!(properties.read().unwrap_or(0) == 0, CL_INVALID_PROPERTY, "images have no properties");
        create(&context, properties.terminated(2).to_vec(), flags, format, description.read(), host)
    }

    #[core("1.0")]
    fn clCreateImage2D(
        context: Handle<Context>,
        flags: cl_mem_flags,
        format: In<ImageFormat>,
        width: usize,
        height: usize,
        row_pitch: usize,
        host: In<u8>,
    ) -> Result<Handle<Memory>> {
        let description = Description::simple(CL_MEM_OBJECT_IMAGE2D, [width, height, 1], row_pitch, 0);
        create_simple(context, flags, format, description, host)
    }

    #[core("1.0")]
    fn clCreateImage3D(
        context: Handle<Context>,
        flags: cl_mem_flags,
        format: In<ImageFormat>,
        width: usize,
        height: usize,
        depth: usize,
        row_pitch: usize,
        slice_pitch: usize,
        host: In<u8>,
    ) -> Result<Handle<Memory>> {
        context.get()?;
        ensure!(depth > 1, CL_INVALID_IMAGE_SIZE, "the depth must be at least 2");
        let description = Description::simple(CL_MEM_OBJECT_IMAGE3D, [width, height, depth], row_pitch, slice_pitch);
        create_simple(context, flags, format, description, host)
    }

    #[core("1.0")]
    fn clGetSupportedImageFormats(
        context: Handle<Context>,
        flags: cl_mem_flags,
        kind: cl_mem_object_type,
        capacity: cl_uint,
        formats: Out<ImageFormat>,
        count: Out<cl_uint>,
    ) -> Result<()> {
        context.get()?;
        check_flags(flags & !CL_MEM_KERNEL_READ_AND_WRITE)?;
        let is_image = (CL_MEM_OBJECT_IMAGE2D..=CL_MEM_OBJECT_IMAGE1D_BUFFER).contains(&kind);
        ensure!(is_image, CL_INVALID_VALUE, "{kind:#x} is not a type of image");
        ensure!(capacity > 0 || formats.is_null(), CL_INVALID_VALUE, "there is a list with room for no formats");
        formats.set_some(capacity, count, &pixel::formats(kind, flags & CL_MEM_READ_ONLY == 0));
        Ok(())
    }

    #[core("1.0")]
    fn clGetImageInfo(memory: Handle<Memory>, query: cl_image_info) -> Result<Info> {
        let memory = memory.get()?;
        let image = image_of(&memory)?;
        let [width, second, third] = image.size;
        Ok(match (query, image.kind) {
            (CL_IMAGE_FORMAT, _) => image.format.into(),
            (CL_IMAGE_ELEMENT_SIZE, _) => image.pixel_bytes.into(),
            (CL_IMAGE_ROW_PITCH, _) => image.row_pitch.into(),
            (CL_IMAGE_SLICE_PITCH, _) => image.slice_pitch().into(),
            (CL_IMAGE_WIDTH, _) => width.into(),
            (CL_IMAGE_HEIGHT, CL_MEM_OBJECT_IMAGE2D | CL_MEM_OBJECT_IMAGE2D_ARRAY | CL_MEM_OBJECT_IMAGE3D)
            | (CL_IMAGE_ARRAY_SIZE, CL_MEM_OBJECT_IMAGE1D_ARRAY) => second.into(),
            (CL_IMAGE_DEPTH, CL_MEM_OBJECT_IMAGE3D) | (CL_IMAGE_ARRAY_SIZE, CL_MEM_OBJECT_IMAGE2D_ARRAY) => {
                third.into()
            }
            (CL_IMAGE_HEIGHT | CL_IMAGE_DEPTH | CL_IMAGE_ARRAY_SIZE, _) => 0usize.into(),
            (CL_IMAGE_BUFFER, _) => Handle::of_optional(memory.parent()).into(),
            (CL_IMAGE_NUM_MIP_LEVELS | CL_IMAGE_NUM_SAMPLES, _) => 0u32.into(),
            _ => return Err(unknown(query)),
        })
    }
);
