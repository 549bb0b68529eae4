//! Lines with no entry: comments, headings, prose, and rows that should have had one.

use super::ReportReader;
use super::section::{Last, Section};
use crate::lists::error::Cause;
use crate::lists::form::Form;
use crate::lists::label::Label;
use crate::lists::lines::Line;
use crate::lists::phrase::Value;
use crate::lists::sink::Sink;
use crate::lists::vocabulary::{Sense, Senses};
use crate::lists::words::{bare, has_hex_run, hex_len};
use crate::lists::{Format, Skip};

impl ReportReader {
    /// A comment may be a heading, in a file that is Markdown in all but name.
    pub(in crate::lists::formats) fn comment(&mut self, text: &str, sink: &Sink<'_>) {
        let senses = Senses::of(text).in_sentence();
        let is_heading = !senses.has_unknown && !bare(text).contains(": ");
        let label = match Label::of_prose(text) {
            // In a list, comments name categories and counts. Few say that the rows are no entries.
            label if self.style.is_list => {
                let is_sure = label.takes_entries()
                    || label.is_contact()
                    || senses.has(Sense::FileName)
                    || senses.has(Sense::Lookalike);
                if is_heading && is_sure { label } else { Label::Unknown }
            }
            label if is_heading || text.starts_with("# ") => label,
            _ => Label::Unknown,
        };
        self.section = Section::headed(label, sink.reader);
    }

    /// A line with no entry is a heading, prose, or a row that should have had one.
    pub(super) fn no_entry(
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
            // After a blank line this may be a heading that we do not know, so the old one ends.
            if first.is_none() && line.follows_blank {
                self.end_section();
            }
            let label =
                if reader.format == Some(Format::Hashes) { Label::Hash } else { Label::Unknown };
            return sink.reject(line, reader.fault(text, first, label));
        }
        let is_name = first.is_some_and(|value| value.text.len() == text.len());
        if !is_name && is_heading(line, text, sink) {
            let is_on_top = !text.ends_with(':') && !sink.is_understood;
            let label = match Label::of_prose(text) {
                // A title such as "From our blog" or "Export ID 5" is about the whole list.
                Label::Context if is_on_top => Label::Unknown,
                Label::Other | Label::File
                    if is_on_top
                        && Label::of_plain(text).is_none()
                        && self.style.is_list
                        && !Senses::of(text).has(Sense::FileName) =>
                {
                    Label::Unknown
                }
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
        let is_hex = hex_len(text) == text.len() && !text.eq_ignore_ascii_case("c2");
        if is_one_word && (is_hex || has_hex_run(text)) {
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
