//! From the hashes of some files to clamd's lines about them.

use std::io;

use anyhow::{Error, Result, anyhow};

use crate::live_target::LiveTarget;
use crate::query::finding::{Finding, StoredValue};
use crate::query::output::Status;
use crate::scan::records::{FileInfo, Records};
use crate::spool::Spool;
use crate::terminal::escaped;

/// A finding for each file and member.
pub(super) struct Verdicts {
    infos: Spool,
    findings: Spool,
}

/// What is said of one file with all its members.
enum Verdict {
    Clear,
    /// With the value of the first hit.
    Listed(Option<String>),
    Error(Error),
}

impl Verdicts {
    pub(super) async fn ask(mut records: Records, target: &LiveTarget) -> Result<Self> {
        records.pad()?;
        let mut findings = Spool::default();
        while let Some(items) = records.next_items()? {
            let answers = target.check_all(&items).await?;
            answers.iter().try_for_each(|answer| findings.push(&Finding::new(answer)))?;
        }
        Ok(Self { infos: records.infos, findings })
    }

    /// One line for all that lies at `root`: its first hit, or else its first error.
    pub(super) fn line(verdicts: Result<Self>, root: &[u8]) -> String {
        let worst = verdicts.and_then(|mut verdicts| {
            let mut worst = (root.to_vec(), Verdict::Clear);
            while let Some(next) = verdicts.next_file()? {
                worst = if next.1.rank() > worst.1.rank() { next } else { worst };
            }
            Ok(worst)
        });
        let (name, verdict) = worst.unwrap_or_else(|error| (root.into(), Verdict::Error(error)));
        verdict.line(&name)
    }

    /// A line for each file that is not clear, or else one for `root`.
    pub(super) fn report(
        mut self,
        root: &[u8],
        mut reply: impl FnMut(&str) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut is_clear = true;
        while let Some((name, verdict)) = self.next_file()? {
            if !matches!(verdict, Verdict::Clear) {
                is_clear = false;
                reply(&verdict.line(&name))?;
            }
        }
        if is_clear { reply(&Verdict::Clear.line(root)) } else { Ok(()) }
    }

    fn next_file(&mut self) -> io::Result<Option<(Vec<u8>, Verdict)>> {
        let mut worst = Verdict::Clear;
        while let Some(info) = self.infos.next_record::<FileInfo>()? {
            let finding: Finding =
                self.findings.next_record()?.ok_or(io::ErrorKind::UnexpectedEof)?;
            let verdict = match (finding.status, info.fault) {
                // With no hashes, it was a placeholder that was asked about.
                (Status::Listed, _) if !info.hashes.is_empty() => {
                    Verdict::Listed(finding.value_of_hit().map(StoredValue::bare))
                }
                (_, Some(fault)) => Verdict::Error(anyhow!("cannot read it whole: {fault}")),
                _ => Verdict::Clear,
            };
            worst = if verdict.rank() > worst.rank() { verdict } else { worst };
            if info.member.is_empty() {
                return Ok(Some((info.path, worst)));
            }
        }
        Ok(None)
    }
}

impl Verdict {
    /// An error must not hide a hit.
    fn rank(&self) -> u8 {
        match self {
            Self::Clear => 0,
            Self::Error(_) => 1,
            Self::Listed(_) => 2,
        }
    }

    /// Clients search the line for `OK`, `FOUND` and its last colon, so no stranger's text has those.
    fn line(&self, name: &[u8]) -> String {
        let name = escaped(name);
        match self {
            Self::Clear => format!("{name}: OK"),
            Self::Listed(value) => {
                let value = value.as_deref().filter(|it| !it.is_empty()).unwrap_or("Listed");
                let value =
                    value.replace(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c), "_");
                format!(
                    "{name}: Circlegame.{} FOUND",
                    value.replace("OK", "Ok").replace("ERROR", "Error")
                )
            }
            Self::Error(error) => {
                let why = escaped(format!("{error:#}").to_lowercase())
                    .replace(": ", ", ")
                    .replace(':', " ");
                format!("{name}: {why}. ERROR")
            }
        }
    }
}
