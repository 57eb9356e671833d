//! Compiles a kernel for a launch that is never made, so that people can look at the result.

use super::{Argument, Kernel, NdRange};
use crate::compiler::ir::Space;
use crate::compiler::kernel::Inspection;
use crate::compiler::launch_block::Header;
use crate::compiler::module::ArgKind;
use crate::compiler::{Error, on_large_stack};
use crate::settings::settings;

/// What each buffer is taken to hold. The buffers do not overlap.
const BUFFER_BYTES: usize = 1 << 20;
const LOCAL_BYTES: usize = 4096;

impl Kernel {
    /// A million work-items, in as many dimensions as the kernel seems to be meant for.
    pub fn typical_global_size(&self) -> [usize; 3] {
        [[1 << 20, 1, 1], [1024, 1024, 1], [128, 128, 64]][self.code.dimensions() - 1]
    }

    /// Takes the bytes of those arguments passed by value that are to be treated as constants. Also gives
    /// the local size that would run.
    pub fn inspect(&self, range: &NdRange, values: &[Option<Vec<u8>>]) -> Result<(Inspection, [usize; 3]), Error> {
        let invent = |index: usize| match self.info().args[index].kind {
            ArgKind::Pointer(Space::Local) => Argument::Local(LOCAL_BYTES),
            ArgKind::Pointer(_) => {
                let address = (index + 1) * BUFFER_BYTES;
                Argument::Pointer { address, object: Some(address..address + BUFFER_BYTES) }
            }
            _ => Argument::Value(values[index].as_deref().unwrap_or_default()),
        };
        let args: Vec<Argument> = (0..values.len()).map(invent).collect();
        let launch = self.prepare(range, &args, settings().threads)?;
        let local = Header::read(&launch.parts[0].block).enqueued_local_size.map(|size| size as usize);
        let mut facts = self.variants.newest().expect("the launch has a variant").facts.clone();
        let is_unknown = |offset: u32| {
            let index = self.code.arg_offsets.partition_point(|&start| start <= offset).checked_sub(1);
            index.is_some_and(|index| matches!(args[index], Argument::Value([])))
        };
        facts.pins.retain(|(word, _)| !is_unknown(word.offset));
        Ok((on_large_stack(|| self.code.inspect(&facts, self.generator))?, local))
    }
}
