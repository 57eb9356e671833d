// Arms that end by storing to the same place.

//! run three_arms global=32 local=32
//!   int[32] 7*32 -> 1*8 2*8 3*8 7*8
//!   int[32] 7*32 -> 0..8 -1*8 7*16
//!   int[32] 0..32
kernel void three_arms(global int *a, global int *b, global const int *in) {
    int v = in[get_global_id(0)];
    if (v >= 24) return;
    if (v < 8) {
        b[get_global_id(0)] = v;
        a[get_global_id(0)] = 1;
    } else if (v < 16) {
        b[get_global_id(0)] = -1;
        a[get_global_id(0)] = 2;
    } else {
        a[get_global_id(0)] = 3;
    }
}

// The two stores of an arm reach one place, so their order counts.
//! run in_order global=16 local=16
//!   int[16] -> 2*4 4*12
//!   int[16] 0..16
kernel void in_order(global int *p, global const int *in) {
    int i = get_global_id(0), same = in[i];
    if (same < 4) {
        p[i] = 1;
        p[same] = 2;
    } else {
        p[i] = 3;
        p[same] = 4;
    }
}
