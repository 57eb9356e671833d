// Saturating conversions between integer types.

//! skip clang-22: it takes the source's sign to be the opposite of the result's

#define FROM(T)                                                                                     \
    kernel void from_##T(global long *out, global const T *in) {                                    \
        size_t i = get_global_id(0);                                                                \
        T x = in[i] >> (i % (8 * sizeof(T)));                                                       \
        vstore8((long8)(convert_char_sat(x), convert_uchar_sat(x), convert_short_sat(x),            \
                        convert_ushort_sat(x), convert_int_sat(x), convert_uint_sat(x),             \
                        convert_long_sat(x), convert_ulong_sat(x)), i, out);                        \
    }

//! run from_char global=70
//!   long[560] -> crc32 8564ea6d
//!   char[70] random
FROM(char)

//! run from_uchar global=70
//!   long[560] -> crc32 69852271
//!   uchar[70] random
FROM(uchar)

//! run from_short global=70
//!   long[560] -> crc32 e196e773
//!   short[70] random
FROM(short)

//! run from_ushort global=70
//!   long[560] -> crc32 81fa673c
//!   ushort[70] random
FROM(ushort)

//! run from_int global=70
//!   long[560] -> crc32 66ff6c77
//!   int[70] random
FROM(int)

//! run from_uint global=70
//!   long[560] -> crc32 cdfbda27
//!   uint[70] random
FROM(uint)

//! run from_long global=70
//!   long[560] -> crc32 d72fd3d6
//!   long[70] random
FROM(long)

//! run from_ulong global=70
//!   long[560] -> crc32 6884b12a
//!   ulong[70] random
FROM(ulong)
