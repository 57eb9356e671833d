// Values that leave loops which work-items leave at different times.

// The inner loop's result is the same for all within the outer loop, where it is branched on, but not after it.
//! run shared_then_own global=32 local=32
//!   int[32] -> 0 3 7 12 18 33 49 66 84 111 139 168 198 237 277 318 360 411 463 516 570 633 697 762 828 903 979 1056
//!   | 1134 1221 1309 1398
//!   int[2] 3 100000
kernel void shared_then_own(global int *out, global const int *in) {
    int x = get_global_id(0), sum = 0;
    for (int i = 0; i < x; i++) {
        if (sum == in[1])
            return;
        int j = 0;
        do
            sum += j ^ i;
        while (++j < in[0]);
    }
    out[x] = sum;
}
