//! Decides whether a URL, an address, an email address or a phone number is an entry.

use circlegame_core::defang::{is_defanged, refang};
use circlegame_core::{Identifier, IdentifierError, Kind};
use ipnet::IpSubnets;

use super::error::{Cause, Flaw};
use super::form::Form;
use super::label::Label;
use super::network::{is_of_analysis, likely_phone, range, without_wildcards};
use super::phrase::Value;
use super::sink::Sink;
use super::words::is_among;
use super::{Format, Outcome, Reader, Skip};

/// What hosts files and placeholders leave in a list.
const OWN_MACHINE: &str = "0.0.0.0 127.0.0.1 :: ::1";

impl Sink<'_> {
    /// For a value that has the form of a URL, an address or an email address. Says whether it got
    /// a row.
    pub(super) fn network_value(&mut self, line: u64, value: Value<'_>) -> Result<bool, Cause> {
        let Value { text, form, label, is_in_prose } = value;
        let kind = match form {
            Form::Email => Kind::EMAIL,
            Form::Address if self.reader.kind != Some(Kind::URL) && !has_path(text) => Kind::IP,
            _ => Kind::URL,
        };
        let (is_defanged, takes_all) = (is_defanged(text), self.reader.takes_harmless());
        let outcome = match label {
            _ if is_in_prose && !is_defanged => return Ok(false),
            Label::Harmless if !takes_all => Outcome::Skipped(Skip::Withdrawn),
            Label::Other | Label::Context | Label::Lookalike if !is_defanged => return Ok(false),
            // A column for servers may mix sorts, of which the dictionary holds only some.
            Label::Network if !self.reader.may_ask(form) && self.is_in_record => {
                Outcome::Skipped(Skip::OtherType)
            }
            Label::Unclear if !is_defanged && form != Form::Address => Flaw::MaybeSource.into(),
            _ if !takes_all
                && (is_among(text, OWN_MACHINE) || kind == Kind::URL && is_of_analysis(text)) =>
            {
                Outcome::Skipped(Skip::OtherType)
            }
            _ if matches!(self.reader.format, Some(Format::Hashes | Format::Domains)) => {
                Flaw::NotAsked.into()
            }
            Label::Network if self.reader.kind.is_some_and(|wanted| wanted != kind) => {
                Outcome::Skipped(Skip::Filtered)
            }
            _ if self.reader.kind.is_some_and(|wanted| wanted != kind) => Flaw::NotAsked.into(),
            _ => return self.entry(line, kind, text).map(|()| true),
        };
        self.put(line, text.as_bytes(), outcome).map(|()| true)
    }

    /// A whole value whose kind the list states. An address may also be a network or a range.
    pub(super) fn entry(&mut self, line: u64, kind: Kind, text: &str) -> Result<(), Cause> {
        let value = match kind {
            Kind::URL if !self.reader.is_for_queries() => without_wildcards(text),
            _ => text,
        };
        match (kind == Kind::IP).then(|| range(text)).flatten() {
            Some(networks) => self.networks(line, text, networks),
            None => self.put(line, text.as_bytes(), self.reader.marked(kind, value)),
        }
    }

    pub(super) fn networks(
        &mut self,
        line: u64,
        text: &str,
        mut networks: IpSubnets,
    ) -> Result<(), Cause> {
        if self.reader.kind.is_some_and(|wanted| wanted != Kind::IP) {
            return self.put(line, text.as_bytes(), Outcome::Skipped(Skip::Filtered));
        }
        networks.try_for_each(|network| {
            let rule = Identifier::network(network.addr(), network.prefix_len());
            self.put(line, network.to_string().as_bytes(), rule.map_err(Into::into))
        })
    }

    /// A field for phone numbers, which may have several.
    pub(super) fn phones(&mut self, line: u64, text: &str, label: Label) -> Result<(), Cause> {
        let parts = text.split([',', ';', '|', '\n']).filter_map(|part| likely_phone(part.trim()));
        let mut numbers: Vec<_> = parts.collect();
        if numbers.is_empty() {
            numbers.push(text);
        }
        // A feed of all types has numbers from many countries, so no region would mend it.
        let is_among_types = label == Label::Kind(Kind::PHONE) && self.reader.kind.is_none();
        numbers.into_iter().try_for_each(|number| {
            let outcome = match self.reader.marked(Kind::PHONE, number) {
                Outcome::Rejected(why) if is_among_types && why == Flaw::NeedsRegion.into() => {
                    Outcome::Rejected(IdentifierError::NeedsRegion.into())
                }
                outcome => outcome,
            };
            self.put(line, number.as_bytes(), outcome)
        })
    }
}

/// Whether what follows an address's slash is a path. It is if there is a port, and `192.0.2.7/1`
/// does not mean half of all addresses.
fn has_path(text: &str) -> bool {
    let Some((host, path)) = text.split_once('/').filter(|(_, path)| !path.is_empty()) else {
        return false;
    };
    let is_vast = path.parse::<u8>().is_ok_and(|len| len < 8 || len > 99 && host.contains('.'))
        && !host.ends_with(".0.0.0")
        && !host.ends_with("::");
    is_vast || Kind::of_form(&refang(text)) == Some(Kind::URL)
}

impl Reader {
    /// Whether a field that no label marks as a phone number is one.
    pub(super) fn takes_as_phone(&self, text: &str) -> bool {
        let is_marked = text.starts_with('+') || self.region.is_some();
        is_marked && likely_phone(text).is_some()
    }
}
