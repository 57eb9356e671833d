//! Events, wait lists and profiling.

use opencl_sys::*;

use super::entry::entry_points;
use super::handle::{Handle, ensure_same_context, reference_count};
use super::info::{Info, unknown};
use super::pointer::{In, UserData, required};
use crate::runtime::{Context, Event, Events, Result, Shared, ensure, error, wait};

/// The events that a command is to wait for.
#[inline]
pub fn wait_list(context: &Shared<Context>, count: cl_uint, list: In<Handle<Event>>) -> Result<Events> {
    let invalid = |reason| error!(CL_INVALID_EVENT_WAIT_LIST, "{reason}");
    let mut events = Events::new();
    for handle in list.list(count).ok_or_else(|| invalid("the wait list must be null exactly if its count is zero"))? {
        let event = handle.shared().map_err(|_| invalid("the wait list holds something that is not an event"))?;
        ensure_same_context(&event, context)?;
        events.push(event);
    }
    Ok(events)
}

/// At least one event, all of one context: the given one, or else that of the first.
pub fn event_list(context: Option<&Shared<Context>>, count: cl_uint, list: In<Handle<Event>>) -> Result<Events> {
    let handles = list.required(count as usize, "the events")?;
    let events: Events = handles.iter().map(|handle| handle.shared()).collect::<Result<_>>()?;
    let context = context.unwrap_or(events[0].context());
    events.iter().try_for_each(|event| ensure_same_context(event, context))?;
    Ok(events)
}

type Callback = Option<extern "C" fn(Handle<Event>, cl_int, UserData)>;

entry_points!(
    #[core("1.0")]
    fn clWaitForEvents(count: cl_uint, list: In<Handle<Event>>) -> Result<()> {
        wait(&event_list(None, count, list)?)
    }

    #[core("1.0")]
    fn clRetainEvent(event: Handle<Event>) -> Result<()> {
        event.retain()
    }

    #[core("1.0")]
    fn clReleaseEvent(event: Handle<Event>) -> Result<()> {
        event.release()
    }

    #[core("1.0")]
    fn clGetEventInfo(event: Handle<Event>, query: cl_event_info) -> Result<Info> {
        let event = event.get()?;
        Ok(match query {
            CL_EVENT_COMMAND_EXECUTION_STATUS => event.status().into(),
            CL_EVENT_COMMAND_QUEUE => Handle::of_optional(event.queue()).into(),
            CL_EVENT_COMMAND_TYPE => event.command_type.into(),
            CL_EVENT_CONTEXT => Handle::of(event.context()).into(),
            CL_EVENT_REFERENCE_COUNT => reference_count(&event).into(),
            _ => return Err(unknown(query)),
        })
    }

    #[core("1.0")]
    fn clGetEventProfilingInfo(event: Handle<Event>, query: cl_profiling_info) -> Result<Info> {
        let event = event.get()?;
        let status = match query {
            CL_PROFILING_COMMAND_QUEUED => CL_QUEUED,
            CL_PROFILING_COMMAND_SUBMIT => CL_SUBMITTED,
            CL_PROFILING_COMMAND_START => CL_RUNNING,
            CL_PROFILING_COMMAND_END | CL_PROFILING_COMMAND_COMPLETE => CL_COMPLETE,
            _ => return Err(unknown(query)),
        };
        Ok(event.time_of(status)?.into())
    }

    #[core("1.1")]
    fn clCreateUserEvent(context: Handle<Context>) -> Result<Handle<Event>> {
        Ok(Handle::new(Event::user(context.shared()?)))
    }

    #[core("1.1")]
    fn clSetUserEventStatus(event: Handle<Event>, status: cl_int) -> Result<()> {
        Event::set_user_status(&event.shared()?, status)
    }

    #[core("1.1")]
    fn clSetEventCallback(event: Handle<Event>, status: cl_int, callback: Callback, data: UserData) -> Result<()> {
        let (kept, callback) = (event.shared()?, required(callback)?);
        let is_valid = matches!(status, CL_SUBMITTED | CL_RUNNING | CL_COMPLETE);
        ensure!(is_valid, CL_INVALID_VALUE, "status {status} can have no callback");
        event.get()?.on_status(status, Box::new(move |status| callback(Handle::of(&kept), status, data)));
        Ok(())
    }
);
