//! The Rust side of `python/bench.py`. For each number on standard input, it asks about that many
//! made-up hashes, and prints the seconds that took. It starts from their text, as Python does.

use std::time::Instant;
use std::{env, io};

use anyhow::{Context, Result};
use circlegame_client::{Identifier, Policy, ProviderKey, blocking};

fn main() -> Result<()> {
    let argument = |place| env::args().nth(place).context("usage: baseline URL NAME.pub");
    let policy = Policy::new(ProviderKey::open(argument(2)?)?).allow_simulated();
    let client = blocking::Client::connect(argument(1)?, policy)?;
    for line in io::stdin().lines() {
        let texts: Vec<_> = (1..=line?.parse()?).map(|n: u32| format!("{n:032}")).collect();
        let start = Instant::now();
        let identifiers = texts.iter().map(|text| Identifier::from_hex(text));
        client.query_all(&identifiers.collect::<Result<Vec<_>, _>>()?)?;
        println!("{}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
