//! `circlegame demo`

use std::io::{self, Write};
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use circlegame::{Builder, Error, Policy, SecretKey, Server, Sim, Untrusted, blocking};
use indicatif::{HumanBytes, HumanCount};

use crate::made_up;

const ENTRIES: u64 = 1_000_000;
const BATCH: u64 = 100_000;

pub(crate) fn run() -> Result<()> {
    let mut out = io::stdout();
    let key = SecretKey::generate("demo")?;
    let dictionary = made_up::dictionary(Builder::new()?, ENTRIES, 0, &key)?;
    let entries = HumanCount(ENTRIES);
    let size = HumanBytes(dictionary.info().file_len());
    writeln!(out, "1. The provider signs a list of {entries} made-up malware hashes ({size}).")?;

    let server = Server::builder(dictionary, Sim::new()).bind_blocking("127.0.0.1:0")?;
    writeln!(
        out,
        "2. The host serves it at {}, with the {} kernel.",
        server.url(),
        server.kernel()
    )?;

    let policy = Policy::new(key.public_key());
    match blocking::Client::connect(server.url(), policy.clone()) {
        Err(error @ Error::Untrusted(Untrusted::Simulated)) => {
            writeln!(out, "3. A client checks the evidence, and refuses:\n     {error}.")?;
        }
        Err(error) => return Err(error.into()),
        Ok(_) => bail!("the client accepted simulated evidence"),
    }

    let client = blocking::Client::connect(server.url(), policy.allow_simulated())?;
    writeln!(out, "4. Told to accept that for this demo, it asks over the encrypted channel:")?;
    for (what, number) in [("a hash from the list", 42), ("a hash from elsewhere", ENTRIES)] {
        let word =
            if client.query(&made_up::item(number))?.is_listed() { "listed" } else { "clear" };
        writeln!(out, "     {what}: {word}")?;
    }

    let queries: Vec<_> = (ENTRIES - BATCH / 2..ENTRIES + BATCH / 2).map(made_up::item).collect();
    let start = Instant::now();
    let answers = client.query_all(&queries)?;
    let milliseconds = start.elapsed().as_millis();
    ensure!(answers[..answers.len() / 2].iter().all(|a| a.is_listed()), "a member came back clear");
    let listed = HumanCount(answers.iter().filter(|answer| answer.is_listed()).count() as u64);
    writeln!(out, "5. It asks about {} at once, half of them from the list:", HumanCount(BATCH))?;
    writeln!(out, "     {listed} listed, in {milliseconds} ms")?;
    Ok(())
}
