//! The C ABI: a file for each kind of object. An entry point checks its arguments and calls the runtime.
//!
//! Like any C library, this layer trusts that a pointer which is not null points to as much as the
//! specification says it does. The types in `handle` and `pointer` carry that trust, so that the entry
//! points themselves need little `unsafe`.

mod buffer;
mod command_buffer;
mod context;
mod device;
mod device_info;
mod dispatch;
mod entry;
mod event;
mod handle;
mod icd;
mod image;
mod image_transfer;
mod info;
mod kernel;
mod kernel_info;
mod launch;
mod memory;
mod pipe;
mod platform;
mod pointer;
mod program;
mod queue;
mod sampler;
mod sharing;
mod svm;
mod transfer;
mod usm;
