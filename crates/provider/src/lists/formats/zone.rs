//! Response policy zones (RPZ), which are DNS zone files whose owners are the names to block.

use crate::lists::Skip;
use crate::lists::error::{Cause, Flaw};
use crate::lists::lines::{Line, LineReader};
use crate::lists::pending::Revision;
use crate::lists::sink::Sink;
use crate::lists::words::{is_among, is_comment, trim};

/// The last labels of triggers that are no query's name.
const OTHER_TRIGGERS: &str = "rpz-ip rpz-nsip rpz-nsdname rpz-client-ip";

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
        let version = Revision::new(name.trim_start_matches("*."), 0);
        if name.rsplit('.').next().is_some_and(|last| is_among(last, OTHER_TRIGGERS)) {
            sink.skip(line, Skip::OtherType)
        } else if sort == "cname"
            && [name, "rpz-passthru", "rpz-tcp-only"].contains(&data.trim_end_matches('.'))
        {
            // This name is allowed, but a rule for `*.name` would list it, so cancel that entry.
            if !name.starts_with('*') {
                sink.collection.pending.cancel(version);
            }
            sink.skip(line, Skip::Withdrawn)
        } else if name.starts_with('*') {
            sink.unless_cancelled(version, |sink| sink.name(line.number, name))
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
