//! The programs that the driver exists for. SYCL, MPI and perf run for real, under `kernels-tests/run --clients`.
//! For Julia and DBCSR, tests of our own make the same calls with the same kinds of kernel.

mod dbcsr;
mod julia;
mod mpi;
mod perf;
mod sycl;
