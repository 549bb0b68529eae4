//! All that the patches of one list say, and how a run's edits join that.

use circlegame_core::matching::{Location, PatchRules, exception_digest};
use circlegame_core::patch::{MAX_CHANGES, State};
use circlegame_core::{Digest, Kind, Shard};

use super::PatchError;
use super::edits::{Addition, CutRule, Edits, around};
use super::table::{Change, Changes};
use crate::value::StoredValue;

const OWN_VALUE: u8 = State::LISTED | State::REPLACES;

pub(super) struct ListChanges {
    /// Those of each shard, or of the one dictionary.
    pub(super) by_shard: Vec<Changes>,
    pub(super) set: Option<Shard>,
}

impl ListChanges {
    /// Puts each edit over the earlier changes. `rules` has the shapes of both, `place` gives a kind's
    /// place in the header from zero, and `empty` is the value of a new entry that came with none.
    pub(super) fn join(
        &mut self,
        edits: &Edits,
        rules: &PatchRules,
        place: impl Fn(Kind) -> usize,
        empty: StoredValue,
    ) -> Result<(), PatchError> {
        let last = self.by_shard.iter().flat_map(Changes::values).map(|change| change.order).max();
        let removal_order = last.unwrap_or(1).checked_add(2).ok_or(PatchError::TooManyChanges)?;
        let order = removal_order - 1;
        for (digest, Addition { kind, value, cut }) in &edits.added {
            let earlier = self.get(digest);
            let exceptions = cut.as_ref().map(|cut| self.exceptions(cut, earlier, rules));
            for exception in exceptions.unwrap_or_default() {
                self.put(exception, Change { state: OWN_VALUE, value: [0; _], order });
            }
            let has_own_value = |earlier: &Change| earlier.state & OWN_VALUE == OWN_VALUE;
            let value = value.or(earlier.filter(has_own_value).map(|earlier| earlier.value));
            // The base has no value for a rule under that digest.
            let state = if value.is_some() || cut.is_some() { OWN_VALUE } else { State::LISTED };
            let state = state | (place(*kind) as u8 + 1) << State::KIND_SHIFT;
            self.put(*digest, Change { state, value: value.unwrap_or(empty), order });
        }
        for digest in &edits.excluded {
            self.put(
                *digest,
                Change { state: State::REPLACES, value: [0; _], order: removal_order },
            );
        }
        let fits = self.by_shard.iter().all(|changes| changes.len() <= MAX_CHANGES);
        if fits { Ok(()) } else { Err(PatchError::TooManyChanges) }
    }

    /// The digests of a rule's exceptions. If an `earlier` addition of it still stands, they are only
    /// those that it had too, since what that listed stays listed.
    fn exceptions(
        &self,
        cut: &CutRule,
        earlier: Option<Change>,
        rules: &PatchRules,
    ) -> Vec<Digest> {
        let [rule, _] = cut.rule.digests();
        let removals = around(&cut.rule, &rules.changes).filter_map(|digest| self.get(&digest));
        let removed = removals.filter(|it| it.state == State::REPLACES).map(|it| it.order).max();
        let standing = earlier.map(|earlier| earlier.order).filter(|order| Some(*order) > removed);
        let order = |digest: Digest| Some(self.get(&exception_digest(&rule, &digest))?.order);
        let shapes = &rules.cut_rules[&cut.rule.shape()];
        let holds = |it: &&Location| {
            standing.is_none() || around(it, shapes).any(|it| order(it) == standing)
        };
        cut.exceptions
            .iter()
            .filter(holds)
            .map(|it| exception_digest(&rule, &it.digests()[0]))
            .collect()
    }

    fn get(&self, digest: &Digest) -> Option<Change> {
        self.by_shard[self.home(digest)].get(digest).copied()
    }

    fn put(&mut self, digest: Digest, change: Change) {
        let home = self.home(&digest);
        self.by_shard[home].insert(digest, change);
    }

    fn home(&self, digest: &Digest) -> usize {
        self.set.map_or(0, |set| set.home(digest).into())
    }
}
