//! `circlegame load`

use serde_json::{Value, json};

use super::{desk, metric, wait_until};
use crate::support::{Desk, builder, dictionary, hex, resigned};

#[test]
fn every_query_is_sent_and_checked() {
    let desk = desk();
    let server = desk.serve("d");
    let flags = "--rate 10000 --seconds 0.3 --per-request 7 --members members --json";
    for target in [&format!("{} --clients 3", server.target), "--dictionary d"] {
        let report = &desk.run(&format!("load {target} {flags}")).exits(0).json()[0];
        let counts = ["queries", "answered", "failed", "wrong"].map(|name| report[name].clone());
        assert_eq!((json!(counts), &report["versions"]), (json!([3000, 3000, 0, 0]), &json!([4])));
        let ms = |name: &str| report["latency_ms"][name].as_f64().unwrap();
        assert!(0.0 < ms("p50") && ms("p50") <= ms("p99") && ms("p99") <= ms("max"));
    }
}

#[test]
fn members_can_be_of_any_kind() {
    let desk = Desk::new();
    for (kind, member) in [("domain", "bad.example"), ("text", "a phrase"), ("ntlm", &hex(1)[32..])]
    {
        desk.write("members", member);
        desk.run(&format!("build members --kind {kind} --key apps.key --output d")).exits(0);
        let flags = format!("--rate 1000 --seconds 0.02 --members members --kind {kind} --json");
        assert_eq!(
            desk.run(&format!("load --dictionary d {flags}")).exits(0).json()[0]["answered"],
            20
        );
    }
}

#[test]
fn a_member_that_is_not_listed_is_a_wrong_answer() {
    let desk = desk();
    desk.write("members", format!("{}\n{}\n", hex(1), hex(1000)));
    let outcome =
        desk.run("load --dictionary d --rate 1000 --seconds 0.1 --members members --json");
    assert_eq!(outcome.fails_with("a member was not listed").json()[0]["wrong"], 25);
}

#[test]
fn false_positives_are_held_to_the_promise() {
    let (desk, loose) = (desk(), dictionary(builder(1000).fpr_bits(10)));
    let run = |fpr_bits| {
        let bytes = resigned(&loose, |header| header.fpr_bits = fpr_bits);
        desk.write("d", bytes);
        desk.run("load --dictionary d --rate 1e6 --seconds 0.1 --json")
    };
    assert_ne!(run(10).exits(0).json()[0]["false_positives"], 0);
    run(30).fails_with("made-up items were listed");
}

#[test]
fn bad_arguments_name_their_fault() {
    let desk = desk();
    desk.write("empty", "# nothing\n");
    let run = |flags: &str| desk.run(&format!("load --dictionary d --seconds 1 {flags}"));
    run("--rate 0").fails_with("--rate");
    run("--rate NaN").fails_with("--rate");
    run("--rate 1 --per-request 0").fails_with("--per-request");
    run("--rate 1 --members empty").fails_with("cannot use empty");
}

#[test]
fn it_keeps_to_its_schedule_when_the_server_dies_and_counts_the_failures() {
    let desk = desk();
    let server = desk.serve("d");
    let flags = "--rate 500 --seconds 3 --timeout 2s --json";
    let load = desk.spawn(&format!("load {} {flags}", server.target));
    wait_until(|| metric(&server, "queries_total") > 0);
    drop(server);
    let report: Value = serde_json::from_slice(&load.wait_with_output().unwrap().stdout).unwrap();
    let [answered, failed] = ["answered", "failed"].map(|name| report[name].as_u64().unwrap());
    assert!(failed > 0 && answered + failed == 1500, "{report}");
    let causes = report["errors"].as_object().unwrap();
    assert_eq!(causes.values().map(|count| count.as_u64().unwrap()).sum::<u64>(), failed);
    assert!(causes.keys().any(|cause| cause.starts_with("cannot connect")), "{report}");
}
