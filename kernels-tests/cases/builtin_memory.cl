//! run vectors global=2
//!   short[13] 0..13 -> 0 3 2 1 6 5 4 7..13
kernel void vectors(global short *p) {
    size_t i = get_global_id(0);
    vstore3(vload3(i, p + 1).zyx, i, p + 1);
}

// 1 + 2^-11 lies halfway between two halves. An aligned vector of three takes the room of four.
//! run halves global=1
//!   float[4] 1.00048828125 -70000 0 0 -> 1.0009765625 -65504 0 1
//!   ushort[8] -> 0x3c00 0xfc00 0x3c00 0xfbff 0x3c01 0xfbff 0 0
kernel void halves(global float4 *p, global half *h) {
    vstore_half2((*p).xy, 0, h), vstore_half2_rtz((*p).xy, 1, h), vstorea_half3_rtp((*p).xyz, 1, h);
    *p = (float4)(vloada_half3(1, h), vload_half(2, h));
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
