//! Each representation's size, and its false-positive rate.

use circlegame::Representation;
use circlegame::{Dictionary, Identifier};
use circlegame_core::encoding::Encoding;

use crate::support::{builder, dictionary, items, key};

pub(crate) fn encoding(dictionary: &Dictionary) -> Encoding {
    Encoding::from_header(dictionary.info().header().fields()).unwrap()
}

/// The right answers, by the plain look-up.
pub(crate) fn reference(dictionary: &Dictionary, queries: &[Identifier]) -> Vec<bool> {
    encoding(dictionary).vartime_contains(dictionary.body(), queries.iter().map(Identifier::digest))
}

#[test]
fn each_is_within_a_twentieth_of_the_papers_size_and_errs_as_computed() {
    const ENTRIES: u64 = 1 << 20;
    let strangers = items(1 << 40..(1 << 40) + 1_000_000);
    // Table II, for a promise of ten bits. A paired table is held to the cuckoo table's.
    let paper = [1.03 * 12.0, 1.44 * 10.0, 1.02 * 12.0, 1.03 * 12.0];
    for (&representation, paper) in Representation::ALL.iter().zip(paper) {
        let dictionary = dictionary(builder(ENTRIES).fpr_bits(10).representation(representation));
        let bits = dictionary.info().file_len() as f64 * 8.0 / ENTRIES as f64;
        assert!((bits / paper - 1.0).abs() < 0.05, "{representation} takes {bits} bits an entry");
        errs_as_computed(&dictionary, &strangers);
    }
}

#[test]
fn small_and_wide_ones_err_as_computed() {
    let strangers = items(1 << 40..(1 << 40) + 300_000);
    // With one entry nearly every slot is empty, and must match nothing.
    for (entries, fpr_bits) in [(50_000, 3), (50_000, 14), (50_000, 30), (1, 10)] {
        for &representation in Representation::ALL {
            let builder = builder(entries).fpr_bits(fpr_bits).representation(representation);
            errs_as_computed(&dictionary(builder), &strangers);
        }
    }
}

#[track_caller]
fn errs_as_computed(dictionary: &Dictionary, strangers: &[Identifier]) {
    let (info, trials) = (dictionary.info(), strangers.len() as f64);
    let rate = encoding(dictionary).false_positive_rate(info.entries());
    let hits = reference(dictionary, strangers).into_iter().filter(|hit| *hit).count() as f64;
    let case = format!("{:?} at {} bits", info.representation(), info.fpr_bits());
    println!("{case}: {} bytes, {hits} hits, {:.1} computed", info.file_len(), rate * trials);
    assert!(rate <= 0.5f64.powi(info.fpr_bits().into()), "{case}: {rate}");
    assert!((hits - rate * trials).abs() <= 4.0 * (rate * trials).sqrt(), "{case}: {hits} hits");
}

#[test]
fn the_computed_rate_keeps_every_promise() {
    for &representation in Representation::ALL {
        // The sizes that fill a table of a few groups to the brim.
        for (fpr_bits, entries) in (1..=30).zip([3976, 2830, 5661].into_iter().cycle()) {
            let dictionary =
                dictionary(builder(entries).fpr_bits(fpr_bits).representation(representation));
            let rate = encoding(&dictionary).false_positive_rate(entries);
            assert!(rate <= 0.5f64.powi(fpr_bits.into()), "{representation}: {rate} at {fpr_bits}");
        }
    }
}

#[test]
fn every_small_size_builds() {
    // Around 497 entries the smallest cuckoo table is as full as it gets, and seeds fail.
    for entries in (1..=20).chain(480..=510).chain(990..=996) {
        for &representation in Representation::ALL {
            let dictionary =
                dictionary(builder(entries).fpr_bits(10).representation(representation));
            assert_eq!(dictionary.info().entries(), entries);
            assert!(!reference(&dictionary, &items(0..entries)).contains(&false));
        }
    }
}

#[test]
fn each_entry_is_in_its_home_shard_alone() {
    // With three entries, some shards are empty.
    for (entries, &representation) in
        [3, 4000].into_iter().flat_map(|n| [n; 4]).zip(Representation::ALL.iter().cycle())
    {
        let members = items(0..entries);
        let files = builder(entries).representation(representation).into_shards(5, &key()).unwrap();
        let shards: Vec<_> =
            files.iter().map(|file| Dictionary::from_bytes(file).unwrap()).collect();
        assert_eq!(shards.iter().map(|shard| shard.info().entries()).sum::<u64>(), entries);
        for (index, dictionary) in (0..).zip(&shards) {
            let shard = dictionary.info().shard().unwrap();
            assert_eq!((shard.index(), shard.count()), (index, 5));
            let at_home = members.iter().map(|member| shard.home(member.digest()) == index);
            assert!(at_home.eq(reference(dictionary, &members)), "{representation}");
            assert!(dictionary.info().holds(members[0].kind()));
        }
    }
}
