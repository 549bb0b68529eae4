//! Keeps a list from being read as a kind that the dictionary was never meant to hold.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use circlegame::{DictionaryInfo, Identifier, Kind, PatchBuilder, Purpose, RawValue};

use crate::build::lists::{Destination, Feed};
use crate::terminal::note;

/// An exclusion of one of these kinds can clear an entry of any other.
const WITH_HOSTS: [Kind; 5] = [Kind::DOMAIN, Kind::SUBDOMAINS, Kind::URL, Kind::IP, Kind::NETWORK];

pub(super) struct KindGuard {
    builder: PatchBuilder,
    /// The dictionary under its last patch.
    last: DictionaryInfo,
    /// Those that the user gave for a list.
    named: Vec<Kind>,
    /// The kinds of additions and of exclusions that the dictionary lacks.
    added: BTreeSet<Kind>,
    excluded: BTreeSet<Kind>,
}

impl KindGuard {
    pub(super) fn new(builder: PatchBuilder, last: DictionaryInfo, feeds: &[Feed]) -> Self {
        let named = feeds.iter().filter_map(Feed::kind).collect();
        Self { builder, last, named, added: BTreeSet::new(), excluded: BTreeSet::new() }
    }

    /// Tells the user of those kinds.
    pub(super) fn finish(self) -> PatchBuilder {
        for kind in &self.added {
            note(format_args!("note: the dictionary had no {kind} entries before"));
        }
        for kind in self.excluded.difference(&self.added) {
            note(format_args!("warning: the dictionary has no {kind} entries to exclude"));
        }
        self.builder
    }

    /// Whether the dictionary lacks a kind. It is an error if the entry may be of one that it has.
    fn lacks(&self, kind: Kind) -> Result<bool> {
        let lacks = !self.last.kinds().any(|(label, _)| label == kind.label());
        let may_be =
            |other: &Kind| self.last.holds(*other) && (*other == Kind::TEXT || kind == Kind::MD5);
        match [Kind::NTLM, Kind::TEXT].into_iter().find(may_be) {
            Some(other) if lacks && !self.named.contains(&kind) => bail!(
                "an entry reads as {kind}, which the dictionary lacks, but may be {other}: give --kind"
            ),
            _ => Ok(lacks),
        }
    }
}

impl Destination for KindGuard {
    const KEEPS_VALUES: bool = true;

    fn add(
        &mut self,
        entry: &Identifier,
        purpose: Option<Purpose>,
        value: RawValue<'_>,
    ) -> Result<()> {
        // A rule for subdomains comes with its name, which speaks for both.
        if entry.kind() != Kind::SUBDOMAINS && self.lacks(entry.kind())? {
            self.added.insert(entry.kind());
        }
        Ok(self.builder.add_with(entry, purpose, value)?)
    }

    fn exclude(&mut self, exclusion: &Identifier) -> Result<()> {
        let kind = exclusion.kind();
        let has_hosts = WITH_HOSTS.contains(&kind) && self.last.holds(Kind::URL);
        if !has_hosts && self.lacks(kind)? && kind != Kind::SUBDOMAINS {
            self.excluded.insert(kind);
        }
        Ok(self.builder.exclude(exclusion)?)
    }
}
