//! The parsers of key files.

use circlegame_client::ProviderKey;
use circlegame_provider::SecretKey;

use crate::fixtures::key;

pub(super) fn run(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let public = text
        .parse::<ProviderKey>()
        .or_else(|_| text.parse::<SecretKey>().map(|key| key.public_key()));
    if let Ok(public) = public {
        assert_eq!(public.to_string().parse(), Ok(public));
    }
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let public = key().public_key().to_string();
    vec![public.replace("public", "secret").into(), public.into()]
}
