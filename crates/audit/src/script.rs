//! Recorded runs of the trusted application, for the `subject` program to replay under a tool.

use circlegame_core::{Engine, Identifier};
use circlegame_host::Dictionary;
use circlegame_subject::replay::{Calls, Input};
use circlegame_subject::seeded::SeededTee;
use circlegame_ta::Fault;
use circlegame_ta::boundary::{Call, Residence};

use crate::fixtures::{item, policy};
use crate::manual::{Chunk, ManualHost, Received};
use crate::recorder::{RecordedCall, Recorder};

/// How the application stands when the window opens.
#[derive(Clone, Copy)]
pub struct Setting {
    /// The engine in service.
    pub engine: Engine,
    /// Whether it keeps the dictionary inside.
    pub residence: Residence,
    /// The application's memory.
    pub budget: usize,
    /// The queries that it has answered already.
    pub warm_up: u64,
}

impl From<Engine> for Setting {
    fn from(engine: Engine) -> Self {
        Self { engine, residence: Residence::Never, budget: SeededTee::BUDGET, warm_up: 0 }
    }
}

impl Setting {
    /// With the dictionary inside, and memory for a small one.
    pub fn resident(engine: Engine) -> Self {
        Self { residence: Residence::IfItFits, budget: 4 << 20, ..engine.into() }
    }
}

/// Calls that set the application up, and then the calls to examine.
pub struct Script {
    budget: usize,
    /// Attesting, loading, the handshakes, and the start of a reload.
    pub setup: Vec<RecordedCall>,
    /// From the first frame in to the last session's end.
    pub window: Vec<RecordedCall>,
}

impl Script {
    /// Records one cycle for each batch. A victim asks the first half of it, and an attacker the
    /// second. The answers are checked. Then one more query fails, if it can be made to, and the sessions close.
    pub fn record(
        dictionary: &Dictionary,
        setting: impl Into<Setting>,
        batches: &[Vec<Identifier>],
    ) -> Self {
        let Setting { engine, residence, budget, warm_up } = setting.into();
        let recorder = Recorder::new(budget);
        let mut host = ManualHost::new(&recorder, policy().allow_paged());
        (host.engine, host.residence) = (engine, residence);
        let chunks = host.serve(dictionary).unwrap();
        host.expect_placement();
        let mut clients = [host.connect(), host.connect()];
        let questions: Vec<_> = (0..warm_up).map(item).collect();
        for frame in questions.chunks(clients[0].session.max_queries()) {
            host.admit(clients[0].id, &clients[0].ask(frame)).unwrap();
            let deliveries = host.cycle(&chunks).unwrap();
            host.receive(&mut clients[0], &deliveries[0].1);
        }
        start_reload(&mut host, dictionary);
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
        host.admit(clients[0].id, &clients[0].ask(&batches[0][..1])).unwrap();
        fail_cycle(&mut host, &chunks);
        for client in clients {
            host.call(Call::Close(client.id), [&[], &[]]).unwrap();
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

/// Goes as far as the second engine's start, at which the one in service reports its memory.
fn start_reload(host: &mut ManualHost, dictionary: &Dictionary) {
    let mut chunks = host.begin(dictionary).unwrap();
    if dictionary.info().is_secret() {
        host.release(dictionary).unwrap();
    }
    assert!(matches!(host.tag(&mut chunks), Ok(()) | Err(Fault::NoRoom { .. })));
}

/// Alters what the engine asks for until it notices.
fn fail_cycle(host: &mut ManualHost, chunks: &[Chunk]) {
    while let Some((call, mut payload)) = host.next_call(chunks) {
        payload.iter_mut().for_each(|byte| *byte ^= 1);
        if host.call(call, [&payload, &[]]).is_err() {
            return;
        }
    }
}

fn calls(recorded: &[RecordedCall]) -> Calls {
    recorded.iter().map(|[call, _]| call.clone()).collect()
}
