//! The ORAM as a state machine, which does no I/O.

use alloc::boxed::Box;
use core::fmt;

use circlegame_oblivious::Secret;

use crate::controller::Controller;
use crate::{Config, Error, Path};

/// What a [`Machine`] needs next. It is public.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// No access is under way. Call [`Machine::begin`].
    Idle,
    /// Fetch this path's buckets, and call [`Machine::read`].
    Read(Path),
    /// The block is here. Call [`Machine::visit`].
    Visit,
    /// Call [`Machine::write`], and store the bucket that it returns.
    Write {
        /// Where the bucket goes.
        offset: u64,
        /// Its length.
        len: usize,
    },
}

/// An ORAM that stops whenever it needs its storage, and resumes with it.
///
/// [`begin`](Self::begin) an access, and do what [`step`](Self::step) says until it is idle again.
/// The storage must start as [`Config::storage_len`] zeros.
///
/// A path that has been asked for is known to the host, and to ask for it again would link two
/// accesses. So an access cannot be retried or skipped: a failure, or a call out of turn, erases
/// the private state, and every later call returns [`Error::Discarded`].
///
/// ```
/// use circlegame_oram::{Config, Machine, Step};
///
/// # let seed = [7; 32];
/// let config = Config::new(100, 4);
/// let mut storage = vec![0; config.storage_len()? as usize];
/// let mut machine = Machine::new(&config, &seed)?;
///
/// machine.begin(42)?;
/// loop {
///     match machine.step()? {
///         Step::Idle => break,
///         Step::Read(path) => {
///             let mut offsets = path.offsets();
///             machine.read(|bucket| {
///                 let offset = offsets.next().unwrap() as usize;
///                 bucket.copy_from_slice(&storage[offset..][..bucket.len()]);
///             })?;
///         }
///         Step::Visit => machine.visit(|block| block.copy_from_slice(b"four"))?,
///         Step::Write { offset, len } => {
///             storage[offset as usize..][..len].copy_from_slice(machine.write()?);
///         }
///     }
/// }
/// # Ok::<(), circlegame_oram::Error>(())
/// ```
pub struct Machine(Option<Box<Controller>>);

impl Machine {
    /// An ORAM whose blocks are all zeros.
    ///
    /// `seed` gives the key and the leaves. It must be secret and random, and never be used again.
    /// `ring` does not wipe its keys, so use an allocator that wipes what it frees.
    pub fn new(config: &Config, seed: &[u8; 32]) -> Result<Self, Error> {
        Ok(Self(Some(Box::new(Controller::new(config, seed)?))))
    }

    /// What to do next.
    #[inline]
    pub fn step(&self) -> Result<Step, Error> {
        self.0.as_deref().map(Controller::step).ok_or(Error::Discarded)
    }

    /// Starts an access to the block at a secret address. Only whether it is in range is public.
    pub fn begin(&mut self, address: u32) -> Result<(), Error> {
        self.begin_secret(Secret::new(address))
    }

    /// [`Self::begin`], for the trusted application's own types.
    #[doc(hidden)]
    pub fn begin_secret(&mut self, address: Secret<u32>) -> Result<(), Error> {
        self.run(|controller| controller.begin(address))
    }

    /// Takes the path that [`Step::Read`] named. `fetch` must fill its argument with each bucket
    /// in turn, in the order of [`Path::offsets`]. Only that private copy is checked and used.
    pub fn read(&mut self, mut fetch: impl FnMut(&mut [u8])) -> Result<(), Error> {
        self.run(|controller| controller.read(&mut fetch))
    }

    /// Lets `visit` read and change the address's super block, which by default is just its block.
    /// The bytes are secret, so `visit` must not branch on them or index by them.
    pub fn visit<R>(&mut self, visit: impl FnOnce(&mut [u8]) -> R) -> Result<R, Error> {
        self.visit_secret(expose_to(visit))
    }

    /// [`Self::visit`], for the trusted application's own types.
    #[doc(hidden)]
    pub fn visit_secret<R>(
        &mut self,
        visit: impl FnOnce(&mut [Secret<u8>]) -> R,
    ) -> Result<R, Error> {
        self.run(|controller| controller.visit(visit))
    }

    /// The bucket that [`Step::Write`] named. Store it before the next path is fetched.
    pub fn write(&mut self) -> Result<&[u8], Error> {
        let len = self.run(Controller::write)?;
        self.0.as_deref().map(|controller| controller.written(len)).ok_or(Error::Discarded)
    }

    /// Erases the private state, and drops the key.
    pub fn discard(&mut self) {
        self.0 = None;
    }

    fn run<R>(
        &mut self,
        call: impl FnOnce(&mut Controller) -> Result<R, Error>,
    ) -> Result<R, Error> {
        // It is taken out, so that a panic in the caller's closure discards it too.
        let mut controller = self.0.take().ok_or(Error::Discarded)?;
        let result = call(&mut controller);
        if matches!(result, Ok(_) | Err(Error::Address)) {
            self.0 = Some(controller);
        }
        result
    }
}

/// Adapts a closure from a user of the library, who works on plain bytes.
pub(crate) fn expose_to<R>(
    visit: impl FnOnce(&mut [u8]) -> R,
) -> impl FnOnce(&mut [Secret<u8>]) -> R {
    |block| visit(Secret::expose_slice_mut(block, "the caller asked for it"))
}

impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Machine").field("step", &self.step()).finish_non_exhaustive()
    }
}
