// Work-items that each total a long run of integers.

//! run sums global=2 local=1
//!   long[2] -> 44857 134857
//!   int[600] 0..600
//!   int 300
kernel void sums(global long *out, global const int *in, int each) {
    size_t start = get_global_id(0) * each;
    long sum = 7;
    for (size_t i = start; i < start + each; i++) sum += in[i];
    out[get_global_id(0)] = sum;
}

//! run several_totals global=3 local=3
//!   int[9] -> 511 0 171 1023 512 171 -1 -1 -1
//!   short[1024] 0..1024
//!   int 2
kernel void several_totals(global int *out, global const short *in, int rows) {
    int row = get_global_id(0), most = -1, least = row < rows ? 9999 : -1, count = row < rows ? 0 : -1;
    if (row < rows) {
        for (int i = 0; i < 512; i++) {
            int value = in[row * 512 + i];
            most = max(most, value);
            least = min(least, value);
            if (value % 3 == 0) count++;
        }
    }
    vstore3((int3)(most, least, count), row, out);
}

// The total is added to memory, which must happen once.
//! run added_once global=1 local=1
//!   int[1] 10 -> 1010
//!   int[1000] 1*1000
kernel void added_once(global int *out, global const int *in) {
    int sum = 0;
    for (int i = 0; i < 1000; i++) sum += in[i];
    *out += sum;
}

// The order of these trips counts.
//! run not_a_total global=1 local=1
//!   int[1] -> 200
//!   int[400] 0..400
kernel void not_a_total(global int *out, global const int *in) {
    int sum = 0;
    for (int i = 0; i < 400; i++) sum = in[i] - sum;
    *out = sum;
}
