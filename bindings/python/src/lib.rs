//! The native part of the Python package. `python/circlegame` gives it its public face.

mod answer;
mod background;
mod call;
mod per_process;

use std::sync::{Mutex, PoisonError};

use call::{Call, Outcome};
use circlegame_bindings::{Failure, FailureKind, Reading, Settings};
use circlegame_client::{Item, Lazy};
use per_process::PerProcess;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString};

pyo3::import_exception!(circlegame._errors, ItemError);
pyo3::import_exception!(circlegame._errors, UnavailableError);
pyo3::import_exception!(circlegame._errors, UntrustedError);
pyo3::import_exception!(circlegame._errors, UsageError);

/// That of a SHA-256 in hex.
const USUAL_ITEM_LEN: usize = 64;

type Inner = circlegame_client::Client<Lazy>;

/// `None` once it is closed. It is locked only under the GIL, so no thread holds it at a fork.
#[pyclass(frozen, module = "circlegame._core")]
struct Client(Mutex<Option<PerProcess<Inner>>>);

#[pyclass(module = "circlegame._core")]
struct FileHasher(circlegame_client::FileHasher);

#[pymodule(gil_used = true)]
mod _core {
    #[pymodule_export]
    use super::{Call, Client, FileHasher, answer::Answer, background::stop_callbacks};
}

#[pymethods]
impl Client {
    #[new]
    fn new(settings: &str) -> PyResult<Self> {
        let make = || Ok::<_, Failure>(Settings::parse(settings)?.builder()?.connect_lazy()?);
        Ok(Self(Some(PerProcess::new(make().map_err(exception)?)).into()))
    }

    fn ready(&self) -> PyResult<Call> {
        let client = self.inner()?;
        Ok(Call::new(async move { Ok(Outcome::Dictionary((&client.ready().await?).into())) }))
    }

    /// With `all_or_none`, a bad item fails the call.
    fn look_up(
        &self,
        items: &Bound<'_, PyList>,
        kind: Option<&str>,
        region: Option<&str>,
        all_or_none: bool,
    ) -> PyResult<Call> {
        let (client, reading) = (self.inner()?, Reading::new(kind, region).map_err(exception)?);
        // A copy, since the call runs without the GIL.
        let mut texts = Vec::with_capacity(items.len() * USUAL_ITEM_LEN);
        let mut bounds = Vec::with_capacity(items.len() + 1);
        bounds.push(0);
        for item in items {
            with_bytes(&item, |bytes| texts.extend_from_slice(bytes))?;
            bounds.push(texts.len());
        }
        Ok(Call::new(async move {
            let terms = bounds.windows(2).map(|ends| reading.term(&texts[ends[0]..ends[1]]));
            let outcomes = client.look_up(&terms.collect::<Vec<_>>()).await?;
            let mut errors =
                (0..).zip(&outcomes).filter_map(|(index, it)| Some((index, it.as_ref().err()?)));
            Ok(match errors.next().filter(|_| all_or_none) {
                Some((index, error)) => Outcome::BadItem(index, error.clone()),
                None => Outcome::Answers(outcomes),
            })
        }))
    }

    fn password(&self, password: &Bound<'_, PyAny>) -> PyResult<Call> {
        self.check(with_bytes(password, |bytes| Item::password(bytes))?)
    }

    fn file(&self, hasher: &FileHasher) -> PyResult<Call> {
        self.check(hasher.0.clone().finish())
    }

    fn close(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

impl Client {
    /// The child of a fork gets connections of its own.
    fn inner(&self) -> PyResult<Inner> {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let inner = held.as_mut().map(|client| client.get(Inner::detached).clone());
        inner.ok_or_else(|| UsageError::new_err("the client is closed"))
    }

    fn check(&self, item: Item) -> PyResult<Call> {
        let client = self.inner()?;
        Ok(Call::new(async move { Ok(Outcome::Answers(vec![Ok(client.check(&item).await?)])) }))
    }
}

#[pymethods]
impl FileHasher {
    #[new]
    fn new() -> Self {
        Self(circlegame_client::FileHasher::new())
    }

    fn update(&mut self, py: Python<'_>, contents: &[u8]) {
        py.detach(|| self.0.update(contents));
    }
}

/// Python's own error for a `str` that is not Unicode would hold the item.
fn with_bytes<T>(item: &Bound<'_, PyAny>, read: impl FnOnce(&[u8]) -> T) -> PyResult<T> {
    if let Ok(text) = item.cast_exact::<PyString>().or_else(|_| item.cast()) {
        return match text.to_str() {
            Ok(text) => Ok(read(text.as_bytes())),
            Err(_) => {
                let encode = item.py().get_type::<PyString>().getattr("encode")?;
                Ok(read(encode.call1((text, "utf-8", "surrogatepass"))?.extract()?))
            }
        };
    }
    let bytes =
        item.cast::<PyBytes>().map_err(|_| UsageError::new_err("an item is a str or bytes"));
    Ok(read(bytes?.as_bytes()))
}

fn exception(Failure { kind, message }: Failure) -> PyErr {
    match kind {
        FailureKind::Item => ItemError::new_err(message),
        FailureKind::Unavailable => UnavailableError::new_err(message),
        FailureKind::Untrusted => UntrustedError::new_err(message),
        FailureKind::Usage => UsageError::new_err(message),
    }
}
