use serde_json::json;

use super::build;
use crate::support::{Desk, hex};

#[test]
fn a_password_is_checked_exactly_as_typed() {
    let desk = Desk::new();
    for (list, flags) in [
        ("5BAA61E4C9B93F3F0682250B6CF8331B7EE68FD8:9", ""),
        ("8846F7EAEE8FB117AD06BDD830B7586C:9", ""),
        ("password", "--kind text"),
    ] {
        build(&desk, list, flags).exits(0);
        let check = |typed| desk.pipe("password --dictionary d", typed);
        for typed in ["password", "password\n", "password\r\n"] {
            assert_eq!(check(typed).exits(1).stdout, "listed\n");
        }
        for typed in ["Password", "password \n", "password\n\n"] {
            assert_eq!(check(typed).exits(0).stdout, "clear\n");
        }
    }
    let server = desk.serve("d");
    let asked = desk.pipe(&format!("password {} --json", server.target), "password").exits(1);
    assert_eq!(asked.json(), [json!({"status": "listed"})]);
}

#[test]
fn no_error_repeats_the_password() {
    let desk = Desk::new();
    build(&desk, "a", "--kind text").exits(0);
    desk.pipe("password --dictionary d", "\n").fails_with("it is empty");
    let mut outcomes = vec![
        desk.run("password s3cret --dictionary d").fails_with("never an argument"),
        desk.pipe("password --dictionary d", &"s3cret".repeat(20_000)).fails_with("longer than"),
    ];
    build(&desk, hex(1), "").exits(0);
    outcomes
        .push(desk.pipe("password --dictionary d", "s3cret").fails_with("holds no sha1 or ntlm"));
    assert!(!format!("{outcomes:?}").contains("s3cret"));
}
