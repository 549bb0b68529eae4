//! Tests that need OP-TEE. `cargo xtask trustzone test` runs them in its guest, one at a time.

use circlegame_audit::fixtures::{dictionary, item, policy, represented};
use circlegame_audit::hostile;
use circlegame_audit::manual::{ManualHost, Received};
use circlegame_client::{Board, Policy, TrustZonePin};
use circlegame_core::Representation::{Cuckoo, Paired};
use circlegame_host::{Backend, Link, MAX_CALL_LEN};
use circlegame_ta::boundary::{Call, Residence, encode_head};
use circlegame_ta::{Fault, MAX_REPLY_LEN};
use circlegame_trustzone::{TrustZone, TrustZoneError};
use optee_teec::{
    Context, ErrorKind, Operation, Param, ParamNone, ParamTmpRef, ParamType, ParamValue, Uuid,
};

fn pin(backend: &TrustZone) -> TrustZonePin {
    let made = Link::start(backend).unwrap().attest().unwrap();
    assert_eq!(made.kernel, "neon");
    TrustZonePin::enrol(&made.evidence.data, &made.channel_key, Board::Development).unwrap()
}

fn pinned(backend: &TrustZone) -> Policy {
    policy().identities(pin(backend).into())
}

fn setting(name: &str) -> String {
    std::env::var(name).expect(name)
}

#[test]
fn a_hostile_host_gains_nothing() {
    let (usual, with_aes) = (TrustZone::new(), TrustZone::with_uuid(&setting("AES_TA")).unwrap());
    let policies = [&usual, &with_aes].map(pinned);
    for attack in hostile::ATTACKS.iter() {
        if attack.engine.uses_storage || attack.residence == Residence::IfItFits {
            // Each run fills trees or a table, which is slow under emulation, most of all with AES in software.
            hostile::run_once(attack, &with_aes, &policies[1]);
        } else {
            hostile::run(attack, &usual, &policies[0]);
        }
    }
}

#[test]
fn the_device_key_outlasts_an_instance_and_belongs_to_one_uuid() {
    let (usual, other) = (TrustZone::new(), TrustZone::with_uuid(&setting("SMALL_TA")).unwrap());
    assert_eq!(pin(&usual), pin(&usual));
    let [a, b, c] = [usual, usual, other].map(|ta| Link::start(&ta).unwrap().attest().unwrap());
    assert_ne!(a.channel_key, b.channel_key);
    assert_ne!(a.evidence.data[16..48], c.evidence.data[16..48]);
}

#[test]
fn a_missing_application_is_named() {
    let error = TrustZone::with_uuid(&"1".repeat(32)).unwrap().start().err().unwrap();
    assert!(matches!(error.downcast_ref(), Some(TrustZoneError::NotInstalled(_))), "{error}");
}

/// Makes the longest call on an instance of each application, all at once. Returns how many were
/// inside together.
fn inside_together(uuids: &[String]) -> usize {
    let call = &[&b"stay"[..], &vec![0; MAX_CALL_LEN - 4]].concat();
    let start = |uuid: &String| TrustZone::with_uuid(uuid).unwrap().start().unwrap();
    let instances: Vec<_> = uuids.iter().map(start).collect();
    let stays: Vec<[u32; 2]> = std::thread::scope(|scope| {
        let stay = |mut instance: Box<dyn circlegame_host::Instance>| {
            scope.spawn(move || {
                let reply = instance.call(&[call]).unwrap();
                [0, 4].map(|at| u32::from_le_bytes(*reply[at..].first_chunk().unwrap()))
            })
        };
        let threads: Vec<_> = instances.into_iter().map(stay).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let first_exit = stays.iter().map(|[_, left]| *left).min().unwrap();
    stays.iter().filter(|[entered, _]| *entered < first_exit).count()
}

/// Debian's OP-TEE has two threads, and eight page tables of 2 MiB.
#[test]
fn two_workers_are_inside_at_once_while_threads_and_page_tables_last() {
    assert_eq!(inside_together(&["DEFAULT_SIZE_TA"; 2].map(setting)), 2);
    assert_eq!(inside_together(&["SMALL_TA"; 3].map(setting)), 2);
    // These two are near the limit, and OP-TEE maps each instance at a random address.
    assert!((0..6).any(|_| inside_together(&["LARGE_TA", "SMALL_TA"].map(setting)) == 1));
}

/// Runs one command in a session of its own.
fn invoke(
    uuid: &str,
    command: u32,
    first: impl Param,
    second: impl Param,
) -> Result<(), ErrorKind> {
    let mut session = Context::new().unwrap().open_session(Uuid::parse_str(uuid).unwrap()).unwrap();
    let mut operation = Operation::new(0, first, second, ParamNone, ParamNone);
    session.invoke_command(command, &mut operation).map_err(|error| error.kind())
}

#[test]
fn wrong_parameters_are_refused() {
    use ErrorKind::*;
    let (uuid, call, mut out) =
        (TrustZone::DEFAULT_UUID, encode_head(&Call::Attest), [0; MAX_REPLY_LEN]);
    let (input, output) = (|| ParamTmpRef::new_input(&call), ParamTmpRef::new_output);
    assert_eq!(invoke(uuid, 0, input(), output(&mut out)), Ok(()));
    let value = ParamValue::new(0x1000, 24, ParamType::ValueInput);
    assert_eq!(invoke(uuid, 0, value, ParamTmpRef::new_output(&mut out)), Err(BadParameters));
    assert_eq!(invoke(uuid, 1, input(), ParamTmpRef::new_output(&mut out)), Err(NotSupported));
    assert_eq!(invoke(uuid, 0, input(), ParamTmpRef::new_output(&mut out[1..])), Err(ShortBuffer));
    assert_eq!(invoke(uuid, 0, input(), input()), Err(BadParameters));
    assert_eq!(invoke(uuid, 0, input(), ParamNone), Err(BadParameters));
}

/// The most of its heap that the application has used, and the heap's size, as OP-TEE's allocator
/// counts them. Only a build with test probes tells.
fn heap(host: &mut ManualHost) -> [u32; 2] {
    let reply = host.call(Call::Collect, [&[0; 7], &[]]).unwrap();
    [0, 4].map(|at| u32::from_le_bytes(*reply[at..].first_chunk().unwrap()))
}

#[test]
fn one_cycle_answers_4500_queries_within_1_mib() {
    let backend = TrustZone::with_uuid(&setting("SMALL_TA")).unwrap();
    let stack: u32 = setting("STACK_BYTES").parse().unwrap();
    let mut host = ManualHost::new(&backend, pinned(&backend));
    // A pair's row of wide slots takes more memory.
    for (representation, fpr_bits, least) in
        [(Paired, 10, 4500), (Cuckoo, 10, 4500), (Cuckoo, 30, 4500), (Paired, 30, 4096)]
    {
        let chunks = host.serve(&represented(100_000, representation, fpr_bits)).unwrap();
        let (mut client, most) = (host.connect(), host.status().room as u64);
        for batch in [least, most] {
            let questions: Vec<_> = (0..batch).map(|i| item(100_000 - batch / 2 + i)).collect();
            let requests = questions.chunks(client.session.max_queries());
            for request in requests.clone() {
                host.admit(client.id, &client.ask(request)).unwrap();
            }
            let deliveries = host.turn(&chunks).unwrap();
            assert_eq!(deliveries.len(), requests.len());
            for (_, message) in deliveries {
                assert!(matches!(host.receive(&mut client, &message), Received::Answers(_)));
            }
        }
        println!(
            "measured: {most} queries fit in 1 MiB: {representation}, {fpr_bits} false-positive bits"
        );
    }
    let [used, size] = heap(&mut host);
    println!("measured: at most {used} of {size} bytes of heap were used, beside {stack} of stack");
    assert!(0 < used && used <= size && size + stack <= 1 << 20);

    // The budget must hold with the table of sessions full, too.
    let mut sessions = 4;
    let refusal = loop {
        match host.connect_with(host.policy(), |_, _| ()) {
            Ok(_) => sessions += 1,
            Err(refusal) => break refusal,
        }
    };
    assert_eq!(refusal.downcast_ref(), Some(&Fault::Full));
    host.serve(&dictionary(0..100_000, 31, 10)).unwrap();
    println!(
        "measured: with all {sessions} sessions open and a reload, {} bytes",
        heap(&mut host)[0]
    );
}
