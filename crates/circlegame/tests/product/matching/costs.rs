//! What rules cost in queries and in false positives, and what a server sees of them.

use circlegame::{
    BuildError, Builder, Dictionary, DictionaryError, Engine, Error, Identifier, Item, Local,
    LocalError, Sim, Untrusted,
};
use circlegame_core::encoding::Encoding;
use circlegame_core::matching::Rules;

use super::{entry, listing};
use crate::asking::traffic::watch_frames;
use crate::support::{dictionary, hex, items, listed, policy, resigned};

const MD5_OF_A: &str = "0cc175b9c0f1b6a831c399e269772661";

#[tokio::test]
async fn the_host_sees_the_same_of_every_item() {
    let mut builder = Builder::with_seed([1; 32]);
    builder.exclude(&entry("*.ok.zone.example")).unwrap();
    let entries = [
        MD5_OF_A,
        &hex(1),
        "a.example",
        "*.zone.example",
        "http://b.example/x/y/",
        "192.0.2.0/24",
        "2001:db8::/32",
    ];
    let served = dictionary(builder.add_all(entries.map(entry)).unwrap());
    let deep = format!("{}zone.example", "a.".repeat(98));
    let mut views = Vec::new();
    for (item, code) in [
        (&*hex(1), 1),
        (&hex(2), 0),
        ("a.example", 1),
        (&deep, 1),
        ("www.ok.zone.example", 0),
        ("https://www.b.example/x/y/z?q=1", 1),
        ("192.0.2.7", 1),
        ("2001:db9::1", 0),
        ("me@a.example", 2),
        ("neither", 2),
    ] {
        let (output, view) =
            watch_frames(&format!("query {item}"), Vec::new(), served.clone(), None).await;
        assert_eq!(output.status.code(), Some(code), "{item}: {output:?}");
        views.push(view);
    }
    let (request, reply) = (views[0][0], views[0][1]);
    assert_eq!(
        (views[0].len(), [request.0, reply.0].map(usize::from)),
        (2, [served.info().queries_per_item(); 2])
    );
    assert!(
        served.info().queries_per_item() > 8 && views.iter().all(|view| *view == views[0]),
        "{views:?}"
    );

    // A file's two hashes share the queries of one item.
    let (output, view) = watch_frames("scan -", b"a".into(), served.clone(), None).await;
    assert_eq!(
        (output.status.code(), usize::from(view[0].0)),
        (Some(1), 256 * usize::from(request.0))
    );
}

#[tokio::test]
async fn a_reload_that_brings_rules_is_asked_by_them() {
    let old = dictionary(listing(&["a.example"]).version(1));
    let new = dictionary(listing(&["a.example", "*.a.example"]).version(2));
    let deeper = dictionary(listing(&["a.example", "*.b.example", "*.www.a.example"]).version(3));
    for (before, after, counts) in [(old, new.clone(), [1, 3]), (new, deeper, [3, 5])] {
        let (output, view) =
            watch_frames("query x.www.a.example", Vec::new(), before, Some(after)).await;
        assert_eq!((output.status.code(), [view[0].0, view[2].0]), (Some(1), counts), "{output:?}");
    }
}

/// Twelve shapes, each of which an item can meet.
fn urls(host: &str, count: u32) -> impl Iterator<Item = Identifier> {
    (0..count).map(move |n| {
        let labels = ["", "a.", "b.a."][n as usize % 3];
        entry(&format!(
            "http://{labels}{host}{n}.example{}",
            ["/", "/x/", "/x/p", "/x/p?q"][n as usize % 4]
        ))
    })
}

#[test]
fn the_false_positive_promise_holds_for_an_item() {
    const ASKED: u32 = 60_000;
    let others: Vec<_> =
        (0..ASKED).map(|n| entry(&format!("http://b.a.other{n}.example/x/p?q"))).collect();
    for fpr_bits in [6, 10] {
        let served = dictionary(
            Builder::with_seed([2; 32]).fpr_bits(fpr_bits).add_all(urls("listed", 60_000)).unwrap(),
        );
        let header = served.info().header().fields();
        let per_query =
            Encoding::from_header(header).unwrap().false_positive_rate(served.info().entries());
        let stated = Rules::from_header(header).unwrap().false_positive_rate(per_query);
        assert_eq!(served.info().queries_per_item(), 13);

        let answers = listed(&Local::new(served).unwrap().query_all(&others).unwrap());
        let hits = answers.iter().filter(|is_listed| **is_listed).count() as f64;
        let expected = stated * f64::from(ASKED);
        println!(
            "{fpr_bits} bits: {hits} false positives in {ASKED}, and {expected:.1} were expected"
        );
        assert!(
            hits / f64::from(ASKED) <= 0.5f64.powi(fpr_bits.into())
                && stated <= 0.5f64.powi(fpr_bits.into())
        );
        assert!((hits - expected).abs() < 4.0 * expected.sqrt(), "{hits} against {expected}");
    }
}

#[test]
fn at_the_default_rate_a_rule_needs_both_of_its_digests() {
    let served = dictionary(Builder::with_seed([2; 32]).add_all(urls("listed", 120)).unwrap());
    let rules = Rules::from_header(served.info().header().fields()).unwrap();
    assert_eq!((served.info().queries_per_item(), rules.extra_digests), (25, 120));

    // A first digest alone stands for a false positive.
    let rule = entry("*.a.example");
    let half = Identifier::from_digest(rule.kind(), *rule.digest());
    let served = dictionary(listing(&["*.b.example"]).add_all([half]).unwrap());
    let answers = Local::new(served).unwrap().query_all(&["x.a.example", "x.b.example"].map(entry));
    assert_eq!(listed(&answers.unwrap()), [false, true]);
}

#[test]
fn plain_lists_cost_one_query_and_keep_their_header() {
    let mut builder = Builder::with_seed([1; 32]);
    builder.exclude(&entry("*.b.example")).unwrap();
    let served = dictionary(
        builder.add_all(["a.example", "x.b.example", "192.0.2.1", MD5_OF_A].map(entry)).unwrap(),
    );
    assert_eq!(
        (served.info().queries_per_item(), &served.info().header().fields().extensions[..]),
        (1, &[][..])
    );
    let mut local = Local::new(served).unwrap();
    let asked =
        ["https://A.example:8/x", "http://0xc0000201/", "http://www.a.example/", "x.b.example"];
    assert_eq!(listed(&local.query_all(&asked.map(entry)).unwrap()), [true, true, false, false]);
}

#[test]
fn files_are_found_beside_rules() {
    let served = dictionary(listing(&[MD5_OF_A, "*.a.example"]).add_all(items(0..1)).unwrap());
    let files = [&b"b"[..], b"a", b"c"].map(|contents| Item::file(contents).unwrap());
    assert_eq!(
        listed(&Local::new(served).unwrap().check_all(&files).unwrap()),
        [false, true, false]
    );
}

fn with_shapes(count: usize) -> Result<Builder, BuildError> {
    let url =
        |n| entry(&format!("http://{}a.example/{}", "a.".repeat(n % 30), "x/".repeat(n / 30)));
    Builder::with_seed([1; 32]).add_all((0..count).map(url))
}

#[test]
fn rules_of_too_many_shapes_are_refused_as_they_come() {
    let served = dictionary(with_shapes(511).unwrap());
    assert_eq!(served.info().queries_per_item(), Builder::MAX_QUERIES_PER_ITEM - 1);
    assert!(Local::new(served).unwrap().query(&entry("a.example/z")).unwrap().is_listed());
    assert!(matches!(with_shapes(512), Err(BuildError::TooManyRuleShapes)));
}

#[test]
fn an_engine_that_takes_too_few_queries_gives_an_error() {
    let served =
        dictionary(with_shapes(200).unwrap().representation(circlegame::Representation::Cuckoo));
    let answer = Local::start(served, &Sim::new(), Engine::ORAM_PAPER, policy())
        .unwrap()
        .query(&entry("a.example/"));
    assert!(
        matches!(answer, Err(LocalError::Client(Error::TooManyQueries { queries: 401, .. }))),
        "{answer:?}"
    );
}

#[test]
fn rules_that_cannot_be_read_are_refused() {
    let served = dictionary(listing(&["*.a.example"]));
    let bytes = resigned(&served, |header| header.extensions[0].data.push(0));
    let refusal = Local::new(Dictionary::from_bytes(&bytes).unwrap());
    assert!(matches!(
        refusal,
        Err(LocalError::Client(Error::Untrusted(Untrusted::Dictionary(
            DictionaryError::Malformed
        ))))
    ));
}

#[test]
fn an_exclusion_cannot_come_late() {
    assert!(matches!(
        listing(&["a.example"]).exclude(&entry("a.example")),
        Err(BuildError::LateExclusion)
    ));
}
