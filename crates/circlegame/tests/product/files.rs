//! Dictionaries and keys as files: what is written, and what is refused.

use circlegame::backend::Fault;
use circlegame::{
    BuildError, Builder, Dictionary, DictionaryError, HostError, Identifier, Kind, Local,
    LocalError, OpenError, ProviderKey, SecretKey, Signer,
};
use circlegame_core::header::{Extension, Header};

use crate::support::{builder, dictionary, item, items, key, resigned};

fn fault(bytes: &[u8]) -> DictionaryError {
    match Dictionary::from_bytes(bytes).map(Local::new) {
        Err(OpenError::Invalid(error))
        | Ok(Err(LocalError::Host(HostError::Refused(Fault::Dictionary(error))))) => error,
        other => panic!("{other:?}"),
    }
}

#[test]
fn every_cut_and_every_altered_byte_is_refused() {
    let bytes = builder(10).fpr_bits(10).into_bytes(&key()).unwrap();
    assert_eq!(fault(&[]), DictionaryError::Empty);
    assert_eq!(fault(&[&bytes[..], &[0]].concat()), DictionaryError::TooLong);
    let header_len = Dictionary::from_bytes(&bytes).unwrap().info().header().bytes().len();
    for at in 1..bytes.len() {
        assert_eq!(fault(&bytes[..at]), DictionaryError::Cut, "cut at {at}");
        let mut altered = bytes.clone();
        altered[at] ^= 1;
        let error = fault(&altered);
        match at {
            ..8 => assert_eq!(error, DictionaryError::NotADictionary),
            8..10 => assert!(matches!(error, DictionaryError::UnknownFormat(_))),
            10..12 => {
                assert!(matches!(error, DictionaryError::BadSignature | DictionaryError::Malformed))
            }
            _ if at < header_len => assert_eq!(error, DictionaryError::BadSignature),
            _ => assert_eq!(error, DictionaryError::Altered),
        }
    }
}

#[test]
fn a_signed_header_is_still_not_trusted_with_sizes() {
    use DictionaryError::*;
    let good = dictionary(builder(10));
    let with = |change: fn(&mut Header)| fault(&resigned(&good, change));
    assert_eq!(with(|h| h.layout.region_len = 1 << 45), Cut);
    assert_eq!(with(|h| h.layout.region_len = u64::MAX), Malformed);
    assert_eq!(with(|h| h.layout.chunk_len = 0), Malformed);
    assert_eq!(with(|h| h.layout.chunk_len = 64), Malformed);
    assert_eq!(with(|h| h.parameters[4] = 2), Malformed);
    assert_eq!(with(|h| h.parameters.truncate(11)), Malformed);
    assert_eq!(with(|h| h.name = "\x1b[2J".into()), Malformed);
    assert_eq!(with(|h| h.representation = 999), UnknownRepresentation(999));
    assert_eq!(with(|h| h.value_len = 33), HasValues);
}

#[test]
fn an_unknown_extension_is_ignored_unless_it_is_critical() {
    let good = dictionary(builder(10));
    let with = |critical| {
        resigned(&good, |h| h.extensions.push(Extension { code: 77, critical, data: vec![1, 2] }))
    };
    let mut local = Local::new(Dictionary::from_bytes(&with(false)).unwrap()).unwrap();
    assert!(local.query(&item(3)).unwrap().is_listed());
    assert_eq!(fault(&with(true)), DictionaryError::UnknownExtension(77));
}

#[test]
fn duplicates_are_counted_and_kinds_stay_apart() {
    const PHONE: Kind = Kind::custom("example.org/phone/1");
    let folder = tempfile::tempdir().unwrap();
    let (path, phone) = (folder.path().join("d"), |n| Identifier::new(PHONE, &[n; 32]).unwrap());
    let builder = builder(5).add_all(items(3..7)).unwrap().add_all([phone(9), phone(9)]).unwrap();
    let report = builder.write(&path, &key()).unwrap();
    assert_eq!(report.duplicates, 3);
    assert_eq!(report.info.kinds().collect::<Vec<_>>(), [(PHONE.label(), 1), ("sha256/1", 7)]);

    let mut local = Local::new(Dictionary::open(&path).unwrap()).unwrap();
    assert!(local.query(&phone(9)).unwrap().is_listed());
    // The bytes of item 0, under another kind.
    assert!(!local.query(&phone(0)).unwrap().is_listed());
}

#[test]
fn a_failed_build_leaves_the_old_file_and_nothing_else() {
    struct WrongKey;
    impl Signer for WrongKey {
        fn public_key(&self) -> ProviderKey {
            SecretKey::generate("other").unwrap().public_key()
        }
        fn sign(&self, message: &[u8]) -> Result<[u8; 64], circlegame::Rejection> {
            key().sign(message)
        }
    }

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("d");
    std::fs::write(&path, "old").unwrap();
    let error = |builder: Builder| builder.write(&path, &key()).unwrap_err();
    assert!(matches!(error(builder(0)), BuildError::NoEntries));
    assert!(matches!(error(builder(1).fpr_bits(31)), BuildError::FprBits(31)));
    assert!(matches!(error(builder(1).fpr_bits(0)), BuildError::FprBits(0)));
    assert!(matches!(error(builder(1).name("")), BuildError::Name(_)));
    assert!(matches!(builder(1).write(&path, &WrongKey), Err(BuildError::BadSignature)));
    assert!(matches!(builder(1).write(folder.path(), &key()), Err(BuildError::Write { .. })));
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}
