//! The command, run as users run it.

use serde_json::json;

use crate::support::{Desk, hex};

const MD5: &str = "0123456789abcdef0123456789abcdef";

/// With `apps.cgd`, version 5, which holds items 1 and 2.
fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("list", format!("{}\n{}\n", hex(1), hex(2)));
    desk.run("build list --key apps.key --output apps.cgd --dictionary-version 5").exits(0);
    desk
}

#[test]
fn the_demo_runs() {
    let outcome = Desk::new().run("demo").exits(0);
    assert!(outcome.stdout.contains("list: listed") && outcome.stdout.contains("elsewhere: clear"));
}

#[test]
fn keygen_guards_the_secret_and_never_overwrites() {
    let desk = Desk::new();
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(desk.path("apps.key").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    let before = desk.read("apps.key");
    desk.run("keygen apps").fails_with("apps.key already exists");
    assert_eq!(desk.read("apps.key"), before);
    desk.write("v1.2.pub", "mine");
    desk.run("keygen v1.2").fails_with("v1.2.pub already exists");
    assert!(!desk.path("v1.2.key").exists());
}

#[test]
fn build_counts_what_it_reads_and_inspect_agrees() {
    let desk = Desk::new();
    desk.write("a", format!("# title\r\n\r\n{MD5}\r\n{}\r\nnonsense\r\n", MD5.to_uppercase()));
    let build = "build a - --key apps.key --output d --fpr-bits 14 --expires 2999-01-01 --json";
    let built = desk.pipe(build, &format!("{}\n{}\n", hex(1), "b".repeat(40))).exits(0);
    assert!(built.stderr.contains("a, line 5"), "{built:?}");
    let (kinds, bytes) = (json!({"md5": 1, "sha1": 1, "sha256": 1}), desk.read("d").len());
    let counts = json!({"entries": 3, "kinds": kinds, "duplicates": 1, "rejected": 1, "bytes": bytes,
        "excluded": 0, "exceptions": 0, "queries_per_item": 1});
    assert_eq!(built.json(), [counts]);

    let info = &desk.run("inspect d --json").exits(0).json()[0];
    assert_eq!(
        (&info["name"], &info["kinds"], &info["slot_bits"]),
        (&json!("apps"), &kinds, &json!(16))
    );
    assert_eq!(info["expires_at"], "2999-01-01T00:00:00Z");
    assert!(desk.run("inspect d").exits(0).stdout.contains("1 md5, 1 sha1, 1 sha256"));
}

#[test]
fn a_failed_build_names_its_cause_and_loses_nothing() {
    let desk = desk();
    let before = ["apps.cgd", "apps.key", "list"].map(|name| desk.read(name));
    desk.write("mixed", format!("{MD5}\nnonsense\n"));
    desk.write("page", "<html>\n");
    for (words, cause) in [
        ("- --key apps.key --output apps.cgd", "no entry"),
        ("list page --key apps.key --output apps.cgd", "page: it is an HTML"),
        ("mixed --strict --key apps.key --output apps.cgd", "mixed: line 2"),
        ("list absent --key apps.key --output apps.cgd", "cannot read absent"),
        ("list --key apps.pub --output apps.cgd", "this is a public key"),
        ("list --key apps.key --output apps.cgd --fpr-bits 31", "--fpr-bits"),
        ("list --key apps.key --output ./list", "also an input"),
        ("list --key apps.key --output apps.key", "also an input"),
        ("list --key apps.key --output nowhere/d", "no such folder"),
    ] {
        desk.run(&format!("build {words}")).fails_with(cause);
    }
    assert_eq!(["apps.cgd", "apps.key", "list"].map(|name| desk.read(name)), before);
}

#[test]
fn query_gives_one_line_for_each_input_and_the_worst_as_its_exit_code() {
    let desk = desk();
    let server = desk.serve("apps.cgd");
    for target in [&server.target, "--dictionary apps.cgd --engine routed"] {
        let query = |ids: &str| desk.pipe(&format!("query {ids} {target} --json"), &hex(2));
        let clear = query(&hex(3)).exits(0);
        assert_eq!(clear.json(), [json!({"id": hex(3), "status": "clear"})]);
        assert_eq!(query(&format!("{} --file -", hex(3))).exits(1).statuses(), ["clear", "listed"]);

        let mixed = query(&format!("{} s3cret {MD5} {}", hex(1), hex(3))).exits(2);
        assert_eq!(mixed.statuses(), ["listed", "error", "error", "clear"]);
        assert!(mixed.stderr.contains("ID 2: not a hash") && mixed.stderr.contains("ID 3"));
        assert!(!mixed.stderr.contains("s3cret") && !mixed.stderr.contains(MD5));
    }
    let plain = desk.run(&format!("query {} {}", hex(1), server.target)).exits(1);
    assert_eq!(plain.stdout, format!("{}: listed\n", hex(1)));
    desk.run(&format!("query --file - {}", server.target)).fails_with("no identifier");
}

#[test]
fn a_damaged_dictionary_is_an_error_everywhere() {
    let desk = desk();
    let good = desk.read("apps.cgd");
    let flipped = |at: usize| [&good[..at], &[!good[at]], &good[at + 1..]].concat();
    for (bytes, cause) in [
        (vec![], "is empty"),
        (good[..good.len() - 1].to_vec(), "cut short"),
        (flipped(60), "header was altered"),
        (flipped(good.len() - 1), "contents were altered"),
        (desk.read("list"), "not a circlegame dictionary"),
    ] {
        desk.write("bad", bytes);
        desk.run("inspect bad").fails_with(cause);
        desk.run("serve bad --listen 127.0.0.1:0").fails_with(cause);
        desk.run(&format!("query {} --dictionary bad", hex(3))).fails_with(cause);
    }
}

#[test]
fn an_untrusted_or_dead_server_is_an_error() {
    let desk = desk();
    desk.run("keygen other").exits(0);
    desk.run("build list --key apps.key --output old.cgd --expires 2020-01-01").exits(0);
    let (server, expired) = (desk.serve("apps.cgd"), desk.serve("old.cgd"));
    let query = |target: &str| desk.run(&format!("query {} {target}", hex(3)));
    let target = server.target.clone();

    query(&target.replace("--allow-simulated", "")).fails_with("--allow-simulated");
    query(&target.replace("apps.pub", "other.pub")).fails_with("another provider's key");
    query(&format!("--provider other.pub {target} --min-version 5")).exits(0);
    query(&format!("{target} --min-version 6")).fails_with("too old");
    query(&format!("{target} --name games")).fails_with("named \"apps\", not \"games\"");
    query(&target.replace("apps.pub", "apps.key")).fails_with("this is a secret key");
    query(&target.replace("ws://", "")).fails_with("ws://HOST:PORT");
    query(&expired.target).fails_with("expired at 2020-01-01");
    query("--dictionary old.cgd").fails_with("expired at 2020-01-01");
    desk.run(&format!("query {MD5} {target}")).fails_with("holds no md5 entries");
    drop(server);
    assert_eq!(
        query(&format!("{target} --json")).fails_with("cannot connect").statuses(),
        ["error"]
    );
}

#[test]
fn bench_reports_the_kernel_that_was_asked_for() {
    let bench = "bench --entries 5000 --fpr-bits 10 --batch 5000 --kernel portable --json";
    let bench = format!("{bench} --value-bytes 7 --patch-entries 3000 --rounds 2");
    let report = &Desk::new().run(&bench).exits(0).json()[0];
    let fields: Vec<_> = report.as_object().unwrap().keys().collect();
    let expected = "kernel floor_ms cycle_ms queries_per_second resident read_ms oram_batch \
                    epoch memory_bytes values_cycle_ms patch_cycle_ms";
    assert!(report["values_cycle_ms"].is_f64() && report["patch_cycle_ms"].is_f64());
    assert_eq!(fields, Vec::from_iter(expected.split(' ')));
    assert_eq!(report["kernel"], "portable");
}

#[test]
fn ta_memory_decides_what_stays_inside() {
    let desk = Desk::new();
    let bench = |more: &str| desk.run(&format!("bench --entries 100000 --batch 1 --json {more}"));
    for (options, is_resident, has_oram) in [
        ("", true, false),
        ("--ta-memory 2MiB", false, false),
        ("--engine auto", true, true),
        ("--engine auto --ta-memory 3MiB", true, false),
        ("--engine auto --ta-memory 4GiB", true, true),
    ] {
        let report = &bench(options).exits(0).json()[0];
        assert_eq!(report["resident"], is_resident, "{options}");
        assert_eq!(report["oram_batch"].is_u64(), has_oram, "{options}");
    }
    bench("--ta-memory 512").fails_with("too little memory");
    bench("--ta-memory plenty").fails_with("invalid value 'plenty' for '--ta-memory");
    bench("--ta-memory 1GiB --backend sgx").fails_with("--ta-memory needs --backend sim");
}

#[test]
#[cfg(not(any(feature = "sgx", feature = "sgx-emulated", feature = "trustzone")))]
fn a_back_end_that_is_not_built_in_is_an_error() {
    let desk = desk();
    desk.run("serve apps.cgd --backend trustzone")
        .fails_with("this build has no TrustZone back end");
    desk.run("serve apps.cgd --backend sgx").fails_with("this build has no SGX back end");
    desk.run("serve apps.cgd --backend sgx-emulated").fails_with("this build has no SGX emulator");
    desk.run("serve apps.cgd --enclave e.sgxs").fails_with("--enclave needs --backend sgx");
    desk.run("enrol").fails_with("this build has no TrustZone back end");
    desk.run("serve apps.cgd --uuid 1").fails_with("--uuid needs --backend trustzone");
}

#[test]
fn a_pin_is_not_waived_by_consent_to_simulation() {
    let desk = desk();
    let server = desk.serve("apps.cgd");
    let pin = format!("format = 1\n[[trustzone]]\nuuid = \"{MD5}\"\ndevice-key = \"{}\"", hex(1));
    let query = format!("query {} {} --policy pin.toml", hex(3), server.target);
    desk.write("pin.toml", format!("\u{feff}{}", pin.replace('\n', "\r\n")));
    desk.run(&query).fails_with("evidence is simulated, and the policy has no verifier");
    desk.write("pin.toml", "format = 1");
    desk.run(&query).fails_with("pin.toml: the policy lists no identity");
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Desk::new().run(&format!("completions {shell}")).exits(0).stdout;
        assert!(script.contains("password") && script.contains("allow-simulated"), "{shell}");
    }
}
