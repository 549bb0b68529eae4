//! Attacks on patches. Every answer that a client takes is checked against the version that it is told.

use std::sync::LazyLock;

use circlegame_client::{Error, Unavailable, Untrusted};
use circlegame_core::header::{DictionaryError, Header, sha256};
use circlegame_core::{Patch, PatchInfo, Representation};
use circlegame_host::Dictionary;
use circlegame_provider::SecretKey;
use circlegame_ta::Fault;
use circlegame_ta::boundary::{Call, Residence};

use super::Scenario;
use super::swaps::bounce;
use crate::fixtures::{item, key, patched, secret, signed, signed_by, valued};

/// Versions 10, 11 and 12: a base, and two patches of one size on it. Each changes what the one
/// before says of the first items.
static VERSIONS: LazyLock<[Dictionary; 3]> = LazyLock::new(|| history(base(10)));

/// Versions 20, 21 and 22, of the same size.
static SECRET: LazyLock<[Dictionary; 3]> = LazyLock::new(|| history(secret(&base(20))));

fn base(version: u64) -> Dictionary {
    valued(0..300, version, (Representation::Paired, 30), 4)
}

fn history(base: Dictionary) -> [Dictionary; 3] {
    let first = patched(&base, 298..303, 0..3);
    let second = patched(&first, 1..5, 299..301);
    [base, first, second]
}

fn patch(dictionary: &Dictionary) -> &Patch {
    dictionary.patch().unwrap()
}

/// Serves a version to a new client, who also asks about all that the patches change.
fn start(scenario: &mut Scenario, dictionary: &Dictionary) {
    scenario.questions.truncate(4);
    scenario.questions.extend((0..6).chain(297..304).map(item));
    scenario.chunks = scenario.host.serve(dictionary).unwrap();
    scenario.client = scenario.host.connect();
    scenario.expect_service(dictionary.info().version());
}

/// The client is told of the change, and then gets the new version's answers.
#[track_caller]
fn expect_change(scenario: &mut Scenario, version: u64) {
    let frame = scenario.ask();
    assert!(matches!(bounce(scenario, &frame), Error::Unavailable(Unavailable::Changed)));
    scenario.expect_service(version);
}

#[track_caller]
fn expect_too_old(scenario: &mut Scenario) {
    let frame = scenario.ask();
    assert!(matches!(bounce(scenario, &frame), Error::Untrusted(Untrusted::OldVersion { .. })));
}

/// The patch under another header, with its body or another.
fn forged(
    signer: &SecretKey,
    of: &Dictionary,
    body: &[u8],
    change: impl FnOnce(&mut Header),
) -> Patch {
    let mut header = Header { commitment: sha256(body), ..of.info().header().fields().clone() };
    change(&mut header);
    Patch::from_bytes(&signed_by(signer, &header, body).unwrap()).unwrap()
}

/// A batch meets one patch, and the dictionary under it stays where it is.
pub(super) fn switch_mid_cycle(scenario: &mut Scenario) {
    start(scenario, &VERSIONS[0]);
    for (version, next) in (10..).zip(&VERSIONS[1..]) {
        scenario.admit();
        assert_eq!(scenario.host.serve_patch(next), Err(Fault::OutOfOrder));
        let deliveries = scenario.cycle();
        scenario.expect_answers(deliveries, version);
        scenario.host.switch().unwrap();
        expect_change(scenario, version + 1);
    }
}

pub(super) fn drop_it(scenario: &mut Scenario) {
    start(scenario, &VERSIONS[1]);
    scenario.chunks = scenario.host.serve(&VERSIONS[0]).unwrap();
    expect_too_old(scenario);
    // A newcomer is told the base's own version.
    scenario.client = scenario.host.connect();
    scenario.expect_service(10);

    // The header alone, or with part of the body, puts nothing in service.
    let patch = patch(&VERSIONS[1]);
    for len in [0, patch.body().len() - 1] {
        scenario.host.begin_patch(patch).unwrap();
        scenario.host.append(patch, &patch.body()[..len]).unwrap();
        assert_eq!(scenario.host.switch(), Err(DictionaryError::Cut.into()));
        scenario.expect_service(10);
    }

    // Nor is a patch a dictionary by itself.
    let alone = Call::Load(scenario.host.engine, Residence::Never);
    let outcome = scenario.host.call(alone, [patch.info().header().bytes(), &[]]);
    assert_eq!(outcome, Err(DictionaryError::IsAPatch.into()));
}

pub(super) fn replay_and_reorder(scenario: &mut Scenario) {
    start(scenario, &VERSIONS[0]);
    // The second has all the changes of the first.
    scenario.host.serve_patch(&VERSIONS[2]).unwrap();
    expect_change(scenario, 12);
    scenario.host.serve_patch(&VERSIONS[2]).unwrap();
    scenario.expect_service(12);

    scenario.host.serve_patch(&VERSIONS[1]).unwrap();
    expect_too_old(scenario);
    scenario.client = scenario.host.connect();
    scenario.expect_service(11);
}

pub(super) fn alter(scenario: &mut Scenario) {
    for versions in [&*VERSIONS, &*SECRET] {
        start(scenario, &versions[1]);
        let (old, new) = (patch(&versions[1]), patch(&versions[2]));
        let region_len = new.info().header().fields().layout.region_len as usize;
        let flipped = |at: usize| {
            let mut body = new.body().to_vec();
            body[at] ^= 1;
            body
        };
        let mut reordered = new.body().to_vec();
        reordered.rotate_left(region_len);
        for body in [flipped(0), flipped(new.body().len() - 1), reordered, old.body().to_vec()] {
            scenario.host.begin_patch(new).unwrap();
            assert_eq!(scenario.host.append(new, &body), Err(DictionaryError::Altered.into()));
            assert_eq!(scenario.host.switch(), Err(Fault::OutOfOrder));
        }

        let mut header = new.info().header().bytes().to_vec();
        header[60] ^= 1;
        let outcome = scenario.host.call(Call::Patch, [&header, &[]]);
        assert_eq!(outcome, Err(DictionaryError::BadSignature.into()));

        // A chunk too many does not get in after the check.
        scenario.host.begin_patch(new).unwrap();
        scenario.host.append(new, new.body()).unwrap();
        assert_eq!(scenario.host.append(new, new.body()), Err(Fault::Malformed));
        assert_eq!(scenario.host.switch(), Err(Fault::OutOfOrder));
        scenario.expect_service(old.info().version());
    }
}

pub(super) fn pair_with_another_base(scenario: &mut Scenario) {
    let other_base = Err(DictionaryError::OtherBase.into());
    assert_eq!(scenario.host.begin_patch(patch(&VERSIONS[1])), other_base);
    start(scenario, &VERSIONS[0]);
    assert_eq!(scenario.host.begin_patch(patch(&SECRET[1])), other_base);

    // The patch is checked against one base, which the host then makes fail.
    let mut chunks = scenario.host.begin(&SECRET[1]).unwrap();
    assert_eq!(scenario.host.begin_patch(patch(&VERSIONS[1])), other_base);
    scenario.host.begin_patch(patch(&SECRET[1])).unwrap();
    scenario.host.release(&SECRET[1]).unwrap();
    chunks[0].bytes[0] ^= 1;
    assert_eq!(scenario.host.tag(&mut chunks), Err(DictionaryError::Altered.into()));
    let of_secret = patch(&SECRET[1]);
    assert_eq!(scenario.host.append(of_secret, of_secret.body()), Err(Fault::OutOfOrder));
    assert_eq!(scenario.host.switch(), Err(Fault::OutOfOrder));
    scenario.expect_service(10);

    // Or the patch is whole, and another base is loaded under it.
    scenario.host.begin_patch(patch(&VERSIONS[1])).unwrap();
    scenario.host.append(patch(&VERSIONS[1]), patch(&VERSIONS[1]).body()).unwrap();
    scenario.chunks = scenario.host.serve(&SECRET[0]).unwrap();
    expect_change(scenario, 20);
}

/// Anyone can sign a header that names a base.
pub(super) fn sign_its_own(scenario: &mut Scenario) {
    start(scenario, &SECRET[0]);
    let (stranger, body) = (SecretKey::generate("audit").unwrap(), patch(&SECRET[1]).body());
    let outcome = scenario.host.begin_patch(&forged(&stranger, &SECRET[1], body, |_| ()));
    assert_eq!(outcome, Err(DictionaryError::OtherSigner.into()));

    // Not even the provider's key makes a patch that keeps the version, or is public, or has its
    // body under another patch's key.
    let changes: [fn(&mut Header); 2] =
        [|it| it.version -= 1, |it| it.extensions.retain(|it| !it.critical)];
    for change in changes {
        let outcome = scenario.host.begin_patch(&forged(&key(), &SECRET[1], body, change));
        assert_eq!(outcome, Err(DictionaryError::Malformed.into()));
    }
    let renamed = forged(&key(), &SECRET[1], body, |header| header.build_id[0] ^= 1);
    scenario.host.begin_patch(&renamed).unwrap();
    assert_eq!(scenario.host.append(&renamed, body), Err(Fault::WrongKey));
    scenario.expect_service(20);
}

/// A dictionary that only claims to be a patch gets no key of its supposed base.
pub(super) fn pose_as_a_patch(scenario: &mut Scenario) {
    let mut header = SECRET[0].info().header().fields().clone();
    header.extensions.push(PatchInfo::new(SECRET[0].info().header(), 0, 0).to_extension());
    scenario.host.begin(&signed(&header, SECRET[0].body_bytes())).unwrap();
    let error = scenario.host.seal_key(&SECRET[0]).err().unwrap();
    assert!(matches!(error.downcast_ref(), Some(Error::KeyMissing { .. })));
    scenario.expect_service(1);
}

/// What the patch said of a batch that was dropped does not reach the next.
pub(super) fn spoil_a_cycle(scenario: &mut Scenario) {
    start(scenario, &VERSIONS[1]);
    scenario.admit();
    let mut chunks = scenario.chunks.clone();
    chunks.last_mut().unwrap().bytes[0] ^= 1;
    assert_eq!(scenario.host.cycle(&chunks), Err(Fault::BadChunk));
    scenario.questions.reverse();
    scenario.expect_service(11);
}
