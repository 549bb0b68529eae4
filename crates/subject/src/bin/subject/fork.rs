//! Lets several windows start from one setup, which under a tracer takes longer than any of them.

#![allow(unsafe_code)]

/// Returns once for each item, each time in a new process, and one after the other.
#[cfg(unix)]
pub(crate) fn each<T>(items: &[T]) -> &T {
    for item in items {
        // SAFETY: the subject has one thread, so the child inherits no lock that is held.
        let child = unsafe { libc::fork() };
        if child == 0 {
            return item;
        }
        let mut status = 0;
        // SAFETY: `status` is valid for the write.
        let has_ended = child > 0 && unsafe { libc::waitpid(child, &mut status, 0) } == child;
        assert!(has_ended && status == 0, "a fork failed, with status {status}");
    }
    std::process::exit(0)
}

#[cfg(not(unix))]
pub(crate) fn each<T>(_: &[T]) -> &T {
    panic!("only Unix can fork")
}
