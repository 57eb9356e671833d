// Kernels for checked execution. A comment that starts with `//!` marks a faulty line, and gives words of
// its report. A kernel with no such comment is right, though it looks much like a wrong one.
//
// Each runs as two groups of 32. The buffers hold the 64 ints 0 to 63, `shared` has room for 32, and `n` is 64.
// The host makes `in` read-only and `out` write-only.

#define KERNEL(name) \
    kernel void name(global int *p, global int *in, global int *out, constant int *table, local int *shared, int n)
#define GID ((int)get_global_id(0))
#define LID ((int)get_local_id(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)

typedef struct { int key, values[4]; } Record;
typedef struct __attribute__((packed)) { char tag; int value; } Packed;
typedef struct { char tag; int value; } Padded;
typedef struct { global int *data; } View;

constant int primes[4] = {2, 3, 5, 7};

// Bounds.

KERNEL(write_past_end) {
    p[GID + 1] = 1; //! out of bounds: write of 4 bytes at offset 256 of argument 0 'p' (256 bytes)
}

KERNEL(read_before_start) {
    out[GID] = in[GID - 1]; //! out of bounds: read of 4 bytes at offset -4 of argument 1 'in'
}

KERNEL(far_past_end) {
    p[((long)n << 32) + GID] = 1; //! out of bounds: write of 4 bytes at offset 1099511627776 of argument 0
}

KERNEL(index_overflows) {
    p[n * 0x2000000 + GID] = 1; //! out of bounds: write
}

KERNEL(loop_off_by_one) {
    int sum = 0;
    for (int i = 0; i <= n; i++)
        sum += in[i]; //! out of bounds: read of 4 bytes at offset 256 of argument 1
    out[GID] = sum;
}

KERNEL(search_never_ends) {
    global int *at = in;
    while (*at != 1000) //! out of bounds: read of 4 bytes at offset 264 of argument 1
        at += 3;
    out[GID] = at - in;
}

KERNEL(vector_straddles_end) {
    if (GID == 0)
        vstore4((int4)(1), 0, p + 62); //! out of bounds: write of 4 bytes at offset 256 of argument 0
}

KERNEL(struct_past_end) {
    if (GID == 0)
        ((global Record *)p)[12] = ((global Record *)in)[0]; //! out of bounds: write of 20 bytes at offset 240
}

KERNEL(atomic_past_end) {
    atomic_inc(&p[in[GID] + 1]); //! out of bounds: atomic update of 4 bytes at offset 256 of argument 0
}

void put(global int *to, int at) {
    to[at] = 1; //! out of bounds: write of 4 bytes at offset 256 of argument 0
}

KERNEL(in_a_callee) { put(p, 2 * GID); }

KERNEL(chosen_pointer) {
    global int *from = GID % 2 ? in : p;
    out[GID] = from[GID + 1]; //! out of bounds: read of 4 bytes at offset 256 of argument 1 'in'
}

KERNEL(pointer_from_memory) {
    View views[2] = {{p}, {in}};
    out[GID] = views[GID % 2].data[GID + 1]; //! out of bounds: read of 4 bytes at offset 256 of argument 1 'in'
}

KERNEL(constant_argument) {
    out[GID] = table[GID + 1]; //! out of bounds: read of 4 bytes at offset 256 of argument 3 'table'
}

KERNEL(constant_variable) {
    out[GID] = primes[LID % 5]; //! out of bounds: read of 4 bytes at offset 16 of constant variable
}

KERNEL(local_argument) {
    shared[GID] = 1; //! out of bounds: write of 4 bytes at offset 128 of argument 4 'shared' (128 bytes)
}

KERNEL(local_variable_into_neighbour) {
    local int first[16], second[32];
    second[LID] = 2;
    BARRIER;
    first[LID] = 1; //! out of bounds: write of 4 bytes at offset 64 of local variable
    BARRIER;
    out[GID] = first[0] + second[0];
}

KERNEL(private_array) {
    int counts[8];
    for (int i = 0; i < 8; i++)
        counts[i] = 0;
    counts[in[GID] % 9] = 1; //! out of bounds: write of 4 bytes at offset 32 of a private variable (32 bytes)
    out[GID] = counts[LID % 8];
}

KERNEL(copy_too_long) {
    event_t copied = async_work_group_copy(shared, in, 33, 0); //! out of bounds: write of
    wait_group_events(1, &copied);
    out[GID] = shared[LID];
}

KERNEL(null_pointer) {
    global int *to = n > 0 ? 0 : p;
    to[GID] = 1; //! null pointer: write of 4 bytes at address 0x0
}

KERNEL(wild_pointer) {
    *(global int *)((ulong)n << 6) = 1; //! wild pointer: write of 4 bytes at address 0x1000
}

KERNEL(guarded) {
    out[GID] = (GID > 0 ? in[GID - 1] : 0) + (GID + 1 < n && in[GID + 1]);
}

KERNEL(back_from_the_end) {
    View views[2] = {{p + n}, {in + n}};
    out[GID] = views[GID % 2].data[-1 - GID];
}

// Alignment.

KERNEL(misaligned_int) {
    out[GID] = *(global int *)((global char *)in + GID); //! misaligned: read of 4 bytes at offset 1 of argument 1
}

KERNEL(misaligned_vector) {
    if (GID == 0)
        *(global int4 *)(p + 1) = 1; //! misaligned: write of 4 bytes at offset 4 of argument 0 'p' (256 bytes); its type needs 16
}

KERNEL(misaligned_local) {
    if (LID == 0)
        *(local long *)(shared + 1) = 1; //! misaligned: write of 8 bytes at offset 4 of argument 4
}

KERNEL(misaligned_private) {
    int words[4] = {1, 2, 3, n};
    out[GID] = *(int *)((char *)words + LID % 4); //! misaligned: read of 4 bytes at offset 1 of a private variable
}

KERNEL(misaligned_atomic) {
    atomic_inc((global int *)((global char *)p + 2)); //! misaligned: atomic update of 4 bytes at offset 2
}

KERNEL(allowed_to_be_unaligned) {
    out[GID] = ((global Packed *)in)[LID].value + vload4(0, in + LID).w;
}

// Permissions.

KERNEL(write_to_read_only) {
    in[GID] = 1; //! read-only memory: write of 4 bytes at offset 0 of argument 1 'in' (256 bytes, read-only)
}

KERNEL(atomic_on_read_only) {
    atomic_add(in, 1); //! read-only memory: atomic update
}

KERNEL(read_from_write_only) {
    out[GID] += 1; //! write-only memory: read of 4 bytes at offset 0 of argument 2 'out'
}

// Barriers.

KERNEL(barrier_in_branch) {
    if (LID < 8)
        BARRIER; //! divergent barrier: 8 of 32 work-items reach it, and work-item (8) does not
    out[GID] = 1;
}

KERNEL(barrier_after_return) {
    if (GID >= 60)
        return;
    BARRIER; //! divergent barrier: 28 of 32 work-items reach it, and work-item (60) does not
    out[GID] = 1;
}

KERNEL(barrier_in_uneven_loop) {
    for (int i = LID; i < 40; i += 32)
        BARRIER; //! divergent barrier: 8 of 32
    out[GID] = 1;
}

KERNEL(barrier_on_each_side) {
    if (LID % 2) { shared[LID] = 1; BARRIER; p[GID] = 1; } else { BARRIER; out[GID] = 2; } //! divergent barrier: 16 of 32
}

KERNEL(barrier_in_branch_of_whole_group) {
    if (get_group_id(0) == 1)
        for (int i = 0; i < in[3]; i++)
            BARRIER;
    out[GID] = 1;
}

// Local memory that nobody wrote.

KERNEL(half_filled) {
    if (LID < 16)
        shared[LID] = 1;
    BARRIER;
    out[GID] = shared[LID]; //! uninitialised local memory: read of 4 bytes at offset 64 of argument 4 'shared'
}

KERNEL(left_by_earlier_group) {
    local int total;
    if (GID == 0)
        total = 1;
    BARRIER;
    out[GID] = total; //! uninitialised local memory: read of 4 bytes at offset 0 of local variable
}

KERNEL(counts_never_cleared) {
    atomic_inc(&shared[in[GID] % 4]); //! uninitialised local memory: atomic update
    BARRIER;
    out[GID] = shared[LID % 4];
}

KERNEL(part_of_a_word) {
    ((local char *)shared)[4 * LID] = 1;
    BARRIER;
    out[GID] = shared[LID]; //! uninitialised local memory: read of 4 bytes at offset 0
}

KERNEL(passed_through_memory) {
    local Record records[32];
    int own[4] = {0};
    own[LID % 4] = shared[LID]; //! uninitialised local memory: read of 4 bytes at offset 124 of argument 4 'shared' (128 bytes), which the write at
    records[LID].key = own[in[LID] % 4] + 1;
    BARRIER;
    Record copy = records[31 - LID];
    copy.values[LID % 4] = 0;
    out[GID] = copy.key;
}

KERNEL(decides_a_branch) {
    int x = 1;
    if (shared[LID] > 0) //! uninitialised local memory: read
        x = in[GID];
    out[GID] = x;
}

KERNEL(decides_an_index) {
    int x = shared[LID]; //! uninitialised local memory: read
    out[GID] = in[x & 1];
}

KERNEL(scan_past_the_data) {
    if (LID < 20)
        shared[LID] = in[GID];
    for (int step = 1; step < 32; step *= 2) {
        BARRIER;
        int most = shared[LID];
        if (LID >= step && shared[LID - step] > most)
            most = shared[LID - step];
        BARRIER;
        shared[LID] = most;
    }
    if (LID < 20)
        out[GID] = shared[LID];
}

KERNEL(unwritten_but_discarded) {
    local Record records[32];
    if (LID < 20)
        shared[LID] = records[LID].key = 1;
    Record copy = records[LID];
    int x = shared[LID], is_there = LID < 20;
    copy.values[LID % 4] = x;
    copy.values[in[LID] % 4] = 2;
    out[GID] = (is_there ? copy.key : 0) + (x & -is_there) + (is_there && x) + copy.values[LID % 4];
}

KERNEL(padding_and_components) {
    local Padded padded[32];
    local int4 vectors[8];
    padded[LID].tag = 1;
    padded[LID].value = 2;
    if (LID < 8)
        vectors[LID].y = 3;
    BARRIER;
    Padded copy = padded[31 - LID];
    out[GID] = copy.tag + copy.value + vectors[LID % 8].y;
}

// Races on local memory.

KERNEL(read_without_barrier) {
    shared[LID] = in[GID];
    out[GID] = shared[0]; //! data race: read of 4 bytes at offset 0 of argument 4 'shared' (128 bytes), with no barrier since the write at
}

KERNEL(overwritten_without_barrier) {
    shared[LID] = in[GID];
    BARRIER;
    int next = shared[(LID + 1) % 32];
    shared[LID] = next; //! data race: write of 4 bytes at offset 4
    BARRIER;
    out[GID] = shared[0];
}

KERNEL(two_writers) {
    shared[LID / 2] = LID; //! data race: write of 4 bytes at offset 0
    BARRIER;
    out[GID] = shared[LID / 2];
}

KERNEL(sum_without_atomics) {
    if (LID == 0)
        shared[0] = 0;
    BARRIER;
    shared[0] += in[GID]; //! data race: read
    BARRIER;
    out[GID] = shared[0];
}

KERNEL(trusts_lockstep) {
    volatile local int *sums = shared;
    sums[LID] = in[GID];
    BARRIER;
    for (int step = 16; step > 0; step /= 2)
        if (LID < step)
            sums[LID] += sums[LID + step]; //! data race: write
    BARRIER;
    out[GID] = sums[0];
}

KERNEL(plain_read_among_atomics) {
    if (LID == 0)
        shared[0] = 0;
    BARRIER;
    atomic_inc(shared); out[GID] = shared[0]; //! data race: atomic update
}

KERNEL(all_set_one_flag) {
    shared[0] = 1;
    BARRIER;
    out[GID] = shared[0];
}

KERNEL(counts_with_atomics) {
    shared[LID] = 0;
    BARRIER;
    atomic_inc(&shared[in[GID] % 4]);
    BARRIER;
    out[GID] = shared[LID];
}

// The others must not wait for ever for one that has been stopped.
KERNEL(stopped_while_holding_lock) {
    for (bool is_done = false; !is_done;)
        if (atomic_cmpxchg(p, 0, 1) == 0) {
            out[n] = 1; //! out of bounds: write
            atomic_xchg(p, 0);
            is_done = true;
        }
}
