//! Tests of data-independent timing. `cargo xtask trustzone test` runs each in a guest with the
//! processor that it names.

use circlegame_host::Backend;
use circlegame_ta::MAX_REPLY_LEN;
use circlegame_trustzone::{TrustZone, TrustZoneError};
use optee_teec::{Context, Operation, ParamNone, ParamTmpRef, Uuid};

/// A command that only a build with test probes has.
const READ_DIT: u32 = 1;

#[test]
fn with_dit_the_bit_is_set_on_every_entry() {
    assert_eq!(read_bit_thrice("DIT_TA"), [1; 3]);
    // The probe reads the real bit, which nothing else sets.
    assert_eq!(read_bit_thrice("SMALL_TA"), [0; 3]);
}

#[test]
fn without_dit_only_the_build_that_needs_it_fails_to_start() {
    TrustZone::new().start().unwrap();
    let backend = TrustZone::with_uuid(&std::env::var("DIT_TA").unwrap()).unwrap();
    let error = backend.start().err().unwrap();
    assert!(matches!(error.downcast_ref(), Some(TrustZoneError::Died)), "{error}");
}

/// In one session of the application whose UUID is in this variable.
fn read_bit_thrice(variable: &str) -> [u8; 3] {
    let uuid = Uuid::parse_str(&std::env::var(variable).unwrap()).unwrap();
    let mut context = Context::new().unwrap();
    let mut session = context.open_session(uuid).unwrap();
    [(); 3].map(|()| {
        let mut reply = [u8::MAX; MAX_REPLY_LEN];
        let call = ParamTmpRef::new_input(&[0]);
        let output = ParamTmpRef::new_output(&mut reply);
        let mut operation = Operation::new(0, call, output, ParamNone, ParamNone);
        session.invoke_command(READ_DIT, &mut operation).unwrap();
        reply[0]
    })
}
