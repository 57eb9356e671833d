//! run vectors global=2
//!   short[13] 0..13 -> 0 3 2 1 6 5 4 7..13
kernel void vectors(global short *p) {
    size_t i = get_global_id(0);
    vstore3(vload3(i, p + 1).zyx, i, p + 1);
}

//! run copies global=8 local=4
//!   int[16] 0..16 -> 6 4 2 0 4..8 14 12 10 8 12..16
kernel void copies(global int *p) {
    local int evens[4], reversed[4];
    p += 8 * get_group_id(0);
    event_t event = async_work_group_strided_copy(evens, p, 4, 2, 0);
    wait_group_events(1, &event);
    reversed[get_local_id(0)] = evens[3 - get_local_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    event = async_work_group_copy(p, reversed, 4, 0);
    wait_group_events(1, &event);
}
