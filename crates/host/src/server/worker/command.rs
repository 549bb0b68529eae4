//! What an instance's thread is asked to do, and what it sends back.

use std::sync::mpsc;

use circlegame_protocol::frame::RequestId;
use circlegame_protocol::message::Reason;
use circlegame_ta::boundary::{Attestation, Placement, SessionId};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::queue::{ConnectionId, QueuedFrame};
use crate::server::retained::RetainedDictionary;
use crate::{HostError, ReloadError};

pub(super) enum InstanceCommand {
    Open(OpenRequest),
    Frame(QueuedFrame),
    Close(ConnectionId),
    Key(KeyRequest),
    Update(Box<UpdateRequest>),
    Attest(AttestRequest),
}

/// Opens a client's session.
pub(super) struct OpenRequest {
    pub(super) connection: ConnectionId,
    pub(super) hello: Box<[u8]>,
    pub(super) greeting: Box<[u8]>,
    pub(super) welcome: oneshot::Sender<Result<Vec<u8>, Reason>>,
    pub(super) outbox: UnboundedSender<FrameOutcome>,
    pub(super) permit: OwnedSemaphorePermit,
}

/// What becomes of a frame of queries.
pub(crate) enum FrameOutcome {
    Sealed(Vec<u8>),
    Refused(RequestId, Reason),
}

/// Takes one step in the release of a secret dictionary's key.
pub(super) struct KeyRequest {
    pub(super) step: KeyStep,
    pub(super) reply: oneshot::Sender<KeyOutcome>,
    pub(super) permit: OwnedSemaphorePermit,
}

pub(crate) enum KeyStep {
    Open { hello: Box<[u8]>, greeting: Box<[u8]> },
    Deliver { channel: SessionId, frame: Box<[u8]> },
}

/// The channel, and the message for the provider.
pub(super) type KeyOutcome = Result<(SessionId, Vec<u8>), Reason>;

/// Moves an instance towards a version of the dictionary. It cancels any earlier such request.
pub(super) struct UpdateRequest {
    pub(super) dictionary: RetainedDictionary,
    pub(super) goal: UpdateGoal,
    /// Gets the outcome. It is dropped unused if the instance dies, or if it is to serve a
    /// dictionary whose key it does not have.
    pub(super) outcome: mpsc::Sender<UpdateOutcome>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum UpdateGoal {
    /// Loaded beside the version in service.
    Loaded,
    /// In service, and loaded first if need be.
    Serving,
}

pub(super) type UpdateOutcome = Result<(), ReloadError>;

/// Asks for fresh evidence.
pub(super) struct AttestRequest {
    /// The request of the back end's attester, which will also complete the evidence. With `None`,
    /// the instance does both itself.
    pub(super) request: Option<Vec<u8>>,
    pub(super) reply: oneshot::Sender<Result<Attestation, HostError>>,
}

/// Which connections an instance takes, and what it holds. During a reload it can take both kinds.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Readiness {
    pub(super) takes_clients: bool,
    pub(super) awaits_key: bool,
    pub(super) placement: Placement,
}
