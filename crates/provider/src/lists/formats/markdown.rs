//! Reports in Markdown. The parser finds the headings, tables and links, and the rest is read as
//! lines of text.

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::report::{Section, Style};
use super::text::Text;
use crate::lists::columns::Columns;
use crate::lists::error::Cause;
use crate::lists::judge::plain_entries;
use crate::lists::label::Label;
use crate::lists::lines::{Line, MAX_LINE_LEN};
use crate::lists::payload::Payload;
use crate::lists::phrase::values;
use crate::lists::sink::Sink;
use crate::lists::words::{bare, trim};
use crate::lists::{Outcome, Skip};

/// The rows of a table that tell what its columns hold.
const SAMPLE_ROWS: usize = 200;

/// Whether a text has syntax that plain lists do not. Their comments look like headings.
pub(in crate::lists) fn fits(start: &str) -> bool {
    start.split(['\n', '\r']).map(trim).filter(|line| !line.starts_with(['#', '!'])).any(|line| {
        let is_rule =
            line.contains('|') && line.contains("--") && line.chars().all(|c| "|-: \t".contains(c));
        let is_linked = (line.contains("](http") || line.contains("~~") && line.ends_with("~~"))
            && !line.contains([',', ';', '"', '\t']);
        is_rule || line.starts_with("```") || is_linked && line.starts_with(['-', '*', '[', '~'])
    })
}

pub(in crate::lists) fn read(source: &str, style: Style, sink: &mut Sink<'_>) -> Result<(), Cause> {
    let mut document = Document {
        text: Text::new(style.of_markdown(), None),
        line: String::new(),
        number: 1,
        follows_blank: false,
        span_start: 0,
        linked_host: String::new(),
        excluding: None,
        rows: Vec::new(),
        is_in_code: false,
    };
    let mut counted = 0;
    let mut number = 1;
    for (event, range) in
        Parser::new_ext(source, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
            .into_offset_iter()
    {
        if range.start > counted {
            number +=
                memchr::memchr_iter(b'\n', &source.as_bytes()[counted..range.start]).count() as u64;
            counted = range.start;
        }
        if document.line.is_empty() {
            document.number = number;
        } else if document.line.len() > MAX_LINE_LEN {
            return Err(Cause::LongLine(document.number));
        }
        document.event(event, sink)?;
    }
    Ok(())
}

struct Document {
    text: Text,
    /// The line or the cell so far, and where it starts.
    line: String,
    number: u64,
    follows_blank: bool,
    /// Where in the line the open link or deletion starts.
    span_start: usize,
    linked_host: String,
    /// A heading that keeps out all that is below it, even under lesser headings.
    excluding: Option<(HeadingLevel, Section)>,
    /// The open table, with each row's line.
    rows: Vec<(u64, Vec<String>)>,
    is_in_code: bool,
}

impl Document {
    fn event(&mut self, event: Event<'_>, sink: &mut Sink<'_>) -> Result<(), Cause> {
        match event {
            Event::Text(text) | Event::Code(text) => self.push(&text, sink)?,
            Event::Html(html) | Event::InlineHtml(html)
                if !html.trim_start().starts_with("<!--") =>
            {
                self.push(&without_tags(&html), sink)?
            }
            Event::SoftBreak | Event::HardBreak => self.end_line(sink)?,
            Event::Start(Tag::Strikethrough) => self.span_start = self.line.len(),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                self.span_start = self.line.len();
                self.linked_host = dest_url.split('/').nth(2).unwrap_or_default().to_lowercase();
            }
            // A link's text may be a hash, or a name that it looks up elsewhere.
            Event::End(TagEnd::Link | TagEnd::Image)
                if self.names_its_target() && !self.is_in_payload(sink) =>
            {
                self.line.truncate(self.line.len() - self.span().len());
                self.line.push_str("hyperlink");
            }
            Event::End(TagEnd::Strikethrough) => {
                sink.put(self.number, self.span().as_bytes(), Outcome::Skipped(Skip::Withdrawn))?;
                self.line.truncate(self.line.len() - self.span().len());
            }
            Event::End(TagEnd::Heading(level)) => self.heading(level, sink)?,
            Event::Start(Tag::TableHead | Tag::TableRow) => {
                self.rows.push((self.number, Vec::new()))
            }
            Event::End(TagEnd::TableCell) => self
                .rows
                .last_mut()
                .expect("a cell is in a row")
                .1
                .push(std::mem::take(&mut self.line)),
            Event::End(TagEnd::Table) => self.table(sink)?,
            Event::Start(Tag::Item | Tag::List(_)) | Event::End(TagEnd::Item) => {
                self.end_line(sink)?
            }
            Event::Start(
                tag @ (Tag::Paragraph
                | Tag::CodeBlock(_)
                | Tag::HtmlBlock
                | Tag::Heading { .. }
                | Tag::Table(_)),
            ) => {
                self.end_line(sink)?;
                self.is_in_code = matches!(tag, Tag::CodeBlock(_));
                self.follows_blank = true;
            }
            Event::End(TagEnd::Paragraph | TagEnd::CodeBlock | TagEnd::HtmlBlock) => {
                self.end_line(sink)?;
                self.text.end_table()?;
                self.is_in_code = false;
            }
            _ => (),
        }
        Ok(())
    }

    fn span(&self) -> &str {
        self.line.get(self.span_start..).unwrap_or_default()
    }

    /// Whether the open cell is one that gives its row's entries their value.
    fn is_in_payload(&self, sink: &Sink<'_>) -> bool {
        let [(_, header), .., (_, row)] = &self.rows[..] else { return false };
        sink.reader.payload_column(&cells(header)) == Some(row.len())
    }

    /// Whether the open link's text is a bare name, other than one that stands in a table and is
    /// looked up at another site.
    fn names_its_target(&self) -> bool {
        let text = self.span();
        let is_looked_up = !self.rows.is_empty()
            && !self.linked_host.is_empty()
            && !self.linked_host.ends_with(&text.to_lowercase());
        !is_looked_up && !text.contains("://") && plain_entries(text, Label::Unknown).is_empty()
    }

    fn push(&mut self, text: &str, sink: &mut Sink<'_>) -> Result<(), Cause> {
        for piece in text.split_inclusive('\n') {
            self.line.push_str(piece.trim_end_matches('\n'));
            if piece.ends_with('\n') && self.rows.is_empty() {
                self.follows_blank |= trim(&self.line).is_empty();
                self.end_line(sink)?;
                self.number += 1;
            }
        }
        Ok(())
    }

    fn end_line(&mut self, sink: &mut Sink<'_>) -> Result<(), Cause> {
        let text = std::mem::take(&mut self.line);
        if trim(&text).is_empty() {
            return Ok(());
        }
        let line = Line {
            number: self.number,
            bytes: text.as_bytes(),
            follows_blank: std::mem::take(&mut self.follows_blank),
        };
        if text.len() > MAX_LINE_LEN {
            return Err(Cause::LongLine(self.number));
        }
        let section = self.text.report.section;
        self.text.line(line, sink)?;
        // A line with no known word does not end a heading, unless that heading excludes values.
        let now = self.text.report.section.label;
        let is_kept =
            now == Label::Unknown && section.label.takes_entries() && !text.ends_with(':')
                || (section.label, now) == (Label::Lookalike, Label::Unclear);
        if section.is_marked && is_kept && !self.is_in_code {
            self.text.report.section = section;
        }
        Ok(())
    }

    fn heading(&mut self, level: HeadingLevel, sink: &mut Sink<'_>) -> Result<(), Cause> {
        self.text.end_table()?;
        let label = Label::of_prose(
            self.line
                .split_once(": ")
                .filter(|(name, _)| Label::of_plain(name) == Some(Label::Other))
                .map_or(&self.line, |(_, value)| value),
        );
        // In Markdown, `---` below a list turns the list's last entries into a heading.
        if values(&self.line, Label::Unknown).iter().any(|value| {
            value.form.is_plain_entry() || value.form.is_domain() && !value.is_in_prose
        }) {
            self.end_line(sink)?;
        } else {
            sink.put(
                self.number,
                std::mem::take(&mut self.line).as_bytes(),
                Outcome::Skipped(Skip::Title),
            )?;
        }
        let is_title = level == HeadingLevel::H1 && !sink.is_understood && label == Label::Context;
        let mut section =
            Section::headed(if is_title { Label::Unknown } else { label }, sink.reader);
        section.is_marked = true;
        self.excluding.take_if(|(above, _)| *above >= level);
        match self.excluding {
            Some((_, outer)) if label == Label::Unknown || label.is_hash() => section = outer,
            None if section.excludes() && level > HeadingLevel::H1 => {
                self.excluding = Some((level, section))
            }
            _ => (),
        }
        self.text.report.section = section;
        Ok(())
    }

    fn table(&mut self, sink: &mut Sink<'_>) -> Result<(), Cause> {
        let rows = std::mem::take(&mut self.rows);
        let Some(((_, header), body)) = rows.split_first() else { return Ok(()) };
        let names = cells(header);
        let sample: Vec<_> = body.iter().take(SAMPLE_ROWS).map(|(_, row)| cells(row)).collect();
        let mut columns = Columns::plan(sink.reader, &names, &sample, &[], &mut sink.labels);
        columns.read_notes();
        let has_header = !names
            .iter()
            .any(|name| values(name, Label::Unknown).iter().any(|value| value.form.is_indicator()));
        let is_named = names
            .iter()
            .any(|name| matches!(Label::of(name), Label::Lookalike | Label::Other | Label::File));
        let section = self.text.report.section;
        let is_overruled = section.excludes()
            || matches!(section.label, Label::Other | Label::Context)
                && names.iter().all(|name| !Label::of(name).is_hash());
        let has_columns = has_header && (is_named || !columns.is_empty()) && !is_overruled;
        let payload_column = sink.reader.payload_column(&names).filter(|at| *at < names.len());
        match payload_column {
            Some(index) => columns.leave_out(index),
            None if has_header && sink.reader.wants_payload() => sink.offer_columns(names),
            None => (),
        }
        for (number, row) in &rows[usize::from(has_header)..] {
            let cell = payload_column.and_then(|index| row.get(index));
            let payload = cell.map_or(Payload::Missing, |cell| sink.reader.payload(cell));
            sink.with_payload(payload, |sink| {
                if has_columns {
                    return columns.read(&cells(row), |_| *number, sink).map(drop);
                }
                let others = (0..row.len()).filter(|index| Some(*index) != payload_column);
                self.line = others.map(|index| &*row[index]).collect::<Vec<_>>().join(" | ");
                self.number = *number;
                self.end_line(sink)
            })?;
        }
        Ok(())
    }
}

fn cells(row: &[String]) -> Vec<&str> {
    row.iter().map(|cell| bare(cell)).collect()
}

/// Each tag becomes a gap.
fn without_tags(html: &str) -> String {
    let mut pieces = html.split('<');
    let first = pieces.next().unwrap_or_default();
    pieces.fold(first.into(), |text: String, piece| {
        text + "  " + piece.split_once('>').map_or(piece, |(_, after)| after)
    })
}
