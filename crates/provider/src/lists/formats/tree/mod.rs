//! Nested lists and maps, as JSON, YAML and XML give them.
//!
//! A record is read once it is whole, since the field that revokes it may be its last. A list or a
//! map that grows large is read in parts, so memory does not grow with the file.

mod filters;
mod misp;
mod openioc;
mod pattern;
mod payload;
mod records;
mod stix;

use crate::lists::error::Cause;
use crate::lists::format::FileRole;
use crate::lists::label::Label;
use crate::lists::lines::MAX_LINE_LEN;
use crate::lists::sink::Sink;
use crate::lists::words::is_among;

const MAX_DEPTH: usize = 64;

/// About how much of one list or map is held before it is read.
const MAX_HELD_LEN: usize = 8 << 20;

/// The fields that say how to read the rest of their map, and so stay while it is read in parts.
const CONTEXT_KEYS: &str = "type name id deleted revoked operator negate uuid more";

enum Node {
    Text(u64, String),
    List(Vec<Node>),
    Map(Map),
}

struct Map {
    line: u64,
    fields: Vec<(String, Node)>,
}

/// What the maps above a node say about it.
#[derive(Clone, Copy)]
enum Scope {
    Records(records::Scope),
    Misp(misp::Scope),
    Stix,
    OpenIoc(openioc::Scope),
    Ignored,
}

/// Takes a parser's events.
pub(super) struct TreeReader<'a, 'b> {
    sink: &'a mut Sink<'b>,
    open: Vec<OpenNode>,
    is_manifest: bool,
}

/// A list or a map that has not been closed.
struct OpenNode {
    node: Node,
    /// The key that waits for its value.
    key: Option<String>,
    len: usize,
    /// Whether a part of it has already been read.
    is_split: bool,
}

impl<'a, 'b> TreeReader<'a, 'b> {
    pub(super) fn new(sink: &'a mut Sink<'b>) -> Self {
        sink.passes = filters::start(sink);
        sink.collection.has_records = true;
        Self { sink, open: Vec::new(), is_manifest: false }
    }

    pub(super) fn found(&self) -> FileRole {
        if self.is_manifest { FileRole::Index } else { FileRole::List }
    }

    pub(super) fn open_list(&mut self, line: u64) -> Result<(), Cause> {
        self.open(line, Node::List(Vec::new()))
    }

    pub(super) fn open_map(&mut self, line: u64) -> Result<(), Cause> {
        self.open(line, Node::Map(Map { line, fields: Vec::new() }))
    }

    /// A value, or a key if a map waits for one.
    pub(super) fn text(&mut self, line: u64, text: &str) -> Result<(), Cause> {
        // An attachment is no list of entries. Anything else of that size may be one.
        let is_attachment = || !text.contains([' ', ',', '\n', '.']);
        let text = match text.len() > MAX_LINE_LEN {
            true if is_attachment() => "",
            true => return Err(Cause::LongString(line, MAX_LINE_LEN >> 20)),
            false => text,
        };
        self.add(Node::Text(line, text.into()), text.len())
    }

    /// Whether the next text is that of the field that `--value` names.
    pub(super) fn awaits_payload(&self) -> bool {
        let map = self.open.iter().rev().find(|frame| matches!(frame.node, Node::Map(_)));
        map.and_then(|frame| frame.key.as_ref())
            .is_some_and(|key| payload::is_named(key, self.sink.reader))
    }

    pub(super) fn close(&mut self) -> Result<(), Cause> {
        self.open.pop().map_or(Ok(()), |frame| self.add(frame.node, frame.len))
    }

    fn open(&mut self, line: u64, node: Node) -> Result<(), Cause> {
        if self.open.len() == MAX_DEPTH {
            return Err(Cause::Deep(line, MAX_DEPTH));
        }
        self.open.push(OpenNode { node, key: None, len: 0, is_split: false });
        Ok(())
    }

    fn add(&mut self, node: Node, len: usize) -> Result<(), Cause> {
        let Some((frame, above)) = self.open.split_last_mut() else {
            self.is_manifest |= misp::read_manifest(&node, self.sink);
            return if self.is_manifest { Ok(()) } else { node.read(Scope::TOP, self.sink) };
        };
        frame.len += len + size_of::<(String, Node)>();
        match (&mut frame.node, frame.key.take(), node) {
            (Node::List(items), _, node) => items.push(node),
            (Node::Map(map), Some(key), node) => map.fields.push((key, node)),
            (_, _, Node::Text(line, key))
                if frame.is_split && bears_on_entries(&key, self.sink) =>
            {
                return Err(Cause::LateField(line));
            }
            (_, _, Node::Text(_, key)) => frame.key = Some(key),
            _ => frame.key = Some(String::new()),
        }
        if frame.len < MAX_HELD_LEN || frame.key.is_some() {
            return Ok(());
        }
        let passes = self.sink.passes.clone();
        let payload = self.sink.payload.clone();
        let scope = above.iter().fold(Scope::TOP, |scope, frame| match (&frame.node, &frame.key) {
            (Node::Map(map), Some(key)) => {
                filters::enter(map, self.sink);
                payload::enter(map, self.sink);
                scope.of_map(map, self.sink).of_field(key, self.sink)
            }
            _ => scope,
        });
        payload::forget_count(self.sink);
        self.is_manifest |= above.is_empty() && misp::read_manifest(&frame.node, self.sink);
        if !self.is_manifest {
            frame.node.read(scope, self.sink)?;
        }
        self.sink.passes = passes;
        self.sink.payload = payload;
        above.iter_mut().for_each(|frame| frame.is_split = true);
        (frame.len, frame.is_split) = (0, true);
        match &mut frame.node {
            Node::List(items) => items.clear(),
            Node::Map(map) => {
                map.fields.retain(|(key, node)| match node {
                    Node::Text(..) => {
                        is_among(key, CONTEXT_KEYS) || bears_on_entries(key, self.sink)
                    }
                    _ => false,
                });
                map.fields.truncate(CONTEXT_KEYS.len());
            }
            Node::Text(..) => (),
        }
        Ok(())
    }
}

/// Whether a field must be known before the entries around it are read.
fn bears_on_entries(key: &str, sink: &Sink<'_>) -> bool {
    filters::is_filtered_on(key, sink) || payload::is_named(key, sink.reader)
}

impl Node {
    fn read(&self, scope: Scope, sink: &mut Sink<'_>) -> Result<(), Cause> {
        match (self, scope) {
            (_, Scope::Ignored) => Ok(()),
            (Self::Text(line, text), Scope::Records(scope)) => {
                records::read_text(*line, text, scope, sink)
            }
            (Self::Text(..), _) => Ok(()),
            (Self::List(items), _) => {
                let scope = if let Scope::Records(scope) = scope {
                    Scope::Records(scope.of_list(items))
                } else {
                    scope
                };
                items.iter().try_for_each(|item| item.read(scope, sink))
            }
            (Self::Map(map), _) => {
                let around = sink.passes.clone();
                filters::enter(map, sink);
                let result = sink.with_payload(sink.payload.clone(), |sink| {
                    payload::enter(map, sink);
                    map.read(scope, sink)
                });
                sink.passes = around;
                result
            }
        }
    }

    fn text(&self) -> Option<&str> {
        if let Self::Text(_, text) = self { Some(text) } else { None }
    }

    /// The texts of a list, or the one that stands for a list.
    fn texts(&self) -> impl Iterator<Item = &str> {
        let items = if let Self::List(items) = self { items } else { std::slice::from_ref(self) };
        items.iter().filter_map(Self::text)
    }
}

impl Map {
    fn read(&self, scope: Scope, sink: &mut Sink<'_>) -> Result<(), Cause> {
        let scope = scope.of_map(self, sink);
        match scope {
            Scope::Records(scope) => records::read(self, scope, sink)?,
            Scope::Misp(scope) => misp::read(self, scope, sink)?,
            Scope::Stix => return stix::read(self, sink),
            Scope::OpenIoc(scope) => openioc::read(self, scope, sink)?,
            Scope::Ignored => (),
        }
        let mut nested = self.fields.iter().filter(|(_, node)| node.text().is_none());
        nested.try_for_each(|(key, node)| {
            sink.with_payload(sink.payload.clone(), |sink| {
                payload::enter_field(key, node, sink);
                node.read(scope.of_field(key, sink), sink)
            })
        })
    }

    fn get(&self, key: &str) -> Option<&Node> {
        self.fields.iter().find(|(other, _)| other.eq_ignore_ascii_case(key)).map(|(_, node)| node)
    }

    /// Empty if the field is missing, or is no text.
    fn text(&self, key: &str) -> &str {
        self.get(key).and_then(Node::text).unwrap_or_default()
    }

    fn line_of(&self, key: &str) -> u64 {
        if let Some(Node::Text(line, _)) = self.get(key) { *line } else { self.line }
    }
}

impl Scope {
    const TOP: Self = Self::Records(records::Scope::new(Label::Value));

    /// The scope within a map, by its own fields.
    fn of_map(self, map: &Map, sink: &mut Sink<'_>) -> Self {
        match self {
            Self::Records(_) if stix::fits(map) => Self::Stix,
            Self::Records(scope) => match misp::Scope::recognise(map) {
                Some(misp) => Self::Misp(misp.of_map(map)),
                None => Self::Records(scope.of_map(map, sink)),
            },
            Self::Misp(scope) if !scope.fits(map) => Self::TOP.of_map(map, sink),
            Self::Misp(scope) => Self::Misp(scope.of_map(map)),
            Self::OpenIoc(scope) => Self::OpenIoc(scope.of_map(map)),
            Self::Stix | Self::Ignored => self,
        }
    }

    /// The scope of a field's value.
    fn of_field(self, key: &str, sink: &mut Sink<'_>) -> Self {
        match self {
            Self::Records(scope) => match key {
                "definition" | "criteria" if scope.may_be_openioc => {
                    Self::OpenIoc(openioc::Scope::default())
                }
                _ => misp::Scope::starting_at(key)
                    .map_or_else(|| scope.of_field(key, sink), Self::Misp),
            },
            Self::Misp(scope) => scope.of_field(key).map_or(Self::Ignored, Self::Misp),
            Self::Stix if key == "objects" => self,
            Self::OpenIoc(_) if is_among(key, "indicator indicatoritem") => self,
            Self::Stix | Self::OpenIoc(_) | Self::Ignored => Self::Ignored,
        }
    }
}
