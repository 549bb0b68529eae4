//! `circlegame collateral`, and the flags that say where collateral comes from.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use circlegame::{Collateral, CollateralService, UnixTime};
use circlegame_client::VerifiedQuote;
use clap::ValueEnum;

use crate::terminal;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A quote from the server, as `doctor --save-quote` writes it
    quote: PathBuf,
    /// The file to replace, once the new collateral verifies
    #[arg(long, short, value_name = "FILE.json")]
    output: PathBuf,
    #[command(flatten)]
    service: ServiceArgs,
}

#[derive(clap::Args, Default, PartialEq)]
#[group(id = "collateral-service")]
pub(crate) struct ServiceArgs {
    /// For SGX and TDX: the service to fetch collateral from, such as https://localhost:8081
    /// [default: Intel's own]
    #[arg(long, env = "CIRCLEGAME_PCCS", value_name = "URL")]
    pccs: Option<String>,
    /// Trust only this certificate for that service, whatever names it holds
    #[arg(long, env = "CIRCLEGAME_PCCS_CERTIFICATE", value_name = "FILE.crt", requires = "pccs")]
    pccs_certificate: Option<PathBuf>,
    /// Which of Intel's TCB evaluations to fetch [default: early]
    #[arg(long, env = "CIRCLEGAME_TCB_STREAM", value_enum, value_name = "STREAM")]
    tcb_stream: Option<Stream>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Stream {
    /// The newest
    Early,
    /// One that is a year old or more. Clients refuse it unless they raise max-tcb-age-days
    Standard,
}

impl ServiceArgs {
    pub(crate) fn collateral(&self) -> Collateral {
        let mut service =
            self.pccs.as_ref().map_or_else(CollateralService::intel, CollateralService::new);
        service = self.pccs_certificate.iter().fold(service, CollateralService::certificate);
        if self.tcb_stream == Some(Stream::Standard) {
            service = service.standard_stream();
        }
        Collateral::Service(service)
    }
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let Args { quote, output, service } = args;
    let quote = fs::read(quote).with_context(|| format!("cannot read {}", quote.display()))?;
    let (source, now) = (service.collateral(), UnixTime::now());
    let (json, verified) = source.verified(&quote, now)?;
    if let Some(warning) = source.age_warning(&verified, now) {
        terminal::note(format_args!("warning: {warning}"));
    }
    circlegame_provider::replace_file(output, &json)
        .with_context(|| format!("cannot write {}", output.display()))?;
    Ok(terminal::summary(format!("wrote {}: {}", output.display(), describe(&verified)), false)?)
}

pub(crate) fn describe(quote: &VerifiedQuote) -> String {
    let VerifiedQuote { evaluation, evaluated_at, status, .. } = quote;
    format!("Intel's TCB evaluation {evaluation}, of {evaluated_at}, rates the platform {status}")
}
