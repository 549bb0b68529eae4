//! The thread that notices changed files, and runs reloads one at a time.
//!
//! It polls, which also sees a swapped symbolic link and a change on a network file system.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, TryRecvError};
use std::time::{Duration, Instant, SystemTime};

use circlegame_core::UnixTime;
use tokio::sync::oneshot;

use super::access::{Providers, SigningKey};
use super::reload::{ReloadError, Reloader, is_same, peek};
use super::{Shared, causes};
use crate::{Dictionary, HostError, OpenError};

pub(super) const POLL: Duration = Duration::from_millis(250);

/// The wait after a failure that was not the file's fault, such as a lack of memory.
const RETRY: Duration = Duration::from_secs(30);

pub(super) enum Request {
    Reload,
    Replace(Box<Dictionary>, oneshot::Sender<Result<(), ReloadError>>),
}

/// The thread ends when the sender is dropped.
pub(super) fn start(
    shared: Arc<Shared>,
    providers: Providers,
    path: Option<PathBuf>,
) -> Result<mpsc::Sender<Request>, HostError> {
    let (requests, inbox) = mpsc::channel();
    let file = path.map(Watched::new);
    let thread = std::thread::Builder::new().name("watcher".into());
    let run = move || run(&Reloader::new(&shared, &providers), file, inbox);
    thread.spawn(run).map_err(HostError::Thread)?;
    Ok(requests)
}

fn run(reloader: &Reloader<'_>, mut file: Option<Watched>, requests: Receiver<Request>) {
    let mut inbox = Inbox { shared: reloader.shared, requests, held: None, token_error: None };
    loop {
        match (inbox.next(), &mut file) {
            (Err(RecvTimeoutError::Disconnected), _) => return,
            (Err(RecvTimeoutError::Timeout), Some(file)) => file.poll(reloader, &mut inbox),
            (Ok(Request::Reload), Some(file)) => file.reload(reloader, &mut inbox),
            (Ok(Request::Replace(dictionary, report)), file) => {
                let outcome = reloader.load(*dictionary, &mut || inbox.has_news(file.as_ref()));
                reloader.record(&outcome);
                report.send(outcome.map(drop)).ok();
            }
            (_, None) => {}
        }
    }
}

/// The requests. Each look at them also looks at the tokens, so no wait for a key holds those up.
struct Inbox<'a> {
    shared: &'a Shared,
    requests: Receiver<Request>,
    /// The one that ended a wait for a key.
    held: Option<Request>,
    token_error: Option<String>,
}

impl Inbox<'_> {
    fn next(&mut self) -> Result<Request, RecvTimeoutError> {
        let request = self.held.take().map_or_else(|| self.requests.recv_timeout(POLL), Ok);
        refresh_tokens(self.shared, &mut self.token_error);
        request
    }

    /// Whether there is another version to turn to, or the server is gone.
    fn has_news(&mut self, file: Option<&Watched>) -> bool {
        refresh_tokens(self.shared, &mut self.token_error);
        match self.requests.try_recv() {
            // To start again on the same file would only lose the keys that have come.
            Ok(Request::Reload) | Err(TryRecvError::Empty) => {
                file.is_some_and(|file| Stamp::of(&file.path) != file.tried)
            }
            request => {
                self.held = request.ok();
                true
            }
        }
    }
}

/// Logs an error once, and not on every poll.
fn refresh_tokens(shared: &Shared, last_error: &mut Option<String>) {
    let outcome = shared.tokens.refresh().map_err(|error| causes(&error));
    match &outcome {
        Ok(true) => tracing::info!("the tokens have changed"),
        Err(error) if last_error.as_ref() != Some(error) => {
            tracing::error!(error, "keeping the old tokens");
        }
        _ => {}
    }
    *last_error = outcome.err();
}

/// The dictionary's file.
struct Watched {
    path: PathBuf,
    /// How it looked at the last poll, and at the last reload.
    seen: Option<Stamp>,
    tried: Option<Stamp>,
    /// The keys at the last reload. A new one may let in a file that was refused.
    keys: Option<Vec<SigningKey>>,
    retry_at: Option<Instant>,
    /// Its build time, if it was refused for that. This machine's clock may be the wrong one.
    future_date: Option<UnixTime>,
}

impl Watched {
    /// With no keys on record, the first poll compares headers. That catches a file which was
    /// replaced while the server started.
    fn new(path: PathBuf) -> Self {
        let stamp = Stamp::of(&path);
        Self { path, seen: stamp, tried: stamp, keys: None, retry_at: None, future_date: None }
    }

    fn poll(&mut self, reloader: &Reloader<'_>, inbox: &mut Inbox<'_>) {
        let stamp = Stamp::of(&self.path);
        let is_being_written = std::mem::replace(&mut self.seen, stamp) != stamp;
        if is_being_written || reloader.shared.living_workers() == 0 {
            return;
        }
        if stamp != self.tried || self.is_retry_due() {
            return self.reload(reloader, inbox);
        }
        let keys = reloader.providers.read().ok();
        if keys != self.keys {
            self.keys = keys;
            let serving = reloader.shared.dictionary().info().clone();
            if !peek(&self.path).is_ok_and(|info| is_same(&info, &serving)) {
                self.reload(reloader, inbox);
            }
        }
    }

    fn is_retry_due(&self) -> bool {
        self.retry_at.is_some_and(|moment| moment <= Instant::now())
            || self.future_date.is_some_and(|built_at| !built_at.is_future(UnixTime::now()))
    }

    fn reload(&mut self, reloader: &Reloader<'_>, inbox: &mut Inbox<'_>) {
        // Before reading, so that a change meanwhile leads to another reload.
        (self.tried, self.keys) = (Stamp::of(&self.path), reloader.providers.read().ok());
        let outcome = reloader.load_file(&self.path, &mut || inbox.has_news(Some(self)));
        let may_pass =
            matches!(outcome, Err(ReloadError::Open(OpenError::Io(_)) | ReloadError::NoWorker));
        self.retry_at = may_pass.then(|| Instant::now() + RETRY);
        self.future_date = match outcome {
            Err(ReloadError::FutureDated(built_at)) => Some(built_at),
            _ => None,
        };
        reloader.record(&outcome);
    }
}

/// What changes when a file is replaced or written to.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    len: u64,
    modified: Option<SystemTime>,
    /// The inode, and the time of its last change, which a copy cannot preserve.
    #[cfg(unix)]
    inode: (u64, i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        let metadata = fs::metadata(path).ok()?;
        Some(Self {
            len: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode: (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
        })
    }
}
