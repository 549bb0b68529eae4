//! What a client rides out, and what it reports.

use std::iter::repeat_with;
use std::time::Duration;

use circlegame_client::{Client, Error, EvidenceType, Reason, Unavailable, UnixTime, Untrusted};
use futures_util::future::join_all;

use super::mock::{Mock, OnConnect, OnFrame, ask, eventually};
use crate::fixtures::{items, key, policy, signed, version, versions};

#[tokio::test]
async fn only_what_was_refused_as_busy_is_sent_again() {
    let mock = Mock::start(version(1)).await;
    let busy = || OnFrame::Refuse(Reason::BUSY);
    mock.state().on_frame = [OnFrame::Answer, busy(), OnFrame::Answer, busy(), busy()].into();
    assert_eq!(ask(&mock.client().await).await, [1]);
    let state = mock.state();
    assert_eq!((state.sessions, state.asked.len()), (1, 200));
}

#[tokio::test]
async fn a_session_that_drains_fails_or_breaks_gives_way_to_a_new_one() {
    let ends = [Reason::DRAINING, Reason::FAILED, Reason::BUSY].map(OnFrame::EndSession);
    for step in
        [OnFrame::Drain, OnFrame::Refuse(Reason::FAILED), OnFrame::Close].into_iter().chain(ends)
    {
        let mock = Mock::start(version(1)).await;
        mock.state().on_frame = [OnFrame::Answer, step].into();
        let client = mock.client().await;
        assert_eq!(ask(&client).await, [1]);
        assert_eq!(mock.state().sessions, 2);
        eventually(|| mock.state().open == 1).await;
        drop(client);
        eventually(|| mock.state().open == 0).await;
    }
}

#[tokio::test]
async fn a_server_that_is_not_ready_is_waited_for_at_first_and_later() {
    let on_connect = || {
        [
            OnConnect::Status(503),
            OnConnect::Close,
            OnConnect::Refuse(Reason::BUSY),
            OnConnect::Status(429),
        ]
    };
    let mock = Mock::start(version(1)).await;
    mock.state().on_connect = on_connect().into();
    let client = mock.client().await;
    mock.state().on_connect = on_connect().into();
    mock.state().on_frame = [OnFrame::Close].into();
    assert_eq!(ask(&client).await, [1]);
    assert!(mock.state().on_connect.is_empty());
}

#[tokio::test]
async fn an_idle_connection_that_the_server_closed_is_made_again_on_demand() {
    let mock = Mock::start(version(1)).await;
    let client = mock.client().await;
    mock.hang_up.notify_one();
    eventually(|| mock.state().open == 0).await;
    assert_eq!(mock.state().sessions, 1);
    assert_eq!(ask(&client).await, [1]);
}

#[tokio::test]
async fn a_server_that_goes_silent_is_left_before_the_deadline() {
    let rides_out = async |fault: Option<OnConnect>, step: Option<OnFrame>| {
        let mock = Mock::start(version(1)).await;
        mock.state().on_connect.extend(fault);
        mock.state().on_frame.extend(step);
        let client = mock.builder().timeout(Duration::from_secs(5)).connect().await.unwrap();
        assert_eq!(ask(&client).await, [1]);
    };
    tokio::join!(rides_out(Some(OnConnect::Hang), None), rides_out(None, Some(OnFrame::Hang)));
}

#[tokio::test]
async fn the_deadline_ends_the_retries_with_their_last_cause() {
    let mock = Mock::start(version(1)).await;
    let client = mock.builder().timeout(Duration::from_secs(2)).connect().await.unwrap();
    mock.state().on_frame = repeat_with(|| OnFrame::Refuse(Reason::BUSY)).take(100).collect();
    let error = client.query(&items(0..1)[0]).await.unwrap_err();
    assert!(matches!(error, Error::Unavailable(Unavailable::Refused(Reason::BUSY))));
    // The shortest pauses, from 5 ms up to 500 ms, leave room for ten tries.
    assert!((90..99).contains(&mock.state().on_frame.len()));
}

#[tokio::test]
async fn a_lasting_refusal_is_not_tried_again() {
    let mock = Mock::start(version(1)).await;
    mock.state().on_frame =
        [OnFrame::Refuse(Reason::BUSY), OnFrame::Refuse(Reason::TOO_LARGE)].into();
    let error = mock.client().await.query_all(&items(0..200)).await.unwrap_err();
    assert!(matches!(error, Error::Unavailable(Unavailable::Refused(Reason::TOO_LARGE))));
    assert_eq!(mock.state().asked.len(), 100);
}

#[tokio::test]
async fn waiting_queries_share_each_try_to_connect() {
    let (mock, item) = (Mock::start(version(1)).await, &items(0..1)[0]);
    let client = mock.client().await;
    mock.state().on_frame = [OnFrame::Close].into();
    mock.state().on_connect = repeat_with(|| OnConnect::Status(503)).take(3).collect();
    let answers = join_all((0..500).map(|_| client.query(item))).await;
    assert!(answers.into_iter().all(|answer| answer.unwrap().is_listed()));
    assert_eq!(mock.state().requests.len(), 5);
}

#[tokio::test]
async fn every_new_connection_is_attested() {
    let mock = Mock::start(version(1)).await;
    let client = mock.client().await;
    mock.state().on_frame = [OnFrame::Close].into();
    mock.state().evidence = EvidenceType(999);
    let error = client.query_all(&items(0..200)).await.unwrap_err();
    assert!(matches!(error, Error::Untrusted(Untrusted::NoVerifier(EvidenceType(999)))));
    assert!(mock.state().asked.is_empty());
}

#[tokio::test]
async fn each_answer_names_its_own_version_across_a_reload_and_a_new_key() {
    let mock = Mock::start(version(1)).await;
    let policy = policy().provider(key(2).public_key());
    let client = Client::connect(mock.url(), policy).await.unwrap();
    let mut rotated = signed(&key(2), |header| header.version = 2);
    rotated.max_queries = 7;
    mock.state().on_frame = [OnFrame::Answer, OnFrame::Serve(rotated)].into();
    let answers = client.query_all(&items(0..200)).await.unwrap();
    assert_eq!(versions(&answers), [1, 2]);
    assert_eq!([49, 50].map(|n| answers[n].dictionary_version()), [1, 2]);
    assert_eq!((client.dictionary().version(), mock.state().sessions), (2, 1));

    mock.state().served = signed(&key(3), |header| header.version = 3);
    let error = client.query_all(&items(0..200)).await.unwrap_err();
    assert!(matches!(error, Error::Untrusted(Untrusted::UnknownProvider)));
}

#[tokio::test]
async fn a_replica_that_lags_is_passed_over_unless_the_policy_rules_it_out() {
    let mock = Mock::start(version(3)).await;
    let client = Client::connect(mock.url(), policy().min_version(2)).await.unwrap();
    let fail_over_to = |lagging| {
        mock.state().on_frame = [OnFrame::Close].into();
        mock.state().on_connect = [lagging, 3].map(|n| OnConnect::Serve(version(n))).into();
    };
    fail_over_to(2);
    assert_eq!(ask(&client).await, [3]);
    fail_over_to(1);
    let error = client.query_all(&items(0..200)).await.unwrap_err();
    assert!(matches!(error, Error::Untrusted(Untrusted::OldVersion { version: 1, .. })));
}

#[tokio::test]
async fn a_build_from_the_future_blocks_only_older_ones_from_the_future() {
    let next_year = UnixTime(UnixTime::now().0 + 365 * 86_400);
    let misdated = |version| signed(&key(1), |h| (h.version, h.built_at) = (version, next_year));
    let mock = Mock::start(misdated(900)).await;
    let client = mock.builder().timeout(Duration::from_secs(2)).connect().await.unwrap();
    mock.state().served = version(2);
    assert_eq!(ask(&client).await, [2]);
    // To a client whose clock is slow, every build looks like this.
    mock.state().served = misdated(899);
    let error = client.query(&items(0..1)[0]).await.unwrap_err();
    assert!(matches!(error, Error::Untrusted(Untrusted::OldVersion { least: 900, .. })));
}
