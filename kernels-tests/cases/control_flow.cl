// Branches and loops on which neighbouring work-items disagree.

//! run collatz global=50
//!   int[50] -> crc32 cf8b878e
kernel void collatz(global int *out) {
    int steps = 0;
    for (uint n = get_global_id(0) + 1; n != 1; steps++) n = n & 1 ? 3 * n + 1 : n / 2;
    out[get_global_id(0)] = steps;
}

//! run exits global=61
//!   int[61] -> crc32 356d8a4f
//!   int[64] random below 40
kernel void exits(global int *out, global const int *in) {
    int i = get_global_id(0), sum = 0, j, k = -1;
    for (j = 0; j < i; j++) {
        if (in[j] % 5 == i % 5) continue;
        for (k = j; k < 64; k += 3) {
            if (in[k] == i) goto found;
            if (in[k] > 35) break;
            if (sum > 2000) return;
            sum += in[k];
        }
    }
    sum = -sum;
found:
    out[i] = sum * 4096 + j * 64 + k;
}

//! run switches global=48
//!   int[48] -> crc32 8dc350c3
kernel void switches(global int *out) {
    int i = get_global_id(0), value = i;
    for (long round = 0; round < 3; round++) {
        // Volatile, or clang-15 narrows the switch to 33 bits, which SPIR-V lacks.
        volatile long key = (i + round * 0x100000001) % 0x10000000b;
        switch (key) {
        case 0: value += 5;
        case 1: value *= 3; break;
        case 2: case 3: case 17: continue;
        case 0x100000004: value = -value; break;
        default: value ^= 0x55;
        case 40: value += 1000;
        }
        value++;
    }
    out[i] = value;
}

// The counter is the same for all who are in the loop, but not for those who have left it.
//! run uniform_until_exit global=37
//!   int[37] -> crc32 e67a8897
//!   int 3
kernel void uniform_until_exit(global int *out, int step) {
    int i = get_global_id(0), counter = 0, before = 7, older = 9;
    do {
        int oldest = older;
        older = before, before = oldest;
        counter += step;
    } while (counter * counter < i * 5);
    out[i] = counter * 100 + before;
}

// A work-item that does not take a branch must not load, store or divide there.
//! run guarded global=32
//!   int[5] -> -2147483647 0 2147483647 0 -306783372
//!   int[5] 1 0 -1 0 7
//!   int 5
//!   long 0x100000000000
kernel void guarded(global int *out, global const int *in, int count, long far) {
    int i = get_global_id(0);
    long at = i < count ? i : far;
    if (i < count && in[at] != 0) out[at] = (INT_MIN + 1) / in[at] + 1000 % in[at];
    if (i > 1000) out[far] = in[far] / (count - 5);
}

//! run one_writer global=40 local=40
//!   int[3] -> 23 5 0
kernel void one_writer(global int *out) {
    int i = get_global_id(0);
    if (i == 23) out[0] = i;
    if (i % 7 == 3) out[1] = 5;
    if (i == 99) out[2] = 1;
}

int first_above(global const int *in, int limit) {
    for (int k = 0; k < 30; k++)
        if (in[k] > limit) return k;
    return -1;
}

//! run calls_in_branches global=29
//!   int[29] -> crc32 26cd52e9
//!   int[30] random below 30
kernel void calls_in_branches(global int *out, global const int *in) {
    int i = get_global_id(0);
    out[i] = i % 3 && first_above(in, i) > 1 ? first_above(in, i - 9) : 50 + first_above(in, i + 2);
}
