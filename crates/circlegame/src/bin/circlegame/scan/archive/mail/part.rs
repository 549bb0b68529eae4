//! One part of a message. `mailparse` reads its headers and encodings, but not its boundaries: it takes
//! any line that starts like one for one, and so lets a sender hide the parts after it.

use mailparse::body::Body;
use mailparse::{MailHeader, MailHeaderMap, parse_content_type, parse_headers};

/// Of the message, and of each part. Parsed headers take about twenty times their length.
const MAX_HEADERS_LEN: usize = 256 << 10;

pub(super) const TYPE: &str = "content-type";
pub(super) const ENCODING: &str = "content-transfer-encoding";

pub(super) enum Contents<'a> {
    /// With their boundary.
    Parts(&'a [u8], String),
    Exact(Vec<u8>),
    /// Mail changes line ends, so the file that was attached may have had others.
    Lines(Vec<u8>),
}

/// Only the transfer encoding is undone, since a file's hash is of its own bytes.
pub(super) fn decode(part: &[u8]) -> Result<Contents<'_>, &'static str> {
    let head = &part[..part.len().min(MAX_HEADERS_LEN)];
    let (headers, len) = parse_headers(head).map_err(|_| "has malformed headers")?;
    if len >= MAX_HEADERS_LEN {
        return Err("has too many headers");
    }
    let (stated_type, body) = (only_value(&headers, TYPE)?, &part[len..]);
    let media_type = parse_content_type(&stated_type);
    if media_type.mimetype.contains("multipart/") {
        let boundary =
            media_type.params.get("boundary").filter(|it| split(body, it).next().is_some());
        return Ok(Contents::Parts(body, boundary.ok_or("lacks its boundary")?.clone()));
    }
    let stated = only_value(&headers, ENCODING)?.to_ascii_lowercase();
    let mut words = stated.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    let encoding = words.find(|word| !word.is_empty()).unwrap_or("7bit");
    let contents = match Body::new(body, &media_type, &Some(encoding.into())) {
        Body::Base64(encoded) | Body::QuotedPrintable(encoded) => encoded.get_decoded().ok(),
        _ if matches!(encoding, "7bit" | "8bit" | "7-bit" | "8-bit" | "binary") => {
            Some(body.into())
        }
        _ => return Err("has an unknown encoding"),
    };
    let contents = contents.ok_or("has damaged Base64")?;
    let is_text = media_type.mimetype.starts_with("text/");
    let is_exact = encoding == "base64" && !is_text || media_type.mimetype.starts_with("message/");
    Ok(if is_exact { Contents::Exact(contents) } else { Contents::Lines(contents) })
}

fn only_value(headers: &[MailHeader<'_>], name: &str) -> Result<String, &'static str> {
    let mut values = headers.get_all_values(name);
    values.dedup();
    if values.len() > 1 {
        Err("has headers that disagree")
    } else {
        Ok(values.pop().unwrap_or_default())
    }
}

/// What follows each line that is a delimiter and nothing else. It goes on past the closing one.
pub(super) fn split<'a>(
    body: &'a [u8],
    boundary: &str,
) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    let opening = format!("--{boundary}").into_bytes();
    let mut end = 0;
    let delimiters = lines(body).filter_map(move |line| {
        end += line.len();
        let rest = line.trim_ascii_end().strip_prefix(&opening[..])?;
        matches!(rest, b"" | b"--").then(|| (end - line.len()..end, rest.is_empty()))
    });
    let mut delimiters = delimiters.peekable();
    std::iter::from_fn(move || {
        let (line, _) = delimiters.find(|(_, is_opening)| *is_opening)?;
        let Some((next, _)) = delimiters.peek() else { return Some(&body[line.end..]) };
        // The last line end belongs to the delimiter.
        Some(without_line_end(&body[line.end..next.start]))
    })
}

pub(super) fn with_line_ends(text: &[u8], end: &[u8]) -> Vec<u8> {
    let mut changed = Vec::with_capacity(text.len());
    for line in lines(text) {
        changed.extend(without_line_end(line));
        changed.extend(if line.ends_with(b"\n") { end } else { b"" });
    }
    changed
}

pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}

fn without_line_end(text: &[u8]) -> &[u8] {
    text.strip_suffix(b"\r\n").or(text.strip_suffix(b"\n")).unwrap_or(text)
}
