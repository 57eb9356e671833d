// Generic pointers, program-scope variables and C11 atomics.

//! options -cl-std=CL3.0

void add(int *to, int amount) { *to += amount; }

int which(int *pointer) { return (to_global(pointer) != 0) + 2 * (to_local(pointer) != 0) + 4 * (to_private(pointer) != 0); }

//! run any_space global=18 local=18
//!   int[18] -> 1000001 2000200 4030000 1000004 2000500 4060000 1000007 2000800 4090000
//!   | 1000010 2001100 4120000 1000013 2001400 4150000 1000016 2001700 4180000
kernel void any_space(global int *out) {
    local int shared[18];
    int i = get_global_id(0), own = 0;
    shared[i] = 0;
    int *pointer = i % 3 == 0 ? (int *)(out + i) : i % 3 == 1 ? (int *)(shared + i) : (int *)&own;
    add(pointer, i + 1);
    out[i] += 100 * shared[i] + 10000 * own + 1000000 * which(pointer);
}

global int counts[4] = {10, 20};
global int *global third = &counts[2];

// The second launch sees what the first left.
//! run remembered global=1
//!   int[2] -> 11 5
//! run remembered global=1
//!   int[2] -> 12 10
kernel void remembered(global int *out) {
    *third += 5;
    out[0] = ++counts[0], out[1] = counts[2];
}

//! run ordered global=256 local=32
//!   int[4] -> 32640 512 255 7
kernel void ordered(global atomic_int *cells) {
    int i = get_global_id(0), seen = atomic_load_explicit(cells + 1, memory_order_relaxed);
    atomic_fetch_add_explicit(cells, i, memory_order_acq_rel, memory_scope_device);
    while (!atomic_compare_exchange_weak(cells + 1, &seen, seen + 2)) {}
    atomic_fetch_max(cells + 2, i);
    atomic_store_explicit(cells + 3, 7, memory_order_release);
}

//! run collectives global=111 local=37
//!   int[555] -> crc32 19aead5e
//!   int[111] random below 100
//! run collectives global=2 local=1
//!   int[10] -> crc32 908e034c
//!   int[2] 4 99
kernel void collectives(global int *out, global const int *in) {
    int value = in[get_global_id(0)];
    global int *o = out + 5 * get_global_id(0);
    o[0] = work_group_reduce_add(value) + work_group_reduce_max((float)value);
    o[1] = work_group_scan_inclusive_add((long)value);
    o[2] = work_group_scan_exclusive_min((uint)value);
    o[3] = work_group_broadcast(value, get_local_size(0) - 1);
    o[4] = (work_group_any(value > 97) != 0) + 2 * (work_group_all(value > 2) != 0);
}
