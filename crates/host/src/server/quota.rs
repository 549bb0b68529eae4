//! How many queries each bearer token may have answered.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use circlegame_core::header::Hash;
use circlegame_protocol::message::Reason;
use governor::clock::{Clock, MonotonicClock, Reference};
use governor::middleware::NoOpMiddleware;
use governor::nanos::Nanos;
use governor::state::StateStore;
use governor::{Quota, RateLimiter};

use crate::HostError;

/// `governor` counts nanoseconds in 64 bits, which overflow after 584 years.
const LONGEST_SPAN: Duration = Duration::from_hours(100 * 366 * 24);

/// A token can use its whole quota at once, and regains it evenly over the span.
pub(crate) struct TokenQuotas<C: Clock = MonotonicClock> {
    limiter: RateLimiter<Hash, RefillTimes, C, NoOpMiddleware<C::Instant>>,
    refill_times: RefillTimes,
    /// The time in which a token regains one query.
    period: Nanos,
    /// No earlier than the limiter's own start, from which the refill times count.
    start: C::Instant,
}

/// For the hash of each token, the time at which its quota is whole again. It stands in for
/// `governor`'s own store, which cannot give queries back.
#[derive(Clone, Default)]
struct RefillTimes(Arc<Mutex<HashMap<Hash, Nanos>>>);

/// The queries of one request. Dropping it gives them back, unless it was [kept](Self::keep).
pub(super) struct Charge<'a> {
    refill_times: &'a RefillTimes,
    token: Hash,
    refund: Option<Nanos>,
}

impl<C: Clock> TokenQuotas<C> {
    pub(super) fn new(queries: NonZeroU32, span: Duration, clock: C) -> Result<Self, HostError> {
        let period = (span / queries.get()).max(Duration::from_nanos(1));
        let quota = Quota::with_period(period).filter(|_| !span.is_zero() && span <= LONGEST_SPAN);
        let quota = quota.ok_or(HostError::BadQuotaSpan)?.allow_burst(queries);
        let refill_times = RefillTimes::default();
        let limiter = RateLimiter::new(quota, refill_times.clone(), clock);
        Ok(Self { start: limiter.clock().now(), limiter, refill_times, period: period.into() })
    }

    /// Takes all of a request's queries from the quota of an admitted token, or none.
    pub(super) fn charge(&self, token: Hash, queries: u16) -> Result<Charge<'_>, Reason> {
        let count = NonZeroU32::new(queries.into()).ok_or(Reason::BAD_MESSAGE)?;
        self.forget_whole_quotas();
        let verdict = self.limiter.check_key_n(&token, count);
        verdict.map_err(|_| Reason::LARGER_THAN_QUOTA)?.map_err(|_| Reason::OVER_QUOTA)?;
        let refund = Some(self.period * queries.into());
        Ok(Charge { refill_times: &self.refill_times, token, refund })
    }

    /// Makes room before the map would grow. It goes by the time and not by the tokens' file, so
    /// that a token which a half-written file lacks for a moment does not start afresh.
    fn forget_whole_quotas(&self) {
        let mut times = self.refill_times.lock();
        if times.len() == times.capacity() {
            let now = self.limiter.clock().now().duration_since(self.start);
            times.retain(|_, whole_at| *whole_at > now);
            // Or a map that is exactly full would be searched for every request.
            times.reserve(1);
        }
    }
}

impl RefillTimes {
    fn lock(&self) -> MutexGuard<'_, HashMap<Hash, Nanos>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl StateStore for RefillTimes {
    type Key = Hash;

    fn measure_and_replace<T, F, E>(&self, token: &Hash, decide: F) -> Result<T, E>
    where
        F: Fn(Option<Nanos>) -> Result<(T, Nanos), E>,
    {
        let mut times = self.lock();
        let (outcome, whole_at) = decide(times.get(token).copied())?;
        times.insert(*token, whole_at);
        Ok(outcome)
    }
}

impl Charge<'_> {
    pub(super) fn keep(mut self) {
        self.refund = None;
    }
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        if let Some(refund) = self.refund
            && let Some(whole_at) = self.refill_times.lock().get_mut(&self.token)
        {
            *whole_at = Nanos::saturating_sub(*whole_at, refund);
        }
    }
}

#[cfg(test)]
mod tests {
    use governor::clock::FakeRelativeClock;

    use super::*;

    const HOUR: Duration = Duration::from_hours(1);

    fn sixty_an_hour() -> TokenQuotas<FakeRelativeClock> {
        TokenQuotas::new(60.try_into().unwrap(), HOUR, FakeRelativeClock::default()).unwrap()
    }

    #[test]
    fn a_quota_comes_back_evenly_and_cannot_be_saved_up() {
        let quotas = sixty_an_hour();
        let spend = |queries| quotas.charge([0; 32], queries).map(Charge::keep);
        assert_eq!([spend(60), spend(1)], [Ok(()), Err(Reason::OVER_QUOTA)]);
        quotas.limiter.clock().advance(HOUR / 6);
        assert_eq!([spend(11), spend(10)], [Err(Reason::OVER_QUOTA), Ok(())]);
        for _ in 0..3 {
            quotas.limiter.clock().advance(HOUR);
            drop(quotas.charge([0; 32], 60).unwrap());
        }
        assert_eq!([spend(60), spend(1)], [Ok(()), Err(Reason::OVER_QUOTA)]);
    }

    #[test]
    fn only_tokens_whose_quota_is_whole_again_are_forgotten() {
        let quotas = sixty_an_hour();
        for token in 1..=255 {
            quotas.charge([token; 32], 60).unwrap().keep();
            assert_eq!(quotas.charge([token; 32], 1).err(), Some(Reason::OVER_QUOTA));
            assert_eq!(quotas.charge([token - 1; 32], 31).is_ok(), token == 1);
            quotas.limiter.clock().advance(HOUR / 2);
        }
        assert!(quotas.refill_times.lock().len() < 16);
    }
}
