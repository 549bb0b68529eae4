//! What `horam` answers across epochs, and what its host sees of that.

use std::collections::BTreeMap;

use circlegame_audit::fixtures::{Dictionary, item, patched, policy, represented, secret, valued};
use circlegame_audit::manual::{ManualHost, Received};
use circlegame_audit::recorder::Recorder;
use circlegame_audit::statistics::is_uniform;
use circlegame_core::Engine;
use circlegame_core::Representation::{Cuckoo, Paired};
use circlegame_ta::storage::{Medium, PAGE_LEN};

/// Asks for whole epochs, in frames of many sizes. Every answer is checked against a plain look-up.
/// Returns the length of an epoch, and the page of each read that the queries made, in order.
fn pages(dictionary: &Dictionary, epochs: u64, question: impl Fn(u64) -> u64) -> (usize, Vec<u64>) {
    let mut host = ManualHost::new(&Recorder::new(16 << 20), policy());
    host.engine = Engine::HORAM;
    let chunks = host.serve(dictionary).unwrap();
    let (mut client, epoch) = (host.connect(), u64::from(host.placement.epoch.unwrap()));
    let (mut pages, mut asked) = (Vec::new(), 0);
    for size in [1, 5, 16, 3, 40].into_iter().cycle() {
        // With the shuffle done first, and no frame across two epochs, all reads are the queries' own.
        while host.keep_up(&chunks).unwrap() {}
        let size = size.min(epoch - asked % epoch);
        let questions: Vec<_> = (asked..asked + size).map(&question).map(item).collect();
        host.admit(client.id, &client.ask(&questions)).unwrap();
        let mut deliveries = Vec::new();
        while let Some((call, payload)) = host.next_call(&chunks) {
            deliveries.extend(host.send(call, [&payload, &[]]).unwrap());
            for read in host.store.asked.iter().filter(|read| read.medium == Medium::Disk) {
                assert_eq!(read.bytes.len(), PAGE_LEN);
                pages.push(read.offset / PAGE_LEN as u64);
            }
        }
        assert!(matches!(host.receive(&mut client, &deliveries[0].1), Received::Answers(_)));
        host.log.clear();
        asked += size;
        if asked == epochs * epoch {
            break;
        }
    }
    (epoch as usize, pages)
}

#[test]
fn answers_are_right_across_epochs_at_one_page_for_each_region() {
    const ENTRIES: u64 = 150_000;
    let with_values = valued(0..ENTRIES / 4, 1, (Paired, 10), 7);
    for (dictionary, regions) in [
        (represented(ENTRIES, Paired, 30), 2),
        (represented(ENTRIES, Cuckoo, 10), 4),
        (valued(0..ENTRIES / 8, 1, (Cuckoo, 14), 32), 4),
        (patched(&secret(&with_values), ENTRIES..ENTRIES + 50, 0..50), 2),
    ] {
        // Members, strangers, and the same few again and again.
        let (epoch, pages) =
            pages(&dictionary, 4, |n| [n * 101, ENTRIES + n, n % 7][n as usize % 3]);
        assert_eq!(pages.len(), 4 * epoch * regions);
    }
}

/// The reads of one region, epoch by epoch, as pages from the start of its copy.
fn by_epoch(epoch: usize, pages: &[u64], region: usize) -> Vec<Vec<u64>> {
    let own: Vec<_> = pages.iter().skip(region).step_by(2).copied().collect();
    let start = |set| *own.chunks(epoch).skip(set).step_by(2).flatten().min().unwrap();
    let starts = [start(0), start(1)];
    let epochs = own.chunks(epoch).zip(starts.iter().cycle());
    epochs.map(|(pages, start)| pages.iter().map(|page| page - start).collect()).collect()
}

/// A page of this table holds 13 records, and an epoch reads half of all. If a record could be read
/// twice, some page would be read more often than it has records.
#[test]
fn no_record_is_read_twice_in_an_epoch() {
    let dictionary = valued(0..100, 1, (Paired, 30), 32);
    for stride in [0, 1] {
        let (epoch, pages) = pages(&dictionary, 150, |n| n * stride);
        let mut most = BTreeMap::new();
        for reads in [0, 1].into_iter().flat_map(|region| by_epoch(epoch, &pages, region)) {
            for page in &reads {
                let count = reads.iter().filter(|other| *other == page).count();
                most.entry(*page)
                    .and_modify(|most: &mut usize| *most = count.max(*most))
                    .or_insert(count);
            }
        }
        assert!(most.len() == 5 && most.values().all(|most| (9..=13).contains(most)), "{most:?}");
    }
}

#[test]
fn pages_are_uniform_for_repeated_and_for_distinct_queries() {
    // One part, so that all pages are full but the last, which is left out.
    const PAGES: u64 = 8;
    let dictionary = represented(13_000, Paired, 30);
    for stride in [0, 1] {
        let (epoch, pages) = pages(&dictionary, 60, |n| n * stride);
        let [one, other] = [0, 1].map(|region| by_epoch(epoch, &pages, region).concat());
        assert_eq!(one.iter().max(), Some(&PAGES));
        let full = |pair: &(&u64, &u64)| *pair.0 < PAGES && *pair.1 < PAGES;
        assert!(is_uniform(one.iter().filter(|page| **page < PAGES), PAGES as usize));
        // Nor does a page tell of the next, of the other region's, or of that step's in the next epoch.
        for second in [&one[1..], &other[..], &one[epoch..]] {
            assert!(is_uniform(one.iter().zip(second).filter(full), (PAGES * PAGES) as usize));
        }
    }
}
