//! What the audit shares with its subject, the program that it examines.
//!
//! The subject is built with optimisation for each architecture. So this crate depends only on the
//! code that handles secrets.

pub mod arena;
pub mod replay;
pub mod seeded;
