//! Attacks on the way to a TrustOre device.

use circlegame_client::{Error, Untrusted};
use circlegame_core::Engine;
use circlegame_ta::Fault;
use circlegame_ta::boundary::{Call, Residence};
use circlegame_trustore::Model;

use super::Scenario;
use super::paths::{expect_discarded, reload};
use super::swaps::bounce;
use crate::fixtures::{secret, versions};
use crate::manual::{Bucket, RecordingDevice};

/// One whose memory the host watches.
fn hosts_own() -> Model {
    Model::with_secret([6; 32], 1 << 20, |entropy| entropy.fill(6))
}

/// An honest round comes first, so that there is an older reply of the same length.
#[track_caller]
fn expect_bad_reply(
    scenario: &mut Scenario,
    alter: impl FnOnce(&mut Bucket, &mut RecordingDevice),
) {
    scenario.expect_service(1);
    scenario.admit();
    assert_eq!(scenario.host.walk(), Ok(Vec::new()));
    let honest = scenario.host.store.asked.clone();
    alter(&mut scenario.host.store.asked[0], &mut scenario.host.device);
    assert_eq!(scenario.host.walk(), Err(Fault::BadDevice));
    scenario.host.store.asked = honest;
    expect_discarded(scenario);
    reload(scenario);
}

pub(super) fn alter_and_replay_replies(scenario: &mut Scenario) {
    // In the head's count and channel, and in a row.
    for at in [1, 4, 30] {
        expect_bad_reply(scenario, |reply, _| reply.bytes[at] ^= 1);
    }
    expect_bad_reply(scenario, |reply, _| reply.bytes = reply.older.take().unwrap());
    expect_bad_reply(scenario, |reply, _| reply.bytes.clear());
    // As after a missed deadline. Rows of zeros would read as clear.
    expect_bad_reply(scenario, |reply, _| reply.bytes.fill(0));
    // The packet itself, under the reply's head.
    expect_bad_reply(scenario, |reply, device| {
        reply.bytes[16..].copy_from_slice(&device.packets.last().unwrap()[16..]);
    });
    scenario.expect_service(1);
}

/// The device takes no packet twice, not even after a greeting that it has seen before.
pub(super) fn replay_a_packet(scenario: &mut Scenario) {
    let device = &mut scenario.host.device;
    let [greeting, mut alloc] = [0, 1].map(|number| device.packets[number].clone());
    alloc[4..8].copy_from_slice(&device.exchange(&greeting)[4..8]);
    assert!(device.exchange(&alloc)[16..].iter().all(|byte| *byte == 0));

    scenario.expect_service(1);
    let device = &mut scenario.host.device;
    let last = device.packets.last().unwrap().clone();
    assert!(device.exchange(&last)[16..].iter().all(|byte| *byte == 0));
    scenario.admit();
    assert_eq!(scenario.host.cycle(&[]), Err(Fault::BadDevice));
    expect_discarded(scenario);
}

/// A table that the device has not confirmed whole would read as clear.
pub(super) fn meddle_with_a_load(scenario: &mut Scenario) {
    let mut chunks = scenario.tag_next_version();
    chunks[1].bytes[0] ^= 1;
    assert_eq!(scenario.host.fill(&chunks), Err(Fault::BadChunk));
    assert_eq!(scenario.host.switch(), Err(Fault::OutOfOrder));

    let (chunks, mut all) = (scenario.tag_next_version(), 0);
    while scenario.host.fill_some(&chunks).unwrap() {
        all += 1;
    }
    // The replies to the greeting, the allocation, the first write and the last.
    for (steps, is_altered) in
        [1, 2, 4, all - 1].into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let chunks = scenario.tag_next_version();
        (0..steps).for_each(|_| assert_eq!(scenario.host.fill_some(&chunks), Ok(true)));
        if is_altered {
            scenario.host.staged_store.asked[0].bytes[20] ^= 1;
            assert_eq!(scenario.host.fill_some(&chunks), Err(Fault::BadDevice));
        }
        assert_eq!(scenario.host.switch(), Err(Fault::OutOfOrder));
    }
    scenario.expect_service(1);
}

/// The client has judged the first device, and no row or query goes to another.
pub(super) fn swap_it(scenario: &mut Scenario) {
    let chunks = scenario.tag_next_version();
    scenario.host.device = RecordingDevice { model: Some(hosts_own()), packets: Vec::new() };
    assert_eq!(scenario.host.fill(&chunks), Err(Fault::BadDevice));
    assert_eq!(scenario.host.device.packets.len(), 1, "more than the greeting went out");
    assert_eq!(scenario.host.begin(&versions()[2]).err(), Some(Fault::OtherDevice));

    scenario.admit();
    assert_eq!(scenario.host.cycle(&[]), Err(Fault::BadDevice));
    expect_discarded(scenario);
}

/// An application can be bound to the host's own device, but then gets no query and no key.
pub(super) fn bring_its_own(scenario: &mut Scenario) {
    let is_unlisted = |error: &Error| matches!(error, Error::Untrusted(Untrusted::UnlistedDevice));
    let load = Call::Load(Engine::TRUSTORE, Residence::Never);
    let outcome = scenario.host.call(load, [versions()[1].info().header().bytes(), &[]]);
    assert_eq!(outcome, Err(Fault::NoDevice(Engine::TRUSTORE)));
    assert_eq!(scenario.host.call(Call::Attach, [&[1; 31], &[]]), Err(Fault::Malformed));

    let frame = scenario.ask();
    (scenario.host.engine, scenario.host.device.model) = (Engine::TRUSTORE, Some(hosts_own()));
    reload(scenario);
    assert!(is_unlisted(&bounce(scenario, &frame)));
    let newcomer = scenario.host.connect_with(scenario.host.policy().allow_paged(), |_, _| ());
    assert!(is_unlisted(newcomer.err().unwrap().downcast_ref().unwrap()));

    let hidden = secret(&versions()[2]);
    scenario.host.begin(&hidden).unwrap();
    assert!(is_unlisted(scenario.host.seal_key(&hidden).err().unwrap().downcast_ref().unwrap()));
}
