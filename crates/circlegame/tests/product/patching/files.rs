//! `FILE.patch` on disk.

use std::fs;
use std::path::{Path, PathBuf};

use circlegame::{
    Builder, Dictionary, DictionaryKeys, Engine, Local, OpenError, PatchBuilder, PatchError,
    SecretKey, Sim, UnixTime,
};
use tempfile::TempDir;

use crate::support::{builder, item, items, key, listed, policy};

pub(super) fn add(files: &[PathBuf], n: u64) -> Result<u64, PatchError> {
    let mut patch = PatchBuilder::open(files)?;
    patch.add(&item(n))?;
    Ok(patch.write(&key())?[0].info.version())
}

pub(super) fn beside(file: &Path) -> PathBuf {
    file.with_added_extension("patch")
}

fn written(builder: Builder) -> (TempDir, [PathBuf; 1]) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("apps.cgd");
    builder.write(&path, &key()).unwrap();
    (folder, [path])
}

fn ask(files: &[PathBuf], numbers: std::ops::Range<u64>) -> Vec<bool> {
    let shards = files.iter().map(|file| Dictionary::open(file).unwrap());
    let mut local = Local::start_shards(shards, &Sim::new(), Engine::ROUTED, policy()).unwrap();
    listed(&local.query_all(&items(numbers)).unwrap())
}

#[test]
fn writers_at_once_lose_nothing_and_a_set_keeps_one_version() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("apps.cgd");
    let base = builder(10).write_shards(3, &path, &key()).unwrap()[0].info.version();
    let files = Builder::shard_paths(3, &path);
    let mut versions: Vec<_> = std::thread::scope(|scope| {
        let writer = |n| {
            let mut files = files.clone();
            files.rotate_left(n as usize % 3);
            scope.spawn(move || add(&files, n).unwrap())
        };
        Vec::from_iter((10..22).map(writer)).into_iter().map(|it| it.join().unwrap()).collect()
    });
    versions.sort_unstable();
    assert!(versions.into_iter().eq(base + 1..=base + 12));
    assert!(ask(&files, 0..30).into_iter().eq((0..30).map(|n| n < 22)));
    assert_eq!(folder.path().read_dir().unwrap().count(), 6);

    assert!(matches!(add(&files[..2], 30), Err(PatchError::NotOneList)));
    fs::remove_file(beside(&files[1])).unwrap();
    assert!(matches!(add(&files, 30), Err(PatchError::UnevenPatches)));
}

#[test]
fn a_later_build_is_above_every_patch_and_leaves_it_behind() {
    // So high that the clock does not reach it.
    let (_folder, files) = written(builder(10).version(1 << 62));
    add(&files, 10).unwrap();
    let last = add(&files, 11).unwrap();
    let (old_base, old_patch) =
        (fs::read(&files[0]).unwrap(), fs::read(beside(&files[0])).unwrap());
    assert_eq!(builder(5).write(&files[0], &key()).unwrap().info.version(), last + 1000);
    assert_eq!(ask(&files, 4..12), [true, false, false, false, false, false, false, false]);
    add(&files, 11).unwrap();
    assert_eq!(ask(&files, 10..12), [false, true]);

    // A patch that came before its base is neither passed over nor written over.
    let new_patch = fs::read(beside(&files[0])).unwrap();
    fs::write(&files[0], old_base).unwrap();
    let error = Dictionary::open(&files[0]).unwrap_err();
    assert!(
        matches!(&error, OpenError::Patch(_, cause) if cause.to_string().contains("another build"))
    );
    assert!(matches!(add(&files, 12), Err(PatchError::File(..))));
    assert!(fs::read(beside(&files[0])).unwrap() == new_patch && new_patch != old_patch);
}

#[cfg(unix)]
#[test]
fn a_link_has_the_patch_of_its_file_and_no_other_dictionarys() {
    let (folder, files) = written(builder(10));
    let link = [folder.path().join("current.cgd")];
    std::os::unix::fs::symlink(&files[0], &link[0]).unwrap();
    add(&files, 10).unwrap();
    add(&link, 11).unwrap();
    assert_eq!([ask(&link, 10..13), ask(&files, 10..13)], [[true, true, false]; 2]);
    fs::copy(beside(&files[0]), beside(&link[0])).unwrap();
    assert!(Dictionary::open(&link[0]).is_err() && add(&link, 12).is_err());

    builder(10).name("other").write(&files[0], &key()).unwrap();
    assert!(matches!(Dictionary::open(&files[0]), Err(OpenError::Patch(..))));
}

#[test]
fn a_damaged_patch_is_an_error_and_is_not_written_over() {
    let (_folder, files) = written(builder(10));
    add(&files, 10).unwrap();
    let good = fs::read(beside(&files[0])).unwrap();
    let mut altered = good.clone();
    *altered.last_mut().unwrap() ^= 1;
    for (bytes, cause) in [
        (altered, "altered"),
        (good[..good.len() - 1].to_vec(), "cut short"),
        ([&good[..], &[0]].concat(), "extra bytes"),
        (Vec::new(), "empty"),
        (fs::read(&files[0]).unwrap(), "no patch"),
    ] {
        fs::write(beside(&files[0]), &bytes).unwrap();
        let error = anyhow::Error::from(Dictionary::open(&files[0]).unwrap_err());
        assert!(format!("{error:#}").contains(cause), "{error:#}");
        assert!(add(&files, 11).is_err() && fs::read(beside(&files[0])).unwrap() == bytes);
    }
    fs::write(beside(&files[0]), good).unwrap();
    assert!(Dictionary::open(beside(&files[0])).unwrap_err().to_string().contains("it is a patch"));
    let error = PatchBuilder::open(&files).unwrap().write(&SecretKey::generate("apps").unwrap());
    assert!(error.unwrap_err().to_string().contains("not signed by the key that signed"));
}

#[test]
fn a_patch_renews_for_as_long_as_the_version_before_it_lived() {
    let now = UnixTime::now().0;
    let renew = |files: &[PathBuf], builder: fn(PatchBuilder) -> PatchBuilder| {
        let info = builder(PatchBuilder::open(files).unwrap()).write(&key())?.remove(0).info;
        Ok::<_, PatchError>(info.expires_at().map(|moment| moment.0 - info.built_at().0))
    };
    let (_folder, files) = written(builder(10).expires_at(UnixTime(now + 7200)));
    let base = Dictionary::open(&files[0]).unwrap().info().clone();
    assert_eq!(renew(&files, |it| it).unwrap(), Some(now + 7200 - base.built_at().0));
    assert_eq!(renew(&files, PatchBuilder::never_expires).unwrap(), None);
    assert_eq!(renew(&files, |it| it).unwrap(), None);
    assert!(matches!(renew(&files, |it| it.expires_at(UnixTime(1))), Err(PatchError::Expired(_))));

    let (_folder, files) = written(builder(10).expires_at(UnixTime(1)));
    assert!(Local::new(Dictionary::open(&files[0]).unwrap()).is_err());
    assert_eq!(renew(&files, |it| it).unwrap(), Some(Builder::DEFAULT_LIFETIME.as_secs()));
    assert_eq!(ask(&files, 9..11), [true, false]);
}

#[test]
fn a_secret_patch_shows_no_entry_and_opens_with_the_key_of_its_expired_base() {
    let keys_folder = TempDir::new().unwrap();
    let key_file = keys_folder.path().join("keys");
    let (_folder, files) = written(builder(10).secret(&key_file).expires_at(UnixTime(1)));
    assert!(matches!(add(&files, 10), Err(PatchError::NoKey)));
    let keys = DictionaryKeys::open(&key_file).unwrap().only_newest(UnixTime::now());
    let bodies = [10, 11].map(|n| {
        let mut patch = PatchBuilder::open(&files).unwrap().secret(keys.clone());
        patch.add(&item(n)).unwrap();
        patch.write(&key()).unwrap();
        Dictionary::open(&files[0]).unwrap().patch().unwrap().body().to_vec()
    });
    // Nearly all of both is zeros before it is encrypted, so one key would make them alike.
    let alike = bodies[0].iter().zip(&bodies[1]).filter(|(one, other)| one == other).count();
    assert!(alike < bodies[0].len() / 32);

    let dictionary = [Dictionary::open(&files[0]).unwrap()];
    let local = Local::start_secret(dictionary, &keys, &Sim::new(), Engine::ROUTED, policy());
    assert_eq!(
        listed(&local.unwrap().query_all(&items(9..13)).unwrap()),
        [true, true, true, false]
    );

    let (_folder, public) = written(builder(10));
    let outcome = PatchBuilder::open(&public).unwrap().secret(keys).write(&key());
    assert!(matches!(outcome, Err(PatchError::NotSecret)));
}
