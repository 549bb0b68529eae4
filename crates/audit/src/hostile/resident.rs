//! Attacks on an engine that keeps its dictionary inside.

use circlegame_ta::Fault;
use circlegame_ta::boundary::{Call, LoadNext, Need, Next};

use super::Scenario;
use crate::fixtures::{secret, versions};
use crate::manual::Chunk;

/// Enough questions that the table is scanned part by part, and by no ORAM.
fn ask_many(scenario: &mut Scenario) {
    scenario.questions = [&scenario.questions[..]; 10].concat();
}

/// The chunks that were hashed are not the ones that are copied in.
pub(super) fn alter_the_copy(scenario: &mut Scenario) {
    type Alteration = fn(&mut Vec<Chunk>, &[Chunk]);
    let alterations: [Alteration; 4] = [
        |chunks, _| chunks[0].bytes[9] ^= 1,
        |chunks, _| *chunks.last_mut().unwrap().bytes.last_mut().unwrap() ^= 0x80,
        |chunks, _| chunks.swap(0, 2),
        |chunks, in_service| chunks[1] = in_service[1].clone(),
    ];
    for alter in alterations {
        let mut chunks = scenario.tag_next_version();
        alter(&mut chunks, &scenario.chunks);
        assert_eq!(scenario.host.fill(&chunks), Err(Fault::BadChunk));
        assert_eq!(scenario.host.switch(), Err(Fault::OutOfOrder));
    }

    // Counter mode lets the host flip any bit of a secret table.
    let hidden = secret(&versions()[1]);
    let mut chunks = scenario.host.begin(&hidden).unwrap();
    scenario.host.release(&hidden).unwrap();
    scenario.host.tag(&mut chunks).unwrap();
    chunks[1].bytes[0] ^= 1;
    assert_eq!(scenario.host.fill(&chunks), Err(Fault::BadChunk));
    scenario.expect_service(1);
}

/// Half a table would read as clear, and one that is not shuffled would be read at the wrong rows.
pub(super) fn switch_early(scenario: &mut Scenario) {
    let is_last_chunk = |next, chunks: &[Chunk]| matches!(next, LoadNext::Fill(Need::Chunks(run)) if run.first as usize + 1 == chunks.len());
    for more_steps in [0, 1] {
        let chunks = scenario.tag_next_version();
        while !is_last_chunk(scenario.host.load_next().unwrap(), &chunks) {
            assert_eq!(scenario.host.fill_some(&chunks), Ok(true));
        }
        (0..more_steps).for_each(|_| assert_eq!(scenario.host.fill_some(&chunks), Ok(true)));
        assert_eq!(scenario.host.switch(), Err(Fault::OutOfOrder));
    }
    scenario.expect_service(1);
}

/// It takes nothing from the host while it serves, and no latecomer joins a batch under way.
pub(super) fn interrupt_a_batch(scenario: &mut Scenario) {
    for is_large in [false, true] {
        if is_large {
            ask_many(scenario);
        }
        scenario.admit();
        assert_eq!(scenario.host.walk(), Ok(Vec::new()));
        let (late, Chunk { tag, bytes }) = (scenario.ask(), scenario.chunks[0].clone());
        for (call, payload, fault) in [
            (Call::Turn(1), [&tag[..], &bytes], Fault::OutOfOrder),
            (Call::Walk, [&tag, &[]], Fault::Malformed),
            (Call::Admit(scenario.client.id), [&late, &[]], Fault::Full),
            (Call::Switch, [&[], &[]], Fault::OutOfOrder),
        ] {
            assert_eq!(scenario.host.call(call, payload), Err(fault));
        }
        assert_eq!(scenario.host.send(Call::Collect, [&[], &[]]), Ok(Vec::new()));
        let deliveries = scenario.cycle();
        scenario.expect_answers(deliveries, 1);
        assert_eq!(scenario.host.walk(), Err(Fault::OutOfOrder));
    }
}

/// A batch meets one table, however a load's steps fall between its own.
pub(super) fn load_under_queries(scenario: &mut Scenario) {
    ask_many(scenario);
    scenario.admit();
    let chunks = scenario.tag_next_version();
    assert_eq!(scenario.host.walk(), Ok(Vec::new()));
    scenario.host.fill(&chunks).unwrap();
    assert_eq!(scenario.host.switch(), Err(Fault::OutOfOrder));
    let deliveries = scenario.cycle();
    scenario.expect_answers(deliveries, 1);
    assert_eq!(scenario.host.status().next, Next::Idle);

    scenario.host.switch().unwrap();
    assert!(scenario.host.placement.is_resident);
    scenario.client = scenario.host.connect();
    scenario.expect_service(2);
}

/// The host's clock picks the way that a batch takes, and nothing else.
pub(super) fn lie_about_the_time(scenario: &mut Scenario) {
    for (timing, oram_batch) in [(0, 0), (u64::MAX, 1), (1000, 32)] {
        scenario.host.timing = timing;
        scenario.chunks = scenario.host.serve(&versions()[1]).unwrap();
        assert_eq!(scenario.host.placement.oram_batch, Some(oram_batch));
        scenario.expect_service(1);
    }

    let chunks = scenario.tag_next_version();
    while scenario.host.load_next() != Some(LoadNext::Fill(Need::Timing)) {
        assert_eq!(scenario.host.fill_some(&chunks), Ok(true));
    }
    assert_eq!(scenario.host.call(Call::Fill(0), [&[0; 7], &[]]), Err(Fault::Malformed));
    assert_eq!(scenario.host.switch(), Err(Fault::OutOfOrder));
    scenario.expect_service(1);
}
