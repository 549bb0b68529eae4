//! Collects changes to a dictionary, and joins them to its patch.

mod changes;
mod compile;
mod edits;
mod error;
mod table;

use std::fmt;
use std::path::{Path, PathBuf};

use circlegame_core::header::DictionaryError;
use circlegame_core::patch::{MAX_CHANGES, file};
use circlegame_core::{DictionaryInfo, DictionaryKeys, Identifier, Patch, Purpose, UnixTime};
pub use error::PatchError;

use self::compile::Target;
use self::edits::Edits;
use crate::compiled::Compiled;
use crate::output::{OutputFiles, parse_header};
use crate::value::ValueFitter;
use crate::{RawValue, Signer};

/// Adds and removes entries over a dictionary without building it again, and renews it.
///
/// A patch holds all changes since its base, and where two concern one item, the later decides. Only
/// the base's header is read, so it takes as long for any size of dictionary.
pub struct PatchBuilder {
    /// The headers of the dictionary, or of its shards in their order.
    bases: Vec<DictionaryInfo>,
    /// Their files, if they have any.
    paths: Vec<PathBuf>,
    keys: Option<DictionaryKeys>,
    /// `None` for as long a life as the last version had.
    expires_at: Option<Option<UnixTime>>,
    fitter: ValueFitter,
    edits: Edits,
}

/// What a patch has become.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PatchReport {
    /// The signed header, which counts [all its changes](DictionaryInfo::patch).
    pub info: DictionaryInfo,
    /// The patch's file.
    pub path: PathBuf,
    /// The texts that were too long for a value and were cut, in the whole set and with repeats.
    pub values_cut: u64,
}

impl PatchBuilder {
    /// The most additions and removals in the patch of one dictionary or shard.
    pub const MAX_CHANGES: usize = MAX_CHANGES;

    /// For a dictionary's file, or the files of all its shards in any order.
    pub fn open(files: impl IntoIterator<Item: AsRef<Path>>) -> Result<Self, PatchError> {
        let one = |path: &Path| Ok((read_base(path)?, PathBuf::from(path)));
        let files = files.into_iter().map(|path| one(path.as_ref()));
        let mut files = files.collect::<Result<Vec<_>, PatchError>>()?;
        files.sort_by_key(|(base, _)| base.shard().map(|shard| shard.index()));
        let (bases, paths): (Vec<_>, _) = files.into_iter().unzip();
        Ok(Self { paths, ..Self::new(bases)? })
    }

    /// For a dictionary in memory, or all its shards in their order. End with [`Self::into_bytes`].
    pub fn new(bases: impl IntoIterator<Item = DictionaryInfo>) -> Result<Self, PatchError> {
        let bases: Vec<_> = bases.into_iter().collect();
        check_set(&bases)?;
        let fitter = ValueFitter { values: bases[0].values(), cut: 0 };
        Ok(Self {
            bases,
            paths: Vec::new(),
            keys: None,
            expires_at: None,
            fitter,
            edits: Edits::default(),
        })
    }

    /// The header of the dictionary, or of its first shard.
    pub fn base(&self) -> &DictionaryInfo {
        &self.bases[0]
    }

    /// Gives the keys of a secret dictionary, whose patch is secret too. The patch's key comes from
    /// the dictionary's, so there is none to keep or to release.
    pub fn secret(mut self, keys: DictionaryKeys) -> Self {
        self.keys = Some(keys);
        self
    }

    /// Makes clients refuse the patched dictionary from this moment on. By default it lives as long
    /// from now as the version before it did from its own making.
    pub fn expires_at(mut self, moment: UnixTime) -> Self {
        self.expires_at = Some(Some(moment));
        self
    }

    /// Gives the patched dictionary no expiry.
    pub fn never_expires(mut self) -> Self {
        self.expires_at = Some(None);
        self
    }

    /// Lists an identifier. It keeps any value that it has.
    pub fn add(&mut self, identifier: &Identifier) -> Result<(), PatchError> {
        self.add_with(identifier, None, RawValue::None)
    }

    /// Like [`Builder::add_with`](crate::Builder::add_with). The value takes the place of any that
    /// the dictionary or an earlier patch gave the identifier, unless it is [`RawValue::None`].
    pub fn add_with<'a>(
        &mut self,
        identifier: &Identifier,
        purpose: Option<Purpose>,
        value: impl Into<RawValue<'a>>,
    ) -> Result<(), PatchError> {
        let value = Some(value.into()).filter(|value| *value != RawValue::None);
        let value = value.map(|value| self.fitter.fit(value)).transpose()?;
        self.edits.add(identifier, purpose, value, self.fitter.choice());
        self.edits.check_limit(self.bases.len())
    }

    /// Keeps an identifier from being listed, as [`Builder::exclude`](crate::Builder::exclude) does. It
    /// overrules this builder's additions, in whichever order they come.
    pub fn exclude(&mut self, identifier: &Identifier) -> Result<(), PatchError> {
        self.edits.exclude(identifier);
        self.edits.check_limit(self.bases.len())
    }

    /// Joins the changes to `FILE.patch`, for each file that was [opened](Self::open). The patches are
    /// replaced together, as the shards of [a build](crate::Builder::write_shards) are. Writers take
    /// turns at that, and each keeps the changes of those before it.
    pub fn write(self, signer: &dyn Signer) -> Result<Vec<PatchReport>, PatchError> {
        if self.paths.is_empty() {
            return Err(PatchError::NotOneList);
        }
        let failed = |dictionary: &Path, error| PatchError::File(file::beside(dictionary), error);
        let paths = self.paths.iter().map(|path| file::find(path).map_err(|it| failed(path, it)));
        let paths = paths.collect::<Result<Vec<_>, _>>()?;
        let locked = OutputFiles::listed(&paths).lock()?;
        // A build or another patch may have finished meanwhile. Only what is seen now is final.
        let bases = self.paths.iter().map(|path| read_base(path)).collect::<Result<Vec<_>, _>>()?;
        check_set(&bases)?;
        if bases[0].values() != self.fitter.values {
            return Err(PatchError::Rebuilt);
        }
        let read =
            |(base, path): (_, &PathBuf)| file::read(path, base).map_err(|it| failed(path, it));
        let earlier = bases.iter().zip(&self.paths).filter_map(|each| read(each).transpose());
        let earlier = earlier.collect::<Result<Vec<_>, _>>()?;
        let patches = self.compile(&Target::new(&bases, &earlier)?, signer)?;
        locked.replace(&patches, || Ok(()))?;
        let report = |(patch, path): (Compiled, _)| PatchReport {
            info: patch.info,
            path,
            values_cut: self.fitter.cut,
        };
        Ok(patches.into_iter().zip(paths).map(report).collect())
    }

    /// Joins the changes to `earlier`, which is empty or has the last patch of each shard in their
    /// order, and returns the bytes of the new patches.
    pub fn into_bytes(
        self,
        earlier: &[Patch],
        signer: &dyn Signer,
    ) -> Result<Vec<Vec<u8>>, PatchError> {
        let patches = self.compile(&Target::new(&self.bases, earlier)?, signer)?;
        Ok(patches.iter().map(|patch| patch.to_bytes()).collect::<Result<_, _>>()?)
    }
}

impl fmt::Debug for PatchBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PatchBuilder").field("base", self.base()).finish_non_exhaustive()
    }
}

fn read_base(path: &Path) -> Result<DictionaryInfo, PatchError> {
    parse_header(path).map_err(|error| PatchError::File(path.into(), error))
}

fn check_set(bases: &[DictionaryInfo]) -> Result<(), PatchError> {
    let first = bases.first().ok_or(PatchError::NotOneList)?;
    if bases.iter().any(|base| base.patch().is_some()) {
        return Err(DictionaryError::IsAPatch.into());
    }
    let is_in_place = |(index, base): (usize, &DictionaryInfo)| match (base.shard(), first.shard())
    {
        (Some(own), Some(of_first)) => {
            (own.index().into(), own.count().into(), own.set())
                == (index, bases.len(), of_first.set())
        }
        _ => bases.len() == 1,
    };
    if bases.iter().enumerate().all(is_in_place) { Ok(()) } else { Err(PatchError::NotOneList) }
}
