//! One instance of the application, and the two shared buffers that all its calls reuse.
//!
//! `optee-teec`'s safe API registers a new buffer for each call, so this uses its raw one.

#![allow(unsafe_code)]

use std::{mem, ptr, slice};

use circlegame_host::{BackendError, Instance, MAX_CALL_LEN};
use circlegame_ta::MAX_REPLY_LEN;
use optee_teec::raw;
use uuid::Uuid;

use crate::TrustZoneError;

/// The application's only command.
const CALL: u32 = 0;

/// It stays in its box, since the library keeps pointers to the context.
pub(crate) struct TeecSession {
    context: raw::TEEC_Context,
    session: Option<raw::TEEC_Session>,
    /// The call's, and the reply's.
    buffers: Vec<raw::TEEC_SharedMemory>,
}

// SAFETY: the library's objects are a file descriptor and mappings, which any thread may use.
unsafe impl Send for TeecSession {}

impl TeecSession {
    pub(crate) fn open(uuid: Uuid) -> Result<Box<Self>, TrustZoneError> {
        // SAFETY: the C structures here are plain data, for which zeros are valid.
        let (mut context, mut session) = unsafe { (mem::zeroed(), mem::zeroed()) };
        // SAFETY: null names the default TEE, and the context is writable.
        if unsafe { raw::TEEC_InitializeContext(ptr::null(), &mut context) } != raw::TEEC_SUCCESS {
            return Err(TrustZoneError::NoTee);
        }
        let mut this = Box::new(Self { context, session: None, buffers: Vec::new() });

        let name = optee_teec::Uuid::from_bytes(uuid.into_bytes());
        // SAFETY: the context is initialised and has its final address. The nulls are optional.
        let code = unsafe {
            raw::TEEC_OpenSession(
                &mut this.context,
                &mut session,
                name.as_raw_ptr(),
                raw::TEEC_LOGIN_PUBLIC,
                ptr::null(),
                ptr::null_mut(),
                ptr::null_mut(),
            )
        };
        match code {
            raw::TEEC_ERROR_ITEM_NOT_FOUND => Err(TrustZoneError::NotInstalled(uuid.to_string())),
            raw::TEEC_ERROR_NOT_SUPPORTED => Err(TrustZoneError::NoDeviceKey),
            code => TrustZoneError::check(code),
        }?;
        this.session = Some(session);

        for (size, flags) in
            [(MAX_CALL_LEN, raw::TEEC_MEM_INPUT), (MAX_REPLY_LEN, raw::TEEC_MEM_OUTPUT)]
        {
            // SAFETY: as above, zeros are valid.
            let mut buffer = raw::TEEC_SharedMemory { size, flags, ..unsafe { mem::zeroed() } };
            // SAFETY: the context is initialised, and the size and flags are set.
            TrustZoneError::check(unsafe {
                raw::TEEC_AllocateSharedMemory(&mut this.context, &mut buffer)
            })?;
            this.buffers.push(buffer);
        }
        Ok(this)
    }
}

impl Instance for TeecSession {
    fn call(&mut self, parts: &[&[u8]]) -> Result<&[u8], BackendError> {
        let (Some(session), [call, reply]) = (&mut self.session, &mut self.buffers[..]) else {
            unreachable!("`open` returns only whole sessions");
        };
        // SAFETY: the buffer has this size, and the application reads it only during a call.
        let shared = unsafe { slice::from_raw_parts_mut(call.buffer.cast::<u8>(), MAX_CALL_LEN) };
        let mut len = 0;
        for part in parts {
            shared
                .get_mut(len..len + part.len())
                .ok_or("the call is too long")?
                .copy_from_slice(part);
            len += part.len();
        }

        // SAFETY: as above, zeros are valid.
        let mut operation: raw::TEEC_Operation = unsafe { mem::zeroed() };
        operation.paramTypes =
            raw::TEEC_MEMREF_PARTIAL_INPUT | raw::TEEC_MEMREF_PARTIAL_OUTPUT << 4;
        let buffers = [(&mut *call, len), (&mut *reply, MAX_REPLY_LEN)];
        for (parameter, (parent, size)) in operation.params.iter_mut().zip(buffers) {
            parameter.memref = raw::TEEC_RegisteredMemoryReference { parent, size, offset: 0 };
        }
        // SAFETY: the session is open, and both parameters lie inside their buffers.
        TrustZoneError::check(unsafe {
            raw::TEEC_InvokeCommand(session, CALL, &mut operation, ptr::null_mut())
        })?;
        // SAFETY: that parameter is a `memref`, and the length stays inside the buffer. Only the
        // next call writes there, which cannot start while this borrow lasts.
        Ok(unsafe {
            slice::from_raw_parts(
                reply.buffer.cast(),
                operation.params[1].memref.size.min(MAX_REPLY_LEN),
            )
        })
    }
}

impl Drop for TeecSession {
    fn drop(&mut self) {
        // SAFETY: each of these was made from the context, and is not used again.
        unsafe {
            self.buffers.iter_mut().for_each(|buffer| raw::TEEC_ReleaseSharedMemory(buffer));
            self.session.iter_mut().for_each(|session| raw::TEEC_CloseSession(session));
            raw::TEEC_FinalizeContext(&mut self.context);
        }
    }
}
