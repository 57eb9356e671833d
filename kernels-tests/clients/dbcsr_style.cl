// Kernels in the style of DBCSR's: shapes, names and whole statements come from the build options.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

#if defined(SOME_OTHER_VENDOR)
#error this and `asm volatile("red.add %0;" :: "l"(p))` must be passed over
#endif

// The scope is too narrow, and a spurious failure would end the loop. DBCSR relies on neither mattering.
__attribute__((always_inline)) inline void add_by_exchange(global volatile double *to, double amount) {
    union {
        double real;
        long bits;
    } seen = {.real = *to}, expected, sum;
    do {
        expected.bits = seen.bits, sum.real = seen.real + amount;
        atomic_compare_exchange_weak_explicit((global volatile atomic_long *)to, &seen.bits, sum.bits,
            memory_order_relaxed, memory_order_relaxed, memory_scope_work_group);
    } while (seen.bits != expected.bits);
}

// Each group turns one K by N block, whose doubles it moves as bytes.
__attribute__((reqd_work_group_size(K, 1, 1))) kernel void turn(global char8 *restrict blocks) {
    local char8 room[K][N + 1];
    global char8 *block = blocks + get_group_id(0) * K * N;
    const int k = get_local_id(0);
    __attribute__((opencl_unroll_hint)) for (signed char n = 0; n < N; ++n) room[k][n] = block[n * K + k];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (signed char n = 0; n < N; ++n) block[k * N + n] = room[k][n];
}

// Each group adds one product to a block of C. A job is the three blocks' offsets.
__attribute__((reqd_work_group_size(GROUP, 1, 1))) kernel void NAME(global double *restrict c,
    global const double *restrict a, global const double *restrict b, global const int *restrict jobs) {
    global const int *job = jobs + 3 * get_group_id(0);
    local double shared[M][K];
    const int n = get_local_id(0);
    for (int at = n; at < M * K; at += GROUP) shared[at % M][at / M] = a[job[0] + at];
    work_group_barrier(CLK_LOCAL_MEM_FENCE, memory_scope_work_group);
    if (n >= N) return;
    __attribute__((opencl_unroll_hint(2))) for (signed char m = 0; m < M; ++m) {
        double sum = 0;
        for (signed char k = 0; k < K; ++k) sum = fma(shared[m][k], b[job[1] + k * N + n], sum);
        ACCUMULATE(c + job[2] + n * M + m, sum);
    }
}

// Without SVM, DBCSR learns a buffer's address from a kernel.
kernel void address(global ulong *buffer) {
    const union {
        global ulong *pointer;
        ulong bits;
    } cast = {buffer};
    *buffer = cast.bits;
}
