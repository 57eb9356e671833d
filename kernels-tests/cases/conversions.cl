// Casts from every type to every other, and conversions that round or saturate.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define FROM_INTEGER(T)                                                                               \
    kernel void from_##T(global long *whole, global double *real, global const T *in) {               \
        size_t i = get_global_id(0);                                                                  \
        T x = in[i] >> (i % (8 * sizeof(T)));                                                         \
        global long *o = whole + 12 * i;                                                              \
        o[0] = (char)x, o[1] = (uchar)x, o[2] = (short)x, o[3] = (ushort)x, o[4] = (int)x;            \
        o[5] = (uint)x, o[6] = (long)x, o[7] = (bool)x, o[8] = convert_uchar_sat((long)x);            \
        o[9] = convert_ushort_sat((int)x), o[10] = convert_int_sat((ulong)x), o[11] = (bool)(x & 6);  \
        global double *r = real + 4 * i;                                                              \
        r[0] = (float)x, r[1] = (double)x, r[2] = convert_float_rtz(x), r[3] = convert_float_rtp(x);  \
    }

#define FROM_FLOAT(T)                                                                                 \
    kernel void from_##T(global long *whole, global double *real, global const T *in) {               \
        size_t i = get_global_id(0);                                                                  \
        T x = in[i], size = fabs(x);                                                                  \
        global long *o = whole + 12 * i;                                                              \
        o[0] = (char)(x * 127), o[1] = (uchar)(size * 255), o[2] = (short)(x * 32767);                \
        o[3] = (ushort)(size * 65535), o[4] = (int)(x * 0x1p30f), o[5] = (uint)(size * 0x1.fp31f);    \
        o[6] = (long)(x * 0x1p62f), o[7] = (ulong)(size * 0x1.fp63f);                                 \
        o[8] = convert_int_sat(x * 0x1p32f), o[9] = convert_uchar_sat_rte(x * 512);                   \
        o[10] = convert_int_rtn(x * 16), o[11] = convert_long_rtp(x * 16);                            \
        global double *r = real + 4 * i;                                                              \
        r[0] = (float)x, r[1] = (double)x, r[2] = convert_float_rtn(x), r[3] = (bool)x;               \
    }

FROM_INTEGER(char)
FROM_INTEGER(uchar)
FROM_INTEGER(short)
FROM_INTEGER(ushort)
FROM_INTEGER(int)
FROM_INTEGER(uint)
FROM_INTEGER(long)
FROM_INTEGER(ulong)
FROM_FLOAT(float)
FROM_FLOAT(double)

//! run from_char global=70
//!   long[840] -> crc32 fe9a2256
//!   double[280] -> crc32 8b0733aa
//!   char[70] random
//! run from_uchar global=70
//!   long[840] -> crc32 250ac8ae
//!   double[280] -> crc32 d00de47b
//!   uchar[70] random
//! run from_short global=70
//!   long[840] -> crc32 14c22042
//!   double[280] -> crc32 2b03117d
//!   short[70] random
//! run from_ushort global=70
//!   long[840] -> crc32 b9fb64b2
//!   double[280] -> crc32 1b9ca7bc
//!   ushort[70] random
//! run from_int global=70
//!   long[840] -> crc32 ab22ccd3
//!   double[280] -> crc32 58722dfc
//!   int[70] random
//! run from_uint global=70
//!   long[840] -> crc32 be9c07f5
//!   double[280] -> crc32 78ef3a29
//!   uint[70] random
//! run from_long global=70
//!   long[840] -> crc32 1b94ed1b
//!   double[280] -> crc32 482d3207
//!   long[70] random
//! run from_ulong global=70
//!   long[840] -> crc32 1f147a92
//!   double[280] -> crc32 beb54091
//!   ulong[70] random
//! run from_float global=70
//!   long[840] -> crc32 a4a75ed6
//!   double[280] -> crc32 239a05b5
//!   float[70] random
//! run from_double global=70
//!   long[840] -> crc32 7b63bf2a
//!   double[280] -> crc32 68bbedd7
//!   double[70] random
