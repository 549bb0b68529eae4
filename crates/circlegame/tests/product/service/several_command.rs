//! Several dictionaries on one server, on the command line.

use nix::sys::signal::Signal;

use super::process::Process;
use super::wire::{http_get, http_status};
use crate::support::{Desk, hex};

/// With the key pairs `apps` and `games`.
fn desk() -> Desk {
    let desk = Desk::new();
    desk.run("keygen games").exits(0);
    desk
}

/// Version `n` holds item `n` alone.
fn publish(desk: &Desk, name: &str, n: u64, flags: &str) {
    let build = format!("build - --key {name}.key --output {name}.cgd --dictionary-version {n}");
    desk.pipe(&format!("{build} {flags}"), &hex(n)).exits(0);
}

#[test]
fn each_file_is_served_and_followed_by_itself() {
    let desk = desk();
    publish(&desk, "apps", 1, "");
    publish(&desk, "games", 2, "");
    let (mut server, address) = Process::start(&mut desk.command("serve apps.cgd games.cgd"));
    assert_eq!(server.logs("serving at")["name"], "games");
    let query = |n, flags| {
        desk.run(&format!("query {} --server ws://{address} --allow-simulated {flags}", hex(n)))
    };
    query(1, "--provider apps.pub").exits(1);
    query(1, "--provider games.pub").exits(0);
    query(2, "--provider apps.pub --provider games.pub --name games").exits(1);
    let unknown = query(1, "--provider apps.pub --name films");
    unknown.fails_with("serves no dictionary of the name").fails_with("--name");

    server.signal(Signal::SIGHUP);
    let reloaded = [(); 2].map(|()| server.logs("the dictionary is unchanged"));
    for name in ["apps", "games"] {
        assert!(reloaded.iter().any(|line| line["span"]["dictionary"] == name), "{reloaded:?}");
    }

    desk.write("apps.cgd", "junk");
    assert_eq!(server.logs("refused a new dictionary")["span"]["dictionary"], "apps");
    publish(&desk, "games", 3, "");
    assert_eq!(server.logs("switched")["span"]["dictionary"], "games");
    query(3, "--provider games.pub").exits(1);
    query(1, "--provider apps.pub").exits(1);
}

#[tokio::test]
async fn a_secret_dictionary_waits_for_its_key_while_the_others_serve() {
    let desk = desk();
    publish(&desk, "apps", 1, "");
    publish(&desk, "games", 2, "--secret games.keys");
    let (mut server, address) = Process::start(&mut desk.command("serve games.cgd apps.cgd"));
    let run = |words: &str| desk.run(&format!("{words} --server ws://{address} --allow-simulated"));
    run(&format!("query {} --provider apps.pub", hex(1))).exits(1);
    let page = http_get(&address, "/readyz").await;
    assert!(page.ends_with("games: no trusted application is ready\napps: ready\n"), "{page}");

    let release = |flags| run(&format!("release-key games.keys {flags}"));
    assert!(release("--provider apps.pub").exits(0).stderr.contains("--name picks one"));
    release("--provider games.pub --name films").fails_with("serves no dictionary of the name");
    desk.run("keygen films").exits(0);
    let released = release("--provider films.pub --provider apps.pub --provider games.pub");
    assert!(released.exits(0).stdout.contains("the key of games, version 2,"));
    assert_eq!(server.logs("received the key")["span"]["dictionary"], "games");
    run(&format!("query {} --provider games.pub", hex(2))).exits(1);
    assert_eq!(http_status(&address, "/readyz?dictionary=games").await, 200);
}

#[test]
fn a_start_that_fails_names_the_files_at_fault() {
    let desk = desk();
    publish(&desk, "apps", 1, "--shards 2");
    publish(&desk, "games", 2, "");
    let serve = |words| desk.run(&format!("serve --listen 127.0.0.1:0 {words}"));
    serve("apps.0-of-2.cgd games.cgd apps.1-of-2.cgd")
        .fails_with("cannot serve apps.0-of-2.cgd and apps.1-of-2.cgd on")
        .fails_with("the shards of one list need a server each");
    serve("games.cgd absent.cgd").fails_with("error: cannot open absent.cgd: ");
    serve("apps.0-of-2.cgd games.cgd --provider apps.pub")
        .fails_with("cannot serve games.cgd on")
        .fails_with("not listed");
    serve("").fails_with("<FILE>...");
}
