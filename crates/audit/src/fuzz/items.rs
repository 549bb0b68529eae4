//! The parsers of URLs, addresses, email addresses and phone numbers, and the header's rules.

use circlegame_core::matching::{Plan, Rules};
use circlegame_core::{Digest, Identifier, Kind, Term};
use circlegame_oblivious::Secret;

const REGIONS: [&str; 8] = ["GB", "US", "RU", "AR", "BR", "IT", "JP", "AU"];

pub(super) fn run(input: &[u8]) {
    let [setting, bytes @ ..] = input else { return };
    let kinds = Kind::BUILT_IN.iter().chain(&[Kind::SUBDOMAINS, Kind::NETWORK]);
    let mut items: Vec<_> = kinds.filter_map(|kind| Identifier::new(*kind, bytes).ok()).collect();
    if let Ok(text) = str::from_utf8(bytes) {
        let region = REGIONS[usize::from(*setting) % REGIONS.len()].parse().unwrap();
        items.extend(Identifier::recognize(text, Some(region)));
        let held = &Kind::BUILT_IN[usize::from(*setting) % Kind::BUILT_IN.len()..];
        items.extend(Term::new(text).region(region).identify(held));
        if let Ok(url) = Identifier::parse(Kind::URL, text) {
            // A fragment changes nothing, unless it keeps a space from being trimmed.
            let marked = format!("{}#x", text.trim_matches(|c| c <= ' '));
            assert_eq!(Identifier::parse(Kind::URL, &marked).unwrap().digest(), url.digest());
        }
    }
    items.iter().for_each(is_listed_by_itself);

    if let Ok(rules) = Rules::decode(bytes) {
        for text in ["a.b.example/x/y?z", "192.0.2.7", "http://[2001:db8::1]/"] {
            assert!(!answer(&rules, &Identifier::recognize(text, None).unwrap(), &[]));
        }
    }
}

fn is_listed_by_itself(item: &Identifier) {
    let (rules, _) = Rules::choose(item.location().map(|location| location.shape()), [], 30);
    let table = item.location().map_or([*item.digest(); 2], |location| location.digests());
    assert!(answer(&rules, item, &table) && !answer(&rules, item, &[]));
}

fn answer(rules: &Rules, item: &Identifier, table: &[Digest]) -> bool {
    let plan = Plan::for_rules(rules, None, 0).expect("these rules have been checked");
    let mut queries = vec![Digest::default(); plan.queries_per_item()];
    let (family, mut listed) = (plan.expand(item, &mut queries), [Secret::new(0)]);
    let hits: Vec<_> =
        queries.iter().map(|query| Secret::new(table.contains(query).into())).collect();
    plan.fold(family, &hits, &mut listed);
    listed[0].expose("the fuzzer's items are public") == 1
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let texts = [
        "HTTPS://me:x@Bücher.example.:8/a/%252e%252e/b//c%3Fd?e=%41#f",
        "tcp://0xc0.0.519../x/y/",
        "[fe80::1%eth0]:53",
        "192.000.002.000/255.255.255.0",
        "::ffff:192.0.2.0/120",
        "Zoë.O'Neil@mail.example",
        "+44 (0)20 7946 0123",
        "011 15-2345-6789",
        "0 15 11 96123 4567",
    ];
    let shapes = || {
        texts
            .iter()
            .filter_map(|text| Some(Identifier::recognize(text, None).ok()?.location()?.shape()))
    };
    let rules = Rules::choose(shapes(), shapes(), 10).0.to_extension().unwrap().data;
    let inputs = texts.iter().map(|text| text.as_bytes()).chain([&rules[..]]);
    inputs.flat_map(|input| (0..5).map(move |setting| [&[setting], input].concat())).collect()
}
