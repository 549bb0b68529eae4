//! What a dictionary's hashes were made from.

use alloc::vec::Vec;
use core::fmt;

use crate::header::Extension;

/// What the entries of one kind stand for. A SHA-1 hash may be a file's or a password's, and a list
/// of the one would call every item of the other clear.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Purpose {
    /// The contents of files.
    Files = 1,
    /// Passwords.
    Passwords = 2,
}

impl Purpose {
    /// Its code among a header's extensions. It is not critical: the answers are right without it.
    pub(crate) const EXTENSION: u16 = 3;

    /// Takes the purpose of each of a header's kinds, in their order. `None` if no kind has one.
    #[doc(hidden)]
    pub fn to_extension(purposes: impl IntoIterator<Item = Option<Self>>) -> Option<Extension> {
        let code = |purpose: Option<Self>| purpose.map_or(0, |purpose| purpose as u8);
        let data: Vec<_> = purposes.into_iter().map(code).collect();
        let is_needed = data.iter().any(|code| *code != 0);
        is_needed.then_some(Extension { code: Self::EXTENSION, critical: false, data })
    }

    pub(crate) fn from_code(code: u8) -> Option<Self> {
        [Self::Files, Self::Passwords].into_iter().find(|known| *known as u8 == code)
    }
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Files => "files",
            Self::Passwords => "passwords",
        })
    }
}
