//! Moments, for code that has no clock.

use serde::{Deserialize, Serialize};

/// Whole seconds since 1970-01-01 00:00 UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct UnixTime(pub u64);

impl UnixTime {
    /// How far, in seconds, another machine's clock may run ahead.
    const MAX_SKEW: u64 = 60 * 60;

    /// Whether it lies further ahead of `now` than clocks differ.
    #[doc(hidden)]
    pub fn is_future(self, now: Self) -> bool {
        self.0.saturating_sub(now.0) > Self::MAX_SKEW
    }

    /// The moment of a default version.
    #[doc(hidden)]
    pub fn from_micros(micros: u64) -> Self {
        Self(micros / 1_000_000)
    }

    /// The time by this machine's clock. A clock set before 1970 reads as the far future, so that
    /// it makes dictionaries expire rather than live on.
    #[cfg(feature = "std")]
    pub fn now() -> Self {
        extern crate std;
        Self(std::time::UNIX_EPOCH.elapsed().map_or(u64::MAX, |since| since.as_secs()))
    }
}

/// RFC 3339, in UTC.
#[cfg(feature = "std")]
impl core::fmt::Display for UnixTime {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        match i64::try_from(self.0).ok().and_then(|at| jiff::Timestamp::from_second(at).ok()) {
            Some(moment) => write!(f, "{moment}"),
            None => write!(f, "{} seconds after 1970", self.0),
        }
    }
}
