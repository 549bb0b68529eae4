//! Patches on disk.

use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::vec::Vec;
use std::{format, fs};

use super::{MAX_FILE_LEN, Patch, table_on};
use crate::header::SignedHeader;
use crate::{DictionaryInfo, UnixTime, open_regular};

/// The patch of `list.cgd` is `list.cgd.patch`.
pub fn beside(dictionary: &Path) -> PathBuf {
    dictionary.with_added_extension("patch")
}

/// Where a dictionary's patch is, or is to be written. If the dictionary is a symbolic link, that may
/// be beside the file that it leads to.
pub fn find(dictionary: &Path) -> io::Result<PathBuf> {
    let own = beside(dictionary);
    let behind = fs::canonicalize(dictionary).and_then(|file| fs::canonicalize(beside(&file)));
    match (fs::canonicalize(&own), behind) {
        (Ok(one), Ok(other)) if one != other => {
            let why =
                format!("the dictionary also has the patch {}, so remove one", other.display());
            Err(io::Error::new(ErrorKind::InvalidData, why))
        }
        (Err(error), Ok(other)) if error.kind() == ErrorKind::NotFound => Ok(other),
        _ => Ok(own),
    }
}

/// The patch of a dictionary's file, which has the header `base`. `None` if it has none, or one that is
/// left over from an earlier build.
pub fn read(dictionary: &Path, base: &DictionaryInfo) -> io::Result<Option<Patch>> {
    let file = match open_regular(&find(dictionary)?) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    let mut bytes = Vec::new();
    file.take(MAX_FILE_LEN + 1).read_to_end(&mut bytes)?;
    let check = || {
        let patch = DictionaryInfo::new(SignedHeader::parse(&bytes)?);
        if is_left_over(&patch, base) {
            return Ok(None);
        }
        table_on(base.header(), patch.header())?;
        Patch::from_bytes(&bytes).map(Some)
    };
    check().map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
}

/// A patch that came before its base did, or under a wrong file name, must not be passed over: its
/// changes would be missing.
fn is_left_over(patch: &DictionaryInfo, base: &DictionaryInfo) -> bool {
    let Some(info) = patch.patch() else { return false };
    let place = |info: &DictionaryInfo| info.shard().map(|shard| (shard.index(), shard.count()));
    let is_earlier = info.base_version <= base.version()
        || patch.built_at() < base.built_at()
        || patch.built_at().is_future(UnixTime::now());
    info.base != *base.header().digest()
        && (patch.name(), place(patch)) == (base.name(), place(base))
        && is_earlier
}
