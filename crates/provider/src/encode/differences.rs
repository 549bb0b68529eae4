//! The sequence of differences, in one pass over the sorted keys.

use bytemuck::Zeroable;
use circlegame_core::encoding::{Differences, Encoding};
use circlegame_oblivious::reference::{vartime_fill, vartime_get};
use circlegame_oblivious::{Line, SlotWidth};

use super::Job;
use crate::BuildError;
use crate::keys::BUCKETS;

const GROUP: usize = SlotWidth::GROUP as usize;

pub(super) fn encode(job: &Job<'_>, width: SlotWidth) -> Result<Encoding, BuildError> {
    let entries = u32::try_from(job.key_counts.stored()).map_err(|_| BuildError::TooManyEntries)?;
    let sequence = Differences::for_entries(entries, width, &job.seed);
    let (mut slots, mut written, mut last, mut placed) = (Vec::new(), 0, 0, 0);
    for bucket in 0..BUCKETS {
        let keys = job.keys_in(bucket..bucket + 1)?.keys;
        for key in &keys {
            let (value, start, mut sum) = (sequence.vartime_value(*key), slots.len(), last);
            slots.extend(sequence.slots_for(value - last));
            let landings = slots[start..].iter().filter_map(|slot| sequence.step(&mut sum, *slot));
            if !landings.eq((value > last).then_some(value)) {
                return Err(BuildError::LostEntry);
            }
            last = value;
        }
        let whole = slots.len() / GROUP * GROUP;
        write(job, width, &mut written, &slots[..whole])?;
        slots.drain(..whole);
        placed += keys.len() as u64;
        (job.progress)(placed);
    }
    // Escapes land on nothing, so they pad the last group.
    slots.resize(GROUP, 0);
    write(job, width, &mut written, &slots)?;
    sequence.with_slots(written).map(Encoding::Differences).ok_or(BuildError::TooManyEntries)
}

/// Appends whole groups to the `written` slots.
fn write(
    job: &Job<'_>,
    width: SlotWidth,
    written: &mut u64,
    slots: &[u32],
) -> Result<(), BuildError> {
    let mut lines = vec![Line::zeroed(); width.lines(slots.len() as u32)];
    (0..).zip(slots).for_each(|(i, slot)| vartime_fill(&mut lines, width, i, *slot));
    if !(0..).zip(slots).all(|(i, slot)| vartime_get(&lines, width, i) == *slot) {
        return Err(BuildError::LostEntry);
    }
    job.body.write(*written * u64::from(width.bits()) / 8, bytemuck::cast_slice(&lines))?;
    *written += slots.len() as u64;
    Ok(())
}
