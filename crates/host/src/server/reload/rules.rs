//! Which dictionary may take the place of the one in service.

use std::cmp::Ordering;

use circlegame_core::{DictionaryInfo, UnixTime};

use super::error::ReloadError;
use crate::server::access::Providers;
use crate::server::validity::Validity;
use crate::server::worker::is_same_build;

pub(super) struct ReloadRules {
    pub(super) providers: Providers,
    /// The first dictionary, if it was dated in the future when the server started.
    future_dated: Option<DictionaryInfo>,
}

impl ReloadRules {
    pub(super) fn new(providers: Providers, first: &DictionaryInfo) -> Self {
        Self { providers, future_dated: Some(first.clone()).filter(is_future_dated) }
    }

    pub(super) fn check(
        &self,
        new: &DictionaryInfo,
        old: &DictionaryInfo,
    ) -> Result<(), ReloadError> {
        let place = |info: &DictionaryInfo| info.shard().map(|s| (s.index(), s.count()));
        if !self.providers.read().map_err(ReloadError::Keys)?.contains(new.signing_key()) {
            Err(ReloadError::UnlistedKey)
        } else if new.name() != old.name() {
            Err(ReloadError::WrongName { offered: new.name().into(), serving: old.name().into() })
        } else if place(new) != place(old) {
            Err(ReloadError::WrongShard)
        } else {
            self.check_order(new, old)?;
            match Validity::of(new) {
                Validity::Valid | Validity::ExpiresSoon(_) => Ok(()),
                Validity::Expired(expiry) => Err(ReloadError::Expired(expiry)),
                Validity::FutureDated(built_at) => Err(ReloadError::FutureDated(built_at)),
            }
        }
    }

    fn check_order(&self, new: &DictionaryInfo, old: &DictionaryInfo) -> Result<(), ReloadError> {
        // Clients refuse a future-dated build, so a lower version may follow it. That holds only
        // for the first one, or setting the clock back would allow a rollback from any other.
        let is_void = |first: &DictionaryInfo| is_same_build(first, old) && is_future_dated(first);
        if is_same_build(new, old) || self.future_dated.as_ref().is_some_and(is_void) {
            return Ok(());
        }
        let (offered, serving) = (new.version(), old.version());
        let base = |info: &DictionaryInfo| info.patch().map(|patch| patch.base);
        if offered == serving && base(new).is_some() && base(new) == base(old) {
            return Err(ReloadError::ForkedPatch(serving));
        }
        match (offered, new.built_at()).cmp(&(serving, old.built_at())) {
            Ordering::Less => Err(ReloadError::Older { offered, serving }),
            Ordering::Equal => Err(ReloadError::SameVersion(serving)),
            Ordering::Greater => Ok(()),
        }
    }
}

fn is_future_dated(info: &DictionaryInfo) -> bool {
    info.built_at().is_future(UnixTime::now())
}
