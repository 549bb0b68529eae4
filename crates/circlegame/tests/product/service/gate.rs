//! A back end that blocks on a channel where a test tells it to.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};

use circlegame::backend::{Attester, Backend, BackendError, Instance};
use circlegame::{Evidence, Server, ServerBuilder, Sim};
use circlegame_ta::boundary::{Call, decode_head};
use tokio::sync::oneshot;

use super::reload::version;

/// A place at which a thread can be blocked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum GatePoint {
    Open,
    Start,
    AnyCall,
    Switch,
    Stop,
    AttesterRequest,
    AttesterComplete,
}

#[derive(Default)]
pub(super) struct Gates {
    closed: Mutex<Vec<ClosedGate>>,
    /// Fails every call and every start.
    pub(super) is_broken: AtomicBool,
    /// The number of completed pieces of evidence, which is also what each holds.
    evidence: AtomicU8,
}

struct ClosedGate {
    point: GatePoint,
    arrival: oneshot::Sender<()>,
    held: mpsc::Receiver<()>,
}

/// Dropping it lets the thread go on.
pub(super) struct Gate {
    reached: oneshot::Receiver<()>,
    _hold: mpsc::Sender<()>,
}

/// A server of version 1.
pub(super) fn gated() -> (ServerBuilder, Arc<Gates>) {
    let gates = Arc::new(Gates::default());
    let opener = gates.clone();
    let open = move || {
        opener.pass(GatePoint::Open);
        Ok(version(1))
    };
    (Server::builder_with(open, Gated(gates.clone())), gates)
}

impl Gates {
    /// Blocks the next thread that comes to `point`.
    pub(super) fn close(&self, point: GatePoint) -> Gate {
        let (arrival, reached) = oneshot::channel();
        let (_hold, held) = mpsc::channel();
        self.closed.lock().unwrap().push(ClosedGate { point, arrival, held });
        Gate { reached, _hold }
    }

    fn pass(&self, point: GatePoint) {
        let gate = self.closed.lock().unwrap().extract_if(.., |gate| gate.point == point).next();
        if let Some(ClosedGate { arrival, held, .. }) = gate {
            arrival.send(()).ok();
            held.recv().ok();
        }
    }

    fn check(&self) -> Result<(), BackendError> {
        if self.is_broken.load(SeqCst) { Err("broken".into()) } else { Ok(()) }
    }
}

impl Gate {
    pub(super) async fn reached(&mut self) {
        (&mut self.reached).await.unwrap();
    }

    pub(super) fn is_reached(&mut self) -> bool {
        self.reached.try_recv().is_ok()
    }
}

struct Gated(Arc<Gates>);

impl Backend for Gated {
    fn start(&self) -> Result<Box<dyn Instance>, BackendError> {
        self.0.check()?;
        self.0.pass(GatePoint::Start);
        Ok(Box::new(GatedInstance { sim: Sim::new().start()?, gates: self.0.clone() }))
    }
}

struct GatedInstance {
    sim: Box<dyn Instance>,
    gates: Arc<Gates>,
}

impl Instance for GatedInstance {
    fn call(&mut self, parts: &[&[u8]]) -> Result<&[u8], BackendError> {
        self.gates.check()?;
        self.gates.pass(GatePoint::AnyCall);
        if decode_head(parts[0].try_into()?) == Ok(Call::Switch) {
            self.gates.pass(GatePoint::Switch);
        }
        self.sim.call(parts)
    }

    fn attester(&self) -> Option<Arc<dyn Attester>> {
        Some(self.gates.clone())
    }
}

impl Drop for GatedInstance {
    fn drop(&mut self) {
        self.gates.pass(GatePoint::Stop);
    }
}

impl Attester for Gates {
    fn request(&self) -> Result<Vec<u8>, BackendError> {
        self.pass(GatePoint::AttesterRequest);
        Ok(Vec::new())
    }

    fn complete(&self, evidence: Evidence) -> Result<Evidence, BackendError> {
        self.pass(GatePoint::AttesterComplete);
        Ok(Evidence { data: vec![self.evidence.fetch_add(1, SeqCst)], ..evidence })
    }
}
