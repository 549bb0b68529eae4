//! Runs circlegame's trusted application in OP-TEE, on an Arm board with TrustZone.

#![cfg(feature = "optee")]

mod session;

use circlegame_host::{Backend, BackendError, Instance};
use optee_teec::raw;
use uuid::Uuid;

/// The back end for OP-TEE. The signed application must be installed where `tee-supplicant` finds
/// it. It has run only under QEMU, never on a real board.
#[derive(Clone, Copy, Debug)]
pub struct TrustZone {
    uuid: Uuid,
}

/// OP-TEE cannot run the application.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TrustZoneError {
    /// The text is no UUID.
    #[error("a UUID looks like {}", TrustZone::DEFAULT_UUID)]
    BadUuid,
    /// There is no OP-TEE to talk to.
    #[error("this machine has no OP-TEE, or this user cannot open /dev/tee0")]
    NoTee,
    /// OP-TEE cannot find the application with this UUID.
    #[error("OP-TEE cannot find {0}.ta; put it in /lib/optee_armtz, and run tee-supplicant")]
    NotInstalled(String),
    /// OP-TEE does not accept the application's signature.
    #[error("the trusted application is not signed by a key that this board trusts")]
    BadSignature,
    /// The secure world has no room.
    #[error(
        "OP-TEE is out of memory or of page tables; use fewer workers, build the application with \
         less, or build OP-TEE with CFG_CORE_PREALLOC_EL0_TBLS=y"
    )]
    OutOfMemory,
    /// The application cannot derive its device key.
    #[error("OP-TEE gave the application no device key; build OP-TEE with CFG_SYSTEM_PTA=y")]
    NoDeviceKey,
    /// The application crashed.
    #[error("the trusted application died")]
    Died,
    /// Any other of OP-TEE's result codes.
    #[error("OP-TEE failed with {0:#x}: {message}", message = optee_teec::Error::from_raw_error(*.0).message())]
    Other(u32),
}

impl TrustZoneError {
    fn check(code: raw::TEEC_Result) -> Result<(), Self> {
        match code {
            raw::TEEC_SUCCESS => Ok(()),
            raw::TEEC_ERROR_SECURITY => Err(Self::BadSignature),
            raw::TEEC_ERROR_OUT_OF_MEMORY => Err(Self::OutOfMemory),
            raw::TEEC_ERROR_TARGET_DEAD => Err(Self::Died),
            code => Err(Self::Other(code)),
        }
    }
}

impl TrustZone {
    /// The UUID with which the application is built by default.
    pub const DEFAULT_UUID: &str = circlegame_ta::TRUSTZONE_UUID;

    /// For the application with the default UUID.
    pub fn new() -> Self {
        Self { uuid: const { uuid::uuid!(TrustZone::DEFAULT_UUID) } }
    }

    /// For an application that was built with another UUID.
    pub fn with_uuid(uuid: &str) -> Result<Self, TrustZoneError> {
        Ok(Self { uuid: uuid.parse().map_err(|_| TrustZoneError::BadUuid)? })
    }
}

impl Default for TrustZone {
    fn default() -> Self {
        Self::new()
    }
}

impl Backend for TrustZone {
    fn start(&self) -> Result<Box<dyn Instance>, BackendError> {
        Ok(session::TeecSession::open(self.uuid)?)
    }
}
