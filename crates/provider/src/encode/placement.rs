//! Finds a slot for every key of one segment.

/// Marks a slot that no key owns.
pub(super) const VACANT: u32 = u32::MAX;

/// No free slot is this many moves away in a table that can be filled in reasonable time.
const HOPELESS: u8 = 100;

/// The keys that look for a slot at once. Each move of one key waits for the last one's cache miss,
/// but the misses of many keys overlap.
const ROUND_KEYS: usize = 256;

/// Returns the key that owns each of `slots` slots, given each key's candidates, or `None` if they
/// do not fit.
///
/// This is Khosla's local search allocation. Each slot has a lower bound on the moves from it to a
/// free one, and a key takes its candidate with the least. At 97% load that needs far fewer moves
/// than a random walk.
pub(super) fn place(candidates: &[[u32; 4]], slots: usize) -> Option<Vec<u32>> {
    let (mut owners, mut distances) = (vec![VACANT; slots], vec![0u8; slots]);
    let mut untried = 0..candidates.len() as u32;
    let (mut unplaced, mut choices) = (Vec::new(), Vec::new());
    loop {
        unplaced.retain(|key| *key != VACANT);
        unplaced.extend(untried.by_ref().take(ROUND_KEYS - unplaced.len()));
        if unplaced.is_empty() {
            return Some(owners);
        }
        choices.extend(unplaced.iter().map(|&key| candidates[key as usize]));
        for (key, choices) in unplaced.iter_mut().zip(choices.drain(..)) {
            let rank = |slot: u32| u64::from(distances[slot as usize]) << 32 | u64::from(slot);
            let [a, b, c, d] = choices.map(rank);
            let (left, right) = (a.min(b), c.min(d));
            let (best, second) = (left.min(right), left.max(right).min(a.max(b)).min(c.max(d)));
            if (best >> 32) as u8 >= HOPELESS {
                return None;
            }
            let slot = best as u32 as usize;
            distances[slot] = ((second >> 32) as u8 + 1).min(HOPELESS);
            std::mem::swap(&mut owners[slot], key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn four_keys_share_four_slots_and_five_do_not() {
        let mut owners = place(&[[0, 1, 2, 3]; 4], 5).unwrap();
        owners.sort_unstable();
        assert_eq!(owners, [0, 1, 2, 3, VACANT]);
        assert_eq!(place(&[[0, 1, 2, 3]; 5], 5), None);
    }
}
