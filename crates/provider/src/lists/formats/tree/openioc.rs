//! OpenIOC 1.0 and 1.1, whose items each compare one property of a host with a value.

use circlegame_core::{Kind, Purpose};

use super::{Map, Node};
use crate::lists::error::{Cause, Flaw};
use crate::lists::form::Form;
use crate::lists::label::Label;
use crate::lists::sink::Sink;
use crate::lists::words::{is_among, is_true};
use crate::lists::{Outcome, Skip};

/// The properties that are a domain's name.
const NAMES: &str = "Network/DNS DnsEntryItem/Host DnsEntryItem/RecordName DnsEntryItem/RecordData/Host \
    UrlHistoryItem/HostName CookieHistoryItem/HostName eventItem/dnsLookupEvent/hostname \
    dnsLookupEvent/hostname eventItem/urlMonitorEvent/hostname urlMonitorEvent/hostname";

/// The last steps of the properties that are a peer's address, a URL or a sender.
const OTHERS: [(Kind, &str); 3] = [
    (Kind::IP, "remoteIP IPv4Address Destination"),
    (Kind::URL, "URL SourceURL URI"),
    (Kind::EMAIL, "From"),
];

/// The parts of a program that have hashes of their own.
const PARTS: [&str; 5] = ["PEInfo", "Stream", "Certificate", "Signature", "Section"];

#[derive(Clone, Copy, Default)]
pub(super) struct Scope {
    /// Whether an AND above asks for more than this branch.
    needs_more: bool,
    is_negated: bool,
}

impl Scope {
    pub(super) fn of_map(self, map: &Map) -> Self {
        let branches =
            map.fields.iter().filter(|(key, _)| is_among(key, "indicator indicatoritem")).count();
        let is_negated = is_true(map.text("negate")) || map.text("condition").ends_with("not");
        Self {
            needs_more: self.needs_more || is_among(map.text("operator"), "and") && branches > 1,
            is_negated: self.is_negated || is_negated,
        }
    }
}

pub(super) fn read(item: &Map, scope: Scope, sink: &mut Sink<'_>) -> Result<(), Cause> {
    let Some(Node::Map(context)) = item.get("Context") else { return Ok(()) };
    sink.purpose = Some(Purpose::Files);
    let search = context.text("search");
    let value = item.text("Content");
    let line = item.line_of("Content");
    let last = search.rsplit('/').next().unwrap_or(search);
    let other = OTHERS.iter().find(|(_, steps)| is_among(last, steps)).map(|(kind, _)| *kind);
    let is_of_network =
        is_among(search, NAMES) || other.is_some() && Form::of(value.trim()).is_indicator();
    let label = match is_of_network {
        true => Label::Kind(other.unwrap_or(Kind::DOMAIN)),
        false => sink.labels.of(last),
    };
    let outcome = match label {
        _ if scope.is_negated => Outcome::Skipped(Skip::Withdrawn),
        Label::DOMAIN if !is_of_network => Outcome::Skipped(Skip::OtherType),
        // Version 1.0 mostly says `contains` of a whole name.
        _ if is_of_network
            && (scope.needs_more || !is_among(item.text("condition"), "is contains ends-with")) =>
        {
            Flaw::ConditionalName.into()
        }
        // A hash stands for one file, so other conditions add nothing.
        Label::Kind(_) if !PARTS.iter().any(|part| search.contains(part)) => {
            return sink.cell(line, value, label).map(drop);
        }
        _ => Outcome::Skipped(Skip::OtherType),
    };
    sink.put(line, value.as_bytes(), outcome)
}
