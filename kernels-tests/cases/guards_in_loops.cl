// A guard around all of a kernel's stores, inside a loop.

//! options -cl-std=CL3.0

// The work-items that store nothing still count in the reduction.
//! run after_reduction global=16 local=16
//!   int[16] -> 4800*3 0*13
//!   int[300]
__attribute__((intel_reqd_sub_group_size(16)))
kernel void after_reduction(global int *out, global const int *in) {
    int x = get_global_id(0), count = sub_group_reduce_add(in[x] + 1);
    for (int i = 0; i < 300; i++) {
        count += in[i];
        if (x < 3) out[x] += count;
    }
}
