//! Puts in what a launch has fixed, and reduces the work-item functions to the local and group ids.

use super::ir::{Binary, Builder, Cast, Condition, Global, NoWrap, Op, Query, Space, Type, Value};
use super::kernel::Facts;
use super::launch_block::{Word, header_word};
use super::optimize::Body;
use super::optimize::alias::Alias;
use super::workgroup::Setting;

/// Global ids below this are computed in 32 bits, with room for a group's size to be added.
pub const SMALL_RANGE: u64 = (1 << 31) - (1 << 15);

pub fn specialise(body: &Body, facts: &Facts, setting: &Setting, scratch: Option<Global>) -> Body {
    let pass = Specialise { facts, setting };
    let alias = Alias::new(&body.function, &body.cfg, &setting.objects);
    body.rewritten(|copier, b, value| match body.function[value].op {
        Op::Argument(offset) => Some(pass.word(b, Word { offset, ty: body.function.ty(value) })),
        Op::Query(Query::CollectiveScratch, _) => Some(b.emit(Op::GlobalAddress(scratch?), Type::PTR, &[])),
        Op::Query(query, dimension) => Some(pass.query(b, query, dimension)),
        Op::Compare(condition @ (Condition::Eq | Condition::Ne)) => {
            let args = &body.function[value].args;
            let is_in_arena = matches!(alias.space(args[0], Space::Generic), Space::Local | Space::Private);
            (is_in_arena && body.function.bits(args[1]) == Some(0)).then(|| b.bool(condition == Condition::Ne))
        }
        Op::IsInSpace(space) => Some(match alias.space(body.function[value].args[0], Space::Generic) {
            Space::Generic => {
                let address = copier.args(b, value)[0];
                pass.is_in_space(b, address, space)
            }
            known => b.bool(known == space || (known, space) == (Space::Constant, Space::Global)),
        }),
        _ => None,
    })
}

struct Specialise<'a> {
    facts: &'a Facts,
    setting: &'a Setting,
}

impl Specialise<'_> {
    fn word(&self, b: &mut Builder, word: Word) -> Value {
        match self.facts.pinned(word) {
            Some(bits) => b.constant(word.ty, bits),
            None => b.emit(Op::Argument(word.offset), word.ty, &[]),
        }
    }

    /// Tells the later passes that a value is no more than `most`, and works in 32 bits if the range is small.
    fn bounded(&self, b: &mut Builder, value: Value, most: u64) -> Value {
        if !self.facts.has_small_range {
            return value;
        }
        let narrow = b.cast(Cast::Truncate, Type::I32, value);
        let bounded = b.binary_imm(Binary::UMin, narrow, most as i64);
        b.cast(Cast::SignExtend, Type::I64, bounded)
    }

    fn size(&self, b: &mut Builder, word: Word) -> Value {
        let size = self.word(b, word);
        self.bounded(b, size, SMALL_RANGE)
    }

    fn group(&self, b: &mut Builder, dimension: u8) -> Value {
        match self.facts.pinned(header_word!(groups, dimension)) {
            Some(1) => b.int(Type::I64, 0),
            groups => {
                let group = b.query(Query::GroupId, dimension);
                self.bounded(b, group, groups.map_or(SMALL_RANGE, |groups| groups - 1))
            }
        }
    }

    fn query(&self, b: &mut Builder, query: Query, d: u8) -> Value {
        let grid = &self.setting.grid;
        let widened = |b: &mut Builder, narrow: Value| b.cast(Cast::SignExtend, Type::I64, narrow);
        let width = i64::from(self.setting.sub_group_size);
        let sub_groups = |b: &mut Builder, items: Value| {
            let rounded = b.binary_imm(Binary::Add, items, width - 1);
            b.binary_imm(Binary::UDiv, rounded, width)
        };
        let product = |b: &mut Builder, query: Query| {
            let [x, y, z] = [0, 1, 2].map(|dimension| self.query(b, query, dimension));
            let area = b.binary(Binary::Mul, x, y);
            b.binary(Binary::Mul, area, z)
        };
        match query {
            Query::LocalSize if self.facts.merges_groups => self.query(b, Query::EnqueuedLocalSize, d),
            Query::LocalId | Query::GroupId if self.facts.merges_groups => {
                let [id, offset, size] =
                    [Query::GlobalId, Query::GlobalOffset, Query::LocalSize].map(|query| self.query(b, query, d));
                let place = b.binary(Binary::Sub, id, offset);
                b.binary(if query == Query::LocalId { Binary::URem } else { Binary::UDiv }, place, size)
            }
            Query::LocalLinearId if self.facts.merges_groups => {
                (0..3).rev().fold(b.int(Type::I64, 0), |outer, dimension| {
                    let [size, id] = [Query::LocalSize, Query::LocalId].map(|query| self.query(b, query, dimension));
                    let scaled = b.binary(Binary::Mul, outer, size);
                    b.binary(Binary::Add, scaled, id)
                })
            }
            Query::LocalId => {
                let id = grid.source_id(b, d);
                widened(b, id)
            }
            Query::LocalSize => {
                let size = grid.source_size(b, d);
                widened(b, size)
            }
            Query::LocalLinearId => {
                let id = grid.linear_id(b);
                widened(b, id)
            }
            Query::GroupId => {
                let (group, first) = (self.group(b, d), self.word(b, header_word!(first_group, d)));
                let id = b.binary(Binary::Add, group, first);
                if b.bits(first) == Some(0) { id } else { self.bounded(b, id, SMALL_RANGE) }
            }
            Query::GlobalId => {
                let [size, id] = [grid.source_size(b, d), grid.source_id(b, d)].map(|narrow| widened(b, narrow));
                let group = self.group(b, d);
                let (passed, origin) = (b.binary(Binary::Mul, group, size), self.word(b, header_word!(origin, d)));
                let start = b.binary(Binary::Add, passed, origin);
                let start = self.bounded(b, start, SMALL_RANGE);
                if !self.facts.has_small_range {
                    return b.binary(Binary::Add, start, id);
                }
                let [start, id] = [start, id].map(|wide| b.cast(Cast::Truncate, Type::I32, wide));
                let sum = b.binary_no_wrap(Binary::Add, NoWrap::BOTH, start, id);
                widened(b, sum)
            }
            Query::GlobalLinearId => (0..3).rev().fold(b.int(Type::I64, 0), |outer, dimension| {
                let [size, id, offset] = [Query::GlobalSize, Query::GlobalId, Query::GlobalOffset]
                    .map(|query| self.query(b, query, dimension));
                let (scaled, own) = (b.binary(Binary::Mul, outer, size), b.binary(Binary::Sub, id, offset));
                b.binary(Binary::Add, scaled, own)
            }),
            Query::GlobalSize => self.size(b, header_word!(global_size, d)),
            Query::GlobalOffset => self.size(b, header_word!(global_offset, d)),
            Query::NumGroups => self.size(b, header_word!(num_groups, d)),
            Query::EnqueuedLocalSize => self.size(b, header_word!(enqueued_local_size, d)),
            Query::WorkDimensions => self.word(b, header_word!(dimensions, 0)),
            Query::MaxSubGroupSize => b.int(Type::I64, width),
            Query::SubGroupId | Query::SubGroupLocalId => {
                let id = self.query(b, Query::LocalLinearId, 0);
                b.binary_imm(if query == Query::SubGroupId { Binary::UDiv } else { Binary::URem }, id, width)
            }
            Query::SubGroupSize => {
                let (items, id) = (product(b, Query::LocalSize), self.query(b, Query::LocalLinearId, 0));
                let start = b.binary_imm(Binary::And, id, -width);
                let left = b.binary(Binary::Sub, items, start);
                b.binary_imm(Binary::SMin, left, width)
            }
            Query::NumSubGroups | Query::EnqueuedNumSubGroups => {
                let items =
                    product(b, if query == Query::NumSubGroups { Query::LocalSize } else { Query::EnqueuedLocalSize });
                sub_groups(b, items)
            }
            Query::CollectiveScratch | Query::TileId | Query::TileSize => unreachable!("{query:?} is not asked here"),
        }
    }

    fn is_in_space(&self, b: &mut Builder, address: Value, space: Space) -> Value {
        let middle = b.emit(Op::GlobalAddress(self.setting.arena), Type::PTR, &[]);
        let above = b.binary(Binary::Sub, address, middle);
        let below = b.not(above);
        let [local, private] =
            [(above, header_word!(local_bytes, 0)), (below, header_word!(private_bytes, 0))].map(|(distance, word)| {
                let extent = self.word(b, word);
                b.compare(Condition::ULt, distance, extent)
            });
        match space {
            Space::Local => local,
            Space::Private => private,
            _ => {
                let in_arena = b.binary(Binary::Or, local, private);
                b.not(in_arena)
            }
        }
    }
}
