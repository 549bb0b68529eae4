//! One call, which Python either waits for or has run in the background.

use std::pin::Pin;
use std::process;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use circlegame_bindings::Description;
use circlegame_client::Error;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyList;
use tokio::task::AbortHandle;
use tokio::time::timeout;

use crate::answer::Answers;
use crate::background::Background;
use crate::per_process::PerProcess;
use crate::{ItemError, UnavailableError, UsageError, exception};

/// How often a waiting call lets Python handle its signals, such as Ctrl-C.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);

pub(crate) enum Outcome {
    Answers(Vec<Result<circlegame_client::Answer, Error>>),
    /// The first term that has no answer, by its index.
    BadItem(usize, Error),
    Dictionary(Description),
}

type Work = Pin<Box<dyn Future<Output = Result<Outcome, Error>> + Send>>;

#[pyclass(module = "circlegame._core")]
pub(crate) struct Call {
    /// The mutex only makes it `Sync`.
    work: Option<Mutex<Work>>,
    /// Once it runs in the background.
    task: Option<PerProcess<AbortHandle>>,
}

impl Call {
    pub(crate) fn new(work: impl Future<Output = Result<Outcome, Error>> + Send + 'static) -> Self {
        Self { work: Some(Mutex::new(Box::pin(work))), task: None }
    }

    fn take(&mut self) -> PyResult<Work> {
        let work = self.work.take().ok_or_else(|| UsageError::new_err("a call runs once"))?;
        Ok(work.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

#[pymethods]
impl Call {
    fn wait(&mut self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let (mut work, process) = (self.take()?, process::id());
        let runtime = &Background::get(py)?.runtime;
        loop {
            let spell = async { timeout(SIGNAL_INTERVAL, &mut work).await };
            if let Ok(outcome) = py.detach(|| runtime.block_on(spell)) {
                return convert(py, outcome);
            }
            let handled = py.check_signals();
            if process != process::id() {
                std::mem::forget(work);
                return Err(UnavailableError::new_err("a signal's handler forked during the call"));
            }
            handled?;
        }
    }

    /// `done` gets the result or the exception, on another thread.
    fn start(&mut self, py: Python<'_>, done: Py<PyAny>) -> PyResult<()> {
        let (work, background) = (self.take()?, Background::get(py)?);
        background.check_running()?;
        let work = background.runtime.spawn(work);
        self.task = Some(PerProcess::new(work.abort_handle()));
        // A task of its own, so that a panic or a cancellation is reported too.
        background.runtime.spawn(async move {
            let ended = work.await;
            background.call_python(move |py| {
                let result = match ended {
                    Ok(outcome) => convert(py, outcome),
                    Err(error) => Err(UnavailableError::new_err(error.to_string())),
                };
                let result = result.unwrap_or_else(|error| error.into_value(py).into_any());
                if let Err(error) = done.call1(py, (result,)) {
                    error.write_unraisable(py, None);
                }
            });
        });
        Ok(())
    }

    fn cancel(&mut self) {
        if let Some(task) = self.task.take().as_ref().and_then(PerProcess::own) {
            task.abort();
        }
    }
}

/// A list of answers and exceptions, or a dictionary's description in JSON.
fn convert(py: Python<'_>, outcome: Result<Outcome, Error>) -> PyResult<Py<PyAny>> {
    match outcome.map_err(|error| exception(error.into()))? {
        Outcome::Dictionary(header) => serde_json::json!(header).to_string().into_py_any(py),
        Outcome::BadItem(index, why) => {
            Err(ItemError::new_err(format!("the item at index {index}: {why}")))
        }
        Outcome::Answers(outcomes) => {
            let mut answers = Answers::default();
            let each = outcomes.into_iter().map(|outcome| match outcome {
                Ok(answer) => answers.object(py, answer).map(Py::into_any),
                Err(error) => Ok(exception(error.into()).into_value(py).into_any()),
            });
            PyList::new(py, each.collect::<PyResult<Vec<_>>>()?)?.into_py_any(py)
        }
    }
}
