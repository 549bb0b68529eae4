//! `circlegame password`

use std::ffi::OsString;
use std::io::{self, ErrorKind, IsTerminal, Read};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use circlegame::{DictionaryInfo, Item, Purpose, ValueType};
use zeroize::Zeroizing;

use crate::query::asker::Asker;
use crate::query::finding::Finding;
use crate::query::output::{Details, Output, Status, report};
use crate::terminal::note;
use crate::{options, target};

const MAX_LEN: usize = 1 << 16;

const NO_COUNTS: &str =
    "--min-count needs a dictionary with counts, which `build --value count` makes";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Taken only to be refused, since the parser's own message would repeat the password.
    #[arg(hide = true)]
    stray: Vec<OsString>,
    /// Count the password as listed only if it was seen at least N times
    #[arg(long, value_name = "N")]
    min_count: Option<u64>,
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
    if args.min_count.is_some() && asker.dictionary().is_some_and(|info| !has_counts(&info)) {
        asker.fail(anyhow!(NO_COUNTS));
    }
    let mut finding = Finding::ERROR;
    // Nobody should type a password for a target that has already failed.
    if !asker.has_failed() {
        let item = Item::password(&*read().context("cannot read the password")?);
        // Only now, or the server would see how long the typing took.
        asker.connect();
        finding = asker.check(&[item]).remove(0);
    }
    drop(asker);
    let mut output = Output::new(args.json);
    let status = args.min_count.map_or(finding.status, |least| judge(&finding, least));
    let value = finding.value_of_hit().filter(|_| status != Status::Error);
    output.print(None, status, Details { hash: None, value })?;
    output.finish("there is no result")
}

fn has_counts(dictionary: &DictionaryInfo) -> bool {
    dictionary.values().is_some_and(|values| values.value_type() == ValueType::Count)
}

/// The status under `--min-count`. The messages follow from the dictionary, never from the answer.
fn judge(finding: &Finding, least: u64) -> Status {
    if finding.status == Status::Error {
        return Status::Error;
    }
    let counted =
        finding.value.as_ref().and_then(|value| Some((value.count()?, value.max_count())));
    let Some((count, most)) = counted else {
        report(NO_COUNTS);
        return Status::Error;
    };
    if least > most {
        note(format_args!(
            "warning: the dictionary's counts stop at {most}, below --min-count, so a password \
             that reaches that is an error (build with more --value-bytes)"
        ));
    }
    match finding.status {
        Status::Listed if count >= least => Status::Listed,
        Status::Listed if count == most => Status::Error,
        _ => Status::Clear,
    }
}

fn read() -> Result<Zeroizing<Vec<u8>>> {
    let password = match io::stdin().is_terminal() {
        true => Zeroizing::new(rpassword::prompt_password("Password: ")?.into_bytes()),
        false => read_piped()?,
    };
    check_len(password.len())?;
    Ok(password)
}

pub(crate) fn check_len(len: usize) -> Result<()> {
    ensure!(len > 0, "it is empty");
    ensure!(len <= MAX_LEN, "it is longer than 64 KiB");
    Ok(())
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
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Err(error) => return Err(error.into()),
        }
        check_len(len)?;
    }
    let line_end = match buffer[..len] {
        [.., b'\r', b'\n'] => 2,
        [.., b'\n'] => 1,
        _ => 0,
    };
    buffer.truncate(len - line_end);
    Ok(buffer)
}
