//! The thread that notices changed files, and runs reloads one at a time.
//!
//! It polls, which also sees a swapped symbolic link and a change on a network file system.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, TryRecvError};
use std::time::{Duration, Instant};

use circlegame_core::{Stamps, UnixTime};
use tokio::sync::oneshot;

use super::error::ReloadError;
use super::reloader::{OfferedFile, POLL, Reloader};
use crate::server::access::{SigningKey, Tokens};
use crate::{Dictionary, HostError};

/// The wait after a failure that was not the file's fault, such as a lack of memory.
const RETRY: Duration = Duration::from_secs(30);

pub(crate) enum ReloadRequest {
    ReadFile,
    Replace(Box<Dictionary>, oneshot::Sender<Result<(), ReloadError>>),
}

/// The thread ends when the sender is dropped.
pub(crate) fn spawn_watcher(
    reloader: Reloader,
    tokens: Arc<Tokens>,
    path: Option<PathBuf>,
    span: tracing::Span,
) -> Result<mpsc::Sender<ReloadRequest>, HostError> {
    let (sender, receiver) = mpsc::channel();
    let requests = ReloadRequests { receiver, held: None, tokens };
    let file = path.map(WatchedFile::new);
    let thread = std::thread::Builder::new().name("watcher".into());
    let work = move || span.in_scope(|| run(&reloader, file, requests));
    thread.spawn(work).map_err(HostError::Thread)?;
    Ok(sender)
}

fn run(reloader: &Reloader, mut file: Option<WatchedFile>, mut requests: ReloadRequests) {
    loop {
        reloader.free_host_copy();
        match (requests.next(), &mut file) {
            (Err(RecvTimeoutError::Disconnected), _) => return,
            (Err(RecvTimeoutError::Timeout), Some(file)) => file.poll(reloader, &mut requests),
            (Ok(ReloadRequest::ReadFile), Some(file)) => file.reload(reloader, &mut requests),
            (Ok(ReloadRequest::Replace(dictionary, report)), file) => {
                let outcome =
                    reloader.load(*dictionary, &mut || requests.is_superseded(file.as_ref()));
                reloader.record(&outcome);
                report.send(outcome.map(drop)).ok();
            }
            (_, None) => {}
        }
    }
}

/// The requests. The tokens' file is read whenever they are checked, which is also while a reload
/// waits for a key.
struct ReloadRequests {
    receiver: Receiver<ReloadRequest>,
    /// The one that ended a wait for a key.
    held: Option<ReloadRequest>,
    tokens: Arc<Tokens>,
}

impl ReloadRequests {
    fn next(&mut self) -> Result<ReloadRequest, RecvTimeoutError> {
        let request = self.held.take().map_or_else(|| self.receiver.recv_timeout(POLL), Ok);
        self.tokens.follow_file();
        request
    }

    /// Whether another version has been offered, or the server is gone.
    fn is_superseded(&mut self, file: Option<&WatchedFile>) -> bool {
        self.tokens.follow_file();
        match self.receiver.try_recv() {
            // To start again on the same file would only lose the keys that have come.
            Ok(ReloadRequest::ReadFile) | Err(TryRecvError::Empty) => {
                file.is_some_and(|file| Stamps::of(&file.path) != file.tried)
            }
            request => {
                self.held = request.ok();
                true
            }
        }
    }
}

/// The dictionary's file, and its patch.
struct WatchedFile {
    path: PathBuf,
    /// How they looked at the last poll, and at the last reload.
    seen: Stamps,
    tried: Stamps,
    /// The keys at the last reload. A new one may let in a file that was refused.
    keys: Option<Vec<SigningKey>>,
    retry_at: Option<Instant>,
    /// When it may next be read to replace the server's damaged copy.
    repair_at: Instant,
    /// Its build time, if it was refused for that. This machine's clock may be the wrong one.
    future_date: Option<UnixTime>,
}

impl WatchedFile {
    /// With no keys on record, the first poll compares headers. That catches a file which was
    /// replaced while the server started.
    fn new(path: PathBuf) -> Self {
        let stamp = Stamps::of(&path);
        let (keys, retry_at, future_date) = Default::default();
        Self {
            path,
            seen: stamp,
            tried: stamp,
            keys,
            retry_at,
            repair_at: Instant::now(),
            future_date,
        }
    }

    fn poll(&mut self, reloader: &Reloader, requests: &mut ReloadRequests) {
        let stamp = Stamps::of(&self.path);
        let seen = std::mem::replace(&mut self.seen, stamp);
        // A patch that is whole need not stand still first, so a stream of them does not hold all up.
        let is_whole = || OfferedFile::read(&self.path).is_ok_and(|offered| offered.has_patch());
        let is_being_written =
            seen.base != stamp.base || (seen.patch != stamp.patch && !is_whole());
        if !is_being_written && reloader.is_copy_damaged() && self.repair_at <= Instant::now() {
            self.reload(reloader, requests);
            self.repair_at = Instant::now() + RETRY;
            return;
        }
        if is_being_written || !reloader.has_workers() {
            return;
        }
        if stamp != self.tried || self.is_retry_due() {
            return self.reload(reloader, requests);
        }
        let keys = reloader.listed_keys();
        if keys != self.keys {
            self.keys = keys;
            if !reloader.is_in_service(&self.path) {
                self.reload(reloader, requests);
            }
        }
    }

    fn is_retry_due(&self) -> bool {
        self.retry_at.is_some_and(|moment| moment <= Instant::now())
            || self.future_date.is_some_and(|built_at| !built_at.is_future(UnixTime::now()))
    }

    fn reload(&mut self, reloader: &Reloader, requests: &mut ReloadRequests) {
        // Before reading, so that a change meanwhile leads to another reload.
        self.tried = Stamps::of(&self.path);
        self.keys = reloader.listed_keys();
        let outcome = reloader.load_file(&self.path, &mut || requests.is_superseded(Some(self)));
        let is_transient = outcome.as_ref().is_err_and(ReloadError::is_transient);
        self.retry_at = is_transient.then(|| Instant::now() + RETRY);
        self.future_date = match outcome {
            Err(ReloadError::FutureDated(built_at)) => Some(built_at),
            _ => None,
        };
        reloader.record(&outcome);
    }
}
