// The smallest kernels: if these fail, so will the rest.

//! run scale global=6 local=3
//!   int[6] 0..6 -> 0 3 6 9 12 15
//!   int 3
kernel void scale(global int *p, int by) { p[get_global_id(0)] *= by; }

//! run saxpy global=37
//!   float[37] 1*37 -> 1..38
//!   float[37] 0..37
//!   float 1
kernel void saxpy(global float *y, global const float *x, float a) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}
