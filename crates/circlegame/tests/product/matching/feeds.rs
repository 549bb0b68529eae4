//! The feed file.

use serde_json::json;

use super::command::{build, expect};
use crate::support::Desk;

fn desk() -> Desk {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("in")).unwrap();
    desk.write(
        "in/urls.csv",
        "url,url_status\nhttp://a.example/1,online\nhttp://a.example/2,offline\n",
    );
    desk.write("in/event.json", r#"{"Event": {"info": "x", "Attribute": [
        {"type": "ip-dst", "value": "192.0.2.1", "to_ids": true}, {"type": "ip-dst", "value": "192.0.2.2", "to_ids": false}]}}"#);
    desk.write("in/hosts", "0.0.0.0 ads.example\n");
    desk.write("in/calls.csv", "1,020 7946 0123\n2,020 7946 0124\n");
    desk.write("in/allow.txt", "ok.ads.example\n");
    desk
}

#[test]
fn each_feed_has_its_own_settings() {
    let desk = desk();
    desk.write("in/feeds.toml", include_str!("../../released/rules/feeds.toml"));
    desk.write("more", "b.example\n");
    let kinds = json!({"domain": 2, "ip": 1, "phone": 2, "subdomains": 1, "url": 1});
    assert_eq!(build(&desk, "more --feeds in/feeds.toml")["kinds"], kinds);
    expect(
        &desk,
        "",
        "listed",
        &["a.example/1", "192.0.2.1", "x.ads.example", "+442079460124", "b.example"],
    );
    expect(&desk, "", "clear", &["a.example/2", "192.0.2.2", "ok.ads.example", "x.b.example"]);
    desk.run("build --feeds in/feeds.toml --key apps.key --output in/feeds.toml")
        .fails_with("also an input");
}

#[test]
fn a_flag_stands_for_what_a_feed_leaves_unsaid() {
    let desk = desk();
    desk.write("in/rough", "b.example\nc..example\n");
    desk.write("in/f", "\u{feff}[[feed]]\r\npath = ['hosts', 'rough']\r\n");
    desk.run("build --feeds in/f --strict --key apps.key --output d").fails_with("rough: line 2");
    desk.write(
        "in/f",
        "[[feed]]\npath = 'hosts'\n[[feed]]\npath = 'rough'\nstrict = false\nsubdomains = false\n",
    );
    assert_eq!(
        build(&desk, "--feeds in/f --strict --subdomains")["kinds"],
        json!({"domain": 2, "subdomains": 1})
    );
}

#[test]
fn a_mistake_is_named() {
    let desk = desk();
    for (text, cause) in [
        ("", "no [[feed]]"),
        ("format = 2\nnew = 1", "format 2"),
        ("[[feed]]\npath = 'hosts'\nwhen = 1", "unknown field `when`"),
        ("[[feed]]\nkind = 'ip'", "missing field `path`"),
        ("[[feed]]\npath = ''", "path is empty"),
        ("[[feed]]\npath = 'gone'", "gone"),
        ("[[feed]]\npath = 'hosts'\nformat = 'xls'", "feed 1: format must be one of"),
        ("[[feed]]\npath = 'hosts'\nkind = 'fax'", "kind must be one of"),
        ("[[feed]]\npath = 'hosts'\nwhere = 'x'", "COLUMN=TEXT"),
        ("[[feed]]\npath = 'hosts'\nstrict = true\nskip-bad-rows = true", "strict and skip"),
        ("[[feed]]\npath = 'event.json'\nwhere = 'to_id=1'", "no record has \"to_id\""),
        ("[[feed]]\npath = 'allow.txt'\nexclude = true", "no entry"),
    ] {
        desk.write("in/f", text);
        desk.run("build --feeds in/f --key apps.key --output d").fails_with(cause);
    }
}
