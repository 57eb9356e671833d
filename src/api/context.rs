//! Contexts.

use std::ffi::{c_char, c_void};

use opencl_sys::*;

use super::device::device_of_type;
use super::entry::entry_points;
use super::handle::{Destructor, Handle, handles, reference_count};
use super::info::{Info, unknown};
use super::platform::Platform;
use super::pointer::{In, UserData, invalid_property};
use crate::runtime::{Context, Device, Notify, Result, Shared, bail, ensure};

type Callback = Option<extern "C" fn(*const c_char, *const c_void, usize, UserData)>;

fn checked(properties: In<cl_context_properties>) -> Result<Vec<cl_context_properties>> {
    let properties = properties.properties(invalid_property)?;
    for (name, value) in properties.pairs() {
        match name {
            CL_CONTEXT_PLATFORM => _ = Handle::<Platform>::from_address(value as usize).get()?,
            CL_CONTEXT_INTEROP_USER_SYNC => {
                ensure!(matches!(value, 0 | 1), CL_INVALID_PROPERTY, "{value} is not a bool")
            }
            _ => bail!(CL_INVALID_PROPERTY, "unknown context property {name:#x}"),
        }
    }
    Ok(properties.to_vec())
}

fn notify(callback: Callback, data: UserData) -> Result<Option<Notify>> {
    data.check(&callback)?;
    Ok(callback.map(|callback| -> Notify {
        Box::new(move |message| callback(format!("{message}\0").as_ptr().cast(), std::ptr::null(), 0, data))
    }))
}

entry_points!(
    #[core("1.0")]
    fn clCreateContext(
        properties: In<cl_context_properties>,
        count: cl_uint,
        list: In<Handle<Device>>,
        callback: Callback,
        data: UserData,
    ) -> Result<Handle<Context>> {
        let (properties, notify) = (checked(properties)?, notify(callback, data)?);
        let mut devices = Vec::new();
        for handle in list.required(count as usize, "the devices")? {
            let device = handle.shared()?;
            if !devices.iter().any(|earlier| Shared::ptr_eq(earlier, &device)) {
                devices.push(device);
            }
        }
        Ok(Handle::new(Context::new(devices, properties, notify)))
    }

    #[core("1.0")]
    fn clCreateContextFromType(
        properties: In<cl_context_properties>,
        types: cl_device_type,
        callback: Callback,
        data: UserData,
    ) -> Result<Handle<Context>> {
        let (properties, notify) = (checked(properties)?, notify(callback, data)?);
        Ok(Handle::new(Context::new(vec![device_of_type(types)?.shared()?], properties, notify)))
    }

    #[core("1.0")]
    fn clRetainContext(context: Handle<Context>) -> Result<()> {
        context.retain()
    }

    #[core("1.0")]
    fn clReleaseContext(context: Handle<Context>) -> Result<()> {
        context.release()
    }

    #[core("1.0")]
    fn clGetContextInfo(context: Handle<Context>, query: cl_context_info) -> Result<Info> {
        let context = context.get()?;
        Ok(match query {
            CL_CONTEXT_REFERENCE_COUNT => reference_count(&context).into(),
            CL_CONTEXT_NUM_DEVICES => (context.devices.len() as cl_uint).into(),
            CL_CONTEXT_DEVICES => Info::list(&handles(&context.devices)),
            CL_CONTEXT_PROPERTIES => Info::list(&context.properties),
            _ => return Err(unknown(query)),
        })
    }

    #[core("3.0")]
    fn clSetContextDestructorCallback(
        context: Handle<Context>,
        callback: Destructor<Context>,
        data: UserData,
    ) -> Result<()> {
        context.on_destruction(callback, data)
    }
);
