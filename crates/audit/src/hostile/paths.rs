//! Attacks on the ORAM engine's trees.

use circlegame_core::Engine;
use circlegame_core::header::DictionaryError;
use circlegame_ta::Fault;
use circlegame_ta::boundary::{Call, Need, Next};

use super::Scenario;
use crate::fixtures::versions;
use crate::manual::Bucket;

/// The application has dropped its trees and the queries in flight, and takes nothing more.
#[track_caller]
pub(super) fn expect_discarded(scenario: &mut Scenario) {
    assert_eq!(scenario.host.walk(), Err(Fault::OutOfOrder));
    assert_eq!(scenario.host.send(Call::Collect, [&[], &[]]), Err(Fault::OutOfOrder));
    let frame = scenario.ask();
    assert_eq!(scenario.host.admit(scenario.client.id, &frame), Err(Fault::OutOfOrder));
}

/// The paths that are asked for after a few honest steps are altered, and that ends the trees.
/// The honest paths do not bring them back.
#[track_caller]
fn expect_bad_path(scenario: &mut Scenario, alter: impl FnOnce(&mut Vec<Bucket>)) {
    scenario.admit();
    for _ in 0..3 {
        assert_eq!(scenario.host.walk(), Ok(Vec::new()));
    }
    let honest = scenario.host.store.asked.clone();
    alter(&mut scenario.host.store.asked);
    assert_eq!(scenario.host.walk(), Err(Fault::BadPath));
    scenario.host.store.asked = honest;
    expect_discarded(scenario);
}

pub(super) fn reload(scenario: &mut Scenario) {
    scenario.chunks = scenario.host.serve(&versions()[1]).unwrap();
}

/// A path's top bucket has been written many times by the load.
pub(super) fn replay(scenario: &mut Scenario) {
    expect_bad_path(scenario, |asked| asked[0].bytes = asked[0].older.take().unwrap());
    reload(scenario);
    scenario.expect_service(1);
}

/// The last bucket is a leaf, which seldom holds what a query needs and may never have been
/// written.
pub(super) fn alter(scenario: &mut Scenario) {
    expect_bad_path(scenario, |asked| asked.last_mut().unwrap().bytes[0] ^= 1);
    reload(scenario);
    expect_bad_path(scenario, |asked| asked[0].bytes.fill(0));
}

pub(super) fn swap(scenario: &mut Scenario) {
    // Two levels of one path, and then two regions' paths.
    expect_bad_path(scenario, |asked| asked.swap(0, 1));
    reload(scenario);
    expect_bad_path(scenario, |asked| {
        let half = asked.len() / 2;
        asked.rotate_left(half);
    });
}

pub(super) fn use_the_trees_of_an_earlier_load(scenario: &mut Scenario) {
    let stale = scenario.host.store.clone();
    reload(scenario);
    scenario.host.store = stale;
    scenario.admit();
    assert_eq!(scenario.host.cycle(&[]), Err(Fault::BadPath));
    expect_discarded(scenario);
}

pub(super) fn abandon(scenario: &mut Scenario) {
    expect_bad_path(scenario, Vec::clear);
    reload(scenario);

    // No other call gets round a path that is due, or has it asked for again.
    scenario.admit();
    scenario.host.walk().unwrap();
    let first = scenario.chunks[0].clone();
    assert_eq!(scenario.host.turn(&[first]), Err(Fault::OutOfOrder));
    assert_eq!(scenario.host.switch(), Err(Fault::OutOfOrder));
    assert_eq!(scenario.host.call(Call::Fill(0), [&[], &[]]), Err(Fault::OutOfOrder));
    assert_eq!(scenario.host.call(Call::Collect, [&[], &[]]), Ok(Vec::new()));
    scenario.host.call(Call::Close(scenario.client.id), [&[], &[]]).unwrap();
    assert_eq!(scenario.host.status().next, Next::Step(Need::Storage));
    assert_eq!(scenario.host.cycle(&[]), Ok(Vec::new()));
    scenario.client = scenario.host.connect();
    scenario.expect_service(1);
}

pub(super) fn meddle_with_a_load(scenario: &mut Scenario) {
    let mut forged = scenario.host.begin(&versions()[2]).unwrap();
    forged[0].bytes[0] ^= 1;
    assert_eq!(scenario.host.tag(&mut forged), Err(DictionaryError::Altered.into()));
    assert_eq!(scenario.host.call(Call::Fill(0), [&[], &[]]), Err(Fault::OutOfOrder));

    // A region's second chunk is altered only after the commitment was checked.
    let mut chunks = scenario.tag_next_version();
    chunks[1].bytes[0] ^= 1;
    assert_eq!(scenario.host.fill(&chunks), Err(Fault::BadChunk));
    assert_eq!(scenario.host.switch(), Err(Fault::OutOfOrder));

    // The engine has room for one chunk at a time.
    let chunks = scenario.tag_next_version();
    let tags = [&chunks[0].tag[..], &chunks[1].tag].concat();
    let bytes = [&chunks[0].bytes[..], &chunks[1].bytes].concat();
    assert_eq!(scenario.host.call(Call::Fill(2), [&tags, &bytes]), Err(Fault::Malformed));

    // Trees that are empty or half full would read as clear.
    for (steps, is_altered) in [(0, false), (9, false), (9, true)] {
        let chunks = scenario.tag_next_version();
        (0..steps).for_each(|_| assert_eq!(scenario.host.fill_some(&chunks), Ok(true)));
        if is_altered {
            scenario.host.staged_store.asked[0].bytes[0] ^= 1;
            assert_eq!(scenario.host.fill_some(&chunks), Err(Fault::BadPath));
        }
        assert_eq!(scenario.host.switch(), Err(Fault::OutOfOrder));
    }
    scenario.expect_service(1);
}

pub(super) fn load_under_queries(scenario: &mut Scenario) {
    scenario.admit();
    scenario.host.walk().unwrap();
    assert_eq!(scenario.host.serve(&versions()[2]).err(), Some(Fault::OutOfOrder));
    let deliveries = scenario.cycle();
    scenario.expect_answers(deliveries, 1);

    // The trees that were filled meanwhile are whole.
    scenario.host.switch().unwrap();
    scenario.client = scenario.host.connect();
    scenario.expect_service(2);
}

/// A carousel's batch leaves no room to fill trees beside it, and it goes on serving.
pub(super) fn load_beside_a_carousel(scenario: &mut Scenario) {
    scenario.host.engine = Engine::ORAM;
    assert!(matches!(scenario.host.serve(&versions()[2]), Err(Fault::NoRoom { .. })));
    scenario.expect_service(1);
}
