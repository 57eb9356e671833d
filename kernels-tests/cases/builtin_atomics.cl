//! options -cl-std=CL3.0
//! run legacy global=100 local=20
//!   int[8] 0 0 0 0 -1 0 0 7 -> 4950 -100 -99 99 -128 127 0 100
//!   ulong[2] 0 0 -> 21260088115200 18446744073709551615
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
kernel void legacy(global int *p, global ulong *wide) {
    int i = get_global_id(0);
    atomic_add(p, i), atomic_dec(p + 1), atomic_min(p + 2, -i), atomic_max(p + 3, i);
    atomic_and(p + 4, ~i), atomic_or(p + 5, i), atomic_xor(p + 6, i), atomic_cmpxchg(p + 7, 7, 100);
    atom_add(wide, (ulong)i << 32), atom_max(wide + 1, -(ulong)i);
}

//! run exchanges global=100 local=20
//!   int[3] 0 0 0 -> 300 1 1
kernel void exchanges(global atomic_int *p) {
    int seen = atomic_load_explicit(p, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(p, &seen, seen + 3)) {}
    if (!atomic_flag_test_and_set((global atomic_flag *)(p + 1))) atomic_fetch_add(p + 2, 1);
}

//! skip clang: clang declares the float atomics only for a target that lists them
//! run floats global=100 local=20
//!   float[3] 0 nan 5 -> -4950 0 99
//!   double[1] 0.5 -> 25.5
kernel void floats(global atomic_float *p, global atomic_double *wide) {
    float x = get_global_id(0);
    atomic_fetch_sub(p, x);
    atomic_fetch_min_explicit(p + 1, x, memory_order_relaxed, memory_scope_device);
    atomic_fetch_max(p + 2, x == 50 ? NAN : x);
    atomic_fetch_add(wide, 0.25);
}
