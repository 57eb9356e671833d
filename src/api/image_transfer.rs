//! Reading, writing, copying, filling and mapping images.

use std::ffi::c_void;

use opencl_sys::*;

use super::buffer::buffer_in;
use super::entry::entry_points;
use super::handle::Handle;
use super::image::image_of;
use super::memory::map;
use super::pointer::{In, Out};
use super::queue::Enqueue;
use super::transfer::{Rectangle, Side, host_transfer, read_region};
use crate::runtime::{Command, Context, Event, Extent, Image, Memory, Queue, Result, Shared, ensure, pixel};

/// An image, and the origin of a region in it.
type Corner = (Handle<Memory>, In<[usize; 3]>);

impl Rectangle {
    pub fn in_image(image: &Image, [x, y, z]: [usize; 3]) -> Rectangle {
        Rectangle { origin: [x * image.pixel_bytes, y, z], row_pitch: image.pitches[0], slice_pitch: image.pitches[1] }
    }
}

fn image_side(context: &Shared<Context>, (handle, origin): Corner, region: In<Extent>) -> Result<(Image, Side)> {
    let image = *image_of(&*handle.get()?)?;
    let memory = handle.get_in(context)?;
    let (origin, region) = (origin.value("an origin")?, read_region(region)?);
    let fits = (0..3).all(|axis| origin[axis].checked_add(region[axis]).is_some_and(|end| end <= image.size[axis]));
    ensure!(fits, CL_INVALID_VALUE, "region {region:?} at {origin:?} runs past the image's size, {:?}", image.size);
    Ok((image, Side::rectangle(&memory, Rectangle::in_image(&image, origin), image.extent(region))?))
}

/// An image's region, and the same box without gaps at an offset in a buffer.
fn with_buffer(
    context: &Shared<Context>,
    image: Corner,
    (buffer, offset): (Handle<Memory>, usize),
    region: In<Extent>,
) -> Result<(Side, Side)> {
    let buffer = buffer_in(context, buffer)?;
    let (shape, side) = image_side(context, image, region)?;
    let is_own = shape.kind == CL_MEM_OBJECT_IMAGE1D_BUFFER
        && image.0.get()?.parent().is_some_and(|parent| Shared::ptr_eq(parent, &buffer));
    ensure!(!is_own, CL_INVALID_MEM_OBJECT, "the image was made from this buffer");
    let dense = Rectangle { origin: [offset, 0, 0], row_pitch: 0, slice_pitch: 0 };
    let in_buffer = Side::rectangle(&buffer, dense, side.extent())?;
    Ok((side, in_buffer))
}

pub fn copy_image(context: &Shared<Context>, from: Corner, to: Corner, region: In<Extent>) -> Result<Command> {
    let format = |(handle, _): Corner| image_of(&*handle.get()?).map(|image| image.format);
    ensure!(format(from)? == format(to)?, CL_IMAGE_FORMAT_MISMATCH, "the images' formats differ");
    image_side(context, to, region)?.1.copy_from(image_side(context, from, region)?.1)
}

pub fn copy_image_to_buffer(
    context: &Shared<Context>,
    from: Corner,
    to: (Handle<Memory>, usize),
    region: In<Extent>,
) -> Result<Command> {
    with_buffer(context, from, to, region).and_then(|(image, buffer)| buffer.copy_from(image))
}

pub fn copy_buffer_to_image(
    context: &Shared<Context>,
    from: (Handle<Memory>, usize),
    to: Corner,
    region: In<Extent>,
) -> Result<Command> {
    with_buffer(context, to, from, region).and_then(|(image, buffer)| image.copy_from(buffer))
}

pub fn fill_image(context: &Shared<Context>, to: Corner, region: In<Extent>, color: In<u32>) -> Result<Command> {
    let (image, side) = image_side(context, to, region)?;
    let color = match image.format.order {
        CL_DEPTH => [color.value("the colour")?; 4],
        _ => color.cast().value("the colour")?,
    };
    side.fill(&pixel::pack(image.format, color)?)
}

fn exchange(
    queue: Handle<Queue>,
    (command_type, access): (cl_command_type, cl_map_flags),
    corner: Corner,
    region: In<Extent>,
    (host, row_pitch, slice_pitch): (usize, usize, usize),
) -> Result<Enqueue> {
    Enqueue::of(queue, command_type, |context| {
        let (image, own) = image_side(context, corner, region)?;
        // The layers of a 1D array are the rows of its box.
        let (row_pitch, slice_pitch) = match image.kind {
            CL_MEM_OBJECT_IMAGE1D_ARRAY if slice_pitch != 0 => (slice_pitch, 0),
            _ if image.has_slices() => (row_pitch, slice_pitch),
            _ => (row_pitch, 0),
        };
        let host = Side::host_rectangle(host, Rectangle { origin: [0; 3], row_pitch, slice_pitch }, own.extent())?;
        host_transfer(&*corner.0.get()?, access, own, host)
    })
}

entry_points!(
    #[core("1.0")]
    fn clEnqueueReadImage(
        queue: Handle<Queue>,
        image: Handle<Memory>,
        blocks: cl_bool,
        origin: In<[usize; 3]>,
        region: In<Extent>,
        row_pitch: usize,
        slice_pitch: usize,
        host: usize,
    ) -> Result<Enqueue> {
        let (read, host) = ((CL_COMMAND_READ_IMAGE, CL_MAP_READ), (host, row_pitch, slice_pitch));
        Ok(exchange(queue, read, (image, origin), region, host)?.blocking(blocks))
    }

    #[core("1.0")]
    fn clEnqueueWriteImage(
        queue: Handle<Queue>,
        image: Handle<Memory>,
        blocks: cl_bool,
        origin: In<[usize; 3]>,
        region: In<Extent>,
        row_pitch: usize,
        slice_pitch: usize,
        host: usize,
    ) -> Result<Enqueue> {
        let (write, host) = ((CL_COMMAND_WRITE_IMAGE, CL_MAP_WRITE), (host, row_pitch, slice_pitch));
        Ok(exchange(queue, write, (image, origin), region, host)?.blocking(blocks))
    }

    #[core("1.0")]
    fn clEnqueueCopyImage(
        queue: Handle<Queue>,
        from: Handle<Memory>,
        to: Handle<Memory>,
        from_origin: In<[usize; 3]>,
        to_origin: In<[usize; 3]>,
        region: In<Extent>,
    ) -> Result<Enqueue> {
        Enqueue::of(queue, CL_COMMAND_COPY_IMAGE, |context| {
            copy_image(context, (from, from_origin), (to, to_origin), region)
        })
    }

    #[core("1.0")]
    fn clEnqueueCopyImageToBuffer(
        queue: Handle<Queue>,
        from: Handle<Memory>,
        to: Handle<Memory>,
        origin: In<[usize; 3]>,
        region: In<Extent>,
        offset: usize,
    ) -> Result<Enqueue> {
        Enqueue::of(queue, CL_COMMAND_COPY_IMAGE_TO_BUFFER, |context| {
            copy_image_to_buffer(context, (from, origin), (to, offset), region)
        })
    }

    #[core("1.0")]
    fn clEnqueueCopyBufferToImage(
        queue: Handle<Queue>,
        from: Handle<Memory>,
        to: Handle<Memory>,
        offset: usize,
        origin: In<[usize; 3]>,
        region: In<Extent>,
    ) -> Result<Enqueue> {
        Enqueue::of(queue, CL_COMMAND_COPY_BUFFER_TO_IMAGE, |context| {
            copy_buffer_to_image(context, (from, offset), (to, origin), region)
        })
    }

    #[core("1.2")]
    fn clEnqueueFillImage(
        queue: Handle<Queue>,
        image: Handle<Memory>,
        color: In<u32>,
        origin: In<[usize; 3]>,
        region: In<Extent>,
    ) -> Result<Enqueue> {
        Enqueue::of(queue, CL_COMMAND_FILL_IMAGE, |context| fill_image(context, (image, origin), region, color))
    }

    #[core("1.0")]
    fn clEnqueueMapImage(
        queue: Handle<Queue>,
        handle: Handle<Memory>,
        blocks: cl_bool,
        flags: cl_map_flags,
        origin: In<[usize; 3]>,
        region: In<Extent>,
        row_pitch: Out<usize>,
        slice_pitch: Out<usize>,
        count: cl_uint,
        list: In<Handle<Event>>,
        event: Out<Handle<Event>>,
    ) -> Result<*mut c_void> {
        let queue = queue.get()?;
        let (image, side) = image_side(&queue.context, (handle, origin), region)?;
        let has_room = !row_pitch.is_null() && (!slice_pitch.is_null() || !image.has_slices());
        ensure!(has_room, CL_INVALID_VALUE, "a pointer for a pitch is null");
        let enqueue = Enqueue::nothing(queue, CL_COMMAND_MAP_IMAGE).blocking(blocks);
        let address = map(enqueue, &*handle.get()?, flags, side.address(), (count, list, event))?;
        row_pitch.set(image.row_pitch);
        slice_pitch.set(image.slice_pitch());
        Ok(address)
    }
);
