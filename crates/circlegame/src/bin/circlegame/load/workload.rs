//! The identifiers that are sent. They are made beforehand, and repeat in rounds.

use std::hash::{BuildHasher, RandomState};
use std::net::Ipv6Addr;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use circlegame::lists::{Outcome, Reader};
use circlegame::{DictionaryInfo, Identifier, Kind};

use super::Args;
use super::schedule::Schedule;
use crate::options::{input_name, open_input};
use crate::terminal::note;

/// The most identifiers in one round.
const MAX_LEN: u64 = 1 << 18;

/// Members have the even indexes, if there are any. The other indexes hold made-up items.
pub(super) struct Workload {
    /// One round, and the start of the next, so that each request is one slice.
    identifiers: Vec<Identifier>,
    len: usize,
    has_members: bool,
    schedule: Schedule,
}

impl Workload {
    pub(super) fn new(
        dictionary: &DictionaryInfo,
        args: &Args,
        schedule: Schedule,
    ) -> Result<Self> {
        let len = schedule.queries().min(MAX_LEN).next_multiple_of(2) as usize;
        let read = |path| {
            read_members(&args.reading.reader(), path, len / 2)
                .with_context(|| format!("cannot use {}", input_name(path)))
        };
        let members = args.members.as_deref().map_or(Ok(Vec::new()), read)?;
        // A checked header's labels are valid, and the built-in kinds are among them.
        let kinds = dictionary.kinds().map(|(label, _)| Kind::custom(String::from(label).leak()));
        let kind = kinds.into_iter().find(|kind| made_up(*kind, 0).is_some());
        let kind = kind.context("cannot make up items of any kind that the dictionary holds")?;

        let seed = RandomState::new().hash_one(());
        let at = |index: usize| match members.len() {
            count @ 1.. if index.is_multiple_of(2) => Some(members[index / 2 % count].clone()),
            _ => made_up(kind, seed.wrapping_add(index as u64)),
        };
        let identifiers = (0..len).cycle().take(len + schedule.per_request() as usize).map(at);
        let identifiers = identifiers.collect::<Option<_>>().context("cannot make up an item")?;
        Ok(Self { identifiers, len, has_members: !members.is_empty(), schedule })
    }

    pub(super) fn request(&self, request: u64) -> &[Identifier] {
        let len = self.schedule.queries_in(request..request + 1);
        &self.identifiers[self.first_index(request)..][..len as usize]
    }

    /// The indexes of a request's identifiers, and of those after them.
    pub(super) fn indexes(&self, request: u64) -> impl Iterator<Item = usize> + use<> {
        (self.first_index(request)..self.len).chain((0..self.len).cycle())
    }

    pub(super) fn is_member(&self, index: usize) -> bool {
        self.has_members && index.is_multiple_of(2)
    }

    /// The number of distinct made-up items.
    pub(super) fn others(&self) -> usize {
        if self.has_members { self.len / 2 } else { self.len }
    }

    fn first_index(&self, request: u64) -> usize {
        (self.schedule.queries_before(request) % self.len as u64) as usize
    }
}

/// The first `most` items of a list. Hashing spreads them over the table like any others.
fn read_members(reader: &Reader, path: &Path, most: usize) -> Result<Vec<Identifier>> {
    let mut members = Vec::new();
    let mut rejected = 0u64;
    let read = reader.read(&input_name(path), open_input(path)?, |row| {
        match row.outcome {
            // Each has a row for its own name too.
            Outcome::Accepted(rule) if rule.kind() == Kind::SUBDOMAINS => {}
            Outcome::Accepted(identifier) => members.push(identifier),
            Outcome::Rejected(_) => rejected += 1,
            _ => {}
        }
        // Only an error stops a reader.
        ensure!(members.len() < most, "that is enough");
        Ok(())
    });
    if members.len() < most {
        read?;
    }
    ensure!(!members.is_empty(), "it has no identifier");
    if rejected > 0 {
        note(format_args!("warning: skipped {rejected} bad rows of {}", input_name(path)));
    }
    Ok(members)
}

/// An item that no real list holds, in the first length that suits the kind.
fn made_up(kind: Kind, number: u64) -> Option<Identifier> {
    let text = format!("{number:016x}.made-up.invalid");
    match kind {
        // The prefix is set aside for documentation.
        Kind::IP | Kind::NETWORK => {
            return Some(Identifier::ip(
                Ipv6Addr::from_bits(0x3fff << 112 | u128::from(number)).into(),
            ));
        }
        Kind::EMAIL => return Identifier::parse(kind, &format!("x@{text}")).ok(),
        Kind::PHONE => {
            return Identifier::parse(kind, &format!("+1000{:014}", number % 10u64.pow(14))).ok();
        }
        _ => (),
    }
    [32, 20, 16].into_iter().find_map(|len| Identifier::new(kind, &text.as_bytes()[..len]).ok())
}
