//! Cuckoo tables and Bloom filters, a segment at a time on each core.

use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::Zeroable;
use circlegame_core::Representation;
use circlegame_core::encoding::{Bloom, Cuckoo, Encoding, Grid, Paired, Probed};
use circlegame_core::hashing::Key;
use circlegame_core::header::sha256;
use circlegame_oblivious::reference::{vartime_fill, vartime_get};
use circlegame_oblivious::{Line, Secret, SlotWidth, Table, Verdict};
use rayon::prelude::*;

use super::Job;
use super::placement::{VACANT, bar_clashes, place};
use crate::BuildError;
use crate::keys::{BUCKETS, ValuedKeys};

/// A segment has from this many keys to twice as many, unless it is the only one. Fewer would
/// often not fit in 1.03 slots each, and more would not fit in the cache.
const SEGMENT_KEYS: u64 = 1 << 20;

/// The keys that are looked up together when a segment is checked.
const CHECKED_KEYS: usize = 1024;

pub(super) fn encode(
    job: &mut Job<'_>,
    representation: Representation,
    width: SlotWidth,
) -> Result<Encoding, BuildError> {
    let (width, regions) = match representation {
        Representation::Bloom => (Bloom::WIDTH, job.fpr_bits),
        Representation::Cuckoo => (width, Cuckoo::REGIONS as u8),
        Representation::Paired => (width, Paired::REGIONS as u8),
        other => unreachable!("{other:?} has no encoder"),
    };
    let mut slots_per_key = slots_per_key(representation);
    let segments = 1 << (job.key_counts.stored() / SEGMENT_KEYS).max(1).ilog2();
    if segments > BUCKETS {
        return Err(BuildError::TooManyEntries);
    }
    let sizes =
        job.key_counts.buckets.chunks(BUCKETS / segments).map(|buckets| buckets.iter().sum());
    let fullest: u64 = sizes.max().unwrap_or(0);

    // Large segments all but always fit at once. Small ones may need another seed, or more room.
    loop {
        let slots = (fullest as f64 * slots_per_key).ceil() as u64;
        let table = u32::try_from(slots.max(1).next_multiple_of(SlotWidth::GROUP.into()))
            .ok()
            .map(|slots| Table { width, slots })
            .and_then(|part| Grid::new(part, segments as u32, regions, &job.seed))
            .filter(|grid| grid.region().slots <= job.max_slots)
            .and_then(|grid| Probed::new(representation, grid.with_values(job.value_len)))
            .ok_or(BuildError::TooManyEntries)?;
        match fill(job, &table, segments) {
            Ok(()) => return Ok(Encoding::Probed(table)),
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::TooTight) => slots_per_key *= 1.005,
        }
        let next = sha256(&job.seed);
        job.seed[8..].copy_from_slice(&next[8..]);
    }
}

pub(super) fn capacity(representation: Representation, max_slots: u32) -> u64 {
    let by_slots = f64::from(max_slots) / slots_per_key(representation);
    (by_slots as u64).min(2 * SEGMENT_KEYS * BUCKETS as u64)
}

/// For each key of the fullest segment, in each region, at the first try.
fn slots_per_key(representation: Representation) -> f64 {
    match representation {
        // At 1.443 bits, half would be set. A little more keeps nearly every build below that.
        Representation::Bloom => 1.447 / 32.0,
        Representation::Cuckoo => 1.03 / Cuckoo::REGIONS as f64,
        Representation::Paired => 1.03 / Paired::REGIONS as f64,
        other => unreachable!("{other:?} has no encoder"),
    }
}

enum Stop {
    TooTight,
    Failed(BuildError),
}

fn fill(job: &Job<'_>, table: &Probed, segments: usize) -> Result<(), Stop> {
    let (grid, placed) = (table.grid(), AtomicU64::new(0));
    let (part, buckets) = (grid.part(), BUCKETS / segments);
    (0..segments).into_par_iter().try_for_each(|segment| {
        let sorted =
            job.keys_in(segment * buckets..(segment + 1) * buckets).map_err(Stop::Failed)?;
        let (ValuedKeys { keys, values }, width) = (&sorted, usize::from(job.value_len));
        let mut parts = vec![vec![Line::zeroed(); part.lines()]; grid.body_regions()];
        let first = segment as u32 * part.slots;
        match table {
            Probed::Bloom(bloom) => fill_bloom(bloom, keys, &mut parts),
            Probed::Paired(_) | Probed::Cuckoo(_) => fill_cuckoo(table, first, &sorted, &mut parts),
        }?;

        let read = |region: usize, position: u32| match position.checked_sub(first) {
            Some(offset) if offset < part.slots => vartime_get(&parts[region], part.width, offset),
            _ => 0,
        };
        let is_held = |(run, keys): (usize, &[Key])| {
            holds(table, keys, &values[run * CHECKED_KEYS * width..][..keys.len() * width], read)
        };
        if !keys.chunks(CHECKED_KEYS).enumerate().all(is_held) {
            return Err(Stop::Failed(BuildError::LostEntry));
        }
        for (region, lines) in parts.iter().enumerate() {
            let offset = (region * segments + segment) as u64 * size_of_val(&lines[..]) as u64;
            job.body.write(offset, bytemuck::cast_slice(lines)).map_err(Stop::Failed)?;
        }
        (job.progress)(placed.fetch_add(keys.len() as u64, Ordering::Relaxed) + keys.len() as u64);
        Ok(())
    })
}

/// Whether an engine would find all these keys, each with its value. The reads of each probe have a
/// loop of their own, so that their cache misses overlap.
fn holds(table: &Probed, keys: &[Key], values: &[u8], read: impl Fn(usize, u32) -> u32) -> bool {
    let (pieces, depth) = (table.grid().pieces(), table.grid().depth());
    let mut verdicts = vec![table.initial_verdict(); keys.len()];
    let mut found = vec![Secret::new(0); keys.len() * pieces.count()];
    for (probe, region) in table.probes().enumerate() {
        let sought: Vec<_> = keys.iter().map(|&key| table.sought(key.into(), region)).collect();
        let positions: Vec<_> =
            keys.iter().map(|&key| table.vartime_position(key, probe)).collect();
        let slots = |level: usize| -> Vec<_> {
            positions.iter().map(|&at| Secret::new(read(region * depth + level, at))).collect()
        };
        let (prints, mut matches) = (slots(0), vec![Verdict::NO; keys.len()]);
        table.update_verdicts(&sought, &prints, &mut verdicts);
        table.update_verdicts(&sought, &prints, &mut matches);
        (1..depth).for_each(|level| pieces.keep(level - 1, &matches, &slots(level), &mut found));
    }
    let mut joined = vec![0; values.len()];
    let into = Secret::expose_into(&mut joined, "the keys are entries");
    for (key, own) in found.chunks(pieces.count().max(1)).enumerate() {
        pieces.join(own, &mut into[key * values.len() / keys.len()..]);
    }
    joined == values
        && verdicts.iter().all(|verdict| verdict.byte().expose("the keys are entries") == 1)
}

/// `first` is the position at which the segment starts.
fn fill_cuckoo(
    table: &Probed,
    first: u32,
    ValuedKeys { keys, values }: &ValuedKeys,
    parts: &mut [Vec<Line>],
) -> Result<(), Stop> {
    let (grid, width) = (table.grid(), values.len() / keys.len().max(1));
    let (part, slots) = (grid.part(), grid.regions() * grid.part().slots as usize);
    let starts: Vec<_> = table.probes().map(|region| region as u32 * part.slots).collect();
    let slot = |key, probe: usize| starts[probe] + (table.vartime_position(key, probe) - first);
    let mut candidates: Vec<_> =
        keys.iter().map(|&key| std::array::from_fn(|probe| slot(key, probe))).collect();
    // They take a quarter of the keys' room in the cache.
    let prints: Vec<_> = keys.iter().map(|&key| table.vartime_sought(key, 0)).collect();
    let value = |key: u32| &values[key as usize * width..][..width];
    if width > 0 {
        bar_clashes(&mut candidates, slots, &prints, value);
    }
    let owners = place(&candidates, slots).ok_or(Stop::TooTight)?;
    drop(candidates);
    for (levels, owners) in parts.chunks_mut(grid.depth()).zip(owners.chunks(part.slots as usize)) {
        for (offset, &owner) in (0..).zip(owners).filter(|(_, owner)| **owner != VACANT) {
            vartime_fill(&mut levels[0], part.width, offset, prints[owner as usize]);
            for (piece, lines) in levels[1..].iter_mut().enumerate() {
                vartime_fill(
                    lines,
                    part.width,
                    offset,
                    grid.pieces().vartime_cut(value(owner), piece),
                );
            }
        }
    }
    Ok(())
}

fn fill_bloom(bloom: &Bloom, keys: &[Key], parts: &mut [Vec<Line>]) -> Result<(), Stop> {
    // The segment's true false-positive rate, over the promised one.
    let mut excess = 1.0;
    for (region, lines) in parts.iter_mut().enumerate() {
        let words: &mut [u32] = bytemuck::cast_slice_mut(lines);
        for &key in keys {
            let [offset, bit] = bloom.vartime_place(key, region);
            words[offset as usize] |= bit;
        }
        let set: u32 = words.iter().map(|word| word.count_ones()).sum();
        excess *= 2.0 * f64::from(set) / (32 * words.len()) as f64;
    }
    if excess <= 1.0 { Ok(()) } else { Err(Stop::TooTight) }
}

#[cfg(test)]
mod tests {
    use circlegame_core::Identifier;

    use super::*;

    #[test]
    fn the_check_finds_any_one_fingerprint_or_value_lost() {
        let part = Table { width: SlotWidth::Bits32, slots: SlotWidth::GROUP };
        let grid = Grid::new(part, 1, Paired::REGIONS as u8, &[3; 32]).unwrap().with_values(1);
        let table = Probed::new(Representation::Paired, grid).unwrap();
        let key = |n| grid.spreader().key(Identifier::sha256(&[n; 32]).digest());
        let all = ValuedKeys { keys: (0..100).map(key).collect(), values: (1..=100).collect() };
        let mut parts = vec![vec![Line::zeroed(); part.lines()]; grid.body_regions()];
        assert!(fill_cuckoo(&table, 0, &all, &mut parts).is_ok());

        let read = |region: usize, position| vartime_get(&parts[region], part.width, position);
        let slots =
            (0..grid.body_regions()).flat_map(|region| (0..part.slots).map(move |p| (region, p)));
        for lost in slots {
            let damaged = |region, p| if (region, p) == lost { 0 } else { read(region, p) };
            assert_eq!(holds(&table, &all.keys, &all.values, damaged), read(lost.0, lost.1) == 0);
        }
    }
}
