//! Values, from a list's column to the line of a hit.

use circlegame::{Builder, Identifier, Kind, RawValue, Values};
use serde_json::{Value, json};

use super::archives::zip;
use super::build;
use super::traffic::watch_frames;
use crate::support::{Desk, dictionary, hex, resigned};

/// The hashes of `a`.
const MD5: &str = "0cc175b9c0f1b6a831c399e269772661";
const SHA1: &str = "86f7e437faa5a7fce15d1ddcb9eaeaea377667b8";

const INTO: &str = "--key apps.key --output d";

/// The value of each of these made-up hashes in `d`.
fn values(desk: &Desk, numbers: impl IntoIterator<Item = u64>) -> Value {
    let ids: Vec<_> = numbers.into_iter().map(hex).collect();
    let asked = desk.run(&format!("query {} --dictionary d --json", ids.join(" ")));
    asked.json().iter().map(|result| result["value"].clone()).collect()
}

#[test]
fn a_hit_shows_its_column_and_a_miss_nothing() {
    let desk = Desk::new();
    let [one, two, three, miss] = [1, 2, 3, 4].map(hex);
    let list = format!("sha256,Family\n{one},Emotet\n{two},\n{three},abcdeé\n{one},later\n");
    let built = build(&desk, &list, "--value family --value-bytes 6").exits(0);
    assert!(built.stdout.contains("1 value cut to 6 bytes"), "{built:?}");
    let built = build(&desk, &list, "--value family --value-bytes 6 --json").exits(0);
    assert_eq!(built.json()[0]["values_cut"], 1);
    assert_eq!(values(&desk, 1..=3), json!(["Emotet", "", "abcde"]));

    let server = desk.serve("d");
    let ask = |flags| desk.run(&format!("query {one} {miss} {} {flags}", server.target)).exits(1);
    assert_eq!(ask("").stdout, format!("{one}: listed (\"Emotet\")\n{miss}: clear\n"));
    assert_eq!(ask("--json").json()[1], json!({"id": miss, "status": "clear"}));
    let header = desk.run("inspect d --json").json();
    assert_eq!(header[0]["values"], json!({"type": "text", "name": "family", "width": 6}));
    assert!(desk.run("inspect d").stdout.contains("text of 6 bytes, named \"family\""));
}

#[test]
fn a_value_cannot_steer_a_terminal_or_forge_a_line() {
    let (desk, id, text) = (Desk::new(), hex(1), "\x1b[2J\u{202e}\t\u{9b}\")\nx: clear");
    let list = json!([{"sha256": id, "family": text}]).to_string();
    build(&desk, list, "--value family --value-bytes 32").exits(0);
    let shown = r#"("\u{1b}[2J\u{202e}\t\u{9b}\")\nx: clear")"#;
    let ask = |flags| desk.run(&format!("query {id} --dictionary d {flags}"));
    assert_eq!(ask("").stdout, format!("{id}: listed {shown}\n"));
    let asked = ask("--json");
    assert!(asked.stdout.is_ascii() && asked.json()[0]["value"] == text);
}

#[test]
fn the_source_is_the_first_file_that_has_the_entry() {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("feeds")).unwrap();
    desk.write("z.example.txt", hex(1));
    desk.write("feeds/inner.txt", format!("{}\n{}\n", hex(1), hex(2)));
    desk.write("all.zip", zip(&[("x/member.txt", hex(3).as_bytes())]));
    desk.pipe(&format!("build z.example.txt feeds all.zip - --value source {INTO}"), &hex(4))
        .exits(0);
    assert_eq!(values(&desk, 1..=4), json!(["z.example", "inner", "member", "stdin"]));
}

#[test]
fn a_feed_names_its_own_column_or_text() {
    let desk = Desk::new();
    desk.write("a.csv", format!("sha256,family,n\n{},Emotet,7\n", hex(1)));
    desk.write("b.txt", hex(2));
    desk.write("c.txt", hex(3));
    let run = |first: &str, second: &str, flags: &str| {
        let feeds = format!("[[feed]]\npath='a.csv'\n{first}\n[[feed]]\npath='b.txt'\n{second}");
        desk.write("feeds", feeds);
        desk.run(&format!("build c.txt --feeds feeds {INTO} {flags}"))
    };
    run("value='family'", "value-text='ours'", "--value source").exits(0);
    assert_eq!(values(&desk, 1..=3), json!(["Emotet", "ours", "c"]));
    run("value=3", "value=3", "--value count").fails_with("c.txt has no counts");
    run("value='famly'", "", "--value source").fails_with("a.csv has no column \"famly\"");
    run("value='family'", "", "").fails_with("see --value");
    run("", "value-text='x'", "--value count").fails_with("the values are counts");
    run("value='n'\nvalue-text='x'", "", "--value n").fails_with("one value");
}

#[test]
fn a_value_that_some_lists_lack_is_a_warning_and_one_that_all_lack_an_error() {
    let (desk, table) = (Desk::new(), format!("sha256,family,count\n{0},x,5\n{0},y,9\n", hex(1)));
    desk.write("bare", hex(2));
    let built = build(&desk, &table, "bare --value family").exits(0);
    assert!(built.stderr.contains("bare has no column \"family\" for 1 entry"), "{built:?}");
    assert_eq!(values(&desk, 1..=2), json!(["x", ""]));
    assert!(build(&desk, &table, "bare --value count").exits(0).stderr.contains("a count of 1"));
    assert_eq!(values(&desk, 1..=2), json!([9, 1]));

    let before = desk.read("d");
    for (flags, cause) in [
        (
            "bare --value famly",
            "no column \"famly\" for --value; the columns are: sha256, family, count",
        ),
        ("--value-bytes 4", "--value"),
        ("--value count --value-bytes 9", "from 1 to 8"),
        ("--value family --value-bytes 0", "from 1 to 32"),
        ("--value source --value-bytes 300", "from 1 to 32"),
        ("--value source --representation bloom", "holds no values"),
    ] {
        build(&desk, &table, flags).fails_with(cause);
    }
    build(&desk, hex(1), "--value count").fails_with("list has no counts");
    assert!(desk.read("d") == before);

    let latin = [format!("sha256,family\n{},caf", hex(1)).as_bytes(), b"\xe9\n"].concat();
    assert!(build(&desk, latin, "--value family").stderr.contains("save the list as UTF-8"));
}

#[test]
fn a_scan_says_which_hash_hit_without_changing_plain_lines() {
    let desk = Desk::new();
    desk.write("a", "a");
    desk.write("z", zip(&[("m", b"a")]));
    desk.write("b", "b");
    let scan = |flags| desk.run(&format!("scan a z b --dictionary d {flags}")).exits(1);
    let list = format!("{SHA1};Emotet\n{};other\n", hex(1));
    build(&desk, &list, "").exits(0);
    assert_eq!(scan("").stdout, "a: listed\nz -> m: listed\nz: listed\nb: clear\n");
    assert!(scan("--show-hash").stdout.starts_with(&format!("a: listed (sha1 {SHA1})\n")));

    build(&desk, &list, "--value name").exits(0);
    let hit = format!(r#"listed (sha1 {SHA1}, "Emotet")"#);
    assert_eq!(
        scan("").stdout,
        format!("a: {hit}\nz -> m: {hit}\nz: listed (\"Emotet\")\nb: clear\n")
    );
    let results = scan("--json").json();
    assert_eq!(
        results[0],
        json!({"path": "a", "status": "listed", "kind": "sha1", "hash": SHA1, "value": "Emotet"})
    );
    assert_eq!(results[3], json!({"path": "b", "status": "clear"}));
}

#[test]
fn a_password_must_reach_the_least_count() {
    let desk = Desk::new();
    let check = |typed, flags| desk.pipe(&format!("password --dictionary d {flags}"), typed);
    build(&desk, format!("{SHA1}:300"), "--value count").exits(0);
    assert_eq!(check("a", "--min-count 300").exits(1).stdout, "listed (count 300)\n");
    assert_eq!(check("a", "--min-count 301").exits(0).stdout, "clear (count 300)\n");
    assert_eq!(check("a", "--json").exits(1).json(), [json!({"status": "listed", "value": 300})]);
    assert_eq!(check("b", "--min-count 0").exits(0).stdout, "clear\n");

    build(&desk, format!("{SHA1}:300"), "--value count --value-bytes 1").exits(0);
    assert_eq!(check("a", "--min-count 255").exits(1).stdout, "listed (count 255 or more)\n");
    let unknown = check("a", "--min-count 256").fails_with("counts stop at 255");
    assert_eq!(unknown.stderr, check("b", "--min-count 256").exits(0).stderr);

    for flags in ["", "--value source"] {
        build(&desk, format!("{SHA1}:300"), flags).exits(0);
        desk.run("password --dictionary d --min-count 1").fails_with("with counts");
        let server = desk.serve("d");
        for typed in ["a", "b"] {
            let words = format!("password {} --min-count 1", server.target);
            assert_eq!(desk.pipe(&words, typed).fails_with("with counts").stdout, "error\n");
        }
    }
}

#[tokio::test]
async fn bytes_print_as_hex_and_a_hit_changes_no_frame() {
    let mut builder = Builder::with_seed([1; 32]).values(Values::bytes(3));
    for (kind, text) in [(Kind::MD5, MD5), (Kind::SHA1, SHA1)] {
        let entry = Identifier::parse(kind, text).unwrap();
        builder.add_with(&entry, None, RawValue::Bytes(&[0xab, 0, 0])).unwrap();
    }
    let (desk, served) = (Desk::new(), dictionary(builder));
    desk.write("d", resigned(&served, |_| ()));
    assert_eq!(
        desk.run(&format!("query {MD5} --dictionary d --json")).json()[0]["value"],
        "ab0000"
    );
    for (words, hit, miss) in
        [("query -", MD5, &hex(1)[..32]), ("scan -", "a", "b"), ("password", "a", "b")]
    {
        let (found, frames) = watch_frames(words, hit.into(), served.clone(), None).await;
        assert!(found.stdout.ends_with(b"bytes ab0000)\n"), "{found:?}");
        assert_eq!(watch_frames(words, miss.into(), served.clone(), None).await.1, frames);
    }
}
