//! A sign-up form's check for breached passwords. The server sees no password, hash or prefix.
//!
//! It takes each line of standard input as one submitted form.
//!
//! `cargo run --example sign_up -- ws://127.0.0.1:7878 pwned.pub`

use anyhow::bail;
use circlegame::{Client, Item, Policy, ProviderKey};

/// What a form's handler would call. `Client` is cheap to clone, so all handlers share one.
async fn check(client: &Client, password: &str) -> anyhow::Result<&'static str> {
    // Exactly as typed: a list has " hunter2" and "Hunter2" apart from "hunter2".
    let item = Item::password(password);
    Ok(match client.check(&item).await?.is_listed() {
        true => "That password has been in a breach. Please choose another.",
        false => "Welcome!",
    })
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [url, key_file] = &args[..] else { bail!("usage: URL NAME.pub") };

    // The default back end protects nothing. Against real hardware, use `Policy::identities`.
    let key = ProviderKey::open(key_file)?;
    let client = Client::connect(url, Policy::new(key).allow_simulated()).await?;

    for password in std::io::stdin().lines() {
        match check(&client, &password?).await {
            Ok(reply) => println!("{reply}"),
            // No answer is not a good answer. The error is safe to log: it holds no query.
            Err(error) => {
                eprintln!("error: {error:#}");
                println!("We cannot check that password now. Please try again.");
            }
        }
    }
    Ok(())
}
