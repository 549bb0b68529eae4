//! What clients make of a TrustOre device, behind an application that counts as hardware.

use circlegame_audit::fixtures::{dictionary, key};
use circlegame_audit::manual::ManualHost;
use circlegame_client::{
    Assurance, Board, ChannelKey, Error, EvidenceType, Policy, Rejection, TrustOrePin, UnixTime,
    Untrusted, Verifier,
};
use circlegame_core::Engine;
use circlegame_sim::Sim;
use circlegame_trustore::Model;

struct AsIfHardware;

impl Verifier for AsIfHardware {
    fn evidence_type(&self) -> EvidenceType {
        EvidenceType::SIMULATED
    }

    fn verify(&self, _: &[u8], _: &ChannelKey, _: UnixTime) -> Result<Assurance, Rejection> {
        Ok(Assurance::Hardware)
    }
}

fn host(model: Option<Model>) -> ManualHost {
    let mut host =
        ManualHost::new(&Sim::new(), Policy::new(key().public_key()).verifier(AsIfHardware));
    (host.engine, host.device.model) = (Engine::TRUSTORE, model);
    host.serve(&dictionary(0..10, 1, 30)).unwrap();
    host
}

/// What the session is worth without consent to a simulation, and then with it.
fn judge(host: &mut ManualHost, boards: &[Board]) -> [Option<Assurance>; 2] {
    let key = host.device.key();
    let listed = |policy: Policy, board: &Board| policy.device(TrustOrePin::new(key, *board));
    let policy = boards.iter().fold(host.policy(), listed);
    [policy.clone(), policy.allow_simulated()].map(|it| match host.connect_with(it, |_, _| ()) {
        Ok(client) => Some(client.session.attestation().assurance),
        Err(error) => {
            assert!(matches!(error.downcast_ref(), Some(Error::Untrusted(Untrusted::Simulated))));
            None
        }
    })
}

#[test]
fn only_a_real_board_with_a_key_of_its_own_counts_as_hardware() {
    let simulated = [None, Some(Assurance::Simulated)];
    let mut board = host(Some(Model::with_secret([5; 32], 1 << 16, |entropy| entropy.fill(5))));
    assert_eq!(judge(&mut board, &[Board::Real]), [Some(Assurance::Hardware); 2]);
    assert_eq!(judge(&mut board, &[Board::Development]), simulated);
    assert_eq!(judge(&mut board, &[Board::Real, Board::Development]), simulated);
    assert_eq!(judge(&mut host(None), &[Board::Real]), simulated);
}

/// A client of 0.1.0 takes such an engine only if it is `paged`.
#[test]
fn the_description_does_not_call_the_engine_oblivious() {
    let mut host = host(None);
    let (.., described) = host.connect_bare();
    assert_eq!((described.oblivious, described.device), (false, Some(host.device.key())));
}
