//! Lines that stand by themselves, from a plain list to a report with headings and prose.

mod links;
mod network;
mod prose;
mod section;
mod style;

use circlegame_core::Identifier;

use super::checksums::{self, ChecksumLine};
use super::rules::{self, Rule};
use crate::lists::Skip;
use crate::lists::error::{Cause, Flaw};
use crate::lists::form::{Form, Top, is_top};
use crate::lists::judge::may_hold_entry;
use crate::lists::label::Label;
use crate::lists::lines::Line;
use crate::lists::network::has_scheme;
use crate::lists::payload::Payload;
use crate::lists::phrase::{Value, values};
use crate::lists::sink::Sink;
use crate::lists::words::{bare, fold, is_among, is_hash};
use section::Last;
pub(super) use section::Section;
pub(in crate::lists) use style::Style;

pub(super) struct ReportReader {
    style: Style,
    pub(super) section: Section,
}

impl ReportReader {
    pub(super) fn new(style: Style) -> Self {
        Self { style, section: Section::default() }
    }

    pub(super) fn end_section(&mut self) {
        self.section = Section::default();
    }

    /// A line that is one hash.
    pub(super) fn hash(
        &mut self,
        line: Line<'_>,
        identifier: Identifier,
        sink: &mut Sink<'_>,
    ) -> Result<(), Cause> {
        let label = self.section.label;
        if matches!(label, Label::Unknown | Label::Hash | Label::File)
            || label == Label::Kind(identifier.kind())
        {
            sink.put(line.number, line.bytes, Ok(identifier))?;
            sink.truncation.label_last(label);
            self.section.add(Last::Hash(line.bytes.len()));
            return Ok(());
        }
        self.line(line, &line.text(), sink)
    }

    pub(super) fn line(
        &mut self,
        line: Line<'_>,
        text: &str,
        sink: &mut Sink<'_>,
    ) -> Result<(), Cause> {
        let text = bare(text);
        if line.follows_blank {
            self.section.end_block();
        }
        if let Some(rule) = Rule::of(text).filter(|_| !has_scheme(text)) {
            self.address_of_hosts(line, &rule, sink)?;
            return rule.read(line, sink);
        } else if self.style.has_settings && text.contains([':', '=', '{']) {
            return sink.skip(line, Skip::OtherType);
        } else if self.whole_line(line, text, sink)? {
            return Ok(());
        } else if self.style.is_names && text.strip_prefix("*.").is_some_and(is_top) {
            return sink.name(line.number, text);
        }
        let outer = self.section.outer(&self.style);
        let or_outer = |label| if self.section.excludes() { outer } else { label };
        let mut found = match checksums::shape(text) {
            Some(ChecksumLine::Named(..) | ChecksumLine::Commented(..)) | None
                if self.style.has_name_column =>
            {
                with_names(values(text, outer))
            }
            Some(ChecksumLine::Hash(label, hex)) => vec![Value::alone(hex, or_outer(label))],
            Some(ChecksumLine::Commented(hex, rest))
                if !self.style.has_pairs
                    && rest.split(';').filter(|field| is_hash(bare(field))).count() < 2 =>
            {
                let fields = rest.split(';').map(|field| Value::alone(bare(field), outer));
                let names = fields.filter(|value| value.form.is_defanged());
                [Value::alone(hex, outer)].into_iter().chain(names).collect()
            }
            Some(ChecksumLine::Named(hex, name)) if !may_hold_entry(name) => {
                vec![Value::alone(hex, outer)]
            }
            Some(ChecksumLine::Named(..)) if outer != Label::Hash => {
                without_file_name(values(text, outer), outer)
            }
            Some(ChecksumLine::Spaced) => {
                return sink
                    .cell(line.number, &text.replace(' ', ""), or_outer(Label::Hash))
                    .map(drop);
            }
            Some(ChecksumLine::Algorithm(label)) => {
                self.section = Section::new(label);
                return Ok(());
            }
            Some(ChecksumLine::Caption) => {
                self.end_section();
                return Ok(());
            }
            Some(ChecksumLine::Section) if sink.reader.is_for_queries() => {
                return sink.reject(line, Flaw::NoEntry);
            }
            Some(ChecksumLine::Section) => return Err(Cause::Sections(line.number)),
            _ => values(text, outer),
        };
        if sink.reader.format.is_none() && has_unnamed_hashes(text, &found, outer) {
            return sink.reject(line, Flaw::SeveralHashes);
        }
        self.section.settle(text, &mut found);
        leave_out_bare_names(&mut found);
        self.doubt_sources(&mut found, outer, sink);
        // An AsciiDoc heading names a threat, as in `== Trojan.Agent.Win`.
        if text.starts_with("==") {
            found.iter_mut().for_each(|value| value.is_in_prose = true);
        }
        // Among queries, a name that stands alone is asked about however unusual it is.
        if let [only] = &mut found[..]
            && sink.reader.is_for_queries()
            && only.text.len() + 1 >= text.len()
            && matches!(only.form, Form::Name { .. })
        {
            only.label = Label::DOMAIN;
        }
        if !sink.reader.is_for_queries() && rules::is_local(text) {
            return Ok(());
        }
        let has_row = match self.name_as_payload(line, &mut found, sink) {
            Some(name) => sink.with_payload(name, |sink| sink.values(line.number, &found))?,
            None => sink.values(line.number, &found)?,
        };
        match found.iter().find(|value| !value.is_in_prose || value.form == Form::Hash) {
            Some(value)
                if has_row
                    || value.form != (Form::Name { top: Top::Unknown, is_defanged: false })
                    || value.text.len() == text.len() =>
            {
                self.section.add(Last::of(value, has_row));
            }
            _ => (),
        }
        if has_row {
            if text.ends_with(':') && !text.ends_with("::") {
                self.end_section();
            }
            return Ok(());
        }
        self.no_entry(line, text, &found, sink)
    }

    /// The name beside a line's hash, if `--value` asks for it. No entry is then taken from it.
    fn name_as_payload(
        &self,
        line: Line<'_>,
        found: &mut Vec<Value<'_>>,
        sink: &mut Sink<'_>,
    ) -> Option<Payload> {
        let wanted = sink.reader.value_column.as_ref()?;
        let text = line.text();
        let is_row_of_hashes = self.style.has_pairs || is_one_file(found) || is_run(found);
        let name = checksums::name_field(&text).filter(|_| !is_row_of_hashes)?;
        if !is_among(&fold(wanted), name.keys) {
            sink.offer_columns(["name"]);
            return None;
        }
        found.truncate(1);
        Some(sink.reader.payload(name.text))
    }

    pub(super) fn title(&mut self, line: Line<'_>, sink: &mut Sink<'_>) -> Result<(), Cause> {
        self.end_section();
        sink.skip(line, Skip::Title)
    }
}

/// What follows a checksum is its file's name, unless it is labelled or defanged.
fn without_file_name(mut found: Vec<Value<'_>>, outer: Label) -> Vec<Value<'_>> {
    if !is_one_file(&found) && !is_run(&found) {
        let mut rest = found.split_off(found.len().min(1));
        rest.retain(|value| {
            value.form.is_plain_entry() && (value.form != Form::Hash || value.label != outer)
        });
        found.extend(rest);
    }
    found
}

/// In a table with no header, a name beside a hash is an entry too.
fn with_names(mut found: Vec<Value<'_>>) -> Vec<Value<'_>> {
    if found.iter().any(|value| value.form == Form::Hash) {
        for value in found.iter_mut().filter(|value| value.form.is_domain()) {
            value.is_in_prose = false;
            if value.label.is_hash() || value.label == Label::Unknown {
                value.label = Label::Network;
            }
        }
    }
    found
}

/// Beside a defanged name, a bare one is harmless, as in `paypa1[.]com mimics paypal.com`.
fn leave_out_bare_names(found: &mut [Value<'_>]) {
    if found.iter().any(|value| value.form.is_defanged()) {
        let whole = found
            .iter_mut()
            .filter(|value| matches!(value.form, Form::Name { is_defanged: false, .. }));
        whole.for_each(|value| value.label = Label::Context);
    }
}

/// One of each length can only be the three hashes of one file.
fn is_one_file(found: &[Value<'_>]) -> bool {
    let mut lens: Vec<_> = found
        .iter()
        .filter(|value| value.form == Form::Hash)
        .map(|value| value.text.len())
        .collect();
    lens.sort_unstable();
    lens == [32, 40, 64]
}

/// Whether a line is only a run of hashes of one length.
fn is_run(found: &[Value<'_>]) -> bool {
    found.len() > 2
        && found
            .iter()
            .all(|value| value.form == Form::Hash && value.text.len() == found[0].text.len())
}

/// In a table with no header, the second hash may be an imphash or a certificate's.
fn has_unnamed_hashes(text: &str, found: &[Value<'_>], outer: Label) -> bool {
    let unnamed = || found.iter().filter(|value| value.form == Form::Hash && value.label == outer);
    let is_row = || {
        let fields = text.split([',', ';', '|', '\t']);
        fields.filter(|field| is_hash(bare(field))).count() > 1
    };
    unnamed().count() > 1
        && !outer.is_hash()
        && is_row()
        && !is_one_file(found)
        && !is_run(found)
        && unnamed().any(|value| value.text.len() < 64)
}
