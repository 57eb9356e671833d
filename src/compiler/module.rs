//! What a front end hands over: kernels, variables, and functions that are lowered when first needed.

use std::sync::Arc;

use cranelift_entity::PrimaryMap;

use super::Error;
use super::ir::{Function, Global, Layout, Space};

/// One translation unit, or one SPIR-V module.
pub struct Module {
    pub kernels: Vec<KernelInfo>,
    pub globals: PrimaryMap<Global, GlobalData>,
    pub functions: Box<dyn Functions>,
}

/// The functions that a module defines. Sources are lowered one function at a time, on demand.
///
/// In a function's signature, a vector is one parameter or result for each component. A struct, union
/// or array is passed as the address of the caller's value, which the callee copies before it writes.
pub trait Functions: Send + Sync {
    /// The function of this name, static or not, if the module defines it.
    fn lower(&self, name: &str) -> Option<Result<Function, Error>>;

    /// The defined functions that other modules may call. `true` marks one that may be defined twice.
    fn exports(&self) -> Vec<(Arc<str>, bool)>;

    /// The names that a defined function calls, or `None` if the module does not define it. Built-ins
    /// are left out. Linking uses this to find recursion and missing functions without lowering.
    fn callees(&self, name: &str) -> Option<Vec<Arc<str>>>;
}

/// A program-scope variable, a string literal, or a kernel's `local` variable.
pub struct GlobalData {
    pub name: Arc<str>,
    /// `Global`, `Constant` or `Local`.
    pub space: Space,
    pub layout: Layout,
    pub linkage: Linkage,
    /// The first bytes of the initial value. The rest are zero. `Local` variables have none.
    pub bytes: Vec<u8>,
    /// Offsets of 8-byte fields in `bytes`, to each of which the address of a variable is added.
    pub relocations: Vec<(u64, Global)>,
    /// The name by which the host may read and write it.
    pub host_name: Option<Arc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    Internal,
    Export,
    /// Exported, and other modules may define it too.
    Weak,
    /// Defined by another module.
    Import,
}

#[derive(Clone, Debug, Default)]
pub struct KernelInfo {
    pub name: Arc<str>,
    /// The function to run. It has no results, and one `I64` parameter for each argument.
    pub function: Arc<str>,
    pub args: Vec<ArgInfo>,
    pub required_group_size: Option<[usize; 3]>,
    pub required_sub_group_size: Option<u32>,
    /// As `CL_KERNEL_ATTRIBUTES` reports them.
    pub attributes: String,
    /// Whether the local size must divide the global size, as it must before OpenCL C 2.0.
    pub uniform_groups: bool,
}

#[derive(Clone, Debug)]
pub struct ArgInfo {
    pub kind: ArgKind,
    /// What `clGetKernelArgInfo` reports. A SPIR-V module may not say.
    pub name: Option<String>,
    pub type_name: Option<String>,
    pub qualifiers: Qualifiers,
}

/// What the host passes, and so what the parameter of the kernel's function holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgKind {
    /// A scalar, vector or struct. The parameter is the address of its bytes, in the `Constant` space.
    Value(Layout),
    /// A pointer into the `Global`, `Constant` or `Local` space.
    Pointer(Space),
    /// The parameter is the address of the image's descriptor.
    Image(ImageShape, ImageAccess),
    /// The parameter holds the sampler's `CLK_*` bits.
    Sampler,
    /// The parameter is the address of the pipe's memory.
    Pipe(ImageAccess),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Qualifiers {
    pub is_const: bool,
    pub is_restrict: bool,
    pub is_volatile: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageShape {
    D1,
    D1Array,
    D1Buffer,
    D2,
    D2Array,
    D2Depth,
    D2ArrayDepth,
    D3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageAccess {
    ReadOnly,
    WriteOnly,
    ReadWrite,
}
