//! What a program may not exceed. Each limit bounds time, memory or the depth of a recursion.

/// A most, and what it counts.
#[derive(Clone, Copy)]
pub struct Limit {
    pub most: usize,
    pub counts: &'static str,
}

/// How the message about each starts.
pub const EXCEEDED: &str = "limit exceeded";

pub const SOURCE_BYTES: Limit = Limit { most: 1 << 28, counts: "bytes of source, with its includes" };
pub const INCLUDE_DEPTH: Limit = Limit { most: 200, counts: "levels of #include" };
pub const INCLUDES: Limit = Limit { most: 1 << 16, counts: "#include directives" };
/// A string counts once for each of its bytes, which may each be an element of an initialiser.
pub const TOKENS: Limit = Limit { most: 1 << 24, counts: "tokens after preprocessing" };
/// Long tokens count once for each 8 bytes, and one that is pasted, quoted or computed once for each byte.
pub const MACRO_WORK: Limit = Limit { most: 1 << 25, counts: "tokens made by macro expansion" };
pub const MACRO_NESTING: Limit = Limit { most: 1024, counts: "levels of macro calls in macro arguments" };
pub const NESTING: Limit = Limit { most: 4096, counts: "levels of nesting" };
pub const EXPRESSION_DEPTH: Limit = Limit { most: 1 << 14, counts: "chained operations in one expression" };
pub const TYPE_DEPTH: Limit = Limit { most: 256, counts: "levels of pointers, arrays and structs in one type" };
pub const OVERLOADS: Limit = Limit { most: 1024, counts: "overloads of one function" };
pub const OBJECT_BYTES: Limit = Limit { most: 1 << 40, counts: "bytes in one type" };
pub const INITIAL_BYTES: Limit = Limit { most: 1 << 28, counts: "bytes of initial values" };
pub const ALIGNMENT: Limit = Limit { most: 1 << 16, counts: "bytes of alignment" };
