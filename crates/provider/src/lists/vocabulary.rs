//! The words with which lists name their values, and what each means.

use std::collections::HashMap;
use std::sync::LazyLock;

use circlegame_core::Kind;

/// What one word of a header, a key, a type or a heading means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sense {
    Algorithm(Kind),
    OtherAlgorithm,
    Hash,
    /// Something with a hash that is no file.
    Lookalike,
    /// A lookalike that files have too, so that a sentence with it may be about either.
    Certificate,
    /// A file beside the one that a row is about, which may well be harmless.
    Parent,
    File,
    FileName,
    Domain,
    Network,
    Value,
    Type,
    Name,
    Note,
    Harmless,
    Victim,
    /// It overrules a word that would otherwise exclude a value, as in "trojanized legitimate files".
    Malicious,
    /// Something that a report only mentions, and does not call malicious.
    Context,
    /// Something that is neither a name nor a hash.
    Measure,
    /// Something that may look like a hash, and is none.
    Token,
    Password,
    Filler,
}

/// Plurals need no entry. Words that are written apart, as `name server`, stand here as one. A word
/// with a `?` counts only among known words, since sentences use it in other ways.
const WORDS: &[(Sense, &str)] = &[
    (Sense::Algorithm(Kind::MD5), "md5"),
    (Sense::Algorithm(Kind::SHA1), "sha1"),
    (Sense::Algorithm(Kind::SHA256), "sha256 sha2256"),
    (Sense::Algorithm(Kind::NTLM), "ntlm nthash"),
    (
        Sense::OtherAlgorithm,
        "sha3 sha224 sha384 sha512 sha2512 md2 md4 ripemd ripemd160 blake2 blake2b blake2s blake3 \
         sm3 keccak crc crc32 ssdeep tlsh",
    ),
    (Sense::Hash, "hash checksum digest sum sha sha2"),
    (
        Sense::Lookalike,
        "imphash importhash gimphash impfuzzy authentihash richpe richpeheader richheader icon? richhash pehash \
         telfhash vhash cdhash dhash symhash permhash ja3 ja4 jarm hassh thumbprint favicon? \
         pesection elfsection machosection sectionhash sectionmd5 sectionsha1 sectionsha256 \
         urlhash emailhash bodyhash commithash transactionhash",
    ),
    (Sense::Certificate, "certificate x509 cert? signer? issuer? fingerprint? ssl? tls?"),
    (Sense::Parent, "parent"),
    (
        Sense::File,
        "file sample payload dropper loader binary binaries executable exe dll apk attachment \
         document doc script signed hostbased hostindicator hostioc",
    ),
    (Sense::FileName, "filename filepath path? folder? directory? directories? pdb"),
    (
        Sense::Domain,
        "domain domainname emaildomain maildomain subdomain dominio domaine domäne домен host hostname fqdn",
    ),
    (
        Sense::Network,
        "sourceip sourceaddress sourceaddr url uri ip ipv4 ipv6 address addr cidr port c2 cnc commandandcontrol commandcontrol server \
         website site dns network infrastructure distribution delivery hosting traffic callback gate redirector landingpage urlpath downloadlink onion",
    ),
    (
        Sense::Value,
        "ioc indicator observable value data artifact artefact entry entries item list blocklist \
         blacklist denylist deny?",
    ),
    (Sense::Type, "type kind category class algorithm algo"),
    (Sense::Name, "name title app application family signature"),
    (Sense::Note, "note description desc comment remark info summary detail context tag message"),
    (
        Sense::Harmless,
        "benign harmless legitimate legit whitelist whitelisted allowlist falsepositive knowngood \
         notmalicious revoked withdrawn retracted allow? allowed? exception? exclude? \
         excluded? exclusion? ignore? clean? whois? trusted? safe? fuzzylist",
    ),
    (Sense::Victim, "victim recipient"),
    (
        Sense::Malicious,
        "malicious compromised trojanized trojanised backdoored infected fake phishing spoofed",
    ),
    (
        Sense::Context,
        "reference ref see thanks readmore hostingprovider credit blog author reporter homepage acknowledgement sensor honeypot permalink screenshot logo avatar link? \
         source? report? research? contact? via? from? more? target? targeted? impersonated \
         nameserver registrar registrant email? mail? subject? package? pkg? market? \
         vendor? user? username? agent? process? service? registry? detection? schema? xmlns",
    ),
    (
        Sense::Measure,
        "date? time? timestamp? seen? created? updated? size? count? total? score? version?",
    ),
    (
        Sense::Token,
        "mutex mutant key? id? uuid guid serial? token? seed? nonce? commit? wallet? pipe? cookie? session? phpsessid yara? rc4key aeskey xorkey encryptionkey decryptionkey hexstring",
    ),
    (Sense::Password, "password passwd pwd pwned credential"),
    (
        Sense::Filler,
        "a an the of for and or to in hex simple compromise malware known associated \
         related observed other additional code signing number first last \
         dst src windows android intel",
    ),
];

/// Each word's sense, and whether it keeps that in a sentence.
static SENSES: LazyLock<HashMap<&str, (Sense, bool)>> = LazyLock::new(|| {
    let words = WORDS.iter().flat_map(|(sense, words)| words.split(' ').map(|word| (word, *sense)));
    words.map(|(word, sense)| (word.trim_end_matches('?'), (sense, !word.ends_with('?')))).collect()
});

/// The most words that are written apart and mean one thing, and the longest compound.
const MAX_PHRASE_WORDS: usize = 3;
const MAX_COMPOUND_LEN: usize = 32;

/// The senses of a text's words, in order.
#[derive(Default)]
pub(super) struct Senses {
    known: Vec<(Sense, bool)>,
    pub(super) has_unknown: bool,
    pub(super) starts_unknown: bool,
    pub(super) ends_unknown: bool,
}

impl Senses {
    pub(super) fn of(text: &str) -> Self {
        let words = words(&text.replace("C&C", "C2").replace("c&c", "c2"));
        let mut senses = Self::default();
        let mut rest = &words[..];
        while let [word, ..] = rest {
            let phrase = (2..=MAX_PHRASE_WORDS.min(rest.len()))
                .rev()
                .find_map(|len| Some((len, look_up(&rest[..len].concat())?)));
            let (len, found) = match phrase {
                Some((len, sense)) => (len, Some(vec![sense])),
                None => (1, compound(word)),
            };
            senses.starts_unknown |=
                found.is_none() && senses.iter().all(|sense| sense == Sense::Filler);
            senses.ends_unknown = found.is_none();
            senses.has_unknown |= found.is_none();
            senses.known.extend(found.unwrap_or_else(|| algorithm_within(word)));
            rest = &rest[len..];
        }
        let is_malicious = senses.has(Sense::Malicious);
        let is_void = |sense| {
            is_malicious
                && matches!(
                    sense,
                    Sense::Harmless
                        | Sense::Victim
                        | Sense::Context
                        | Sense::Password
                        | Sense::Token
                )
        };
        senses.known.retain(|(sense, _)| {
            !matches!(sense, Sense::Filler | Sense::Malicious) && !is_void(*sense)
        });
        senses
    }

    /// Drops the senses that do not hold in a sentence.
    pub(super) fn in_sentence(mut self) -> Self {
        self.known.retain(|(_, holds)| *holds);
        self
    }

    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = Sense> {
        self.known.iter().map(|(sense, _)| *sense)
    }

    /// Whether a word has this sense even in a sentence.
    pub(super) fn surely_has(&self, wanted: Sense) -> bool {
        self.known.contains(&(wanted, true))
    }

    pub(super) fn has(&self, wanted: Sense) -> bool {
        self.iter().any(|sense| sense == wanted)
    }
}

/// In lower case. `fileHash` is two words.
pub(super) fn words(text: &str) -> Vec<String> {
    let mut words = Vec::<String>::new();
    let mut last = ' ';
    for c in text.chars() {
        if c.is_alphanumeric() {
            if !last.is_alphanumeric() || last.is_lowercase() && c.is_uppercase() {
                words.push(String::new());
            }
            words.last_mut().expect("one was just pushed").extend(c.to_lowercase());
        }
        last = c;
    }
    words
}

fn look_up(word: &str) -> Option<(Sense, bool)> {
    let forms = [Some(word), word.strip_suffix('s'), word.strip_suffix("es")];
    forms.into_iter().flatten().find_map(|form| SENSES.get(form).copied())
}

/// The senses of a word that is made of known ones, as `FILEHASH` and `sha256sum` are.
fn compound(word: &str) -> Option<Vec<(Sense, bool)>> {
    if let Some(sense) = look_up(word) {
        return Some(vec![sense]);
    } else if word.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(Vec::new());
    } else if word.len() > MAX_COMPOUND_LEN || !word.is_ascii() {
        return None;
    }
    (2..word.len() - 1).rev().find_map(|len| {
        let first =
            look_up(&word[..len]).filter(|(sense, _)| *sense != Sense::Filler || len > 3)?;
        Some([vec![first], compound(&word[len..])?].concat())
    })
}

fn algorithm_within(word: &str) -> Vec<(Sense, bool)> {
    ["md5", "sha256", "sha1"]
        .into_iter()
        .filter(|name| word.contains(name))
        .filter_map(look_up)
        .collect()
}
