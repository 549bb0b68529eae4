//! The hostile-host suite, on the in-process back end.

use std::time::Duration;

use circlegame_audit::fixtures::{item, policy, signed, versions};
use circlegame_audit::hostile::{ATTACKS, ON_LITTLE_MEMORY, ON_TRUSTORE, run};
use circlegame_audit::manual::{ManualHost, NOW};
use circlegame_core::UnixTime;
use circlegame_sim::Sim;

#[test]
fn a_hostile_host_gains_nothing() {
    ATTACKS.iter().for_each(|attack| run(attack, &Sim::new(), &policy()));
}

#[test]
fn a_hostile_host_gains_nothing_from_the_way_to_a_device() {
    ON_TRUSTORE.iter().for_each(|attack| run(attack, &Sim::new(), &policy()));
}

#[test]
fn an_answer_that_is_held_until_its_dictionary_is_too_old_is_not_taken() {
    // With a greatest age, a client refuses a dictionary that is dated after the host's clock.
    let mut header = versions()[1].info().header().fields().clone();
    header.built_at = NOW;
    let dictionary = &signed(&header, bytemuck::cast_slice(versions()[1].body()));
    let mut host = ManualHost::new(&Sim::new(), policy().max_age(Duration::from_hours(1)));
    let (chunks, mut client) = (host.serve(dictionary).unwrap(), host.connect());
    for (delay, is_taken) in [(3600, true), (3601, false)] {
        host.admit(client.id, &client.ask(&[item(0)])).unwrap();
        let (deliveries, then) =
            (host.turn(&chunks).unwrap(), dictionary.info().built_at().0 + delay);
        let reply = client.session.receive(&deliveries[0].1, UnixTime(then)).unwrap();
        assert_eq!(reply.answers.is_ok(), is_taken);
    }
}

#[test]
fn a_hostile_host_gains_nothing_from_a_lack_of_memory() {
    let backend = Sim::new().memory_budget(384 << 10);
    ON_LITTLE_MEMORY.iter().for_each(|attack| run(attack, &backend, &policy()));
}
