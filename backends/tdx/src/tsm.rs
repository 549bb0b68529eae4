//! Linux's `configfs-tsm`: making a folder gives files that turn 64 bytes into a quote.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, process};

use dcap_qvl::quote::Quote;

use crate::TdxError;

/// The folder of the kernel's reports.
#[derive(Clone, Debug)]
pub(crate) struct Reports(pub(crate) PathBuf);

impl Default for Reports {
    fn default() -> Self {
        Self("/sys/kernel/config/tsm/report".into())
    }
}

impl Reports {
    pub(crate) fn check(&self) -> Result<(), TdxError> {
        self.with_entry(|_| Ok(()))
    }

    pub(crate) fn quote(&self, data: &[u8; 64]) -> Result<Vec<u8>, TdxError> {
        let quote = self.with_entry(|entry| {
            at(entry.join("inblob"), |path| fs::write(path, data))?;
            at(entry.join("outblob"), |path| fs::read(path))
        })?;
        // The host makes the quote, and another process could have written to the entry.
        let quoted =
            Quote::parse(&quote).ok().and_then(|it| Some(it.report.as_td10()?.report_data));
        if quoted == Some(*data) { Ok(quote) } else { Err(TdxError::NoQuote) }
    }

    /// This process's own folder.
    pub(crate) fn entry(&self) -> PathBuf {
        self.0.join(format!("circlegame-{}", process::id()))
    }

    /// Why no entry can be made.
    pub(crate) fn explain(&self, source: io::Error) -> TdxError {
        /// Linux's `ENXIO`.
        const NO_PROVIDER: i32 = 6;
        match source.kind() {
            ErrorKind::NotFound => TdxError::Missing(self.0.clone()),
            _ if source.raw_os_error() == Some(NO_PROVIDER) => TdxError::Missing(self.0.clone()),
            ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => TdxError::Denied,
            _ => TdxError::File { path: self.entry(), source },
        }
    }

    fn with_entry<T>(
        &self,
        work: impl FnOnce(&Path) -> Result<T, TdxError>,
    ) -> Result<T, TdxError> {
        // The workers take turns, as they would in the kernel.
        static IN_USE: Mutex<()> = Mutex::new(());
        let _turn = IN_USE.lock();
        let entry = self.entry();
        // A process that was killed can leave its folder behind.
        if let Err(error) = fs::create_dir(&entry)
            && error.kind() != ErrorKind::AlreadyExists
        {
            return Err(self.explain(error));
        }
        let outcome = check_provider(&entry).and_then(|()| work(&entry));
        fs::remove_dir(entry).ok();
        outcome
    }
}

fn check_provider(entry: &Path) -> Result<(), TdxError> {
    match at(entry.join("provider"), |path| fs::read_to_string(path))?.trim() {
        "tdx_guest" => Ok(()),
        "sev_guest" => Err(TdxError::SevSnp),
        other => Err(TdxError::Provider(other.into())),
    }
}

fn at<T>(path: PathBuf, access: impl FnOnce(&Path) -> io::Result<T>) -> Result<T, TdxError> {
    access(&path).map_err(|source| TdxError::File { path, source })
}
