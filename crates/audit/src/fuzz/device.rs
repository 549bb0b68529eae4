//! Packets on a TrustOre device: bytes from a host, and a client's requests beside plain vectors.

use circlegame_trustore::wire::{BLOCK_LEN, GREETING_LEN, Head, kind};
use circlegame_trustore::{
    Access, Client, Entropy, Handshake, Model, ObjectId, Operation, Packet, Span, Transport, host,
};

const CAPACITY: u32 = 16 << 10;

static ZEROS: [u8; CAPACITY as usize] = [0; _];

const ENTROPY: Entropy = [2; _];

fn model() -> Model {
    Model::new(CAPACITY, |entropy| entropy.fill(1))
}

/// The number that the client's channel gets.
fn channel() -> u32 {
    let (mut model, mut packet) = (model(), Packet::default());
    Handshake::start(&model.key(), &ENTROPY, &mut packet).unwrap();
    model.exchange(packet.bytes()).unwrap();
    host::opened_by(packet.bytes()).unwrap()
}

/// Steps of eight bytes: what to do, an object, a length and a position.
pub(super) fn run(input: &[u8]) {
    let model = model();
    let key = model.key();
    let mut client = Client::connect(model, &key, &ENTROPY).unwrap();
    // Each with what it must hold, or `None` once it is freed.
    let mut objects: Vec<(ObjectId, Option<Vec<u8>>)> = Vec::new();
    for (number, step) in input.as_chunks::<8>().0.iter().enumerate() {
        let [action, which, low, high, position @ ..] = *step;
        let (len, position) =
            (usize::from(u16::from_le_bytes([low, high])), u32::from_le_bytes(position));
        let used: usize =
            objects.iter().flat_map(|(_, held)| held).map(|it| it.len().next_multiple_of(4)).sum();
        match (action % 6, objects.get_mut(usize::from(which))) {
            (0, _) if number < 1000 => {
                let made = client.alloc(len as u32).ok();
                assert_eq!(made.is_some(), used + len <= ZEROS.len());
                objects.extend(made.map(|object| (object, Some(ZEROS[..len].to_vec()))));
            }
            (1, Some((object, held))) => {
                assert_eq!(client.dealloc(*object).is_ok(), held.take().is_some());
            }
            (2..=4, Some((object, held))) if (1..=Span::MAX_WIDTH).contains(&len) => {
                let operation = if action & 0x80 == 0 { Operation::Write } else { Operation::Read };
                let (span, stride) = if action % 6 == 2 && len % 4 == 0 {
                    (Span::Element(len), len)
                } else {
                    (Span::Bytes(len), 1)
                };
                let given: Vec<_> = (0..len).map(|at| (at + number) as u8).collect();
                let mut found = given.clone();
                let outcome = client.access(
                    span,
                    &[Access { operation, object: *object, position }],
                    &mut found,
                );
                let place = held
                    .as_mut()
                    .and_then(|it| it.get_mut(position as usize * stride..)?.get_mut(..len));
                assert_eq!(outcome.is_ok(), place.is_some());
                assert_eq!(found, place.as_deref().unwrap_or(&ZEROS[..len]));
                if let (Some(place), Operation::Write) = (place, operation) {
                    place.copy_from_slice(&given);
                }
            }
            // It may close the channel, so nothing can follow.
            (5, _) => return send_bytes(client.transport_mut(), &input[8 * (number + 1)..]),
            _ => {}
        }
    }
}

fn send_bytes(model: &mut Model, mut bytes: &[u8]) {
    while let Some(head) = Head::read(bytes) {
        let len = head.packet_blocks() * BLOCK_LEN;
        let mut packet = bytes.split_off(..len.min(bytes.len())).unwrap().to_vec();
        packet.resize(len, 0);
        model.exchange(&mut packet).unwrap();
        let is_sealed = head.kind >= kind::ALLOC;
        assert!(
            !is_sealed || packet[BLOCK_LEN..].iter().all(|byte| *byte == 0),
            "a forgery was served"
        );
    }
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let step = |action: u8, which: u8, len: u16, position: u32| {
        [&[action, which][..], &len.to_le_bytes(), &position.to_le_bytes()].concat()
    };
    let compaction = [
        step(0, 0, 5001, 0),
        step(0, 0, 9000, 0),
        step(2, 1, 32, 3),
        step(3, 1, 7, 8993),
        step(1, 0, 0, 0),
        step(0, 0, 7000, 0),
        step(3, 1, 8000, 1000),
        step(3, 2, 7000, 0),
        step(3, 0, 1, 0),
        step(2, 1, 8, 1 << 29),
    ];
    let channel = channel();
    let heads = [
        Head::clear(kind::IDENTIFY, 0, 32),
        Head::clear(kind::GREET, 0, GREETING_LEN),
        Head::clear(kind::CLOSE, channel, 0),
        Head { channel, ..Head::sealed(kind::BYTES, 2, 5).unwrap() },
    ];
    let raw = heads
        .map(|head| [&step(0, 0, 9, 0), &step(5, 0, 0, 0), bytemuck::bytes_of(&head)].concat());
    [compaction.concat()].into_iter().chain(raw).collect()
}
