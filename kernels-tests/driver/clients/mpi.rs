//! The MPI example, under Open MPI.

use crate::harness::{command, output, scratch_file, test_file};

#[test]
#[ignore = "needs Open MPI: kernels-tests/run --clients"]
fn two_ranks_share_a_plate_and_keep_to_their_own_processors() {
    let program = scratch_file("mpi_heat");
    let mut compile = command("mpicc");
    output(
        compile
            .args(["-O2", "-Wall", "-Werror"])
            .arg(test_file("../examples/mpi_heat.c"))
            .arg("-lOpenCL")
            .arg("-o")
            .arg(&program),
    );
    let options = "-np 2 --bind-to hwthread:overload-allowed --oversubscribe --allow-run-as-root --mca btl self,vader";
    let printed = output(
        command("mpirun").args(options.split(' ')).arg(program).args(["201", "30"]).env_remove("CRANECL_THREADS"),
    );
    for expected in ["rank 0: CraneCL, threads: 1, rows: 100,", "rank 1: CraneCL, threads: 1, rows: 101,", "ok\n"] {
        assert!(printed.contains(expected), "{printed}");
    }
}
