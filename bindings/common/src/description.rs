//! A dictionary's header, as plain data.

use circlegame_client::DictionaryInfo;
use serde::Serialize;

/// What a dictionary's signed header says. Times are in seconds since 1970.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Description {
    name: String,
    version: u64,
    built_at: u64,
    expires_at: Option<u64>,
    entries: u64,
    kinds: Vec<&'static str>,
    fpr_bits: u8,
    signing_key: String,
}

impl From<&DictionaryInfo> for Description {
    fn from(info: &DictionaryInfo) -> Self {
        Self {
            name: info.name().into(),
            version: info.version(),
            built_at: info.built_at().0,
            expires_at: info.expires_at().map(|moment| moment.0),
            entries: info.entries(),
            kinds: info.askable_kinds().into_iter().map(|kind| kind.name()).collect(),
            fpr_bits: info.fpr_bits(),
            signing_key: base16ct::lower::encode_string(info.signing_key()),
        }
    }
}
