//! Errors, in the few kinds that a caller tells apart.

use std::fmt::Display;

use circlegame_client::Error;

/// Why there is no answer. The message never repeats an item.
#[derive(Clone, Debug)]
pub struct Failure {
    /// Whose fault it is.
    pub kind: FailureKind,
    /// The error and its causes.
    pub message: String,
}

/// Whose fault a [`Failure`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The server cannot be reached, or will not answer now.
    Unavailable,
    /// The server or its dictionary does not pass the policy.
    Untrusted,
    /// The item cannot be read, or the dictionary lists no such thing.
    Item,
    /// A setting or an argument is wrong.
    Usage,
}

impl Failure {
    /// A wrong setting or argument.
    pub fn usage(why: impl Display) -> Self {
        Self { kind: FailureKind::Usage, message: why.to_string() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let kind = match &error {
            Error::Unavailable(_) => FailureKind::Unavailable,
            Error::Untrusted(_) => FailureKind::Untrusted,
            Error::Unreadable(_)
            | Error::PartOfNetwork
            | Error::KindMissing { .. }
            | Error::NoKindFor { .. }
            | Error::WrongPurpose { .. }
            | Error::FormMissing { .. } => FailureKind::Item,
            other if other.is_transient() => FailureKind::Unavailable,
            _ => FailureKind::Usage,
        };
        Self { kind, message: format!("{:#}", anyhow::Error::from(error)) }
    }
}
