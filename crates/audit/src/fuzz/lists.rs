//! The list readers, on any bytes. The first byte picks the settings, and the value column.

use circlegame_client::{Identifier, Kind};
use circlegame_provider::lists::{Format, ListError, Outcome, Reader};

/// Archives may unpack to far more than a fuzzer has time for.
const MAX_ROWS: usize = 10_000;

const VALUE_COLUMNS: [&str; 5] = ["name", "score", "value", "1", "3"];

/// A row's line, count and value.
type Details = (u64, Option<u64>, Option<String>);
type Rows = Vec<(Details, Option<(Kind, [u8; 16])>)>;

pub(super) fn run(input: &[u8]) {
    let [setting, list @ ..] = input else { return };
    let reader = match setting % 16 {
        0 => Reader::new().kind(Kind::TEXT),
        1 => Reader::new().format(Format::CountedPasswords).min_count(2),
        2 => Reader::new().format(Format::Hashes),
        3 => Reader::new().format(Format::Pwned),
        4 => Reader::new().format(Format::Json),
        5 => Reader::new().format(Format::Domains),
        6 => Reader::new().column("2").column("1"),
        7 => Reader::new().filter("score>=4".parse().unwrap()),
        8 => Reader::new().queries_for([Kind::MD5, Kind::NTLM, Kind::DOMAIN]),
        9 => Reader::new().skip_bad_rows(),
        10 => Reader::new().region("GB".parse().unwrap()).subdomains(),
        11 => Reader::new().exclusions(),
        12 => Reader::new().kind(Kind::URL),
        13 => Reader::new().queries_for([Kind::URL, Kind::IP, Kind::PHONE, Kind::EMAIL]),
        _ => Reader::new(),
    };
    let reader = match setting / 16 {
        1 => reader.counts(),
        2 => reader.counts().value_column("score"),
        3..=7 => reader.value_column(VALUE_COLUMNS[usize::from(setting / 16 - 3)]),
        _ => reader,
    };
    let rows = read(&reader, list);

    // Another encoding, and other line ends, change nothing.
    let is_plain =
        |text: &&str| text.len() > 4 && text.bytes().all(|b| matches!(b, b'\n' | b' '..=b'~'));
    if let (Some(rows), Some(text)) = (rows, str::from_utf8(list).ok().filter(is_plain)) {
        let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(read(&reader, &wide), Some(rows));
    }
}

/// Each row's details and identifier, if the list can be read.
pub(super) fn read(reader: &Reader, list: &[u8]) -> Option<Rows> {
    let mut rows = Vec::new();
    let result = reader.read("000E7.txt", list, |row| {
        let identifier = if let Outcome::Accepted(id) = &row.outcome { Some(id) } else { None };
        if let Some(id) =
            identifier.filter(|id| Kind::OF_FILES.contains(&id.kind()) || id.kind() == Kind::NTLM)
        {
            // A result is printed beside this text, so it must be the hash that was asked about.
            let hex: String =
                row.text.iter().filter(|b| b.is_ascii_hexdigit()).map(|b| char::from(*b)).collect();
            assert_eq!(Identifier::parse(id.kind(), &hex).unwrap().digest(), id.digest());
        }
        let identifier = identifier.map(|id| (id.kind(), *id.digest()));
        rows.push(((row.line, row.count, row.value.map(String::from)), identifier));
        if rows.len() < MAX_ROWS { Ok(()) } else { Err(None::<ListError>) }
    });
    result.ok().map(|()| rows)
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let (md5, sha1, sha256) = ("a1".repeat(16), "B2".repeat(20), "c3".repeat(32));
    let texts = [
        format!(
            "\u{feff}# MalwareBazaar\r\n# md5_hash\n{md5};5;x\n\n\\{sha1} *a\n# Number of entries: 2"
        ),
        format!(
            "Title:\nSHA256 (a) = {sha256}\nAlgorithm : MD5\nHash : {md5}\n{sha256}, {sha1}, {md5}"
        ),
        format!("# \"name\",\"md5_hash\",\"score\"\n\"a,\n\"\"b\", \"{md5}\", 5\nx,y,{md5},4\n"),
        format!("ioc_value;ioc_type;pkg_name\n{sha1};sha1_hash;\nevil[.]example;domain;a;b\n"),
        format!("{}:1,352\r\n{}:0", &sha1[5..], &sha256[..35]),
        "! a\n127.0.0.1 localhost a.example # b\n||b.example^\n*.bücher.example.\n".into(),
        format!(
            "# T\n\n## Imphash\n\n| Type | Value |\n|--|--|\n| md5 | `{md5}` |\n\n- ~~a[.]example~~ [b](c)\n```\n{sha1}\n```"
        ),
        format!("- name: a\n  hashes: [{md5}]\n  c2:\n    - a.example:1\n"),
        format!(
            r#"<ioc><definition><Indicator operator="AND"><IndicatorItem condition="is"><Context search="FileItem/Md5sum"/>
            <Content>{md5}</Content></IndicatorItem></Indicator></definition></ioc>"#
        ),
        "$ORIGIN z.\n@ SOA a. b. (\n1 )\n*.a.example CNAME .\nb.example 1 IN CNAME rpz-passthru.\n"
            .into(),
        "address=/a.example/#\nlocal-zone: \"b.example\" static\n||c.example^$badfilter\n".into(),
        "||a.example^\n@@||b.a.example^\n||192.0.2.7^\n||a.example/x^$all\n24.0.2.0.192.rpz-ip CNAME .\n".into(),
        "http://a.example/a b.exe,1\nhxxp[:]//b[.]example/[.],2\n192.0.2.0/24 ; x\n::1-::9\nPhone: +1 (202) 555-0143\na[@]b.example".into(),
        "start_ip,end_ip,sender,phone,score\n192.0.2.1,192.0.2.9,A <a@b.example>,020 7946 0123,5\n".into(),
        r#"[{"url":"http://a.example/","score":[5],"details":[{"ip":"192.0.2.7"}]},{"pattern":"[url:value='a.example/\\'']"}]"#.into(),
        "#name? 12\n$HEX[00ff]\t3\n".into(),
        format!(
            r#"{{"Event":{{"Object":[{{"Attribute":[{{"type":"filename|md5","value":"a|{md5}"}}],"name":"file"}}]}}}}"#
        ),
        format!(r#"{{"list":["{md5}",".a.example"],"matching_attributes":["md5"]}}"#),
        format!(
            r#"{{"objects":[{{"type":"indicator","valid_until":"2999-01-01T00:00:00Z","pattern":
            "[file:hashes.'SHA-1' IN ('{sha1}') AND file:a[*].b != 'x\\''] OR [domain-name:value='a.example']"}}]}}"#
        ),
    ];
    // `a.example` in gzip, in zstd and in zip.
    let archives = [
        "1f8b08000000000002034bd44bad48cc2dc8490500ccb56db209000000",
        "28b52ffd2009490000612e6578616d706c65",
        "504b030414000000080000002100ccb56db20b0000000900000001000000614bd44bad48cc2dc849\
         0500504b0102140314000000080000002100ccb56db20b0000000900000001000000000000000000\
         000080010000000061504b050600000000010001002f0000002a0000000000",
    ];
    let bytes = |hex: &str| {
        (0..hex.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap())
            .collect()
    };
    let lists = texts.map(String::into_bytes).into_iter().chain(archives.map(bytes));
    // Each setting alone, and each value column with no other setting.
    let settings = || (0..15).chain((1..8).map(|value| 16 * value + 15));
    lists.flat_map(|list| settings().map(move |setting| [&[setting], &list[..]].concat())).collect()
}
