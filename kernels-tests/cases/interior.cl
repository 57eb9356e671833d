// Comparisons of ids that most tiles of a group agree on.

//! options -cl-std=CL2.0

// A float that such a comparison chooses.
//! run chosen_float global=64 local=64
//!   float[64] 2*64 -> 2*3 3*61
//!   int 3
kernel void chosen_float(global float *p, int first) {
    int x = get_global_id(0);
    float value = p[x];
    p[x] = x < first ? value : value + 1;
}

// Only the last work-item uses its sub-group's sum, and it is in no interior tile.
//! run sum_of_ones global=8,2 local=8,2
//!   int[1] -> 16
kernel void sum_of_ones(global int *p) {
    int sum = work_group_reduce_add(1);
    if (get_local_linear_id() == 0) *p = sum;
}
