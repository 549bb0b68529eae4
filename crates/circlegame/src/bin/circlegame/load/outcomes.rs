//! What became of the queries.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use circlegame::{Answer, DictionaryInfo};
use hdrhistogram::Histogram;
use serde_json::{Map, Value, json};

use super::schedule::Schedule;
use super::workload::Workload;

/// The text of some errors comes from the server, so the number of distinct ones needs a bound.
const MAX_CAUSES: usize = 32;

/// How rarely a dictionary that keeps its promise may be called wrong.
const FALSE_ALARM: f64 = 1e-6;

const PERCENTILES: [(&str, f64); 5] =
    [("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("p999", 0.999), ("max", 1.0)];

pub(super) struct LoadOutcomes {
    schedule: Schedule,
    workload: Arc<Workload>,
    clients: usize,
    /// In microseconds, for each answered query.
    latencies: Histogram<u64>,
    /// The end of the schedule, or the last answer if that came later.
    end: Duration,
    /// The queries that failed, by cause.
    errors: BTreeMap<String, u64>,
    /// The answers that called a member clear.
    missed: u64,
    /// The indexes in the workload of the made-up items that were called listed.
    false_positives: BTreeSet<usize>,
    versions: BTreeSet<u64>,
    fpr_bits: u8,
}

impl LoadOutcomes {
    pub(super) fn new(schedule: Schedule, workload: Arc<Workload>, clients: usize) -> Self {
        Self {
            schedule,
            workload,
            clients,
            latencies: Histogram::new_with_max(1 << 40, 3).expect("the bounds are valid"),
            end: schedule.due_at(schedule.requests()),
            errors: BTreeMap::new(),
            missed: 0,
            false_positives: BTreeSet::new(),
            versions: BTreeSet::new(),
            fpr_bits: u8::MAX,
        }
    }

    /// Answers are checked against the highest false-positive rate of the dictionaries noted.
    pub(super) fn note_promise(&mut self, dictionary: &DictionaryInfo) {
        self.fpr_bits = self.fpr_bits.min(dictionary.fpr_bits());
    }

    pub(super) fn answer(&mut self, request: u64, answers: &[Answer], at: Duration) {
        let latency = at.saturating_sub(self.schedule.due_at(request));
        self.latencies.saturating_record_n(latency.as_micros() as u64, answers.len() as u64);
        self.end = self.end.max(at);
        let mut version = None;
        for (answer, index) in answers.iter().zip(self.workload.indexes(request)) {
            match (self.workload.is_member(index), answer.is_listed()) {
                (true, false) => self.missed += 1,
                (false, true) => drop(self.false_positives.insert(index)),
                _ => {}
            }
            if version != Some(answer.dictionary_version()) {
                version = Some(answer.dictionary_version());
                self.versions.extend(version);
            }
        }
    }

    pub(super) fn fail(&mut self, request: u64, error: &anyhow::Error) {
        self.count_error(request..request + 1, format!("{error:#}"));
    }

    pub(super) fn skip(&mut self, requests: Range<u64>) {
        if !requests.is_empty() {
            self.count_error(requests, "not sent, since too many were unanswered".into());
        }
    }

    fn count_error(&mut self, requests: Range<u64>, cause: String) {
        let has_room = self.errors.len() < MAX_CAUSES || self.errors.contains_key(&cause);
        let cause = if has_room { cause } else { "other causes".into() };
        *self.errors.entry(cause).or_default() += self.schedule.queries_in(requests);
    }

    pub(super) fn print(&self, as_json: bool) -> io::Result<()> {
        let offered = self.schedule.queries();
        let rate = self.schedule.rate();
        let clients = self.clients;
        let per_request = self.schedule.per_request();
        let answered = self.latencies.len();
        let seconds = self.end.as_secs_f64();
        let achieved = answered as f64 / seconds;
        let failed: u64 = self.errors.values().sum();
        let wrong = self.missed + self.excess_hits();
        let false_positives = self.false_positives.len();
        let latencies = PERCENTILES.map(|(name, quantile)| {
            (name, (answered > 0).then(|| self.latencies.value_at_quantile(quantile) as f64 / 1e3))
        });

        let mut out = io::stdout().lock();
        if as_json {
            let latencies: Map<_, _> =
                latencies.into_iter().map(|(name, ms)| (name.into(), Value::from(ms))).collect();
            let report = json!({
                "offered_rate": rate,
                "achieved_rate": achieved,
                "seconds": seconds,
                "clients": clients,
                "per_request": per_request,
                "queries": offered,
                "answered": answered,
                "failed": failed,
                "wrong": wrong,
                "false_positives": false_positives,
                "errors": self.errors,
                "versions": self.versions,
                "latency_ms": latencies,
            });
            return writeln!(out, "{report}");
        }
        writeln!(out, "offered:  {offered} queries at {rate} a second")?;
        writeln!(out, "clients:  {clients}, with {per_request} in each request")?;
        writeln!(out, "answered: {answered} in {seconds:.2} s, or {achieved:.0} a second")?;
        writeln!(out, "wrong:    {wrong} ({false_positives} made-up items were listed)")?;
        writeln!(out, "failed:   {failed}")?;
        for (cause, count) in &self.errors {
            writeln!(out, "          {count}: {cause}")?;
        }
        for (name, ms) in latencies {
            let label = format!("{name}:");
            ms.map_or(Ok(()), |ms| writeln!(out, "{label:9} {ms:.1} ms"))?;
        }
        Ok(())
    }

    /// The run fails if an answer was wrong, or if there was none. Failed queries are only reported.
    pub(super) fn verdict(&self) -> Result<()> {
        ensure!(self.missed == 0, "wrong answers: a member was not listed, {} times", self.missed);
        ensure!(
            self.excess_hits() == 0,
            "wrong answers: {} of {} made-up items were listed, too many for a rate of 2^-{}",
            self.false_positives.len(),
            self.workload.others(),
            self.fpr_bits,
        );
        ensure!(!self.latencies.is_empty(), "no query was answered");
        Ok(())
    }

    /// The false positives beyond what chance explains. Each version has its own.
    fn excess_hits(&self) -> u64 {
        let trials = self.workload.others() as f64 * self.versions.len() as f64;
        let most = most_by_chance(trials * 0.5f64.powi(self.fpr_bits.into()));
        (self.false_positives.len() as u64).saturating_sub(most)
    }
}

/// The most events that chance explains, if `mean` are expected, by Chernoff's bound.
fn most_by_chance(mean: f64) -> u64 {
    let log_tail = |count: f64| count - mean + count * (mean / count).ln();
    let mut most = mean as u64;
    while log_tail(most as f64 + 1.0) > FALSE_ALARM.ln() {
        most += 1;
    }
    most
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chance_explains_about_five_deviations() {
        assert_eq!([0.0, 1e-9, 1e-4].map(most_by_chance), [0, 0, 1]);
        assert!((10_475..10_550).contains(&most_by_chance(10_000.0)));
    }
}
