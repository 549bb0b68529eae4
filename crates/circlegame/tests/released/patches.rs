//! Values and patches, in the folder `patches`.

use circlegame::{Answer, DictionaryKeys, Identifier, Local, Patch, PatchBuilder, SecretKey, Sim};

use crate::{numbered, open, path, policy, text};

fn values(local: &mut Local, questions: &[Identifier]) -> Vec<String> {
    let show = |answer: &Answer| match answer.value().filter(|_| answer.is_listed()) {
        Some(value) => value.text().map_or_else(|| value.count().unwrap().to_string(), Into::into),
        None => "-".into(),
    };
    local.query_all(questions).unwrap().iter().map(show).collect()
}

#[test]
fn texts_keep_their_pieces() {
    let mut local = Local::new(open("../patches/texts")).unwrap();
    let expected: Vec<_> = (1..=60).map(|n| format!("n\u{b0}{n}")).collect();
    assert_eq!(values(&mut local, &numbered()[..60]), expected);
    assert_eq!(local.dictionary().values().unwrap().name(), "name");
}

#[test]
fn counts_answer_under_a_patch_and_so_do_secret_shards() {
    let keys = DictionaryKeys::open(path("../patches/secret.keys")).unwrap();
    let count = |n: u64| if (2..=61).contains(&n) { (1000 * n).to_string() } else { "-".into() };
    for names in [&["counts"][..], &["secret.0-of-2", "secret.1-of-2"]] {
        let files = names.iter().map(|name| open(&format!("../patches/{name}")));
        let local = Local::start_secret(files, &keys, &Sim::new(), Default::default(), policy());
        let mut local = local.unwrap();
        assert_eq!(values(&mut local, &numbered()), Vec::from_iter((1..=65).map(count)));
        assert_eq!(local.dictionary().version(), 8);
    }
}

#[test]
fn a_patch_with_rules_answers_and_can_be_patched_again() {
    let stored = open("../patches/rules");
    let earlier = [stored.patch().unwrap().clone()];
    let key: SecretKey = text("provider.key").parse().unwrap();
    let bytes = PatchBuilder::new([stored.base().clone()]).unwrap().into_bytes(&earlier, &key);
    let next = Patch::from_bytes(&bytes.unwrap()[0]).unwrap();
    let renewed = stored.clone().with_patch(next).unwrap();

    let asked = "a.zone.example ok.zone.example a.new.example a.ok.new.example www.gone.example \
                 back.gone.example 192.0.2.7";
    let asked: Vec<_> =
        asked.split(' ').map(|it| Identifier::recognize(it, None).unwrap()).collect();
    for dictionary in [stored, renewed] {
        let found = values(&mut Local::new(dictionary).unwrap(), &asked);
        assert_eq!(found, ["base", "-", "first", "-", "-", "second", "base"]);
    }
}
