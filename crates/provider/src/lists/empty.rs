//! The hashes that a failed download leaves in a feed. Each would list every empty file.

use std::sync::LazyLock;

use circlegame_core::{Digest, Identifier, Kind};

/// Of no bytes, of LF, of CRLF and of CR.
const HASHES: [(Kind, &str); 13] = [
    (Kind::MD5, "d41d8cd98f00b204e9800998ecf8427e"),
    (Kind::MD5, "68b329da9893e34099c7d8ad5cb9c940"),
    (Kind::MD5, "81051bcc2cf1bedf378224b0a93e2877"),
    (Kind::MD5, "dcb9be2f604e5df91deb9659bed4748d"),
    (Kind::SHA1, "da39a3ee5e6b4b0d3255bfef95601890afd80709"),
    (Kind::SHA1, "adc83b19e793491b1c6ea0fd8b46cd9f32e592fc"),
    (Kind::SHA1, "ba8ab5a0280b953aa97435ff8946cbcbb2755a27"),
    (Kind::SHA1, "11f4de6b8b45cf8051b1d17fa4cde9ad935cea41"),
    (Kind::SHA256, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"),
    (Kind::SHA256, "01ba4719c80b6fe911b091a7c05124b64eeece964e09c058ef8f9805daca546b"),
    (Kind::SHA256, "7eb70257593da06f682a3ddda54a9d260d4fc514f645237f5ca74b08f8da61a6"),
    (Kind::SHA256, "9d1e0e2d9459d06523ad13e28a4093c2316baafe7aec5b25f30eba2e113599c4"),
    (Kind::NTLM, "31d6cfe0d16ae931b73c59d7e0c089c0"),
];

static DIGESTS: LazyLock<[Digest; HASHES.len()]> = LazyLock::new(|| {
    HASHES.map(|(kind, hex)| *Identifier::parse(kind, hex).expect("these are valid").digest())
});

pub(super) fn is_empty_content(identifier: &Identifier) -> bool {
    DIGESTS.contains(identifier.digest())
}
