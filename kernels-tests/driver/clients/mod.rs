//! The programs that the driver exists for. SYCL and MPI run for real, under `kernels-tests/run --clients`.
//! For Julia and DBCSR, tests of our own make the same calls with the same kinds of kernel.

mod dbcsr;
mod julia;
mod mpi;
mod sycl;
