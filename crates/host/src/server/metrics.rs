//! What `/metrics` shows. It all comes from clear envelopes, signed headers and the clock, since
//! the host has nothing else.

mod page;

use std::sync::Arc;
use std::time::Duration;

use circlegame_protocol::frame::{Envelope, FrameType};
use circlegame_protocol::message::Reason;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

use super::retained::RetainedDictionary;

pub(super) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

const PREFIX: &str = "circlegame";

const SECONDS: [f64; 13] =
    [0.005, 0.01, 0.02, 0.035, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0, 2.5, 5.0, 10.0];

const REASONS: &[(Reason, &str)] = &[
    (Reason::BUSY, "busy"),
    (Reason::FAILED, "failed"),
    (Reason::DRAINING, "draining"),
    (Reason::LOCKED, "locked"),
    (Reason::BAD_MESSAGE, "bad_message"),
    (Reason::TOO_LARGE, "too_large"),
    (Reason::NO_COMMON_VERSION, "no_common_version"),
    (Reason::WRONG_KEY, "wrong_key"),
    (Reason::OVER_QUOTA, "over_quota"),
    (Reason::LARGER_THAN_QUOTA, "larger_than_quota"),
];

/// The refusals that can come before a connection has picked one of several dictionaries.
const EARLY_REASONS: &[(Reason, &str)] = &[
    (Reason::DRAINING, "draining"),
    (Reason::BAD_MESSAGE, "bad_message"),
    (Reason::TOO_LARGE, "too_large"),
    (Reason::NO_COMMON_VERSION, "no_common_version"),
    (Reason::UNKNOWN_DICTIONARY, "unknown_dictionary"),
];

/// What belongs to no one dictionary.
pub(crate) struct ServerMetrics {
    pub(super) denials: CountersByReason,
    pub(super) timeouts: CountersByReason,
    /// Of connections that have picked no dictionary.
    pub(super) refusals: CountersByReason,
    /// Those of a server's only dictionary. They need no name, so they show during the first load.
    only: Option<Arc<Metrics>>,
    reload_failures: &'static [&'static str],
    registry: Registry,
}

/// One dictionary's metrics.
pub(crate) struct Metrics {
    queries: Counter,
    changed: Counter,
    durations: Histogram,
    pub(super) refusals: CountersByReason,
    pub(super) sessions: Counter,
    pub(super) reloads: Counter,
    pub(super) failed_reloads: CountersByReason,
    pub(super) is_stale: Gauge,
    pub(super) restarts: Counter,
    pub(super) hangs: Counter,
    pub(super) abandoned_threads: Gauge,
    pub(super) failed_renewals: Counter,
    pub(super) keys: Counter,
    label: Option<String>,
    registry: Registry,
}

/// One dictionary's state at one moment.
#[derive(Default)]
pub(super) struct DictionaryGauges {
    pub(super) queued: usize,
    pub(super) workers: usize,
    pub(super) workers_ready: usize,
    pub(super) workers_awaiting_key: usize,
    pub(super) workers_resident: usize,
    pub(super) workers_with_oram: usize,
    /// `None` during the first load.
    pub(super) dictionary: Option<RetainedDictionary>,
}

/// Counters that differ in their `reason`.
#[derive(Clone)]
pub(super) struct CountersByReason(Family<[(&'static str, &'static str); 1], Counter>);

impl ServerMetrics {
    pub(super) fn new(dictionaries: usize, reload_failures: &'static [&'static str]) -> Self {
        let mut registry = registry_for(None);
        let r = &mut registry;
        let only = (dictionaries == 1).then(|| Arc::new(Metrics::new(None, reload_failures)));
        Self {
            denials: CountersByReason::new(
                r,
                "denied_connections",
                "WebSocket upgrades turned away",
                &["unauthorized", "draining", "not_ready", "full"],
            ),
            timeouts: CountersByReason::new(
                r,
                "timeouts",
                "Connections closed for taking too long",
                &["request", "handshake", "write", "idle"],
            ),
            refusals: match &only {
                Some(only) => only.refusals.clone(),
                None => CountersByReason::refusals(r, EARLY_REASONS),
            },
            only,
            reload_failures,
            registry,
        }
    }

    /// Call it once for each dictionary.
    pub(super) fn for_dictionary(&self, name: &str) -> Arc<Metrics> {
        self.only.clone().unwrap_or_else(|| Metrics::new(Some(name), self.reload_failures).into())
    }

    pub(super) fn only(&self) -> Option<&Metrics> {
        self.only.as_deref()
    }

    pub(super) fn render(
        &self,
        connections: usize,
        dictionaries: &[(&Metrics, DictionaryGauges)],
    ) -> String {
        let mut own = registry_for(None);
        own.register("connections", "Open WebSockets", ConstGauge::new(connections as i64));
        let written =
            prometheus_client::metrics::counter::ConstCounter::new(crate::scratch_bytes_written());
        own.register(
            "scratch_written_bytes",
            "Bytes that this process wrote to scratch files",
            written,
        );
        let gauges: Vec<_> =
            dictionaries.iter().map(|(metrics, now)| metrics.gauges(now)).collect();
        let counters = dictionaries.iter().map(|(metrics, _)| &metrics.registry);
        page::render([&own].into_iter().chain(&gauges).chain(counters).chain([&self.registry]))
    }
}

impl Metrics {
    fn new(label: Option<&str>, reload_failures: &[&'static str]) -> Self {
        let mut registry = registry_for(label);
        let r = &mut registry;
        Self {
            queries: counter(r, "queries", "Queries answered"),
            changed: counter(r, "changed_requests", "Requests that named another version"),
            durations: add(
                r,
                "request_duration_seconds",
                "From a request's arrival to its answers",
                Histogram::new(SECONDS),
            ),
            refusals: CountersByReason::refusals(r, REASONS),
            sessions: counter(r, "sessions", "Sessions opened"),
            reloads: counter(r, "reloads", "Switches to a new dictionary"),
            failed_reloads: CountersByReason::new(
                r,
                "reload_failures",
                "New dictionaries refused",
                reload_failures,
            ),
            is_stale: add(r, "last_reload_failed", "1 if the last reload failed", Gauge::default()),
            restarts: counter(r, "worker_restarts", "Instances started in place of dead ones"),
            hangs: counter(r, "worker_hangs", "Instances given up for a call that did not return"),
            abandoned_threads: add(
                r,
                "abandoned_threads",
                "Threads that still hang in a back end",
                Gauge::default(),
            ),
            failed_renewals: counter(r, "evidence_failures", "Failures to renew evidence"),
            keys: counter(r, "keys_received", "Keys of secret dictionaries that workers took"),
            label: label.map(Into::into),
            registry,
        }
    }

    pub(super) fn replied(&self, envelope: Envelope, waited: Duration) {
        if envelope.kind == FrameType::Answers {
            self.queries.inc_by(envelope.count.into());
            self.durations.observe(waited.as_secs_f64());
        } else {
            self.changed.inc();
        }
    }

    fn gauges(&self, now: &DictionaryGauges) -> Registry {
        let mut gauges = registry_for(self.label.as_deref());
        let mut gauge = |name: &str, help: &str, value: u64| {
            gauges.register(name, help, ConstGauge::new(i64::try_from(value).unwrap_or(i64::MAX)));
        };
        gauge("queued_queries", "Room taken in the workers' queues", now.queued as u64);
        gauge("workers", "Workers", now.workers as u64);
        gauge("workers_ready", "Workers that take clients", now.workers_ready as u64);
        let awaiting_key = now.workers_awaiting_key as u64;
        gauge("workers_awaiting_key", "Workers that wait for a key", awaiting_key);
        let (resident, with_oram) = (now.workers_resident as u64, now.workers_with_oram as u64);
        gauge("workers_resident", "Workers that hold the whole dictionary inside", resident);
        gauge("workers_with_oram", "Workers that hold an ORAM inside too", with_oram);
        if let Some(dictionary) = &now.dictionary {
            let info = dictionary.info();
            gauge("dictionary_version", "The version in service", info.version());
            gauge("dictionary_entries", "Its entries", info.entries());
            gauge("dictionary_bytes", "Its size, without its patch", dictionary.base().file_len());
            let changes = info.patch().map_or(0, |patch| patch.added.saturating_add(patch.removed));
            gauge("dictionary_patch_changes", "The changes in its patch", changes);
            gauge("dictionary_built_timestamp_seconds", "When it was built", info.built_at().0);
            if let Some(expiry) = info.expires_at() {
                gauge("dictionary_expiry_timestamp_seconds", "When it expires", expiry.0);
            }
        }
        gauges
    }
}

impl CountersByReason {
    /// The reasons start at zero, or a rate would miss the first event of each.
    fn new(registry: &mut Registry, name: &str, help: &str, reasons: &[&'static str]) -> Self {
        let counters = Self(add(registry, name, help, Family::default()));
        for &reason in reasons {
            counters.0.get_or_create(&[("reason", reason)]).inc_by(0);
        }
        counters
    }

    pub(super) fn count(&self, reason: &'static str) {
        self.0.get_or_create(&[("reason", reason)]).inc();
    }

    fn refusals(registry: &mut Registry, reasons: &[(Reason, &'static str)]) -> Self {
        let labels: Vec<_> = reasons.iter().map(|(_, label)| *label).collect();
        Self::new(registry, "refusals", "Requests and sessions refused", &labels)
    }

    pub(super) fn count_refusal(&self, reason: Reason) {
        // That is the usual reply to a provider who watches, and no sign of trouble.
        if reason == Reason::NO_KEY_WANTED {
            return;
        }
        let known = REASONS.iter().chain(EARLY_REASONS).find(|(known, _)| *known == reason);
        self.count(known.map_or("other", |(_, label)| label));
    }
}

fn registry_for(dictionary: Option<&str>) -> Registry {
    let label = dictionary.map(|name| ("dictionary".into(), name.to_owned().into()));
    Registry::with_prefix_and_labels(PREFIX, label.into_iter())
}

fn counter(registry: &mut Registry, name: &str, help: &str) -> Counter {
    add(registry, name, help, Counter::default())
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}
