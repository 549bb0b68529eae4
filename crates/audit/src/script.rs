//! Recorded runs of the trusted application, for the `subject` program to replay under a tool.

use circlegame_core::{Engine, Identifier};
use circlegame_host::Dictionary;

use crate::fixtures::{item, policy};
use crate::manual::{ManualHost, Received};
use crate::seeded::{RecordedCall, Recorder, SeededTee};

/// How the application stands when the window opens.
#[derive(Clone, Copy)]
pub struct Setting {
    /// The engine in service.
    pub engine: Engine,
    /// The application's memory.
    pub budget: usize,
    /// The queries that it has answered already.
    pub warm_up: u64,
}

impl From<Engine> for Setting {
    fn from(engine: Engine) -> Self {
        Self { engine, budget: SeededTee::BUDGET, warm_up: 0 }
    }
}

/// Calls that set the application up, and then the calls to examine.
pub struct Script {
    budget: usize,
    /// Attesting, loading, and the handshakes.
    pub setup: Vec<RecordedCall>,
    /// From the first frame in to the last answer out.
    pub window: Vec<RecordedCall>,
}

impl Script {
    /// Records one cycle for each batch. A victim asks the first half of it, and an attacker the
    /// second. The answers are checked.
    pub fn record(
        dictionary: &Dictionary,
        setting: impl Into<Setting>,
        batches: &[Vec<Identifier>],
    ) -> Self {
        let Setting { engine, budget, warm_up } = setting.into();
        let recorder = Recorder::new(budget);
        let mut host = ManualHost::new(&recorder, policy().allow_paged());
        host.engine = engine;
        let chunks = host.serve(dictionary).unwrap();
        let mut clients = [host.connect(), host.connect()];
        if warm_up > 0 {
            let questions: Vec<_> = (0..warm_up).map(item).collect();
            host.admit(clients[0].id, &clients[0].ask(&questions)).unwrap();
            let deliveries = host.cycle(&chunks).unwrap();
            host.receive(&mut clients[0], &deliveries[0].1);
        }
        let setup = recorder.take();
        for batch in batches {
            for (client, half) in clients.iter_mut().zip(batch.chunks(batch.len().div_ceil(2))) {
                host.admit(client.id, &client.ask(half)).unwrap();
            }
            let deliveries = host.cycle(&chunks).unwrap();
            assert_eq!(deliveries.len(), batch.len().min(2));
            for (client, (_, message)) in clients.iter_mut().zip(deliveries) {
                assert!(matches!(host.receive(client, &message), Received::Answers(_)));
            }
        }
        Self { budget, setup, window: recorder.take() }
    }

    /// The subject's input.
    pub fn to_bytes(&self) -> Vec<u8> {
        let calls = (self.budget, calls(&self.setup), calls(&self.window));
        postcard::to_allocvec::<Input<Calls>>(&calls).unwrap()
    }

    /// The input of `subject fork`, for scripts that differ only in their windows.
    pub fn forked(scripts: &[Self]) -> Vec<u8> {
        let Self { budget, setup, .. } = &scripts[0];
        assert!(scripts.iter().all(|script| (&script.budget, &script.setup) == (budget, setup)));
        let windows = scripts.iter().map(|script| calls(&script.window)).collect();
        postcard::to_allocvec::<Input<Vec<Calls>>>(&(*budget, calls(setup), windows)).unwrap()
    }
}

fn calls(recorded: &[RecordedCall]) -> Calls {
    recorded.iter().map(|[call, _]| call.clone()).collect()
}

/// Calls to the application, in order.
pub type Calls = Vec<Vec<u8>>;

/// The memory budget, the setup, and one window or several.
pub type Input<Window> = (usize, Calls, Window);

/// The subject's output.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct Replay {
    /// The name of the kernel that the application says it runs.
    pub kernel: String,
    /// The replies in the window, end to end.
    pub replies: Vec<u8>,
    /// Under memcheck, the bytes on the heap that hold secrets after the window's first call, and
    /// after its last.
    pub tainted: Option<[usize; 2]>,
}
