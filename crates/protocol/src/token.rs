//! Bearer tokens, and how one travels from a browser, which cannot set `Authorization`.

use alloc::string::String;
use alloc::vec::Vec;

/// The WebSocket subprotocol that a server picks if a client offers it.
pub const SUBPROTOCOL: &str = "circlegame";

/// The token follows it in hex, since a subprotocol cannot have every character.
const BEARER: &str = "circlegame.bearer.";

/// What a token must be.
pub const RULE: &str = "a token is one or more visible ASCII characters, with no space";

/// Whether it keeps to the [`RULE`].
pub fn is_sound(token: &str) -> bool {
    !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic())
}

/// The WebSocket subprotocols that carry a token, for a client that cannot set a header. It is an
/// error if no server could have that token.
pub fn subprotocols(token: &str) -> Result<[String; 2], &'static str> {
    let bearer = [BEARER, &base16ct::lower::encode_string(token.as_bytes())].concat();
    if is_sound(token) { Ok([SUBPROTOCOL.into(), bearer]) } else { Err(RULE) }
}

/// The token that one subprotocol carries, if it does.
pub fn from_subprotocol(subprotocol: &str) -> Option<Vec<u8>> {
    base16ct::mixed::decode_vec(subprotocol.strip_prefix(BEARER)?).ok()
}
