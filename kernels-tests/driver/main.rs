//! Tests that reach the driver through the ICD loader. They share one binary, since linking is slow.

#[path = "../harness/mod.rs"]
mod harness;
