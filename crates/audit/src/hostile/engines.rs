//! Attacks that work on any engine. They run on each one.

use circlegame_ta::Fault;
use circlegame_ta::boundary::{Call, Next};

use super::Scenario;
use super::swaps::seal;
use crate::fixtures::versions_for;

/// One wrong bit in what an engine is brought drops every query in flight.
pub(super) fn alter_a_step(scenario: &mut Scenario) {
    scenario.admit();
    let outcome = loop {
        let (call, mut payload) = scenario.host.next_call(&scenario.chunks).unwrap();
        if let Some(byte) = payload.last_mut() {
            *byte ^= 1;
            break scenario.host.send(call, [&payload, &[]]);
        }
        assert_eq!(scenario.host.send(call, [&[], &[]]), Ok(Vec::new()));
    };
    assert!(
        matches!(outcome, Err(Fault::BadChunk | Fault::BadPath | Fault::BadDevice)),
        "{outcome:?}"
    );
    assert_eq!(scenario.host.send(Call::Collect, [&[], &[]]).unwrap_or_default(), []);

    scenario.chunks = scenario.host.serve(&versions_for(scenario.host.engine)[1]).unwrap();
    scenario.expect_service(1);
}

/// An abandoned load cannot go on or be served, and the queries in flight do not notice.
pub(super) fn abandon_a_load(scenario: &mut Scenario) {
    scenario.admit();
    let mut chunks = scenario.host.begin(&versions_for(scenario.host.engine)[2]).unwrap();
    scenario.host.tag(&mut chunks[..1]).unwrap();
    scenario.host.call(Call::Abandon, [&[], &[]]).unwrap();
    assert_eq!(scenario.host.tag(&mut chunks[1..]), Err(Fault::OutOfOrder));
    let deliveries = scenario.cycle();
    scenario.expect_answers(deliveries, 1);
    assert_eq!(scenario.host.switch(), Err(Fault::OutOfOrder));
}

/// A client that ignores the limit that it was told gets none of its queries in, even where the
/// batch has room for them.
pub(super) fn exceed_the_frame_limit(scenario: &mut Scenario) {
    let count = scenario.client.session.max_queries() as u16 + 1;
    let (id, mut channel, _) = scenario.host.connect_bare();
    let frame = seal(scenario, &mut channel, scenario.host.engine, count);
    let refusal = scenario.host.admit(id, &frame);
    assert!(matches!(refusal, Err(Fault::Full | Fault::Protocol(_))), "{refusal:?}");
    scenario.host.send(Call::Collect, [&[], &[]]).unwrap();
    assert_eq!(scenario.host.status().next, Next::Idle);
}
