//! Tests that reach the driver through the ICD loader. They share one binary, since linking is slow.

mod api;
mod checking;
mod clients;
mod command;
#[path = "../faults/mod.rs"]
mod faults;
#[path = "../harness/mod.rs"]
mod harness;

mod builtins;
mod limits;
mod spirv;
