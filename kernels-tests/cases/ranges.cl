// What work-items are told of their place, in launches of every shape.

kernel void place(global uint *out) {
    size_t at = 0;
    uint hash = get_work_dim();
    for (int d = 2; d >= 0; d--) {
        at = at * get_global_size(d) + get_global_id(d) - get_global_offset(d);
        hash = hash * 31 + get_global_id(d);
        hash = hash * 31 + get_local_id(d);
        hash = hash * 31 + get_group_id(d);
        hash = hash * 31 + get_local_size(d);
        hash = hash * 31 + get_num_groups(d);
        hash = hash * 31 + (get_global_id(d) >> 32);
    }
    out[at] += hash;
}

//! run place global=1 local=1
//!   uint[1] -> crc32 1a55bf8c
//! run place global=35 local=7
//!   uint[35] -> crc32 811d1a83
//! run place global=626 local=313 offset=5
//!   uint[626] -> crc32 1602d227
//! run place global=2000 local=2000
//!   uint[2000] -> crc32 5a5f3ffe
//! run place global=64 local=16 offset=4294967290
//!   uint[64] -> crc32 82f36eb8
//! run place global=6,10 local=1,5
//!   uint[60] -> crc32 45683282
//! run place global=34,9 local=17,3 offset=3,100
//!   uint[306] -> crc32 b24eb61b
//! run place global=32,32 local=16,16
//!   uint[1024] -> crc32 5d098214
//! run place global=4,6,10 local=2,3,5 offset=1,2,3
//!   uint[240] -> crc32 dcf894e3
//! run place global=1,1,40 local=1,1,20
//!   uint[40] -> crc32 171f9b11
//! run place global=24,8,4 local=8,4,2 offset=0,7,0
//!   uint[768] -> crc32 0bff75db

// With no local size, each work-item still runs once.
//! run once global=1009 offset=11
//!   int[1009] -> 1*1009
//! run once global=13,7,11 offset=1,0,5
//!   int[1001] -> 1*1001
//! run once global=1,100003
//!   int[100003] -> 1*100003
kernel void once(global int *out) {
    size_t x = get_global_id(0) - get_global_offset(0), z = get_global_id(2) - get_global_offset(2);
    out[(z * get_global_size(1) + get_global_id(1)) * get_global_size(0) + x] += 1;
}

//! run required global=12,2 local=6,2
//!   int[24] -> 0..24
__attribute__((reqd_work_group_size(6, 2, 1))) kernel void required(global int *out) {
    size_t at = get_local_id(1) * 12 + get_group_id(0) * get_local_size(0) + get_local_id(0);
    out[at] = at;
}
