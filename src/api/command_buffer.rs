//! `cl_khr_command_buffer`: making, recording and enqueueing command buffers.

use opencl_sys::*;

use super::entry::{Reply, entry_points};
use super::handle::{Borrowed, Handle, reference_count};
use super::image_transfer::{copy_buffer_to_image, copy_image, copy_image_to_buffer, fill_image};
use super::info::{Info, unknown};
use super::pointer::{In, Out, invalid_value};
use super::queue::Enqueue;
use super::svm::{copy_pointers, fill_pointer};
use super::transfer::{copy_buffer, copy_rectangle, fill_buffer};
use crate::runtime::{
    Command, CommandBuffer, Context, Dispatch, Extent, Memory, Queue, Recorded, Recording, Result, Shared, bail,
    ensure, error,
};

/// `opencl-sys` 0.6.5 has a wrong digit in this.
const CL_COMMAND_BUFFER_MUTABLE_DISPATCH_ASSERTS_KHR: cl_command_buffer_properties_khr = 0x12B7;

/// A checked command. Delivering it checks the sync points and records it.
pub struct Record(pub Borrowed<CommandBuffer>, pub Recorded);

impl Reply for Record {
    type Tail = (cl_uint, In<cl_sync_point_khr>, Out<cl_sync_point_khr>, Out<Handle<Dispatch>>);
    type Returned = cl_int;

    fn deliver(self, (count, list, sync_point, mutable): Self::Tail) -> Result<cl_int> {
        let mismatch =
            || error!(CL_INVALID_SYNC_POINT_WAIT_LIST_KHR, "the list must be null exactly if its count is zero");
        let Record(buffer, command) = self;
        let handle =
            if let Recorded::Dispatch(dispatch) = &command { Handle::uncounted(dispatch) } else { Handle::NULL };
        ensure!(mutable.is_null() || !handle.is_null(), CL_INVALID_VALUE, "only kernel launches are mutable");
        sync_point.set(buffer.record(command, list.list(count).ok_or_else(mismatch)?)?);
        mutable.set(handle);
        Ok(CL_SUCCESS)
    }

    fn refuse(code: cl_int, _: Self::Tail) -> cl_int {
        code
    }
}

/// Reads properties that may give flags and asserts, each under its name and with its known bits.
pub fn read_recording(properties: In<cl_properties>, flags: (u64, u64), asserts_name: u64) -> Result<Recording> {
    let properties = properties.properties(invalid_value)?;
    let mut recording = Recording { properties: properties.to_vec(), ..Recording::default() };
    for (name, value) in properties.pairs() {
        if name == flags.0 && value & !flags.1 == 0 {
            recording.flags = value;
        } else if name == asserts_name && value & !CL_MUTABLE_DISPATCH_ASSERT_NO_ADDITIONAL_WORK_GROUPS_KHR == 0 {
            recording.asserts = value;
        } else {
            bail!(CL_INVALID_VALUE, "property {name:#x} is unknown or cannot be {value:#x}");
        }
    }
    Ok(recording)
}

/// The buffer that a command is to be recorded in.
pub fn target(buffer: Handle<CommandBuffer>, queue: Handle<Queue>) -> Result<Borrowed<CommandBuffer>> {
    let buffer = buffer.get()?;
    ensure!(queue.is_null(), CL_INVALID_COMMAND_QUEUE, "a command takes its buffer's queue, so the queue must be null");
    Ok(buffer)
}

fn record(
    (buffer, queue, properties): (Handle<CommandBuffer>, Handle<Queue>, In<cl_properties>),
    make: impl FnOnce(&Shared<Context>) -> Result<Command>,
) -> Result<Record> {
    let buffer = target(buffer, queue)?;
    ensure!(properties.read().unwrap_or(0) == 0, CL_INVALID_VALUE, "only kernel launches have properties");
    let command = make(&buffer.queue.context)?;
    Ok(Record(buffer, Recorded::Fixed(Box::new(command))))
}

entry_points!(
    #[extension]
    fn clCreateCommandBufferKHR(
        count: cl_uint,
        queues: In<Handle<Queue>>,
        properties: In<cl_properties>,
    ) -> Result<Handle<CommandBuffer>> {
        ensure!(count == 1, CL_INVALID_VALUE, "a command buffer has one queue, not {count}");
        let queue = queues.value("the list of queues")?.shared()?;
        let flags =
            (CL_COMMAND_BUFFER_FLAGS_KHR, CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR | CL_COMMAND_BUFFER_MUTABLE_KHR);
        let recording = read_recording(properties, flags, CL_COMMAND_BUFFER_MUTABLE_DISPATCH_ASSERTS_KHR)?;
        Ok(Handle::new(CommandBuffer::new(queue, recording)))
    }

    #[extension]
    fn clRetainCommandBufferKHR(buffer: Handle<CommandBuffer>) -> Result<()> {
        buffer.retain()
    }

    #[extension]
    fn clReleaseCommandBufferKHR(buffer: Handle<CommandBuffer>) -> Result<()> {
        buffer.release()
    }

    #[extension]
    fn clFinalizeCommandBufferKHR(buffer: Handle<CommandBuffer>) -> Result<()> {
        buffer.get()?.finalize()
    }

    #[extension]
    fn clGetCommandBufferInfoKHR(buffer: Handle<CommandBuffer>, query: cl_command_buffer_info_khr) -> Result<Info> {
        let buffer = buffer.get()?;
        Ok(match query {
            CL_COMMAND_BUFFER_QUEUES_KHR => Handle::of(&buffer.queue).into(),
            CL_COMMAND_BUFFER_NUM_QUEUES_KHR => 1u32.into(),
            CL_COMMAND_BUFFER_CONTEXT_KHR => Handle::of(&buffer.queue.context).into(),
            CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR => reference_count(&buffer).into(),
            CL_COMMAND_BUFFER_PROPERTIES_ARRAY_KHR => Info::list(&buffer.recording.properties),
            CL_COMMAND_BUFFER_STATE_KHR if buffer.is_executable() => CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR.into(),
            CL_COMMAND_BUFFER_STATE_KHR if buffer.is_finalized() => CL_COMMAND_BUFFER_STATE_FINALIZED_KHR.into(),
            CL_COMMAND_BUFFER_STATE_KHR => CL_COMMAND_BUFFER_STATE_RECORDING_KHR.into(),
            _ => return Err(unknown(query)),
        })
    }

    #[extension]
    fn clEnqueueCommandBufferKHR(
        count: cl_uint,
        queues: In<Handle<Queue>>,
        buffer: Handle<CommandBuffer>,
    ) -> Result<Enqueue> {
        let buffer = buffer.get()?;
        let queue = match queues.optional_list(count, "the queues")? {
            [] => Handle::of(&buffer.queue).get()?,
            [queue] => queue.get_in(&buffer.queue.context)?,
            _ => bail!(CL_INVALID_VALUE, "a command buffer has one queue, not {count}"),
        };
        ensure!(
            Shared::ptr_eq(&queue.device, &buffer.queue.device),
            CL_INVALID_DEVICE,
            "the queue is for another device"
        );
        Ok(Enqueue::new(queue, CL_COMMAND_COMMAND_BUFFER_KHR, buffer.command()?))
    }

    #[extension]
    fn clCommandBarrierWithWaitListKHR(
        buffer: Handle<CommandBuffer>,
        queue: Handle<Queue>,
        properties: In<cl_properties>,
    ) -> Result<Record> {
        record((buffer, queue, properties), |_| Ok(Command::default()))
    }

    #[extension]
    fn clCommandCopyBufferKHR(
        buffer: Handle<CommandBuffer>,
        queue: Handle<Queue>,
        properties: In<cl_properties>,
        from: Handle<Memory>,
        to: Handle<Memory>,
        from_offset: usize,
        to_offset: usize,
        size: usize,
    ) -> Result<Record> {
        record((buffer, queue, properties), |context| copy_buffer(context, (from, from_offset), (to, to_offset), size))
    }

    #[extension]
    fn clCommandCopyBufferRectKHR(
        buffer: Handle<CommandBuffer>,
        queue: Handle<Queue>,
        properties: In<cl_properties>,
        from: Handle<Memory>,
        to: Handle<Memory>,
        from_origin: In<[usize; 3]>,
        to_origin: In<[usize; 3]>,
        region: In<Extent>,
        from_row_pitch: usize,
        from_slice_pitch: usize,
        to_row_pitch: usize,
        to_slice_pitch: usize,
    ) -> Result<Record> {
        let from = (from, from_origin, from_row_pitch, from_slice_pitch);
        let to = (to, to_origin, to_row_pitch, to_slice_pitch);
        record((buffer, queue, properties), |context| copy_rectangle(context, from, to, region))
    }

    #[extension]
    fn clCommandFillBufferKHR(
        buffer: Handle<CommandBuffer>,
        queue: Handle<Queue>,
        properties: In<cl_properties>,
        to: Handle<Memory>,
        pattern: In<u8>,
        pattern_size: usize,
        offset: usize,
        size: usize,
    ) -> Result<Record> {
        record((buffer, queue, properties), |context| fill_buffer(context, to, (pattern, pattern_size), offset, size))
    }

    #[extension]
    fn clCommandCopyImageKHR(
        buffer: Handle<CommandBuffer>,
        queue: Handle<Queue>,
        properties: In<cl_properties>,
        from: Handle<Memory>,
        to: Handle<Memory>,
        from_origin: In<[usize; 3]>,
        to_origin: In<[usize; 3]>,
        region: In<Extent>,
    ) -> Result<Record> {
        record((buffer, queue, properties), |context| copy_image(context, (from, from_origin), (to, to_origin), region))
    }

    #[extension]
    fn clCommandCopyBufferToImageKHR(
        buffer: Handle<CommandBuffer>,
        queue: Handle<Queue>,
        properties: In<cl_properties>,
        from: Handle<Memory>,
        to: Handle<Memory>,
        offset: usize,
        origin: In<[usize; 3]>,
        region: In<Extent>,
    ) -> Result<Record> {
        record((buffer, queue, properties), |context| {
            copy_buffer_to_image(context, (from, offset), (to, origin), region)
        })
    }

    #[extension]
    fn clCommandCopyImageToBufferKHR(
        buffer: Handle<CommandBuffer>,
        queue: Handle<Queue>,
        properties: In<cl_properties>,
        from: Handle<Memory>,
        to: Handle<Memory>,
        origin: In<[usize; 3]>,
        region: In<Extent>,
        offset: usize,
    ) -> Result<Record> {
        record((buffer, queue, properties), |context| {
            copy_image_to_buffer(context, (from, origin), (to, offset), region)
        })
    }

    #[extension]
    fn clCommandFillImageKHR(
        buffer: Handle<CommandBuffer>,
        queue: Handle<Queue>,
        properties: In<cl_properties>,
        to: Handle<Memory>,
        color: In<u32>,
        origin: In<[usize; 3]>,
        region: In<Extent>,
    ) -> Result<Record> {
        record((buffer, queue, properties), |context| fill_image(context, (to, origin), region, color))
    }

    #[extension]
    fn clCommandSVMMemcpyKHR(
        buffer: Handle<CommandBuffer>,
        queue: Handle<Queue>,
        properties: In<cl_properties>,
        to: usize,
        from: usize,
        size: usize,
    ) -> Result<Record> {
        record((buffer, queue, properties), |context| copy_pointers(context, to, from, size))
    }

    #[extension]
    fn clCommandSVMMemFillKHR(
        buffer: Handle<CommandBuffer>,
        queue: Handle<Queue>,
        properties: In<cl_properties>,
        to: usize,
        pattern: In<u8>,
        pattern_size: usize,
        size: usize,
    ) -> Result<Record> {
        record((buffer, queue, properties), |context| fill_pointer(context, to, (pattern, pattern_size), size))
    }
);
