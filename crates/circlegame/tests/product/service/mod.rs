//! The server, as operators run it.
