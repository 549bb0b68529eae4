//! The `trustore` engine. It writes the dictionary's rows to a device in order, and a query then reads
//! one for each region. The host carries the packets, and sees only their number and length.

mod link;
mod loader;
mod lookup;

pub(super) use loader::start;
