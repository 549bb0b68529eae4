//! A hostile host, as one suite for every back end.
//!
//! Each attack must end in an error, or in the right answer for a dictionary that the client
//! accepted. It is run with several sets of questions, and all that the host observes must be the
//! same for each, so which of the two it is never depends on what was asked.

mod calls;
mod chunks;
mod device;
mod engines;
mod messages;
mod pages;
mod patches;
mod paths;
mod release;
mod resident;
mod swaps;

use std::sync::LazyLock;

use circlegame_client::Policy;
use circlegame_core::{Engine, EngineInfo, Identifier};
use circlegame_host::Backend;
use circlegame_ta::boundary::Residence;

use crate::fixtures::{ENTRIES, encoding, grid, item, versions, versions_for};
use crate::manual::{Chunk, Deliveries, HonestClient, ManualHost, Received};

/// One attack on one engine.
pub struct Attack {
    /// The name of its function.
    pub name: &'static str,
    /// The engine that it starts against.
    pub engine: &'static EngineInfo,
    /// Whether that engine keeps its dictionary inside.
    pub residence: Residence,
    play: fn(&mut Scenario),
}

macro_rules! attacks {
    ($engine:expr, [$($attack:path),* $(,)?]) => {
        attacks!($engine, Residence::Never, [$($attack),*])
    };
    ($engine:expr, $residence:expr, [$($attack:path),* $(,)?]) => {
        [$(Attack {
            name: stringify!($attack),
            engine: $engine.info().unwrap(),
            residence: $residence,
            play: $attack,
        }),*]
    };
}

fn on_any_engine(engine: Engine) -> [Attack; 4] {
    attacks!(
        engine,
        [
            engines::alter_a_step,
            engines::abandon_a_load,
            engines::exceed_the_frame_limit,
            calls::take_over_a_closed_session,
        ]
    )
}

/// The suite for any application.
pub static ATTACKS: LazyLock<Vec<Attack>> = LazyLock::new(|| {
    let built_in = Engine::TABLE.iter().filter(|info| !info.uses_device);
    let on_every_engine = built_in.flat_map(|info| on_any_engine(info.engine));
    let on_routed = attacks!(
        Engine::ROUTED,
        [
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
            release::borrow_the_commitment,
            release::replay,
            release::wrong_key,
            release::paged,
            release::cross_the_channels,
            release::alter_the_ciphertext,
            patches::switch_mid_cycle,
            patches::drop_it,
            patches::replay_and_reorder,
            patches::alter,
            patches::pair_with_another_base,
            patches::sign_its_own,
            patches::pose_as_a_patch,
            patches::spoil_a_cycle,
        ]
    );
    let on_oram = attacks!(
        Engine::ORAM,
        [
            paths::replay,
            paths::alter,
            paths::swap,
            paths::use_the_trees_of_an_earlier_load,
            paths::abandon,
            paths::meddle_with_a_load,
            paths::load_under_queries,
            swaps::to_a_leaky_engine,
            swaps::to_a_safe_engine,
            patches::switch_mid_cycle,
        ]
    );
    let on_horam = attacks!(
        Engine::HORAM,
        [
            pages::alter_move_and_replay_pages,
            pages::alter_move_and_replay_pieces,
            pages::alter_a_chunk,
            pages::interrupt_a_shuffle,
            pages::meddle_with_a_load,
            swaps::to_a_leaky_engine,
            patches::switch_mid_cycle,
        ]
    );
    let on_resident = [Engine::ROUTED, Engine::AUTO].into_iter().flat_map(|engine| {
        attacks!(
            engine,
            Residence::IfItFits,
            [
                resident::alter_the_copy,
                resident::switch_early,
                resident::interrupt_a_batch,
                resident::load_under_queries,
                engines::abandon_a_load,
                engines::exceed_the_frame_limit,
                calls::take_over_a_closed_session,
                messages::replay_and_reorder,
                swaps::dictionary_mid_session,
                swaps::to_a_leaky_engine,
                patches::switch_mid_cycle,
                patches::replay_and_reorder,
            ]
        )
    });
    let on_auto = attacks!(Engine::AUTO, Residence::IfItFits, [resident::lie_about_the_time]);
    let streamed = on_every_engine.chain(on_routed).chain(on_oram).chain(on_horam);
    streamed.chain(on_resident).chain(on_auto).collect()
});

/// More, for an application whose batch is smaller than the largest frame.
pub static ON_LITTLE_MEMORY: LazyLock<Vec<Attack>> = LazyLock::new(|| {
    attacks!(Engine::ROUTED, [swaps::to_a_smaller_batch, paths::load_beside_a_carousel]).into()
});

/// More, for an application that was built with the `trustore` engine.
pub static ON_TRUSTORE: LazyLock<Vec<Attack>> = LazyLock::new(|| {
    let own = attacks!(
        Engine::TRUSTORE,
        [
            device::alter_and_replay_replies,
            device::replay_a_packet,
            device::meddle_with_a_load,
            device::swap_it,
            paths::load_under_queries,
            swaps::to_a_leaky_engine,
            swaps::to_a_safe_engine,
            patches::switch_mid_cycle,
        ]
    );
    let before_any_device = attacks!(Engine::ORAM, [device::bring_its_own]);
    on_any_engine(Engine::TRUSTORE).into_iter().chain(own).chain(before_any_device).collect()
});

/// An application that serves version 1, and a client that has attested it.
pub struct Scenario {
    host: ManualHost,
    chunks: Vec<Chunk>,
    client: HonestClient,
    questions: Vec<Identifier>,
}

/// Runs one attack, and panics if it gains anything. `policy` must accept the back end's evidence
/// and [`crate::fixtures::key`].
pub fn run(attack: &Attack, backend: &dyn Backend, policy: &Policy) {
    let logs = question_sets().map(|questions| play(attack, backend, policy, questions));
    for log in &logs[1..] {
        assert_eq!(*log, logs[0], "{}: the host sees what was asked", attack.name);
    }
}

/// Like [`run`] with one set of questions, so it checks the answers but not what the host observes.
pub fn run_once(attack: &Attack, backend: &dyn Backend, policy: &Policy) {
    let [questions, ..] = question_sets();
    play(attack, backend, policy, questions);
}

/// Returns all that the host observed.
fn play(
    attack: &Attack,
    backend: &dyn Backend,
    policy: &Policy,
    questions: Vec<Identifier>,
) -> Vec<String> {
    let Attack { name, engine, residence, play } = attack;
    println!("attack: {name}, on {}, resident: {residence:?}", engine.name);
    let policy = if engine.is_oblivious { policy.clone() } else { policy.clone().allow_paged() };
    let mut host = ManualHost::new(backend, policy);
    (host.engine, host.residence) = (engine.engine, *residence);
    let chunks = host.serve(&versions_for(engine.engine)[1]).unwrap();
    host.expect_placement();
    let client = host.connect();
    let mut scenario = Scenario { host, chunks, client, questions };
    play(&mut scenario);
    scenario.host.log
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

impl Scenario {
    /// The client seals its questions.
    fn ask(&mut self) -> Vec<u8> {
        self.client.ask(&self.questions)
    }

    /// The client asks, and the application admits the frame.
    fn admit(&mut self) {
        let frame = self.ask();
        assert_eq!(self.host.admit(self.client.id, &frame), Ok(Vec::new()));
    }

    /// Starts to load version 2, and returns its chunks with their tags.
    fn tag_next_version(&mut self) -> Vec<Chunk> {
        let mut chunks = self.host.begin(&versions()[2]).unwrap();
        self.host.tag(&mut chunks).unwrap();
        chunks
    }

    /// An honest cycle.
    fn cycle(&mut self) -> Deliveries {
        self.host.cycle(&self.chunks).unwrap()
    }

    fn receive(&mut self, message: &[u8]) -> Received {
        self.host.receive(&mut self.client, message)
    }

    /// There is one message, with the right answers from this version.
    #[track_caller]
    fn expect_answers(&mut self, deliveries: Deliveries, version: u64) {
        let [(_, message)] = deliveries.try_into().unwrap();
        assert!(matches!(self.receive(&message), Received::Answers(from) if from == version));
    }

    /// An honest round still works.
    #[track_caller]
    fn expect_service(&mut self, version: u64) {
        self.admit();
        let deliveries = self.cycle();
        self.expect_answers(deliveries, version);
    }
}
