//! Patches: small signed files that add and remove entries over one base dictionary.
//!
//! A patch has the header of a dictionary, which describes the patched list as a whole. Clients are
//! shown it in place of the base's, so they need not know of patches. `docs/format.md` gives the bytes.

#[cfg(feature = "std")]
pub mod file;
mod table;

use alloc::vec::Vec;
use core::fmt;

use serde::{Deserialize, Serialize};
pub use table::{PatchTable, State};

use crate::DictionaryInfo;
use crate::header::{DictionaryError, Extension, Hash, Header, SignedHeader, sha256};

/// A patch's `representation`. An application that does not know it cannot serve the patch alone.
pub const REPRESENTATION: u16 = 256;

/// The most additions and removals in one patch.
pub const MAX_CHANGES: usize = 250_000;

/// The longest file that such a patch can be.
pub const MAX_FILE_LEN: u64 = 16 << 20;

/// The code of the extension that has a patch's shapes.
pub const RULES_EXTENSION: u16 = 7;

/// With that extension, each value ends in a little-endian number of this length: the place of its
/// change in the order of all changes. Where several match an item, the last one decides.
pub const ORDER_LEN: u8 = 4;

/// The bytes at the end of a header's values that give that order.
pub fn order_len(header: &Header) -> u8 {
    header.extension(RULES_EXTENSION).map_or(0, |_| ORDER_LEN)
}

/// What a patch says of itself and its base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PatchInfo {
    /// The digest of the base's signed header.
    #[doc(hidden)]
    pub base: Hash,
    /// The base's version.
    pub base_version: u64,
    #[doc(hidden)]
    pub base_representation: u16,
    /// The entries that it adds, or gives a new value.
    pub added: u64,
    /// The entries that it removes.
    pub removed: u64,
}

impl PatchInfo {
    /// Its code among a header's extensions. It is not critical, since clients need not know it.
    const EXTENSION: u16 = 6;

    #[doc(hidden)]
    pub fn new(base: &SignedHeader, added: u64, removed: u64) -> Self {
        let Header { version: base_version, representation: base_representation, .. } =
            *base.fields();
        Self { base: *base.digest(), base_version, base_representation, added, removed }
    }

    #[doc(hidden)]
    pub fn from_header(header: &Header) -> Option<Self> {
        // Or a header that names another's dictionary as its base could be loaded with that one's key.
        let data =
            header.extension(Self::EXTENSION).filter(|_| header.representation == REPRESENTATION);
        postcard::from_bytes(data?).ok()
    }

    #[doc(hidden)]
    pub fn to_extension(self) -> Extension {
        let data = postcard::to_allocvec(&self).expect("plain numbers always encode");
        Extension { code: Self::EXTENSION, critical: false, data }
    }
}

/// The table of a patch with this header, if it belongs on that base.
pub fn table_on(base: &SignedHeader, patch: &SignedHeader) -> Result<PatchTable, DictionaryError> {
    let (old, new) = (base.fields(), patch.fields());
    let table = PatchTable::from_header(new)?;
    let info = PatchInfo::from_header(new).ok_or(DictionaryError::Malformed)?;
    if info.base != *base.digest() {
        return Err(DictionaryError::OtherBase);
    }
    // Anyone can sign a header that names this base.
    if patch.signing_key() != base.signing_key() {
        return Err(DictionaryError::OtherSigner);
    }
    let is_sound = new.version > old.version
        && new.is_secret() == old.is_secret()
        && new.value_len.checked_sub(order_len(new)) == Some(old.value_len);
    is_sound.then_some(table).ok_or(DictionaryError::Malformed)
}

/// A whole patch, checked against its signed header.
#[derive(Clone)]
pub struct Patch {
    info: DictionaryInfo,
    body: Vec<u8>,
}

impl Patch {
    /// Reads the bytes of a patch's file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, DictionaryError> {
        let info = DictionaryInfo::new(SignedHeader::parse(bytes)?);
        let fields = info.header().fields();
        PatchTable::from_header(fields)?;
        let body = &bytes[info.header().bytes().len()..];
        match bytes.len() as u64 {
            len if len < info.file_len() => Err(DictionaryError::Cut),
            len if len > info.file_len() => Err(DictionaryError::TooLong),
            _ if sha256(body) != fields.commitment => Err(DictionaryError::Altered),
            _ => Ok(Self { body: body.into(), info }),
        }
    }

    /// What its signed header says of the patched list.
    pub fn info(&self) -> &DictionaryInfo {
        &self.info
    }

    #[doc(hidden)]
    pub fn body(&self) -> &[u8] {
        &self.body
    }
}

impl fmt::Debug for Patch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Patch").field("info", &self.info).finish_non_exhaustive()
    }
}
