// Sub-groups of each size, whole and partial.

//! options -cl-std=CL3.0

#define SIZED(N)                                                                                    \
    __attribute__((intel_reqd_sub_group_size(N)))                                                   \
    kernel void of_##N(global int *out, global const int *in) {                                     \
        int value = in[get_global_id(0)];                                                           \
        uint lane = get_sub_group_local_id(), size = get_sub_group_size();                          \
        global int *o = out + 8 * get_global_id(0);                                                 \
        o[0] = lane + 100 * size + 10000 * get_sub_group_id() + 1000000 * get_num_sub_groups();     \
        o[1] = sub_group_reduce_add(value) + sub_group_reduce_min((double)value);                   \
        o[2] = sub_group_scan_inclusive_add((long)value);                                           \
        o[3] = sub_group_scan_exclusive_max(value);                                                 \
        o[4] = sub_group_broadcast(value, size - 1);                                                \
        o[5] = (sub_group_any(value > 95) != 0) + 2 * (sub_group_all(value > 4) != 0);              \
        o[6] = sub_group_shuffle(value, (lane * 3 + 1) % size);                                     \
        for (uint round = 0; round <= get_sub_group_id(); round++) value += sub_group_reduce_max(value); \
        o[7] = value;                                                                               \
    }

SIZED(8)
SIZED(16)
SIZED(32)

//! run of_8 global=128 local=64
//!   int[1024] -> crc32 1218e653
//!   int[128] random below 100
//! run of_8 global=74 local=37
//!   int[592] -> crc32 58a35b1e
//!   int[74] random below 100
//! run of_16 global=128 local=64
//!   int[1024] -> crc32 eb378f1d
//!   int[128] random below 100
//! run of_16 global=74 local=37
//!   int[592] -> crc32 ca2e0a74
//!   int[74] random below 100
//! run of_32 global=128 local=64
//!   int[1024] -> crc32 2707df34
//!   int[128] random below 100
//! run of_32 global=74 local=37
//!   int[592] -> crc32 6b95d707
//!   int[74] random below 100

// Only the work-items that take a branch take part.
//! run in_branches global=32 local=32
//!   int[32] -> crc32 83ebb096
__attribute__((intel_reqd_sub_group_size(16))) kernel void in_branches(global int *out) {
    int i = get_global_id(0);
    if (i % 3 == 1) out[i] = sub_group_ballot(i & 1).x + 65536 * (sub_group_elect() != 0);
    else out[i] = sub_group_non_uniform_scan_inclusive_add(i) + 1000 * sub_group_broadcast_first(i);
}

//! run through_memory global=48 local=48
//!   int[48] -> crc32 1eae9dbe
__attribute__((intel_reqd_sub_group_size(16))) kernel void through_memory(global int *out) {
    local int room[48];
    int l = get_local_id(0);
    room[l] = l * l;
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    out[l] = room[l ^ 15];
}

// Only the first tile needs the sum, so the version for the others holds no sub-group operation.
//! run sum_at_the_edge global=64 local=64
//!   int[65] -> 0..64 136
//!   int[64] 0..64
__attribute__((intel_reqd_sub_group_size(16)))
kernel void sum_at_the_edge(global int *out, global const int *in) {
    int x = get_global_id(0), sum = sub_group_reduce_add(in[x] + 1);
    out[x] = in[x];
    if (x < 1) out[64] = sum;
}
