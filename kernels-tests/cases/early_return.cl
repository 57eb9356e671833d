// A work-item that returns before a barrier must not hang its group. The specification leaves this undefined,
// but Julia's bounds checks do it.

//! skip checked: a return before a barrier is against the rules, and is reported
//! run some_return global=40 local=20
//!   int[40] -> 1..21 21 22 23 24 25 26 0*14
//!   int 26
kernel void some_return(global int *out, int count) {
    local int room[20];
    int i = get_global_id(0), l = get_local_id(0);
    if (i >= count) return;
    room[l] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = room[0] + l + 1;
}
