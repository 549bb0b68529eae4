//! One query's slots in one region, for the engines that look queries up one by one.

use circlegame_core::encoding::Probed;
use circlegame_core::hashing::QueryKey;
use circlegame_oblivious::{Secret, Verdict};

pub(super) struct Tally<'a> {
    table: &'a Probed,
    key: QueryKey,
    region: usize,
    /// Whether the fingerprint in each of its slots matched.
    matches: [[Verdict; 1]; 2],
}

impl<'a> Tally<'a> {
    #[inline(always)]
    pub(super) fn new(table: &'a Probed, key: QueryKey, region: usize) -> Self {
        Self { table, key, region, matches: [[Verdict::NO]; 2] }
    }

    /// Brings the verdict up to date at level zero, and at each later level a piece of the value.
    /// `read` gives that level's slot at a position.
    #[inline(always)]
    pub(super) fn take(
        &mut self,
        level: usize,
        verdict: &mut [Verdict],
        value: &mut [Secret<u32>],
        read: impl Fn(Secret<u32>) -> Secret<u32>,
    ) {
        let Self { table, key, region, .. } = *self;
        for (probe, matched) in table.probes_in(region).zip(&mut self.matches) {
            let slot = [read(table.position(key, probe))];
            if let Some(piece) = level.checked_sub(1) {
                table.grid().pieces().keep(piece, matched, &slot, value);
            } else {
                let sought = [table.sought(key, region)];
                table.update_verdicts(&sought, &slot, verdict);
                table.update_verdicts(&sought, &slot, matched);
            }
        }
    }
}
