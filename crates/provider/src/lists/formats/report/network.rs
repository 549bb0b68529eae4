//! Lines that are one URL, address, range or phone number, and which URLs of a report are entries.

use circlegame_core::Kind;

use super::ReportReader;
use super::section::Last;
use crate::lists::defang::is_defanged;
use crate::lists::error::Cause;
use crate::lists::form::{Form, is_address};
use crate::lists::formats::rules::is_local;
use crate::lists::label::Label;
use crate::lists::lines::Line;
use crate::lists::network::{
    is_likely_phone, is_one_email, is_one_url, leading_phone, range_on_line,
};
use crate::lists::phrase::Value;
use crate::lists::sink::Sink;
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
        let url = self.style.first_field(text);
        let is_host = reader.kind == Some(Kind::URL)
            && Form::of(url).is_domain()
            && !url.starts_with(['*', '.']);
        let form = match url {
            _ if is_host || is_one_url(url) => Some(Form::Url),
            _ if is_address(url) && !is_local(url) => Some(Form::Address),
            _ => is_one_email(url).then_some(Form::Email),
        };
        if let Some(form) = form {
            let mut found = [Value { text: url, form, label: outer, is_in_prose: false }];
            self.doubt_sources(&mut found, outer, sink);
            if !sink.values(line.number, &found)? {
                sink.skip(line, Skip::OtherType)?;
            }
        } else if let Some(networks) = range_on_line(text).filter(|_| !is_mentioned) {
            match is_withdrawn {
                true => sink.skip(line, Skip::Withdrawn)?,
                false => sink.networks(line.number, text, networks)?,
            }
        } else if let Some(number) = self.phone(text, sink).filter(|_| !is_mentioned) {
            match is_withdrawn {
                true => sink.skip(line, Skip::Withdrawn)?,
                false => sink.entry(line.number, Kind::PHONE, number)?,
            }
        } else {
            return Ok(false);
        }
        self.section.add(Last::Other);
        Ok(true)
    }

    /// Reports link to their sources and name their authors. So a URL or an email address that is
    /// not defanged is an entry only in a list, or under a label for such values.
    pub(super) fn doubt_sources(&self, found: &mut [Value<'_>], outer: Label, sink: &Sink<'_>) {
        if sink.reader.is_for_queries() || sink.reader.kind.is_some() {
            return;
        }
        let style = &self.style;
        let is_on_top = !sink.is_understood && style.has_source_on_top;
        for value in found.iter_mut().filter(|value| matches!(value.form, Form::Url | Form::Email))
        {
            let has_own_label = value.label != outer;
            let is_entry = match if has_own_label { value.label } else { self.section.label } {
                Label::Other | Label::Context | Label::Lookalike | Label::Harmless => continue,
                _ if is_defanged(value.text) => continue,
                Label::Network if has_own_label => !is_on_top,
                Label::Email if has_own_label => !is_on_top && !style.is_defanged,
                Label::Network | Label::Email => true,
                Label::DOMAIN | Label::Value => !style.is_defanged && (style.is_list || !is_on_top),
                _ => style.is_list && !style.is_defanged && !is_on_top || style.is_plain_links,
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
            None => {
                let (label, rest) = text.split_once(':')?;
                leading_phone(rest.trim_start()).filter(|_| Label::of(label) == Label::Phone)
            }
        }
    }
}
