//! A provider's public key, and the one-line text form of key files.

use alloc::string::{String, ToString};
use core::fmt;
use core::str::FromStr;

/// The length of an Ed25519 public key, and of a secret seed.
pub const KEY_LEN: usize = 32;

/// The first word of a public key file.
pub const PUBLIC_TAG: &str = "circlegame-public-key";
/// The first word of a secret key file.
pub const SECRET_TAG: &str = "circlegame-secret-key";
/// The second word of both.
pub const KEY_FORMAT: &str = "1";

/// A provider's public key, with the name that its dictionaries have by default.
///
/// It parses from, and displays as, the contents of a `.pub` file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProviderKey {
    ed25519: [u8; KEY_LEN],
    name: String,
}

/// A key file, or a dictionary's name, is not valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KeyError {
    /// The text is something else altogether.
    #[error("not a circlegame key file")]
    NotAKey,
    /// A secret key was given where the public one belongs.
    #[error("this is a secret key; the public one (.pub) is needed")]
    IsSecret,
    /// A public key was given where the secret one belongs.
    #[error("this is a public key; the secret one (.key) is needed")]
    IsPublic,
    /// The file is from a later release.
    #[error("the key file has a newer format than this release reads")]
    NewerFormat,
    /// The key is cut short or altered.
    #[error("the key file is damaged")]
    Damaged,
    /// The name breaks the rule for names.
    #[error("a name is 1 to 64 bytes, with no control character and no space at either end")]
    BadName,
}

impl ProviderKey {
    /// A key from its raw bytes, for a key store of your own.
    pub fn new(ed25519: [u8; KEY_LEN], name: &str) -> Result<Self, KeyError> {
        check_name(name)?;
        Ok(Self { ed25519, name: name.to_string() })
    }

    /// Reads a `.pub` file. If it holds no such key, the error has a [`KeyError`] inside.
    #[cfg(feature = "std")]
    pub fn open(path: impl AsRef<std::path::Path>) -> std::io::Result<Self> {
        let text = crate::text_file::read(std::fs::File::open(path)?, 1)?;
        text.parse().map_err(|error| std::io::Error::new(std::io::ErrorKind::InvalidData, error))
    }

    /// The raw Ed25519 key.
    pub fn ed25519(&self) -> &[u8; KEY_LEN] {
        &self.ed25519
    }

    /// The default name of this provider's dictionaries.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl FromStr for ProviderKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let mut key = [0; KEY_LEN];
        let name = parse_key_file(text, PUBLIC_TAG, &mut key)?;
        Self::new(key, name)
    }
}

impl fmt::Display for ProviderKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = base16ct::HexDisplay(&self.ed25519);
        write!(f, "{PUBLIC_TAG} {KEY_FORMAT} {key:x} {}", self.name)
    }
}

/// Reads `TAG FORMAT HEX NAME` into `key`, and returns the name.
pub fn parse_key_file<'a>(
    text: &'a str,
    tag: &str,
    key: &mut [u8; KEY_LEN],
) -> Result<&'a str, KeyError> {
    let mut words = text.trim_start_matches('\u{feff}').trim().splitn(4, ' ');
    match words.next() {
        Some(word) if word == tag => {}
        Some(PUBLIC_TAG) => return Err(KeyError::IsPublic),
        Some(SECRET_TAG) => return Err(KeyError::IsSecret),
        _ => return Err(KeyError::NotAKey),
    }
    match (words.next(), words.next(), words.next()) {
        (Some(KEY_FORMAT), Some(hex), Some(name)) if hex.len() == 2 * KEY_LEN => {
            base16ct::mixed::decode(hex, key).map_err(|_| KeyError::Damaged)?;
            Ok(name)
        }
        (Some(format), ..) if format.parse::<u32>().is_ok_and(|format| format > 1) => {
            Err(KeyError::NewerFormat)
        }
        _ => Err(KeyError::Damaged),
    }
}

/// Checks a dictionary's name. Names are printed in messages, so they must be harmless there.
pub fn check_name(name: &str) -> Result<(), KeyError> {
    let plain = name.trim() == name && !name.chars().any(char::is_control);
    if plain && (1..=64).contains(&name.len()) { Ok(()) } else { Err(KeyError::BadName) }
}

#[cfg(test)]
mod tests {
    use alloc::format;

    use super::*;

    #[test]
    fn a_key_survives_its_file_as_editors_save_it() {
        let key = ProviderKey::new([0xab; KEY_LEN], "bad apps").unwrap();
        for text in [format!("{key}"), format!("{key}\n"), format!("\u{feff}{key}\r\n")] {
            assert_eq!(text.parse(), Ok(key.clone()));
        }
    }

    #[test]
    fn each_fault_has_its_error() {
        let good = ProviderKey::new([0xab; KEY_LEN], "apps").unwrap().to_string();
        for (text, error) in [
            (String::new(), KeyError::NotAKey),
            (good.replace("public", "secret"), KeyError::IsSecret),
            (good.replace(" 1 ", " 2 "), KeyError::NewerFormat),
            (good.replacen("ab", "", 1), KeyError::Damaged),
            (good.replacen("ab", "xy", 1), KeyError::Damaged),
            (format!("{good}\n{good}"), KeyError::BadName),
        ] {
            assert_eq!(text.parse::<ProviderKey>(), Err(error));
        }
    }
}
