//! What earlier builds left at an output.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use circlegame_core::header::{MAX_HEADER_LEN, SignedHeader};
use circlegame_core::{DictionaryInfo, UnixTime, open_regular, patch};

use super::OutputFiles;
use crate::{BuildError, Builder};

/// The earlier builds to one path, in any number of shards.
pub(crate) struct History {
    replaced: Option<Previous>,
    /// Those of the same name in another number of shards. Their files stay.
    others: Vec<Previous>,
}

/// A dictionary, or a set of shards.
pub(crate) struct Previous {
    shards: u16,
    /// The files whose headers can be read. Never empty.
    files: Vec<(PathBuf, DictionaryInfo)>,
}

impl History {
    /// A file that cannot be opened is an error if `is_strict`, and is otherwise passed over.
    pub(crate) fn read(
        output: OutputFiles<'_>,
        name: &str,
        is_strict: bool,
    ) -> Result<Self, BuildError> {
        let replaced = Previous::read(output, is_strict)?;
        let layouts = (1..=Builder::MAX_SHARDS).map(|shards| OutputFiles { shards, ..output });
        let others = layouts
            .filter(|other| other.shards != output.shards && other.file(0).is_file())
            .filter_map(|other| Previous::read(other, false).ok()?)
            .filter(|other| other.infos().all(|info| info.name() == name));
        Ok(Self { replaced, others: others.collect() })
    }

    /// The build whose files will be replaced.
    pub(crate) fn replaced(&self) -> Option<&Previous> {
        self.replaced.as_ref()
    }

    /// That build, and the latest if that is another.
    pub(crate) fn baselines(&self, now: UnixTime) -> impl Iterator<Item = &Previous> {
        let date = |build: &Previous| {
            build.well_dated(now).map(|info| (info.built_at(), info.version())).max()
        };
        let latest = self.others.iter().max_by_key(|other| date(other));
        let is_later =
            |other: &&Previous| self.replaced().is_none_or(|own| date(other) > date(own));
        self.replaced().into_iter().chain(latest.filter(is_later))
    }

    /// The version to rise above, which may be a patch's.
    pub(crate) fn version(&self, now: UnixTime) -> Option<u64> {
        let builds = self.replaced.iter().chain(&self.others);
        let files = builds.clone().flat_map(|build| &build.files);
        let patches = files.filter_map(|(path, base)| read_patch_header(path, base));
        let patches = patches.filter(|patch| !patch.built_at().is_future(now));
        let own = builds.flat_map(|build| build.well_dated(now)).map(DictionaryInfo::version);
        own.chain(patches.map(|patch| patch.version())).max()
    }
}

impl Previous {
    fn read(output: OutputFiles<'_>, is_strict: bool) -> Result<Option<Self>, BuildError> {
        let mut files = Vec::new();
        for path in output.files() {
            match read_header(&path) {
                Ok(Some(info)) => files.push((path, info)),
                Err(source) if is_strict && source.kind() != io::ErrorKind::NotFound => {
                    return Err(BuildError::Unreadable { path, source });
                }
                _ => {}
            }
        }
        Ok((!files.is_empty()).then_some(Self { shards: output.shards, files }))
    }

    /// The file that errors name.
    pub(crate) fn path(&self) -> &Path {
        &self.files[0].0
    }

    pub(crate) fn is_secret(&self) -> bool {
        self.infos().any(DictionaryInfo::is_secret)
    }

    pub(crate) fn is_expired(&self, now: UnixTime) -> bool {
        self.infos().all(|info| info.expires_at().is_some_and(|expiry| expiry <= now))
    }

    /// The entries under each kind's label. Entries fall evenly into shards, so those that are
    /// there stand in for any that are lost.
    pub(crate) fn kinds(&self) -> BTreeMap<&str, u64> {
        let mut sums = BTreeMap::<_, u128>::new();
        for (label, entries) in self.infos().flat_map(DictionaryInfo::kinds) {
            *sums.entry(label).or_default() += u128::from(entries);
        }
        let whole = |sum| sum * u128::from(self.shards) / self.files.len() as u128;
        let saturated = |sum| u64::try_from(whole(sum)).unwrap_or(u64::MAX);
        sums.into_iter().map(|(label, sum)| (label, saturated(sum))).collect()
    }

    fn infos(&self) -> impl Iterator<Item = &DictionaryInfo> {
        self.files.iter().map(|(_, info)| info)
    }

    /// Servers and clients refuse a build from the future, so its date and version are ignored.
    fn well_dated(&self, now: UnixTime) -> impl Iterator<Item = &DictionaryInfo> {
        self.infos().filter(move |info| !info.built_at().is_future(now))
    }
}

/// The file's header, if it starts with a valid one. The body is not checked.
pub fn read_header(path: &Path) -> io::Result<Option<DictionaryInfo>> {
    match parse_header(path) {
        Err(error) if error.kind() == io::ErrorKind::InvalidData || !path.is_file() => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// The header of the patch beside a dictionary's file, if that is a patch on `base`.
pub fn read_patch_header(dictionary: &Path, base: &DictionaryInfo) -> Option<DictionaryInfo> {
    let patch = parse_header(&patch::file::find(dictionary).ok()?).ok()?;
    patch::table_on(base.header(), patch.header()).is_ok().then_some(patch)
}

/// Like [`read_header`], but it says why there is none.
pub(crate) fn parse_header(path: &Path) -> io::Result<DictionaryInfo> {
    let mut start = Vec::new();
    open_regular(path)?.take(MAX_HEADER_LEN as u64).read_to_end(&mut start)?;
    let header = SignedHeader::parse(&start);
    header
        .map(DictionaryInfo::new)
        .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}
