//! Hosts files, lists of domain names, and the rules of ad blockers that mean a whole domain.

use std::net::IpAddr;

use circlegame_core::{IdentifierError, Kind};

use super::error::{Cause, Flaw};
use super::hashes::{self, HashList};
use super::identify::is_domain;
use super::lines::{Line, Lines};
use super::sink::Sink;
use super::words::{bare, fields, is_comment, split_once};
use super::{Outcome, Skip};

/// What hosts files have for the machine itself. Names that start with `ip6-` are too.
const LOCAL_NAMES: [&[u8]; 5] =
    [b"localhost", b"localhost.localdomain", b"local", b"broadcasthost", b"0.0.0.0"];

pub(super) fn fits(text: &[u8]) -> bool {
    names(text)
        .is_ok_and(|(mut names, _)| names.next().is_some_and(|name| is_domain(unwrap(name).0)))
}

pub(super) fn read(lines: Lines<'_>, sink: &mut Sink<'_>) -> Result<(), Cause> {
    let is_open = sink.reader.kind.is_none() && sink.reader.format.is_none();
    let mut hashes = HashList::default();
    lines.for_each(|line| {
        let text = bare(line.text);
        if !sink.is_text(line)? || matches!(text, [] | [b'!', ..] | [b'[', .., b']']) {
            Ok(())
        } else if is_comment(text) {
            sink.check_footer(line).map(drop)
        } else if is_open && text.len() >= 32 && hashes::fits(text) {
            // Reports often list their hashes below their domains.
            hashes.row(line, sink)
        } else {
            row(line, sink)
        }
    })
}

pub(super) fn row(line: Line<'_>, sink: &mut Sink<'_>) -> Result<(), Cause> {
    let (names, has_address) = match names(bare(line.text)) {
        Ok(found) => found,
        Err(flaw) => return sink.reject(line, flaw),
    };
    if !has_address && !names.clone().all(|name| is_local(name) || is_domain(unwrap(name).0)) {
        return match sink.is_title(line) {
            true => sink.skip(line, Skip::Title),
            false => sink.reject(line, IdentifierError::NotDomain),
        };
    }
    for name in names {
        let (name, has_subdomains) = unwrap(name);
        // A bare `localhost` among queries is an input like any other, and gets its error.
        if is_local(name) && (has_address || !sink.reader.is_for_queries()) {
            continue;
        }
        sink.put(line.number, name, sink.reader.marked(Kind::DOMAIN, name))?;
        if has_subdomains {
            sink.put(line.number, name, Outcome::Skipped(Skip::Subdomains))?;
        }
    }
    Ok(())
}

/// The names on a line, and whether an address stands before them.
fn names(text: &[u8]) -> Result<(impl Iterator<Item = &[u8]> + Clone, bool), Flaw> {
    let (content, comment) = split_once(text, b'#').unwrap_or((text, b""));
    let mut names = fields(content);
    let is_address = |word: &[u8]| {
        let address = split_once(word, b'%').map_or(word, |(address, _zone)| address);
        address == b"0" || str::from_utf8(address).is_ok_and(|text| text.parse::<IpAddr>().is_ok())
    };
    let has_address =
        names.clone().nth(1).is_some() && names.clone().next().is_some_and(is_address);
    if has_address {
        names.next();
    }
    // `example.org##.banner` hides part of a page, and `@@` marks what is to be let through.
    let hides_part = matches!(comment, [b'#' | b'@' | b'?' | b'$' | b'%', ..])
        && content.last().is_some_and(|last| !last.is_ascii_whitespace());
    let is_rule = content.starts_with(b"@@")
        || content.starts_with(b"||") && !is_domain(unwrap(bare(content)).0);
    if !has_address && (hides_part || is_rule) {
        Err(Flaw::PartialRule)
    } else {
        Ok((names, has_address))
    }
}

/// The name within a rule, and whether the rule also means the names below it.
pub(super) fn unwrap(rule: &[u8]) -> (&[u8], bool) {
    let blocked = rule.strip_prefix(b"||").and_then(|rest| split_once(rest, b'^'));
    match (blocked, rule) {
        (Some((name, b"" | b"$important" | b"$all")), _) => (name, true),
        (_, [b'*', b'.', name @ ..] | [b'.', name @ ..]) => (name, true),
        _ => (rule, false),
    }
}

fn is_local(name: &[u8]) -> bool {
    LOCAL_NAMES.iter().any(|local| name.eq_ignore_ascii_case(local))
        || name.get(..4).is_some_and(|start| start.eq_ignore_ascii_case(b"ip6-"))
            && !name.contains(&b'.')
}
