//! One file for each format. A format only finds values and their labels, and `judge` decides
//! what they are.

pub(super) mod checksums;
pub(super) mod json;
pub(super) mod markdown;
pub(super) mod passwords;
pub(super) mod pwned;
pub(super) mod report;
pub(super) mod rules;
pub(super) mod table;
pub(super) mod text;
mod tree;
pub(super) mod xml;
pub(super) mod yaml;
pub(super) mod zone;
