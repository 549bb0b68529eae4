//! A value that the child of a fork must neither use nor drop.

use std::{mem, process};

/// A fork copies a connection's socket and its keys, but not the thread that tends it. A child that
/// used the copy would repeat the parent's nonces.
pub(crate) struct PerProcess<T> {
    /// Taken only on drop.
    value: Option<T>,
    process: u32,
}

impl<T> PerProcess<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { value: Some(value), process: process::id() }
    }

    /// This process's own value. In a child, `renew` first makes that from the parent's.
    pub(crate) fn get(&mut self, renew: impl FnOnce(&T) -> T) -> &T {
        if !self.is_own() {
            *self = Self::new(renew(self.value()));
        }
        self.value()
    }

    /// The value, unless it is the parent's.
    pub(crate) fn own(&self) -> Option<&T> {
        self.is_own().then(|| self.value())
    }

    fn is_own(&self) -> bool {
        self.process == process::id()
    }

    fn value(&self) -> &T {
        self.value.as_ref().expect("it is taken only on drop")
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        if !self.is_own() {
            mem::forget(self.value.take());
        }
    }
}
