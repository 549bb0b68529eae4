//! What the pins show.

use circlegame_simulator::{CAPACITY, Conditions, PinTrace, Port};
use circlegame_trustore::{Access, Array, Client, Error, ObjectId, Operation, Span};

use crate::rig::{Rig, SLOW_STORE, UNEVEN_STORE, fails};

/// The corners of what a packet can hold, each of which must meet its deadline.
const SHAPES: [(Span, usize); 10] = [
    (Span::Element(4), 1),
    (Span::Element(32), 2),
    (Span::Element(4), 64),
    (Span::Element(116), 64),
    (Span::Element(Span::MAX_WIDTH), 1),
    (Span::Bytes(1), 1),
    (Span::Bytes(8), 1),
    (Span::Bytes(4), 64),
    (Span::Bytes(116), 64),
    (Span::Bytes(Span::MAX_WIDTH), 1),
];

#[test]
#[ignore = "needs the simulator"]
fn only_the_timer_decides_when_a_reply_leaves() {
    let rig = Rig::both();
    let mut client = rig.connect();
    let freed = client.alloc(4).unwrap();
    client.dealloc(freed).unwrap();
    let objects = [client.alloc(CAPACITY).unwrap(), freed];

    for (shape, port) in SHAPES.into_iter().zip([Port::Mmio, Port::Dma].into_iter().cycle()) {
        let conditions = Conditions { port: Some(port), ..UNEVEN_STORE };
        assert!(is_uniform(&rig, &mut client, objects, shape, conditions), "{shape:?}");
        let ((span, count), [object, _]) = (shape, objects);
        let accesses = vec![Access { operation: Operation::Read, object, position: 0 }; count];
        rig.set(SLOW_STORE);
        client.access(span, &accesses, &mut vec![0; count * span.width()]).unwrap();
    }

    // The test can fail: without the timer, a store whose delay depends on the address shows it.
    let untimed = Conditions { is_without_timer: true, ..UNEVEN_STORE };
    assert!(!is_uniform(&rig, &mut client, objects, SHAPES[1], untimed));
    // With block RAM, the firmware alone is enough.
    assert!(is_uniform(
        &rig,
        &mut client,
        objects,
        SHAPES[1],
        Conditions { delay_mask: 0, ..untimed }
    ));

    a_missed_deadline_wipes_the_device(&rig, client, objects[0]);
}

/// Whether reads, writes and refusals, at quick and at slow addresses, all look the same.
fn is_uniform(
    rig: &Rig,
    client: &mut Client<Rig>,
    [object, freed]: [ObjectId; 2],
    (span, count): (Span, usize),
    conditions: Conditions,
) -> bool {
    // The fourth KiB is the slowest.
    let slow =
        if let Span::Element(width) = span { (3072usize).div_ceil(width) as u32 } else { 3073 };
    let cases = [
        (Operation::Read, object, 0, true),
        (Operation::Read, object, slow, true),
        (Operation::Write, object, slow, true),
        (Operation::Write, object, CAPACITY, false),
        (Operation::Read, freed, 0, false),
    ];
    rig.set(conditions);
    rig.traces();
    for (operation, object, position, is_allowed) in cases {
        let accesses = vec![Access { operation, object, position }; count];
        let outcome =
            client.access(span, &accesses, &mut vec![position as u8; count * span.width()]);
        if is_allowed { outcome.unwrap() } else { fails(outcome, Error::Refused) }
    }
    let traces: [PinTrace; 5] = rig.traces().try_into().unwrap();
    traces.iter().all(|trace| *trace == traces[0])
}

fn a_missed_deadline_wipes_the_device(rig: &Rig, mut client: Client<Rig>, object: ObjectId) {
    // The model has no clock.
    rig.devices().model = None;
    let last = [Access { operation: Operation::Write, object, position: CAPACITY / 1024 - 1 }];
    let mut write = |conditions| {
        rig.set(conditions);
        client.access(Span::Element(1024), &last, &mut [1; 1024])
    };
    write(SLOW_STORE).unwrap();
    fails(write(Conditions { delay_mask: 255, ..SLOW_STORE }), Error::Restarted);
    assert!(rig.devices().last_reply.iter().all(|byte| *byte == 0));
    fails(write(SLOW_STORE), Error::Forged);
    let [on_time, late, _] = rig.traces().try_into().unwrap();
    assert_eq!(on_time.cycles(), late.cycles());

    let mut client = rig.connect();
    let array = Array::<[u8; 1024]>::new(&mut client, CAPACITY / 1024).unwrap();
    assert_eq!(array.get(&mut client, CAPACITY / 1024 - 1).unwrap(), [0; 1024]);
}
