// A group that fits in one sub-group may share local memory with no barrier, as DBCSR's kernels do.

//! skip checked: this is a race by the specification, and is reported

//! run reversed global=12 local=4
//!   int[12] 0..12 -> 3 2 1 0 7 6 5 4 11 10 9 8
__attribute__((reqd_work_group_size(4, 1, 1))) kernel void reversed(global int *data) {
    local int room[4];
    room[get_local_id(0)] = data[get_global_id(0)];
    data[get_global_id(0)] = room[3 - get_local_id(0)];
}

// The room is filled again in each round, and fewer work-items fill it than read it.
//! run rounds global=26 local=13
//!   double[26] -> 105*13 330*13
//!   double[30] 0..30
//!   int 3
__attribute__((reqd_work_group_size(13, 1, 1))) kernel void rounds(global double *out, global const double *in, int count) {
    local double room[5];
    double sum = 0;
    for (int round = 0; round < count; round++) {
        if (get_local_id(0) < 5) room[get_local_id(0)] = in[(get_group_id(0) * count + round) * 5 + get_local_id(0)];
        for (int at = 0; at < 5; at++) sum += room[at];
    }
    out[get_global_id(0)] = sum;
}
