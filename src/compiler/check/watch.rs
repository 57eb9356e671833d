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
use super::shadow::Shadow;
use super::unwritten::{Read, Store, Unwritten};
use super::{Action, Checks, Faults, Memory, Site};
use crate::compiler::ir::Space;
use crate::compiler::launch_block::Header;

/// A guard's key holds the work-item's linear local id in these bits, under the index of its site.
pub const ITEM_BITS: u32 = 16;
/// Above that is the taint of what is written or used.
pub const TAINT_SHIFT: u32 = 44;
/// The answer that ends a work-item. Any other is twice the taint of what is read.
pub const STOP: u64 = 1;

scoped_thread_local!(static mut WATCH: for<'a> &'a mut (dyn Guards + 'a));

/// What the groups of one launch share.
pub struct Run {
    pub memory: Memory,
    pub faults: Faults,
    pub sub_group_size: usize,
    /// Whether what is read from unwritten local memory may be used.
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
    allows_unwritten: bool,
    unwritten: Unwritten,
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
            shadow: Shadow::new(header.local_bytes, checks.cell_bytes, items, run.sub_group_size),
            allows_unwritten: run.allows_unwritten,
            unwritten: Unwritten::default(),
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
        self.unwritten.clear();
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

    /// Blames the read that a taint comes from.
    #[cold]
    fn fail_tainted(&mut self, taint: u32, user: u32) {
        let Read { site, item, address, bytes } = self.unwritten.read(taint);
        let (region, sites) = (self.memory.find(address, address, bytes, false), &self.checks.sites);
        let mut what = describe("uninitialised local memory", &sites[site as usize], region.as_deref(), address, bytes);
        if user != site {
            what += &format!(", which the {}{} depends on", sites[user as usize].verb(), sites[user as usize].at());
        }
        self.fail(site, item, &what);
    }

    /// Moves taints into or out of `store`, or other memory if that is `None`. Gives the taint of what is read.
    #[inline]
    fn follow(&mut self, access: Read, store: Option<Store>, taint: u32) -> u32 {
        let (Read { item, address, bytes, .. }, site) = (access, &self.checks.sites[access.site as usize]);
        let start = address.wrapping_sub(self.local_start);
        let reads_local = store == Some(Store::Local) && site.action != Action::Write && !self.allows_unwritten;
        let is_unwritten = |bytes| reads_local && !self.shadow.is_written(bytes);
        let is_new = is_unwritten(start..start.wrapping_add(bytes));
        if site.is_inert || (self.unwritten.is_empty() && !is_new) {
            return 0;
        }
        let new = if is_new { self.unwritten.add(access) } else { 0 };
        let held = |byte: u64| match store {
            _ if is_unwritten(start.wrapping_add(byte)..start.wrapping_add(byte + 1)) => new,
            Some(store) => self.unwritten.taint(store, address + byte),
            None => 0,
        };
        let used = match (site.action, site.bytes) {
            (Action::Read, Some(_)) => return (0..bytes).map(held).max().unwrap_or(0),
            (Action::Read, None) => {
                let taints = (0..bytes).map(held).collect();
                self.unwritten.carried.insert(item, taints);
                0
            }
            (Action::Write, _) => {
                let carried = self.unwritten.carried.remove(&item).unwrap_or_default();
                let taints = (0..bytes as usize).map(|byte| carried.get(byte).map_or(taint, |&own| own.max(taint)));
                // A copy may take a struct's padding along, so one good byte clears it.
                let used = if store.is_none() { taints.clone().min().unwrap_or(0) } else { 0 };
                store.into_iter().for_each(|store| self.unwritten.mark(store, address, taints.clone()));
                used
            }
            _ => (0..bytes).map(held).fold(taint, u32::max),
        };
        if used != 0 {
            self.fail_tainted(used, access.site);
        }
        0
    }

    /// Gives the taint of what is read.
    fn judge(&mut self, index: u32, item: u16, taint: u32, [origin, offset, operand]: [u64; 3]) -> Result<u32, String> {
        let site = &self.checks.sites[index as usize];
        let (bytes, writes) = (site.bytes.map_or(operand, u64::from), site.action != Action::Read);
        let access = |address: u64| Read { site: index, item, address, bytes };
        if bytes == 0 {
            return Ok(0);
        }
        if origin == TRUSTED {
            return Ok(self.follow(access(offset), Some(Store::Scratch), taint));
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
        let store = match region.map(|region| region.space) {
            Some(Space::Local) => Some(Store::Local),
            Some(Space::Private) => Some(Store::Private(item, region_of_origin(origin))),
            _ => None,
        };
        let loaded = self.follow(access(address), store, taint);
        if !site.is_inert && !self.has_faulted && store == Some(Store::Local) {
            let start = address - self.local_start;
            let value = (writes && !site.is_atomic && site.bytes.is_some()).then_some(operand);
            if let Err(earlier) = self.shadow.access(site, stamp, start..start + bytes, value) {
                let (theirs, who) = (&self.checks.sites[earlier.site as usize], self.item(earlier.item));
                let other = format!("the {}{} by work-item {who}", theirs.verb(), theirs.at());
                let race = describe(
                    "data race",
                    site,
                    self.memory.find(pointer, address, bytes, writes).as_deref(),
                    address,
                    bytes,
                );
                return Err(format!("{race}, with no barrier since {other}"));
            }
        }
        if site.is_atomic {
            self.shadow.atomic(item);
        }
        Ok(loaded)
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
    UseTainted,
    ReachBarrier,
    PassBarrier,
    PassSubGroupBarrier,
}

trait Guards {
    fn answer(&mut self, guard: Guard, key: u64) -> u64;
}

impl Guards for Watch<'_> {
    fn answer(&mut self, guard: Guard, key: u64) -> u64 {
        let (item, site) = (key as u16, ((key % (1 << TAINT_SHIFT)) >> ITEM_BITS) as u32);
        let (taint, mut loaded) = ((key >> TAINT_SHIFT) as u32, 0);
        self.has_faulted |= self.checks.sites[site as usize].may_spin && self.faults.has_any();
        let here = (self.passed, site);
        match guard {
            _ if self.has_faulted => {}
            Guard::Access(operands) => match self.judge(site, item, taint, operands) {
                Ok(taint) => loaded = taint,
                Err(what) => self.fail(site, item, &what),
            },
            Guard::UseTainted => self.fail_tainted(taint, site),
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
        if self.has_faulted { STOP } else { 2 * u64::from(loaded) }
    }
}

fn answer(guard: Guard, key: u64) -> u64 {
    catch_unwind(AssertUnwindSafe(|| WATCH.with(|watch| watch.answer(guard, key)))).unwrap_or(STOP)
}

pub extern "C" fn access(key: u64, origin: u64, offset: u64, operand: u64) -> u64 {
    answer(Guard::Access([origin, offset, operand]), key)
}

pub extern "C" fn use_tainted(key: u64, _: u64, _: u64, _: u64) -> u64 {
    answer(Guard::UseTainted, key)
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
