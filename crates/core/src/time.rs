//! Moments, for code that has no clock.

#[cfg(feature = "std")]
use std::time::{Duration, SystemTime, UNIX_EPOCH};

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
        UNIX_EPOCH.elapsed().map_or(Self(u64::MAX), |since| Self(since.as_secs()))
    }

    /// The same moment, unless it lies beyond this platform's clock.
    #[cfg(feature = "std")]
    pub fn to_system_time(self) -> Option<SystemTime> {
        UNIX_EPOCH.checked_add(Duration::from_secs(self.0))
    }
}

/// It rounds down to a whole second. A moment before 1970 becomes the start of 1970.
#[cfg(feature = "std")]
impl From<SystemTime> for UnixTime {
    fn from(time: SystemTime) -> Self {
        Self(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs())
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

#[cfg(all(test, feature = "std"))]
mod tests {
    use super::*;

    #[test]
    fn a_system_time_converts_both_ways() {
        let moment = UNIX_EPOCH + Duration::from_secs(1_800_000_000);
        let unix = UnixTime::from(moment + Duration::from_millis(999));
        assert_eq!((unix, unix.to_system_time()), (UnixTime(1_800_000_000), Some(moment)));
        assert_eq!(UnixTime::from(UNIX_EPOCH - Duration::from_secs(5)), UnixTime(0));
        assert_eq!(UnixTime(u64::MAX).to_system_time(), None);
    }
}
