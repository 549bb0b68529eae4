//! Lines that stand by themselves, from a plain list to a report with headings and prose.

mod section;
mod style;

use circlegame_core::Identifier;

use super::checksums::{self, Shape};
use super::rules::{self, Rule};
use crate::lists::error::{Cause, Flaw};
use crate::lists::form::{Form, Top};
use crate::lists::label::Label;
use crate::lists::lines::Line;
use crate::lists::phrase::{Value, values};
use crate::lists::sink::Sink;
use crate::lists::vocabulary::{Sense, Senses};
use crate::lists::words::{bare, has_hex_run, hex_len, is_hash};
use crate::lists::{Format, Skip};
use section::Last;
pub(super) use section::Section;
pub(in crate::lists) use style::Style;

pub(super) struct Report {
    style: Style,
    pub(super) section: Section,
}

impl Report {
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
            sink.trail.label_last(label);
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
        if let Some(rule) = Rule::of(text) {
            return rule.read(line, sink);
        } else if self.style.has_settings && text.contains([':', '=', '{']) {
            return sink.skip(line, Skip::OtherType);
        }
        let outer = self.section.outer(&self.style);
        let or_outer = |label| if self.section.excludes() { outer } else { label };
        let mut found = match checksums::shape(text) {
            Some(Shape::Hash(label, hex)) => vec![Value::alone(hex, or_outer(label))],
            Some(Shape::Commented(hex, rest))
                if !self.style.has_pairs
                    && rest.split(';').filter(|field| is_hash(bare(field))).count() < 2 =>
            {
                let fields = rest.split(';').map(|field| Value::alone(bare(field), outer));
                let names = fields.filter(|value| value.form.is_defanged());
                [Value::alone(hex, outer)].into_iter().chain(names).collect()
            }
            Some(Shape::Named) if outer != Label::Hash => {
                without_file_name(values(text, outer), outer)
            }
            Some(Shape::Spaced) => {
                return sink
                    .cell(line.number, &text.replace(' ', ""), or_outer(Label::Hash))
                    .map(drop);
            }
            Some(Shape::Algorithm(label)) => {
                self.section = Section::new(label);
                return Ok(());
            }
            Some(Shape::Caption) => {
                self.end_section();
                return Ok(());
            }
            Some(Shape::Section) if sink.reader.is_for_queries() => {
                return sink.reject(line, Flaw::NoEntry);
            }
            Some(Shape::Section) => return Err(Cause::Sections(line.number)),
            _ => values(text, outer),
        };
        if sink.reader.format.is_none() && has_unnamed_hashes(text, &found, outer) {
            return sink.reject(line, Flaw::SeveralHashes);
        }
        self.section.settle(text, &mut found);
        spare_mimicked(&mut found);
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
        let has_row = sink.values(line.number, &found)?;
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
            if text.ends_with(':') {
                self.end_section();
            }
            return Ok(());
        }
        self.no_entry(line, text, &found, sink)
    }

    /// A comment may be a heading, in a file that is Markdown in all but name.
    pub(super) fn comment(&mut self, text: &str, sink: &Sink<'_>) {
        let senses = Senses::of(text).in_sentence();
        let is_heading = !senses.has_unknown && !bare(text).contains(": ");
        let label = match Label::of_prose(text) {
            // In a list, comments name categories and counts. Few say that the rows are no entries.
            label if self.style.is_list => {
                let is_sure = label.takes_entries()
                    || senses.has(Sense::FileName)
                    || senses.has(Sense::Lookalike);
                if is_heading && is_sure { label } else { Label::Unknown }
            }
            label if is_heading || text.starts_with("# ") => label,
            _ => Label::Unknown,
        };
        self.section = Section::headed(label, sink.reader);
    }

    pub(super) fn title(&mut self, line: Line<'_>, sink: &mut Sink<'_>) -> Result<(), Cause> {
        self.end_section();
        sink.skip(line, Skip::Title)
    }

    /// A line with no entry is a heading, prose, or a row that should have had one.
    fn no_entry(
        &mut self,
        line: Line<'_>,
        text: &str,
        found: &[Value<'_>],
        sink: &mut Sink<'_>,
    ) -> Result<(), Cause> {
        let reader = sink.reader;
        let is_expected = |value: &&Value<'_>| {
            !matches!(
                value.label,
                Label::Other | Label::Context | Label::Lookalike | Label::Harmless
            )
        };
        let first = found.first().filter(|value| !value.is_in_prose || value.form == Form::Hex);
        let is_value = match first.map(|value| value.form) {
            Some(Form::Name { .. } | Form::Path) => {
                self.style.is_list && first.is_some_and(|value| text.len() <= value.text.len() + 2)
            }
            form => form.is_some(),
        };
        let is_labelled = first.is_some_and(|value| !is_expected(&value));
        if is_labelled
            || first.is_some_and(|value| value.form.is_file())
                && !is_value
                && !reader.is_for_queries()
        {
            return sink.skip(line, Skip::OtherType);
        } else if is_value || !self.is_title(line, text, sink) {
            // It may yet be the heading of what follows.
            if first.is_none() && line.follows_blank && !self.section.label.takes_entries() {
                self.end_section();
            }
            let label =
                if reader.format == Some(Format::Hashes) { Label::Hash } else { Label::Unknown };
            return sink.reject(line, reader.fault(text, first, label));
        }
        if is_heading(line, text, sink) {
            let label = match Label::of_prose(text) {
                // A title such as "From our blog" is about the whole list.
                Label::Context if !text.ends_with(':') && !sink.is_understood => Label::Unknown,
                label => label,
            };
            self.section = Section::headed(label, reader);
        } else if text.contains(": ")
            || self.section.has_hash() && text.contains(char::is_alphabetic)
        {
            self.section.add(Last::Other);
        }
        sink.skip(line, Skip::Title)
    }

    /// Whether a line with no value is a title or prose, and so no error. In a list it must say so
    /// by its form, or stand where titles do: above the first entry, or after a blank line. Among
    /// queries, only words that a blank line sets apart at the top stand so.
    fn is_title(&self, line: Line<'_>, text: &str, sink: &Sink<'_>) -> bool {
        let is_one_word = !text.contains(char::is_whitespace);
        if is_one_word && (hex_len(text) == text.len() || has_hex_run(text)) {
            return false;
        }
        let is_marked = text.ends_with(':')
            || !text.contains(char::is_alphanumeric)
            || text.starts_with('[') && text.ends_with(']')
            || Label::of_plain(text)
                .is_some_and(|label| label.takes_entries() || !sink.reader.is_for_queries());
        is_marked
            || match sink.reader.is_for_queries() {
                true => {
                    !is_one_word && (line.number <= self.style.title_end || self.style.is_report)
                }
                false => {
                    is_bullet(text)
                        || !self.style.is_list
                        || !sink.is_understood
                        || line.follows_blank && !is_one_word
                }
            }
    }
}

fn is_bullet(text: &str) -> bool {
    text.strip_prefix(['-', '*', '•']).is_some_and(|rest| rest.starts_with(' '))
}

fn is_heading(line: Line<'_>, text: &str, sink: &Sink<'_>) -> bool {
    let is_bullet = is_bullet(text);
    let is_field = text.split_once(": ").is_some_and(|(name, _)| Label::of_plain(name).is_some());
    let is_placed = (line.follows_blank || !sink.is_understood || text.starts_with("=="))
        && !is_bullet
        && !is_field
        && !text.ends_with(['.', ']']);
    text.contains(char::is_alphabetic)
        && (text.ends_with(':')
            || is_placed
            || !is_field && !is_bullet && Label::of_plain(text).is_some())
}

/// What follows a checksum is its file's name, unless it is labelled or defanged.
fn without_file_name(mut found: Vec<Value<'_>>, outer: Label) -> Vec<Value<'_>> {
    if !is_one_file(&found) {
        let mut rest = found.split_off(found.len().min(1));
        rest.retain(|value| {
            value.form.is_plain_entry() && (value.form != Form::Hash || value.label != outer)
        });
        found.extend(rest);
    }
    found
}

/// Whoever defangs a name leaves only the harmless ones whole, such as the one that it mimics.
fn spare_mimicked(found: &mut [Value<'_>]) {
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
        && unnamed().any(|value| value.text.len() < 64)
}
