//! Decides where the lanes should hold the components of a work-item's own vector types, and not work-items.
//!
//! A kernel that was written in `float16`s needs no transposition that way, and a sixteenth of the registers.

use super::bundles::Bundles;
use super::cost::cycles_in;
use super::join::join;
use super::shapes::Tile;
use super::{Setting, Tuning, Width};
use crate::compiler::ir::Values;
use crate::compiler::optimize::Body;
use crate::compiler::optimize::slots::accessed_type;

/// Bundles must make one work-item this many times as quick to be used at all, and this many to be tried first.
const LEAST_GAIN: f32 = 1.3;
const CLEAR_GAIN: f32 = 2.0;
/// The estimate for work-items in lanes leaves out masks and much of the spilling.
const ALLOWANCE: f32 = 2.0;

/// One work-item's code with its bundles as vectors.
pub struct Bundled {
    pub body: Body,
    pub cycles: f32,
    /// How many times as quick as scalar code it is.
    gain: f32,
    /// Whether most of its vectors fill a register.
    is_full: bool,
}

pub fn bundle(body: &Body, setting: &Setting) -> Option<Bundled> {
    let bundles = Bundles::find(body, setting);
    let joined = (!bundles.list.is_empty()).then(|| join(body, &bundles))?;
    let [scalar, cycles] = [body, &joined].map(|body| cycles_in(body, Tile::SINGLE, setting));
    let is_full = |members: &&Values| {
        members.len() as u32 * accessed_type(&body.function, members[0]).bits().max(32)
            >= 32 * u32::from(setting.generator.lanes())
    };
    let is_full = 2 * bundles.list.iter().filter(is_full).count() > bundles.list.len();
    Some(Bundled { body: joined, cycles, gain: scalar / cycles, is_full }).filter(|bundled| bundled.gain > LEAST_GAIN)
}

/// Chooses for the whole kernel, before its loops are reshaped, and offers the other choice to the tuner.
pub fn choose_lanes(body: &Body, setting: &mut Setting) {
    let Some(Bundled { cycles, gain, is_full, .. }) = bundle(body, setting) else { return };
    let (tuning, across) =
        (setting.tuning, cycles_in(body, Tile { lanes: setting.generator.lanes(), rows: 1 }, setting));
    let is_alone = setting.grid.bounds() == [1; 3];
    setting.has_components_in_lanes =
        (gain > CLEAR_GAIN && (is_alone || is_full && cycles < ALLOWANCE * across)) != tuning.swaps_lanes;
    setting.alternatives.push(Tuning { swaps_lanes: !tuning.swaps_lanes, width: Width::default(), ..tuning });
}
