//! The threads that tend the connections, and their way back into Python.

use std::process;
use std::sync::{Mutex, PoisonError, RwLock};

use pyo3::prelude::*;
use tokio::runtime::{Builder, Runtime};

use crate::UnavailableError;

/// It is locked only under the GIL, so no thread holds it at a fork.
static CURRENT: Mutex<Option<&Background>> = Mutex::new(None);

/// It starts at a process's first call, and is never dropped.
pub(crate) struct Background {
    pub(crate) runtime: Runtime,
    process: u32,
    /// A callback reads it for as long as it runs.
    is_exiting: RwLock<bool>,
}

impl Background {
    pub(crate) fn get(py: Python<'_>) -> PyResult<&'static Self> {
        if let Some(own) = Self::started(py) {
            return Ok(own);
        }
        // One thread can wait for the GIL while the other tends the connections.
        let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build();
        let runtime =
            runtime.map_err(|why| UnavailableError::new_err(format!("cannot start: {why}")))?;
        let own = Self { runtime, process: process::id(), is_exiting: false.into() };
        Ok(CURRENT.lock().unwrap_or_else(PoisonError::into_inner).insert(Box::leak(own.into())))
    }

    fn started(_: Python<'_>) -> Option<&'static Self> {
        let current = *CURRENT.lock().unwrap_or_else(PoisonError::into_inner);
        current.filter(|it| it.process == process::id())
    }

    /// Fails if no callback would run.
    pub(crate) fn check_running(&self) -> PyResult<()> {
        let is_running = self.is_exiting.try_read().is_ok_and(|is_exiting| !*is_exiting);
        is_running.then_some(()).ok_or_else(|| UnavailableError::new_err("Python is exiting"))
    }

    pub(crate) fn call_python(&self, callback: impl FnOnce(Python<'_>)) {
        let is_exiting = self.is_exiting.read().unwrap_or_else(PoisonError::into_inner);
        if !*is_exiting {
            Python::try_attach(callback);
        }
    }
}

/// Waits for the callbacks under way, and allows no more. Python ends a thread that wants the GIL
/// during its exit, and ending one of ours aborts the process.
#[pyfunction]
pub(crate) fn stop_callbacks(py: Python<'_>) {
    if let Some(own) = Background::started(py) {
        py.detach(|| *own.is_exiting.write().unwrap_or_else(PoisonError::into_inner) = true);
    }
}
