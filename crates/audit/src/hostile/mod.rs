//! A hostile host, as one suite for every back end.
//!
//! Each attack must end in an error, or in the right answer for a dictionary that the client
//! accepted. It is run with several sets of questions, and all that the host observes must be the
//! same for each, so which of the two it is never depends on what was asked.

mod calls;
mod chunks;
mod messages;
mod paths;
mod release;
mod swaps;

use circlegame_client::Policy;
use circlegame_core::{Engine, Identifier};
use circlegame_host::Backend;

use crate::fixtures::{ENTRIES, encoding, grid, item, versions};
use crate::stage::{Chunk, Guest, Heard, Mail, Stage};

/// An attack's name, the engine that it starts against, and the attack.
pub type Attack = (&'static str, Engine, fn(&mut Scene));

macro_rules! attacks {
    ($($engine:ident: [$($attack:path,)*])*) => {
        &[$($((stringify!($attack), Engine::$engine, $attack),)*)*]
    };
}

/// The whole suite.
pub const ATTACKS: &[Attack] = attacks![
    ROUTED: [
        chunks::flip,
        chunks::drop_repeat_and_reorder,
        chunks::stop_short,
        chunks::mix_two_dictionaries,
        chunks::alter_while_loading,
        swaps::dictionary_mid_cycle,
        swaps::dictionary_mid_session,
        swaps::engine,
        swaps::to_a_leaky_engine,
        swaps::older_version,
        messages::replay_and_reorder,
        messages::reflect,
        messages::cut_and_flip,
        messages::swap_sessions,
        messages::meddle_with_the_handshake,
        calls::out_of_order,
        calls::wrong_lengths,
        calls::take_over_a_closed_session,
        release::borrow_the_commitment,
        release::replay,
        release::wrong_key,
        release::paged,
        release::cross_the_channels,
        release::alter_the_ciphertext,
    ]
    ORAM: [
        paths::replay,
        paths::alter,
        paths::swap,
        paths::use_the_trees_of_an_earlier_load,
        paths::abandon,
        paths::meddle_with_a_load,
        paths::load_under_queries,
        swaps::to_a_leaky_engine,
        swaps::to_a_safe_engine,
        calls::take_over_a_closed_session,
    ]
];

/// One more, for an application whose batch is smaller than the largest frame.
pub const ON_LITTLE_MEMORY: &[Attack] = attacks![ROUTED: [swaps::to_a_smaller_batch,]];

/// An application that serves version 1, and a client that has attested it.
pub struct Scene {
    stage: Stage,
    chunks: Vec<Chunk>,
    guest: Guest,
    questions: Vec<Identifier>,
}

/// Runs one attack, and panics if it gains anything. `policy` must accept the back end's evidence
/// and [`crate::fixtures::key`].
pub fn run(attack: &Attack, backend: &dyn Backend, policy: &Policy) {
    let logs = question_sets().map(|questions| play(attack, backend, policy, questions));
    for log in &logs[1..] {
        assert_eq!(*log, logs[0], "{}: the host sees what was asked", attack.0);
    }
}

/// Like [`run`] with one set of questions, so it checks the answers but not what the host observes.
pub fn run_once(attack: &Attack, backend: &dyn Backend, policy: &Policy) {
    let [questions, ..] = question_sets();
    play(attack, backend, policy, questions);
}

/// Returns all that the host observed.
fn play(
    (name, engine, attack): &Attack,
    backend: &dyn Backend,
    policy: &Policy,
    questions: Vec<Identifier>,
) -> Vec<String> {
    println!("attack: {name}, on {engine}");
    let mut stage = Stage::new(backend, policy.clone());
    stage.engine = *engine;
    let (chunks, guest) = (stage.serve(&versions()[1]).unwrap(), stage.connect());
    let mut scene = Scene { stage, chunks, guest, questions };
    attack(&mut scene);
    scene.stage.log
}

/// Members that all need the first chunk, strangers that all do not, and one item over and over
/// that only version 2 lists.
fn question_sets() -> [Vec<Identifier>; 3] {
    const COUNT: usize = 20;
    let grid = grid(&versions()[1]);
    let chunk_slots = encoding(&versions()[1]).layout().chunk_len / 4;
    let in_first =
        |id: &Identifier| grid.position(grid.spreader().key(id.digest()), 0) < chunk_slots;
    [
        (ENTRIES..).map(item).filter(in_first).take(COUNT).collect(),
        (3 * ENTRIES..).map(item).filter(|id| !in_first(id)).take(COUNT).collect(),
        vec![item(2 * ENTRIES); COUNT],
    ]
}

impl Scene {
    /// The client seals its questions.
    fn ask(&mut self) -> Vec<u8> {
        self.guest.ask(&self.questions)
    }

    /// The client asks, and the application admits the frame.
    fn admit(&mut self) {
        let frame = self.ask();
        assert_eq!(self.stage.admit(self.guest.id, &frame), Ok(Vec::new()));
    }

    /// An honest cycle.
    fn cycle(&mut self) -> Mail {
        self.stage.cycle(&self.chunks).unwrap()
    }

    fn hear(&mut self, message: &[u8]) -> Heard {
        self.stage.hear(&mut self.guest, message)
    }

    /// The mail is one message, with the right answers from this version.
    #[track_caller]
    fn expect_answers(&mut self, mail: Mail, version: u64) {
        let [(_, message)] = mail.try_into().unwrap();
        assert!(matches!(self.hear(&message), Heard::Answers(from) if from == version));
    }

    /// An honest round still works.
    #[track_caller]
    fn expect_service(&mut self, version: u64) {
        self.admit();
        let mail = self.cycle();
        self.expect_answers(mail, version);
    }
}
