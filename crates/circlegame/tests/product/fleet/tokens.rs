//! Bearer tokens on the command line.

use super::desk;
use crate::support::hex;

#[test]
fn a_token_comes_from_a_file_or_else_the_environment_and_is_never_shown() {
    let desk = desk();
    desk.write("right", "right-s3cret\n");
    desk.write("wrong", "wrong-s3cret\n");
    desk.write("two", "right-s3cret\nwrong-s3cret\n");
    let server = desk.serve("d --token-file right");
    for (flags, variable, code, message) in [
        ("", "right-s3cret", 1, ""),
        ("--token-file right", "wrong-s3cret", 1, ""),
        ("", "", 2, "CIRCLEGAME_TOKEN"),
        ("--token-file wrong", "right-s3cret", 2, "HTTP 401"),
        ("--token-file two", "", 2, "with no space"),
        ("--token-file absent", "right-s3cret", 2, "cannot use the token file absent"),
    ] {
        let mut command = desk.command(&format!("query {} {} {flags}", hex(1), server.target));
        let output = command.env("CIRCLEGAME_TOKEN", variable).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(code), "{stderr}");
        assert!(stderr.contains(message) && !stderr.contains("s3cret"), "{stderr}");
    }
}
