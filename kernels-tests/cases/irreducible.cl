// Cycles that can be entered at more than one block.
// The volatile variables keep clang-15 from narrowing a switch to two bits, which SPIR-V lacks.

//! run two_entries global=40
//!   uint[40] -> crc32 294c9854
kernel void two_entries(global uint *out) {
    uint i = get_global_id(0), value = i, left = i % 7;
    if (i & 1) goto second;
first:
    value = value * 3 + 1;
second:
    value ^= left << 4;
    if (left--) goto first;
    out[i] = value;
}

//! run unrolled_copy global=21
//!   int[21] -> crc32 48043ad3
//!   int[32] random below 100
kernel void unrolled_copy(global int *out, global const int *in) {
    int count = get_global_id(0) + 1, rounds = (count + 3) / 4, sum = 0;
    volatile int rest = count % 4;
    switch (rest) {
    case 0:
        do {
            sum += *in++;
        case 3: sum += 2 * *in++;
        case 2: sum += 3 * *in++;
        case 1: sum += 4 * *in++;
        } while (--rounds > 0);
    }
    out[count - 1] = sum;
}

//! run state_machine global=50 local=25
//!   uint[50] -> crc32 4b39d7bb
//!   uint[50] random
kernel void state_machine(global uint *out, global const uint *in) {
    uint i = get_global_id(0), sum = 0;
    for (int round = 0; round < 2; round++) {
        uint bits = in[i] >> (i % 20 + round);
        volatile uint entry = bits % 3;
        if (entry == 0) goto b;
        if (entry == 1) goto c;
    a:
        sum += 1, bits >>= 1;
        if (!bits) goto done;
        if (bits & 1) goto c;
    b:
        sum *= 3, bits >>= 1;
        if (bits & 1) goto a;
    c:
        sum ^= bits, bits >>= 1;
        if (bits & 2) goto b;
        if (bits) goto a;
    done:
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[i] = sum;
}
