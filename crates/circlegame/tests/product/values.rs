//! The values that come with hits, through the whole trusted application.

use circlegame::backend::Kernel;
use circlegame::{
    Answer, BuildError, Builder, Dictionary, DictionaryKeys, Engine, Identifier, Item, Kind, Local,
    RawValue, Representation, Sim, ValueType, Values,
};
use circlegame_core::header::sha256;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::matching::entry;
use crate::sizes::reference;
use crate::support::{dictionary, item, items, key, policy};

pub(crate) fn value_of(n: u64, width: u8) -> Vec<u8> {
    sha256(&n.to_le_bytes())[..width.into()].to_vec()
}

/// Gives each of the first `entries` items its own value.
pub(crate) fn valued(builder: Builder, entries: u64, width: u8) -> Builder {
    let mut builder = builder.values(Values::bytes(width));
    (0..entries).for_each(|n| builder.add_with(&item(n), None, &value_of(n, width)[..]).unwrap());
    builder
}

pub(crate) fn bytes(answer: &Answer) -> Vec<u8> {
    answer.value().unwrap().as_bytes().into()
}

pub(crate) fn text(answer: &Answer) -> Option<String> {
    answer.is_listed().then(|| answer.value().unwrap().text().unwrap().into())
}

/// Each oblivious engine. `routed` comes with each kernel, and also streamed.
pub(crate) fn engines() -> Vec<(Engine, Sim)> {
    let oblivious = Engine::TABLE.iter().filter(|info| info.is_oblivious);
    let kernels = Kernel::available().map(|kernel| Sim::new().kernel(kernel));
    let routed = kernels.chain([Sim::new().memory_budget(1400 << 10)]);
    let others = oblivious.map(|info| (info.engine, Sim::new()));
    routed.map(|sim| (Engine::ROUTED, sim)).chain(others.skip(1)).collect()
}

#[track_caller]
fn check(local: &mut Local, numbers: &[u64], entries: u64, width: u8) -> Vec<bool> {
    let queries: Vec<_> = numbers.iter().copied().map(item).collect();
    let answers = local.query_all(&queries).unwrap();
    for (&n, answer) in numbers.iter().zip(&answers) {
        if n < entries {
            assert_eq!((answer.is_listed(), bytes(answer)), (true, value_of(n, width)), "{n}");
        } else if !answer.is_listed() {
            assert_eq!(bytes(answer), vec![0; width.into()], "{n}");
        }
    }
    answers.iter().map(Answer::is_listed).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2,
        rng_seed: RngSeed::Fixed(18),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// At 10 bits, a few of the entries meet another's fingerprint in one of their slots.
    #[test]
    fn every_member_gets_its_own_value_on_every_oblivious_engine(entries in 4200..7000u64, seed: [u8; 32]) {
        let tables = [Representation::Paired, Representation::Cuckoo].into_iter().cycle();
        let cases = [10, 14, 30].into_iter().flat_map(|bits| [1, 4, 7, 32].map(|width| (bits, width)));
        for ((bits, width), table) in cases.zip(tables.skip(entries as usize % 2)) {
            let builder = Builder::with_seed(seed).fpr_bits(bits).representation(table);
            let dictionary = dictionary(valued(builder, entries, width));
            for (engine, sim) in engines() {
                let mut local = crate::support::start(&dictionary, engine, sim).unwrap();
                // All the members fill at least one frame. An ORAM takes one query at a time.
                let step = if engine.info().unwrap().uses_storage { 97 } else { 1 };
                let numbers: Vec<_> = (0..entries + 300).step_by(step).collect();
                let queries: Vec<_> = numbers.iter().copied().map(item).collect();
                prop_assert!(check(&mut local, &numbers, entries, width) == reference(&dictionary, &queries));
                // So few go through the ORAM of `auto`.
                for n in [0, entries - 1, entries] {
                    check(&mut local, &[n], entries, width);
                }
            }
        }
    }
}

#[test]
fn an_oram_takes_full_frames_and_regions_of_many_chunks() {
    for (bits, width) in [(10, 7), (30, 32)] {
        let dictionary =
            dictionary(valued(Builder::with_seed([2; 32]).fpr_bits(bits), 35_000, width));
        let mut local = Local::start(dictionary, &Sim::new(), Engine::ORAM, policy()).unwrap();
        check(&mut local, &Vec::from_iter((0..36_000).step_by(8)), 35_000, width);
    }
}

#[test]
fn every_member_of_several_segments_gets_its_value() {
    let entries = (2 << 20) + 3;
    let mut builder = Builder::with_seed([3; 32]).fpr_bits(10).values(Values::count(3));
    (0..entries).for_each(|n| builder.add_with(&item(n), None, n).unwrap());
    let members: Vec<_> = (0..entries).step_by(41).collect();
    let queries: Vec<_> = members.iter().copied().map(item).collect();
    let answers = Local::new(dictionary(builder)).unwrap().query_all(&queries).unwrap();
    assert!(answers.iter().map(|answer| answer.value().unwrap().count().unwrap()).eq(members));
}

#[test]
fn secret_shards_give_the_value_from_an_items_home_alone() {
    let folder = tempfile::tempdir().unwrap();
    let builder = Builder::with_seed([4; 32]).fpr_bits(10).secret(folder.path().join("keys"));
    let files = valued(builder, 9000, 4).into_shards(3, &key()).unwrap();
    let shards = files.iter().map(|bytes| Dictionary::from_bytes(bytes).unwrap());
    let keys = DictionaryKeys::open(folder.path().join("keys")).unwrap();
    let local = Local::start_secret(shards, &keys, &Sim::new(), Engine::ROUTED, policy());
    check(&mut local.unwrap(), &Vec::from_iter(0..10_000), 9000, 4);
}

#[test]
fn the_most_specific_rule_gives_the_value_and_of_repeats_the_first() {
    let mut builder = Builder::with_seed([5; 32]).values(Values::text(8));
    builder.exclude(&entry("ok.a.example")).unwrap();
    let mut excepted = entry("*.a.example");
    excepted.except(&entry("fine.a.example")).unwrap();
    builder.add_with(&excepted, None, "zone").unwrap();
    for (listed, value) in [
        ("*.a.example", "again"),
        ("*.b.a.example", "inner"),
        ("c.b.a.example", "name"),
        ("a.example/x/", "folder"),
        ("a.example/x/y", "page"),
        ("192.0.2.0/24", "net"),
        ("192.0.2.0/28", "subnet"),
    ] {
        builder.add_with(&entry(listed), None, value).unwrap();
    }
    let mut local = Local::new(dictionary(builder)).unwrap();
    for (asked, value) in [
        ("x.a.example", Some("zone")),
        ("x.b.a.example", Some("inner")),
        ("c.b.a.example", Some("name")),
        ("c.b.a.example/z", Some("name")),
        ("c.b.a.example/x/z", Some("folder")),
        ("a.example/x/y?q", Some("page")),
        ("192.0.2.9", Some("subnet")),
        ("192.0.2.99", Some("net")),
        ("ok.a.example", None),
    ] {
        let answer = local.query(&entry(asked)).unwrap();
        assert_eq!(text(&answer).as_deref(), value, "{asked}");
        assert!(answer.is_listed() || bytes(&answer) == [0; 8]);
    }
}

#[test]
fn a_count_keeps_the_greatest_and_stops_at_its_width() {
    let mut builder = Builder::with_seed([6; 32]).values(Values::count(2).named("seen"));
    for (n, count) in [(0, 255), (0, 256), (0, 3), (1, 70_000)] {
        builder.add_with(&item(n), None, count).unwrap();
    }
    builder.add(&item(2)).unwrap();
    for (kind, count) in [(Kind::SHA1, 9), (Kind::NTLM, 40), (Kind::TEXT, 7)] {
        builder.add_with(&Identifier::password(kind, "hunter2").unwrap(), None, count).unwrap();
    }
    let mut local = Local::new(dictionary(builder)).unwrap();
    let values = local.dictionary().values().unwrap();
    assert_eq!((values.value_type(), values.width(), values.name()), (ValueType::Count, 2, "seen"));
    let count = |answer: &Answer| answer.value().unwrap().count().unwrap();
    assert!(local.query_all(&items(0..4)).unwrap().iter().map(count).eq([256, 65_535, 1, 0]));

    let [hit, miss] = ["hunter2", "other"].map(|it| local.check(&Item::password(it)).unwrap());
    assert_eq!([hit, miss].map(|it| (count(&it), it.kind())), [(40, Some(Kind::NTLM)), (0, None)]);
    // As a whole number, since the build time can have those digits.
    let debug = format!("{hit:?} {:?}", hit.value());
    assert!(debug.split(|c: char| !c.is_ascii_digit()).all(|number| number != "40"), "{debug}");
}

#[test]
fn a_long_text_is_cut_at_a_characters_edge_and_counted() {
    let folder = tempfile::tempdir().unwrap();
    let mut builder = Builder::with_seed([7; 32]).values(Values::text(4));
    for (n, value) in (0..).zip(["abcd", "abcde", "abc\u{e9}", "\u{1f980}!", ""]) {
        builder.add_with(&item(n), None, value).unwrap();
    }
    assert_eq!(builder.write(folder.path().join("d"), &key()).unwrap().values_cut, 3);
    let mut local = Local::new(Dictionary::open(folder.path().join("d")).unwrap()).unwrap();
    let texts = local.query_all(&items(0..5)).unwrap().iter().map(text).collect::<Option<Vec<_>>>();
    assert_eq!(texts.unwrap(), ["abcd", "abcd", "abc", "\u{1f980}", ""]);
}

#[test]
fn values_that_cannot_be_stored_or_served_are_refused_by_name() {
    let new = || Builder::with_seed([8; 32]);
    let add = |mut builder: Builder, value: RawValue<'_>| builder.add_with(&item(0), None, value);
    for values in [Values::bytes(0), Values::text(33), Values::count(9)] {
        assert!(matches!(
            add(new().values(values), RawValue::None),
            Err(BuildError::ValueWidth(_))
        ));
    }
    for (builder, value) in [
        (new(), RawValue::Count(1)),
        (new().values(Values::count(4)), RawValue::Text("1")),
        (new().values(Values::bytes(2)), RawValue::Bytes(b"abc")),
    ] {
        assert!(matches!(add(builder, value), Err(BuildError::ValueMismatch)));
    }
    let late = new().add_all(items(0..9)).unwrap().values(Values::count(4));
    assert!(matches!(late.into_bytes(&key()), Err(BuildError::LateValues)));
    for table in [Representation::Bloom, Representation::Differences] {
        let outcome = valued(new().representation(table), 9, 4).into_bytes(&key());
        assert!(matches!(outcome, Err(BuildError::NoValues(named)) if named == table));
    }
    let paged = Local::start(dictionary(valued(new(), 9, 4)), &Sim::new(), Engine::PAGED, policy());
    assert!(paged.unwrap_err().to_string().contains("cannot serve a dictionary with values"));
}
