//! Lists with a hash on each line: alone, or as checksum tools, Loki and ClamAV write it.

use circlegame_core::{IdentifierError, Kind};

use super::error::{Cause, Flaw};
use super::identify::is_domain;
use super::lines::{Line, Lines};
use super::sink::Sink;
use super::words::{
    Label, bare, count, fields, fold, has_hex_run, hex_len, is_among, is_comment, is_hash,
    split_once, trim,
};
use super::{Skip, domains};

/// What a line says, by the place where each tool puts the hash.
enum Shape<'a> {
    /// The hash, and what follows it.
    Leading(&'a [u8], &'a [u8]),
    /// The name of an algorithm, and the hash.
    Labelled(Label, &'a [u8]),
    /// Several of those, as Sysmon writes them.
    Several,
    /// A hash with a space after each byte, from old versions of certutil.
    Spaced,
    /// What a tool prints around its hashes.
    Caption,
    /// ClamAV's `size:hash:name`.
    Section,
    Unknown,
}

pub(super) fn fits(text: &[u8]) -> bool {
    match shape(text) {
        Shape::Leading(hex, _) | Shape::Labelled(_, hex) => is_hash(hex),
        Shape::Spaced | Shape::Several => true,
        _ => false,
    }
}

pub(super) fn read(lines: Lines<'_>, sink: &mut Sink<'_>) -> Result<(), Cause> {
    let is_guess = sink.reader.format.is_none() && !sink.reader.is_for_queries();
    let mut extensions =
        sink.file.rsplit(['/', '\\']).next().unwrap_or_default().split('.').skip(1);
    if is_guess && extensions.any(|extension| is_among(&extension.to_lowercase(), "fp sfp")) {
        return Err(Cause::AllowList);
    }
    if let Some(line) = first_of_pairs(&lines.head()).filter(|_| sink.reader.format.is_none()) {
        return Err(Cause::SeveralHashes(line));
    }
    let (mut is_bazaar, mut awaits_footer) = (false, false);
    let mut list = HashList::default();
    let reader = sink.reader;
    // The usual line, at the least cost.
    let plain = |text: &[u8]| matches!(text.len(), 32 | 40 | 64).then(|| reader.hash(text).ok())?;
    lines.for_each_prepared(plain, |line, plain| {
        if let Some(identifier) = plain.filter(|_| list.doubt.is_none()) {
            return sink.put(line.number, line.text, Ok(identifier));
        }
        if !sink.is_text(line)? || bare(line.text).is_empty() {
            Ok(())
        } else if is_comment(line.text) {
            let words = fold(line.text);
            is_bazaar |= words.starts_with("malwarebazaar");
            awaits_footer |= is_bazaar && is_among(&words, "md5hash sha1hash sha256hash");
            awaits_footer &= !sink.check_footer(line)?;
            Ok(())
        } else {
            list.row(line, sink)
        }
    })?;
    if awaits_footer && is_guess { Err(Cause::NoFooter) } else { Ok(()) }
}

/// One of Loki's comments may be a hash. If most rows have two, it is a table with no header.
fn first_of_pairs(head: &[Line<'_>]) -> Option<u64> {
    let rows: Vec<_> =
        head.iter().filter(|line| has_hex_run(line.text) && !is_comment(line.text)).collect();
    let hashes = |line: &Line<'_>| {
        line.text.split(|byte| *byte == b';').filter(|field| is_hash(bare(field))).count()
    };
    let pairs: Vec<_> = rows.iter().filter(|line| hashes(line) == 2).collect();
    (pairs.len() > 1 && 2 * pairs.len() > rows.len()).then(|| pairs[0].number)
}

#[derive(Default)]
pub(super) struct HashList {
    /// PowerShell's `Format-List` names the algorithm one line above the hash.
    algorithm: Option<Label>,
    /// The line of a heading that puts the hashes below it in doubt.
    doubt: Option<u64>,
}

impl HashList {
    pub(super) fn row(&mut self, line: Line<'_>, sink: &mut Sink<'_>) -> Result<(), Cause> {
        let (reader, text) = (sink.reader, bare(line.text));
        match shape(text) {
            Shape::Leading(hex, rest) => match self.doubt {
                Some(heading) => Err(Cause::OtherHashes(heading)),
                None => leading(line, hex, rest, sink),
            },
            Shape::Labelled(label, hex) => {
                match self.algorithm.take().filter(|_| label == Label::Hash).unwrap_or(label) {
                    _ if !is_hash(hex) && hex.len() > hex_len(hex) => {
                        sink.reject(line, Flaw::Shortened)
                    }
                    Label::Kind(kind) => sink.put(line.number, hex, reader.marked(kind, hex)),
                    Label::Hash => sink.put(line.number, hex, reader.hash(hex)),
                    _ => sink.reject(line, Flaw::OtherAlgorithm),
                }
            }
            Shape::Several => labelled(text).try_for_each(|(label, hex)| match label {
                Label::Kind(kind) => sink.put(line.number, hex, reader.marked(kind, hex)),
                _ => sink.skip(line, Skip::OtherType),
            }),
            Shape::Spaced => {
                let hex = fields(text).collect::<Vec<_>>().concat();
                sink.put(line.number, &hex, reader.hash(&hex))
            }
            Shape::Caption => {
                let named = split_once(text, b':').filter(|(name, _)| fold(name) == "algorithm");
                self.algorithm = named.map(|(_, name)| Label::of(name));
                Ok(())
            }
            Shape::Section if !reader.is_for_queries() => Err(Cause::Sections(line.number)),
            _ => unknown(line, &mut self.doubt, sink),
        }
    }
}

fn shape(text: &[u8]) -> Shape<'_> {
    // GNU's tools start a line with a backslash if they had to escape the name.
    let text = text.strip_prefix(b"\\").unwrap_or(text);
    let (hex, rest) = text.split_at(hex_len(text));
    let ends_field = |rest: &[u8]| rest.first().is_none_or(|byte| b" \t,;:|#\"'".contains(byte));
    if is_hash(hex) && ends_field(rest) {
        return Shape::Leading(hex, rest);
    } else if fields(text).all(|byte| byte.len() == 2 && hex_len(byte) == 2)
        && fields(text).count() >= 16
    {
        return Shape::Spaced;
    }
    if labelled(text).nth(1).is_some() {
        return Shape::Several;
    }
    // BSD's `SHA256 (name) = hash`, and OpenSSL's with fewer spaces.
    if let Some(at) = memchr::memrchr(b'=', text)
        && let Some((algorithm, [.., b')'])) = split_once(trim(&text[..at]), b'(')
        && is_hash(trim(&text[at + 1..]))
    {
        return Shape::Labelled(Label::of(algorithm), trim(&text[at + 1..]));
    }
    if let Some((name, value)) = split_once(text, b':') {
        let first = split_once(value, b':').map_or(value, |(first, _)| first);
        let is_failure = value.windows(3).any(|code| code == b"0x8");
        if (name == b"*" || count(name).is_some()) && is_hash(first) {
            return Shape::Section;
        } else if is_among(&fold(name), "algorithm path") || fold(name) == "certutil" && !is_failure
        {
            return Shape::Caption;
        } else if Label::of(name) != Label::Other && is_hash(bare(value)) {
            return Shape::Labelled(Label::of(name), bare(value));
        }
    }
    // A row of PowerShell's table, or `MD5,hash`.
    let mut words =
        text.split(|byte| b" \t,;=".contains(byte)).map(bare).filter(|word| !word.is_empty());
    if let (Some(name), Some(value)) = (words.next(), words.next())
        && let label @ (Label::Kind(_) | Label::Lookalike) = Label::of(name)
        && (is_hash(value)
            || hex_len(value) >= 8 && (value.ends_with(b"...") || value.ends_with("…".as_bytes())))
    {
        return Shape::Labelled(label, value);
    }
    // Certutil's caption, in any language. The file's name in it is often a hash.
    let names_algorithm =
        || fields(text).take(4).any(|word| matches!(Label::of(word), Label::Kind(_)));
    let is_caption = text.ends_with(b":") && fields(text).count() >= 3 && names_algorithm();
    if is_caption && Label::of(text) != Label::Lookalike && !fold(text).contains("ntlm")
        || fold(text) == "algorithmhashpath"
    {
        return Shape::Caption;
    }
    Shape::Unknown
}

/// The pairs of an algorithm and a hash with which a line starts.
fn labelled(text: &[u8]) -> impl Iterator<Item = (Label, &[u8])> {
    let mut words =
        text.split(|byte| b" \t,;=:|".contains(byte)).map(bare).filter(|word| !word.is_empty());
    let pairs = std::iter::from_fn(move || words.next().zip(words.next()));
    pairs
        .take_while(|(_, hex)| is_hash(hex))
        .map(|(name, hex)| (Label::of(name), hex))
        .take_while(|(label, _)| matches!(label, Label::Kind(_) | Label::Lookalike))
}

/// What follows a hash is a name or a comment, unless the line is a row of several hashes.
fn leading(line: Line<'_>, hex: &[u8], rest: &[u8], sink: &mut Sink<'_>) -> Result<(), Cause> {
    let reader = sink.reader;
    let rest = rest.strip_prefix(b"\"").unwrap_or(rest);
    let separator = match trim(rest).first() {
        Some(mark @ (b',' | b';' | b'|')) => Some(*mark),
        Some(b':' | b'#') | None => None,
        _ => rest.first().copied(),
    };
    let others = separator.into_iter().flat_map(|mark| rest.split(move |byte| *byte == mark));
    let mut others = others.map(bare).filter(|field| is_hash(field));
    match (others.next(), others.next(), others.next()) {
        // One of each length can only be the three hashes of one file.
        (Some(second), Some(third), None)
            if hex.len() + second.len() + third.len() == 32 + 40 + 64 =>
        {
            [hex, second, third].into_iter().try_for_each(|hex| {
                let kind = match hex.len() {
                    32 => Kind::MD5,
                    40 => Kind::SHA1,
                    _ => Kind::SHA256,
                };
                sink.put(line.number, hex, reader.marked(kind, hex))
            })
        }
        (Some(_), more, _)
            if reader.format.is_none() && (more.is_some() || !is_free_text(rest)) =>
        {
            match reader.is_for_queries() {
                true => sink.reject(line, Flaw::ExtraFields),
                false => Err(Cause::SeveralHashes(line.number)),
            }
        }
        _ => sink.put(line.number, hex, reader.hash(hex)),
    }
}

/// Whether this is a file's name from GNU's tools, or a comment from Loki. Either may be a hash.
fn is_free_text(rest: &[u8]) -> bool {
    matches!(rest, [b' ', b' ' | b'*', ..] | [b';', ..])
}

fn unknown(line: Line<'_>, doubt: &mut Option<u64>, sink: &mut Sink<'_>) -> Result<(), Cause> {
    let (reader, text) = (sink.reader, bare(line.text));
    let is_open = reader.kind.is_none() && reader.format.is_none();
    if is_open && reader.holds(Kind::DOMAIN) && domains::fits(text) {
        return domains::row(line, sink);
    } else if sink.is_title(line) {
        let warns = Label::of(text) == Label::Lookalike || fold(text).contains("ntlm");
        if warns && is_open && !reader.is_for_queries() {
            *doubt = Some(line.number);
        } else if matches!(Label::of(text), Label::Kind(_)) {
            *doubt = None;
        }
        return sink.skip(line, Skip::Title);
    } else if is_domain(text) {
        return sink.reject(line, Flaw::DomainAmongHashes);
    }
    let first = fields(text).next().unwrap_or(text);
    sink.reject(line, reader.hash(first).err().unwrap_or(IdentifierError::NotHex.into()))
}
