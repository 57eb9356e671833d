//! Remembers who last wrote and read each cell of a group's local memory, to find races and unwritten cells.
//!
//! Two accesses race if different work-items make them, one writes, and nothing orders them. A barrier does,
//! and so does a sub-group's barrier within it. So may a lock, which is assumed if the earlier work-item made
//! an atomic after its access and the later one has made an atomic since. One clock runs through all the groups
//! that a thread takes, so nothing is cleared between them.

use std::ops::Range;

use super::{Action, Site};

/// One access. The default is older than any group.
#[derive(Clone, Copy, Default)]
pub struct Stamp {
    time: u64,
    pub site: u32,
    pub item: u16,
    is_atomic: bool,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    write: Stamp,
    /// What a plain store wrote.
    value: Option<u64>,
    /// The second is of another work-item, which nothing orders with the first.
    reads: [Stamp; 2],
}

pub struct Shadow {
    cells: Vec<Cell>,
    cell_shift: u32,
    order: Order,
}

struct Order {
    now: u64,
    group_start: u64,
    last_barrier: u64,
    sub_group_shift: u32,
    last_sub_group_barriers: Vec<u64>,
    /// For each work-item.
    last_atomics: Vec<u64>,
}

impl Order {
    fn tick(&mut self) -> u64 {
        self.now += 1;
        self.now
    }

    #[inline]
    fn is_concurrent(&self, earlier: Stamp, item: u16) -> bool {
        if earlier.time < self.last_barrier || earlier.item == item {
            return false;
        }
        let [theirs, ours] = [earlier.item, item].map(usize::from);
        let sub_group = ours >> self.sub_group_shift;
        let have_met =
            theirs >> self.sub_group_shift == sub_group && earlier.time < self.last_sub_group_barriers[sub_group];
        !have_met && self.last_atomics[theirs].min(self.last_atomics[ours]) <= earlier.time
    }
}

impl Shadow {
    pub fn new(local_bytes: u64, cell_bytes: u64, items: usize, sub_group_size: usize) -> Shadow {
        Shadow {
            cells: vec![Cell::default(); local_bytes.div_ceil(cell_bytes) as usize],
            cell_shift: cell_bytes.ilog2(),
            order: Order {
                now: 0,
                group_start: 0,
                last_barrier: 0,
                sub_group_shift: sub_group_size.ilog2(),
                last_sub_group_barriers: vec![0; items.div_ceil(sub_group_size)],
                last_atomics: vec![0; items],
            },
        }
    }

    pub fn start_group(&mut self) {
        self.barrier();
        self.order.group_start = self.order.now;
    }

    pub fn barrier(&mut self) {
        self.order.last_barrier = self.order.tick();
    }

    pub fn sub_group_barrier(&mut self, item: u16) {
        let sub_group = usize::from(item) >> self.order.sub_group_shift;
        self.order.last_sub_group_barriers[sub_group] = self.order.tick();
    }

    /// Follows any atomic, in whatever space.
    pub fn atomic(&mut self, item: u16) {
        self.order.last_atomics[usize::from(item)] = self.order.now;
    }

    /// Moves the clock on to the next access.
    pub fn stamp(&mut self, site: u32, item: u16, is_atomic: bool) -> Stamp {
        Stamp { time: self.order.tick(), site, item, is_atomic }
    }

    /// Whether this group has written all of a range of local memory.
    #[inline]
    pub fn is_written(&self, bytes: Range<u64>) -> bool {
        let cells = (bytes.start >> self.cell_shift) as usize..=((bytes.end - 1) >> self.cell_shift) as usize;
        self.cells[cells].iter().all(|cell| cell.write.time > self.order.group_start)
    }

    /// Records an access to a range of local memory. `value` is what it stores, if it is a plain store. The error
    /// is the access that it races with.
    #[inline]
    pub fn access(&mut self, site: &Site, stamp: Stamp, bytes: Range<u64>, value: Option<u64>) -> Result<(), Stamp> {
        let order = &self.order;
        let races =
            |earlier: &Stamp| !(earlier.is_atomic && stamp.is_atomic) && order.is_concurrent(*earlier, stamp.item);
        let cells = &mut self.cells[(bytes.start >> self.cell_shift) as usize..(bytes.end >> self.cell_shift) as usize];
        for cell in cells {
            // Work-items may all set a flag to one value.
            let changes_nothing = value.is_some() && cell.value == value;
            if !changes_nothing && races(&cell.write) {
                return Err(cell.write);
            }
            if site.action == Action::Read {
                // A plain read is kept over an atomic one, since it conflicts with more.
                let is_kept =
                    order.is_concurrent(cell.reads[0], stamp.item) && (stamp.is_atomic || !cell.reads[0].is_atomic);
                cell.reads[usize::from(is_kept)] = stamp;
            } else if let Some(read) = cell.reads.into_iter().find(races) {
                return Err(read);
            } else if !(changes_nothing && order.is_concurrent(cell.write, stamp.item)) {
                (cell.write, cell.value) = (stamp, value);
            }
        }
        Ok(())
    }
}
