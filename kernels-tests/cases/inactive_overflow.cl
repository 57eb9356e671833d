// A signed sum that would overflow only in work-items that do not compute it.

//! run below_the_top global=16 local=16
//!   long[16] -> 6*3 2147483647 2147483646 2147483645 2147483644 2147483643 2147483642 2147483641 2147483640
//!   | 2147483639 2147483638 2147483637 2147483636 2147483635
//!   int 3
kernel void below_the_top(global long *out, int first) {
    int x = get_global_id(0);
    out[x] = x >= first ? (long)(0x7fffffff - (x - first)) : 6;
}

// The same sum starts a counter.
//! run counting_from_the_top global=16 local=16
//!   long[16] -> 0*3 4294967293 4294967291 4294967289 4294967287 4294967285 4294967283 4294967281 4294967279
//!   | 4294967277 4294967275 4294967273 4294967271 4294967269
//!   int[2] 3 2
kernel void counting_from_the_top(global long *out, global const int *in) {
    int x = get_global_id(0), first = in[0];
    long sum = 0;
    if (x >= first)
        for (int i = 0x7fffffff - (x - first), trip = 0; trip < in[1]; i--, trip++) sum += i;
    out[x] = sum;
}

// And is one side of a choice.
//! run chosen_from_the_top global=16 local=16
//!   long[16] -> 6*3 2147483647 2147483646 2147483645 2147483644 2147483643 2147483642 2147483641 2147483640
//!   | 2147483639 2147483638 2147483637 2147483636 2147483635
//!   int[2] 3 2
kernel void chosen_from_the_top(global long *out, global const int *in) {
    int x = get_global_id(0), first = in[0];
    out[x] = x >= first ? (long)(in[1] ? 0x7fffffff - (x - first) : 9 - x) : 6;
}
