//! What several formats share: padding, the look of a hash, and the names of kinds.

use circlegame_core::Kind;

pub(super) const BOM: &[u8] = "\u{feff}".as_bytes();

/// What pasting from a page leaves around a value, beside ASCII space.
const INVISIBLE: [&[u8]; 4] =
    [BOM, "\u{a0}".as_bytes(), "\u{200b}".as_bytes(), "\u{3000}".as_bytes()];

pub(super) fn trim(mut text: &[u8]) -> &[u8] {
    loop {
        text = text.trim_ascii();
        if text.first().is_none_or(u8::is_ascii) && text.last().is_none_or(u8::is_ascii) {
            return text;
        }
        let strip = |mark: &&[u8]| text.strip_prefix(*mark).or_else(|| text.strip_suffix(*mark));
        match INVISIBLE.iter().find_map(strip) {
            Some(rest) => text = rest,
            None => return text,
        }
    }
}

/// Also takes off the quotes and empty cells that a spreadsheet puts around a value.
pub(super) fn bare(text: &[u8]) -> &[u8] {
    let mut text = trim(text);
    while let [b'"' | b'\'' | b',' | b';', rest @ ..]
    | [b'=', b'"', rest @ ..]
    | [rest @ .., b'"' | b'\'' | b',' | b';' | 0x1a] = text
    {
        text = trim(rest);
    }
    text
}

pub(super) fn is_comment(line: &[u8]) -> bool {
    matches!(bare(line), [b'#', ..] | [b'/', b'/', ..])
}

pub(super) fn has_odd_quote(line: &[u8]) -> bool {
    !memchr::memchr_iter(b'"', line).count().is_multiple_of(2)
}

pub(super) fn hex_len(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_hexdigit()).count()
}

pub(super) fn is_hash(text: &[u8]) -> bool {
    matches!(text.len(), 32 | 40 | 64) && hex_len(text) == text.len()
}

/// Whether a hash, or a good part of one, may be in there. This never finds an entry: it only
/// keeps a damaged row from passing as a title.
pub(super) fn has_hex_run(text: &[u8]) -> bool {
    text.split(|byte| !byte.is_ascii_hexdigit()).any(|run| run.len() >= 16)
}

pub(super) fn fields(text: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    text.split(u8::is_ascii_whitespace).filter(|field| !field.is_empty())
}

pub(super) fn split_once(text: &[u8], mark: u8) -> Option<(&[u8], &[u8])> {
    memchr::memchr(mark, text).map(|at| (&text[..at], &text[at + 1..]))
}

/// A whole number, whose thousands may be set apart.
pub(super) fn count(text: &[u8]) -> Option<u64> {
    let mut groups = text.split(|byte| b",.".contains(byte));
    let first = groups.next().filter(|group| !group.is_empty())?;
    let append = |number: u64, digits: &[u8]| {
        digits.iter().try_fold(number, |number, digit| {
            number.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into())
        })
    };
    groups.try_fold(append(0, first)?, |number, group| {
        append(number, group).filter(|_| group.len() == 3)
    })
}

/// A name without case, space or punctuation, so that `SHA-256` is `sha256`.
pub(super) fn fold(name: &[u8]) -> String {
    let name = String::from_utf8_lossy(name);
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// What a header, a label or a type says of its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Label {
    Kind(Kind),
    /// A hash whose length must tell its kind.
    Hash,
    /// It names a kind of hash among words that we do not know.
    Unclear,
    /// It looks like a file's hash and is none, as an imphash or a certificate's.
    Lookalike,
    Other,
}

const ALGORITHMS: [(&str, Kind); 6] = [
    ("md5", Kind::MD5),
    ("sha1", Kind::SHA1),
    ("sha256", Kind::SHA256),
    ("sha2256", Kind::SHA256),
    ("ntlm", Kind::NTLM),
    ("nthash", Kind::NTLM),
];

/// Words that leave a hash a file's hash. Of two that start alike, the longer is first.
const PLAIN_WORDS: &str = "checksums checksum hashes hash files file samples sample payload \
    malware digest value sums sum apk hex ioc of the";

const LOOKALIKES: &str = "imphash ja3 ja4 certificate certsha certmd5 certhash x509 thumbprint \
    authentihash signer issuer richpe richheader pehash section telfhash vhash ssdeep tlsh hassh";

const DOMAINS: &str = "domain domains domainname host hosts hostname hostnames fqdn";

impl Label {
    pub(super) fn of(name: &[u8]) -> Self {
        // Far longer than any name, and so not worth folding.
        if name.len() > 200 {
            return Self::Other;
        }
        let name = fold(name);
        if is_among(&name, DOMAINS) {
            return Self::Kind(Kind::DOMAIN);
        } else if LOOKALIKES.split(' ').any(|word| name.contains(word)) {
            return Self::Lookalike;
        }
        let found =
            ALGORITHMS.iter().find_map(|(word, kind)| Some((name.split_once(word)?, *kind)));
        match found {
            Some(((before, after), kind)) if is_plain(before) && is_plain(after) => {
                Self::Kind(kind)
            }
            Some(_) => Self::Unclear,
            None if is_plain(&name)
                && ["hash", "sum", "digest"].iter().any(|w| name.contains(w)) =>
            {
                Self::Hash
            }
            None => Self::Other,
        }
    }
}

fn is_plain(mut name: &str) -> bool {
    while let Some(rest) = PLAIN_WORDS.split(' ').find_map(|word| name.strip_prefix(word)) {
        name = rest;
    }
    name.is_empty()
}

pub(super) fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

/// The kind of an attribute of this type, and the part of its value that has that kind. MISP
/// joins two types, and their values, with a bar.
pub(super) fn typed<'a>(name: &[u8], value: &'a [u8]) -> (Label, &'a [u8]) {
    let mut parts = value.split(|byte| *byte == b'|');
    match split_once(name, b'|') {
        Some((b"filename", second)) => (Label::of(second), parts.next_back().unwrap_or(value)),
        Some((first, _)) => (Label::of(first), parts.next().unwrap_or(value)),
        None if name == b"malware-sample" => (Label::Hash, parts.next_back().unwrap_or(value)),
        None => (Label::of(name), value),
    }
}
