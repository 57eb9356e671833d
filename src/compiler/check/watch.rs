//! Follows the groups that one thread runs, and answers their guards.
//!
//! After a group's first fault, each of its work-items stops at its next guard that calls here. What else
//! they might report could be only a consequence.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rustc_hash::FxHashSet;
use scoped_tls_hkt::scoped_thread_local;

use super::fault::in_bytes;
use super::memory::Region;
use super::provenance::{TRUSTED, region_of_origin};
use super::shadow::{Conflict, Shadow};
use super::{Action, Checks, Faults, Memory, Site};
use crate::compiler::ir::Space;
use crate::compiler::launch_block::Header;

/// A guard's key holds the work-item's linear local id in these bits, under the index of its site.
pub const ITEM_BITS: u32 = 16;

scoped_thread_local!(static mut WATCH: for<'a> &'a mut (dyn Guards + 'a));

/// What the groups of one launch share.
pub struct Run {
    pub memory: Memory,
    pub faults: Faults,
    pub sub_group_size: usize,
    /// Some libraries read unwritten local memory on purpose, and throw the value away.
    pub allows_unwritten: bool,
}

pub struct Watch<'a> {
    checks: &'a Checks,
    faults: &'a Faults,
    header: Header,
    /// The middle of the arena.
    local_start: u64,
    memory: Memory,
    shadow: Shadow,
    /// Pages of the host's own memory that have been found to exist.
    mapped_pages: FxHashSet<u64>,
    /// Counted from the first group of the header's part.
    group: [u64; 3],
    has_faulted: bool,
    /// How many barriers this thread's groups have passed.
    passed: u64,
    /// For each work-item, that count when it last reached a barrier, and the barrier's site.
    arrivals: Vec<(u64, u32)>,
}

impl<'a> Watch<'a> {
    pub fn new(checks: &'a Checks, run: &'a Run, header: Header, arena: *mut u8) -> Watch<'a> {
        let items = header.local_size.iter().product::<u64>() as usize;
        Watch {
            checks,
            faults: &run.faults,
            header,
            local_start: arena as u64,
            memory: run.memory.in_arena(arena as u64, header.private_bytes),
            shadow: Shadow::new(header.local_bytes, checks.cell_bytes, items, run),
            mapped_pages: FxHashSet::default(),
            group: [0; 3],
            has_faulted: false,
            passed: 0,
            arrivals: vec![(0, 0); items],
        }
    }

    /// Watches while `run` runs one group.
    pub fn group(&mut self, group: [u64; 3], run: impl FnOnce()) {
        (self.group, self.has_faulted, self.passed) = (group, false, self.passed + 1);
        self.shadow.start_group();
        WATCH.set(self, run);
    }

    /// Such as "(70, 0)", a global id.
    fn item(&self, item: u16) -> String {
        let Header { local_size: size, origin, .. } = self.header;
        let local = self.local_id(item);
        self.id([0, 1, 2].map(|d| origin[d].wrapping_add(self.group[d] * size[d] + local[d])))
    }

    fn local_id(&self, item: u16) -> [u64; 3] {
        let ([width, height, _], item) = (self.header.local_size, u64::from(item));
        [item % width, item / width % height, item / width / height]
    }

    fn id(&self, id: [u64; 3]) -> String {
        let numbers: Vec<String> = id.iter().take(self.header.dimensions as usize).map(u64::to_string).collect();
        format!("({})", numbers.join(", "))
    }

    #[cold]
    fn fail(&mut self, site: u32, item: u16, what: &str) {
        let (group, counts) = ([0, 1, 2].map(|d| self.header.first_group[d] + self.group[d]), self.header.num_groups);
        let (global, local) = (self.item(item), self.id(self.local_id(item)));
        let text = format!("{what}\n    in work-item {global}, local id {local} in group {}", self.id(group));
        self.faults.add(site, group[0] + counts[0] * (group[1] + counts[1] * group[2]), text);
        self.has_faulted = true;
    }

    fn judge(&mut self, index: u32, item: u16, [origin, offset, operand]: [u64; 3]) -> Result<(), String> {
        let site = &self.checks.sites[index as usize];
        let (bytes, writes) = (site.bytes.map_or(operand, u64::from), site.action != Action::Read);
        if bytes == 0 || origin == TRUSTED {
            return Ok(());
        }
        let named = region_of_origin(origin).and_then(|index| self.memory.regions.get(index));
        let pointer = named.map_or(origin, |region| region.pointer);
        let address = pointer.wrapping_add(offset);
        let found;
        let region = if named.is_some() {
            named
        } else {
            found = [pointer, address].into_iter().find_map(|start| self.memory.find(start, address, bytes, writes));
            found.as_deref()
        };
        let fault = move |kind: &str| describe(kind, site, region, address, bytes);
        match region.filter(|region| region.extent.is_some()) {
            None if pointer == 0 => return Err(fault("null pointer")),
            None if !is_mapped(&mut self.mapped_pages, address, bytes) => return Err(fault("wild pointer")),
            None => {}
            Some(region) if !region.holds(address, bytes) => return Err(fault("out of bounds")),
            Some(region) if writes && region.room(true) == 0 => return Err(fault("read-only memory")),
            Some(region) if site.action != Action::Write && !site.is_inert && region.room(false) == 0 => {
                return Err(fault("write-only memory"));
            }
            Some(_) => {}
        }
        if address.wrapping_sub(site.alignment.offset.into()) & u64::from(site.alignment.bytes - 1) != 0 {
            return Err(format!("{}; its type needs {}", fault("misaligned"), in_bytes(site.alignment.bytes.into())));
        }

        let stamp = self.shadow.stamp(index, item, site.is_atomic);
        if !site.is_inert && matches!(region, Some(Region { space: Space::Local, .. })) {
            let start = address - self.local_start;
            let value = (writes && !site.is_atomic && site.bytes.is_some()).then_some(operand);
            match self.shadow.access(site, stamp, start..start + bytes, value) {
                Err(Conflict::Unwritten) => return Err(fault("uninitialised local memory")),
                Err(Conflict::Race(earlier)) => {
                    let (theirs, who) = (&self.checks.sites[earlier.site as usize], self.item(earlier.item));
                    let other = format!("the {}{} by work-item {who}", theirs.verb(), theirs.at());
                    return Err(format!("{}, with no barrier since {other}", fault("data race")));
                }
                Ok(()) => {}
            }
        }
        if site.is_atomic {
            self.shadow.atomic(item);
        }
        Ok(())
    }
}

#[cold]
fn describe(kind: &str, site: &Site, region: Option<&Region>, address: u64, bytes: u64) -> String {
    let place = region.map_or_else(|| format!("address {address:#x}"), |region| region.describe(address));
    format!("{kind}: {} of {} at {place}", site.verb(), in_bytes(bytes))
}

/// The device takes any of the host's pointers, so one to memory that we did not allocate may well be good.
fn is_mapped(known: &mut FxHashSet<u64>, address: u64, bytes: u64) -> bool {
    // SAFETY: the call has no preconditions.
    let size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
    // SAFETY: an asynchronous `msync` touches no memory. It fails for a page that is not mapped.
    let exists = |page: u64| unsafe { libc::msync((page * size) as *mut _, 1, libc::MS_ASYNC) } == 0;
    let Some(last) = address.checked_add(bytes - 1) else { return false };
    (address / size..=last / size).all(|page| known.contains(&page) || (exists(page) && known.insert(page)))
}

#[derive(Clone, Copy)]
enum Guard {
    /// With the origin, the offset, and what is stored or the size of a copy.
    Access([u64; 3]),
    ReachBarrier,
    PassBarrier,
    PassSubGroupBarrier,
}

trait Guards {
    /// Whether the work-item must stop.
    fn must_stop(&mut self, guard: Guard, site: u32, item: u16) -> bool;
}

impl Guards for Watch<'_> {
    fn must_stop(&mut self, guard: Guard, site: u32, item: u16) -> bool {
        self.has_faulted |= self.checks.sites[site as usize].may_spin && self.faults.has_any();
        let here = (self.passed, site);
        match guard {
            _ if self.has_faulted => {}
            Guard::Access(operands) => {
                self.judge(site, item, operands).unwrap_or_else(|what| self.fail(site, item, &what))
            }
            Guard::ReachBarrier => self.arrivals[usize::from(item)] = here,
            // The first work-item to pass looks for all.
            Guard::PassBarrier if self.arrivals[usize::from(item)] != here => {}
            Guard::PassBarrier => {
                if let Some(absent) = self.arrivals.iter().position(|&arrival| arrival != here) {
                    let present = self.arrivals.iter().filter(|&&arrival| arrival == here).count();
                    let (all, absent) = (self.arrivals.len(), self.item(absent as u16));
                    let what = format!(
                        "divergent barrier: {present} of {all} work-items reach it, and work-item {absent} does not"
                    );
                    self.fail(site, item, &what);
                }
                self.passed += 1;
                self.shadow.barrier();
            }
            Guard::PassSubGroupBarrier => self.shadow.sub_group_barrier(item),
        }
        self.has_faulted
    }
}

fn answer(guard: Guard, key: u64) -> u64 {
    let ask = || WATCH.with(|watch| watch.must_stop(guard, (key >> ITEM_BITS) as u32, key as u16));
    catch_unwind(AssertUnwindSafe(ask)).unwrap_or(true).into()
}

pub extern "C" fn access(key: u64, origin: u64, offset: u64, operand: u64) -> u64 {
    answer(Guard::Access([origin, offset, operand]), key)
}

pub extern "C" fn reach_barrier(key: u64, _: u64, _: u64, _: u64) -> u64 {
    answer(Guard::ReachBarrier, key)
}

pub extern "C" fn pass_barrier(key: u64, _: u64, _: u64, _: u64) -> u64 {
    answer(Guard::PassBarrier, key)
}

pub extern "C" fn pass_sub_group_barrier(key: u64, _: u64, _: u64, _: u64) -> u64 {
    answer(Guard::PassSubGroupBarrier, key)
}
