//! Servers from a later release, and engines that leak.

use circlegame_client::{
    Board, Client, Engine, Error, Policy, Reason, TrustOrePin, Unavailable, Untrusted,
};
use circlegame_core::header::{DictionaryError, Extension};
use circlegame_protocol::message::Description;

use super::mock::{Mock, OnFrame, ask};
use crate::fixtures::{items, key, policy, signed, version};

fn engine(engine: Engine, oblivious: bool) -> Description {
    Description { engine, oblivious, ..version(1) }
}

fn extension(critical: bool) -> Description {
    signed(&key(1), |h| h.extensions.push(Extension { code: 777, critical, data: vec![1, 2] }))
}

/// The verdict on `served`, which must be the same at the start of a session and in its middle.
async fn judge(served: Description, policy: Policy) -> Option<Untrusted> {
    let mock = Mock::start(version(1)).await;
    let early = Client::connect(mock.url(), policy.clone()).await.unwrap();
    mock.state().served = served;
    match Client::connect(mock.url(), policy).await {
        Ok(late) => {
            assert_eq!([ask(&early).await, ask(&late).await], [[1], [1]]);
            None
        }
        Err(Error::Untrusted(why)) => {
            let error = early.query_all(&items(0..200)).await.unwrap_err();
            assert_eq!(error.to_string(), why.to_string());
            assert!(mock.state().asked.is_empty());
            Some(why)
        }
        Err(other) => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn an_unknown_engine_is_accepted_only_if_it_is_oblivious() {
    let unknown = Engine::from_code(999);
    assert!(judge(engine(unknown, true), policy()).await.is_none());
    let refusal = judge(engine(unknown, false), policy().allow_paged()).await;
    assert!(matches!(refusal, Some(Untrusted::LeakyEngine(found)) if found == unknown));
}

#[tokio::test]
async fn the_paged_engine_needs_consent() {
    let refusal = judge(engine(Engine::PAGED, false), policy()).await;
    assert!(matches!(refusal, Some(Untrusted::LeakyEngine(Engine::PAGED))));
    assert!(judge(engine(Engine::PAGED, false), policy().allow_paged()).await.is_none());
}

#[tokio::test]
async fn a_device_must_be_listed_whatever_the_description_says() {
    let listing = policy().device(TrustOrePin::new([1; 32], Board::Real));
    let on = |device, oblivious| Description { device, ..engine(Engine::TRUSTORE, oblivious) };
    assert!(judge(on(Some([1; 32]), false), listing.clone()).await.is_none());
    for served in [on(Some([2; 32]), false), on(Some([2; 32]), true), on(None, true)] {
        let refusal = judge(served, listing.clone().allow_paged()).await;
        assert!(matches!(refusal, Some(Untrusted::UnlistedDevice)));
    }
}

#[tokio::test]
async fn an_unknown_representation_or_ignorable_extension_makes_no_difference() {
    let unknown = signed(&key(1), |h| (h.representation, h.parameters) = (999, vec![7; 3]));
    assert!(judge(unknown, policy()).await.is_none());
    assert!(judge(extension(false), policy()).await.is_none());
    let refusal = judge(extension(true), policy()).await;
    assert!(matches!(refusal, Some(Untrusted::Dictionary(DictionaryError::UnknownExtension(777)))));
}

#[tokio::test]
async fn an_unknown_reason_is_retried_only_below_100() {
    let mock = Mock::start(version(1)).await;
    mock.state().on_frame = [99, 199].map(|code| OnFrame::Refuse(Reason(code))).into();
    let error = mock.client().await.query(&items(0..1)[0]).await.unwrap_err();
    assert!(matches!(error, Error::Unavailable(Unavailable::Refused(Reason(199)))));
}
