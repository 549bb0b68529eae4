//! `circlegame password`

use std::ffi::OsString;
use std::io::{self, ErrorKind, IsTerminal, Read};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use circlegame::{Identifier, Kind};
use zeroize::Zeroizing;

use crate::query::asker::{Asker, Status, report};
use crate::target;

const MAX_LEN: usize = 1 << 16;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Taken only to be refused, since the parser's own message would repeat the password.
    #[arg(hide = true)]
    stray: Vec<OsString>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: target::Args,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    ensure!(
        args.stray.iter().all(|word| word == "-"),
        "a password is never an argument, which other users can see; type it at the prompt, or pipe it in"
    );
    let mut asker = Asker::open(&args.target, args.json);
    let kinds = asker.kinds(&[Kind::SHA1, Kind::NTLM, Kind::TEXT]);
    // Nobody should type a password for a target that has already failed.
    let mut queries = Vec::with_capacity(kinds.len());
    if !kinds.is_empty() {
        let password = read().context("cannot read the password")?;
        queries.extend(
            kinds.iter().map(|kind| Identifier::password(*kind, &*password).map_err(report).ok()),
        );
    }
    let worst = asker.ask(queries.iter().map(Option::as_ref)).into_iter().max();
    asker.print(None, worst.unwrap_or(Status::Error))?;
    asker.finish("there is no result")
}

fn read() -> Result<Zeroizing<Vec<u8>>> {
    let password = match io::stdin().is_terminal() {
        true => Zeroizing::new(rpassword::prompt_password("Password: ")?.into_bytes()),
        false => read_piped()?,
    };
    ensure!(!password.is_empty(), "it is empty");
    Ok(password)
}

fn read_piped() -> Result<Zeroizing<Vec<u8>>> {
    // It never grows, and each read is too large to pass through standard input's own buffer.
    // So no copy is left that is not wiped.
    let (mut buffer, mut len) = (Zeroizing::new(vec![0; 2 * MAX_LEN]), 0);
    loop {
        match io::stdin().read(&mut buffer[len..]) {
            Ok(0) => break,
            Ok(more) => len += more,
            Err(error) if error.kind() == ErrorKind::Interrupted => (),
            Err(error) => return Err(error.into()),
        }
        ensure!(len <= MAX_LEN, "it is longer than 64 KiB");
    }
    let line_end = match buffer[..len] {
        [.., b'\r', b'\n'] => 2,
        [.., b'\n'] => 1,
        _ => 0,
    };
    buffer.truncate(len - line_end);
    Ok(buffer)
}
