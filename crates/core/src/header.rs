//! The signed header that starts a dictionary. `docs/format.md` gives its bytes.

use alloc::string::String;
use alloc::vec::Vec;

use ring::digest::{SHA256, digest};
use ring::signature::{ED25519, UnparsedPublicKey};
use serde::{Deserialize, Serialize};

use crate::identifier::is_label;
use crate::key::{KEY_LEN, check_name};
use crate::layout::Layout;
use crate::secret::ChunkKey;
use crate::{Shard, UnixTime};

const MAGIC: &[u8; 8] = b"CIRCLEGD";

/// The version of the format that this release writes.
pub const FORMAT: u16 = 1;

/// The longest signed header.
pub const MAX_HEADER_LEN: usize = 4096;

/// The most kinds in a header, and the most extensions.
pub const MAX_LIST_LEN: usize = 32;

/// The length of an Ed25519 signature.
pub const SIGNATURE_LEN: usize = 64;

/// The magic, the format, the header's length and the signing key.
const PREFIX_LEN: usize = MAGIC.len() + 2 + 2 + KEY_LEN;

/// A SHA-256 hash.
pub type Hash = [u8; 32];

/// All that a provider says about a dictionary.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// The name that clients pin.
    pub name: String,
    /// Rises from one build to the next.
    pub version: u64,
    /// When it was built.
    pub built_at: UnixTime,
    /// The first moment at which clients refuse it.
    pub expires_at: Option<UnixTime>,
    /// Each kind's label, and its distinct entries.
    pub kinds: Vec<(String, u64)>,
    /// The false-positive rate is at most two to the minus this.
    pub fpr_bits: u8,
    /// The bytes that come with each answer.
    pub value_len: u8,
    /// An open code for how the body encodes the entries.
    pub representation: u16,
    /// The representation's own settings.
    pub parameters: Vec<u8>,
    /// Keys the hashes that place an entry.
    pub seed: [u8; 32],
    /// Tells two builds of one list apart.
    pub build_id: [u8; 16],
    /// The body's chunks.
    pub layout: Layout,
    /// The hash of the body.
    pub commitment: Hash,
    /// Fields that later releases add.
    pub extensions: Vec<Extension>,
}

/// A field that a reader may not know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extension {
    /// An open code.
    pub code: u16,
    /// Whether a reader that does not know the code must refuse the dictionary.
    pub critical: bool,
    /// The contents.
    pub data: Vec<u8>,
}

/// A dictionary is damaged, or is one that this release cannot use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum DictionaryError {
    /// There are no bytes at all.
    #[error("the dictionary is empty")]
    Empty,
    /// The bytes do not start as a dictionary does.
    #[error("not a circlegame dictionary")]
    NotADictionary,
    /// The dictionary is from a later release.
    #[error("the dictionary has format {0}, and this release reads only format {FORMAT}")]
    UnknownFormat(u16),
    /// The bytes end too soon.
    #[error("the dictionary is cut short")]
    Cut,
    /// The bytes go on too long.
    #[error("the dictionary has extra bytes at its end")]
    TooLong,
    /// The header is not the one that was signed.
    #[error("the dictionary's header was altered: its signature does not match")]
    BadSignature,
    /// The body is not the one that was signed.
    #[error("the dictionary's contents were altered: they do not match its signed header")]
    Altered,
    /// The header is signed, but breaks the format's rules.
    #[error("the dictionary's header is malformed")]
    Malformed,
    /// The header has a critical extension from a later release.
    #[error("the dictionary needs extension {0}, which this release does not know")]
    UnknownExtension(u16),
    /// The body is encoded as only a later release can read.
    #[error("the dictionary has representation {0}, which this release does not know")]
    UnknownRepresentation(u16),
    /// The values are too wide, or lie in a representation that has none in this release.
    #[error("the dictionary's entries carry values of a sort that this release cannot serve")]
    HasValues,
    /// A patch was given in place of a dictionary.
    #[error("it is a patch, which is of use only beside its dictionary")]
    IsAPatch,
    /// A dictionary was given in place of a patch.
    #[error("it is a whole dictionary, and no patch")]
    NotAPatch,
    /// The patch names another base.
    #[error("the patch was made for another dictionary, or for another build of this one")]
    OtherBase,
    /// The patch and its base have different signing keys.
    #[error("the patch is not signed by the key that signed its dictionary")]
    OtherSigner,
}

impl Header {
    /// The bytes to sign. With the signature after them, they are the signed header.
    /// `None` if that would be longer than [`MAX_HEADER_LEN`].
    pub fn to_unsigned(&self, signing_key: &[u8; KEY_LEN]) -> Option<Vec<u8>> {
        let fields = postcard::to_allocvec(self).ok()?;
        let len = PREFIX_LEN + fields.len() + SIGNATURE_LEN;
        let numbers = [FORMAT.to_le_bytes(), (len as u16).to_le_bytes()];
        (len <= MAX_HEADER_LEN)
            .then(|| [MAGIC, numbers.as_flattened(), signing_key, &fields].concat())
    }

    /// The contents of the first extension with this code.
    pub fn extension(&self, code: u16) -> Option<&[u8]> {
        self.extensions.iter().find(|extension| extension.code == code).map(|found| &found.data[..])
    }

    /// Whether the chunks are encrypted.
    pub fn is_secret(&self) -> bool {
        self.extension(ChunkKey::EXTENSION).is_some()
    }

    fn check(&self) -> Result<(), DictionaryError> {
        let entries = self.kinds.iter().try_fold(0u64, |sum, (_, count)| sum.checked_add(*count));
        let sound = check_name(&self.name).is_ok()
            && self.kinds.iter().all(|(label, _)| is_label(label))
            && self.kinds.len().max(self.extensions.len()) <= MAX_LIST_LEN
            && entries.is_some()
            && self.layout.is_valid()
            && self
                .extension(ChunkKey::EXTENSION)
                .is_none_or(|data| data.len() == size_of::<Hash>())
            && self.extension(Shard::EXTENSION).is_none_or(|data| Shard::decode(data).is_some());
        if !sound {
            return Err(DictionaryError::Malformed);
        }
        let is_known = |code| matches!(code, Shard::EXTENSION | ChunkKey::EXTENSION);
        match self.extensions.iter().find(|found| found.critical && !is_known(found.code)) {
            Some(extension) => Err(DictionaryError::UnknownExtension(extension.code)),
            None => Ok(()),
        }
    }
}

/// A header whose signature has been checked against the key that it names. Whether to trust
/// that key is the client's decision.
#[derive(Clone, Debug)]
pub struct SignedHeader {
    header: Header,
    signing_key: [u8; KEY_LEN],
    digest: Hash,
    bytes: Vec<u8>,
}

impl SignedHeader {
    /// Reads and checks the header at the start of `bytes`.
    pub fn parse(bytes: &[u8]) -> Result<Self, DictionaryError> {
        if bytes.is_empty() {
            return Err(DictionaryError::Empty);
        }
        if !bytes.starts_with(MAGIC) && !MAGIC.starts_with(bytes) {
            return Err(DictionaryError::NotADictionary);
        }
        let prefix = bytes.first_chunk::<PREFIX_LEN>().ok_or(DictionaryError::Cut)?;
        let [_, _, _, _, _, _, _, _, f0, f1, l0, l1, signing_key @ ..] = *prefix;
        let (format, len) = (u16::from_le_bytes([f0, f1]), u16::from_le_bytes([l0, l1]).into());
        if format != FORMAT {
            return Err(DictionaryError::UnknownFormat(format));
        }
        if !(PREFIX_LEN + SIGNATURE_LEN..=MAX_HEADER_LEN).contains(&len) {
            return Err(DictionaryError::Malformed);
        }

        let bytes = bytes.get(..len).ok_or(DictionaryError::Cut)?;
        let (unsigned, signature) = bytes.split_at(len - SIGNATURE_LEN);
        UnparsedPublicKey::new(&ED25519, signing_key)
            .verify(unsigned, signature)
            .map_err(|_| DictionaryError::BadSignature)?;
        let Ok((header, [])) = postcard::take_from_bytes::<Header>(&unsigned[PREFIX_LEN..]) else {
            return Err(DictionaryError::Malformed);
        };
        header.check()?;
        Ok(Self { header, signing_key, digest: sha256(bytes), bytes: bytes.to_vec() })
    }

    /// The signed fields.
    pub fn fields(&self) -> &Header {
        &self.header
    }

    /// The key that signed them.
    pub fn signing_key(&self) -> &[u8; KEY_LEN] {
        &self.signing_key
    }

    /// The hash of the signed header, which names this very dictionary.
    pub fn digest(&self) -> &Hash {
        &self.digest
    }

    /// The signed header as it stands in the file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

/// The SHA-256 hash of public bytes.
pub fn sha256(bytes: &[u8]) -> Hash {
    let mut hash = Hash::default();
    hash.copy_from_slice(digest(&SHA256, bytes).as_ref());
    hash
}
