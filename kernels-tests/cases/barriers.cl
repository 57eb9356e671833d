// Barriers in loops, branches and callees, with values that live across them.

//! run tree_sum global=256 local=64
//!   int[4] -> 2016 6112 10208 14304
//!   int[256] 0..256
//!   local 256
//! run tree_sum global=3 local=1
//!   int[3] -> 5 6 7
//!   int[3] 5 6 7
//!   local 4
kernel void tree_sum(global int *out, global const int *in, local int *part) {
    size_t l = get_local_id(0);
    part[l] = in[get_global_id(0)];
    for (size_t reach = get_local_size(0) / 2; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l < reach) part[l] += part[l + reach];
    }
    if (l == 0) out[get_group_id(0)] = part[0];
}

int from_neighbour(local int *room, int value, int distance) {
    size_t l = get_local_id(0);
    room[l] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    value = room[(l + distance) % get_local_size(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    return value;
}

// Groups take different branches, and go round different numbers of times.
//! run in_branches global=148 local=37
//!   int[148] -> crc32 995bf924
//! run in_branches global=12 local=3
//!   int[12] -> crc32 8f54a680
kernel void in_branches(global int *out) {
    local int room[37];
    int group = get_group_id(0), value = get_global_id(0), kept = value * value;
    if (group & 1) {
        value = from_neighbour(room, value, 1);
    } else if (group == 2) {
        out[get_global_id(0)] = from_neighbour(room, kept, 2);
        return;
    }
    for (int round = 0; round < 5; round++) {
        if (round == group) continue;
        for (int inner = 0; inner < round; inner++) value += from_neighbour(room, value, inner) & 15;
        if (round > group + 1) break;
        if (value & 1) kept++;
    }
    out[get_global_id(0)] = value * 1000 + kept;
}

// The loop ends when the whole group agrees that it should.
//! run until_sorted global=46 local=23
//!   int[46] random below 1000 -> crc32 5a9a0a08
kernel void until_sorted(global int *data) {
    local int moved;
    int l = get_local_id(0), size = get_local_size(0), again;
    global int *row = data + get_group_id(0) * size;
    do {
        if (l == 0) moved = 0;
        for (int parity = 0; parity < 2; parity++) {
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
            if (l % 2 == parity && l + 1 < size && row[l] > row[l + 1]) {
                int kept = row[l];
                row[l] = row[l + 1], row[l + 1] = kept, moved = 1;
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        again = moved;
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (again);
}

// What was loaded before a barrier must not be loaded again after it.
//! run reversed_in_place global=20 local=20
//!   int[20] 0..20 -> 119 1118 117 1116 115 1114 113 1112 111 1110 109 1108 107 1106 105 1104 103 1102 101 1100
kernel void reversed_in_place(global int *data) {
    int l = get_local_id(0), mine = data[l], first = data[0];
    bool is_odd = mine & 1;
    barrier(CLK_GLOBAL_MEM_FENCE);
    data[19 - l] = mine + 100;
    barrier(CLK_GLOBAL_MEM_FENCE);
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (is_odd) data[l] += first + 1000;
}

//! run transposed global=10,15 local=5,5
//!   float[150] -> crc32 bbc5e072
//!   float[150] 0..150
kernel void transposed(global float *out, global const float *in) {
    local float tile[5][6];
    size_t x = get_local_id(0), y = get_local_id(1);
    tile[y][x] = in[get_global_id(1) * 10 + get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(get_group_id(0) * 5 + y) * 15 + get_group_id(1) * 5 + x] = tile[x][y];
}

//! run scan_in_three_dimensions global=6,4,6 local=3,2,3
//!   long[144] -> crc32 7a15e9c6
//!   local 18
//!   local 288
kernel void scan_in_three_dimensions(global long *out, local char *flags, local long2 *sums) {
    size_t l = (get_local_id(2) * 2 + get_local_id(1)) * 3 + get_local_id(0);
    size_t at = (get_global_id(2) * 4 + get_global_id(1)) * 6 + get_global_id(0);
    flags[l] = at % 3, sums[l] = (long2)(at, 1);
    for (size_t distance = 1; distance < 18; distance *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        long2 left = l >= distance ? sums[l - distance] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[l] += left;
    }
    out[at] = sums[l].x * 100 + sums[l].y * flags[17 - l];
}

//! run copied global=26 local=13
//!   int[80] -> crc32 5702df87
//!   int[160] 0..160
kernel void copied(global int *out, global const int *in) {
    local int room[40];
    event_t event = async_work_group_strided_copy(room, in + get_group_id(0), 40, 4, 0);
    wait_group_events(1, &event);
    room[3 * get_local_id(0)] *= -1;
    barrier(CLK_LOCAL_MEM_FENCE);
    event = async_work_group_copy(out + 40 * get_group_id(0), room, 40, 0);
    wait_group_events(1, &event);
}
