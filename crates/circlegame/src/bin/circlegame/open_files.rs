//! The limit on open files.

use anyhow::Result;

/// Raises the soft limit, which is often 1,024. `user` says who needs that many.
#[cfg(unix)]
pub(crate) fn reserve(needed: usize, user: &str) -> Result<()> {
    use anyhow::{Context, ensure};
    use nix::libc::rlim_t;
    use nix::sys::resource::{Resource, getrlimit, setrlimit};

    let needed = needed as rlim_t;
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, needed.clamp(soft, hard), hard)
        .context("cannot raise the limit on open files")?;
    ensure!(needed <= hard, "{user} needs {needed} open files, but the limit is {hard}");
    Ok(())
}

#[cfg(not(unix))]
pub(crate) fn reserve(_: usize, _: &str) -> Result<()> {
    Ok(())
}
