//! `build`, `query` and `inspect` on URLs, addresses, phone numbers and exclusions.

use serde_json::{Value, json};

use crate::support::{Desk, hex};

pub(super) fn build(desk: &Desk, words: &str) -> Value {
    desk.run(&format!("build {words} --key apps.key --output d --json --max-shrink 100"))
        .exits(0)
        .json()
        .remove(0)
}

/// Asks about each item as an argument, and as a line of a list.
#[track_caller]
pub(crate) fn expect(desk: &Desk, flags: &str, status: &str, items: &[&str]) {
    let words = format!("query --dictionary d --json {flags}");
    let output = desk.command(&words).args(items).output().unwrap();
    let by_line = desk.pipe(&format!("{words} -"), &(items.join("\n") + "\n"));
    assert_eq!(by_line.statuses(), vec![status; items.len()], "{by_line:?}");
    let by_argument = String::from_utf8(output.stdout).unwrap();
    assert_eq!(
        by_argument.matches(&format!(r#""status":"{status}""#)).count(),
        items.len(),
        "{by_argument}"
    );
}

#[test]
fn every_kind_is_told_by_its_form() {
    let desk = Desk::new();
    desk.write("list", "||ads.example^\nhxxps://a[.]example/kit/\n192.0.2.0/25\n2001:db8::7\nPat@Mail.example\n+44 20 7946 0123\n");
    let report = build(&desk, "list");
    assert_eq!(
        report["kinds"],
        json!({"domain": 1, "email": 1, "ip": 1, "network": 1, "phone": 1, "subdomains": 1, "url": 1})
    );
    expect(
        &desk,
        "--region GB",
        "listed",
        &[
            "x.y.ads.example",
            "https://www.ads.example/a,b(1);",
            "www.a.example/kit/x",
            "192.0.2.127:25",
            "http://192.0.2.1/",
            "192.0.2.64/26",
            "[2001:DB8::7]:443",
            "pat@mail.example",
            "+442079460123",
            "020 7946 0123",
        ],
    );
    expect(
        &desk,
        "",
        "clear",
        &[
            "a.example",
            "http://a.example/kit",
            "192.0.2.128",
            "o'pat@mail.example",
            "pat@ads.example",
            "+442079460124",
        ],
    );
    desk.run("query --dictionary d 192.0.2.0/24").fails_with("whole network");
    desk.run("query --dictionary d 02079460123").fails_with("--region");
    desk.run("query --dictionary d 192.0.2.256").fails_with("not an IP address");
    desk.run("query --dictionary d --region UK +442079460123").fails_with("two-letter code");

    let shown = desk.run("inspect d --json").json().remove(0);
    assert_eq!((&shown["queries_per_item"], &shown["kinds"]), (&json!(5), &report["kinds"]));
    assert!(shown["false_positive_rate"].as_f64().unwrap() <= 0.5f64.powi(30));
}

#[test]
fn a_url_hits_on_its_host_and_a_name_is_no_url() {
    let desk = Desk::new();
    for (list, listed) in
        [("a.example\n", "HTTP://me@A.example:81/x"), ("192.0.2.1\n", "http://3221225985/x")]
    {
        desk.write("list", list);
        assert_eq!(build(&desk, "list")["queries_per_item"], 1);
        expect(&desk, "", "listed", &[listed]);
        expect(&desk, "", "clear", &["http://a.example@b.example/a.example"]);
    }
    desk.write("list", "http://a.example/\n");
    build(&desk, "list");
    desk.run("query --dictionary d a.example").fails_with("holds no domain entries");
    expect(&desk, "--kind url", "listed", &["a.example"]);
}

#[test]
fn an_exclusion_takes_entries_out_and_cuts_holes() {
    let desk = Desk::new();
    desk.write("list", format!("*.a.example\n10.0.0.0/8\n{}\n{}\nhttp://big.example/bad.exe\nbig.example\nx@a.example\n", hex(1), hex(2)));
    desk.write(
        "ours.txt",
        format!(
            "False positives:\nok.a.example\nbig.example\n10.1.0.0/16\n{}\nX@a.example\n",
            hex(1)
        ),
    );
    desk.write("theirs.txt", "@@||cdn.a.example^\n");
    desk.write("pages.json", r#"{"allowlist": ["https://a.example/help/"]}"#);
    desk.write("none.txt", "# Nothing yet\n");
    let report = build(
        &desk,
        "list --exclude ours.txt --exclude theirs.txt --exclude pages.json --exclude none.txt",
    );
    assert_eq!([&report["excluded"], &report["exceptions"], &report["kinds"]["email"]], [3, 4, 0]);
    expect(
        &desk,
        "",
        "clear",
        &[
            "ok.a.example",
            "x.cdn.a.example",
            "http://www.a.example/help/1",
            "10.1.2.3",
            &hex(1),
            "big.example",
            "x@a.example",
        ],
    );
    expect(
        &desk,
        "",
        "listed",
        &["www.ok.a.example", "a.example/helper", "10.2.0.0", &hex(2), "big.example/bad.exe"],
    );

    build(&desk, "list --exclude ours.txt --subdomains");
    expect(&desk, "", "clear", &["www.ok.a.example", "big.example/bad.exe"]);
    desk.run("build list --exclude list --key apps.key --output e")
        .fails_with("every entry of the list is excluded");
    desk.run("build list --exclude missing --key apps.key --output e").fails_with("missing");
    desk.run("build list --exclude ours.txt --key apps.key --output ours.txt")
        .fails_with("also an input");
}

#[test]
fn a_password_can_be_excluded() {
    let desk = Desk::new();
    desk.write("list", "one\n# two\n");
    desk.write("not", "# two\n");
    build(&desk, "list --kind text --exclude not");
    expect(&desk, "", "clear", &["# two"]);
    expect(&desk, "", "listed", &["one"]);
}

#[test]
fn a_resolvers_most_specific_rule_wins() {
    let desk = Desk::new();
    for list in [
        "address=/a.example/\nserver=/ok.a.example/#\naddress=/bad.ok.a.example/\n",
        "local-zone: a.example refuse\nlocal-zone: ok.a.example transparent\nlocal-zone: bad.ok.a.example refuse\n",
        "$TTL 1\n*.a.example CNAME .\n*.ok.a.example CNAME rpz-passthru.\n*.bad.ok.a.example CNAME .\n",
    ] {
        desk.write("list", list);
        build(&desk, "list");
        expect(&desk, "", "listed", &["x.a.example", "x.bad.ok.a.example"]);
        expect(&desk, "", "clear", &["x.ok.a.example"]);
    }
}

#[test]
fn load_makes_up_items_of_each_kind() {
    let desk = Desk::new();
    for list in [
        "192.0.2.0/24\n",
        "http://a.example/x\n",
        "a@a.example\n",
        "+12025550143\n",
        "*.a.example\n",
    ] {
        desk.write("list", list);
        build(&desk, "list");
        let server = desk.serve("d");
        desk.run(&format!("load {} --members list --rate 200 --seconds 1", server.target)).exits(0);
    }
}
