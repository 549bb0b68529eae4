//! Notices an instance's thread that is stuck, in a call into a back end or in a wait for the disk.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use circlegame_protocol::Evidence;
use tokio::time::sleep;

use crate::{Attester, Backend, BackendError, HostError, Instance, StorageDevice};

/// The thread hangs if this many checks in a row find it at one place. Counting checks, and not reading the
/// clock, means that a pause of the whole process counts as one check however long it lasts.
const CHECKS: u32 = 20;

/// Watches one thread.
pub(super) struct Watchdog {
    limit: Duration,
    /// It grows at the start and the end of each call and each rest, and is even only during a rest.
    progress: AtomicU64,
    has_expired: AtomicBool,
}

impl Watchdog {
    pub(super) fn new(limit: Duration) -> Self {
        Self { limit, progress: 1.into(), has_expired: false.into() }
    }

    /// Returns once a call, or the work between two, has lasted for the limit.
    pub(super) async fn expired(&self) -> HostError {
        let mut last_seen = 0;
        let mut checks = 0;
        while checks < CHECKS {
            sleep(self.limit / CHECKS).await;
            let progress = self.progress.load(Relaxed);
            let is_same_call = progress % 2 == 1 && progress == last_seen;
            checks = if is_same_call { checks + 1 } else { 0 };
            last_seen = progress;
        }
        self.has_expired.store(true, Relaxed);
        HostError::Hung(self.limit)
    }

    /// A call that returns after the watchdog has expired fails, so its result is never used.
    fn watch<T>(&self, call: impl FnOnce() -> Result<T, BackendError>) -> Result<T, BackendError> {
        let outcome = self.mark(2, call);
        if self.has_expired.load(Relaxed) { Err("it returned too late".into()) } else { outcome }
    }

    /// For a wait that may last for ever.
    pub(super) fn rest<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.mark(1, wait)
    }

    fn mark<T>(&self, step: u64, work: impl FnOnce() -> T) -> T {
        self.progress.fetch_add(step, Relaxed);
        let outcome = work();
        self.progress.fetch_add(step, Relaxed);
        outcome
    }
}

/// A back end whose every call is watched, from the start of an instance to its drop.
pub(super) struct WatchedBackend<'a> {
    pub(super) backend: &'a dyn Backend,
    pub(super) watchdog: Arc<Watchdog>,
}

impl Backend for WatchedBackend<'_> {
    fn start(&self) -> Result<Box<dyn Instance>, BackendError> {
        let instance = self.watchdog.watch(|| self.backend.start())?;
        Ok(Box::new(WatchedInstance { instance: Some(instance), watchdog: self.watchdog.clone() }))
    }

    fn storage_device(&self) -> Option<Arc<dyn StorageDevice>> {
        self.backend.storage_device()
    }
}

struct WatchedInstance {
    /// `None` only while it is dropped.
    instance: Option<Box<dyn Instance>>,
    watchdog: Arc<Watchdog>,
}

impl WatchedInstance {
    fn watch<'a, T>(
        &'a mut self,
        call: impl FnOnce(&'a mut Box<dyn Instance>) -> Result<T, BackendError>,
    ) -> Result<T, BackendError> {
        let instance = self.instance.as_mut().ok_or("it has stopped")?;
        self.watchdog.watch(|| call(instance))
    }
}

impl Instance for WatchedInstance {
    fn call(&mut self, parts: &[&[u8]]) -> Result<&[u8], BackendError> {
        self.watch(|instance| instance.call(parts))
    }

    fn attester(&self) -> Option<Arc<dyn Attester>> {
        self.watchdog.watch(|| Ok(self.instance.as_deref().and_then(Instance::attester))).ok()?
    }

    fn attestation_request(&mut self) -> Result<Vec<u8>, BackendError> {
        self.watch(|instance| instance.attestation_request())
    }

    fn complete_evidence(&mut self, evidence: Evidence) -> Result<Evidence, BackendError> {
        self.watch(|instance| instance.complete_evidence(evidence))
    }
}

impl Drop for WatchedInstance {
    fn drop(&mut self) {
        let stop = || {
            self.instance = None;
            Ok(())
        };
        self.watchdog.watch(stop).ok();
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn neither_rest_nor_a_run_of_calls_is_a_hang() {
        let watchdog = Watchdog::new(Duration::from_millis(20));
        let mut expired = pin!(watchdog.expired());
        let resting = [2; 2 * CHECKS as usize];
        let each_in_a_new_call = (3..).step_by(2).take(resting.len());
        for progress in resting.into_iter().chain(each_in_a_new_call) {
            watchdog.progress.store(progress, Relaxed);
            sleep(Duration::from_millis(2)).await;
            assert!(expired.as_mut().now_or_never().is_none());
        }
    }

    #[tokio::test]
    async fn a_wait_between_two_calls_is_a_hang() {
        let watchdog = Watchdog::new(Duration::from_millis(20));
        watchdog.rest(|| assert_eq!(watchdog.progress.load(Relaxed) % 2, 0));
        watchdog.watch(|| Ok(())).unwrap();
        assert!(tokio::time::timeout(Duration::from_secs(60), watchdog.expired()).await.is_ok());
    }

    #[tokio::test]
    async fn a_pause_of_the_process_counts_as_one_check() {
        let watchdog = Watchdog::new(Duration::from_millis(20));
        let mut expired = pin!(watchdog.expired());
        // A call has begun. Then no task runs for twice the limit, as in a process that is stopped.
        watchdog.progress.store(1, Relaxed);
        assert!(expired.as_mut().now_or_never().is_none());
        std::thread::sleep(2 * watchdog.limit);
        for _ in 0..CHECKS / 2 {
            sleep(Duration::from_millis(1)).await;
            assert!(expired.as_mut().now_or_never().is_none());
        }
        assert!(matches!(expired.await, HostError::Hung(_)));
        assert!(watchdog.watch(|| Ok(())).is_err());
    }
}
