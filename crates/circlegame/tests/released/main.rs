//! What users stored with a release, and what its programs send, must work in every later one.
//! `record.sh` made the files in `v1`, and `Builder::add_for` the one in `purposes`. The
//! folders `rules` and `patches` have their own scripts, and `platforms` and `devices` were typed. They never change.

mod patches;
mod wire;

use std::path::{Path, PathBuf};

use circlegame::{
    Dictionary, DictionaryKeys, Identifier, Identities, Kind, Local, Policy, ProviderKey, Purpose,
    Representation, SecretKey, Sim, TrustOre, TrustOrePin,
};

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/v1").join(name)
}

fn text(name: &str) -> String {
    std::fs::read_to_string(path(name)).unwrap()
}

fn open(name: &str) -> Dictionary {
    Dictionary::open(path(&format!("{name}.cgd"))).unwrap()
}

fn policy() -> Policy {
    Policy::new(text("provider.pub").parse().unwrap()).allow_simulated().allow_paged()
}

/// The first 60 are listed.
fn numbered() -> Vec<Identifier> {
    (1..=65).map(|n| Identifier::from_hex(&format!("{n:064}")).unwrap()).collect()
}

#[track_caller]
fn lists_the_numbered(mut local: Local) {
    let answers = local.query_all(&numbered()).unwrap();
    assert!(answers.iter().map(|answer| answer.is_listed()).eq((1..=65).map(|n| n <= 60)));
    assert_eq!(answers[0].dictionary_version(), 7);
}

#[test]
fn keys_and_policies_open() {
    let public: ProviderKey = text("provider.pub").parse().unwrap();
    let secret: SecretKey = text("provider.key").parse().unwrap();
    assert_eq!((secret.public_key().ed25519(), public.name()), (public.ed25519(), "provider"));
    assert_eq!(open("paired").info().signing_key(), public.ed25519());
    for policy in ["policy.toml", "../platforms/policy.toml", "../devices/policy.toml"] {
        text(policy).parse::<Identities>().unwrap();
    }
}

#[test]
fn each_representation_answers_on_each_of_its_engines() {
    use Representation::*;
    for representation in [Paired, Cuckoo, Bloom, Differences] {
        let dictionary = open(representation.name());
        let info = dictionary.info();
        assert_eq!((info.representation(), info.entries()), (Some(representation), 61));
        assert_eq!(info.expires_at().unwrap().to_string(), "9000-01-01T00:00:00Z");
        for &engine in representation.engines() {
            let (backend, policy) =
                (TrustOre::model(Sim::new()), policy().device(TrustOrePin::SIMULATED));
            lists_the_numbered(Local::start(dictionary.clone(), &backend, engine, policy).unwrap());
        }
    }
}

#[test]
fn each_kind_keeps_its_canonical_form() {
    for (name, listed, clear) in [
        ("md5", "44D88612FEA8A8F36DE82E1278ABB02F", "44d88612fea8a8f36de82e1278abb02e"),
        (
            "sha1",
            "3395856ce81f2b7382dee72602f798b642f14140",
            "3395856ce81f2b7382dee72602f798b642f14141",
        ),
        ("ntlm", "8846f7eaee8fb117ad06bdd830b7586c", "8846f7eaee8fb117ad06bdd830b7586d"),
        ("domain", "xn--bcher-kva.example", "bucher.example"),
        ("text", " correct horse", "correct horse"),
    ] {
        let mut local = Local::new(open(name)).unwrap();
        let questions =
            [listed, clear].map(|id| Identifier::parse(Kind::named(name).unwrap(), id).unwrap());
        let answers = local.query_all(&questions).unwrap();
        assert!(answers[0].is_listed() && !answers[1].is_listed(), "{name}");
    }
}

#[test]
fn shards_and_a_secret_dictionary_answer() {
    let (sim, engine) = (Sim::new(), Default::default());
    let shards = [open("shard.0-of-2"), open("shard.1-of-2")];
    lists_the_numbered(Local::start_shards(shards, &sim, engine, policy()).unwrap());
    let keys = DictionaryKeys::open(path("secret.keys")).unwrap();
    lists_the_numbered(
        Local::start_secret([open("secret")], &keys, &sim, engine, policy()).unwrap(),
    );
}

#[test]
fn purposes_keep_their_codes() {
    let dictionary = open("../purposes/purposes");
    let purposes = [Kind::MD5, Kind::SHA1, Kind::SHA256].map(|k| dictionary.info().purpose(k));
    assert_eq!(purposes, [Some(Purpose::Files), Some(Purpose::Passwords), None]);
    assert_eq!(open("md5").info().purpose(Kind::MD5), None);

    let eicar = Identifier::from_hex("44d88612fea8a8f36de82e1278abb02f").unwrap();
    assert!(Local::new(dictionary).unwrap().query(&eicar).unwrap().is_listed());
}

#[test]
fn rules_keep_their_digests() {
    let listed = "x.y.zone.example x.ok.zone.example www.url.example/folder/a/b url.example/page?x 192.0.2.200/get?id=4 \
                  http://intranet/page 192.0.2.63 2001:db8:1::1 198.51.100.7 Pat@mail.example +442079460123";
    let clear = "ok.zone.example url.example/folder/ok/a url.example/ 192.0.2.200/get 192.0.2.64 2001:db9::1 +442079460124";
    for name in ["../rules/10", "../rules/30"] {
        let mut local = Local::new(open(name)).unwrap();
        for (texts, is_listed) in [(listed, true), (clear, false)] {
            for text in texts.split(' ') {
                let answer = local.query(&Identifier::recognize(text, None).unwrap()).unwrap();
                assert_eq!(answer.is_listed(), is_listed, "{name}: {text}");
            }
        }
    }
}
