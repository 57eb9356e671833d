// Loops that wait for another work-item, which may be a lane of the same vector.

//! run lock_then_work global=200 local=20
//!   int[2] -> 0 19900
kernel void lock_then_work(volatile global int *cells) {
    while (atomic_cmpxchg(cells, 0, 1) != 0) {}
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    cells[1] += get_global_id(0);
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    atomic_xchg(cells, 0);
}

//! run work_inside_loop global=200 local=50
//!   int[4] -> 0 0 9900 10000
kernel void work_inside_loop(volatile global int *cells) {
    int i = get_global_id(0);
    for (bool done = false; !done;) {
        if (atomic_xchg(cells + i % 2, 1) == 0) {
            cells[2 + i % 2] += i;
            mem_fence(CLK_GLOBAL_MEM_FENCE);
            atomic_xchg(cells + i % 2, 0);
            done = true;
        }
    }
}

// The few that lock are at an edge of the group, and the rest would run best in vectors.
//! run lock_at_an_edge global=64 local=64
//!   int[2] -> 0 10
//!   int[64] -> 0..192:3
kernel void lock_at_an_edge(volatile global int *cells, global int *out) {
    int i = get_local_id(0);
    if (i < 5) {
        while (atomic_xchg(cells, 1) == 1) {}
        cells[1] += i;
        atomic_xchg(cells, 0);
    }
    out[i] = 3 * i;
}

//! run local_lock global=66 local=33
//!   int[2] -> 528 528
kernel void local_lock(global int *out) {
    volatile local int lock, sum;
    if (get_local_id(0) == 0) lock = sum = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    while (atomic_cmpxchg(&lock, 0, 1) != 0) {}
    sum += get_local_id(0);
    atomic_xchg(&lock, 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_group_id(0)] = sum;
}

// Each group waits for the one that took the ticket before it, as single-pass scans do.
//! run chained_groups global=320 local=16
//!   int[21] 1 0*20 -> 1..22
//!   int[1] -> 20
kernel void chained_groups(volatile global int *totals, global int *next) {
    if (get_local_id(0) != 0) return;
    int ticket = atomic_inc(next), before;
    while ((before = atomic_or(totals + ticket, 0)) == 0) {}
    atomic_xchg(totals + ticket + 1, before + 1);
}
