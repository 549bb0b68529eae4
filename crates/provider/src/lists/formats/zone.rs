//! Response policy zones (RPZ), which are DNS zone files whose owners are the names to block.

use circlegame_core::Kind;

use crate::lists::Skip;
use crate::lists::error::{Cause, Flaw};
use crate::lists::exceptions::Reach;
use crate::lists::lines::{Line, LineReader};
use crate::lists::sink::Sink;
use crate::lists::words::{is_among, is_comment, trim};

/// The last labels of triggers on name servers and clients.
const OTHER_TRIGGERS: &str = "rpz-nsip rpz-nsdname rpz-client-ip";

pub(in crate::lists) fn fits(rows: &[Line<'_>]) -> bool {
    let texts: Vec<_> = rows.iter().map(Line::text).collect();
    let mut records =
        texts.iter().map(|text| content(text)).filter(|text| !trim(text).is_empty()).peekable();
    let starts_zone = records.peek().is_some_and(|text| {
        let mut words = text.split_whitespace();
        words.clone().next().is_some_and(|word| is_among(word, "$ttl $origin"))
            || words.clone().count() > 3 && words.any(|word| word == "SOA")
    });
    let is_policy = |text: &&str| matches!(split(text), Some((_, sort, data)) if is_among(sort, "cname") && data.ends_with('.'));
    starts_zone || 2 * records.clone().filter(is_policy).count() > records.count()
}

pub(in crate::lists) fn read(lines: &mut LineReader<'_>, sink: &mut Sink<'_>) -> Result<(), Cause> {
    let mut zone = Zone::default();
    lines.for_each(|line| if sink.is_text(line)? { zone.line(line, sink) } else { Ok(()) })
}

#[derive(Default)]
struct Zone {
    /// The zone's own name, and the one that relative names end in. Neither has a final dot.
    apex: Option<String>,
    origin: String,
    /// Whether a parenthesis carries the last record on.
    is_open: bool,
}

impl Zone {
    fn line(&mut self, line: Line<'_>, sink: &mut Sink<'_>) -> Result<(), Cause> {
        let text = line.text().to_lowercase();
        let text = content(&text);
        let was_open = self.is_open;
        self.is_open = (was_open || text.contains('(')) && !text.contains(')');
        if let Some(origin) = text.strip_prefix("$origin") {
            self.origin = self.absolute(trim(origin));
            // The zone's name may come after its SOA.
            if trim(origin).ends_with('.') && self.apex.as_deref() == Some("") {
                self.apex = Some(self.origin.clone());
            }
            return Ok(());
        } else if was_open || trim(text).is_empty() || text.starts_with("$ttl") || is_comment(text)
        {
            return Ok(());
        }
        let Some((owner, sort, data)) = split(text) else {
            return sink.reject(line, Flaw::NoEntry);
        };
        let owner = self.absolute(owner.unwrap_or("@"));
        let apex = self
            .apex
            .get_or_insert_with(|| if sort == "soa" { owner.clone() } else { self.origin.clone() });
        if is_among(sort, "soa ns")
            || owner == *apex
            || owner == self.origin && text.starts_with(char::is_whitespace)
        {
            return Ok(());
        }
        let name =
            owner.strip_suffix(&**apex).and_then(|name| name.strip_suffix('.')).unwrap_or(&owner);
        let passes = sort == "cname"
            && [name, "rpz-passthru", "rpz-tcp-only"].contains(&data.trim_end_matches('.'));
        let (kind, text) = match (name.strip_suffix(".rpz-ip"), name.strip_prefix("*.")) {
            (Some(reversed), _) => (Kind::IP, network(reversed)),
            (_, Some(zone)) => (Kind::SUBDOMAINS, zone.into()),
            _ => (Kind::DOMAIN, name.into()),
        };
        if name.rsplit('.').next().is_some_and(|last| is_among(last, OTHER_TRIGGERS)) {
            sink.skip(line, Skip::OtherType)
        } else if passes {
            sink.exception(
                line.number,
                &text,
                sink.reader.parse(kind, text.as_bytes()),
                Reach::Yields,
            )
        } else if kind == Kind::IP {
            sink.with_exceptions(|sink| sink.entry(line.number, kind, &text))
        } else {
            sink.name(line.number, name)
        }
    }

    fn absolute(&self, name: &str) -> String {
        match name.strip_suffix('.') {
            Some(name) => name.into(),
            None if name == "@" => self.origin.clone(),
            None if self.origin.is_empty() => name.into(),
            None => format!("{name}.{}", self.origin),
        }
    }
}

/// From `24.0.2.0.192` to `192.0.2.0/24`, and from `48.zz.db8.2001` to `2001:db8::/48`.
fn network(reversed: &str) -> String {
    let (len, parts) = reversed.split_once('.').unwrap_or_default();
    let parts: Vec<_> = parts.rsplit('.').collect();
    let address = match parts.iter().position(|part| *part == "zz") {
        Some(gap) => format!("{}::{}", parts[..gap].join(":"), parts[gap + 1..].join(":")),
        None => parts.join(if parts.len() == 4 { "." } else { ":" }),
    };
    format!("{address}/{len}")
}

fn content(line: &str) -> &str {
    line.split_once(';').map_or(line, |(content, _)| content)
}

/// A record's owner unless it goes on from the last one, its type, and its first word of data.
fn split(text: &str) -> Option<(Option<&str>, &str, &str)> {
    let is_setting = |word: &&str| {
        is_among(word, "in")
            || word.starts_with(|c: char| c.is_ascii_digit()) && !word.contains('.')
    };
    let mut words = text.split_whitespace().peekable();
    // An owner should start its line, but some lists indent them all.
    let owner =
        words.next_if(|word| !text.starts_with(char::is_whitespace) || word.contains(['.', '@']));
    let mut words = words.skip_while(is_setting);
    Some((owner, words.next()?, words.next()?))
}
