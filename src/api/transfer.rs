//! Reading, writing, copying and filling buffers.
//!
//! Every transfer has one or two [`Side`]s, whether they are buffers, images or plain pointers.

use std::sync::Arc;

use opencl_sys::*;

use super::buffer::buffer_in;
use super::entry::entry_points;
use super::handle::Handle;
use super::memory::check_host_access;
use super::pointer::In;
use super::queue::Enqueue;
use crate::runtime::{
    Command, Context, Extent, MAX_PATTERN, Memory, Place, Queue, Resource, Result, Shared, Transfer, ensure, error,
};

/// A box of bytes that has been checked, and what must live for it to stay valid.
pub struct Side {
    place: Place,
    extent: Extent,
    owner: Option<Resource>,
}

/// Where a box starts in an array of rows and slices, and the pitches, for which zero means no gaps.
#[derive(Clone, Copy)]
pub struct Rectangle {
    pub origin: [usize; 3],
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl Rectangle {
    pub fn read(origin: In<[usize; 3]>, row_pitch: usize, slice_pitch: usize) -> Result<Rectangle> {
        Ok(Rectangle { origin: origin.value("an origin")?, row_pitch, slice_pitch })
    }

    /// The box's place if the array is at address zero, and the number of bytes from its first to its last.
    fn locate(self, [width, rows, slices]: Extent) -> Result<(Place, usize)> {
        let too_large = || error!(CL_INVALID_VALUE, "the region's offsets overflow");
        let row_pitch = if self.row_pitch == 0 { width } else { self.row_pitch };
        ensure!(row_pitch >= width, CL_INVALID_VALUE, "row pitch {row_pitch} is less than the width, {width}");
        let least = row_pitch.checked_mul(rows).ok_or_else(too_large)?;
        let slice_pitch = if self.slice_pitch == 0 { least } else { self.slice_pitch };
        ensure!(slice_pitch >= least, CL_INVALID_VALUE, "slice pitch {slice_pitch} is less than a slice, {least}");
        let offset =
            |[x, y, z]: [usize; 3]| x.checked_add(y.checked_mul(row_pitch)?)?.checked_add(z.checked_mul(slice_pitch)?);
        let (address, span) = offset(self.origin).zip(offset([width, rows - 1, slices - 1])).ok_or_else(too_large)?;
        Ok((Place { address, row_pitch, slice_pitch }, span))
    }
}

pub fn read_region(region: In<Extent>) -> Result<Extent> {
    let region = region.value("the region")?;
    ensure!(!region.contains(&0), CL_INVALID_VALUE, "region {region:?} is empty");
    Ok(region)
}

impl Side {
    #[inline]
    pub fn range(buffer: &Shared<Memory>, offset: usize, size: usize) -> Result<Side> {
        Ok(Side {
            place: Place::flat(buffer.address_of(offset, size)?),
            extent: [size, 1, 1],
            owner: Some(buffer.clone()),
        })
    }

    pub fn rectangle(memory: &Shared<Memory>, rectangle: Rectangle, extent: Extent) -> Result<Side> {
        let (place, span) = rectangle.locate(extent)?;
        let address = memory.address_of(place.address, span)?;
        Ok(Side { place: Place { address, ..place }, extent, owner: Some(memory.clone()) })
    }

    /// Memory that the application vouches for until the command completes.
    #[inline]
    pub fn host(address: usize, size: usize) -> Result<Side> {
        ensure!(address != 0, CL_INVALID_VALUE, "a pointer is null");
        ensure!(address.checked_add(size).is_some(), CL_INVALID_VALUE, "{size} bytes at {address:#x} overflow");
        Ok(Side { place: Place::flat(address), extent: [size, 1, 1], owner: None })
    }

    pub fn host_rectangle(address: usize, rectangle: Rectangle, extent: Extent) -> Result<Side> {
        let (place, span) = rectangle.locate(extent)?;
        Side::host(address, place.address.saturating_add(span))?;
        Ok(Side { place: Place { address: address + place.address, ..place }, extent, owner: None })
    }

    /// Any pointer. If it is into one of the context's allocations, the range must lie in that.
    pub fn pointer(context: &Context, address: usize, size: usize) -> Result<Side> {
        let allocation = context.pointers.find(address);
        let fits = allocation.as_ref().is_none_or(|allocation| size <= allocation.size_from(address));
        ensure!(fits, CL_INVALID_VALUE, "{size} bytes at {address:#x} run past the end of their allocation");
        Ok(Side { owner: allocation.map(|allocation| allocation as Resource), ..Side::host(address, size)? })
    }

    pub fn address(&self) -> usize {
        self.place.address
    }

    pub fn extent(&self) -> Extent {
        self.extent
    }

    pub fn owned_by(self, owner: Resource) -> Side {
        Side { owner: Some(owner), ..self }
    }

    /// Copies a box of the same extent, which must not overlap this one.
    pub fn copy_from(self, from: Side) -> Result<Command> {
        ensure!(!self.place.overlaps(from.place, self.extent), CL_MEM_COPY_OVERLAP, "source and destination overlap");
        Ok(self.exchange_from(from))
    }

    /// Copies to or from the host's memory, which may be the very memory that the object uses.
    #[inline]
    pub fn exchange_from(self, from: Side) -> Command {
        if self.place.address == from.place.address {
            return Command::default();
        }
        // SAFETY: both boxes are checked, and the command holds their owners.
        let transfer = unsafe { Transfer::copy(self.place, from.place, self.extent) };
        Command::transfer(transfer).holding(self.owner).holding(from.owner)
    }

    pub fn fill(self, pattern: &[u8]) -> Result<Command> {
        let size = pattern.len();
        let is_valid = size.is_power_of_two() && size <= MAX_PATTERN;
        ensure!(is_valid, CL_INVALID_VALUE, "a pattern's size is a power of two up to {MAX_PATTERN}, not {size}");
        ensure!(self.extent[0].is_multiple_of(size), CL_INVALID_VALUE, "the size is not a multiple of the pattern's");
        // SAFETY: the box is checked, and the command holds its owner.
        Ok(Command::transfer(unsafe { Transfer::fill(self.place, pattern, self.extent) }).holding(self.owner))
    }
}

/// Reads (`CL_MAP_READ`) or writes (`CL_MAP_WRITE`) one side of a memory object from the host's side.
#[inline]
pub fn host_transfer(memory: &Memory, access: cl_map_flags, own: Side, host: Side) -> Result<Command> {
    check_host_access(memory, access)?;
    Ok(if access == CL_MAP_READ { host.exchange_from(own) } else { own.exchange_from(host) })
}

pub fn copy_buffer(
    context: &Shared<Context>,
    (from, from_offset): (Handle<Memory>, usize),
    (to, to_offset): (Handle<Memory>, usize),
    size: usize,
) -> Result<Command> {
    let (from, to) = (buffer_in(context, from)?, buffer_in(context, to)?);
    Side::range(&to, to_offset, size)?.copy_from(Side::range(&from, from_offset, size)?)
}

/// A buffer, and the origin and pitches of a box in it.
type BufferBox = (Handle<Memory>, In<[usize; 3]>, usize, usize);

pub fn copy_rectangle(
    context: &Shared<Context>,
    from: BufferBox,
    to: BufferBox,
    region: In<Extent>,
) -> Result<Command> {
    let (source, destination) = (buffer_in(context, from.0)?, buffer_in(context, to.0)?);
    let extent = read_region(region)?;
    let from = Side::rectangle(&source, Rectangle::read(from.1, from.2, from.3)?, extent)?;
    let to = Side::rectangle(&destination, Rectangle::read(to.1, to.2, to.3)?, extent)?;
    let is_allowed = !Arc::ptr_eq(&source, &destination)
        || from.place.row_pitch == to.place.row_pitch
        || from.place.slice_pitch == to.place.slice_pitch;
    ensure!(is_allowed, CL_INVALID_VALUE, "a copy within one buffer cannot change both pitches");
    to.copy_from(from)
}

pub fn fill_buffer(
    context: &Shared<Context>,
    buffer: Handle<Memory>,
    (pattern, pattern_size): (In<u8>, usize),
    offset: usize,
    size: usize,
) -> Result<Command> {
    let side = Side::range(&*buffer_in(context, buffer)?, offset, size)?;
    let pattern = pattern.required(pattern_size, "the pattern")?;
    ensure!(
        offset.is_multiple_of(pattern_size),
        CL_INVALID_VALUE,
        "the offset is not a multiple of the pattern's size"
    );
    side.fill(pattern)
}

#[inline]
fn exchange(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    (command_type, access): (cl_command_type, cl_map_flags),
    sides: impl FnOnce(&Shared<Memory>) -> Result<(Side, Side)>,
) -> Result<Enqueue> {
    let queue = queue.get()?;
    let buffer = buffer_in(&queue.context, buffer)?;
    let (own, host) = sides(&buffer)?;
    Ok(Enqueue::new(queue, command_type, host_transfer(&buffer, access, own, host)?))
}

#[inline]
fn ranges(offset: usize, size: usize, host: usize) -> impl FnOnce(&Shared<Memory>) -> Result<(Side, Side)> {
    move |buffer| Ok((Side::range(buffer, offset, size)?, Side::host(host, size)?))
}

fn rectangles(
    origins: [In<[usize; 3]>; 2],
    region: In<Extent>,
    pitches: [usize; 4],
    host: usize,
) -> impl FnOnce(&Shared<Memory>) -> Result<(Side, Side)> {
    move |buffer| {
        let extent = read_region(region)?;
        let own = Side::rectangle(buffer, Rectangle::read(origins[0], pitches[0], pitches[1])?, extent)?;
        Ok((own, Side::host_rectangle(host, Rectangle::read(origins[1], pitches[2], pitches[3])?, extent)?))
    }
}

entry_points!(
    #[core("1.0")]
    fn clEnqueueReadBuffer(
        queue: Handle<Queue>,
        buffer: Handle<Memory>,
        blocks: cl_bool,
        offset: usize,
        size: usize,
        host: usize,
    ) -> Result<Enqueue> {
        Ok(exchange(queue, buffer, (CL_COMMAND_READ_BUFFER, CL_MAP_READ), ranges(offset, size, host))?.blocking(blocks))
    }

    #[core("1.0")]
    fn clEnqueueWriteBuffer(
        queue: Handle<Queue>,
        buffer: Handle<Memory>,
        blocks: cl_bool,
        offset: usize,
        size: usize,
        host: usize,
    ) -> Result<Enqueue> {
        Ok(exchange(queue, buffer, (CL_COMMAND_WRITE_BUFFER, CL_MAP_WRITE), ranges(offset, size, host))?
            .blocking(blocks))
    }

    #[core("1.1")]
    fn clEnqueueReadBufferRect(
        queue: Handle<Queue>,
        buffer: Handle<Memory>,
        blocks: cl_bool,
        origin: In<[usize; 3]>,
        host_origin: In<[usize; 3]>,
        region: In<Extent>,
        row_pitch: usize,
        slice_pitch: usize,
        host_row_pitch: usize,
        host_slice_pitch: usize,
        host: usize,
    ) -> Result<Enqueue> {
        let sides =
            rectangles([origin, host_origin], region, [row_pitch, slice_pitch, host_row_pitch, host_slice_pitch], host);
        Ok(exchange(queue, buffer, (CL_COMMAND_READ_BUFFER_RECT, CL_MAP_READ), sides)?.blocking(blocks))
    }

    #[core("1.1")]
    fn clEnqueueWriteBufferRect(
        queue: Handle<Queue>,
        buffer: Handle<Memory>,
        blocks: cl_bool,
        origin: In<[usize; 3]>,
        host_origin: In<[usize; 3]>,
        region: In<Extent>,
        row_pitch: usize,
        slice_pitch: usize,
        host_row_pitch: usize,
        host_slice_pitch: usize,
        host: usize,
    ) -> Result<Enqueue> {
        let sides =
            rectangles([origin, host_origin], region, [row_pitch, slice_pitch, host_row_pitch, host_slice_pitch], host);
        Ok(exchange(queue, buffer, (CL_COMMAND_WRITE_BUFFER_RECT, CL_MAP_WRITE), sides)?.blocking(blocks))
    }

    #[core("1.0")]
    fn clEnqueueCopyBuffer(
        queue: Handle<Queue>,
        from: Handle<Memory>,
        to: Handle<Memory>,
        from_offset: usize,
        to_offset: usize,
        size: usize,
    ) -> Result<Enqueue> {
        Enqueue::of(queue, CL_COMMAND_COPY_BUFFER, |context| {
            copy_buffer(context, (from, from_offset), (to, to_offset), size)
        })
    }

    #[core("1.1")]
    fn clEnqueueCopyBufferRect(
        queue: Handle<Queue>,
        from: Handle<Memory>,
        to: Handle<Memory>,
        from_origin: In<[usize; 3]>,
        to_origin: In<[usize; 3]>,
        region: In<Extent>,
        from_row_pitch: usize,
        from_slice_pitch: usize,
        to_row_pitch: usize,
        to_slice_pitch: usize,
    ) -> Result<Enqueue> {
        let (from, to) =
            ((from, from_origin, from_row_pitch, from_slice_pitch), (to, to_origin, to_row_pitch, to_slice_pitch));
        Enqueue::of(queue, CL_COMMAND_COPY_BUFFER_RECT, |context| copy_rectangle(context, from, to, region))
    }

    #[core("1.2")]
    fn clEnqueueFillBuffer(
        queue: Handle<Queue>,
        buffer: Handle<Memory>,
        pattern: In<u8>,
        pattern_size: usize,
        offset: usize,
        size: usize,
    ) -> Result<Enqueue> {
        Enqueue::of(queue, CL_COMMAND_FILL_BUFFER, |context| {
            fill_buffer(context, buffer, (pattern, pattern_size), offset, size)
        })
    }
);
