//! What a patched dictionary answers.

use circlegame::{
    Builder, Dictionary, Engine, Error, Identifier, Item, Kind, Local, LocalError, PatchBuilder,
    PatchError, Purpose, Representation, ShardError, Sim, Values,
};

use super::patched;
use crate::matching::entry;
use crate::sizes::reference;
use crate::support::{builder, dictionary, item, items, key, listed, policy};
use crate::values::{bytes, engines, text, value_of, valued};

fn start(shards: &[Dictionary]) -> Result<Local, LocalError> {
    Local::start_shards(shards.to_vec(), &Sim::new(), Engine::default(), policy())
}

#[test]
fn every_oblivious_engine_gives_the_last_change_or_else_the_bases_answer() {
    for width in [1, 4, 7, 32] {
        let base = [dictionary(valued(Builder::with_seed([1; 32]), 600, width))];
        let first = patched(&base, |patch| {
            (590..620)
                .for_each(|n| patch.add_with(&item(n), None, &value_of(!n, width)[..]).unwrap());
            (0..20).for_each(|n| patch.exclude(&item(n)).unwrap());
        });
        let second = patched(&first, |patch| {
            (10..25)
                .for_each(|n| patch.add_with(&item(n), None, &value_of(!n, width)[..]).unwrap());
            (615..630).chain([24]).for_each(|n| patch.exclude(&item(n)).unwrap());
        });
        let expected = |n| match n {
            10..=23 | 590..=614 => (true, value_of(!n, width)),
            25..=589 => (true, value_of(n, width)),
            _ => (false, vec![0; width.into()]),
        };
        for (engine, sim) in engines() {
            let mut local = crate::support::start(&second[0], engine, sim).unwrap();
            // More than a frame, and more than the patch looks up at once.
            let most = if engine.info().unwrap().uses_storage { 70 } else { 9000 };
            for count in [most, 1] {
                let numbers = (0..count).map(|n| (600 - 10 + n) % 630);
                let answers = local.query_all(&Vec::from_iter(numbers.clone().map(item))).unwrap();
                let found = answers.iter().map(|answer| (answer.is_listed(), bytes(answer)));
                assert!(found.eq(numbers.map(expected)), "{engine} at {width}");
            }
        }
        let info = second[0].info();
        let counts = info.patch().map(|patch| (patch.added, patch.removed));
        assert_eq!((info.version() - base[0].info().version(), counts), (2, Some((39, 26))));
    }
}

/// At one bit, a removal by fingerprint would clear many other members.
#[test]
fn a_change_matches_its_whole_digest_alone_in_every_representation() {
    for &representation in Representation::ALL {
        let base = dictionary(builder(3000).fpr_bits(1).representation(representation));
        let next = patched(std::slice::from_ref(&base), |patch| {
            (0..1000).for_each(|n| patch.exclude(&item(n)).unwrap());
            (3000..13_000).for_each(|n| patch.add(&item(n)).unwrap());
        });
        let (engine, queries) = (representation.engines()[0], items(0..20_000));
        let local = Local::start(next[0].clone(), &Sim::new(), engine, policy().allow_paged());
        let in_base = reference(&base, &queries).into_iter().zip(0..);
        let expected = in_base.map(|(is_listed, n)| n >= 1000 && (is_listed || n < 13_000));
        assert!(listed(&local.unwrap().query_all(&queries).unwrap()).into_iter().eq(expected));
        assert_eq!(next[0].info().representation(), Some(representation));
    }
}

#[test]
fn a_patch_brings_new_kinds_and_rules_with_their_values() {
    let mut builder = Builder::with_seed([2; 32]).values(Values::text(8));
    builder.add_with(&Identifier::md5(&[0; 16]), Some(Purpose::Files), "base").unwrap();
    let file = Item::file(&b"bad"[..]).unwrap();
    let first = patched(&[dictionary(builder)], |patch| {
        patch.add_with(&file.identifiers()[1], Some(Purpose::Files), "file").unwrap();
        patch.add_with(&entry("a.b.example"), None, "name").unwrap();
    });
    assert_eq!(first[0].info().queries_per_item(), 1);
    let second =
        patched(&first, |patch| patch.add_with(&entry("*.b.example"), None, "zone").unwrap());
    let third = patched(&second, |patch| patch.exclude(&entry("*.b.example")).unwrap());
    for (version, expected) in [
        (first, [Some("name"), None]),
        (second, [Some("name"), Some("zone")]),
        (third, [None, None]),
    ] {
        let mut local = start(&version).unwrap();
        let answers = local.query_all(&["a.b.example", "c.b.example"].map(entry)).unwrap();
        assert!(answers.iter().map(text).eq(expected.map(|value| value.map(String::from))));
        let answer = local.check(&file).unwrap();
        assert_eq!((text(&answer).unwrap(), answer.kind()), ("file".into(), Some(Kind::SHA1)));
        assert_eq!(local.dictionary().purpose(Kind::SHA1), Some(Purpose::Files));

        let mut wrong = PatchBuilder::new([version[0].base().clone()]).unwrap();
        wrong.add_with(&Identifier::md5(&[1; 16]), Some(Purpose::Passwords), "").unwrap();
        assert!(matches!(wrong.into_bytes(&[], &key()), Err(PatchError::WrongPurpose { .. })));
    }
}

#[test]
fn a_rule_takes_new_exceptions_only_once_it_has_been_removed() {
    let rule = |exception: &str| {
        let mut rule = entry("*.a.example");
        rule.except(&entry(exception)).unwrap();
        rule
    };
    let ask = |version: &[Dictionary]| {
        let asked = ["one.a.example", "two.a.example", "three.a.example"].map(entry);
        listed(&start(version).unwrap().query_all(&asked).unwrap())
    };
    let base = [dictionary(builder(1))];
    let first = patched(&base, |patch| patch.add(&rule("one.a.example")).unwrap());
    let second = patched(&first, |patch| patch.add(&rule("two.a.example")).unwrap());
    assert_eq!([ask(&first), ask(&second)], [[false, true, true], [true; 3]]);
    let removed = patched(&second, |patch| patch.exclude(&entry("*.a.example")).unwrap());
    let again = patched(&removed, |patch| patch.add(&rule("two.a.example")).unwrap());
    assert_eq!([ask(&removed), ask(&again)], [[false; 3], [true, false, true]]);
}

#[test]
fn an_addition_with_no_value_keeps_the_one_that_the_entry_has() {
    let mut builder = Builder::with_seed([4; 32]).values(Values::count(4));
    (0..4).for_each(|n| builder.add_with(&item(n), None, 100 + n).unwrap());
    let first = patched(&[dictionary(builder)], |patch| {
        [1, 4].into_iter().for_each(|n| patch.add_with(&item(n), None, 7).unwrap());
        patch.exclude(&item(2)).unwrap();
    });
    let second = patched(&first, |patch| {
        (0..6).for_each(|n| patch.add(&item(n)).unwrap());
        patch.add_with(&item(3), None, 9).unwrap();
    });
    let with_rules = patched(&second, |patch| patch.add(&entry("*.a.example")).unwrap());
    for version in [second, with_rules] {
        let answers = start(&version).unwrap().query_all(&items(0..7)).unwrap();
        let counts = answers.iter().map(|answer| answer.value().unwrap().count().unwrap());
        assert_eq!(Vec::from_iter(counts), [100, 7, 102, 9, 7, 1, 0]);
    }
}

#[test]
fn shards_answer_only_under_the_patches_of_one_run() {
    let files = builder(500).into_shards(2, &key()).unwrap();
    let base: Vec<_> = files.iter().map(|bytes| Dictionary::from_bytes(bytes).unwrap()).collect();
    let [one, other] = [0, 500].map(|first| {
        patched(&base, |patch| {
            (first..first + 40).for_each(|n| patch.add(&item(n + 500)).unwrap());
            (0..40).for_each(|n| patch.exclude(&item(n)).unwrap());
        })
    });
    let answers = start(&one).unwrap().query_all(&items(0..600)).unwrap();
    assert!(listed(&answers).into_iter().eq((0..600).map(|n| (40..540).contains(&n))));

    assert_eq!(one[0].info().version(), other[1].info().version());
    for second in [&base[1], &other[1]] {
        let error = start(&[one[0].clone(), second.clone()]).unwrap_err();
        assert!(matches!(error, LocalError::Client(Error::Shards(ShardError::Mismatched { .. }))));
    }
}

#[test]
fn the_largest_patch_is_served_and_one_more_change_asks_for_a_build() {
    let most = PatchBuilder::MAX_CHANGES as u64;
    let base = [dictionary(valued(Builder::with_seed([3; 32]), 10, 32))];
    let full = patched(&base, |patch| {
        patch.add(&entry("*.a.example")).unwrap();
        (11..10 + most).for_each(|n| patch.add_with(&item(n), None, &n.to_le_bytes()[..]).unwrap());
    });
    let answer = start(&full).unwrap().query(&item(most)).unwrap();
    assert_eq!(bytes(&answer)[..8], most.to_le_bytes());

    let small = Local::start(
        full[0].clone(),
        &Sim::new().memory_budget(64 << 20),
        Engine::ROUTED,
        policy(),
    );
    assert!(small.unwrap_err().to_string().contains("build the dictionary afresh"));

    let mut more = PatchBuilder::new([base[0].info().clone()]).unwrap();
    more.exclude(&item(0)).unwrap();
    let error = more.into_bytes(&[full[0].patch().unwrap().clone()], &key()).unwrap_err();
    assert!(error.to_string().ends_with("so build the dictionary afresh"), "{error}");
}
