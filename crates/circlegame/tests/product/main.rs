//! The product as its users meet it: through the library's API, and through the command.

#[cfg(unix)]
mod agent;
mod answers;
mod asking;
mod building;
mod clients;
mod command;
mod files;
mod fleet;
#[cfg(unix)]
mod guide;
mod hardware;
mod matching;
mod network;
mod patching;
mod policy;
mod purposes;
mod real_lists;
mod service;
mod sizes;
mod support;
mod values;
