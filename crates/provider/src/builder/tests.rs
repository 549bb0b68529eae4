//! Lists at the limit of a table, with that limit lowered.

use circlegame_core::encoding::Encoding;
use circlegame_core::header::SignedHeader;

use super::*;
use crate::SecretKey;

/// `paired` then holds up to 7,953 entries, and `cuckoo` 15,906.
const MAX_SLOTS: u32 = 4096;

fn item(n: u64) -> Identifier {
    Identifier::sha256(&bytemuck::cast([n, 0, 0, 0]))
}

fn limited(entries: u64) -> Builder {
    let builder = Builder { max_slots: MAX_SLOTS, ..Builder::with_seed([1; 32]) };
    builder.add_all((0..entries).map(item)).unwrap()
}

fn key() -> SecretKey {
    SecretKey::generate("apps").unwrap()
}

#[test]
fn by_default_a_list_too_large_for_paired_becomes_cuckoo() {
    use Representation::{Cuckoo, Paired};
    // Near the limit, a paired table may turn out not to fit only once it is being filled.
    let near = (7900..7960).step_by(10).map(|entries| (entries, None));
    for (entries, expected) in near.chain([(7000, Some(Paired)), (8000, Some(Cuckoo))]) {
        let bytes = limited(entries).into_bytes(&key()).unwrap();
        let header = SignedHeader::parse(&bytes).unwrap();
        let encoding = Encoding::from_header(header.fields()).unwrap();
        assert!(expected.is_none_or(|expected| encoding.representation() == expected));

        let lines = bytes[header.bytes().len()..].chunks(64).map(bytemuck::pod_read_unaligned);
        let items: Vec<_> = (0..entries).map(item).collect();
        let digests = items.iter().map(Identifier::digest);
        assert!(!encoding.vartime_contains(&lines.collect::<Vec<_>>(), digests).contains(&false));
    }
}

#[test]
fn a_list_that_cannot_fit_fails_before_any_entry_is_placed() {
    let paired = |entries| limited(entries).representation(Representation::Paired);
    for builder in [paired(8000), limited(16_000)] {
        let outcome = builder.on_progress(|_| panic!("it was encoded")).into_bytes(&key());
        assert!(matches!(outcome, Err(BuildError::TooManyEntries)));
    }
    assert_eq!(paired(8000).into_shards(2, &key()).unwrap().len(), 2);
}

#[test]
fn reading_stops_once_the_distinct_entries_plainly_cannot_fit() {
    let folder = tempfile::tempdir().unwrap();
    let prepared = |shards| {
        let mut builder = Builder { max_slots: 64 * MAX_SLOTS, ..Builder::with_seed([1; 32]) }
            .representation(Representation::Paired);
        builder.prepare(shards, folder.path().join("d"), &key()).unwrap();
        builder
    };
    let stops_at = |mut builder: Builder, distinct: u64| {
        (0..1_000_000).find(|n| match builder.add(&item(n % distinct)) {
            Err(BuildError::TooManyEntries) => true,
            outcome => outcome.map(|()| false).unwrap(),
        })
    };
    let capacity = prepared(1).capacity();
    assert!(stops_at(prepared(1), u64::MAX).is_some_and(|row| row > capacity));
    assert_eq!(stops_at(prepared(1), capacity), None);
    assert_eq!(stops_at(prepared(2), u64::MAX), None);
}
