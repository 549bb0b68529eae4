//! What a dictionary records about where its hashes come from.

use circlegame::Purpose::{Files, Passwords};
use circlegame::{Builder, Dictionary, Identifier, Kind};
use serde_json::json;

use crate::support::{Desk, builder, dictionary, item, key, resigned};

/// MD5 hashes of files, SHA-1 hashes of passwords, and SHA-256 hashes of which one has no purpose.
fn mixed() -> Builder {
    let mut builder = builder(1);
    for n in 0..3 {
        builder.add_for(&Identifier::sha1(&[n; 20]), Some(Passwords)).unwrap();
        builder.add_for(&Identifier::md5(&[n; 16]), Some(Files)).unwrap();
        builder.add_for(&item(n.into()), Some(Files)).unwrap();
    }
    builder
}

#[test]
fn a_kind_has_a_purpose_only_if_all_its_entries_agree() {
    for (purposes, expected) in [
        ([Some(Files), Some(Files), Some(Files)], Some(Files)),
        ([Some(Files), Some(Passwords), Some(Files)], None),
        ([Some(Passwords), None, Some(Passwords)], None),
        ([None, Some(Files), Some(Files)], None),
    ] {
        let mut builder = builder(0);
        purposes.into_iter().for_each(|purpose| builder.add_for(&item(1), purpose).unwrap());
        assert_eq!(dictionary(builder).info().purpose(Kind::SHA256), expected, "{purposes:?}");
    }
}

#[test]
fn every_shard_has_the_purposes_of_the_whole_list() {
    for bytes in mixed().into_shards(8, &key()).unwrap() {
        let shard = Dictionary::from_bytes(&bytes).unwrap();
        let kinds = [Kind::MD5, Kind::SHA1, Kind::SHA256, Kind::NTLM];
        let purposes = kinds.map(|kind| shard.info().purpose(kind));
        assert_eq!(purposes, [Some(Files), Some(Passwords), None, None]);
    }
}

#[test]
fn a_purpose_that_is_unknown_or_missing_reads_as_none() {
    let bytes = resigned(&dictionary(mixed()), |header| header.extensions[0].data = vec![200]);
    assert_eq!(Dictionary::from_bytes(&bytes).unwrap().info().purposes().count(), 0);
}

#[test]
fn inspect_shows_the_purposes() {
    let desk = Desk::new();
    mixed().write(desk.path("d"), &key()).unwrap();
    let info = &desk.run("inspect d --json").exits(0).json()[0];
    assert_eq!(info["purposes"], json!({"md5": "files", "sha1": "passwords"}));
    assert!(desk.run("inspect d").exits(0).stdout.contains("md5 of files, sha1 of passwords"));
}
