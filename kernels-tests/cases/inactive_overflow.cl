// A signed sum that would overflow only in work-items that do not compute it.

//! run below_the_top global=16 local=16
//!   long[16] -> 6*3 2147483647 2147483646 2147483645 2147483644 2147483643 2147483642 2147483641 2147483640
//!   | 2147483639 2147483638 2147483637 2147483636 2147483635
//!   int 3
kernel void below_the_top(global long *out, int first) {
    int x = get_global_id(0);
    out[x] = x >= first ? (long)(0x7fffffff - (x - first)) : 6;
}
