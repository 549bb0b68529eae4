//! The device's tests. The ignored ones need the simulator, and `cargo xtask trustore test` runs them.

mod application;
mod objects;
mod rig;
mod timing;
