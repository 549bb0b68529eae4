//! The default version: the time in microseconds, which leaves room between any two builds.

use std::sync::{Mutex, PoisonError};
use std::time::UNIX_EPOCH;

use circlegame_core::UnixTime;

use crate::BuildError;

/// How far to go above an earlier version that the clock has not reached.
const STEP: u64 = 1000;

/// A version above `earlier`, and above each that this process has taken from the clock.
pub(crate) fn next(earlier: Option<u64>) -> Result<u64, BuildError> {
    static LAST: Mutex<u64> = Mutex::new(0);
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    let clock = UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as u64);
    *last = tick(*last, clock);
    above(earlier, *last)
}

/// The clock, unless it has stood still or been set back a little.
fn tick(last: u64, clock: u64) -> u64 {
    let was_wrong = UnixTime::from_micros(last).is_future(UnixTime::from_micros(clock));
    if was_wrong { clock } else { clock.max(last.saturating_add(1)) }
}

fn above(earlier: Option<u64>, clock: u64) -> Result<u64, BuildError> {
    match earlier {
        Some(u64::MAX) => Err(BuildError::NoHigherVersion),
        Some(earlier) if earlier >= clock => Ok(earlier.saturating_add(STEP)),
        _ => Ok(clock),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_rises_over_a_small_step_of_the_clock_but_not_over_a_wrong_date() {
        let now = 1_800_000_000_000_000;
        let minute = 60_000_000;
        assert_eq!(tick(now - 5, now), now);
        assert_eq!(tick(now, now), now + 1);
        assert_eq!(tick(now + 59 * minute, now), now + 59 * minute + 1);
        assert_eq!(tick(now + 61 * minute, now), now);
    }
}
