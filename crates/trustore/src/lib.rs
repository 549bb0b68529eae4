//! TrustOre: storage on an FPGA, whose addresses the host cannot see. It takes the place of an ORAM.
//!
//! An enclave opens a channel to the device, and the host carries sealed packets between them. This crate has both
//! ends, and needs a heap but no standard library. **No board has run it.**
//!
//! ```
//! use circlegame_trustore::{Array, Client, File, Model};
//! use ring::rand::{SecureRandom, SystemRandom};
//!
//! let fill = |bytes: &mut [u8; 96]| SystemRandom::new().fill(bytes).expect("it has randomness");
//! let mut entropy = [0; 96];
//! fill(&mut entropy);
//!
//! // The model protects nothing. With a board, get its key from whoever made its bitstream.
//! let model = Model::new(1 << 20, fill);
//! let key = model.key();
//! let mut client = Client::connect(model, &key, &entropy)?;
//!
//! let array = Array::<u64>::new(&mut client, 1000)?;
//! array.set(&mut client, 7, 49)?;
//! assert_eq!(array.get(&mut client, 7)?, 49);
//!
//! let file = File::new(&mut client, 4096)?;
//! file.write_at(&mut client, 101, b"unseen")?;
//! let mut text = [0; 4];
//! file.read_at(&mut client, 103, &mut text)?;
//! assert_eq!(&text, b"seen");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Client`] makes whole requests over a [`Transport`]. Where the device cannot be called, as across
//! an enclave's boundary, drive a [`Handshake`] and then a [`Channel`], a [`Packet`] at a time.
//!
//! # What the host learns
//!
//! It sees when objects are allocated and freed, and the number, length and times of the accesses. It does not
//! see their objects, positions or contents, or whether they read or write. No branch or address in the library
//! depends on those, but a refusal is an error, so a host that watches the enclave learns of one.
//!
//! The design follows Oh and others, *TrustOre* (CCS 2020).

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

#[cfg(feature = "device")]
#[doc(hidden)]
pub mod device;
#[cfg(feature = "library")]
mod library;
#[cfg(all(feature = "device", feature = "library"))]
mod model;
#[doc(hidden)]
pub mod wire;

pub use circlegame_noise::{Entropy, PublicKey as DeviceKey};
#[cfg(feature = "library")]
pub use library::{
    Access, Array, Channel, Client, ClientError, Error, File, Handshake, ObjectId, Operation,
    Packet, Span, Transport, host,
};
#[cfg(all(feature = "device", feature = "library"))]
pub use model::{BadLength, Model};
