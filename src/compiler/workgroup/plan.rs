//! Chooses the tile in which a region runs.

use super::cost::Model;
use super::divergence::Divergence;
use super::linearise::linearise;
use super::records::Records;
use super::shapes::{Shapes, Tile};
use super::{Setting, Width};
use crate::compiler::ir::Op;
use crate::compiler::optimize::Body;
use crate::compiler::optimize::waits::may_wait;

/// A tile whose code would be larger than this is not worth its compile time, unless it is the least.
const MAX_SIZE: f32 = 2500.0;
/// A larger tile must be this much quicker.
const MARGIN: f32 = 0.96;

pub struct Plan {
    pub tile: Tile,
    /// The lanes of the general version.
    pub least_lanes: u8,
    /// The region with masks in place of its divergent branches, if the tile has lanes.
    pub linearised: Option<Body>,
    /// Whether each [`Width`] other than the present one would choose another tile.
    pub alternatives: Vec<Width>,
}

pub fn with_masks(body: &Body) -> Body {
    let divergence = Divergence::new(body, [true, false, false]);
    if divergence.has_divergent_branch() {
        linearise(&divergence)
    } else {
        divergence.body.folded().with_canonical_loops()
    }
}

/// At most `extent` work-items along axes 0 and 1 have anything to do.
pub fn choose(body: &Body, setting: &Setting, extent: [u32; 2]) -> Plan {
    let holds_sub_group =
        body.function.insts(&body.cfg.order).any(|value| matches!(body.function[value].op, Op::SubGroup(_)));
    if holds_sub_group {
        let tile = Tile { lanes: setting.sub_group_size as u8, rows: 1 };
        return Plan { tile, least_lanes: tile.lanes, linearised: Some(with_masks(body)), alternatives: Vec::new() };
    }
    let least = setting.generator.lanes();
    // Lanes in step would wait for one another for ever.
    if least == 1 || extent[0] == 1 || setting.max_tile < least.into() || may_wait(body) {
        return Plan { tile: Tile::SINGLE, least_lanes: 1, linearised: None, alternatives: Vec::new() };
    }
    let has_rows = extent[1] > 1 && !Divergence::new(body, [false, true, false]).has_divergent_branch();
    let linearised = with_masks(body);
    let shapes = Shapes::new(&linearised, Tile { lanes: least, rows: 2 }, [0, 1], least);
    let records = Records::find(&linearised, &shapes, &setting.objects);
    let model = Model { body: &linearised, shapes: &shapes, records: &records, generator: setting.generator };

    let single = Shapes::new(body, Tile { lanes: least, rows: 1 }, [0, 1], 1);
    let mut ranked = vec![(Tile::SINGLE, Model { body, shapes: &single, ..model }.estimate(Tile::SINGLE).cycles)];
    for (vectors, rows) in [(1, 1), (2, 1), (1, 2), (4, 1), (2, 2), (1, 4), (8, 1), (4, 2), (2, 4), (1, 8)] {
        let tile = Tile { lanes: least * vectors, rows };
        let (lanes, rows) = (u32::from(tile.lanes), u32::from(rows));
        let is_least = vectors == 1 && rows == 1;
        if !is_least
            && (lanes > extent[0] || rows > extent[1] || lanes * rows > setting.max_tile || (rows > 1 && !has_rows))
        {
            continue;
        }
        // A wider tile can lose a stride that rests on alignment.
        let own = (vectors > 1).then(|| Shapes::new(&linearised, Tile { rows: 2, ..tile }, [0, 1], tile.lanes));
        let estimate = Model { shapes: own.as_ref().unwrap_or(&shapes), ..model }.estimate(tile);
        // What does not fill a tile runs in the least one, under a mask.
        let filled = (extent[0] / lanes * lanes * (extent[1] / rows * rows)) as f32 / (extent[0] * extent[1]) as f32;
        let leftover =
            if is_least { estimate.cycles * lanes as f32 / (extent[0] % lanes).max(1) as f32 } else { ranked[1].1 };
        if is_least || estimate.size <= MAX_SIZE {
            ranked.push((tile, estimate.cycles * filled + leftover * 1.3 * (1.0 - filled)));
        }
    }
    if std::env::var_os("CRANECL_DUMP").is_some() {
        eprintln!("{}\n{ranked:?}", linearised.function);
    }
    let tile = pick(&ranked, setting.tuning.width);
    let alternatives = Width::ALL.into_iter().filter(|&width| pick(&ranked, width) != tile).collect();
    Plan { tile, least_lanes: least, linearised: (tile.lanes > 1).then_some(linearised), alternatives }
}

fn pick(ranked: &[(Tile, f32)], width: Width) -> Tile {
    let best = |fits: &dyn Fn(Tile) -> bool| {
        ranked
            .iter()
            .copied()
            .filter(|&(tile, _)| fits(tile))
            .reduce(|best, next| if next.1 < best.1 * MARGIN { next } else { best })
    };
    let (usual, cycles) = best(&|_| true).expect("one work-item at a time always works");
    let area = |tile: Tile| u32::from(tile.lanes) * u32::from(tile.rows);
    let other = match width {
        Width::Usual => None,
        Width::Wider => best(&|tile| area(tile) > area(usual) && (usual.lanes == 1 || area(tile) == 2 * area(usual))),
        Width::Narrower => best(&|tile| area(tile) < area(usual) && (tile.lanes == 1 || 2 * area(tile) == area(usual))),
        Width::Reshaped => best(&|tile| area(tile) == area(usual) && tile != usual),
    };
    other.filter(|&(_, other)| other < 2.5 * cycles).map_or(usual, |(tile, _)| tile)
}
