//! Valid CSV, with any text in the fields around the hashes, gives exactly its hashes.

use circlegame_client::Identifier;
use circlegame_provider::lists::Reader;

use super::lists::read;

pub(super) fn run(input: &[u8]) {
    let [setting, text @ ..] = input else { return };
    let separator = [",", ";", "\t", ", "][usize::from(setting % 4)];
    let line_end = ["\n", "\r\n", "\r"][usize::from(setting / 4 % 3)];
    let quoted = |field: &[u8]| {
        let field = String::from_utf8_lossy(field).replace('"', "\"\"").replace('\0', "");
        format!("\"{field}\"")
    };
    let mut table = ["name", "sha256", "imphash", "note"].join(separator);
    let mut expected = Vec::new();
    for (number, row) in text.split(|byte| *byte == 0xff).take(50).enumerate() {
        let (name, note) = row.split_at(row.len() / 2);
        let hash = format!("{:064x}", number + 1);
        // The letter keeps a name from being a comment.
        let name = quoted(&[b"n", name].concat());
        table += line_end;
        table += &[name, hash.clone(), "f".repeat(32), quoted(note)].join(separator);
        expected.push(*Identifier::from_hex(&hash).unwrap().digest());
    }
    // A field may itself hold what looks like a row, and that is taken for one.
    if text.windows(64).any(|run| run.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == 0)) {
        return;
    }
    let rows = read(&Reader::new(), table.as_bytes()).expect("it is valid");
    let found: Vec<_> = rows.iter().map(|(_, id)| id.expect("every row is an entry").1).collect();
    assert_eq!(found, expected);
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    (0..12)
        .map(|setting| [&[setting], &b"a, b.exe\"x\" #1\xffmd5\nsha1;\t\",\r\n\xff"[..]].concat())
        .collect()
}
