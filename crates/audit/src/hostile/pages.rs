//! Attacks on what `horam` keeps on the host's disk: the pages of its copies, and the pieces of its
//! shuffle.

use circlegame_ta::Fault;
use circlegame_ta::boundary::Call;
use circlegame_ta::storage::{Medium, PAGE_LEN};

use super::Scenario;
use super::paths::{expect_discarded, reload};
use crate::manual::{Bucket, RecordingStore};

/// Changes what the host is about to bring, given the disk as it is, and as it was two epochs ago.
type Change = fn(&mut Vec<Bucket>, &[u8], &[u8]);

/// A flipped bit, a page from the next place, an earlier epoch's page, and one page too few.
const CHANGES: [Change; 4] = [
    |asked, _, _| asked[0].bytes[100] ^= 1,
    |asked, disk, _| bring(&mut asked[0], disk, PAGE_LEN),
    |asked, _, stale| bring(&mut asked[0], stale, 0),
    |asked, _, _| asked[0].bytes.truncate(PAGE_LEN - 1),
];

fn bring(read: &mut Bucket, disk: &[u8], shift: usize) {
    let page = (read.offset as usize + shift) % disk.len();
    read.bytes[..PAGE_LEN].copy_from_slice(&disk[page..][..PAGE_LEN]);
}

fn waits_for_disk(store: &RecordingStore) -> bool {
    store.asked.first().is_some_and(|read| read.medium == Medium::Disk)
}

fn finish_upkeep(scenario: &mut Scenario) {
    while scenario.host.keep_up(&scenario.chunks).unwrap() {}
}

/// Goes on until the first epoch's place on the disk is in use again, and returns the disk as it was.
fn pass_two_epochs(scenario: &mut Scenario) -> Vec<u8> {
    let stale = scenario.host.store.disk.clone();
    let queries = 2 * scenario.host.placement.epoch.unwrap() as usize;
    (0..queries.div_ceil(scenario.questions.len())).for_each(|_| scenario.expect_service(1));
    stale
}

/// Each change ends the engine once it waits for the disk, and the honest pages do not bring it back.
fn expect_bad_pages(scenario: &mut Scenario, reach_the_disk: fn(&mut Scenario)) {
    for change in CHANGES {
        let stale = pass_two_epochs(scenario);
        reach_the_disk(scenario);
        let RecordingStore { asked, disk, .. } = &mut scenario.host.store;
        let honest = asked.clone();
        change(asked, disk, &stale);
        assert_eq!(scenario.host.walk(), Err(Fault::BadPage));
        scenario.host.store.asked = honest;
        expect_discarded(scenario);
        reload(scenario);
        scenario.client = scenario.host.connect();
    }
}

pub(super) fn alter_move_and_replay_pages(scenario: &mut Scenario) {
    expect_bad_pages(scenario, |scenario| {
        finish_upkeep(scenario);
        scenario.admit();
        while !waits_for_disk(&scenario.host.store) {
            scenario.host.walk().unwrap();
        }
    });
}

pub(super) fn alter_move_and_replay_pieces(scenario: &mut Scenario) {
    expect_bad_pages(scenario, |scenario| {
        while !waits_for_disk(&scenario.host.store) {
            assert!(scenario.host.keep_up(&scenario.chunks).unwrap());
        }
    });
}

/// A chunk that was genuine at the load is altered for a later shuffle.
pub(super) fn alter_a_chunk(scenario: &mut Scenario) {
    scenario.chunks[0].bytes[0] ^= 1;
    assert_eq!(scenario.host.keep_up(&scenario.chunks), Err(Fault::BadPage));
    expect_discarded(scenario);
}

/// Queries that come at any point of a shuffle get right answers, and so do those after it.
pub(super) fn interrupt_a_shuffle(scenario: &mut Scenario) {
    for steps in (0..240).step_by(37) {
        for _ in 0..steps {
            scenario.host.keep_up(&scenario.chunks).unwrap();
        }
        scenario.expect_service(1);
    }
    finish_upkeep(scenario);
    assert_eq!(scenario.host.walk(), Err(Fault::OutOfOrder));
    scenario.expect_service(1);
}

/// A copy that is half made would read as clear.
pub(super) fn meddle_with_a_load(scenario: &mut Scenario) {
    for is_altered in [false, true] {
        let chunks = scenario.tag_next_version();
        while !waits_for_disk(&scenario.host.staged_store) {
            assert_eq!(scenario.host.fill_some(&chunks), Ok(true));
        }
        if is_altered {
            scenario.host.staged_store.asked[0].bytes[0] ^= 1;
            assert_eq!(scenario.host.fill_some(&chunks), Err(Fault::BadPage));
        }
        assert_eq!(scenario.host.switch(), Err(Fault::OutOfOrder));
        assert_eq!(scenario.host.call(Call::Fill(0), [&[], &[]]), Err(Fault::OutOfOrder));
    }
    scenario.expect_service(1);
}
