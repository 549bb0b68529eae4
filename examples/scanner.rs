//! A malware scanner whose server never learns which files you have.
//!
//! `cargo run --example scanner -- ws://127.0.0.1:7878 malware.pub FOLDER`

use std::fs::File;
use std::process::ExitCode;

use anyhow::{Context, bail};
use circlegame::{Item, Policy, ProviderKey, blocking};
use walkdir::WalkDir;

fn main() -> ExitCode {
    match scan() {
        Ok(is_infected) => ExitCode::from(u8::from(is_infected)),
        // An error has a code of its own, so that it never reads as clean.
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn scan() -> anyhow::Result<bool> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [url, key_file, folder] = &args[..] else { bail!("usage: URL NAME.pub FOLDER") };

    // The default back end protects nothing. Against real hardware, use `Policy::identities`.
    let policy = Policy::new(ProviderKey::open(key_file)?).allow_simulated();

    // Hash first and connect afterwards, or the pause would show how large the files are.
    let (mut paths, mut items) = (Vec::new(), Vec::new());
    for entry in WalkDir::new(folder) {
        let entry = entry?;
        if entry.file_type().is_file() {
            let path = entry.into_path();
            let item = File::open(&path).and_then(Item::file);
            items.push(item.with_context(|| format!("cannot read {path:?}"))?);
            paths.push(path);
        }
    }

    // One call for all: they share a cycle, and the server sees only how many there are.
    let answers = blocking::Client::connect(url, policy)?.check_all(&items)?;
    for (path, _) in paths.iter().zip(&answers).filter(|(_, answer)| answer.is_listed()) {
        println!("{path:?} is known malware");
    }
    Ok(answers.iter().any(|answer| answer.is_listed()))
}
