//! Between a patch's changes and its body.

use std::collections::BTreeMap;

use circlegame_core::hashing::QueryKey;
use circlegame_core::patch::PatchTable;
use circlegame_core::{DIGEST_LEN, Digest};
use circlegame_oblivious::{Secret, SlotWidth};

use crate::value::StoredValue;

const WORD: usize = size_of::<u32>();

const OF_AN_ENTRY: &str = "it is the hash of an entry";

/// What a patch says of one digest.
#[derive(Clone, Copy)]
pub(super) struct Change {
    /// The bits of a [`State`](circlegame_core::patch::State).
    pub(super) state: u8,
    pub(super) value: StoredValue,
    /// Its place in the order of all changes, from 1.
    pub(super) order: u32,
}

pub(super) type Changes = BTreeMap<Digest, Change>;

/// How the changes of one patch are stored.
#[derive(Clone, Copy)]
pub(super) struct Records {
    /// The bytes of a value, and then of an order.
    pub(super) width: usize,
    pub(super) order_len: usize,
}

impl Records {
    pub(super) fn value_len(self) -> u8 {
        (self.width + self.order_len) as u8
    }

    /// `None` if the changes are too many for a patch.
    pub(super) fn encode(
        self,
        changes: &Changes,
        seed: &[u8; 32],
    ) -> Option<(PatchTable, Vec<u8>)> {
        // With 3% of the slots spare, the last keys find one in about thirty tries.
        let slots = changes.len() + changes.len() / 32 + 1;
        let slots = slots.next_multiple_of(SlotWidth::GROUP as usize);
        let table = PatchTable::new(slots as u32, self.value_len(), seed)?;
        let mut body = vec![0; table.layout().body_len() as usize];
        let mut write = |first_region: usize, slot: u32, bytes: &[u8]| {
            for (region, word) in (first_region..).zip(bytes.chunks(WORD)) {
                body[(region * slots + slot as usize) * WORD..][..word.len()].copy_from_slice(word);
            }
        };

        let key = |digest: &Digest| QueryKey::from(table.spreader().key(digest));
        let mut by_bucket: Vec<_> =
            changes.keys().map(|it| (table.bucket(key(it)).expose(OF_AN_ENTRY), it)).collect();
        by_bucket.sort_unstable();
        let mut buckets: Vec<_> = by_bucket.chunk_by(|one, other| one.0 == other.0).collect();
        // The fullest are the hardest to place, so they go first.
        buckets.sort_by_key(|bucket| std::cmp::Reverse(bucket.len()));
        let mut is_taken = vec![false; slots];
        for bucket in buckets {
            let slot =
                |digest, by: u32| table.slot(key(digest), Secret::new(by)).expose(OF_AN_ENTRY);
            let fits = |by: &u32| {
                let mut own: Vec<_> = bucket.iter().map(|(_, digest)| slot(digest, *by)).collect();
                own.sort_unstable();
                own.windows(2).all(|pair| pair[0] != pair[1])
                    && own.iter().all(|slot| !is_taken[*slot as usize])
            };
            let by = (0..=u32::MAX).find(fits)?;
            write(0, bucket[0].0, &by.to_le_bytes());
            for (_, digest) in bucket {
                let Change { state, value, order } = changes[*digest];
                let order = &order.to_le_bytes()[..self.order_len];
                write(
                    1,
                    slot(digest, by),
                    &[&digest[..], &[state], &value[..self.width], order].concat(),
                );
                is_taken[slot(digest, by) as usize] = true;
            }
        }
        Some((table, body))
    }

    /// The changes in a body that is not encrypted. Those that have no order get the first.
    pub(super) fn decode(self, table: &PatchTable, body: &[u8]) -> Changes {
        let region_len = table.layout().region_len as usize;
        let change = |slot: usize| {
            let words =
                body.chunks(region_len).skip(1).map(|region| &region[slot * WORD..][..WORD]);
            let bytes: Vec<u8> = words.flatten().copied().collect();
            let (digest, record) = bytes.split_first_chunk::<DIGEST_LEN>()?;
            let (mut value, mut order) = (StoredValue::default(), 1u32.to_le_bytes());
            value[..self.width].copy_from_slice(&record[1..][..self.width]);
            order[..self.order_len].copy_from_slice(&record[1 + self.width..][..self.order_len]);
            let change = Change { state: record[0], value, order: u32::from_le_bytes(order) };
            (change.state != 0).then_some((*digest, change))
        };
        (0..region_len / WORD).filter_map(change).collect()
    }
}
