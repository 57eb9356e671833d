//! options -cl-std=CL2.0
//! run spaces global=3 local=3
//!   int[3] -> 100 10 1
kernel void spaces(global int *p) {
    local int shared;
    int own, i = get_global_id(0);
    int *any = i == 0 ? (int *)p : i == 1 ? (int *)&shared : &own;
    p[i] = 100 * (to_global(any) != 0) + 10 * (to_local(any) != 0) + (to_private(any) != 0);
}
