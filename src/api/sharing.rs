//! Sharing with OpenGL is not offered. `libOpenCL.so.1` exports these, so programs that never call them may
//! still import them.

use opencl_sys::{cl_int, cl_uint};

use super::entry::entry_points;
use super::handle::Handle;
use super::info::Info;
use super::pointer::{In, Out};
use super::queue::Enqueue;
use crate::runtime::{Context, Memory, Queue, Result, bail};

fn no_gl<T>() -> Result<T> {
    bail!(CL_INVALID_CONTEXT, "the context was not made from an OpenGL context: sharing is not offered");
}

entry_points!(
    #[core("1.0")]
    fn clCreateFromGLBuffer(_context: Handle<Context>, _flags: u64, _buffer: cl_uint) -> Result<Handle<Memory>> {
        no_gl()
    }

    #[core("1.0")]
    fn clCreateFromGLRenderbuffer(_context: Handle<Context>, _flags: u64, _buffer: cl_uint) -> Result<Handle<Memory>> {
        no_gl()
    }

    #[core("1.2")]
    fn clCreateFromGLTexture(
        _context: Handle<Context>,
        _flags: u64,
        _target: cl_uint,
        _level: cl_int,
        _texture: cl_uint,
    ) -> Result<Handle<Memory>> {
        no_gl()
    }

    #[core("1.0")]
    fn clCreateFromGLTexture2D(
        _context: Handle<Context>,
        _flags: u64,
        _target: cl_uint,
        _level: cl_int,
        _texture: cl_uint,
    ) -> Result<Handle<Memory>> {
        no_gl()
    }

    #[core("1.0")]
    fn clCreateFromGLTexture3D(
        _context: Handle<Context>,
        _flags: u64,
        _target: cl_uint,
        _level: cl_int,
        _texture: cl_uint,
    ) -> Result<Handle<Memory>> {
        no_gl()
    }

    #[core("1.0")]
    fn clGetGLObjectInfo(_memory: Handle<Memory>, _kind: Out<cl_uint>, _name: Out<cl_uint>) -> Result<()> {
        bail!(CL_INVALID_GL_OBJECT, "the memory object has no OpenGL object");
    }

    #[core("1.0")]
    fn clGetGLTextureInfo(_memory: Handle<Memory>, _query: cl_uint) -> Result<Info> {
        bail!(CL_INVALID_GL_OBJECT, "the memory object has no OpenGL texture");
    }

    #[core("1.0")]
    fn clEnqueueAcquireGLObjects(
        _queue: Handle<Queue>,
        _count: cl_uint,
        _objects: In<Handle<Memory>>,
    ) -> Result<Enqueue> {
        no_gl()
    }

    #[core("1.0")]
    fn clEnqueueReleaseGLObjects(
        _queue: Handle<Queue>,
        _count: cl_uint,
        _objects: In<Handle<Memory>>,
    ) -> Result<Enqueue> {
        no_gl()
    }
);
