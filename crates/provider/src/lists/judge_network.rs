//! Decides whether a URL, an address, an email address or a phone number is an entry.

use circlegame_core::{Identifier, Kind};
use ipnet::IpSubnets;

use super::defang::{is_defanged, refang};
use super::error::{Cause, Flaw};
use super::form::Form;
use super::label::Label;
use super::network::{is_likely_phone, is_of_analysis, leading_phone, range};
use super::phrase::Value;
use super::sink::Sink;
use super::{Format, Outcome, Reader, Skip};

impl Sink<'_> {
    /// For a value that has the form of a URL, an address or an email address. Says whether it got
    /// a row.
    pub(super) fn network_value(&mut self, line: u64, value: Value<'_>) -> Result<bool, Cause> {
        let Value { text, form, label, is_in_prose } = value;
        let kind = match (form, Kind::of_form(&refang(text))) {
            (Form::Email, _) => Kind::EMAIL,
            // With a port, what follows the slash is a path.
            (Form::Address, Some(Kind::URL)) if !text.ends_with('/') => Kind::URL,
            (Form::Address, _) if self.reader.kind != Some(Kind::URL) || text.contains('/') => {
                Kind::IP
            }
            _ => Kind::URL,
        };
        let (is_defanged, is_query) = (is_defanged(text), self.reader.is_for_queries());
        let outcome = match label {
            _ if is_in_prose && !is_defanged => return Ok(false),
            Label::Harmless if !self.reader.takes_harmless() => Outcome::Skipped(Skip::Withdrawn),
            Label::Other | Label::Context | Label::Lookalike if !is_defanged => return Ok(false),
            // A column for servers may mix sorts, of which the dictionary holds only some.
            Label::Network if !self.reader.may_ask(form) && self.is_in_record => {
                Outcome::Skipped(Skip::OtherType)
            }
            Label::Unclear if !is_defanged && form != Form::Address => Flaw::MaybeSource.into(),
            _ if kind == Kind::URL && !is_query && is_of_analysis(text) => {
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
        match range(text).filter(|_| kind == Kind::IP) {
            Some(networks) => self.networks(line, text, networks),
            None => self.put(line, text.as_bytes(), self.reader.marked(kind, text)),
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
    pub(super) fn phones(&mut self, line: u64, text: &str) -> Result<(), Cause> {
        let mut parts = text
            .split([',', ';', '|', '\n'])
            .filter_map(|part| leading_phone(part.trim()))
            .peekable();
        if parts.peek().is_none() {
            return self.entry(line, Kind::PHONE, text);
        }
        parts.try_for_each(|number| self.entry(line, Kind::PHONE, number))
    }
}

impl Reader {
    /// Whether a field that no label marks as a phone number is one.
    pub(super) fn takes_as_phone(&self, text: &str) -> bool {
        let is_marked = text.starts_with('+') || self.region.is_some();
        is_marked && leading_phone(text).is_some_and(is_likely_phone)
    }
}
