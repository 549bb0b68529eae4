//! YAML. Every scalar stays the text that it is, so a hash of digits alone is no number.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScalarStyle};

use super::tree::TreeReader;
use crate::lists::error::Cause;
use crate::lists::lines::Line;
use crate::lists::payload::capped;
use crate::lists::sink::Sink;
use crate::lists::words::is_among;

/// Whether the rows are keys and items, and some are nested. A flat list reads as a report does.
pub(in crate::lists) fn fits(rows: &[Line<'_>]) -> bool {
    let texts: Vec<_> = rows.iter().map(Line::text).collect();
    let is_nested = |text: &str| text.starts_with([' ', '-']) && has_key(text);
    let is_inner = |text: &str| text.starts_with(' ');
    texts.first().is_some_and(|first| may_start(first) && !is_inner(first))
        && texts.iter().all(|text| may_start(text) || is_inner(text))
        && texts.iter().any(|text| {
            is_nested(text) && (is_inner(text) || !texts[0].ends_with(':')) || text.contains(": [")
        })
}

pub(in crate::lists) fn may_start(line: &str) -> bool {
    let line = line.trim();
    line.starts_with("- ")
        || line == "-"
        || line == "---"
        || line.starts_with("%YAML")
        || has_key(line)
}

fn has_key(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '-']).trim_end();
    let key = line.split_once(": ").map(|(key, _)| key).or(line.strip_suffix(':'));
    key.is_some_and(|key| !key.is_empty() && !key.contains(char::is_whitespace))
}

pub(in crate::lists) fn is_valid(text: &str) -> bool {
    Parser::new_from_str(text).all(|event| event.is_ok())
}

pub(in crate::lists) fn read(text: &str, sink: &mut Sink<'_>) -> Result<(), Cause> {
    let keeps_anchors = sink.reader.value_column.is_some();
    let mut anchors = HashMap::new();
    let mut tree = TreeReader::new(sink);
    for event in Parser::new_from_str(text) {
        // The parser's own words may quote the list.
        let (event, span) = event
            .map_err(|error| Cause::Syntax("YAML", format!("line {}", error.marker().line())))?;
        let line = span.start.line() as u64;
        match event {
            Event::Scalar(text, ScalarStyle::Plain, ..)
                if tree.awaits_payload() && is_among(&text, "~ null") =>
            {
                tree.text(line, "")?
            }
            Event::Scalar(text, _, anchor, _) => {
                tree.text(line, &text)?;
                if keeps_anchors && anchor > 0 {
                    anchors.insert(anchor, capped(text.trim()).to_owned());
                }
            }
            Event::Alias(anchor) if tree.awaits_payload() => {
                tree.text(line, anchors.get(&anchor).map_or("", |text| text))?
            }
            // An alias repeats a value that was already read at its anchor.
            Event::Alias(_) => tree.text(line, "")?,
            Event::SequenceStart(..) => tree.open_list(line)?,
            Event::MappingStart(..) => tree.open_map(line)?,
            Event::SequenceEnd | Event::MappingEnd => tree.close()?,
            _ => (),
        }
    }
    Ok(())
}
