//! Keeps signing keys out of commits and container images.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::shell::root;

/// The endings that `.gitignore` and `.dockerignore` leave out.
const IGNORED: [&str; 2] = ["key", "pem"];

/// A signing key's full path, unless git or Docker would take it from there.
pub(crate) fn key(path: &Path) -> Result<PathBuf> {
    let key = path.canonicalize();
    let key = key.with_context(|| format!("there is no signing key at {}", path.display()))?;
    let is_ignored = key.extension().is_some_and(|ending| IGNORED.iter().any(|it| ending == *it));
    ensure!(
        is_ignored || !key.starts_with(root().canonicalize()?),
        "{} could be committed or copied into an image; move it out of the checkout",
        path.display()
    );
    Ok(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_in_the_checkout_needs_an_ending_that_git_and_docker_leave_out() {
        let refusal = key(&root().join("LICENSE-MIT")).unwrap_err().to_string();
        assert!(refusal.contains("move it out of the checkout"), "{refusal}");
        key(&root().join("crates/circlegame/tests/released/v1/provider.key")).unwrap();
        key(tempfile::NamedTempFile::new().unwrap().path()).unwrap();

        // The last pattern that matches decides, so none may take a secret back in.
        let read = |name| std::fs::read_to_string(root().join(name)).unwrap();
        let (git, docker) = (read(".gitignore"), read(".dockerignore"));
        let last_exclusions = docker.rsplit("\n!").next().unwrap();
        for ending in IGNORED.iter().chain(&["keys"]) {
            assert!(git.lines().any(|line| line == format!("*.{ending}")), "{ending}");
            assert!(
                last_exclusions.lines().any(|line| line == format!("**/*.{ending}")),
                "{ending}"
            );
        }
        let mut exceptions = git.lines().filter(|line| line.starts_with('!'));
        assert!(exceptions.all(|line| line.starts_with("!/crates/circlegame/tests/released/")));
    }
}
