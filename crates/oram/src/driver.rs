//! Whole accesses, over storage that can be called.

use alloc::vec::Vec;
use core::fmt;

use circlegame_oblivious::blocks::{copy_if, prefetch};
use circlegame_oblivious::{Secret, SecretVec};

use crate::geometry::Geometry;
use crate::machine::expose_to;
use crate::{Config, Error, Machine, Path, Step};

/// Untrusted bytes, which start as [`Config::storage_len`] zeros.
pub trait Storage {
    /// Why a read or a write failed.
    type Error;

    /// Fills `buckets` with the path's buckets, end to end, in the order of [`Path::offsets`].
    fn read(&mut self, path: &Path, buckets: &mut [u8]) -> Result<(), Self::Error>;

    /// Stores one bucket.
    fn write(&mut self, offset: u64, bucket: &[u8]) -> Result<(), Self::Error>;
}

/// A vector that is used as [`Storage`] is shorter than [`Config::storage_len`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the storage is too short for the ORAM")]
#[non_exhaustive]
pub struct OutOfBounds;

impl Storage for Vec<u8> {
    type Error = OutOfBounds;

    fn read(&mut self, path: &Path, buckets: &mut [u8]) -> Result<(), OutOfBounds> {
        let len = path.bucket_len();
        for offset in path.offsets() {
            prefetch(extent(self, offset, len)?);
        }
        for (i, offset) in path.offsets().enumerate() {
            buckets[i * len..][..len].copy_from_slice(extent(self, offset, len)?);
        }
        Ok(())
    }

    fn write(&mut self, offset: u64, bucket: &[u8]) -> Result<(), OutOfBounds> {
        extent(self, offset, bucket.len()).map(|stored| stored.copy_from_slice(bucket))
    }
}

fn extent(bytes: &mut [u8], offset: u64, len: usize) -> Result<&mut [u8], OutOfBounds> {
    let offset = usize::try_from(offset).map_err(|_| OutOfBounds)?;
    bytes.get_mut(offset..).and_then(|rest| rest.get_mut(..len)).ok_or(OutOfBounds)
}

/// Why an access failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AccessError<E> {
    /// The ORAM refused it.
    #[error(transparent)]
    Oram(#[from] Error),
    /// The storage failed. The ORAM is discarded.
    #[error("the ORAM's storage failed")]
    Storage(#[source] E),
}

/// An array of blocks in a [`Storage`]. Addresses and contents are secret.
///
/// An access that fails part of the way cannot be retried, as [`Machine`] explains.
pub struct Oram<S> {
    machine: Machine,
    storage: S,
    block_len: usize,
    super_block: u32,
    /// Room for the longest path.
    buckets: SecretVec<u8>,
}

impl<S: Storage> Oram<S> {
    /// An ORAM whose blocks are all zeros. `seed` is as for [`Machine::new`].
    pub fn new(config: &Config, seed: &[u8; 32], storage: S) -> Result<Self, Error> {
        let longest = Geometry::of_trees(config)?.iter().map(|tree| path_len(&tree.path(0))).max();
        Ok(Self {
            machine: Machine::new(config, seed)?,
            storage,
            block_len: config.block_len,
            super_block: config.super_block as u32,
            buckets: SecretVec::zeroed(longest.unwrap_or(0))?,
        })
    }

    /// Copies a block out.
    pub fn read(&mut self, address: u32, block: &mut [u8]) -> Result<(), AccessError<S::Error>> {
        let block = Secret::expose_into(block, "the caller asked for it");
        self.each_member(address, block.len(), |member, wanted, stored| {
            copy_if(member, wanted, stored, block);
        })
    }

    /// Replaces a block. The host cannot tell this from a read, unless it sees which function runs.
    /// To hide that too, use [`Self::access`] for both.
    pub fn write(&mut self, address: u32, block: &[u8]) -> Result<(), AccessError<S::Error>> {
        self.each_member(address, block.len(), |member, wanted, stored| {
            copy_if(member, wanted, Secret::slice(block), stored);
        })
    }

    /// Reads and changes the address's super block in one access, as [`Machine::visit`] does.
    pub fn access<R>(
        &mut self,
        address: u32,
        visit: impl FnOnce(&mut [u8]) -> R,
    ) -> Result<R, AccessError<S::Error>> {
        self.access_secret(Secret::new(address), expose_to(visit))
    }

    /// The storage.
    pub fn storage(&self) -> &S {
        &self.storage
    }

    /// The storage, which the ORAM does not trust.
    pub fn storage_mut(&mut self) -> &mut S {
        &mut self.storage
    }

    /// Visits each block of a super block, with its number and the secret number of the address's.
    fn each_member(
        &mut self,
        address: u32,
        len: usize,
        mut visit: impl FnMut(Secret<u32>, Secret<u32>, &mut [Secret<u8>]),
    ) -> Result<(), AccessError<S::Error>> {
        if len != self.block_len {
            return Err(Error::Length.into());
        }
        let members = self.super_block;
        let wanted = Secret::new(address) & (members - 1);
        self.access_secret(Secret::new(address), |blocks| {
            for member in 0..members {
                visit(Secret::new(member), wanted, &mut blocks[member as usize * len..][..len]);
            }
        })
    }

    fn access_secret<R>(
        &mut self,
        address: Secret<u32>,
        visit: impl FnOnce(&mut [Secret<u8>]) -> R,
    ) -> Result<R, AccessError<S::Error>> {
        self.machine.begin_secret(address)?;
        self.transfer()?;
        let result = self.machine.visit_secret(visit)?;
        self.transfer()?;
        Ok(result)
    }

    /// Moves buckets until the machine needs something else.
    fn transfer(&mut self) -> Result<(), AccessError<S::Error>> {
        loop {
            let moved = match self.machine.step()? {
                Step::Idle | Step::Visit => return Ok(()),
                Step::Write { offset, .. } => self.storage.write(offset, self.machine.write()?),
                Step::Read(path) => {
                    let moved = self.storage.read(&path, &mut self.buckets[..path_len(&path)]);
                    if moved.is_ok() {
                        let mut rest = &self.buckets[..];
                        self.machine.read(|bucket| {
                            bucket.copy_from_slice(&rest[..bucket.len()]);
                            rest = &rest[bucket.len()..];
                        })?;
                    }
                    moved
                }
            };
            if let Err(error) = moved {
                self.machine.discard();
                return Err(AccessError::Storage(error));
            }
        }
    }
}

fn path_len(path: &Path) -> usize {
    path.offsets().len() * path.bucket_len()
}

impl<S> fmt::Debug for Oram<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Oram").field("machine", &self.machine).finish_non_exhaustive()
    }
}
