//! Terms, which are read for the dictionary that answers.

use std::time::Duration;

use circlegame_client::session::{Action, Inquiry, Retry};
use circlegame_client::{Error, IdentifierError, Kind, Term};

use crate::fixtures::{holding, policy, version};
use crate::memory::{MemoryServer, act, run};

fn retry() -> Retry {
    Retry::new(&policy(), Duration::from_secs(30), 1)
}

#[test]
fn a_bad_term_costs_a_query_and_fails_alone() {
    let (hit, miss) = ("01".repeat(32), "ff".repeat(32));
    let padded = format!(" {hit}\r");
    let terms = [&hit, "?", "a.example", &miss, &padded].map(Term::new);
    let mut servers = [MemoryServer::new(version(1))];
    let likely = servers[0].session.dictionary().clone();
    let mut inquiry = Inquiry::look_up(&terms, Some(likely), retry());
    while let Some(action) = inquiry.next_action(Duration::ZERO) {
        assert!(!matches!(action, Action::Sleep(_)));
        act(action, &mut inquiry, &mut servers).unwrap();
    }
    assert_eq!(servers[0].asked.len(), terms.len());
    let outcomes = inquiry.finish_each().unwrap().into_iter();
    let outcomes: Vec<_> = outcomes.map(|it| it.map(|answer| answer.is_listed())).collect();
    let [first, Err(Error::Unreadable(_)), Err(Error::KindMissing { .. }), rest @ ..] =
        &outcomes[..]
    else {
        panic!("{outcomes:?}");
    };
    assert!(matches!((first, rest), (Ok(true), [Ok(false), Ok(true)])));
}

#[test]
fn reading_that_a_server_could_time_is_rounded_up() {
    let text = "01".repeat(32);
    let terms = [Term::new(&text)];
    let of_texts = MemoryServer::new(holding(1, &[Kind::TEXT])).session.dictionary().clone();
    for likely in [None, Some(of_texts)] {
        let mut servers = [MemoryServer::new(version(2))];
        let mut inquiry =
            Inquiry::look_up(&terms, likely, retry().connect_timeout(Duration::from_millis(9)));
        let mut next = |ms| {
            let action = inquiry.next_action(Duration::from_millis(ms))?;
            act(action, &mut inquiry, &mut servers).map(|()| action).ok()
        };
        let sleep = |ms| Some(Action::Sleep(Duration::from_millis(ms)));
        assert_eq!([next(0), next(5), next(17)], [Some(Action::Connect), sleep(0), sleep(28)]);
        while next(45).is_some() {}
        assert!(inquiry.finish().unwrap()[0].is_listed());
    }
}

#[test]
fn a_term_that_fits_two_kinds_needs_its_kind() {
    let text = "01".repeat(32);
    let ask = |term| {
        let mut servers = [MemoryServer::new(holding(1, &[Kind::SHA256, Kind::TEXT]))];
        run(Inquiry::look_up(&[term], None, retry()), &mut servers).answers
    };
    assert!(matches!(ask(Term::new(&text)), Err(Error::Unreadable(IdentifierError::TwoKinds(..)))));
    assert!(ask(Term::new(&text).kind(Kind::SHA256)).unwrap()[0].is_listed());
    assert!(!ask(Term::new(&text).kind(Kind::TEXT)).unwrap()[0].is_listed());
}

#[test]
fn connecting_can_have_a_limit_of_its_own() {
    let text = "01".repeat(32);
    let (terms, at) = ([Term::new(&text)], Duration::from_secs);
    let mut servers = [MemoryServer::new(version(1))];
    let likely = Some(servers[0].session.dictionary().clone());
    let mut inquiry = Inquiry::look_up(&terms, likely, retry().connect_timeout(at(100)));
    assert_eq!(inquiry.next_action(at(0)), Some(Action::Connect));
    assert_eq!(inquiry.time_left(at(90)), at(10));
    act(Action::Connect, &mut inquiry, &mut servers).unwrap();
    assert!(matches!(inquiry.next_action(at(90)), Some(Action::Send { .. })));
    assert_eq!([100, 120].map(|now| inquiry.time_left(at(now))), [at(20), at(0)]);
}
