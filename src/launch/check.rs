//! Runs a checked launch one group at a time, under a watch.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::AcqRel};

use super::arena::with_arena;
use super::{Argument, Kernel, Launch};
use crate::compiler::check::{Binding, Checks, Faults, Memory, Permission, Run, Watch};
use crate::compiler::launch_block::Header;
use crate::settings::settings;

pub(super) struct Checked {
    checks: Arc<Checks>,
    run: Run,
    units_run: AtomicU64,
}

/// Why a launch failed.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("no room for a work-group's private and local memory: {0}")]
    Arena(#[from] std::io::Error),
    /// The report, which comes with the last units.
    #[error("{0}")]
    Checks(String),
}

impl Kernel {
    /// Completes a launch of a checked kernel. There is a permission for each argument, and the allocations are
    /// the context's, in order.
    pub fn watch(
        &self,
        launch: &mut Launch,
        args: &[Argument],
        permissions: &[Permission],
        allocations: Vec<Range<u64>>,
    ) {
        let Some(checks) = &self.code.checks else { return };
        let bind = |(index, arg): (usize, &Argument)| {
            let pointer = launch.parts[0].block[self.code.arg_offsets[index] as usize / 8];
            let extent = match arg {
                Argument::Value(_) => None,
                Argument::Pointer { object, .. } => {
                    object.as_ref().map(|object| object.start as u64..object.end as u64)
                }
                Argument::Local(size) => Some(pointer..pointer + *size as u64),
            };
            Binding { pointer, extent, permission: permissions[index] }
        };
        let memory = Memory::new(checks, &args.iter().enumerate().map(bind).collect::<Vec<_>>(), allocations);
        launch.parts.iter_mut().for_each(|part| memory.write_bounds(checks, &mut part.block));
        let (sub_group_size, allows_unwritten) = (self.sub_group_size(), !settings().check_uninitialised);
        let run = Run { memory, faults: Faults::default(), sub_group_size, allows_unwritten };
        launch.checked = Some(Box::new(Checked { checks: checks.clone(), run, units_run: 0.into() }));
        // With no estimate it never runs inside the call that enqueues it, so it is always the event that fails.
        (launch.estimate, launch.tuner) = (None, None);
    }
}

impl Checked {
    /// # Safety
    /// As for [`Launch::run`].
    pub unsafe fn run(&self, launch: &Launch, units: Range<u64>) -> Result<(), Failure> {
        with_arena(&launch.code, launch.local_bytes, |arena| {
            for (part, units) in launch.parts_of(units.clone()) {
                let mut watch = Watch::new(&self.checks, &self.run, Header::read(&part.block), arena);
                for group @ [x, y, z] in units.map(|unit| part.group(unit)) {
                    // SAFETY: the code was compiled for this block and an arena of this size.
                    watch.group(group, || unsafe { launch.code.entry()(part.block.as_ptr(), arena, x, x + 1, y, z) });
                }
            }
        })?;
        let count = units.end - units.start;
        let is_last = self.units_run.fetch_add(count, AcqRel) + count == launch.units();
        is_last
            .then(|| self.run.faults.report(&self.checks))
            .flatten()
            .map_or(Ok(()), |text| Err(Failure::Checks(text)))
    }
}
