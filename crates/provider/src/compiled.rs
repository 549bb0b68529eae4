//! A dictionary or a patch that is signed, and has yet to be put somewhere.

use circlegame_core::DictionaryInfo;
use circlegame_core::header::{Header, SignedHeader};
use circlegame_core::secret::ChunkKey;

use crate::scratch::Scratch;
use crate::{BuildError, Signer};

pub(crate) struct Compiled {
    pub(crate) info: DictionaryInfo,
    pub(crate) body: Scratch,
    /// If the body is encrypted.
    pub(crate) key: Option<ChunkKey>,
}

impl Compiled {
    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>, BuildError> {
        let mut bytes = Vec::with_capacity(self.info.file_len() as usize);
        self.stream(|piece| {
            bytes.extend_from_slice(piece);
            Ok(())
        })?;
        Ok(bytes)
    }

    pub(crate) fn stream(
        &self,
        mut take: impl FnMut(&[u8]) -> Result<(), BuildError>,
    ) -> Result<(), BuildError> {
        let header = self.info.header();
        take(header.bytes())?;
        self.body.stream(header.fields().layout.body_len(), take)
    }
}

pub(crate) fn sign(header: &Header, signer: &dyn Signer) -> Result<DictionaryInfo, BuildError> {
    let mut bytes =
        header.to_unsigned(signer.public_key().ed25519()).ok_or(BuildError::TooManyKinds)?;
    bytes.extend(signer.sign(&bytes).map_err(BuildError::Signer)?);
    SignedHeader::parse(&bytes).map(DictionaryInfo::new).map_err(|_| BuildError::BadSignature)
}
