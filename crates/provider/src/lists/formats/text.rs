//! Text that is read line by line. Any line may be a row of a table, or stand by itself.

use super::report::{ReportReader, Style};
use super::table::{NumberedColumn, Table};
use crate::lists::Format;
use crate::lists::error::Cause;
use crate::lists::lines::{Line, LineReader};
use crate::lists::sink::Sink;
use crate::lists::words::{bare, comment, fold, is_among};

pub(in crate::lists) fn read(
    lines: &mut LineReader<'_>,
    style: Style,
    table: Option<Table>,
    sink: &mut Sink<'_>,
) -> Result<(), Cause> {
    let reader = sink.reader;
    let mut text = Text::new(style, table);
    if text.table.is_none() && reader.value_column.is_some() {
        text.numbered = NumberedColumn::find(reader, &lines.head());
    }
    // The usual line, at the least cost.
    let plain = |line: &[u8]| {
        let hex = str::from_utf8(line).ok().filter(|_| matches!(line.len(), 32 | 40 | 64))?;
        reader.hash(hex).ok()
    };
    lines.for_each_prepared(plain, |line, plain| match plain {
        Some(identifier) if text.table.is_none() && reader.format != Some(Format::Domains) => {
            text.report.hash(line, identifier, sink)
        }
        _ => text.line(line, sink),
    })?;
    text.end_table()?;
    let is_guess = reader.format.is_none() && !reader.is_for_queries();
    if text.awaits_footer && is_guess { Err(Cause::NoFooter) } else { Ok(()) }
}

pub(super) struct Text {
    pub(super) report: ReportReader,
    table: Option<Table>,
    numbered: Option<NumberedColumn>,
    /// Whether a comment has named MalwareBazaar, whose text exports end with their count.
    is_bazaar: bool,
    awaits_footer: bool,
}

impl Text {
    pub(super) fn new(style: Style, table: Option<Table>) -> Self {
        Self {
            report: ReportReader::new(style),
            table,
            numbered: None,
            is_bazaar: false,
            awaits_footer: false,
        }
    }

    pub(super) fn line(&mut self, line: Line<'_>, sink: &mut Sink<'_>) -> Result<(), Cause> {
        if !sink.is_text(line)? {
            return Ok(());
        } else if let Some(table) = &mut self.table
            && table.take(line, sink)?
        {
            self.report.end_section();
            return Ok(());
        }
        let text = line.text();
        if bare(&text).is_empty() {
            Ok(())
        } else if let Some(comment) = comment(&text) {
            let words = fold(comment);
            self.is_bazaar |= words.starts_with("malwarebazaar");
            self.awaits_footer |= self.is_bazaar && is_among(&words, "md5hash sha1hash sha256hash");
            self.awaits_footer &= !sink.check_footer(line.number, comment)?;
            self.report.comment(comment, sink);
            Ok(())
        } else if let Some(table) = Table::starting_at(line, sink)
            .filter(|_| self.table.as_ref().is_none_or(|table| table.has_started(line)))
        {
            self.table = Some(table?);
            self.report.title(line, sink)
        } else if let Some(column) = self.numbered {
            let (payload, rest) = column.split(sink.reader, line);
            let line = Line { bytes: rest.as_deref().unwrap_or(line.bytes), ..line };
            sink.with_payload(payload, |sink| self.report.line(line, &line.text(), sink))
        } else {
            self.report.line(line, &text, sink)
        }
    }

    pub(super) fn end_table(&mut self) -> Result<(), Cause> {
        self.table.take().map_or(Ok(()), Table::finish)
    }
}
