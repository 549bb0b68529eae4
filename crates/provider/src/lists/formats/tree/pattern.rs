//! The values that a STIX pattern lists.

use circlegame_core::Kind;

use crate::lists::error::Flaw;
use crate::lists::form::Form;
use crate::lists::label::Label;
use crate::lists::words::{is_among, strip_prefix_in_any_case};

/// What stands before `hashes` in the path of a file's hash.
const FILES: [&str; 5] = ["file:", "artifact:", "image_ref.", "binary_ref.", "body_raw_ref."];

/// The other paths that give an entry. A connection's end is an address or a name.
const VALUES: [(Kind, &str); 5] = [
    (Kind::DOMAIN, "domain-name:value hostname:value network-traffic:dst_ref.value"),
    (Kind::URL, "url:value"),
    (Kind::IP, "ipv4-addr:value ipv6-addr:value network-traffic:src_ref.value"),
    (Kind::EMAIL, "email-addr:value email-message:from_ref.value email-message:sender_ref.value"),
    (Kind::PHONE, "phone-number:value"),
];

/// The conditions that only say more about a name or an address.
const OF_NAME: [&str; 6] =
    ["resolves_to_refs", "dst_ref.type", "src_ref.type", "dst_port", "src_port", "protocols"];

/// The values of which each, alone, matches the pattern.
///
/// A hash stands for one file, so other conditions on that file add nothing, and it is taken. So is
/// a name beside its address or its port. Any other AND makes a value harmful only
/// together with something else, which a list cannot express.
pub(super) fn values(pattern: &str) -> Result<Vec<(Kind, String)>, Flaw> {
    let tokens = tokens(pattern)?;
    let mut found = Vec::new();
    let mut rest = &tokens[..];
    let mut needs_several = false;
    let mut is_of_files = true;
    if !rest.contains(&"[") {
        return Err(Flaw::BadPattern);
    }
    while let [token, after @ ..] = rest {
        rest = after;
        if *token == "[" {
            let end = rest.iter().position(|token| *token == "]").ok_or(Flaw::BadPattern)?;
            observation(&rest[..end], &mut found)?;
            is_of_files &=
                rest.first().is_some_and(|path| strip_prefix_in_any_case(path, "file:").is_some());
            rest = &rest[end + 1..];
        }
        needs_several |= is(token, "AND") || is(token, "FOLLOWEDBY") || is(token, "REPEATS");
    }
    match found.iter().any(|(kind, _)| is_hash(*kind)) {
        // Feeds often join one file's hashes as if they were separate observations.
        _ if !needs_several || is_of_files || found.is_empty() => Ok(found),
        true => Err(Flaw::ConditionalHash),
        false => Err(Flaw::ConditionalName),
    }
}

fn observation(tokens: &[&str], found: &mut Vec<(Kind, String)>) -> Result<(), Flaw> {
    let has_and = tokens.iter().any(|token| is(token, "AND"));
    let comparisons = tokens.split(|token| is(token, "AND") || is(token, "OR"));
    let is_of_name = |path: &&str| {
        kind_at(path).is_some_and(|kind| !is_hash(kind))
            || OF_NAME.iter().any(|part| path.contains(part))
    };
    // A connection from one address to another says nothing of either alone.
    let has_path = |end: &str| {
        comparisons.clone().any(|words| words.first().is_some_and(|path| path.contains(end)))
    };
    let needs_more = has_and
        && (!comparisons.clone().all(|words| words.first().is_some_and(is_of_name))
            || has_path("src_ref.value") && has_path("dst_ref.value"));
    let before = found.len();
    let mut is_conditional = false;
    for comparison in comparisons {
        let [path, operator, values @ ..] = comparison else { return Err(Flaw::BadPattern) };
        let Some(kind) = kind_at(path) else { continue };
        let is_equal = ["=", "==", "IN", "ISSUBSET"].iter().any(|word| is(operator, word));
        if !is_equal || !is_hash(kind) && needs_more {
            is_conditional |= !is_hash(kind);
            continue;
        } else if values.is_empty() {
            return Err(Flaw::BadPattern);
        }
        found.extend(values.iter().map(|value| unquote(value)).map(|value| {
            let is_address = kind == Kind::DOMAIN && Form::of(&value) == Form::Address;
            (if is_address { Kind::IP } else { kind }, value)
        }));
    }
    if is_conditional && found.len() == before { Err(Flaw::ConditionalName) } else { Ok(()) }
}

fn kind_at(path: &str) -> Option<Kind> {
    let path = path.to_ascii_lowercase();
    match path.split_once("hashes.") {
        Some((owner, name)) if FILES.iter().any(|file| owner.ends_with(file)) => {
            match Label::of(name) {
                Label::Kind(kind) => Some(kind),
                _ => None,
            }
        }
        _ => VALUES.iter().find(|(_, paths)| is_among(&path, paths)).map(|(kind, _)| *kind),
    }
}

fn is_hash(kind: Kind) -> bool {
    Label::Kind(kind).is_hash()
}

fn unquote(value: &str) -> String {
    let inner = value.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).unwrap_or(value);
    inner.split("\\\\").map(|part| part.replace("\\'", "'")).collect::<Vec<_>>().join("\\")
}

fn is(token: &str, word: &str) -> bool {
    token.eq_ignore_ascii_case(word)
}

/// Paths, operators, quoted values and square brackets. Round ones and commas change nothing here.
fn tokens(pattern: &str) -> Result<Vec<&str>, Flaw> {
    let mut tokens = Vec::new();
    let mut rest = pattern.trim_start_matches(is_space);
    while let Some(first) = rest.chars().next() {
        let len = match first {
            '[' | ']' => 1,
            '\'' => quoted_len(rest)?,
            _ if is_sign(first) => rest.find(|c| !is_sign(c)).unwrap_or(rest.len()),
            _ => word_len(rest)?,
        };
        tokens.push(&rest[..len]);
        rest = rest[len..].trim_start_matches(is_space);
    }
    Ok(tokens)
}

/// The length of the keyword or path at the start. A path may have quoted steps, and indexes.
fn word_len(text: &str) -> Result<usize, Flaw> {
    let mut len = 0;
    let mut is_path = false;
    while let Some(c) = text[len..].chars().next() {
        is_path |= c == ':';
        len += match c {
            '\'' if text[..len].ends_with(['.', ':']) => quoted_len(&text[len..])?,
            '[' if is_path => text[len..].find(']').ok_or(Flaw::BadPattern)? + 1,
            _ if is_space(c) || is_sign(c) || "'[]".contains(c) => break,
            _ => c.len_utf8(),
        };
    }
    Ok(len)
}

fn is_space(c: char) -> bool {
    c.is_whitespace() || "(),".contains(c)
}

fn is_sign(c: char) -> bool {
    "=!<>".contains(c)
}

/// The length of the quoted text at the start, with its quotes.
fn quoted_len(text: &str) -> Result<usize, Flaw> {
    let mut is_escaped = false;
    let closes = |byte: u8| {
        let was_escaped = is_escaped;
        is_escaped = byte == b'\\' && !was_escaped;
        byte == b'\'' && !was_escaped
    };
    text.bytes().skip(1).position(closes).map(|at| at + 2).ok_or(Flaw::BadPattern)
}
