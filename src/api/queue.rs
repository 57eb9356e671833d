//! Command queues, markers and barriers, and the ending that all `clEnqueue*` calls share.

use opencl_sys::*;

use super::device::device_among;
use super::entry::{Reply, entry_points};
use super::event::{event_list, wait_list};
use super::handle::{Borrowed, Handle, reference_count};
use super::info::{Info, unknown};
use super::pointer::{In, Out, invalid_value};
use crate::runtime::{Command, Context, Device, Event, Events, Queue, Result, Shared, bail, ensure, wait};

pub const HOST_QUEUE_FLAGS: cl_command_queue_properties =
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

/// A command whose own arguments have been checked. Delivering it checks the wait list and enqueues it.
pub struct Enqueue {
    queue: Borrowed<Queue>,
    command_type: cl_command_type,
    command: Command,
    blocks: bool,
}

impl Enqueue {
    pub fn new(queue: Borrowed<Queue>, command_type: cl_command_type, command: Command) -> Enqueue {
        Enqueue { queue, command_type, command, blocks: false }
    }

    /// The command that `make` gives for the queue's context.
    #[inline]
    pub fn of(
        queue: Handle<Queue>,
        command_type: cl_command_type,
        make: impl FnOnce(&Shared<Context>) -> Result<Command>,
    ) -> Result<Enqueue> {
        let queue = queue.get()?;
        let command = make(&queue.context)?;
        Ok(Enqueue::new(queue, command_type, command))
    }

    /// A command that only keeps its place in the order.
    pub fn nothing(queue: Borrowed<Queue>, command_type: cl_command_type) -> Enqueue {
        Enqueue::new(queue, command_type, Command::default())
    }

    pub fn blocking(self, blocks: cl_bool) -> Enqueue {
        Enqueue { blocks: blocks != CL_FALSE, ..self }
    }

    #[inline]
    pub fn after(self, prerequisites: Events, result: Out<Handle<Event>>) -> Result {
        let Enqueue { queue, command_type, command, blocks } = self;
        let Some(event) = Queue::enqueue(&queue, command_type, command, prerequisites, !result.is_null())? else {
            return Ok(());
        };
        if blocks {
            wait(std::slice::from_ref(&event))?;
        }
        if !result.is_null() {
            result.set(Handle::new(event));
        }
        Ok(())
    }
}

impl Reply for Enqueue {
    type Tail = (cl_uint, In<Handle<Event>>, Out<Handle<Event>>);
    type Returned = cl_int;

    #[inline]
    fn deliver(self, (count, list, event): Self::Tail) -> Result<cl_int> {
        let prerequisites = wait_list(&self.queue.context, count, list)?;
        self.after(prerequisites, event).map(|()| CL_SUCCESS)
    }

    fn refuse(code: cl_int, _: Self::Tail) -> cl_int {
        code
    }
}

fn check_flags(flags: cl_command_queue_properties) -> Result {
    let on_device = flags & !HOST_QUEUE_FLAGS;
    let is_valid = on_device == 0
        || (on_device & !CL_QUEUE_ON_DEVICE_DEFAULT == CL_QUEUE_ON_DEVICE
            && flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0);
    ensure!(is_valid, CL_INVALID_VALUE, "{flags:#x} is not a valid set of queue properties");
    ensure!(on_device == 0, CL_INVALID_QUEUE_PROPERTIES, "device-side queues are not offered");
    Ok(())
}

entry_points!(
    #[core("1.0")]
    fn clCreateCommandQueue(
        context: Handle<Context>,
        device: Handle<Device>,
        flags: cl_command_queue_properties,
    ) -> Result<Handle<Queue>> {
        let context = context.shared()?;
        let device = device_among(device, &context.devices)?;
        check_flags(flags)?;
        Ok(Handle::new(Queue::new(context, device, flags, Vec::new())))
    }

    #[core("2.0")]
    fn clCreateCommandQueueWithProperties(
        context: Handle<Context>,
        device: Handle<Device>,
        properties: In<cl_queue_properties>,
    ) -> Result<Handle<Queue>> {
        let context = context.shared()?;
        let device = device_among(device, &context.devices)?;
        let properties = properties.properties(invalid_value)?;
        let (mut flags, mut has_size) = (0, false);
        for (name, value) in properties.pairs() {
            match cl_uint::try_from(name) {
                Ok(CL_QUEUE_PROPERTIES) => flags = value,
                Ok(CL_QUEUE_SIZE) => has_size = true,
                _ => bail!(CL_INVALID_VALUE, "unknown queue property {name:#x}"),
            }
        }
        check_flags(flags)?;
        ensure!(!has_size, CL_INVALID_VALUE, "only a device-side queue has a size");
        Ok(Handle::new(Queue::new(context, device, flags, properties.to_vec())))
    }

    #[core("1.0")]
    fn clRetainCommandQueue(queue: Handle<Queue>) -> Result<()> {
        queue.retain()
    }

    #[core("1.0")]
    fn clReleaseCommandQueue(queue: Handle<Queue>) -> Result<()> {
        queue.release()
    }

    #[core("1.0")]
    fn clGetCommandQueueInfo(queue: Handle<Queue>, query: cl_command_queue_info) -> Result<Info> {
        let queue = queue.get()?;
        Ok(match query {
            CL_QUEUE_CONTEXT => Handle::of(&queue.context).into(),
            CL_QUEUE_DEVICE => Handle::of(&queue.device).into(),
            CL_QUEUE_REFERENCE_COUNT => reference_count(&queue).into(),
            CL_QUEUE_PROPERTIES => queue.flags.into(),
            CL_QUEUE_PROPERTIES_ARRAY => Info::list(&queue.properties),
            CL_QUEUE_DEVICE_DEFAULT => Handle::<Queue>::NULL.into(),
            CL_QUEUE_SIZE => bail!(CL_INVALID_COMMAND_QUEUE, "only a device-side queue has a size"),
            _ => return Err(unknown(query)),
        })
    }

    #[core("1.0")]
    fn clSetCommandQueueProperty(
        queue: Handle<Queue>,
        _flags: cl_command_queue_properties,
        _enable: cl_bool,
        _old: Out<cl_command_queue_properties>,
    ) -> Result<()> {
        queue.get()?;
        bail!(CL_INVALID_OPERATION, "since OpenCL 1.1 a queue's properties are fixed");
    }

    #[core("2.1")]
    fn clSetDefaultDeviceCommandQueue(
        context: Handle<Context>,
        device: Handle<Device>,
        _queue: Handle<Queue>,
    ) -> Result<()> {
        device_among(device, &context.get()?.devices)?;
        bail!(CL_INVALID_OPERATION, "device-side queues are not offered");
    }

    // Commands start as soon as they may.
    #[core("1.0")]
    fn clFlush(queue: Handle<Queue>) -> Result<()> {
        queue.get().map(drop)
    }

    #[core("1.0")]
    fn clFinish(queue: Handle<Queue>) -> Result<()> {
        queue.get().map(|queue| queue.finish())
    }

    #[core("1.2")]
    fn clEnqueueMarkerWithWaitList(queue: Handle<Queue>) -> Result<Enqueue> {
        Ok(Enqueue::nothing(queue.get()?, CL_COMMAND_MARKER))
    }

    #[core("1.2")]
    fn clEnqueueBarrierWithWaitList(queue: Handle<Queue>) -> Result<Enqueue> {
        Ok(Enqueue::nothing(queue.get()?, CL_COMMAND_BARRIER))
    }

    #[core("1.0")]
    fn clEnqueueMarker(queue: Handle<Queue>, event: Out<Handle<Event>>) -> Result<()> {
        let queue = queue.get()?;
        ensure!(!event.is_null(), CL_INVALID_VALUE, "the pointer for the event is null");
        Enqueue::nothing(queue, CL_COMMAND_MARKER).after(Events::new(), event)
    }

    #[core("1.0")]
    fn clEnqueueBarrier(queue: Handle<Queue>) -> Result<()> {
        Enqueue::nothing(queue.get()?, CL_COMMAND_BARRIER).after(Events::new(), Out::NULL)
    }

    #[core("1.0")]
    fn clEnqueueWaitForEvents(queue: Handle<Queue>, count: cl_uint, list: In<Handle<Event>>) -> Result<()> {
        let queue = queue.get()?;
        let events = event_list(Some(&queue.context), count, list)?;
        Enqueue::nothing(queue, CL_COMMAND_BARRIER).after(events, Out::NULL)
    }
);
