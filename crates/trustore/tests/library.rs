//! The library on the model. `backends/trustore/simulator` has the cases that both devices must pass.

use circlegame_trustore::{
    Access, Array, BadLength, Client, ClientError, Error, File, Model, Operation, Span, Transport,
    host,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn model() -> Model {
    Model::new(1 << 16, |entropy| entropy.fill(1))
}

fn connect<T: Transport<Error = BadLength>>(
    device: T,
) -> Result<Client<T>, ClientError<BadLength>> {
    Client::connect(device, &model().key(), &[2; _])
}

fn operation(is_write: bool) -> Operation {
    if is_write { Operation::Write } else { Operation::Read }
}

/// Keeps all that the host sees but for the ciphertext.
struct Watched(Model, Vec<(Vec<u8>, Vec<u8>, usize)>);

impl Transport for Watched {
    type Error = BadLength;

    fn exchange(&mut self, packet: &mut [u8]) -> Result<(), BadLength> {
        let head = packet[..16].to_vec();
        self.0.exchange(packet)?;
        self.1.push((head, packet[..16].to_vec(), packet.len()));
        Ok(())
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: RngSeed::Fixed(22),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Its elements need padding, and a batch can take several packets.
    #[test]
    fn an_array_equals_a_vector(batches in vec(vec((any::<bool>(), 0..51u32, any::<[u8; 7]>()), 0..200), 1..4)) {
        let mut client = connect(model()).unwrap();
        let (array, mut plain) = (Array::new(&mut client, 50).unwrap(), [[0; 7]; 50]);
        for batch in batches {
            let accesses: Vec<_> = batch.iter().map(|it| (operation(it.0), it.1)).collect();
            let mut elements: Vec<_> = batch.iter().map(|it| it.2).collect();
            let outcome = array.access(&mut client, &accesses, &mut elements);
            prop_assert_eq!(outcome.err(), batch.iter().any(|it| it.1 == 50).then_some(Error::Refused.into()));
            for ((is_write, index, given), found) in batch.into_iter().zip(elements) {
                let place = plain.get_mut(index as usize);
                prop_assert_eq!(found, place.as_deref().copied().unwrap_or_default());
                place.into_iter().filter(|_| is_write).for_each(|place| *place = given);
            }
        }
    }

    #[test]
    fn a_file_equals_a_vector(steps in vec((any::<bool>(), 0..20_000usize, prop_oneof![1..40usize, 8000..18_000usize]), 1..12)) {
        let mut client = connect(model()).unwrap();
        let (file, mut plain) = (File::new(&mut client, 20_001).unwrap(), vec![0; 20_001]);
        for (is_write, offset, len) in steps {
            let given: Vec<_> = (0..len).map(|at| (at * 7 + offset) as u8).collect();
            let mut found = given.clone();
            let outcome = file.access(&mut client, operation(is_write), offset as u32, &mut found);
            match plain.get_mut(offset..offset + len) {
                Some(place) => {
                    prop_assert!(outcome.is_ok() && found == place);
                    if is_write {
                        place.copy_from_slice(&given);
                    }
                }
                None => prop_assert_eq!(outcome, Err(Error::Refused.into())),
            }
        }
        let mut whole = vec![1; file.capacity() as usize];
        file.read_at(&mut client, 0, &mut whole).unwrap();
        prop_assert!(whole == plain);
    }
}

#[test]
fn a_read_a_write_and_a_refusal_look_alike() {
    let mut client = connect(Watched(model(), Vec::new())).unwrap();
    let arrays = [(); 2].map(|()| Array::<u64>::new(&mut client, 10).unwrap());
    client.transport_mut().1.clear();
    arrays[0].get(&mut client, 0).unwrap();
    arrays[1].set(&mut client, 9, 1).unwrap();
    arrays[1].set(&mut client, 10, 1).unwrap_err();
    let seen = &client.transport_mut().1;
    assert_eq!(*seen, vec![seen[0].clone(); 3]);
}

#[test]
fn accesses_of_a_wrong_shape_send_nothing() {
    let mut client = connect(Watched(model(), Vec::new())).unwrap();
    let object = client.alloc(1 << 14).unwrap();
    let access = [Access { operation: Operation::Read, object, position: 0 }];
    let too_wide = Span::MAX_WIDTH + 1;
    for (span, len) in [
        (Span::Element(6), 6),
        (Span::Bytes(0), 0),
        (Span::Bytes(8), 7),
        (Span::Bytes(too_wide), too_wide),
        (Span::Bytes(usize::MAX), 0),
    ] {
        assert_eq!(client.access(span, &access, &mut vec![0; len]), Err(Error::BadShape.into()));
    }
    assert_eq!(client.transport_mut().1.len(), 2);
    assert_eq!(Array::<u64>::new(&mut client, 1 << 29).err(), Some(Error::NoRoom.into()));
}

#[test]
fn a_dropped_client_gives_its_room_back_and_a_lost_one_is_closed_by_the_host() {
    let mut device = model();
    for _ in 0..2 {
        connect(&mut device).unwrap().alloc(1 << 16).unwrap();
    }
    (0..64).for_each(|_| std::mem::forget(connect(&mut device).unwrap()));
    assert_eq!(connect(&mut device).err(), Some(Error::Crowded.into()));
    host::close_all(&mut device).unwrap();
    connect(&mut device).unwrap();
}
