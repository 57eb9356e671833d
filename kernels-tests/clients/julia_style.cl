// Kernels in the shape that KernelAbstractions gives them: every argument is a struct by value, arrays are
// host pointers inside those, indices count from 1, and a failed bounds check prints and returns.

typedef struct {
    long range, groups, group_size;
} Context;

typedef struct {
    global int *data;
    long bytes, dimensions[1], length;
} Vector;

bool is_out_of_bounds(Vector *vector, long index) {
    if ((ulong)(index - 1) < (ulong)vector->length) return false;
    printf("ERROR: %s on thread %ld.\n", "out of bounds", (long)get_global_id(0) + 1);
    return true;
}

long global_index(Context *context) { return get_group_id(0) * context->group_size + get_local_id(0) + 1; }

kernel void count(Context context, Vector bins, Vector values) {
    long i = global_index(&context);
    if (i > context.range || is_out_of_bounds(&values, i)) return;
    long bin = values.data[i - 1] % 4 + 1;
    if (!is_out_of_bounds(&bins, bin)) atomic_add(bins.data + bin - 1, 1);
}

kernel void reverse(Context context, Vector values) {
    local int room[16];
    long i = global_index(&context), l = get_local_id(0);
    if (is_out_of_bounds(&values, i)) return;
    room[l] = values.data[i - 1];
    barrier(CLK_LOCAL_MEM_FENCE);
    values.data[i - 1] = room[15 - l];
}
