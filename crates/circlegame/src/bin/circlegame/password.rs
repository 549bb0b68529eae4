//! `circlegame password`

use std::ffi::OsString;
use std::io::{self, ErrorKind, IsTerminal, Read};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use circlegame::{Item, Purpose};
use zeroize::Zeroizing;

use crate::query::asker::Asker;
use crate::query::output::{Output, Status};
use crate::{options, target};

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
    let mut asker = Asker::new(&args.target);
    asker.require(Purpose::Passwords);
    let mut status = Status::Error;
    // Nobody should type a password for a target that has already failed.
    if !asker.has_failed() {
        let item = Item::password(&*read().context("cannot read the password")?);
        // Only now, or the server would see how long the typing took.
        asker.connect();
        status = asker.check(&[item])[0];
    }
    drop(asker);
    let mut output = Output::new(args.json);
    output.print(None, status)?;
    output.finish("there is no result")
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
    let mut stdin = options::stdin()?;
    // It never grows, so no copy is left that is not wiped.
    let mut buffer = Zeroizing::new(vec![0; 2 * MAX_LEN]);
    let mut len = 0;
    loop {
        match stdin.read(&mut buffer[len..]) {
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
