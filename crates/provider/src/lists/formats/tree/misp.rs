//! MISP's events, and the manifest of a feed of them.

use circlegame_core::{Kind, Purpose};

use super::{Map, Node};
use crate::lists::error::{Cause, Flaw};
use crate::lists::label::Label;
use crate::lists::sink::Sink;
use crate::lists::words::{file_name, fold, is_among, is_true};
use crate::lists::{Outcome, Skip};

/// Objects that describe whom an attack is aimed at, who reports it, or a certificate.
const BYSTANDERS: &str = "victim organization legal-entity person employee target-system x509";

/// The parts of an object that belong to its hosting, and not to the attacker.
const HOSTING: &str = "nameserver nsrecord mxrecord soarecord whoisserver registrar";

#[derive(Clone, Copy)]
pub(super) struct Scope {
    level: Level,
    /// Why the object's attributes are left out, if they are: all of them, or only its hashes.
    skip_all: Option<Skip>,
    skips_hashes: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    Event,
    Object,
    Attribute,
}

impl Scope {
    pub(super) fn starting_at(key: &str) -> Option<Self> {
        match key {
            "Event" => Some(Self::at(Level::Event)),
            "Attribute" | "attribute" => Some(Self::at(Level::Attribute)),
            _ => None,
        }
    }

    /// A search or a script may give an event, an object or an attribute with nothing around it.
    pub(super) fn recognise(map: &Map) -> Option<Self> {
        let has = |key| map.fields.iter().any(|(other, _)| other == key);
        match has("Attribute") {
            _ if has("object_relation") && has("value") => Some(Self::at(Level::Attribute)),
            true if has("name") && !has("info") => Some(Self::at(Level::Object)),
            is_event if has("info") && (is_event || has("Object")) => Some(Self::at(Level::Event)),
            _ => None,
        }
    }

    /// For an object that STIX carries.
    pub(super) fn of_object(name: &str) -> Self {
        Self::at(Level::Attribute).within(name)
    }

    /// Other records have a key named `Event` too.
    pub(super) fn fits(self, map: &Map) -> bool {
        self.level != Level::Event
            || ["info", "uuid", "Attribute", "Object"].iter().any(|key| map.get(key).is_some())
    }

    pub(super) fn of_map(self, map: &Map) -> Self {
        let name = match (self.level, map.get("Object")) {
            (Level::Object, _) => map.text("name"),
            (Level::Attribute, Some(Node::Map(object))) => object.text("name"),
            _ => "",
        };
        let deleted = is_true(map.text("deleted")).then_some(Skip::Withdrawn);
        Self { skip_all: self.skip_all.or(deleted), ..self }.within(name)
    }

    fn at(level: Level) -> Self {
        Self { level, skip_all: None, skips_hashes: false }
    }

    fn within(self, object: &str) -> Self {
        let bystander = is_among(object, BYSTANDERS).then_some(Skip::OtherType);
        // Objects for a program's sections, and for fingerprints, use the types of files' hashes.
        let is_part = !object.is_empty() && Label::of(object) == Label::Lookalike;
        Self {
            skip_all: self.skip_all.or(bystander),
            skips_hashes: self.skips_hashes || is_part,
            ..self
        }
    }

    /// Only these paths lead to entries. Related events and proposals lie on others.
    pub(super) fn of_field(self, key: &str) -> Option<Self> {
        let level = match self.level {
            Level::Event if is_among(key, "object") => Level::Object,
            Level::Event | Level::Object if is_among(key, "attribute") => Level::Attribute,
            _ => return None,
        };
        Some(Self { level, ..self })
    }
}

pub(super) fn read(map: &Map, scope: Scope, sink: &mut Sink<'_>) -> Result<(), Cause> {
    sink.purpose = Some(Purpose::Files);
    match scope.level {
        Level::Event => {
            // An event may have no entry, and that must not fail the whole feed.
            sink.is_understood = true;
            let stem = file_name(sink.file).split('.').next().unwrap_or_default();
            sink.collection.read_events.extend([map.text("uuid"), stem].map(str::to_lowercase));
            Ok(())
        }
        Level::Object => Ok(()),
        Level::Attribute => attribute(map, scope, sink),
    }
}

/// Says whether this is a feed's manifest, which maps each event's UUID to its title.
pub(super) fn read_manifest(node: &Node, sink: &mut Sink<'_>) -> bool {
    let Node::Map(map) = node else { return false };
    let is_event = |(key, node): &(String, Node)| {
        key.len() == 36
            && matches!(node, Node::Map(event) if event.get("info").is_some() && event.get("Attribute").is_none())
    };
    let is_manifest =
        file_name(sink.file).starts_with("manifest") && map.fields.iter().all(is_event);
    if is_manifest {
        sink.collection.named_events.extend(map.fields.iter().map(|(key, _)| key.to_lowercase()));
    }
    is_manifest
}

fn attribute(map: &Map, scope: Scope, sink: &mut Sink<'_>) -> Result<(), Cause> {
    let (sort, value, line) = (map.text("type"), map.text("value"), map.line_of("value"));
    // Two types, and their values, are joined with a bar.
    let first = value.split('|').next().unwrap_or(value);
    let last = value.rsplit('|').next().unwrap_or(value);
    let (label, value) = match sort.split_once('|') {
        Some(("filename", second)) => (sink.labels.of(second), last),
        Some((sort, _)) => (sink.labels.of(sort), first),
        // Its value is its name and its MD5.
        None if sort == "malware-sample" && value.contains('|') => (Label::Kind(Kind::MD5), last),
        None => (sink.labels.of(sort), value),
    };
    let relation = map.text("object_relation");
    let is_other = match sink.labels.of(relation) {
        Label::Harmless | Label::Lookalike => true,
        _ if label.is_hash() => scope.skips_hashes,
        _ => {
            is_among(&fold(relation), HOSTING)
                || is_among(relation, "to cc bcc")
                || map.text("category") == "Targeting data"
        }
    };
    if let Some(skip) = scope.skip_all {
        return sink.put(line, value.as_bytes(), Outcome::Skipped(skip));
    }
    // A report's own address is filed there, and is not marked for detection.
    let is_source = map.text("category") == "External analysis" && !is_true(map.text("to_ids"));
    match (label, network_kind(sort)) {
        _ if sort.is_empty() || value.is_empty() && matches!(label, Label::Kind(_)) => {
            sink.put(line, b"", Flaw::NoString)
        }
        (Label::Kind(_) | Label::Hash, _) if !is_other => {
            sink.cell(line, value, label)?;
            let has_address = sort == "domain|ip" && last != first && !is_source;
            if has_address { sink.entry(line, Kind::IP, last) } else { Ok(()) }
        }
        (_, Some(kind)) if !is_other && !is_source => {
            sink.cell(line, value, Label::Kind(kind)).map(drop)
        }
        _ => sink.put(line, value.as_bytes(), Outcome::Skipped(Skip::OtherType)),
    }
}

/// `link` is a reference, `email-dst` a victim, and `uri` often only a path.
fn network_kind(sort: &str) -> Option<Kind> {
    match sort.split('|').next()? {
        "url" => Some(Kind::URL),
        "ip-src" | "ip-dst" | "ip" => Some(Kind::IP),
        "email-src" | "email" | "email-reply-to" => Some(Kind::EMAIL),
        "phone-number" => Some(Kind::PHONE),
        _ => None,
    }
}
