//! The client's rules, with no socket and no timer.

use std::iter::repeat_n;
use std::sync::Arc;
use std::time::Duration;

use circlegame_client::session::{Action, Connecting, Inquiry, Retry};
use circlegame_client::{
    Error, Identifier, Item, Kind, ProtocolError, Reason, ShardError, Unavailable, UnixTime,
    Untrusted,
};
use circlegame_protocol::frame::FrameType;

use crate::fixtures::{files, holding, items, policy, shard, version, versions};
use crate::memory::{MemoryServer, act, handshake, run, run_with};

const TIMEOUT: Duration = Duration::from_secs(30);
const BUSY: Option<Reason> = Some(Reason::BUSY);
const FILE_KINDS: &[Kind] = &[Kind::MD5, Kind::SHA1, Kind::SHA256];

fn retry() -> Retry {
    Retry::new(&policy(), TIMEOUT, 1)
}

#[test]
fn every_shard_gets_the_same_requests_cut_to_the_smallest_limit() {
    let mut served = [2, 0, 1].map(|index| shard(index, 3, 1));
    served[1].max_queries = 45;
    let mut servers = served.map(MemoryServer::new);
    let asked = items(0..200);
    let transcript = run(Inquiry::query(&asked, retry()), &mut servers);

    let expected = [45, 45, 45, 45, 20].map(|len| [(0, len), (1, len), (2, len)]);
    assert_eq!(transcript.sent(), expected.concat());
    let digests: Vec<_> = asked.iter().map(|item| *item.digest()).collect();
    assert!(servers.iter().all(|server| server.asked == digests));
    assert_eq!(versions(&transcript.answers.unwrap()), [1]);
}

#[test]
fn the_actions_show_neither_an_items_home_nor_its_kind() {
    let mut servers = [0, 1].map(|index| MemoryServer::new(shard(index, 2, 1)));
    let mut ask = |asked: &[Identifier]| {
        servers[1].refusals = [None, BUSY].into();
        run(Inquiry::query(asked, retry()), &mut servers)
    };
    let usual = ask(&items(0..120));
    assert_eq!(ask(&vec![items(199..200).remove(0); 120]).actions, usual.actions);
    let of_a_missing_kind = ask(&vec![Identifier::md5(&[0; 16]); 120]);
    assert_eq!(of_a_missing_kind.actions, usual.actions);
    assert!(matches!(of_a_missing_kind.answers, Err(Error::KindMissing { .. })));
}

#[test]
fn a_request_that_one_shard_refuses_goes_to_all_again_and_no_other_does() {
    let mut servers = [0, 1].map(|index| MemoryServer::new(shard(index, 2, 1)));
    servers[1].refusals = [None, BUSY].into();
    let transcript = run(Inquiry::query(&items(0..200), retry()), &mut servers);
    assert_eq!(transcript.sent(), [(0, 50), (1, 50)].repeat(5));
    assert_eq!(versions(&transcript.answers.unwrap()), [1]);
    assert_eq!(servers.map(|server| server.sessions), [1, 1]);
}

#[test]
fn replies_can_come_in_any_order() {
    let mut servers = [MemoryServer::new(version(1))];
    servers[0].refusals = [None, None, None, BUSY].into();
    let mut is_moved = false;
    let transcript = run_with(Inquiry::query(&items(0..200), retry()), &mut servers, |next, to| {
        if matches!(next, Action::Receive { .. }) && !std::mem::replace(&mut is_moved, true) {
            to[0].replies.rotate_right(1);
        }
    });
    assert_eq!(transcript.sent().len(), 5);
    assert_eq!(versions(&transcript.answers.unwrap()), [1]);
}

#[test]
fn a_lost_connection_costs_only_the_replies_that_had_not_come() {
    let mut servers = [MemoryServer::new(version(1))];
    let transcript = run_with(Inquiry::query(&items(0..200), retry()), &mut servers, |_, to| {
        if to[0].replies.len() == 4 {
            to[0].replies.truncate(1);
        }
    });
    assert_eq!((transcript.sent().len(), servers[0].sessions), (4 + 3, 2));
    assert_eq!(versions(&transcript.answers.unwrap()), [1]);
}

#[test]
fn a_reply_to_another_inquiry_or_from_another_session_is_not_taken() {
    let mut servers = [MemoryServer::new(version(1))];
    let mut others = [MemoryServer::new(version(1))];
    let (member, stranger) = (items(0..1), items(199..200));
    let start = |asked, servers: &mut [MemoryServer]| {
        let mut inquiry = Inquiry::query(asked, retry());
        for _ in 0..2 {
            act(inquiry.next_action(Duration::ZERO).unwrap(), &mut inquiry, servers).unwrap();
        }
        inquiry
    };

    // Both requests have the id 0.
    let mut inquiry = start(&member, &mut servers);
    drop(start(&stranger, &mut others));
    act(Action::Receive { shard: 0 }, &mut inquiry, &mut others).unwrap();
    assert_eq!(inquiry.next_action(Duration::ZERO), Some(Action::Receive { shard: 0 }));
    assert!(matches!(inquiry.finish(), Err(Error::Unavailable(Unavailable::TimedOut))));

    // The member's reply is still unread.
    assert!(!run(Inquiry::query(&stranger, retry()), &mut servers).answers.unwrap()[0].is_listed());
}

#[test]
fn items_are_expanded_again_for_the_version_that_answers_and_never_split() {
    let mut servers = [MemoryServer::new(holding(1, &[Kind::MD5]))];
    servers[0].served = holding(2, FILE_KINDS);
    let transcript = run(Inquiry::check(&files(), retry()), &mut servers);
    // One query for each item, and then three.
    assert_eq!(transcript.sent(), [vec![(0, 50); 4], vec![(0, 48); 12], vec![(0, 24)]].concat());
    assert_eq!(versions(&transcript.answers.unwrap()), [2]);
}

#[test]
fn an_item_too_large_for_any_request_is_an_error() {
    let mut served = holding(1, FILE_KINDS);
    served.max_queries = 2;
    let error = run(Inquiry::check(&files(), retry()), &mut [MemoryServer::new(served)]).answers;
    assert!(matches!(error, Err(Error::TooManyQueries { queries: 3, most: 2, .. })));
}

#[test]
fn chosen_identifiers_follow_a_new_version_only_if_it_has_the_same_kinds() {
    let mut servers = [MemoryServer::new(holding(1, &[Kind::SHA256]))];
    let chosen_for = servers[0].session.dictionary().clone();
    let mut ask_of = |served| {
        servers[0].served = served;
        run(Inquiry::query_for(&chosen_for, &items(0..200), retry()), &mut servers).answers
    };
    assert_eq!(versions(&ask_of(holding(2, &[Kind::SHA256])).unwrap()), [2]);
    assert!(matches!(ask_of(holding(3, FILE_KINDS)), Err(Error::KindsChanged)));
}

#[test]
fn the_pauses_double_until_the_deadline_and_then_the_last_cause_is_reported() {
    let pauses_for = |seed| {
        let mut servers = [MemoryServer::new(version(1))];
        servers[0].refusals = repeat_n(BUSY, 100).collect();
        let retry = Retry::new(&policy(), TIMEOUT, seed);
        let transcript = run(Inquiry::query(&items(0..1), retry), &mut servers);
        let error = transcript.answers.as_ref().unwrap_err();
        assert!(matches!(error, Error::Unavailable(Unavailable::Refused(Reason::BUSY))));
        transcript.pauses()
    };
    let pauses = pauses_for(1);
    assert_eq!(pauses.iter().sum::<Duration>(), TIMEOUT);
    for (pause, least) in pauses.iter().zip([5, 10, 20, 40, 80, 160, 320, 500, 500, 500]) {
        assert!((least..=2 * least).contains(&pause.as_millis()), "{pauses:?}");
    }
    assert_eq!(pauses_for(1), pauses);
    assert_ne!(pauses_for(2), pauses);
}

#[test]
fn the_pauses_stay_short_while_some_queries_get_through() {
    let mut servers = [MemoryServer::new(version(1))];
    servers[0].refusals = [None, BUSY, BUSY, BUSY, None, BUSY, BUSY, None, BUSY].into();
    let pauses = run(Inquiry::query(&items(0..200), retry()), &mut servers).pauses();
    assert!(pauses.len() == 3 && pauses.iter().all(|pause| pause.as_millis() <= 10), "{pauses:?}");
}

#[test]
fn there_is_no_second_try_after_a_lasting_error_or_without_retries() {
    let lasting = Some(Reason::TOO_LARGE);
    for (refusals, retry, cause) in
        [([BUSY, lasting, BUSY], retry(), lasting), ([None, BUSY, None], Retry::never(), BUSY)]
    {
        let mut servers = [MemoryServer::new(version(1))];
        servers[0].refusals = refusals.into();
        let transcript = run(Inquiry::query(&items(0..200), retry), &mut servers);
        assert!(transcript.pauses().is_empty());
        assert!(matches!(transcript.answers,
            Err(Error::Unavailable(Unavailable::Refused(reason))) if Some(reason) == cause));
    }
}

#[test]
fn a_first_connection_waits_for_a_busy_server_but_not_for_a_missing_one() {
    let pause = |error: Unavailable| retry().pause_after_connecting(error.into(), Duration::ZERO);
    assert!(pause(Unavailable::Http(503)).is_ok());
    assert!(pause(Unavailable::Connect(Arc::new(std::fmt::Error))).is_err());
}

#[test]
fn an_older_version_is_never_asked_and_is_reported_after_five_seconds() {
    let mut servers = [MemoryServer::new(version(3))];
    servers[0].served = version(2);
    let transcript = run(Inquiry::query(&items(0..1), retry()), &mut servers);
    assert_eq!(transcript.pauses().iter().sum::<Duration>().as_secs(), 5);
    let error = transcript.answers.unwrap_err();
    assert!(matches!(error, Error::Untrusted(Untrusted::OldVersion { version: 2, least: 3, .. })));
    assert!(servers[0].asked.is_empty());
}

#[test]
fn an_old_session_gives_no_answer_below_a_version_that_its_successor_has_seen() {
    let mut servers = [MemoryServer::new(version(1))];
    let asked = items(0..1);
    let transcript = run_with(Inquiry::query(&asked, Retry::never()), &mut servers, |next, to| {
        if matches!(next, Action::Receive { .. }) {
            handshake(&version(2), to[0].session.reconnect()).unwrap();
        }
    });
    assert!(matches!(transcript.answers, Err(Error::Unavailable(Unavailable::Changed))));
    assert!(!servers[0].session.is_usable(UnixTime::now()));
}

#[test]
fn answers_of_the_wrong_length_end_the_session() {
    // The first byte is the length of each answer's value.
    for plaintext in [&[][..], &[0, 1], &[0, 1, 1, 1], &[2, 0, 9, 9, 1, 0]] {
        let (mut session, mut channel) = handshake(&version(1), Connecting::new(policy())).unwrap();
        let (request, _) = session.ask(&items(0..2), UnixTime::now()).unwrap();
        let mut reply = Vec::new();
        channel.seal(FrameType::Answers, request, 2, [plaintext].into_iter(), &mut reply);
        let error = session.receive(&reply, UnixTime::now()).unwrap_err();
        assert!(matches!(error, Error::Untrusted(Untrusted::Protocol(ProtocolError::Malformed))));
        assert!(!session.is_usable(UnixTime::now()));
    }
}

#[test]
fn only_the_shard_that_lags_gets_a_new_session() {
    let mut servers = [shard(0, 2, 2), shard(1, 2, 1)].map(MemoryServer::new);
    let transcript = run_with(Inquiry::query(&items(0..200), retry()), &mut servers, |next, to| {
        if matches!(next, Action::Sleep(_)) {
            to[1].served = shard(1, 2, 2);
        }
    });
    assert_eq!(versions(&transcript.answers.unwrap()), [2]);
    assert_eq!(servers.map(|server| server.sessions), [1, 2]);
}

#[test]
fn a_driver_that_leaves_out_a_shard_or_a_step_gets_an_error() {
    let asked = items(0..1);
    let mut servers = [MemoryServer::new(shard(0, 2, 1))];
    let answers = run(Inquiry::query(&asked, retry()), &mut servers).answers;
    assert!(matches!(answers, Err(Error::Shards(ShardError::Missing { index: 1, .. }))));
    assert!(matches!(run(Inquiry::query(&asked, retry()), &mut []).answers, Err(Error::Usage(_))));

    let passwords = [Item::password("a")];
    let mut inquiry = Inquiry::check(&passwords, retry());
    let sealed = inquiry.seal(&mut servers[0].session, UnixTime::now());
    assert!(matches!(sealed, Err(Error::Usage(_))) && inquiry.finish().is_err());
}

#[test]
fn an_empty_question_needs_no_server() {
    for inquiry in [Inquiry::query(&[], retry()), Inquiry::check(&[], retry())] {
        let transcript = run(inquiry, &mut []);
        assert!(transcript.actions.is_empty() && transcript.answers.unwrap().is_empty());
    }
}
