//! Renews an instance's evidence. The back end's attester does the slow parts on another thread, so
//! the instance is asked only for its report.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use circlegame_ta::boundary::Attestation;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::handle::InstanceHandle;
use super::threads::{AbandonedThreads, DetachedThread};
use crate::server::log::causes;
use crate::server::metrics::Metrics;
use crate::{Attester, BackendError, HostError};

pub(super) struct Renewer {
    period: Duration,
    call_limit: Duration,
    hung: AbandonedThreads,
    metrics: Arc<Metrics>,
}

impl Renewer {
    pub(super) fn new(period: Duration, call_limit: Duration, metrics: Arc<Metrics>) -> Self {
        Self { period, call_limit, hung: AbandonedThreads::new(&metrics), metrics }
    }

    /// After a failure, the old evidence stays in `published` until the next period.
    pub(super) async fn run(
        &mut self,
        instance: &InstanceHandle,
        attester: Option<Arc<dyn Attester>>,
        published: &watch::Sender<Option<Arc<Attestation>>>,
    ) -> Infallible {
        loop {
            sleep(self.period).await;
            let renewed = match &attester {
                Some(attester) => self.renew_through(attester, instance).await,
                None => instance.attest(None).await,
            };
            match renewed {
                Ok(attestation) => drop(published.send_replace(Some(Arc::new(attestation)))),
                Err(error) => {
                    self.metrics.failed_renewals.inc();
                    tracing::warn!(error = causes(&error), "cannot renew the evidence");
                }
            }
        }
    }

    async fn renew_through(
        &mut self,
        attester: &Arc<dyn Attester>,
        instance: &InstanceHandle,
    ) -> Result<Attestation, HostError> {
        let request = self.call(attester, |attester| attester.request()).await?;
        let report = instance.attest(Some(request)).await?;
        let evidence = self.call(attester, |attester| attester.complete(report.evidence)).await?;
        Ok(Attestation { evidence, ..report })
    }

    async fn call<T: Send + 'static>(
        &mut self,
        attester: &Arc<dyn Attester>,
        call: impl FnOnce(&dyn Attester) -> Result<T, BackendError> + Send + 'static,
    ) -> Result<T, HostError> {
        if self.hung.is_full() {
            return Err(HostError::Backend("too many earlier renewals still hang".into()));
        }
        let attester = attester.clone();
        let work = move || call(&*attester).map_err(HostError::Backend);
        let mut thread = DetachedThread::spawn("attester", work);
        timeout(self.call_limit, thread.join()).await.unwrap_or_else(|_| {
            self.hung.add(thread);
            Err(HostError::Hung(self.call_limit))
        })
    }
}
