//! Splits each address into the pointer that it was derived from and an offset.
//!
//! An access is judged against the object that its pointer came from, so one that lands in a neighbour is
//! still caught. Both parts are plain integers, which follow the address through selects and blocks. So no
//! check rests on the optimiser's belief that an address stays in its object.

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::compiler::ir::{Binary, Builder, Function, Op, Query, Type, Value};
use crate::compiler::optimize::Body;

/// An origin is this plus the index of a region, or else an address. No address is so high.
const REGION_TAG: u64 = 0xC4A3_EC10 << 32;
/// The origin of memory that only built-ins reach.
pub const TRUSTED: u64 = REGION_TAG - 1;

pub fn origin_of_region(index: usize) -> u64 {
    REGION_TAG + index as u64
}

pub fn region_of_origin(origin: u64) -> Option<usize> {
    (origin >> 32 == REGION_TAG >> 32).then_some(origin as u32 as usize)
}

/// The origin and offset of each value that has been derived. Any other is its own origin.
#[derive(Default)]
pub struct Provenance(SecondaryMap<Value, Option<[Value; 2]>>);

impl Provenance {
    /// Adds the instructions and block parameters. The next sweep removes those that no check has used.
    pub fn new(body: Body, object_count: usize) -> (Body, Provenance) {
        let (cfg, mut b, mut provenance) = (body.cfg, Builder::new(body.function), Provenance::default());
        let is_wide = |b: &Builder, value: Value| b.ty(value) == Type::PTR;
        for &block in &cfg.order {
            for param in b[block].params.clone() {
                if is_wide(&b, param) {
                    provenance.0[param] = Some([(); 2].map(|()| b.add_param(block, Type::I64)));
                }
            }
            b.switch_to(block);
            for value in std::mem::take(&mut b[block].insts) {
                b[block].insts.push(value);
                provenance.0[value] = provenance.derive(&mut b, value, object_count);
            }
            let mut terminator = std::mem::take(&mut b[block].terminator);
            for edge in terminator.edges_mut() {
                for arg in edge.args.clone() {
                    if is_wide(&b, arg) {
                        edge.args.extend(provenance.parts(&mut b, arg));
                    }
                }
            }
            b[block].terminator = terminator;
        }
        (Body { function: b.finish(), cfg }, provenance)
    }

    pub fn derived(&self, address: Value) -> Option<[Value; 2]> {
        self.0[address]
    }

    /// A pointer that was never set is taken for null.
    fn parts(&self, function: &mut Function, address: Value) -> [Value; 2] {
        let zero = function.constant(Type::I64, 0);
        self.0[address].unwrap_or([if function[address].op == Op::Undef { zero } else { address }, zero])
    }

    fn derive(&self, b: &mut Builder, value: Value, object_count: usize) -> Option<[Value; 2]> {
        let args = b[value].args.clone();
        let origin = match b[value].op {
            Op::GlobalAddress(object) => origin_of_region(object.index()),
            Op::SlotAddress(slot) => origin_of_region(object_count + slot.index()),
            Op::Query(Query::CollectiveScratch, _) => TRUSTED,
            Op::Binary(Binary::Offset, _) => {
                let [origin, offset] = self.parts(b, args[0]);
                return Some([origin, b.binary(Binary::Add, offset, args[1])]);
            }
            Op::Select if b.ty(value) == Type::PTR => {
                let [then, otherwise] = [args[1], args[2]].map(|side| self.parts(b, side));
                return Some([0, 1].map(|part| b.select(args[0], then[part], otherwise[part])));
            }
            _ => return None,
        };
        Some([origin, 0].map(|bits| b.constant(Type::I64, bits)))
    }
}
