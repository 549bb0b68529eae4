//! What a server sees of `query`, `scan` and `password`, and a reload at the worst moment.

use std::io::{ErrorKind, Write};
use std::net::TcpListener;
use std::process::Output;

use circlegame::{Builder, Dictionary, Identifier, Kind, Server, Sim};
use circlegame_protocol::frame::{Envelope, FrameType};
use futures_util::{SinkExt, StreamExt};

use super::archives::zip;
use crate::service::wire::ANY_PORT;
use crate::support::{Desk, dictionary, hex, key};

/// The hashes of `a`.
const MD5: &str = "0cc175b9c0f1b6a831c399e269772661";
const SHA1: &str = "86f7e437faa5a7fce15d1ddcb9eaeaea377667b8";

fn listing(version: u64, entries: &[(Kind, &str)]) -> Dictionary {
    let entries = entries.iter().map(|(kind, text)| Identifier::parse(*kind, text).unwrap());
    dictionary(Builder::with_seed([1; 32]).version(version).add_all(entries).unwrap())
}

/// The number of queries in each request.
async fn watch(
    words: &str,
    input: Vec<u8>,
    first: Dictionary,
    next: Option<Dictionary>,
) -> (Output, Vec<u16>) {
    let (output, frames) = watch_frames(words, input, first, next).await;
    (
        output,
        frames.iter().filter(|frame| frame.2 == FrameType::Queries).map(|frame| frame.0).collect(),
    )
}

/// Runs a command through a relay, which swaps in `next` when the first request comes. Returns the
/// count, the length and the type of each request and reply.
pub(crate) async fn watch_frames(
    words: &str,
    input: Vec<u8>,
    first: Dictionary,
    mut next: Option<Dictionary>,
) -> (Output, Vec<(u16, usize, FrameType)>) {
    let server = Server::builder(first, Sim::new()).bind(ANY_PORT).await.unwrap();
    let (desk, relay) = (Desk::new(), TcpListener::bind(ANY_PORT).unwrap());
    relay.set_nonblocking(true).unwrap();
    desk.write("apps.pub", key().public_key().to_string());
    let url = format!("ws://{}", relay.local_addr().unwrap());
    let mut child =
        desk.spawn(&format!("{words} --server {url} --provider apps.pub --allow-simulated"));

    // Where the input is more than a pipe holds, the command has started to read by now.
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(&input).unwrap();
    if !input.is_empty() {
        assert_eq!(relay.accept().unwrap_err().kind(), ErrorKind::WouldBlock, "it connected early");
    }
    drop(stdin);

    let mut output = tokio::task::spawn_blocking(|| child.wait_with_output().unwrap());
    let relay = tokio::net::TcpListener::from_std(relay).unwrap();
    let stream = tokio::select! {
        accepted = relay.accept() => accepted.unwrap().0,
        ended = &mut output => panic!("it never connected: {ended:?}"),
    };
    let mut near = tokio_tungstenite::accept_async(stream).await.unwrap();
    let (mut far, _) = tokio_tungstenite::connect_async(server.url()).await.unwrap();
    let mut frames = Vec::new();
    loop {
        tokio::select! {
            message = near.next() => {
                let Some(Ok(message)) = message else { break };
                if let Ok(envelope) = Envelope::peek(&message.clone().into_data()) {
                    frames.push((envelope.count, message.len(), envelope.kind));
                    if let Some(next) = next.take() {
                        server.replace(next).await.unwrap();
                    }
                }
                far.send(message).await.ok();
            }
            Some(Ok(message)) = far.next() => {
                let envelope = Envelope::peek(&message.clone().into_data());
                frames.extend(envelope.map(|envelope| (envelope.count, message.len(), envelope.kind)));
                near.send(message).await.ok();
            }
        }
    }
    (output.await.unwrap(), frames)
}

#[tokio::test]
async fn a_password_is_read_before_the_server_hears_of_it() {
    let served = listing(1, &[(Kind::SHA1, SHA1)]);
    let (output, counts) = watch("password", vec![b'a'; 1 << 16], served, None).await;
    assert_eq!((&output.stdout[..], counts), (&b"clear\n"[..], vec![1]));

    // Had it connected first, it would have failed on that.
    let (desk, relay) = (Desk::new(), TcpListener::bind(ANY_PORT).unwrap());
    let target = format!("--server ws://{} --provider apps.pub", relay.local_addr().unwrap());
    desk.run(&format!("password {target} --timeout 1s")).fails_with("it is empty");
}

#[tokio::test]
async fn requests_do_not_follow_the_lengths_of_texts() {
    for len in [1, 800_000] {
        let list = format!("{}\n", "t".repeat(len)).repeat(49) + "a\n";
        let served = listing(1, &[(Kind::TEXT, "a")]);
        let (output, counts) = watch("query -", list.into(), served, None).await;
        assert!(output.stdout.ends_with(b"t: clear\na: listed\n"));
        assert_eq!(counts, [50]);
    }
}

#[tokio::test]
async fn a_scan_shows_neither_the_size_nor_the_members_of_a_file() {
    let names: Vec<_> = (0..200).map(|n| n.to_string()).collect();
    let members: Vec<_> = names.iter().map(|name| (name.as_str(), &b"b"[..])).collect();
    for input in [vec![b'b'; 1 << 20], zip(&members), zip(&members[..7])] {
        let served = listing(1, &[(Kind::MD5, MD5), (Kind::SHA1, SHA1)]);
        let (output, counts) = watch("scan -", input, served, None).await;
        assert_eq!((&output.stdout[..], counts), (&b"-: clear\n"[..], vec![2 * 256]));
    }
}

#[tokio::test]
async fn an_item_that_a_reload_moves_to_a_new_kind_stays_listed() {
    let (other, table) = (hex(1), format!("md5,sha1\n{MD5},{SHA1}\n"));
    let hashes = [(Kind::MD5, MD5), (Kind::MD5, &other[..32]), (Kind::SHA1, SHA1)];
    let passwords = [(Kind::SHA1, SHA1), (Kind::SHA1, &other[..40]), (Kind::TEXT, "a")];
    for (words, input, entries) in
        [("scan -", "a", hashes), ("query -", &table, hashes), ("password", "a", passwords)]
    {
        let (old, new) = (listing(1, &entries[..1]), listing(2, &entries[1..]));
        let (output, counts) = watch(words, input.into(), old, Some(new)).await;
        assert_eq!(output.status.code(), Some(1), "{words}: {output:?}");
        assert_eq!(counts[1..], [2 * counts[0]]);
    }
}

#[tokio::test]
async fn a_list_reads_for_a_server_as_it_does_for_a_dictionary_in_the_process() {
    let table = format!("md5,sha1,host\n{MD5},{SHA1},a.example\n");
    let (hashes, bad) = (format!("{MD5}\n"), format!("{MD5}\n#a\nbad-row\n"));
    for entry in
        [(Kind::MD5, MD5), (Kind::NTLM, MD5), (Kind::DOMAIN, "a.example"), (Kind::TEXT, "#a")]
    {
        let (desk, served) = (Desk::new(), listing(1, &[entry]));
        desk.write("d", crate::support::resigned(&served, |_| ()));
        for list in [&table, &hashes, &bad] {
            let local = desk.pipe("query - --dictionary d", list);
            let (remote, _) = watch("query -", list.clone().into(), served.clone(), None).await;
            assert_eq!(String::from_utf8(remote.stdout).unwrap(), local.stdout);
            assert_eq!(String::from_utf8(remote.stderr).unwrap(), local.stderr);
        }
    }
}
