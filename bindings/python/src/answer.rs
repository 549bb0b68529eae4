//! An answer, as Python sees it.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

/// Whether one item is listed, and with what value. It is true if the item is listed. Its repr shows
/// neither, so that logs and tracebacks stay clean.
#[pyclass(frozen, module = "circlegame")]
pub(crate) struct Answer(circlegame_client::Answer);

/// Makes the objects of one call's answers. A call with several asks about terms, which have no kind.
#[derive(Default)]
pub(crate) struct Answers {
    /// Without values, one version has only these two: a miss and a hit.
    shared: Option<(u64, [Option<Py<Answer>>; 2])>,
}

impl Answers {
    pub(crate) fn object(
        &mut self,
        py: Python<'_>,
        answer: circlegame_client::Answer,
    ) -> PyResult<Py<Answer>> {
        if answer.value().is_some() {
            return Answer::untracked(py, answer);
        }
        let version = answer.dictionary_version();
        self.shared.take_if(|(shared, _)| *shared != version);
        let (_, both) = self.shared.get_or_insert((version, [None, None]));
        Ok(match &mut both[usize::from(answer.is_listed())] {
            Some(object) => object.clone_ref(py),
            none => none.insert(Answer::untracked(py, answer)?).clone_ref(py),
        })
    }
}

impl Answer {
    /// It is kept from the cycle collector, which would take a fifth of a large batch's time.
    #[allow(unsafe_code)]
    fn untracked(py: Python<'_>, answer: circlegame_client::Answer) -> PyResult<Py<Self>> {
        let object = Py::new(py, Self(answer))?;
        // SAFETY: the object is alive, and has the collector's header, as every `pyclass` has. It holds
        // no other object, so it is in no cycle.
        unsafe { pyo3::ffi::PyObject_GC_UnTrack(object.as_ptr().cast()) };
        Ok(object)
    }
}

#[pymethods]
impl Answer {
    /// True for every item on the list, and for others only at the false-positive rate.
    #[getter]
    fn listed(&self) -> bool {
        self.0.is_listed()
    }

    /// A hit's count, text or bytes. It is None for a miss, or if the dictionary has no values.
    #[getter]
    fn value(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let Some(value) = self.0.value().filter(|_| self.listed()) else { return Ok(py.None()) };
        match (value.count(), value.text()) {
            (Some(count), _) => count.into_py_any(py),
            (_, Some(text)) => text.into_py_any(py),
            _ => value.as_bytes().into_py_any(py),
        }
    }

    /// For a file or a password that is listed, the hash that hit, such as "sha256".
    #[getter]
    fn kind(&self) -> Option<&'static str> {
        self.0.kind().map(|kind| kind.name())
    }

    /// The version of the dictionary that answered.
    #[getter]
    fn version(&self) -> u64 {
        self.0.dictionary_version()
    }

    fn __bool__(&self) -> bool {
        self.listed()
    }

    fn __repr__(&self) -> String {
        format!("<circlegame.Answer from version {}>", self.version())
    }
}
