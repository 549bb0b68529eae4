//! The service against a matcher that compares strings and numbers.

use circlegame::lists::{Outcome, Reader};
use circlegame::{BuildError, Builder, Dictionary, Engine, Identifier, Local, Sim};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::entry;
use crate::patching::patched;
use crate::support::{key, listed, policy};

const PATHS: [&str; 9] = ["/", "/x/", "/x/y/", "/x/y/z", "/x", "/x/p", "/x/p?q", "/x/p?r", "/x/?q"];

#[derive(Clone, Debug, PartialEq)]
enum Host {
    Name(String),
    /// One of sixteen addresses, in either family.
    Address(bool, u8),
}

#[derive(Clone, Debug)]
enum Entry {
    Exact(Host),
    Zone(String),
    /// With this many of the four bits left open.
    Network(bool, u8, u8),
    Url(Host, &'static str),
}

type Item = (Host, Option<&'static str>);

fn names() -> Vec<String> {
    let below = |names: &Vec<String>| {
        Some(names.iter().flat_map(|name| [format!("a.{name}"), format!("ba.{name}")]).collect())
    };
    std::iter::successors(Some(vec!["example".into()]), below).skip(1).take(3).flatten().collect()
}

fn hosts() -> Vec<Host> {
    let addresses =
        [false, true].into_iter().flat_map(|is_v6| (0..16).map(move |n| Host::Address(is_v6, n)));
    names().into_iter().map(Host::Name).chain(addresses).collect()
}

fn all_items() -> Vec<Item> {
    let paths = || PATHS.into_iter().map(Some).chain([None]);
    hosts().into_iter().flat_map(|host| paths().map(move |path| (host.clone(), path))).collect()
}

fn any_entry() -> impl Strategy<Value = Entry> {
    let host = || prop_oneof![2 => select(names()).prop_map(Host::Name), 1 => select(hosts())];
    prop_oneof![
        host().prop_map(Entry::Exact),
        select(names()).prop_map(Entry::Zone),
        (any::<bool>(), 0..16u8, 1..=4u8)
            .prop_map(|(is_v6, n, open)| Entry::Network(is_v6, n, open)),
        (host(), select(&PATHS[..])).prop_map(|(host, path)| Entry::Url(host, path)),
    ]
}

fn is_within(name: &str, zone: &str) -> bool {
    name == zone || name.ends_with(&format!(".{zone}"))
}

fn text((host, path): &Item) -> String {
    let host = match host {
        Host::Name(name) => name.clone(),
        Host::Address(false, n) => format!("192.0.2.{n}"),
        Host::Address(true, n) if path.is_some() => format!("[2001:db8::{n:x}]"),
        Host::Address(true, n) => format!("2001:db8::{n:x}"),
    };
    path.map_or(host.clone(), |path| format!("http://{host}{path}"))
}

impl Entry {
    fn covers(&self, (host, path): &Item) -> bool {
        match (self, host) {
            (Self::Exact(own), _) => own == host,
            (Self::Zone(zone), Host::Name(name)) => is_within(name, zone),
            (Self::Network(family, n, open), Host::Address(is_v6, m)) => {
                family == is_v6 && n >> open == m >> open
            }
            (Self::Url(own, wanted), _) => {
                let has_host = match (own, host) {
                    (Host::Name(zone), Host::Name(name)) => is_within(name, zone),
                    _ => own == host,
                };
                has_host
                    && path.is_some_and(|path| {
                        path == *wanted
                            || path.split('?').next() == Some(wanted)
                            || wanted.ends_with('/') && path.starts_with(wanted)
                    })
            }
            _ => false,
        }
    }

    fn is_below_root(&self) -> bool {
        matches!(self, Self::Url(_, path) if *path != "/")
    }

    /// Whether this exclusion keeps the entry from listing the item, which both cover.
    fn clears(&self, entry: &Self) -> bool {
        !(matches!(self, Self::Exact(_)) && entry.is_below_root())
    }

    fn identifier(&self) -> Identifier {
        entry(&match self {
            Self::Exact(host) => text(&(host.clone(), None)),
            Self::Zone(zone) => format!("*.{zone}"),
            Self::Network(is_v6, n, open) => {
                let address = text(&(Host::Address(*is_v6, *n), None));
                format!("{address}/{}", if *is_v6 { 128 } else { 32 } - open)
            }
            Self::Url(host, path) => text(&(host.clone(), Some(path))),
        })
    }
}

/// Others' entries fill the table, so that it has false positives.
fn build(mut builder: Builder, shards: u16) -> Result<Vec<Dictionary>, BuildError> {
    for n in 0..3000 {
        builder.add(&entry(&format!("n{n}.other")))?;
    }
    builder.add(&entry("198.51.100.1"))?;
    let files = if shards == 1 {
        vec![builder.into_bytes(&key())?]
    } else {
        builder.into_shards(shards, &key())?
    };
    Ok(files.iter().map(|bytes| Dictionary::from_bytes(bytes).unwrap()).collect())
}

fn answers(shards: &[Dictionary], items: &[Item]) -> Vec<bool> {
    let local = Local::start_shards(shards.to_vec(), &Sim::new(), Engine::default(), policy());
    let queries: Vec<_> = items.iter().map(|item| entry(&text(item))).collect();
    listed(&local.unwrap().query_all(&queries).unwrap())
}

#[track_caller]
fn compare(items: &[Item], answers: &[bool], fpr_bits: u8, is_member: impl Fn(&Item) -> bool) {
    let wrong = |answer: bool| -> Vec<_> {
        let pairs = items.iter().zip(answers);
        pairs
            .filter(|(item, got)| **got == answer && is_member(item) != answer)
            .map(|(item, _)| text(item))
            .collect()
    };
    assert_eq!(wrong(false), [""; 0], "members read as clear");
    // One false rule lists many of these items at once.
    let allowed = if fpr_bits == 10 { items.len() / 3 } else { 0 };
    assert!(wrong(true).len() <= allowed, "{:?}", wrong(true));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(16),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn rules_and_exclusions_match_as_a_plain_matcher_does_in_a_build_and_its_patches(
        entries in vec(any_entry(), 1..14),
        exclusions in vec(any_entry(), 0..6),
        patches in vec((vec(any_entry(), 0..4), vec(any_entry(), 0..4)), 0..4),
        fpr_bits in select(&[10u8, 22, 30][..]),
        shards in 1..=2u16,
        seed: [u8; 32],
    ) {
        let mut builder = Builder::with_seed(seed).fpr_bits(fpr_bits);
        exclusions.iter().try_for_each(|one| builder.exclude(&one.identifier()))?;
        let mut files = build(builder.add_all(entries.iter().map(Entry::identifier))?, shards)?;
        let (items, versions) = (all_items(), [vec![(entries, exclusions)], patches].concat());
        for last in 0..versions.len() {
            if last > 0 {
                files = patched(&files, |patch| {
                    versions[last].0.iter().for_each(|one| patch.add(&one.identifier()).unwrap());
                    versions[last].1.iter().for_each(|one| patch.exclude(&one.identifier()).unwrap());
                });
            }
            // An entry is cleared by the exclusions of its own version, and of later ones.
            compare(&items, &answers(&files, &items), fpr_bits, |item| (0..=last).any(|own| {
                let later = || versions[own..=last].iter().flat_map(|(_, exclusions)| exclusions);
                let is_cleared = |entry| later().any(|one| one.covers(item) && one.clears(entry));
                versions[own].0.iter().any(|entry| entry.covers(item) && !is_cleared(entry))
            }));
        }
    }

    #[test]
    fn an_exception_speaks_only_for_its_own_list(
        // A name, and whether the rule is an exception, has the names below it, and is important.
        lists in vec(vec((select(names()), any::<bool>(), prop::bool::weighted(0.8), prop::bool::weighted(0.2)), 1..9), 1..4),
        fpr_bits in select(&[10u8, 30][..]),
        seed: [u8; 32],
    ) {
        let mut by_list = Vec::new();
        for list in &lists {
            let mut rules = Vec::new();
            let lines = list.iter().map(|(name, is_exception, is_zone, is_important)| {
                let marks = [(*is_exception, "@@"), (*is_zone, "|"), (true, &format!("|{name}^")), (*is_important, "$important")];
                marks.iter().filter(|(has, _)| *has).map(|(_, mark)| *mark).chain(["\n"]).collect::<String>()
            });
            Reader::new().read("list", lines.collect::<String>().as_bytes(), |row| {
                if let Outcome::Accepted(rule) = row.outcome {
                    rules.push(rule);
                }
                Ok::<_, circlegame::lists::ListError>(())
            })?;
            by_list.push(rules);
        }
        let items: Vec<_> = names().into_iter().flat_map(|name| [None, Some("/x")].map(|path| (Host::Name(name.clone()), path))).collect();
        let new = || Builder::with_seed(seed).fpr_bits(fpr_bits);
        let add = |files: Vec<Dictionary>, rules: &Vec<Identifier>| {
            patched(&files, |patch| rules.iter().for_each(|rule| patch.add(rule).unwrap()))
        };
        let (rules, empty) = (by_list.concat(), build(new(), 1)?);
        // The first list is in the base, and each other has a run of its own, twice.
        let in_turn = by_list[1..].iter().chain(&by_list[1..]).fold(build(new().add_all(&by_list[0])?, 1)?, add);
        let is_member = |(host, _): &Item| {
            let Host::Name(asked) = host else { unreachable!() };
            lists.iter().any(|list| {
                let matching = list.iter().filter(|(name, _, is_zone, _)| name == asked || *is_zone && is_within(asked, name));
                // Importance comes first, and then an exception beats a rule.
                matching.map(|(_, is_exception, _, is_important)| (is_important, is_exception)).max().is_some_and(|(_, is_exception)| !is_exception)
            })
        };
        for files in [build(new().add_all(&rules)?, 1)?, add(empty, &rules), in_turn] {
            compare(&items, &answers(&files, &items), fpr_bits, is_member);
        }
    }
}
