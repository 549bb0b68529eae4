//! Finds a slot for every key of one segment.

/// Marks a slot that no key owns.
pub(super) const VACANT: u32 = u32::MAX;

/// No free slot is this many moves away in a table that can be filled in reasonable time.
const HOPELESS: u8 = 100;

/// The keys that look for a slot at once. Each move of one key waits for the last one's cache miss,
/// but the misses of many keys overlap.
const ROUND_KEYS: usize = 256;

/// Returns the key that owns each of `slots` slots, given each key's candidates, or `None` if they
/// do not fit. A candidate of `slots` itself is one that the key must not take.
///
/// This is Khosla's local search allocation. Each slot has a lower bound on the moves from it to a
/// free one, and a key takes its candidate with the least. At 97% load that needs far fewer moves
/// than a random walk.
pub(super) fn place(candidates: &[[u32; 4]], slots: usize) -> Option<Vec<u32>> {
    let (mut owners, mut distances) = (vec![VACANT; slots], vec![0u8; slots + 1]);
    distances[slots] = HOPELESS;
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

/// Bars keys from each slot that they share with another of the same fingerprint, unless all have
/// the same value. Whichever lay there would give the others a wrong value.
pub(super) fn bar_clashes<'a>(
    candidates: &mut [[u32; 4]],
    slots: usize,
    prints: &[u32],
    value: impl Fn(u32) -> &'a [u8],
) {
    let mut by_print: Vec<(u32, u32)> = prints.iter().copied().zip(0..).collect();
    by_print.sort_unstable();
    let mut wanted = Vec::new();
    for same in by_print.chunk_by(|one, other| one.0 == other.0).filter(|same| same.len() > 1) {
        wanted.clear();
        wanted
            .extend(same.iter().flat_map(|&(_, key)| candidates[key as usize].map(|to| (to, key))));
        wanted.sort_unstable();
        let sharing = wanted.chunk_by(|one, other| one.0 == other.0);
        let differ =
            |keys: &&[(u32, u32)]| keys[1..].iter().any(|it| value(it.1) != value(keys[0].1));
        for &(slot, key) in sharing.filter(differ).flatten() {
            let own = &mut candidates[key as usize];
            *own = own.map(|to| if to == slot { slots as u32 } else { to });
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

    #[test]
    fn only_keys_that_would_read_each_others_values_lose_a_slot() {
        let mut candidates = [[0, 1, 2, 3], [3, 4, 5, 6], [0, 4, 7, 8], [1, 7, 8, 9]];
        let values = [b"a", b"b", b"c", b"a"];
        bar_clashes(&mut candidates, 10, &[7, 7, 8, 7], |key| values[key as usize]);
        assert_eq!(candidates, [[0, 1, 2, 10], [10, 4, 5, 6], [0, 4, 7, 8], [1, 7, 8, 9]]);
        assert_eq!(place(&[[0, 1, 1, 1]; 2], 1), None);
    }
}
