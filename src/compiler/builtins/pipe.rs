//! Pipes: a ring of packets behind a lock, which kernels reach through host calls.

use parking_lot::Mutex;

use super::collective::broadcast;
use super::definition::{Call, Definition, FIXED, action, each, single};
use super::expr::{Expr, call_host, effect, if_else, if_then, literal, query};
use super::sub_group::shuffle;
use super::types::{Number, ValueType};
use crate::compiler::ir::{HostFunction, Op, Query, SubGroup};
use crate::compiler::module::ImageAccess;

/// The start of a pipe's memory. The packets follow it.
pub struct Pipe {
    packet_size: u32,
    capacity: u32,
    ends: Mutex<[End; 2]>,
}

/// The packets that have passed one end of the pipe since it was made.
#[derive(Clone, Copy, Default)]
struct End {
    reserved: u64,
    /// Catches up with `reserved` whenever no reservation is open.
    committed: u64,
    open_reservations: u64,
}

const READ: u64 = 0;
const WRITE: u64 = 1;
/// `CLK_NULL_RESERVE_ID`, and -1. Any other reservation is its count and then its first slot, in 32 bits each.
const FAILED: u64 = u64::MAX;

impl Pipe {
    /// An empty pipe, to be written at the start of [`Pipe::bytes`] bytes that are aligned to 8.
    pub fn new(packet_size: u32, capacity: u32) -> Pipe {
        Pipe { packet_size, capacity, ends: Mutex::default() }
    }

    pub fn bytes(&self) -> u64 {
        size_of::<Pipe>() as u64 + u64::from(self.packet_size) * u64::from(self.capacity)
    }

    fn at<'a>(address: u64) -> &'a Pipe {
        // SAFETY: a kernel gets a pipe only as an argument, whose memory outlives the launch.
        unsafe { &*(address as *const Pipe) }
    }
}

extern "C" fn reserve(pipe: u64, end: u64, count: u64, _: u64) -> u64 {
    let pipe = Pipe::at(pipe);
    let mut ends = pipe.ends.lock();
    let limit = ends[1 - end as usize].committed + if end == WRITE { pipe.capacity.into() } else { 0 };
    let end = &mut ends[end as usize];
    let first = end.reserved;
    if count == 0 || first + count > limit {
        return FAILED;
    }
    end.reserved += count;
    end.open_reservations += 1;
    (count << 32) | (first % u64::from(pipe.capacity))
}

extern "C" fn commit(pipe: u64, end: u64, reservation: u64, _: u64) -> u64 {
    let end = &mut Pipe::at(pipe).ends.lock()[end as usize];
    if reservation != FAILED && end.open_reservations > 0 {
        end.open_reservations -= 1;
        if end.open_reservations == 0 {
            end.committed = end.reserved;
        }
    }
    0
}

extern "C" fn transfer<const END: u64>(address: u64, reservation: u64, index: u64, packet: u64) -> u64 {
    if reservation == FAILED || index >= reservation >> 32 {
        return FAILED;
    }
    let pipe = Pipe::at(address);
    let slot = (u64::from(reservation as u32) + index) % u64::from(pipe.capacity);
    let slot = address + size_of::<Pipe>() as u64 + slot * u64::from(pipe.packet_size);
    let (from, to) = if END == WRITE { (packet, slot) } else { (slot, packet) };
    // SAFETY: the slot lies in the pipe's memory and is reserved, and the kernel points to one packet.
    unsafe { std::ptr::copy(from as *const u8, to as *mut u8, pipe.packet_size as usize) };
    0
}

extern "C" fn packets_held(pipe: u64, _: u64, _: u64, _: u64) -> u64 {
    let ends = Pipe::at(pipe).ends.lock();
    ends[WRITE as usize].committed - ends[READ as usize].reserved
}

extern "C" fn capacity(pipe: u64, _: u64, _: u64, _: u64) -> u64 {
    Pipe::at(pipe).capacity.into()
}

pub(super) fn define(name: &str, args: &[ValueType]) -> Option<Definition> {
    let (definition, refused) = match name {
        "is_valid_reserve_id" => return Some(each(FIXED, "bool(reserve_id)", |[id]| id.ne(FAILED as i64))),
        "get_pipe_num_packets" => (each(FIXED, "uint(_)", |[pipe]| call_host(packets_held, false, &[pipe])), None),
        "get_pipe_max_packets" => (each(FIXED, "uint(_)", |[pipe]| call_host(capacity, false, &[pipe])), None),
        _ => match name.strip_suffix("read_pipe") {
            Some(action) => (at_end(action, READ, transfer::<READ>)?, Some(ImageAccess::WriteOnly)),
            None => (at_end(name.strip_suffix("write_pipe")?, WRITE, transfer::<WRITE>)?, Some(ImageAccess::ReadOnly)),
        },
    };
    Some(definition.only_if(matches!(args.first(), Some(ValueType::Pipe(access, _)) if Some(*access) != refused)))
}

fn at_end(prefix: &str, end: u64, transfer: HostFunction) -> Option<Definition> {
    let at_end = move |function: HostFunction, call: &Call, operand: Expr| {
        call_host(function, false, &[call.arg(0), literal(Number::ULONG, end as i64), operand])
    };
    let reserving = |share: fn(Expr, Expr) -> Expr, id: Option<Query>| {
        single(FIXED, "reserve_id(_, uint)", move |call| {
            let [own] = if_else(leads(id), || [at_end(reserve, call, call.arg(1))], || [call.arg(0).like(0)]);
            share(leads(id), own)
        })
    };
    let committing = |barrier: Option<Op>, id: Option<Query>| {
        action(FIXED, "void(_, reserve_id)", move |call| {
            barrier.into_iter().for_each(|barrier| effect(barrier, &[]));
            if_then(leads(id), || _ = at_end(commit, call, call.arg(1)));
        })
    };
    Some(match prefix {
        "" => single(FIXED, "int(_, *) | int(_, reserve_id, uint, *)", move |call| {
            if call.args.len() == 4 {
                return call_host(transfer, false, &[0, 1, 2, 3].map(|index| call.arg(index)));
            }
            let reservation = at_end(reserve, call, literal(Number::UINT, 1));
            let status = call_host(transfer, false, &[call.arg(0), reservation, reservation.like(0), call.arg(1)]);
            at_end(commit, call, reservation);
            status
        }),
        "reserve_" => reserving(|_, own| own, None),
        "work_group_reserve_" => reserving(broadcast, Some(Query::LocalLinearId)),
        "sub_group_reserve_" => {
            reserving(|_, own| shuffle(own, literal(Number::UINT, 0)), Some(Query::SubGroupLocalId))
        }
        "commit_" => committing(None, None),
        "work_group_commit_" => committing(Some(Op::Barrier), Some(Query::LocalLinearId)),
        "sub_group_commit_" => committing(Some(Op::SubGroup(SubGroup::Barrier)), Some(Query::SubGroupLocalId)),
        _ => return None,
    })
}

/// Whether this work-item acts for the group that the id counts in. With no group, each acts for itself.
fn leads(id: Option<Query>) -> Expr {
    id.map_or(literal(Number::BOOL, 1), |id| query(id).eq(0))
}
