//! The macros that a program starts with. Each is made when its name is first met.

use std::borrow::Cow;
use std::time::SystemTime;

use super::Preprocessor;
use crate::compiler::features::{EXTENSIONS, FEATURES, LANGUAGE_VERSIONS, OPENCL_VERSION, Version};
use crate::compiler::opencl_c::diagnostics::Checked;
use crate::compiler::opencl_c::parse;
use crate::compiler::opencl_c::source::Location;
use crate::compiler::opencl_c::token::{Kind, Token};
use crate::compiler::options::Options;

/// A macro whose replacement is not a fixed text.
#[derive(Clone, Copy, PartialEq)]
pub enum Computed {
    File,
    Line,
    Counter,
    IncludeLevel,
    Date,
    Time,
    Pragma,
    HasInclude,
    HasAttribute,
    HasBuiltin,
    HasFeature,
    HasNothing,
}

impl Computed {
    pub fn named(name: &[u8]) -> Option<Computed> {
        Some(match name {
            b"__FILE__" => Computed::File,
            b"__LINE__" => Computed::Line,
            b"__COUNTER__" => Computed::Counter,
            b"__INCLUDE_LEVEL__" => Computed::IncludeLevel,
            b"__DATE__" => Computed::Date,
            b"__TIME__" => Computed::Time,
            b"_Pragma" => Computed::Pragma,
            b"__has_include" => Computed::HasInclude,
            b"__has_attribute" => Computed::HasAttribute,
            b"__has_builtin" => Computed::HasBuiltin,
            b"__has_feature" | b"__has_extension" => Computed::HasFeature,
            b"__has_c_attribute" | b"__has_declspec_attribute" | b"__has_warning" => Computed::HasNothing,
            _ => return None,
        })
    }

    pub fn takes_argument(self) -> bool {
        use Computed::*;
        !matches!(self, File | Line | Counter | IncludeLevel | Date | Time)
    }
}

impl Preprocessor<'_, '_> {
    pub(super) fn compute(&mut self, name: Computed, argument: &[Token], at: Location) -> Checked<Option<Token>> {
        let number = |value: u64| (Kind::Number, value.to_string());
        let string = |text: &str| (Kind::String, format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")));
        let word = self.message(argument);
        let (kind, text) = match name {
            Computed::File => string(self.session.sources.position(self.outermost_call).file),
            Computed::Line => number(self.session.sources.position(self.outermost_call).line as u64),
            Computed::Counter => {
                self.counter += 1;
                number(self.counter - 1)
            }
            Computed::IncludeLevel => number(self.includers.len() as u64),
            Computed::Date => string(&date_and_time().0),
            Computed::Time => string(&date_and_time().1),
            Computed::Pragma => return self.pragma_operator(argument, at).map(|()| None),
            Computed::HasInclude => number(matches!(self.find_header(argument, at)?, Some((_, Some(_)))).into()),
            Computed::HasAttribute => number(parse::is_attribute(&word).into()),
            Computed::HasBuiltin => number(parse::is_intrinsic(&word).into()),
            Computed::HasFeature => number(LANGUAGE_FEATURES.contains(&word.trim_matches('_')).into()),
            Computed::HasNothing => number(0),
        };
        Ok(Some(self.make_token(kind, text.as_bytes(), at)))
    }
}

/// What `__has_feature` knows of.
const LANGUAGE_FEATURES: [&str; 6] = [
    "attribute_ext_vector_type",
    "attribute_overloadable",
    "c_alignas",
    "c_alignof",
    "c_generic_selections",
    "c_static_assert",
];

/// In UTC, which leaves the host's time zone and locale alone.
fn date_and_time() -> (String, String) {
    let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as libc::time_t;
    // SAFETY: all zeros is a valid `tm`, and both pointers are good for the call.
    let now = unsafe {
        let mut now: libc::tm = std::mem::zeroed();
        libc::gmtime_r(&seconds, &mut now);
        now
    };
    let month = &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * now.tm_mon as usize..][..3];
    let date = format!("{month} {:2} {}", now.tm_mday, 1900 + now.tm_year);
    (date, format!("{:02}:{:02}:{:02}", now.tm_hour, now.tm_min, now.tm_sec))
}

/// The text of a predefined macro. That of a function-like one starts with its parameters, from `x`.
pub fn text(name: &[u8], options: &Options) -> Option<Cow<'static, str>> {
    if !(name[0] == b'_' || name[0].is_ascii_uppercase() || name.starts_with(b"cl_") || name == b"kernel_exec") {
        return None;
    }
    let (name, version) = (str::from_utf8(name).ok()?, options.language_version());
    let number = |&(major, minor, _): &Version| (100 * major + 10 * minor).to_string().into();
    let is_in = |list: &[(&str, Version)]| list.iter().any(|(known, _)| *known == name);
    if let Some(digits) = name.strip_prefix("CL_VERSION_") {
        return LANGUAGE_VERSIONS.iter().find(|(major, minor, _)| digits == format!("{major}_{minor}")).map(number);
    }
    Some(Cow::Borrowed(match name {
        "__OPENCL_VERSION__" => return Some(number(&OPENCL_VERSION)),
        "__OPENCL_C_VERSION__" => return Some(version.to_string().into()),
        "__FAST_RELAXED_MATH__" if options.fast_relaxed_math => "1",
        "__FINITE_MATH_ONLY__" => ["0", "1"][usize::from(options.finite_math_only)],
        "FP_FAST_FMA" | "FP_FAST_FMAF" if crate::compiler::target::has_fma() => "1",
        "ATOMIC_VAR_INIT" if version >= 200 => "(x) (x)",
        _ if name.starts_with("cl_") && is_in(EXTENSIONS) => "1",
        _ if name.starts_with("__opencl_c_") && version >= 200 && is_in(FEATURES) => "1",
        _ => match language(name).or_else(|| limit(name)).or_else(|| flag(name)) {
            Some(text) => text,
            None => return maths(name).or_else(|| channel(name)),
        },
    }))
}

fn language(name: &str) -> Option<&'static str> {
    Some(match name {
        "__ENDIAN_LITTLE__" | "__LITTLE_ENDIAN__" | "__IMAGE_SUPPORT__" | "__STDC__" | "__LP64__" => "1",
        "__STDC_VERSION__" => "199901L",
        "__BYTE_ORDER__" | "__ORDER_LITTLE_ENDIAN__" => "1234",
        "__ORDER_BIG_ENDIAN__" => "4321",
        "__SIZEOF_INT__" => "4",
        "__SIZEOF_POINTER__" | "__SIZEOF_SIZE_T__" | "__SIZEOF_LONG__" | "__CHAR_BIT__" => "8",
        "__SIZE_TYPE__" | "__UINTPTR_TYPE__" => "unsigned long",
        "__PTRDIFF_TYPE__" | "__INTPTR_TYPE__" => "long",
        "NULL" => "((void *)0)",
        "__kernel_exec" | "kernel_exec" => {
            "(x, type) __kernel __attribute__((work_group_size_hint(x, 1, 1), vec_type_hint(type)))"
        }
        _ => return None,
    })
}

fn limit(name: &str) -> Option<&'static str> {
    Some(match name {
        "CHAR_BIT" => "8",
        "CHAR_MAX" | "SCHAR_MAX" => "127",
        "CHAR_MIN" | "SCHAR_MIN" => "(-128)",
        "UCHAR_MAX" => "255",
        "SHRT_MAX" => "32767",
        "SHRT_MIN" => "(-32768)",
        "USHRT_MAX" => "65535",
        "INT_MAX" | "__INT_MAX__" | "FP_ILOGBNAN" => "2147483647",
        "INT_MIN" | "FP_ILOGB0" => "(-2147483647 - 1)",
        "UINT_MAX" => "0xffffffffU",
        "LONG_MAX" | "__LONG_MAX__" => "0x7fffffffffffffffL",
        "LONG_MIN" => "(-0x7fffffffffffffffL - 1)",
        "ULONG_MAX" => "0xffffffffffffffffUL",
        "FLT_RADIX" | "DBL_RADIX" | "HALF_RADIX" => "2",
        "HALF_DIG" => "3",
        "HALF_MANT_DIG" => "11",
        "HALF_MAX_10_EXP" => "4",
        "HALF_MAX_EXP" => "16",
        "HALF_MIN_10_EXP" => "(-4)",
        "HALF_MIN_EXP" => "(-13)",
        "HALF_MAX" => "0x1.ffcp15h",
        "HALF_MIN" => "0x1p-14h",
        "HALF_EPSILON" => "0x1p-10h",
        "FLT_DIG" => "6",
        "FLT_MANT_DIG" => "24",
        "FLT_MAX_10_EXP" => "38",
        "FLT_MAX_EXP" => "128",
        "FLT_MIN_10_EXP" => "(-37)",
        "FLT_MIN_EXP" => "(-125)",
        "FLT_MAX" | "__FLT_MAX__" | "MAXFLOAT" => "0x1.fffffep127f",
        "FLT_MIN" | "__FLT_MIN__" => "0x1p-126f",
        "FLT_EPSILON" | "__FLT_EPSILON__" => "0x1p-23f",
        "DBL_DIG" => "15",
        "DBL_MANT_DIG" => "53",
        "DBL_MAX_10_EXP" => "308",
        "DBL_MAX_EXP" => "1024",
        "DBL_MIN_10_EXP" => "(-307)",
        "DBL_MIN_EXP" => "(-1021)",
        // The suffix keeps these double under `-cl-single-precision-constant`.
        "DBL_MAX" | "__DBL_MAX__" => "0x1.fffffffffffffp1023L",
        "DBL_MIN" | "__DBL_MIN__" => "0x1p-1022L",
        "DBL_EPSILON" | "__DBL_EPSILON__" => "0x1p-52L",
        "HUGE_VALF" | "INFINITY" => "__builtin_inff()",
        "HUGE_VAL" => "__builtin_inf()",
        "NAN" => "__builtin_nanf(\"\")",
        _ => return None,
    })
}

fn flag(name: &str) -> Option<&'static str> {
    Some(match name {
        "ATOMIC_FLAG_INIT" => "0",
        _ => match name.strip_prefix("CLK_")? {
            "ADDRESS_NONE" | "NORMALIZED_COORDS_FALSE" => "0",
            "LOCAL_MEM_FENCE" | "NORMALIZED_COORDS_TRUE" => "1",
            "GLOBAL_MEM_FENCE" | "ADDRESS_CLAMP_TO_EDGE" => "2",
            "IMAGE_MEM_FENCE" | "ADDRESS_CLAMP" => "4",
            "ADDRESS_REPEAT" => "6",
            "ADDRESS_MIRRORED_REPEAT" => "8",
            "FILTER_NEAREST" => "0x10",
            "FILTER_LINEAR" => "0x20",
            "NULL_RESERVE_ID" => "__builtin_astype(-1L, reserve_id_t)",
            _ => return None,
        },
    })
}

/// The image channel orders and types, in the order of the host's numbers.
#[rustfmt::skip]
const CHANNEL_ORDERS: [&str; 20] = [
    "R", "A", "RG", "RA", "RGB", "RGBA", "BGRA", "ARGB", "INTENSITY", "LUMINANCE", "Rx", "RGx", "RGBx", "DEPTH",
    "DEPTH_STENCIL", "sRGB", "sRGBx", "sRGBA", "sBGRA", "ABGR",
];
#[rustfmt::skip]
const CHANNEL_TYPES: [&str; 17] = [
    "SNORM_INT8", "SNORM_INT16", "UNORM_INT8", "UNORM_INT16", "UNORM_SHORT_565", "UNORM_SHORT_555", "UNORM_INT_101010",
    "SIGNED_INT8", "SIGNED_INT16", "SIGNED_INT32", "UNSIGNED_INT8", "UNSIGNED_INT16", "UNSIGNED_INT32", "HALF_FLOAT",
    "FLOAT", "UNORM_INT24", "UNORM_INT_101010_2",
];

fn channel(name: &str) -> Option<Cow<'static, str>> {
    let name = name.strip_prefix("CLK_")?;
    let number = |first: usize, list: &[&str]| list.iter().position(|known| *known == name).map(|index| first + index);
    number(0x10b0, &CHANNEL_ORDERS).or_else(|| number(0x10d0, &CHANNEL_TYPES)).map(|number| number.to_string().into())
}

fn maths(name: &str) -> Option<Cow<'static, str>> {
    use std::f64::consts;
    let name = name.strip_prefix("M_")?;
    let (name, suffix) = match name.rsplit_once('_') {
        Some((name, suffix @ ("F" | "H"))) => (name, suffix),
        _ => (name, ""),
    };
    let value = match name {
        "E" => consts::E,
        "LOG2E" => consts::LOG2_E,
        "LOG10E" => consts::LOG10_E,
        "LN2" => consts::LN_2,
        "LN10" => consts::LN_10,
        "PI" => consts::PI,
        "PI_2" => consts::FRAC_PI_2,
        "PI_4" => consts::FRAC_PI_4,
        "1_PI" => consts::FRAC_1_PI,
        "2_PI" => consts::FRAC_2_PI,
        "2_SQRTPI" => consts::FRAC_2_SQRT_PI,
        "SQRT2" => consts::SQRT_2,
        "SQRT1_2" => consts::FRAC_1_SQRT_2,
        _ => return None,
    };
    Some(format!("{value}{suffix}").into())
}
