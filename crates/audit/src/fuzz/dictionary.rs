//! The dictionary file, both as it comes and under a valid signature, which anyone can make.

use circlegame_client::Policy;
use circlegame_core::Kind;
use circlegame_core::header::{Header, sha256};
use circlegame_core::key::ProviderKey;
use circlegame_host::Dictionary;
use circlegame_provider::Signer;

use crate::fixtures::{dictionary, item, key};
use crate::manual::{ManualHost, Received};
use crate::recorder::Recorder;

const MAX_BODY_LEN: u64 = 256 << 10;

pub(super) fn run(input: &[u8]) {
    let signed = sign(input);
    for bytes in [input, signed.as_deref().unwrap_or_default()] {
        if let Ok(dictionary) = Dictionary::from_bytes(bytes) {
            serve(&dictionary);
        }
    }
}

/// Reads the input as a header's fields, and gives them a body and a signature to match.
fn sign(input: &[u8]) -> Option<Vec<u8>> {
    let mut header: Header = postcard::from_bytes(input).ok()?;
    let len = header.layout.region_len.saturating_mul(header.layout.regions.into());
    let body = input.repeat(len.min(MAX_BODY_LEN) as usize / input.len() + 1);
    let body = &body[..len.min(MAX_BODY_LEN) as usize];
    header.commitment = sha256(body);
    let mut bytes = header.to_unsigned(key().public_key().ed25519())?;
    bytes.extend(key().sign(&bytes).unwrap());
    bytes.extend(body);
    Some(bytes)
}

/// Whatever the application agrees to serve, it answers for as the plain look-up does.
fn serve(dictionary: &Dictionary) {
    let info = dictionary.info();
    let policy = Policy::new(ProviderKey::new(*info.signing_key(), info.name()).unwrap());
    let mut host = ManualHost::new(&Recorder::default(), policy.allow_simulated());
    let Ok(chunks) = host.serve(dictionary) else { return };
    let Ok(mut client) = host.connect_with(host.policy(), |_, _| ()) else {
        return assert!(info.expires_at().is_some());
    };
    host.admit(client.id, &client.ask(&[item(0), item(1), item(1 << 40)])).unwrap();
    let [(_, reply)] = host.turn(&chunks).unwrap().try_into().unwrap();
    let is_answered = matches!(host.receive(&mut client, &reply), Received::Answers(_));
    assert_eq!(is_answered, info.holds(Kind::SHA256));
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let both = |(entries, fpr_bits)| {
        let dictionary = dictionary(0..entries, 1, fpr_bits);
        let header = dictionary.info().header();
        let file = [header.bytes(), bytemuck::cast_slice(dictionary.body())].concat();
        [postcard::to_allocvec(header.fields()).unwrap(), file]
    };
    [(1, 10), (600, 14), (10, 30)].into_iter().flat_map(both).collect()
}
