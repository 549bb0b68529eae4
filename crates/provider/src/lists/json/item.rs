//! What one of MISP's attributes, or one of STIX's objects, lists.

use circlegame_core::Kind;
use jiff::Timestamp;

use super::pattern;
use crate::lists::error::{Cause, Flaw};
use crate::lists::identify::is_domain;
use crate::lists::sink::Sink;
use crate::lists::words::{Label, hex_len, is_hash, trim, typed};
use crate::lists::{Outcome, Skip, domains};

/// The members of a JSON object that matter, which may come in any order.
#[derive(Default)]
pub(super) struct Item {
    /// Where its value or pattern stands.
    pub(super) line: u64,
    pub(super) sort: Option<String>,
    pub(super) name: Option<String>,
    pub(super) value: Option<String>,
    pub(super) pattern: Option<String>,
    pub(super) pattern_type: Option<String>,
    pub(super) valid_until: Option<String>,
    pub(super) is_withdrawn: bool,
}

impl Item {
    /// `parent` is the MISP object that holds it, if any does.
    pub(super) fn put_attribute(&self, parent: &Self, sink: &mut Sink<'_>) -> Result<(), Cause> {
        let value = self.value.as_deref().unwrap_or_default().as_bytes();
        let (label, value) = typed(self.sort.as_deref().unwrap_or_default().as_bytes(), value);
        // Objects for certificates and for a program's sections use the types of files' hashes.
        let is_part =
            parent.name.as_ref().is_some_and(|name| Label::of(name.as_bytes()) == Label::Lookalike);
        let outcome = match label {
            _ if self.is_withdrawn || parent.is_withdrawn => Outcome::Skipped(Skip::Withdrawn),
            Label::Kind(_) if self.value.is_none() => Outcome::Rejected(Flaw::NoString.into()),
            Label::Kind(kind) if kind == Kind::DOMAIN || !is_part => {
                sink.reader.marked(kind, value)
            }
            // A malware sample's value is its name and its MD5.
            Label::Hash if value.len() == 32 => sink.reader.marked(Kind::MD5, value),
            _ if self.sort.is_none() => Outcome::Rejected(Flaw::NoString.into()),
            _ => Outcome::Skipped(Skip::OtherType),
        };
        sink.put(self.line, value, outcome)
    }

    pub(super) fn put_indicator(&self, sink: &mut Sink<'_>) -> Result<(), Cause> {
        let pattern = self.pattern.as_deref().unwrap_or_default();
        let end = self.valid_until.as_deref().map(str::parse::<Timestamp>).transpose();
        let is_stix =
            self.pattern_type.as_ref().is_none_or(|sort| sort.eq_ignore_ascii_case("stix"));
        let outcome = match (end, pattern::values(pattern)) {
            _ if !is_stix => Outcome::Skipped(Skip::OtherType),
            _ if self.is_withdrawn => Outcome::Skipped(Skip::Withdrawn),
            (Ok(Some(end)), _) if end <= Timestamp::now() => Outcome::Skipped(Skip::Withdrawn),
            (Err(_), _) => Outcome::Rejected(Flaw::BadIndicator.into()),
            (_, Err(flaw)) => Outcome::Rejected(flaw.into()),
            (_, Ok(values)) if values.is_empty() => Outcome::Skipped(Skip::OtherType),
            (_, Ok(values)) => {
                return values.into_iter().try_for_each(|(kind, value)| {
                    sink.put(
                        self.line,
                        value.as_bytes(),
                        sink.reader.marked(kind, value.as_bytes()),
                    )
                });
            }
        };
        sink.put(self.line, pattern.as_bytes(), outcome)
    }
}

/// A warning list does not mark its values, and mixes in longer hashes and ssdeep's.
pub(super) fn put_unmarked(line: u64, value: &[u8], sink: &mut Sink<'_>) -> Result<(), Cause> {
    let (value, has_subdomains) = domains::unwrap(trim(value));
    let is_other_hash = matches!(value.len(), 56 | 96 | 128) && hex_len(value) == value.len()
        || memchr::memchr_iter(b':', value).count() == 2;
    let outcome = match sink.reader.identify(value) {
        Err(_) if is_other_hash && !sink.reader.is_for_queries() => {
            Outcome::Skipped(Skip::OtherType)
        }
        Err(_) if sink.reader.kind.is_some() && (is_hash(value) || is_domain(value)) => {
            Outcome::Skipped(Skip::Filtered)
        }
        result => result.into(),
    };
    sink.put(line, value, outcome)?;
    if has_subdomains { sink.put(line, value, Outcome::Skipped(Skip::Subdomains)) } else { Ok(()) }
}
