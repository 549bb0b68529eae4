//! MISP's events and warning lists, and STIX 2, read as they stream past.

mod item;
mod meter;
mod pattern;

use std::fmt;
use std::io::{BufReader, Read};

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::Outcome;
use super::error::{Cause, Flaw};
use super::lines::MAX_LINE_LEN;
use super::sink::Sink;
use super::words::{Label, typed};
use item::Item;
use meter::{Gauge, Meter};

/// The most attributes that wait for the end of their object, whose name may come after them.
const MAX_WAITING: usize = 1 << 12;

pub(super) fn read(input: impl Read, sink: &mut Sink<'_>) -> Result<(), Cause> {
    let gauge = Gauge::default();
    let mut parser =
        serde_json::Deserializer::from_reader(Meter::new(BufReader::new(input), &gauge));
    let mut state = State {
        sink,
        gauge: &gauge,
        waiting: Vec::new(),
        waiting_len: 0,
        fits_kinds: None,
        stop: None,
    };
    // One document, or one after another.
    let error = loop {
        match parser.end() {
            Ok(()) => return Ok(()),
            Err(error) if error.is_io() => break error,
            Err(_more) => (),
        }
        if let Err(error) = (Node { state: &mut state, place: Place::Top }).deserialize(&mut parser)
        {
            break error;
        }
    };
    Err(match state.stop {
        Some(cause) => cause,
        None if error.is_io() => Cause::Io(error.into()),
        None => Cause::Json(error.to_string()),
    })
}

struct State<'a, 'b> {
    sink: &'a mut Sink<'b>,
    gauge: &'a Gauge,
    waiting: Vec<Item>,
    waiting_len: usize,
    /// Whether a warning list says that it is for a kind of ours, if it says at all.
    fits_kinds: Option<bool>,
    /// The cause behind an error that was handed to the parser.
    stop: Option<Cause>,
}

/// Where a value stands. An array's elements stand where the array does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// A document, or a wrapper such as a bundle or an event.
    Top,
    Object,
    Attribute,
    ObjectAttribute,
    List,
    MatchingTypes,
    /// The value of one of an [`Item`]'s members.
    Member,
}

struct Node<'s, 'a, 'b> {
    state: &'s mut State<'a, 'b>,
    place: Place,
}

impl State<'_, '_> {
    fn check<E: de::Error>(&mut self, result: Result<(), Cause>) -> Result<(), E> {
        result.map_err(|cause| {
            self.stop = Some(cause);
            E::custom("stopped")
        })
    }

    fn finish(&mut self, place: Place, item: Item) -> Result<(), Cause> {
        match place {
            Place::Top
                if self.fits_kinds.take() == Some(false) && self.sink.reader.kind.is_none() =>
            {
                Err(Cause::OtherWarnings)
            }
            Place::Top if item.pattern.is_some() || item.sort.as_deref() == Some("indicator") => {
                item.put_indicator(self.sink)
            }
            Place::Object => self.release(&item),
            Place::Attribute => item.put_attribute(&Item::default(), self.sink),
            Place::ObjectAttribute => {
                let kept = Item {
                    line: item.line,
                    sort: item.sort,
                    value: item.value,
                    is_withdrawn: item.is_withdrawn,
                    ..Item::default()
                };
                self.waiting_len +=
                    kept.sort.iter().chain(&kept.value).map(String::len).sum::<usize>();
                self.waiting.push(kept);
                let is_full = self.waiting.len() == MAX_WAITING || self.waiting_len > MAX_LINE_LEN;
                if is_full { self.release(&Item::default()) } else { Ok(()) }
            }
            Place::List => self.sink.put(item.line, b"", Outcome::Rejected(Flaw::NoString.into())),
            _ => Ok(()),
        }
    }

    fn release(&mut self, parent: &Item) -> Result<(), Cause> {
        self.waiting_len = 0;
        self.waiting.drain(..).try_for_each(|item| item.put_attribute(parent, self.sink))
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_, '_, '_> {
    /// The text of a member that is no array or object.
    type Value = Option<String>;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Self::Value, D::Error> {
        parser.deserialize_any(self)
    }
}

// It takes every type, since serde's message for a wrong one would repeat the value.
impl<'de> Visitor<'de> for Node<'_, '_, '_> {
    type Value = Option<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let Self { state, place } = self;
        let mut item = Item { line: state.gauge.line(), ..Item::default() };
        while let Some(mut key) = map.next_key::<String>()? {
            key.make_ascii_lowercase();
            // Only these paths lead to entries. Related events and proposals lie on others.
            let inner = match (place, &*key) {
                (Place::Top, "response" | "event" | "objects") => Place::Top,
                (Place::Top, "object") => Place::Object,
                (Place::Top, "attribute") => Place::Attribute,
                (Place::Object, "attribute") => Place::ObjectAttribute,
                (Place::Top, "list") => Place::List,
                (Place::Top, "matching_attributes") => Place::MatchingTypes,
                (_, "type" | "name" | "value" | "deleted" | "revoked") => Place::Member,
                (_, "pattern" | "pattern_type" | "valid_until") => Place::Member,
                _ => {
                    state.gauge.is_skipping.set(true);
                    map.next_value::<IgnoredAny>()?;
                    state.gauge.is_skipping.set(false);
                    continue;
                }
            };
            let text = map.next_value_seed(Node { state, place: inner })?;
            match &*key {
                "type" => item.sort = text,
                "name" => item.name = text,
                "value" => (item.line, item.value) = (state.gauge.line(), text),
                "pattern" => (item.line, item.pattern) = (state.gauge.line(), text),
                "pattern_type" => item.pattern_type = text,
                "valid_until" => item.valid_until = text,
                "deleted" | "revoked" => {
                    item.is_withdrawn |=
                        text.is_some_and(|text| text == "1" || text.eq_ignore_ascii_case("true"))
                }
                _ => (),
            }
        }
        let result = state.finish(place, item);
        state.check(result).map(|()| None)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Self::Value, A::Error> {
        while elements.next_element_seed(Node { state: self.state, place: self.place })?.is_some() {
        }
        Ok(None)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        match self.place {
            Place::Member => return Ok(Some(text.into())),
            Place::List => {
                let result =
                    item::put_unmarked(self.state.gauge.line(), text.as_bytes(), self.state.sink);
                self.state.check(result)?;
            }
            Place::MatchingTypes => {
                let fits = matches!(typed(text.as_bytes(), b"").0, Label::Kind(_));
                *self.state.fits_kinds.get_or_insert(false) |= fits;
            }
            _ => (),
        }
        Ok(None)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Self::Value, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Self::Value, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Self::Value, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Self::Value, E> {
        // With its exponent, lest a rounded number have the digits of a hash.
        self.visit_str(&format!("{value:+e}"))
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }
}
