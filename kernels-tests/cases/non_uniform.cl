// Groups at the edge of a range that the local size does not divide.

//! options -cl-std=CL2.0

//! run sizes global=10 local=4
//!   int[10] -> 443*8 243*2
//! run sizes global=3 local=16 offset=7
//!   int[3] -> 461*3
kernel void sizes(global int *out) {
    out[get_global_linear_id()] = 100 * get_local_size(0) + 10 * get_enqueued_local_size(0) + get_num_groups(0);
}

//! run reversed global=37 local=16
//!   int[37] -> crc32 c5633bf1
//! run reversed global=21,7 local=8,3 offset=2,1
//!   int[147] -> crc32 5d17ae99
//! run reversed global=5,5,5 local=4,3,2
//!   int[125] -> crc32 7e99a35d
kernel void reversed(global int *out) {
    local int room[24];
    size_t count = get_local_size(0) * get_local_size(1) * get_local_size(2);
    room[get_local_linear_id()] = get_global_linear_id();
    work_group_barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_linear_id()] += room[count - 1 - get_local_linear_id()] + 1000 * work_group_reduce_add(1);
}
