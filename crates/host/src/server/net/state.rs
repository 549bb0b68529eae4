//! What all connections share.

use std::sync::{Arc, OnceLock};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use crate::server::access::Tokens;
use crate::server::catalog::Catalog;
use crate::server::limits::ServerLimits;
use crate::server::metrics::ServerMetrics;
use crate::server::quota::TokenQuotas;

pub(crate) struct ServerState {
    pub(super) limits: ServerLimits,
    pub(super) tokens: Arc<Tokens>,
    /// Set only if there are tokens.
    pub(super) quotas: Option<TokenQuotas>,
    pub(super) metrics: Arc<ServerMetrics>,
    /// Empty until the first load is over.
    catalog: OnceLock<Arc<Catalog>>,
    /// One for each WebSocket.
    slots: Arc<Semaphore>,
    draining: watch::Sender<bool>,
}

impl ServerState {
    pub(crate) fn new(
        limits: ServerLimits,
        tokens: Arc<Tokens>,
        quotas: Option<TokenQuotas>,
        metrics: Arc<ServerMetrics>,
    ) -> Self {
        let slots = Semaphore::new(limits.connections).into();
        Self {
            limits,
            tokens,
            quotas,
            metrics,
            catalog: OnceLock::new(),
            slots,
            draining: Default::default(),
        }
    }

    /// Lets clients in.
    pub(crate) fn open(&self, catalog: Arc<Catalog>) {
        self.catalog.get_or_init(|| catalog);
    }

    pub(crate) fn begin_drain(&self) {
        self.draining.send_replace(true);
    }

    pub(super) fn catalog(&self) -> Option<&Arc<Catalog>> {
        self.catalog.get()
    }

    pub(super) fn take_slot(&self) -> Option<OwnedSemaphorePermit> {
        self.slots.clone().try_acquire_owned().ok()
    }

    pub(super) fn connections(&self) -> usize {
        self.limits.connections - self.slots.available_permits()
    }

    pub(super) fn is_draining(&self) -> bool {
        *self.draining.borrow()
    }

    /// Returns once a drain has begun.
    pub(super) async fn drain_begun(&self) {
        self.draining.subscribe().wait_for(|&draining| draining).await.ok();
    }
}
