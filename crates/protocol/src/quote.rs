//! Evidence from SGX or TDX: a DCAP quote, with the collateral that a client needs to verify it.

use alloc::vec::Vec;

use circlegame_core::header::sha256;

use crate::{ChannelKey, Evidence, EvidenceType};

/// What an enclave or a guest puts in its report to bind its channel key.
pub fn report_data(key: &ChannelKey) -> [u8; 64] {
    let mut data = [0; 64];
    data[..32].copy_from_slice(&sha256(&[&b"circlegame sgx evidence 1"[..], key].concat()));
    data
}

/// Whether a quote's header says that it comes from SGX or from TDX.
pub fn kind(quote: &[u8]) -> EvidenceType {
    const TDX: [u8; 4] = 0x81u32.to_le_bytes();
    if quote.get(4..8) == Some(&TDX) { EvidenceType::TDX } else { EvidenceType::SGX }
}

/// The quote's length, the quote, and the collateral as JSON.
pub fn join(quote: &[u8], collateral: &[u8]) -> Evidence {
    let data: Vec<u8> = [&(quote.len() as u32).to_le_bytes(), quote, collateral].concat();
    Evidence { kind: kind(quote), data }
}

/// The quote and the collateral that [`join`] was given.
pub fn split(evidence: &[u8]) -> Option<(&[u8], &[u8])> {
    let (len, rest) = evidence.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*len) as usize)
}
