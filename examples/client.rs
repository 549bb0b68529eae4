//! Asks a running `circlegame serve` about some hashes.
//!
//! `cargo run --example client -- ws://127.0.0.1:7878 malware.pub HASH...`

use anyhow::bail;
use circlegame::{Client, Identifier, Policy, ProviderKey};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [url, key_file, hashes @ ..] = &args[..] else { bail!("usage: URL NAME.pub HASH...") };

    // The default back end protects nothing. Against real hardware, use `Policy::identities`.
    let policy = Policy::new(ProviderKey::open(key_file)?).allow_simulated();
    let client = Client::connect(url, policy).await?;

    let identifiers: Result<Vec<_>, _> = hashes.iter().map(|h| Identifier::from_hex(h)).collect();
    for (hash, answer) in hashes.iter().zip(client.query_all(&identifiers?).await?) {
        let word = if answer.is_listed() { "listed" } else { "clear" };
        println!("{hash}: {word} in version {}", answer.dictionary_version());
    }
    Ok(())
}
