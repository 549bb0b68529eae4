//! Lines that are one URL, address, range or phone number, and which URLs of a report are entries.

use circlegame_core::Kind;
use circlegame_core::defang::is_defanged;

use super::ReportReader;
use super::section::Last;
use crate::lists::error::Cause;
use crate::lists::form::{Form, is_address};
use crate::lists::formats::rules::Rule;
use crate::lists::label::Label;
use crate::lists::lines::Line;
use crate::lists::network::{
    is_likely_phone, is_one_email, is_one_url, is_private, leading_phone, likely_phone,
    range_on_line,
};
use crate::lists::phrase::{Value, values};
use crate::lists::sink::Sink;
use crate::lists::words::bare;
use crate::lists::{Format, Skip};

impl ReportReader {
    /// Reads a line that words cannot be split from, and says whether it was one.
    pub(super) fn whole_line(
        &mut self,
        line: Line<'_>,
        text: &str,
        sink: &mut Sink<'_>,
    ) -> Result<bool, Cause> {
        let reader = sink.reader;
        if matches!(reader.format, Some(Format::Hashes | Format::Domains)) {
            return Ok(false);
        }
        let outer = self.section.outer(&self.style);
        let is_withdrawn = outer == Label::Harmless && !reader.takes_harmless();
        let is_mentioned = matches!(outer, Label::Other | Label::Context | Label::Lookalike);
        let quoted = quoted_field(&line.text());
        let (url, other) =
            quoted.as_deref().map_or_else(|| self.style.links.readings(text), |url| (url, None));
        let is_host = reader.kind == Some(Kind::URL)
            && Form::of(url).is_domain()
            && !url.starts_with(['*', '.']);
        // Further fields may be entries too.
        let rest = text.get(other.unwrap_or(url).len()..).unwrap_or_default();
        let has_more = || values(rest, Label::Value).iter().any(|value| value.form.is_indicator());
        let is_url = (is_host || is_one_url(url)) && (rest.contains(" #") || !has_more());
        let whole = |text, form| Value { text, form, label: outer, is_in_prose: false };
        let mut found = if is_url {
            let readings = [Some(url), other.filter(|_| !reader.is_for_queries())];
            readings.into_iter().flatten().map(|url| whole(url, Form::Url)).collect()
        } else if is_address(text) {
            vec![whole(text, Form::Address)]
        } else {
            Vec::from_iter(is_one_email(text).then(|| whole(text, Form::Email)))
        };
        if !found.is_empty() {
            self.doubt_sources(&mut found, outer, sink);
            if !sink.values(line.number, &found)? {
                sink.skip(line, Skip::OtherType)?;
            }
        } else if self.style.is_names
            && text.split_once([' ', '\t']).is_some_and(|(address, _)| is_private(address))
        {
            // A hosts file names the machines of its own network too.
            sink.skip(line, Skip::OtherType)?;
        } else if let Some(networks) = range_on_line(text).filter(|_| !is_mentioned) {
            match is_withdrawn {
                true => sink.skip(line, Skip::Withdrawn)?,
                false => sink.networks(line.number, text, networks)?,
            }
        } else if let Some(number) = self.phone(text, sink).filter(|_| !is_mentioned) {
            if is_withdrawn {
                return sink.skip(line, Skip::Withdrawn).map(|()| true);
            }
            let others = text
                .split([',', ';', '|', '\t', '/'])
                .skip(1)
                .map(bare)
                .filter(|field| field.starts_with('+'));
            let mut numbers = [number]
                .into_iter()
                .chain(others.filter_map(leading_phone).filter(|other| *other != number));
            numbers.try_for_each(|number| sink.entry(line.number, Kind::PHONE, number))?;
        } else {
            return Ok(false);
        }
        self.section.add(Last::Other);
        Ok(true)
    }

    /// A list of addresses with their names looks like a hosts file, whose address is no entry.
    pub(super) fn address_of_hosts(
        &self,
        line: Line<'_>,
        rule: &Rule<'_>,
        sink: &mut Sink<'_>,
    ) -> Result<(), Cause> {
        let (Rule::Hosts(address, _), reader) = (rule, sink.reader) else { return Ok(()) };
        let is_wanted = match reader.kind {
            _ if reader.format == Some(Format::Domains)
                || is_private(address)
                || *address == "0" =>
            {
                false
            }
            Some(kind) => kind == Kind::IP,
            None if reader.is_for_queries() => reader.holds(Kind::IP),
            None => self.style.links.has_varied_addresses,
        };
        if is_wanted {
            sink.value(line.number, Value::alone(address, self.section.label)).map(drop)
        } else {
            Ok(())
        }
    }

    /// Reports link to their sources and name their authors. So a URL or an email address that is
    /// not defanged is an entry only in a list, or under a label for such values.
    pub(super) fn doubt_sources(&self, found: &mut [Value<'_>], outer: Label, sink: &Sink<'_>) {
        if sink.reader.takes_harmless() || sink.reader.kind.is_some() {
            return;
        }
        let style = &self.style;
        let is_on_top = !sink.is_understood && style.links.has_source_on_top;
        if let [first, later @ ..] = found
            && style.links.has_source_column
            && first.form != Form::Hash
        {
            let is_source = |value: &&mut Value<'_>| {
                value.form == Form::Url
                    && first.form != Form::Url
                    && !value.text.contains(first.text)
            };
            later.iter_mut().filter(is_source).for_each(|value| value.label = Label::Context);
        }
        for value in found.iter_mut().filter(|value| matches!(value.form, Form::Url | Form::Email))
        {
            let has_own_label = value.label != outer;
            let is_entry = match if has_own_label { value.label } else { self.section.label } {
                Label::Other | Label::Context | Label::Lookalike | Label::Harmless => continue,
                _ if is_defanged(value.text) => continue,
                Label::Network if has_own_label => !is_on_top,
                Label::Email if has_own_label => !is_on_top && !style.links.are_defanged,
                Label::Network | Label::Email => true,
                Label::DOMAIN | Label::Value => {
                    !style.links.are_defanged && (style.is_list || !is_on_top)
                }
                _ => {
                    style.is_list && !style.links.are_defanged && !is_on_top
                        || style.links.are_plain
                }
            };
            if !is_entry {
                value.label = Label::Unclear;
            }
        }
    }

    fn phone<'a>(&self, text: &'a str, sink: &Sink<'_>) -> Option<&'a str> {
        let is_expected = self.style.is_phones || self.section.label == Label::Phone;
        match leading_phone(text) {
            Some(number) if sink.reader.kind == Some(Kind::PHONE) => Some(number),
            Some(number) => {
                let is_marked = number.contains('+') || number.starts_with("tel:");
                let is_asked = sink.reader.holds(Kind::PHONE) && sink.reader.region.is_some();
                Some(number)
                    .filter(|_| is_likely_phone(number) && (is_expected || is_marked || is_asked))
            }
            None if sink.reader.kind == Some(Kind::PHONE)
                && sink.reader.parse(Kind::PHONE, text.as_bytes()).is_ok() =>
            {
                Some(text)
            }
            None if text.contains('+')
                && !text.contains(':')
                && !values(text, Label::Value).iter().any(|value| value.form.is_indicator()) =>
            {
                text.split([',', ';', '|', '\t'])
                    .map(bare)
                    .filter(|field| field.starts_with('+'))
                    .find_map(likely_phone)
            }
            None => {
                let (label, rest) = text.split_once(':')?;
                leading_phone(rest.trim_start()).filter(|_| Label::of(label) == Label::Phone)
            }
        }
    }
}

/// The first field of a line, if it is in quotes as CSV has them.
fn quoted_field(line: &str) -> Option<String> {
    let mut pieces = line.trim().strip_prefix('"')?.split("\"\"");
    let mut field = String::new();
    loop {
        let piece = pieces.next()?;
        match piece.split_once('"') {
            Some((last, _)) => return Some(field + last),
            None => field = field + piece + "\"",
        }
    }
}
