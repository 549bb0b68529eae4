//! Who can reach an object, and what it holds. A handshake takes the simulator a while, so the cases
//! share two.

use circlegame::{Board, TrustOrePin};
use circlegame_simulator::{CAPACITY, Conditions, Port};
use circlegame_trustore::wire::{BLOCK_LEN, Head, kind, status};
use circlegame_trustore::{Array, Client, Error, File, Model, Operation, Transport, host};

use crate::rig::{Rig, SLOW_STORE, fails};

#[test]
fn the_model_keeps_objects_apart_and_whole() {
    run_cases(Rig::model());
}

#[test]
#[ignore = "needs the simulator"]
fn the_simulator_does_so_with_the_same_bytes() {
    run_cases(Rig::both());
}

fn run_cases(mut rig: Rig) {
    let key = host::identify(&mut rig).unwrap();
    assert_eq!(TrustOrePin::new(key, Board::Real), TrustOrePin::SIMULATED);
    let wanted = Model::with_secret([7; 32], 0, |_| ()).key();
    fails(rig.connect_to(&wanted), Error::Forged);

    let (mut owner, mut stranger) = (rig.connect(), rig.connect());
    only_the_owner_reaches_an_object(&mut owner, &mut stranger);
    both_ports_serve_a_host_that_stalls(&rig, &mut owner);
    freed_memory_reads_as_zeros(&mut owner, &mut stranger);
    compaction_keeps_a_full_table(&rig, &mut owner, &mut stranger);
    rubbish_is_rejected(&mut rig);
    a_replay_ends_the_channel_and_its_objects(&mut rig, owner, &mut stranger);
}

fn only_the_owner_reaches_an_object(owner: &mut Client<Rig>, stranger: &mut Client<Rig>) {
    let array = Array::<u64>::new(owner, 10).unwrap();
    let file = File::new(owner, 9).unwrap();
    array.set(owner, 9, 77).unwrap();
    file.write_at(owner, 1, b"contents").unwrap();

    let mut found = [5];
    fails(array.access(stranger, &[(Operation::Write, 9)], &mut found), Error::Refused);
    assert_eq!(found, [0]);
    fails(file.write_at(stranger, 1, b"x"), Error::Refused);
    // Each of these would wrap round to, or run into, a place that is in use.
    for index in [10, 1 << 29 | 9, u32::MAX] {
        fails(array.set(owner, index, 1), Error::Refused);
    }
    fails(file.write_at(owner, 2, b"too long"), Error::Refused);

    assert_eq!(array.get(owner, 9).unwrap(), 77);
    let mut bytes = [1; 9];
    file.read_at(owner, 0, &mut bytes).unwrap();
    assert_eq!(&bytes, b"\0contents");
    array.free(owner).unwrap();
    file.free(owner).unwrap();

    let object = owner.alloc(4).unwrap();
    fails(stranger.dealloc(object), Error::Refused);
    owner.dealloc(object).unwrap();
    // The next object takes its slot.
    let next = owner.alloc(4).unwrap();
    fails(owner.dealloc(object), Error::Refused);
    owner.dealloc(next).unwrap();
}

fn both_ports_serve_a_host_that_stalls(rig: &Rig, client: &mut Client<Rig>) {
    let array = Array::<[u8; 100]>::new(client, 1).unwrap();
    for (number, port) in (1..).zip([Port::Mmio, Port::Dma, Port::Mmio]) {
        rig.set(Conditions { port: Some(port), is_stalling: true, ..SLOW_STORE });
        assert_eq!(array.get(client, 0).unwrap(), [number - 1; 100]);
        array.set(client, 0, [number; 100]).unwrap();
    }
    rig.set(SLOW_STORE);
    array.free(client).unwrap();
}

/// Fills the store, and has ones at its start, middle and end.
fn marked_store(client: &mut Client<Rig>) -> Array<[u8; 256]> {
    let array = Array::new(client, CAPACITY / 256).unwrap();
    for index in [0, 511, 1023] {
        assert_eq!(array.get(client, index).unwrap(), [0; 256]);
        array.set(client, index, [1; 256]).unwrap();
    }
    array
}

fn freed_memory_reads_as_zeros(owner: &mut Client<Rig>, stranger: &mut Client<Rig>) {
    let array = marked_store(owner);
    fails(stranger.alloc(1), Error::NoRoom);
    array.free(owner).unwrap();
    marked_store(stranger).free(stranger).unwrap();
}

/// It moves every object, and leaves the stranger with the last.
fn compaction_keeps_a_full_table(rig: &Rig, client: &mut Client<Rig>, stranger: &mut Client<Rig>) {
    // The timer would hold each of these for as long as a compaction.
    let quickly = Conditions { is_without_timer: true, ..SLOW_STORE };
    rig.set(quickly);
    let mut arrays: Vec<_> = (0..1024).map(|_| Array::<u32>::new(client, 64).unwrap()).collect();
    let marked = [1, 2, 500, 1023];
    for number in marked {
        arrays[number].set(client, 0, number as u32).unwrap();
        arrays[number].set(client, 63, !(number as u32)).unwrap();
    }

    rig.set(SLOW_STORE);
    fails(client.alloc(0), Error::NoRoom);
    arrays.remove(0).free(client).unwrap();
    let last = Array::<u32>::new(stranger, 64).unwrap();
    assert_eq!([0, 63].map(|index| last.get(stranger, index).unwrap()), [0, 0]);
    for number in marked {
        let ends = [0, 63].map(|index| arrays[number - 1].get(client, index).unwrap());
        assert_eq!(ends, [number as u32, !(number as u32)]);
    }
}

fn rubbish_is_rejected(rig: &mut Rig) {
    let mut random = fastrand::Rng::with_seed(22);
    let kinds = [0, kind::IDENTIFY, kind::ELEMENTS, kind::BYTES, 8, 255];
    for (kind, blocks) in kinds.into_iter().flat_map(|kind| [0, 1, 511, 512].map(|it| (kind, it))) {
        let head = Head { kind, blocks, count: random.u8(..2), ..Head::default() };
        let mut packet = vec![0; head.packet_blocks() * BLOCK_LEN];
        random.fill(&mut packet);
        packet[..4].copy_from_slice(&bytemuck::bytes_of(&head)[..4]);
        rig.exchange(&mut packet).unwrap();
        assert_eq!(Head::read(&packet).unwrap().status, status::REJECTED);
        assert!(packet[BLOCK_LEN..].iter().all(|byte| *byte == 0));
    }
}

/// The allocation at its end frees the owner's objects and then compacts, which is the slowest request.
fn a_replay_ends_the_channel_and_its_objects(
    rig: &mut Rig,
    mut owner: Client<Rig>,
    stranger: &mut Client<Rig>,
) {
    fails(owner.alloc(4), Error::NoRoom);
    let mut replay = rig.devices().last_packet.clone();
    rig.exchange(&mut replay).unwrap();
    assert_eq!(Head::read(&replay).unwrap().status, status::REJECTED);
    fails(owner.alloc(4), Error::Forged);

    let array = Array::<u32>::new(stranger, CAPACITY / 4 - 64).unwrap();
    assert_eq!([0, 63].map(|index| array.get(stranger, index).unwrap()), [0, 0]);
}
