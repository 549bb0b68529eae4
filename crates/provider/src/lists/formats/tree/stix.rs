//! STIX 2: indicators, and the files, names, URLs and addresses that were observed.

use circlegame_core::{Kind, Purpose};
use jiff::Timestamp;

use super::{Map, Node, Scope, misp, pattern};
use crate::lists::error::{Cause, Flaw};
use crate::lists::judge::plain_entries;
use crate::lists::label::Label;
use crate::lists::pending::{Hold, Revision};
use crate::lists::sink::Sink;
use crate::lists::words::{is_among, is_true};
use crate::lists::{Outcome, Skip};

pub(super) fn fits(map: &Map) -> bool {
    let sort = map.text("type");
    let has_id = !sort.is_empty()
        && map.text("id").strip_prefix(sort).is_some_and(|rest| rest.starts_with("--"));
    has_id
        || is_among(sort, "bundle observed-data x509-certificate")
        || map.text("pattern").trim_start_matches(['(', ' ']).starts_with('[')
        || sort == "indicator" && map.get("pattern").is_some()
}

pub(super) fn read(map: &Map, sink: &mut Sink<'_>) -> Result<(), Cause> {
    sink.purpose = Some(Purpose::Files);
    let sort = map.text("type");
    let id = map.text("id");
    let modified = map.text("modified").parse().map_or(0, Timestamp::as_microsecond);
    let end = map
        .get("valid_until")
        .and_then(Node::text)
        .filter(|end| !end.is_empty())
        .map(str::parse::<Timestamp>);
    let marks = ["indicator_types", "labels"]
        .into_iter()
        .filter_map(|key| map.get(key))
        .flat_map(Node::texts);
    let is_benign = marks
        .into_iter()
        .any(|mark| is_among(mark, "benign") || mark.contains("category=\"Targeting data"));
    let is_revoked = is_true(map.text("revoked"));
    if is_revoked
        || is_benign && !sink.reader.is_for_exclusions
        || matches!(end, Some(Ok(end)) if end <= Timestamp::now())
    {
        // Its earlier versions may come anywhere in the input. No later one can undo a revocation.
        if !id.is_empty() {
            sink.collection
                .pending
                .cancel(Revision::new(id, if is_revoked { i64::MAX } else { modified }));
        }
        return sink.put(
            map.line_of("pattern"),
            map.text("pattern").as_bytes(),
            Outcome::Skipped(Skip::Withdrawn),
        );
    }
    let entries = |sink: &mut Sink<'_>| match sort {
        _ if map.get("pattern").is_some() || sort == "indicator" => {
            indicator(map, matches!(end, Some(Err(_))), sink)
        }
        _ if map.text("x_misp_category") == "Targeting data" => Ok(()),
        "x-misp-object" => {
            let scope = Scope::Misp(misp::Scope::of_object(map.text("x_misp_name")));
            map.get("x_misp_attributes").map_or(Ok(()), |attributes| attributes.read(scope, sink))
        }
        "file" => hashes(map, sink),
        "domain-name" | "hostname" => observed(map, Kind::DOMAIN, sink),
        "url" => observed(map, Kind::URL, sink),
        "ipv4-addr" | "ipv6-addr" => observed(map, Kind::IP, sink),
        "email-addr" => observed(map, Kind::EMAIL, sink),
        "phone-number" => observed(map, Kind::PHONE, sink),
        // STIX 2.0 numbers the things that were observed, in a map with no type.
        "" => map.fields.iter().try_for_each(|(_, node)| node.read(Scope::Stix, sink)),
        _ => map.get("objects").map_or(Ok(()), |objects| objects.read(Scope::Stix, sink)),
    };
    match id.is_empty() || sort == "bundle" {
        true => entries(sink),
        false => sink.unless_cancelled(
            Hold { version: Some(Revision::new(id, modified)), rank: None },
            entries,
        ),
    }
}

fn observed(map: &Map, kind: Kind, sink: &mut Sink<'_>) -> Result<(), Cause> {
    sink.cell(map.line_of("value"), map.text("value"), Label::Kind(kind)).map(drop)
}

fn hashes(file: &Map, sink: &mut Sink<'_>) -> Result<(), Cause> {
    let Some(Node::Map(hashes)) = file.get("hashes") else { return Ok(()) };
    for (algorithm, hash) in &hashes.fields {
        if let (label @ Label::Kind(_), Node::Text(line, hash)) = (sink.labels.of(algorithm), hash)
        {
            sink.cell(*line, hash, label)?;
        }
    }
    Ok(())
}

fn indicator(map: &Map, has_bad_date: bool, sink: &mut Sink<'_>) -> Result<(), Cause> {
    let (pattern, line) = (map.text("pattern"), map.line_of("pattern"));
    let outcome = match pattern::values(pattern) {
        _ if !is_among(map.text("pattern_type"), " stix") => Outcome::Skipped(Skip::OtherType),
        Ok(values) if values.is_empty() => Outcome::Skipped(Skip::OtherType),
        Ok(_) if has_bad_date => Flaw::BadIndicator.into(),
        Ok(values) => {
            return values.into_iter().try_for_each(|(kind, value)| {
                sink.cell(line, &value, Label::Kind(kind)).map(drop)
            });
        }
        Err(Flaw::BadPattern) if !plain_entries(pattern, Label::Unknown).is_empty() => {
            Flaw::BadIndicator.into()
        }
        Err(flaw) => flaw.into(),
    };
    sink.put(line, pattern.as_bytes(), outcome)
}
