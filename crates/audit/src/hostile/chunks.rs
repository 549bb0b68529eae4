//! Attacks on the dictionary's chunks and tags.

use circlegame_core::header::DictionaryError;
use circlegame_ta::Fault;
use circlegame_ta::boundary::Call;

use super::Scenario;
use crate::fixtures::versions;
use crate::manual::Chunk;

/// A cycle over altered chunks fails, and takes the batch with it.
#[track_caller]
fn expect_bad_cycle(scenario: &mut Scenario, alter: impl FnOnce(&mut Vec<Chunk>)) {
    let mut chunks = scenario.chunks.clone();
    alter(&mut chunks);
    scenario.admit();
    assert_eq!(scenario.host.turn(&chunks), Err(Fault::BadChunk));
    assert_eq!(scenario.host.send(Call::Collect, [&[], &[]]), Ok(Vec::new()));
    assert_eq!(scenario.host.turn(&scenario.chunks), Err(Fault::OutOfOrder));
}

pub(super) fn flip(scenario: &mut Scenario) {
    // The last chunk matters most: the verdicts exist by the time that it is checked.
    for at in [0, 1, scenario.chunks.len() - 1] {
        expect_bad_cycle(scenario, |chunks| chunks[at].bytes[0] ^= 1);
        expect_bad_cycle(scenario, |chunks| *chunks[at].bytes.last_mut().unwrap() ^= 0x80);
        expect_bad_cycle(scenario, |chunks| chunks[at].tag[15] ^= 1);
    }
    scenario.expect_service(1);
}

pub(super) fn drop_repeat_and_reorder(scenario: &mut Scenario) {
    // Full chunks stand in for full ones, so that only their tags can give them away.
    expect_bad_cycle(scenario, |chunks| drop(chunks.drain(2..4)));
    expect_bad_cycle(scenario, |chunks| chunks[2] = chunks[0].clone());
    expect_bad_cycle(scenario, |chunks| chunks.swap(0, 2));
    expect_bad_cycle(scenario, |chunks| chunks.rotate_left(2));
    expect_bad_cycle(scenario, |chunks| chunks[0].tag = chunks[2].tag.clone());
    expect_bad_cycle(scenario, |chunks| chunks[0].bytes = chunks[2].bytes.clone());
    scenario.expect_service(1);
}

pub(super) fn stop_short(scenario: &mut Scenario) {
    let chunks = scenario.chunks.clone();
    let (most, last) = chunks.split_at(chunks.len() - 1);
    scenario.admit();
    assert_eq!(scenario.host.turn(most), Ok(Vec::new()));
    assert_eq!(scenario.host.send(Call::Collect, [&[], &[]]), Ok(Vec::new()));
    // A latecomer would miss most of the cycle.
    let late = scenario.ask();
    assert_eq!(scenario.host.admit(scenario.client.id, &late), Err(Fault::Full));
    let deliveries = scenario.host.turn(last).unwrap();
    scenario.expect_answers(deliveries, 1);

    scenario.host.admit(scenario.client.id, &late).unwrap();
    let deliveries = scenario.cycle();
    scenario.expect_answers(deliveries, 1);
}

pub(super) fn mix_two_dictionaries(scenario: &mut Scenario) {
    let mut other = scenario.host.begin(&versions()[2]).unwrap();
    scenario.host.tag(&mut other).unwrap();
    expect_bad_cycle(scenario, |chunks| chunks[3] = other[3].clone());
    expect_bad_cycle(scenario, |chunks| *chunks = other);

    // Tags from an earlier load are worthless, even of the same dictionary.
    let reloaded = scenario.host.serve(&versions()[1]).unwrap();
    let stale = std::mem::replace(&mut scenario.chunks, reloaded);
    expect_bad_cycle(scenario, |chunks| *chunks = stale);
    scenario.expect_service(1);
}

pub(super) fn alter_while_loading(scenario: &mut Scenario) {
    type Alteration = fn(&mut Vec<Chunk>);
    let alterations: [Alteration; 3] = [
        |chunks| chunks[0].bytes[9] ^= 1,
        |chunks| chunks.swap(0, 2),
        |chunks| chunks[2].bytes = versions()[2].chunks(2, 1).into(),
    ];
    for alter in alterations {
        let mut forged = scenario.host.begin(&versions()[1]).unwrap();
        alter(&mut forged);
        assert_eq!(scenario.host.tag(&mut forged), Err(DictionaryError::Altered.into()));
        assert_eq!(scenario.host.switch(), Err(Fault::OutOfOrder));
        expect_bad_cycle(scenario, |chunks| *chunks = forged);
    }

    let mut cut = scenario.host.begin(&versions()[1]).unwrap();
    cut.pop();
    scenario.host.tag(&mut cut).unwrap();
    assert_eq!(scenario.host.switch(), Err(DictionaryError::Cut.into()));
    assert_eq!(scenario.host.switch(), Err(Fault::OutOfOrder));
    expect_bad_cycle(scenario, |chunks| *chunks = cut);

    // A second tag for one place would reuse a nonce.
    let mut chunks = scenario.host.begin(&versions()[1]).unwrap();
    scenario.host.tag(&mut chunks).unwrap();
    assert_eq!(scenario.host.tag(&mut chunks[..1]), Err(Fault::OutOfOrder));
    scenario.expect_service(1);
}
