//! What a launch has found, and the words for it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::memory::{Permission, Region, quoted};
use super::{Action, Checks, Site};

/// A report lists no more faults than this.
const MOST_LISTED: usize = 10;

/// The first fault of each group is counted. For each site, that of the lowest group is kept.
#[derive(Default)]
pub struct Faults {
    has_any: AtomicBool,
    by_site: Mutex<BTreeMap<u32, Found>>,
}

struct Found {
    group: u64,
    groups: u64,
    text: String,
}

impl Faults {
    pub(super) fn has_any(&self) -> bool {
        self.has_any.load(Relaxed)
    }

    /// `group` is a linear id.
    pub(super) fn add(&self, site: u32, group: u64, text: String) {
        self.has_any.store(true, Relaxed);
        let mut by_site = self.by_site.lock();
        let found = by_site.entry(site).or_insert(Found { group: u64::MAX, groups: 0, text: String::new() });
        found.groups += 1;
        if group < found.group {
            (found.group, found.text) = (group, text);
        }
    }

    /// A line for each fault, if there are any.
    pub fn report(&self, checks: &Checks) -> Option<String> {
        let by_site = self.by_site.lock();
        let mut report = String::new();
        for (&site, Found { groups, text, .. }) in by_site.iter().take(MOST_LISTED) {
            let position = checks.sites[site as usize].position.as_ref();
            let position = position.map_or_else(String::new, |position| format!("{position}: "));
            let _ = write!(report, "\n{position}error: {text}");
            if *groups > 1 {
                let _ = write!(report, ", and in {} more of the groups", groups - 1);
            }
        }
        if by_site.len() > MOST_LISTED {
            let _ = write!(report, "\nand faults at {} more places", by_site.len() - MOST_LISTED);
        }
        (!report.is_empty()).then(|| format!("kernel{} failed its checks:{report}", quoted(&checks.kernel)))
    }
}

impl Site {
    /// Such as "atomic update".
    pub(super) fn verb(&self) -> &'static str {
        match (self.action, self.is_atomic) {
            (Action::Read, false) => "read",
            (Action::Read, true) => "atomic read",
            (Action::Write, false) => "write",
            (Action::Write, true) => "atomic write",
            (Action::Update, _) => "atomic update",
            (Action::Barrier, _) => "barrier",
            (Action::Call, _) => "call",
        }
    }

    /// Such as " at k.cl:7", or nothing.
    pub(super) fn at(&self) -> String {
        self.position.as_ref().map_or_else(String::new, |position| format!(" at {position}"))
    }
}

pub(super) fn in_bytes(count: u64) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}

impl Region {
    /// Such as "offset 256 of argument 0 'p' (256 bytes, read-only)".
    pub(super) fn describe(&self, address: u64) -> String {
        let Some(extent) = &self.extent else {
            let offset = address.wrapping_sub(self.pointer) as i64;
            return format!("offset {offset} from {} ({:#x})", self.name, self.pointer);
        };
        let permission = match self.permission {
            Permission::ReadWrite => "",
            Permission::ReadOnly => ", read-only",
            Permission::WriteOnly => ", write-only",
        };
        let (offset, size) = (address.wrapping_sub(extent.start) as i64, in_bytes(extent.end - extent.start));
        format!("offset {offset} of {} ({size}{permission})", self.name)
    }
}
