// Atomics that end a work-item may be put off, but not past anything that could see them.

//! run totals global=4096 local=64
//!   long[2] 5 0 -> 8386565 64
kernel void totals(global long *out) {
    atom_add(out, (long)get_global_id(0));
    if (get_local_id(0) == 0) atom_inc(out + 1);
}

//! run read_afterwards global=64 local=64
//!   int[65] -> 64*65
kernel void read_afterwards(global int *p) {
    atomic_inc(p);
    barrier(CLK_GLOBAL_MEM_FENCE);
    p[1 + get_local_id(0)] = *p;
}

// The load stands before the atomic, but follows it on the next trip.
//! run read_on_the_next_trip global=1 local=1
//!   int[1] 1 -> 1024
//!   int[1] 10
kernel void read_on_the_next_trip(global int *p, constant int *trips) {
    for (int i = 0; i < *trips; i++) atomic_add(p, *p);
}

//! run operations_take_turns global=1 local=1
//!   int[1] -> 8
//!   int[1] 4
kernel void operations_take_turns(global int *p, constant int *trips) {
    for (int i = 0; i < *trips; i++) {
        atomic_add(p, 1);
        atomic_max(p, 5);
    }
}

// No work-item reaches the atomic, so its address may be anything.
//! run never_made global=64 local=16
//!   int[64] 0..64
//!   long 1099511627776
kernel void never_made(global int *p, long far) {
    if (p[get_global_id(0)] < 0) atomic_inc(p + far);
}

//! run extremes global=256 local=32
//!   int[4] 1000 1000 -5 -5 -> 0 1 254 255
kernel void extremes(global int *p) {
    int i = get_global_id(0);
    atomic_min(p + i % 2, i);
    atomic_max(p + 2 + i % 2, i);
}
