//! The dictionary file, both as it comes and under a valid signature, which anyone can make.

use circlegame_client::Policy;
use circlegame_core::header::{Header, sha256};
use circlegame_core::key::ProviderKey;
use circlegame_core::matching::Plan;
use circlegame_core::{Kind, Representation};
use circlegame_host::Dictionary;

use crate::fixtures::{dictionary, item, key, signed_by, valued};
use crate::manual::{ManualHost, Received};
use crate::recorder::Recorder;

const MAX_BODY_LEN: u64 = 256 << 10;

pub(super) fn run(input: &[u8]) {
    let signed = postcard::from_bytes(input).ok().and_then(|header| sign(header, input));
    for bytes in [input, signed.as_deref().unwrap_or_default()] {
        if let Ok(dictionary) = Dictionary::from_bytes(bytes) {
            serve(&dictionary);
        }
    }
}

/// Gives a header a body that is made of the input, and a signature to match.
pub(super) fn sign(mut header: Header, input: &[u8]) -> Option<Vec<u8>> {
    let len = header.layout.region_len.saturating_mul(header.layout.regions.into());
    let body = input.repeat(len.min(MAX_BODY_LEN) as usize / input.len() + 1);
    let body = &body[..len.min(MAX_BODY_LEN) as usize];
    header.commitment = sha256(body);
    signed_by(&key(), &header, body)
}

/// Whatever the application agrees to serve, it answers for as the plain look-up does.
pub(super) fn serve(dictionary: &Dictionary) {
    let info = dictionary.info();
    let policy = Policy::new(ProviderKey::new(*info.signing_key(), info.name()).unwrap());
    let mut host = ManualHost::new(&Recorder::default(), policy.allow_simulated());
    let Ok(chunks) = host.serve(dictionary) else { return };
    let Ok(mut client) = host.connect_with(host.policy(), |_, _| ()) else {
        return assert!(info.expires_at().is_some() || Plan::new(info).is_err());
    };
    let questions = [item(0), item(1), item(1 << 40)];
    if questions.len() > client.session.max_queries() {
        return;
    }
    host.admit(client.id, &client.ask(&questions)).unwrap();
    let [(_, reply)] = host.turn(&chunks).unwrap().try_into().unwrap();
    let is_answered = matches!(host.receive(&mut client, &reply), Received::Answers(_));
    assert_eq!(is_answered, info.holds(Kind::SHA256));
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let both = |dictionary: Dictionary| {
        let header = dictionary.info().header();
        let file = [header.bytes(), bytemuck::cast_slice(dictionary.body())].concat();
        [postcard::to_allocvec(header.fields()).unwrap(), file]
    };
    let plain =
        [(1, 10), (600, 14), (10, 30)].map(|(entries, bits)| dictionary(0..entries, 1, bits));
    let tables = [(Representation::Paired, 10), (Representation::Cuckoo, 30)];
    plain.into_iter().chain(tables.map(|table| valued(0..9, 1, table, 7))).flat_map(both).collect()
}
