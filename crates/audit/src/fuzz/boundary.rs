//! Sequences of calls on the application's boundary, with real clients and signed dictionaries, so
//! that they reach past the handshake and the signature. The host checks every answer.

use std::sync::LazyLock;

use circlegame_core::Engine;
use circlegame_host::Dictionary;
use circlegame_ta::Fault;
use circlegame_ta::boundary::{Call, HEAD_LEN, Residence, SessionId, decode_head, encode_head};

use crate::fixtures::{dictionary, item, patched, policy, secret};
use crate::manual::{Chunk, Deliveries, HonestClient, ManualHost};
use crate::recorder::Recorder;

/// Two chunks each, so that a cycle is quick. The first two have one size, and the last is secret.
static DICTIONARIES: LazyLock<[Dictionary; 4]> = LazyLock::new(|| {
    let hidden = secret(&dictionary(20..120, 10, 30));
    [dictionary(0..99, 1, 30), dictionary(99..200, 2, 30), dictionary(50..600, 3, 10), hidden]
});

/// Versions 11 and 12, which are patches on the last of those, and 4, which is one on the third.
static PATCHED: LazyLock<[Dictionary; 3]> = LazyLock::new(|| {
    let first = patched(&DICTIONARIES[3], 0..30, 60..70);
    [patched(&first, 65..80, 3..9), first, patched(&DICTIONARIES[2], 0..9, 50..70)]
});

const MAX_STEPS: usize = 48;

struct FuzzedHost {
    host: ManualHost,
    clients: Vec<HonestClient>,
    /// The chunks of the last two loads, the newer first.
    loads: [Vec<Chunk>; 2],
    /// Every sealed message so far, in either direction.
    wire: Vec<Vec<u8>>,
}

/// Steps of four bytes: what to do, and three arguments.
pub(super) fn run(input: &[u8]) {
    play(input);
}

fn play(input: &[u8]) -> ManualHost {
    let host = ManualHost::new(&Recorder::default(), policy());
    let mut fuzzed =
        FuzzedHost { host, clients: Vec::new(), loads: Default::default(), wire: Vec::new() };
    for (number, step) in input.as_chunks::<4>().0.iter().enumerate().take(MAX_STEPS) {
        let deliveries = fuzzed.step(*step, &input[4 * number + 4..]).and_then(Result::ok);
        for (session, message) in deliveries.unwrap_or_default() {
            if let Some(client) = fuzzed.clients.iter_mut().find(|client| client.id == session) {
                fuzzed.host.receive(client, &message);
            }
            fuzzed.wire.push(message);
        }
    }
    fuzzed.host
}

fn pick<T>(items: &mut [T], number: u8) -> Option<&mut T> {
    items.get_mut(usize::from(number).checked_rem(items.len())?)
}

fn flip(bytes: &mut [u8], at: u8, bits: u8) {
    if let Some(byte) = pick(bytes, at) {
        *byte ^= bits;
    }
}

impl FuzzedHost {
    /// `None` if the step needs something that does not exist yet, or delivers nothing.
    fn step(
        &mut self,
        [action, a, b, c]: [u8; 4],
        rest: &[u8],
    ) -> Option<Result<Deliveries, Fault>> {
        let Self { host, clients, loads, wire } = self;
        match action % 22 {
            0 => {
                loads.swap(0, 1);
                loads[0] = host.begin(&DICTIONARIES[usize::from(a) % 4]).ok()?;
                flip(&mut pick(&mut loads[0], b)?.bytes, b, c);
            }
            1 => host.tag(loads[0].get_mut(usize::from(a % 2)..=usize::from(b % 2))?).ok()?,
            2 => host.switch().ok()?,
            3 => {
                let meddle =
                    |n, message: &mut Vec<u8>| flip(message, b, c * u8::from(n == usize::from(a)));
                clients.push(host.connect_with(policy(), meddle).ok()?);
            }
            4 => {
                let client = pick(clients, a)?;
                let questions: Vec<_> =
                    (0..=u64::from(b)).map(|i| item(i * u64::from(c))).collect();
                wire.push(client.ask(&questions));
                return Some(host.admit(client.id, wire.last()?));
            }
            5 => {
                return Some(host.turn(
                    loads[usize::from(c % 2)].get(usize::from(a % 2)..=usize::from(b % 2))?,
                ));
            }
            6 => flip(&mut pick(&mut loads[0], a)?.bytes, b, c),
            7 => flip(&mut pick(&mut loads[0], a)?.tag, b, c),
            8 => return Some(host.admit(pick(clients, a)?.id, pick(wire, b)?)),
            9 => drop(host.receive(pick(clients, a)?, pick(wire, b)?)),
            10 => flip(pick(wire, a)?, b, c),
            11 => host.call(Call::Close(pick(clients, a)?.id), [&[], &[]]).map(drop).ok()?,
            13 => {
                host.engine = Engine::TABLE[usize::from(a) % Engine::TABLE.len()].engine;
                host.residence = [Residence::Never, Residence::IfItFits][usize::from(b % 2)];
                host.timing = u64::from_le_bytes([c; 8]);
            }
            14 => (0..=a).try_for_each(|_| host.fill_some(&loads[0]).map(drop)).ok()?,
            15 if a == 2 => (0..=b).try_for_each(|_| host.keep_up(&loads[0]).map(drop)).ok()?,
            15 => return Some(if a == 0 { host.cycle(&loads[0]) } else { host.walk() }),
            16 => {
                let store = if a % 2 == 0 { &mut host.store } else { &mut host.staged_store };
                flip(&mut pick(&mut store.asked, a / 2)?.bytes, b, c);
            }
            17 => {
                let bucket = pick(&mut host.store.asked, a)?;
                bucket.bytes = bucket.older.clone()?;
            }
            18 => wire.push(host.seal_key(&DICTIONARIES[3]).ok()?.frame),
            19 => {
                let receipt = host.deliver(SessionId(a.into()), pick(wire, b)?).ok()?;
                wire.push(receipt);
            }
            20 => {
                let dictionary = &PATCHED[usize::from(a) % 3];
                host.know(dictionary);
                host.begin_patch(dictionary.patch()?).ok()?;
            }
            21 => {
                let patch = PATCHED[usize::from(a) % 3].patch()?;
                let mut body = patch.body().to_vec();
                flip(&mut body, b, c);
                host.append(patch, &body).ok()?;
            }
            _ => {
                let mut head = encode_head(&Call::Collect);
                head[1..3].copy_from_slice(&[a, b]);
                let payload = &rest[..rest.len().min(usize::from(c) * HEAD_LEN)];
                return Some(host.send(decode_head(&head).ok()?, [payload, &[]]));
            }
        }
        None
    }
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let place = |engine| Engine::TABLE.iter().position(|info| info.engine == engine).unwrap() as u8;
    let [routed, oram, auto, horam, trustore] =
        [Engine::ROUTED, Engine::ORAM, Engine::AUTO, Engine::HORAM, Engine::TRUSTORE].map(place);
    let serve = |which| [0, which, 0, 0, 1, 0, 1, 0, 2, 0, 0, 0];
    let (connect, ask, cycle) = ([3, 0, 0, 0], [4, 0, 40, 3], [5, 0, 1, 0]);
    let serve_on_oram =
        |which| [13, oram, 0, 0, 0, which, 0, 0, 1, 0, 1, 0, 14, 255, 0, 0, 2, 0, 0, 0];
    let (step, walk) = ([15, 1, 0, 0], [15, 0, 0, 0]);
    let (unlock, finish) = ([0, 3, 0, 0, 18, 0, 0, 0, 19, 1, 0, 0], [1, 0, 1, 0]);
    let switch = [2, 0, 0, 0];
    let inside = |engine, which| [13, engine, 1, 1, 0, which, 0, 0, 1, 0, 1, 0, 14, 255, 0, 0];
    let patch = |which| [20, which, 0, 0, 21, which, 0, 0, 2, 0, 0, 0];
    vec![
        [
            &inside(horam, 0)[..],
            &switch,
            &connect,
            &ask,
            &walk,
            &[15, 2, 20, 0],
            &ask,
            &step,
            &walk,
        ]
        .concat(),
        [
            &inside(trustore, 2)[..],
            &switch,
            &connect,
            &ask,
            &walk,
            &ask,
            &step,
            &[17, 0, 0, 0],
            &walk,
        ]
        .concat(),
        [&serve(2)[..], &connect, &patch(2), &ask, &ask, &cycle].concat(),
        [&unlock[..], &finish, &patch(1), &connect, &ask, &cycle, &patch(0), &ask, &ask, &cycle]
            .concat(),
        [&inside(routed, 0)[..], &switch, &connect, &ask, &step, &inside(auto, 1), &walk].concat(),
        [&inside(auto, 2)[..], &switch, &connect, &[4, 0, 20, 3], &walk, &ask, &walk].concat(),
        [&unlock[..], &finish, &switch, &connect, &ask, &cycle, &unlock].concat(),
        [&[13, oram, 0, 0][..], &unlock, &finish, &[14, 255, 0, 0], &switch, &connect, &ask, &walk]
            .concat(),
        [&serve_on_oram(2)[..], &connect, &ask, &step, &ask, &walk, &serve(0), &ask].concat(),
        [
            &serve_on_oram(0)[..],
            &connect,
            &ask,
            &step,
            &serve_on_oram(1),
            &walk,
            &[2, 0, 0, 0],
            &ask,
        ]
        .concat(),
        [&serve_on_oram(1)[..], &connect, &ask, &step, &[17, 0, 0, 0, 16, 2, 0, 1], &walk].concat(),
        [&serve(0)[..], &connect, &ask, &cycle].concat(),
        [&serve(0)[..], &connect, &serve(2), &ask, &ask, &cycle, &[8, 1, 0, 0, 9, 0, 1, 0]]
            .concat(),
        [&serve(1)[..], &connect, &connect, &ask, &[4, 1, 0, 0, 11, 0, 0, 0], &cycle].concat(),
        [&serve(2)[..], &connect, &ask, &[6, 3, 0, 1], &cycle, &[12, 6, 0, 0]].concat(),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A step that finds nothing to work on does nothing, so seeds can go stale in silence.
    #[test]
    fn the_seeds_get_answers_from_every_dictionary() {
        let log: Vec<_> = seeds().iter().flat_map(|seed| play(seed).log).collect();
        for dictionary in DICTIONARIES.iter().chain(&*PATCHED) {
            let answers = format!("Answers({})", dictionary.info().version());
            assert!(log.contains(&answers), "{answers}");
        }
        assert!(log.iter().any(|line| line.starts_with("Walk -> Ok")));
        assert!(log.iter().any(|line| line.contains("is_resident: true, oram_batch: Some")));
    }
}
