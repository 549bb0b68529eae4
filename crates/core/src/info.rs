//! What users can learn about a dictionary.

use crate::header::SignedHeader;
use crate::{Kind, PatchInfo, Purpose, Representation, Shard, UnixTime, Values};

/// What a dictionary's signed header says.
#[derive(Clone, Debug)]
pub struct DictionaryInfo(SignedHeader);

impl DictionaryInfo {
    #[doc(hidden)]
    pub fn new(header: SignedHeader) -> Self {
        Self(header)
    }

    #[doc(hidden)]
    pub fn header(&self) -> &SignedHeader {
        &self.0
    }

    /// The name that clients pin.
    pub fn name(&self) -> &str {
        &self.0.fields().name
    }

    /// The version, which rises from one build to the next.
    pub fn version(&self) -> u64 {
        self.0.fields().version
    }

    /// When it was built.
    pub fn built_at(&self) -> UnixTime {
        self.0.fields().built_at
    }

    /// The first moment at which clients refuse it, if the provider set one.
    pub fn expires_at(&self) -> Option<UnixTime> {
        self.0.fields().expires_at
    }

    /// The Ed25519 key that signed it.
    pub fn signing_key(&self) -> &[u8; 32] {
        self.0.signing_key()
    }

    /// The label of each kind that it holds, with the number of entries.
    pub fn kinds(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.fields().kinds.iter().map(|(label, entries)| (label.as_str(), *entries))
    }

    /// Whether it can answer for identifiers of this kind. Networks can list an address, and
    /// names and addresses can list a URL.
    pub fn holds(&self, kind: Kind) -> bool {
        let has = |kind: &Kind| self.kinds().any(|(label, _)| label == kind.label());
        has(&kind) || kind.also_listed_by().iter().any(has)
    }

    /// The built-in kinds that it can answer for, and networks if it has any.
    #[cfg(feature = "std")]
    pub fn askable_kinds(&self) -> alloc::vec::Vec<Kind> {
        Kind::askable().filter(|kind| self.holds(*kind)).collect()
    }

    /// The queries that a client sends for each identifier, whatever its kind. It is one, unless
    /// the dictionary has URLs or rules.
    #[cfg(feature = "std")]
    pub fn queries_per_item(&self) -> usize {
        crate::matching::Plan::new(self).map_or(1, |plan| plan.queries_per_item())
    }

    /// What its entries of this kind stand for, if the provider knew that of every one. A purpose
    /// from a later release reads as `None`.
    pub fn purpose(&self, kind: Kind) -> Option<Purpose> {
        self.purposes().find(|(label, _)| *label == kind.label()).map(|(_, purpose)| purpose)
    }

    /// The label of each kind that has a purpose, with that purpose.
    pub fn purposes(&self) -> impl Iterator<Item = (&str, Purpose)> {
        let codes = self.0.fields().extension(Purpose::EXTENSION).unwrap_or_default();
        let kinds = self.kinds().zip(codes);
        kinds.filter_map(|((label, _), code)| Some((label, Purpose::from_code(*code)?)))
    }

    /// The number of distinct entries. With a patch it is an upper bound: the base's entries, and
    /// all that the patch adds.
    pub fn entries(&self) -> u64 {
        self.kinds().map(|(_, entries)| entries).sum()
    }

    /// The provider's promise: an item that is not on the list reads as listed with a probability
    /// of at most two to the minus this.
    pub fn fpr_bits(&self) -> u8 {
        self.0.fields().fpr_bits
    }

    /// How it encodes its entries, unless only a later release knows that.
    pub fn representation(&self) -> Option<Representation> {
        let of_base = self.patch().map(|patch| patch.base_representation);
        Representation::from_code(of_base.unwrap_or(self.0.fields().representation))
    }

    /// What comes with each hit, if anything does.
    pub fn values(&self) -> Option<Values> {
        Values::from_header(self.0.fields())
    }

    /// What its patch changes, if it has one. The version and the dates are then the patch's.
    pub fn patch(&self) -> Option<PatchInfo> {
        PatchInfo::from_header(self.0.fields())
    }

    /// Its place in its set, if it holds only part of a list.
    pub fn shard(&self) -> Option<Shard> {
        self.0.fields().extension(Shard::EXTENSION).and_then(Shard::decode)
    }

    /// Whether its body is encrypted, so that a trusted application needs its key.
    pub fn is_secret(&self) -> bool {
        self.0.fields().is_secret()
    }

    /// The size in bytes of the file that this header starts: the dictionary's, or its patch's.
    pub fn file_len(&self) -> u64 {
        self.0.bytes().len() as u64 + self.0.fields().layout.body_len()
    }
}
