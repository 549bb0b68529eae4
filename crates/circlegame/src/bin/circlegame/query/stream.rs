//! `query - --stream`: one result for each line, as soon as the line has come.

use std::io::{self, BufRead, BufReader, Read};
use std::process::ExitCode;

use anyhow::{Context, Result};
use circlegame::Term;
use encoding_rs_io::DecodeReaderBytesBuilder;
use tokio::runtime::Runtime;

use super::Args;
use super::finding::Finding;
use super::output::{Name, Output, report};
use crate::live_target::LiveTarget;
use crate::options;

/// Twice the longest URL.
const MAX_LINE_LEN: u64 = 4 << 20;

pub(super) fn run(args: &Args) -> Result<ExitCode> {
    let (runtime, target) = (Runtime::new()?, LiveTarget::new(&args.target)?);
    let mut bytes = BufReader::with_capacity(1 << 16, options::stdin()?);
    // The decoder would wait for three bytes, and a first line can be shorter.
    let first = bytes.fill_buf().context("cannot read standard input")?.first();
    let may_have_mark = first.is_some_and(|byte| *byte >= 0xef);
    let text: Box<dyn Read> = match may_have_mark {
        true => Box::new(
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes),
        ),
        false => Box::new(bytes),
    };
    let mut input = BufReader::with_capacity(1 << 16, text);
    let mut output = Output::new(args.json);
    let mut answered = 0;
    loop {
        let lines = next_lines(&mut input).context("cannot read standard input")?;
        if lines.is_empty() {
            return output.finish("the input has no identifier");
        }
        let terms = lines.iter().map(|line| Term::new(line.as_deref().unwrap_or_default()));
        let terms: Vec<_> =
            terms.map(|it| it.kind(args.reading.kind).region(args.reading.region)).collect();
        // A failure costs only these lines.
        let outcomes = runtime.block_on(target.look_up(&terms)).map_err(report).unwrap_or_default();
        let mut outcomes = outcomes.into_iter();
        for line in &lines {
            answered += 1;
            let explain = |why| report(format_args!("standard input, line {answered}: {why}"));
            let outcome = outcomes.next().map(|outcome| match line {
                Some(_) => outcome.map_err(|why| why.to_string()),
                None => Err(format!("it is longer than {} MiB", MAX_LINE_LEN >> 20)),
            });
            let answer = outcome.and_then(|outcome| outcome.map_err(explain).ok());
            let line = line.as_deref().unwrap_or_default();
            let finding = answer.as_ref().map_or(Finding::ERROR, Finding::new);
            output.print(Some(Name::Id(line)), finding.status, finding.details())?;
        }
        output.flush()?;
    }
}

/// Waits for one line, and takes all the others that have come with it. One that is too long is `None`.
fn next_lines(input: &mut BufReader<impl Read>) -> io::Result<Vec<Option<Vec<u8>>>> {
    let mut lines = Vec::new();
    while lines.is_empty() || input.buffer().contains(&b'\n') {
        let mut line = Vec::new();
        let len = input.by_ref().take(MAX_LINE_LEN + 1).read_until(b'\n', &mut line)? as u64;
        if len == 0 {
            break;
        } else if line.pop_if(|end| *end == b'\n').is_some() {
            line.pop_if(|end| *end == b'\r');
        } else if len > MAX_LINE_LEN {
            input.skip_until(b'\n')?;
        }
        lines.push((line.len() as u64 <= MAX_LINE_LEN).then_some(line));
    }
    Ok(lines)
}
