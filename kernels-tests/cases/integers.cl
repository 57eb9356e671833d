// Every operator on every integer type, with different operands in each work-item.

#define OPERATORS(T, U)                                                                             \
    kernel void on_##T(global T *out, global const T *left, global const T *right) {                \
        size_t i = get_global_id(0);                                                                \
        T a = left[i], b = right[i], small = b % 7, divisor = b == 0 || b == (T)-1 ? 3 : b;         \
        global T *o = out + 16 * i;                                                                 \
        o[0] = (U)a + (U)b, o[1] = (U)a - (U)b, o[2] = (ulong)a * (ulong)b, o[3] = a / divisor;     \
        o[4] = a % divisor, o[5] = a / 7, o[6] = a % 10, o[7] = a / 16 + a % 4;                     \
        o[8] = (U)a << (b & 7), o[9] = a >> b, o[10] = (a & b) ^ (~a | small);                      \
        o[11] = (a < b) + 2 * (a <= small) + 4 * (a > 0) + 8 * (small == 3) + 16 * (a >= b);        \
        o[12] = a < b ? a : b, o[13] = -(U)a, o[14] = !small || (a & 1 && b & 2), o[15] = a >> 3;   \
    }

OPERATORS(char, uchar)
OPERATORS(uchar, uchar)
OPERATORS(short, ushort)
OPERATORS(ushort, ushort)
OPERATORS(int, uint)
OPERATORS(uint, uint)
OPERATORS(long, ulong)
OPERATORS(ulong, ulong)

//! run on_char global=67
//!   char[1072] -> crc32 a014f4f5
//!   char[67] random
//!   char[67] random
//! run on_uchar global=67
//!   uchar[1072] -> crc32 d61ffb46
//!   uchar[67] random
//!   uchar[67] random
//! run on_short global=67
//!   short[1072] -> crc32 4142fa2d
//!   short[67] random
//!   short[67] random
//! run on_ushort global=67
//!   ushort[1072] -> crc32 734d6ad6
//!   ushort[67] random
//!   ushort[67] random
//! run on_int global=67
//!   int[1072] -> crc32 0d0dc778
//!   int[67] random
//!   int[67] random
//! run on_uint global=67
//!   uint[1072] -> crc32 c0f1e69c
//!   uint[67] random
//!   uint[67] random
//! run on_long global=67
//!   long[1072] -> crc32 f92683aa
//!   long[67] random
//!   long[67] random
//! run on_ulong global=67
//!   ulong[1072] -> crc32 8e895e38
//!   ulong[67] random
//!   ulong[67] random
