//! Pipes. Only kernels can read or write one.

use opencl_sys::*;

use super::entry::entry_points;
use super::handle::Handle;
use super::info::{Info, unknown};
use super::pointer::In;
use crate::runtime::{Context, Memory, Result, Shape, bail, ensure};

pub const MAX_PACKET_BYTES: cl_uint = 1 << 16;

entry_points!(
    #[core("2.0")]
    fn clCreatePipe(
        context: Handle<Context>,
        flags: cl_mem_flags,
        packet_size: cl_uint,
        capacity: cl_uint,
        properties: In<cl_pipe_properties>,
    ) -> Result<Handle<Memory>> {
        const ALLOWED: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_HOST_NO_ACCESS;
        let context = context.get()?;
        ensure!(flags & !ALLOWED == 0, CL_INVALID_VALUE, "a pipe cannot have flags {flags:#x}");
        ensure!(properties.read().unwrap_or(0) == 0, CL_INVALID_VALUE, "pipes have no properties");
        let fits = (1..=MAX_PACKET_BYTES).contains(&packet_size) && capacity > 0;
        ensure!(fits, CL_INVALID_PIPE_SIZE, "a pipe holds at least one packet, of 1 to {MAX_PACKET_BYTES} bytes");
        let properties = properties.cast().terminated(2).to_vec();
        Memory::pipe(&context, if flags == 0 { ALLOWED } else { flags }, properties, packet_size, capacity)
            .map(Handle::new)
    }

    #[core("2.0")]
    fn clGetPipeInfo(pipe: Handle<Memory>, query: cl_pipe_info) -> Result<Info> {
        let pipe = pipe.get()?;
        let Shape::Pipe { packet_size, capacity } = pipe.shape else {
            bail!(CL_INVALID_MEM_OBJECT, "the memory object is not a pipe");
        };
        Ok(match query {
            CL_PIPE_PACKET_SIZE => packet_size.into(),
            CL_PIPE_MAX_PACKETS => capacity.into(),
            CL_PIPE_PROPERTIES => Info::list(&pipe.properties),
            _ => return Err(unknown(query)),
        })
    }
);
