// Private memory that cannot become registers, and tables in constant memory.

//! run sorted global=35
//!   int[420] random below 100 -> crc32 7f5b8f71
kernel void sorted(global int *rows) {
    global int *row = rows + 12 * get_global_id(0);
    int kept[12];
    for (int i = 0; i < 12; i++) {
        int at = i;
        for (; at > 0 && kept[at - 1] > row[i]; at--) kept[at] = kept[at - 1];
        kept[at] = row[i];
    }
    for (int i = 0; i < 12; i++) row[i] = kept[i];
}

//! run counted global=40 local=20
//!   int[40] -> crc32 5b503158
//!   uchar[2000] random
kernel void counted(global int *out, global const uchar *bytes) {
    size_t i = get_global_id(0);
    ushort counts[16][16] = {{0}};
    for (int k = 0; k < 50; k++) counts[bytes[50 * i + k] >> 4][bytes[50 * i + k] & 15] += k;
    barrier(CLK_LOCAL_MEM_FENCE);
    int sum = 0;
    for (int k = 0; k < 256; k++) sum += counts[k % 16][k / 16] * k;
    out[i] = sum;
}

void swap(int *a, int *b) {
    int kept = *a;
    *a = *b, *b = kept;
}

//! run pointed_to global=9
//!   int[9] -> 127 613 325 613 127 532 325 532 127
kernel void pointed_to(global int *out) {
    int i = get_global_id(0), x = 1, y = 2, z = 3;
    int *places[3] = {&x, &y, &z};
    swap(places[i % 3], places[i / 3]);
    *(i & 1 ? &x : &z) += 4;
    out[i] = 100 * x + 10 * y + z;
}

constant short primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
constant struct {
    char letter;
    float weights[2];
} rows[3] = {{'a', {1, 2}}, {'b', {3}}, {'c', {5, 6}}};

//! run tables global=12
//!   int[12] -> 1225 1216 1247 2218 2257 2295 3235 3212 3235 4221 4234 4248
//!   int[4] 1000 2000 3000 4000
kernel void tables(global int *out, constant int *given) {
    int i = get_global_id(0), own[5] = {9, 8, 7, 6, 5};
    own[i % 5] += i;
    out[i] = primes[i & 7] * rows[i % 3].weights[i & 1] + rows[i % 3].letter + given[i / 3] + own[2] + "word"[i & 3];
}

// More than a thread's stack could hold for a whole group.
//! run large global=64 local=64
//!   uint[64] -> crc32 968124a1
//!   uint 16001
kernel void large(global uint *out, uint count) {
    uint i = get_global_id(0), room[16384];
    for (uint k = 0; k < count; k++) room[k] = k * i;
    out[i] = room[(i * 251) % count] + room[count - 1];
}
