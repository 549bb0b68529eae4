//! When each request is due, and how many queries it has.

use std::ops::Range;
use std::time::Duration;

/// Requests are numbered from zero, and evenly spaced. Only the last can be short.
#[derive(Clone, Copy)]
pub(super) struct Schedule {
    rate: f64,
    queries: u64,
    per_request: u64,
}

impl Schedule {
    pub(super) fn new(rate: f64, seconds: f64, per_request: u64) -> Self {
        Self { rate, queries: ((rate * seconds).round() as u64).max(1), per_request }
    }

    pub(super) fn rate(self) -> f64 {
        self.rate
    }

    pub(super) fn queries(self) -> u64 {
        self.queries
    }

    pub(super) fn per_request(self) -> u64 {
        self.per_request
    }

    pub(super) fn requests(self) -> u64 {
        self.queries.div_ceil(self.per_request)
    }

    /// The number of queries in these requests.
    pub(super) fn queries_in(self, requests: Range<u64>) -> u64 {
        self.queries_before(requests.end) - self.queries_before(requests.start)
    }

    pub(super) fn queries_before(self, request: u64) -> u64 {
        self.queries.min(request * self.per_request)
    }

    /// When a request is due, from the start. For the one after the last, that is the end.
    pub(super) fn due_at(self, request: u64) -> Duration {
        Duration::from_secs_f64(self.queries_before(request) as f64 / self.rate)
    }

    /// The number of requests that are due by then.
    pub(super) fn due_by(self, elapsed: Duration) -> u64 {
        let queries = (elapsed.as_secs_f64() * self.rate) as u64;
        self.requests().min(queries / self.per_request + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_are_evenly_spaced_and_the_last_is_short() {
        let schedule = Schedule::new(100.0, 2.5, 100);
        assert_eq!((schedule.requests(), schedule.queries_in(1..3)), (3, 150));
        assert_eq!([0, 2, 3].map(|n| schedule.due_at(n).as_millis()), [0, 2000, 2500]);
        let due = [0, 999, 1000, 9000].map(|ms| schedule.due_by(Duration::from_millis(ms)));
        assert_eq!(due, [1, 1, 2, 3]);
    }
}
