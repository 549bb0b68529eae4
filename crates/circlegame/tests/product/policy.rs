//! What a client accepts.

use std::time::Duration;

use circlegame::session::Connecting;
use circlegame::{
    Assurance, Builder, ChannelKey, Dictionary, Engine, Error, Evidence, EvidenceType, Identifier,
    Kind, Local, LocalError, Policy, Reason, Rejection, SecretKey, Sim, Unavailable, UnixTime,
    Untrusted, Verifier,
};
use circlegame_protocol::message::{Message, Offer, Refusal, Version};

use crate::fleet::by_hand::ByHand;
use crate::fleet::desk;
use crate::support::{builder, dictionary, hex, item, key, policy, resigned};

fn judge(dictionary: Dictionary, policy: Policy) -> Result<(), Untrusted> {
    match Local::start(dictionary, &Sim::new(), Engine::ROUTED, policy) {
        Ok(_) => Ok(()),
        Err(LocalError::Client(Error::Untrusted(why))) => Err(why),
        Err(other) => panic!("{other:?}"),
    }
}

#[test]
fn keys_and_names_are_pinned_and_can_rotate() {
    let judge = |builder: Builder, policy| judge(dictionary(builder), policy);
    let other = Policy::new(SecretKey::generate("apps").unwrap().public_key()).allow_simulated();
    assert!(matches!(judge(builder(1), other.clone()), Err(Untrusted::UnknownProvider)));
    assert!(judge(builder(1), other.provider(key().public_key())).is_ok());
    assert!(matches!(judge(builder(1).name("b"), policy()), Err(Untrusted::WrongName { .. })));
    assert!(matches!(judge(builder(1), policy().name("b")), Err(Untrusted::WrongName { .. })));
    assert!(judge(builder(1).name("b"), policy().name("b")).is_ok());
}

#[test]
fn old_dictionaries_are_refused_by_version_expiry_or_age() {
    let (good, now) = (dictionary(builder(1).version(5)), UnixTime::now().0);
    assert!(judge(good.clone(), policy().min_version(5)).is_ok());
    let too_old = judge(good.clone(), policy().min_version(6));
    assert!(matches!(too_old, Err(Untrusted::OldVersion { version: 5, least: 6, .. })));

    let expiring = |at| judge(dictionary(builder(1).expires_at(UnixTime(at))), policy());
    assert!(expiring(now + 3600).is_ok());
    assert!(matches!(expiring(now), Err(Untrusted::Expired(_))));

    let aged = Dictionary::from_bytes(&resigned(&good, |h| h.built_at.0 = now - 7200)).unwrap();
    let within = |hours| judge(aged.clone(), policy().max_age(Duration::from_hours(hours)));
    assert!(within(3).is_ok());
    assert!(matches!(within(1), Err(Untrusted::OldBuild { .. })));
}

#[test]
fn a_dictionary_from_the_future_has_no_age() {
    let (good, now) = (dictionary(builder(1)), UnixTime::now().0);
    let ahead = |by| Dictionary::from_bytes(&resigned(&good, |h| h.built_at.0 = now + by)).unwrap();
    let strict = || policy().max_age(Duration::from_hours(24));
    assert!(judge(ahead(3600), strict()).is_ok());
    assert!(matches!(judge(ahead(7200), strict()), Err(Untrusted::FutureBuild { .. })));
    // It may be this clock that is wrong.
    assert!(judge(ahead(7200), policy()).is_ok());
}

#[test]
fn a_missing_kind_is_an_error_and_the_session_goes_on() {
    let mut local = Local::new(dictionary(builder(1))).unwrap();
    let error = local.query_all(&[item(0), Identifier::md5(&[0; 16])]).unwrap_err();
    assert!(matches!(error, LocalError::Client(Error::KindMissing { kind: Kind::MD5, .. })));
    assert!(local.query(&item(0)).unwrap().is_listed());
}

/// Accepts evidence that repeats the key.
struct Echo(Assurance);

const ECHO: EvidenceType = EvidenceType(0x8000);

impl Verifier for Echo {
    fn evidence_type(&self) -> EvidenceType {
        ECHO
    }

    fn verify(
        &self,
        evidence: &[u8],
        key: &ChannelKey,
        _: UnixTime,
    ) -> Result<Assurance, Rejection> {
        if evidence == key { Ok(self.0) } else { Err("another key".into()) }
    }
}

fn reply_to_hello(policy: Policy, reply: &impl Message) -> Result<(), Error> {
    Connecting::new(policy).0.attest(&reply.encode(), UnixTime::now(), &[1; 96]).map(drop)
}

#[test]
fn evidence_needs_a_verifier_or_consent() {
    let offer = |policy, kind, byte| {
        let evidence = Evidence { kind, data: vec![byte; 32] };
        match reply_to_hello(policy, &Offer { version: Version(1), channel_key: [9; 32], evidence })
        {
            Err(Error::Untrusted(why)) => Some(why),
            other => other.map(|()| None).unwrap(),
        }
    };
    let strict = || Policy::new(key().public_key());
    let (real, fake) = (|| Echo(Assurance::Hardware), || Echo(Assurance::Simulated));
    assert!(matches!(offer(strict(), EvidenceType::SIMULATED, 9), Some(Untrusted::Simulated)));
    assert!(matches!(offer(policy(), ECHO, 9), Some(Untrusted::NoVerifier(ECHO))));
    assert!(offer(strict().verifier(real()), ECHO, 9).is_none());
    assert!(matches!(offer(policy().verifier(real()), ECHO, 8), Some(Untrusted::Evidence(_))));
    assert!(matches!(offer(strict().verifier(fake()), ECHO, 9), Some(Untrusted::Simulated)));
    assert!(offer(policy().verifier(fake()), ECHO, 9).is_none());
    // Consent to simulation must not let a host step round a pin.
    let bare = offer(policy().verifier(fake()), EvidenceType::SIMULATED, 9);
    assert!(matches!(bare, Some(Untrusted::NoVerifier(_))));
}

#[test]
fn an_unknown_reason_still_says_whether_to_retry() {
    for (code, is_transient) in [(99, true), (999, false)] {
        let refusal = Refusal { request: None, reason: Reason(code) };
        let error = reply_to_hello(policy(), &refusal).unwrap_err();
        assert!(matches!(error, Error::Unavailable(Unavailable::Refused(Reason(c))) if c == code));
        assert_eq!(error.is_transient(), is_transient);
    }
}

#[test]
fn the_paged_engine_is_refused_without_consent() {
    let desk = desk();
    let server = desk.serve("d --engine paged");
    let query = |flag| desk.run(&format!("query {} {} {flag}", hex(1), server.target));
    query("").fails_with("paged, which does not hide queries from the host (--allow-paged");
    query("--allow-paged").exits(1);
}

#[test]
fn a_host_that_switches_to_the_paged_engine_gets_no_query_through_it() {
    let (served, asked) = (dictionary(builder(10)), [item(1)]);
    let switched = |policy| {
        let mut session = ByHand::new(served.clone(), policy);
        assert!(session.ask(&asked).unwrap().answers.is_ok());
        session.pump.stage(served.clone(), Engine::PAGED).unwrap();
        while !session.pump.load_some().unwrap() {}
        session.pump.switch().unwrap();
        session
    };
    let refusal = switched(policy()).ask(&asked);
    assert!(matches!(refusal, Err(Error::Untrusted(Untrusted::LeakyEngine(Engine::PAGED)))));

    let mut willing = switched(policy().allow_paged());
    let first = willing.ask(&asked).unwrap().answers;
    assert!(matches!(first, Err(Error::Unavailable(Unavailable::Changed))));
    assert!(willing.ask(&asked).unwrap().answers.unwrap()[0].is_listed());
}
