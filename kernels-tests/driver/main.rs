//! Tests that reach the driver through the ICD loader. They share one binary, since linking is slow.

mod api;
#[path = "../harness/mod.rs"]
mod harness;
