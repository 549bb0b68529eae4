//! Whether a line or a cell is one URL.

use crate::lists::form::{Form, Top};
use crate::lists::words::{is_among, starts_with_hash};

/// Sites whose pages describe indicators. Feeds link to them from columns named only `url`.
const ANALYSIS_SITES: &str = "virustotal.com abuse.ch urlscan.io hybrid-analysis.com any.run tria.ge \
    joesandbox.com alienvault.com phishtank.com phishtank.org spamhaus.org abuseipdb.com mitre.org \
    malshare.com koodous.com malpedia.caad.fkie.fraunhofer.de";

const SEPARATORS: [char; 3] = [',', ';', '|'];

/// Whether the text starts as `https://` or `hxxp[:]//` does.
pub(in crate::lists) fn has_scheme(text: &str) -> bool {
    let len = text.bytes().take(9).take_while(u8::is_ascii_alphanumeric).count();
    (2..=8).contains(&len)
        && ["://", "[:]//", "[://]"].iter().any(|mark| text[len..].starts_with(mark))
}

/// Whether a whole line is one URL, with all of its commas and brackets. It has a space only within
/// the name of a file or a folder.
pub(in crate::lists) fn is_one_url(text: &str) -> bool {
    let names_file = |word: &str| {
        let extension =
            word.rsplit_once('.').map(|(_, extension)| Form::of(&format!("a.{extension}")));
        matches!(extension, Some(Form::Name { top: Top::File | Top::OftenFile, .. }))
    };
    is_url_cell(text)
        && text.split_once(' ').is_none_or(|(first, rest)| {
            !names_file(first)
                && (names_file(rest)
                    || rest.contains(['/', '=']) && !rest.starts_with(|c: char| c.is_ascii_digit()))
        })
}

/// The same for a cell, where what follows a space goes on with the URL, unless it is a remark or
/// another value.
pub(in crate::lists) fn is_url_cell(text: &str) -> bool {
    if !text.contains(['/', '?']) {
        return false;
    }
    let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
    let host = host_of(first);
    let starts_url = has_scheme(first)
        || !host.is_empty()
            && !host.contains(['^', '=', '"', '#', '$'])
            && Form::of(first) == Form::Url;
    if !starts_url || host.contains(SEPARATORS) || text.contains(['\t', '\n']) {
        return false;
    }
    // In a query, another URL may well follow a comma.
    let before_query = first.split(['?', '=']).next().unwrap_or(first);
    let has_next = before_query
        .split(SEPARATORS)
        .skip(1)
        .any(|next| has_scheme(next) || starts_with_hash(next));
    let has_quoted_field = SEPARATORS.iter().any(|mark| {
        text.split(*mark).any(|field| {
            field.len() < text.len() && (field.starts_with('"') || field.ends_with('"'))
        })
    });
    let is_remark = rest.starts_with([' ', '#', '-', '–', '|', ';', ',', '['])
        || rest.starts_with('(') && rest.ends_with(')')
        || first.ends_with(SEPARATORS)
        || first.ends_with(host);
    let has_value = || rest.split(' ').any(|word| Form::of(word).is_indicator());
    !has_next && !has_quoted_field && (rest.is_empty() || !is_remark && !has_value())
}

/// What stands between the scheme and the path.
pub(in crate::lists) fn host_of(url: &str) -> &str {
    let rest = url.split_once("//").filter(|_| has_scheme(url)).map_or(url, |(_, rest)| rest);
    rest.split(['/', '?']).next().unwrap_or(rest)
}

/// Whether a URL leads to a page about an indicator.
pub(in crate::lists) fn is_of_analysis(url: &str) -> bool {
    let mut parents =
        std::iter::successors(Some(host_of(url)), |name| Some(name.split_once('.')?.1));
    parents.any(|name| is_among(name, ANALYSIS_SITES))
}

/// Proxies' lists write `*.example.org/kit/*` for what an entry means by itself.
pub(in crate::lists) fn without_wildcards(url: &str) -> &str {
    let url = url.strip_suffix('*').filter(|rest| rest.ends_with('/')).unwrap_or(url);
    if host_of(url).starts_with("*.") {
        url.split_once("*.").map_or(url, |(_, rest)| rest)
    } else {
        url
    }
}
