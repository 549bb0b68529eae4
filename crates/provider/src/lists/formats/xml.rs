//! The XML of OpenIOC, STIX 1, MISP and PhishTank. An element with only text is that text, and any other is a
//! record of its attributes and children.

use quick_xml::Reader;
use quick_xml::escape::{resolve_predefined_entity, unescape};
use quick_xml::events::{BytesStart, Event};

use super::tree::TreeReader;
use crate::lists::error::Cause;
use crate::lists::sink::Sink;
use crate::lists::words::is_among;

/// Any other XML is more likely a server's error than a list.
const ROOTS: &str = "ioc openioc stix_package observables response event output";

pub(in crate::lists) fn fits(start: &str) -> bool {
    if !start.starts_with('<') {
        return false;
    }
    let mut reader = Reader::from_str(start);
    let root = std::iter::from_fn(|| reader.read_event().ok().filter(|event| *event != Event::Eof))
        .find_map(|event| match event {
            Event::Start(root) => Some(is_among(root.local_name().into_inner(), ROOTS)),
            _ => None,
        });
    root == Some(true)
}

pub(in crate::lists) fn read(source: &str, sink: &mut Sink<'_>) -> Result<(), Cause> {
    let mut reader = Reader::from_str(source);
    reader.config_mut().expand_empty_elements = true;
    let mut tree = TreeReader::new(sink);
    let mut counted = 0;
    let mut line = 1;
    let mut depth = 0_usize;
    // The innermost element, until it shows whether it has children.
    let mut leaf = None;
    let mut text = String::new();
    tree.open_map(line)?;
    loop {
        let event = reader.read_event();
        let at = (reader.buffer_position() as usize).clamp(counted, source.len());
        line += memchr::memchr_iter(b'\n', &source.as_bytes()[counted..at]).count() as u64;
        counted = at;
        // The parser's own words may quote the list.
        let invalid = || Cause::Syntax("XML", format!("line {line}"));
        match event.map_err(|_| invalid())? {
            Event::Start(element) => {
                if let Some(parent) = leaf.take() {
                    open(&parent, line, &mut tree)?;
                }
                tree.text(line, element.local_name().into_inner())?;
                (leaf, depth) = (Some(element), depth + 1);
                text.clear();
            }
            Event::Text(piece) => text.push_str(&piece),
            Event::CData(piece) => text.push_str(&piece),
            Event::GeneralRef(entity) => match entity.resolve_char_ref().ok().flatten() {
                Some(character) => text.push(character),
                None => text.push_str(resolve_predefined_entity(&entity).unwrap_or("&")),
            },
            Event::End(_) => {
                depth = depth.checked_sub(1).ok_or_else(invalid)?;
                match leaf.take() {
                    // STIX 1 sets several values apart with this.
                    Some(_) if !text.trim().is_empty() => {
                        tree.text(line, &text.replace("##comma##", ", "))?
                    }
                    Some(element) => open(&element, line, &mut tree).and_then(|()| tree.close())?,
                    None => tree.close()?,
                }
            }
            Event::Eof if depth > 0 => return Err(invalid()),
            Event::Eof => return tree.close(),
            _ => (),
        }
    }
}

fn open(element: &BytesStart<'_>, line: u64, tree: &mut TreeReader<'_, '_>) -> Result<(), Cause> {
    tree.open_map(line)?;
    for attribute in element.attributes().with_checks(false).flatten() {
        tree.text(line, attribute.key.into_inner())?;
        let text = tree.awaits_payload().then(|| unescape(&attribute.value).ok()).flatten();
        tree.text(line, text.as_ref().unwrap_or(&attribute.value))?;
    }
    Ok(())
}
