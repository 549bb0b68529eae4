//! URLs, addresses, networks, email addresses and phone numbers, in each format that has them.

use circlegame_core::Kind;
use circlegame_provider::lists::Reader;

use crate::support::{Expect, filtered, read, read_bytes, read_with};

#[test]
fn a_url_is_its_whole_line() {
    let urls = [
        "http://a.example/a,b;c(1)[2]|3,",
        "https://b.example/?u=1,http://c.example/'",
        "c.example/x,y",
        "http://e.example/a##b$domain=c^",
    ];
    let entries = urls.map(|url| format!("url {url}"));
    read(&(urls.join("\r\n") + "\r\n")).gives(&entries.each_ref().map(String::as_str));
}

#[test]
fn what_follows_a_url_is_no_part_of_it() {
    for list in [
        "http://a.example/x # seen today\nhttp://b.example/y\tphishing\n",
        "http://a.example/x,2026-01-02,bank\nhttp://b.example/y,2026-01-03,\n",
        "http://a.example/x;\nhttp://b.example/y;\n",
        "\"http://a.example/x\",\n'http://b.example/y'\n",
        "url\nhttp://a.example/x,http://b.example/y\n",
        "1,http://a.example/x,online\n2,http://b.example/y,online\n",
        "- http://a.example/x\n- `http://b.example/y`\n",
        "[\"http://a.example/x\", \"http://b.example/y\"]",
        "date,link\n1,http://a.example/x\n2,http://b.example/y\n",
        "||a.example/x$all\n|http://b.example/y|\n||x.example/ad_\n||x.example/*/y^\n",
    ] {
        read(list).lists(&["url a.example/x", "url b.example/y"]);
    }
}

#[test]
fn urlhaus_and_phishtank_give_their_urls_and_not_their_links() {
    for list in [
        "#####\n# abuse.ch URLhaus Database Dump (CSV) #\n#\n# id,dateadded,url,url_status,last_online,threat,tags,urlhaus_link,reporter\r\n\
         \"1\",\"2026-01-02 03:04:05\",\"http://192.0.2.7:8080/a,b&c;\",\"online\",\"\",\"malware_download\",\"elf,mips\",\"https://feed.example/url/1/\",\"x\"\r\n",
        r#"{"1": [{"dateadded": "2026-01-02", "url": "http://192.0.2.7:8080/a,b&c;", "url_status": "online", "tags": ["elf"], "urlhaus_link": "https://feed.example/url/1/"}]}"#,
        "phish_id,url,phish_detail_url,submission_time,verified,online,target\n\
         1,\"http://192.0.2.7/a,b&c;\",http://feed.example/phish_detail.php?phish_id=1,2026-01-02T03:04:05+00:00,yes,yes,Other\n",
        r#"[{"phish_id": 1, "url": "http:\/\/192.0.2.7\/a,b&c;", "phish_detail_url": "http://feed.example/d?1", "details":
            [{"ip_address": "198.51.100.1", "cidr_block": "198.51.100.0/24", "announcing_network": "64496"}], "target": "Other"}]"#,
        "<?xml version=\"1.0\"?><output><meta><total_entries>1</total_entries></meta><entries><entry><url>http://192.0.2.7/a,b&amp;c;</url>\
         <phish_detail_url><![CDATA[http://feed.example/d?1]]></phish_detail_url><details><detail><ip_address>198.51.100.1</ip_address>\
         </detail></details></entry></entries></output>",
        r#"{"name": "A feed", "url": "https://feed.example/", "email": "us@feed.example", "urls": ["http://192.0.2.7/a,b&c;"]}"#,
    ] {
        read(list).gives(&["url 192.0.2.7/a,b&c;"]);
    }
    read(
        "sha256,url,email\n<sha256>,https://www.virustotal.com/gui/file/<sha256>,us@feed.example\n",
    )
    .gives(&["sha256 <sha256>"]);
}

#[test]
fn threatfox_gives_each_type() {
    let entries = ["ip 192.0.2.7", "url a.example/x", "domain b.example"];
    let rows =
        [("192.0.2.7:443", "ip:port"), ("http://a.example/x", "url"), ("b.example", "domain")];
    let csv = rows
        .map(|(value, sort)| {
            format!("\"1\", \"{value}\", \"{sort}\", \"https://blog.example/a\"\n")
        })
        .concat();
    read(&format!("# \"ioc_id\",\"ioc_value\",\"ioc_type\",\"reference\"\n{csv}")).gives(&entries);
    let json = rows.map(|(value, sort)| format!(r#"{{"ioc_value": "{value}", "ioc_type": "{sort}", "reference": "https://blog.example/a"}}"#));
    let json = format!(r#"{{"1": [{}]}}"#, json.join(","));
    read(&json).gives(&entries);
    read_with(&Reader::new().kind(Kind::IP), &json).gives(&entries[..1]);
    read_with(&filtered("ioc_type=url"), &json).gives(&entries[1..2]);
}

#[test]
fn networks_come_in_many_forms() {
    for list in [
        "; Spamhaus DROP List 2026/01/02 - (c) 2026 The Spamhaus Project SLU\n; https://feed.example/drop.txt\n\
         ; Last-Modified: Fri, 02 Jan 2026 03:04:05 GMT\n192.0.2.0/24 ; SBL1\n2001:db8::/32 ; SBL2\n",
        "{\"cidr\":\"192.0.2.0/24\",\"sblid\":\"SBL1\",\"rir\":\"arin\"}\n{\"cidr\":\"2001:db8::/32\",\"sblid\":\"SBL2\",\"rir\":\"ripencc\"}\n\
         {\"type\":\"metadata\",\"records\":2,\"copyright\":\"(c) 2026\",\"terms\":\"https://feed.example/terms/\"}\n",
        "192.0.2.77/255.255.255.0 a scanner\n2001:DB8::1/32\t5\n",
        "Bad Hosting, Ltd:192.0.2.0-192.0.2.255\n2001:db8:: - 2001:db8:ffff:ffff:ffff:ffff:ffff:ffff # all\n",
        "192.000.002.000\t192.000.002.255\t24\t9\tNET\tZZ\tabuse@host.example\n2001:db8::/32\n",
        "Start\tEnd\tNetblock\temail\n192.0.2.0\t192.0.2.255\t24\tabuse@host.example\n2001:db8::\t2001:db8:ffff:ffff:ffff:ffff:ffff:ffff\t32\t\n",
        "network,country\n192.0.2.0/24,ZZ\n2001:db8::/32,ZZ\n",
        "$TTL 1\n24.0.2.0.192.rpz-ip CNAME .\n32.zz.db8.2001.rpz-ip CNAME .\n32.1.1.1.10.rpz-client-ip CNAME .\n",
    ] {
        read(list).gives(&["network 192.0.2.0/24", "network 2001:db8::/32"]);
    }
    read("192.0.2.3-192.0.2.5\n2001:db8::\n[2001:db8::1]:25\n").gives(&[
        "ip 192.0.2.3",
        "network 192.0.2.4/31",
        "ip 2001:db8::",
        "ip 2001:db8::1",
    ]);
    read("192.0.2.1\n192.0.2.0/33\n192.0.2.300\n")
        .gives_and_rejects(&["ip 192.0.2.1"], &[(2, "not a network"), (3, "not a")]);
}

#[test]
fn a_list_that_stops_within_an_address_is_cut() {
    for end in ["198.51.100.0/2", "198.51.100.0/", "198.51.1"] {
        read(&format!("192.0.2.0/24\n{end}")).fails_with("cut short");
    }
    read("192.0.2.0/24\n10.0.0.0/8").gives(&["network 192.0.2.0/24", "network 10.0.0.0/8"]);
}

#[test]
fn a_report_gives_what_is_defanged_or_headed_and_not_its_sources() {
    let report = "A campaign\nhttps://blog.example/campaign\n\nThe loader, version 10.0.1.2, fetches hxxps://a[.]example/x from 192.0.2[.]7, \
                  as https://docs.example/y explains.\nIt came from bad[@]b[.]example.\n\nC2 servers:\n198.51.100.9:8080\nhttp://c.example/gate\n\n\
                  Victims:\n203.0.113[.]5\n\nReferences:\nhttps://news.example/z\n\nContact: us@blog.example\n";
    read(report).lists(&[
        "url a.example/x",
        "ip 192.0.2.7",
        "email bad@b.example",
        "ip 198.51.100.9",
        "url c.example/gate",
    ]);
    read("https://blog.example/post\n<md5>\n<sha1>\n")
        .gives_and_rejects(&["md5 <md5>", "sha1 <sha1>"], &[(1, "a link to a source")]);
    read("http://a.example/x\nb.example\n192.0.2.7\n").gives(&[
        "url a.example/x",
        "domain b.example",
        "ip 192.0.2.7",
    ]);
    let table = "| Type | Indicator |\n|--|--|\n| URL | hxxp://a[.]example/x |\n| IP address | 192.0.2.7 |\n| Email | bad@b.example |\n";
    read(table).lists(&["url a.example/x", "ip 192.0.2.7", "email bad@b.example"]);
}

#[test]
fn misp_gives_the_attackers_side() {
    let attributes = [
        ("url", "a.example/x", true),
        ("ip-dst|port", "192.0.2.7|80", true),
        ("ip-src", "198.51.100.0/24", false),
        ("domain|ip", "b.example|2001:db8::1", true),
        ("email-src", "Bad@c.example", true),
        ("phone-number", "+1 202 555 0143", false),
        ("link", "https://blog.example/", false),
        ("email-dst", "us@d.example", true),
        ("uri", "/gate.php", true),
        ("whois-registrant-email", "x@registrar.example", false),
        ("AS", "64496", false),
    ]
    .map(|(sort, value, to_ids)| {
        format!(r#"{{"type": "{sort}", "value": "{value}", "to_ids": {to_ids}}}"#)
    });
    let event = format!(
        r#"{{"Event": {{"info": "x", "Attribute": [{}, {{"type": "url", "category": "External analysis", "value": "http://blog.example/a", "to_ids": false}}], "threat_level_id": "2"}}}}"#,
        attributes.join(",")
    );
    let marked = [
        "url a.example/x",
        "ip 192.0.2.7",
        "domain b.example",
        "ip 2001:db8::1",
        "email bad@c.example",
    ];
    read(&event).lists(&[&marked[..], &["network 198.51.100.0/24", "phone +12025550143"]].concat());
    read_with(&filtered("to_ids=true"), &event).gives(&marked);
    read_with(&filtered("to_ids=1").filter("threat_level_id<=2".parse().unwrap()), &event)
        .gives(&marked);
    read_with(&filtered("threat_level_id=1"), &event).gives(&[]);
    read_with(&filtered("to_id=1"), &event).fails_with("no record has \"to_id\"");
    read_with(&Reader::new().column("value"), &event).fails_with("no record has \"value\"");
}

#[test]
fn stix_gives_what_matches_alone() {
    let patterns = [
        r"[url:value = 'http://a.example/it\\'s']",
        "[ipv4-addr:value ISSUBSET '198.51.100.0/24' OR ipv6-addr:value = '2001:db8::1/128']",
        "[network-traffic:dst_ref.type = 'ipv4-addr' AND network-traffic:dst_ref.value = '192.0.2.7' AND network-traffic:dst_port = 80]",
        "[email-message:from_ref.value = 'bad@c.example']",
        "[email-message:from_ref.value = 'x@c.example' AND email-message:subject = 'Hi']",
        "[url:value LIKE 'http://x.example/%']",
    ];
    let objects = patterns.map(|pattern| {
        format!(
            r#"{{"type": "indicator", "id": "indicator--{}", "pattern": "{pattern}",
        "confidence": {}, "external_references": [{{"url": "https://blog.example/"}}]}}"#,
            pattern.len(),
            pattern.len()
        )
    });
    let bundle = format!(
        r#"{{"type": "bundle", "objects": [{}, {{"type": "url", "id": "url--1", "value": "http://b.example/"}}]}}"#,
        objects.join(",")
    );
    read(&bundle).lists(&[
        "url a.example/it's",
        "network 198.51.100.0/24",
        "ip 2001:db8::1",
        "ip 192.0.2.7",
        "email bad@c.example",
        "url b.example/",
    ]);
    read_with(&filtered("confidence>100"), &bundle).gives(&["ip 192.0.2.7"]);
}

#[test]
fn openioc_gives_peers_and_urls() {
    let item = |search, value| {
        format!(
            r#"<IndicatorItem condition="is"><Context search="{search}"/><Content>{value}</Content></IndicatorItem>"#
        )
    };
    let items = [
        item("PortItem/remoteIP", "192.0.2.7"),
        item("PortItem/localIP", "10.0.0.1"),
        item("UrlHistoryItem/URL", "http://a.example/x"),
        item("Network/URI", "/gate"),
    ];
    read(&format!(
        r#"<ioc><definition><Indicator operator="OR">{}</Indicator></definition></ioc>"#,
        items.concat()
    ))
    .gives(&["ip 192.0.2.7", "url a.example/x"]);
}

#[test]
fn a_field_of_records_can_be_picked() {
    let records = "- ip: 192.0.2.7\n  seen_at: [a.example]\n  tags: [bot, old]\n- ip: 192.0.2.8\n  seen_at: [b.example]\n  tags: []\n";
    let read = |reader: Reader| read_bytes(&reader, "list.yaml", records.as_bytes());
    read(Reader::new().column("ip")).gives(&["ip 192.0.2.7", "ip 192.0.2.8"]);
    read(filtered("tags=bot").column("seen_at")).gives(&["domain a.example"]);
    read(filtered("tags!=old").column("ip")).gives(&["ip 192.0.2.8"]);
}

#[test]
fn phone_numbers_are_no_titles() {
    let entries = ["phone +442079460123", "phone +12025550143"];
    let british = Reader::new().region("GB".parse().unwrap());
    for list in [
        "+44 20 7946 0123\n+1 (202) 555-0143\n",
        "Scam callers\n\n+442079460123 # a bank\ntel:+1-202-555-0143, twice\n",
        "date,Company_Phone_Number,subject\n2026-01-02,+44 20 7946 0123,Debt\n2026-01-03,+12025550143,Other\n",
        r#"[{"phone": "+442079460123", "reports": 1234567}, {"phone": "+12025550143"}]"#,
        r#"{"phones": ["+442079460123", "+12025550143"]}"#,
        r#"["+442079460123", "+12025550143"]"#,
        "number,reports\n+442079460123,3\n+12025550143,1234567\n",
    ] {
        read(list).gives(&entries);
    }
    for list in [
        "020 7946 0123\n001 202 555 0143\n",
        "02079460123\n0012025550143\n0012025550143\n",
        "phone,name\n020 7946 0123,A\n+12025550143,B\n",
    ] {
        read_with(&british, list).lists(&entries);
        read(list).fails_with("--region");
    }
    read_with(&british, "2026-01-02\n<md5>\n").gives(&["md5 <md5>"]);
}

#[test]
fn email_addresses_are_whole() {
    for list in [
        "o'neil=x@a.example\nB@b.example\n",
        "email,reports\no'neil=x@a.example,1\nB <b@b.example>,2\n",
        "sender,recipient\no'neil=x@a.example,us@c.example\nb@b.example,us@c.example\n",
    ] {
        read(list).gives(&["email o'neil=x@a.example", "email b@b.example"]);
    }
}

#[test]
fn a_kind_keeps_the_others_out() {
    let list = "a.example\nhttp://b.example/x\n192.0.2.7\n<md5>\n";
    read_with(&Reader::new().kind(Kind::URL), list).lists(&[
        "url a.example/",
        "url b.example/x",
        "url 192.0.2.7/",
    ]);
    read_with(&Reader::new().kind(Kind::IP), list).lists(&["ip 192.0.2.7"]);
    read_with(&Reader::new().kind(Kind::DOMAIN), list).lists(&["domain a.example"]);
}

#[test]
fn a_rule_may_be_for_a_top_level_domain_or_an_address() {
    read("||zip^\n||192.0.2.7^\n||exe^\n").lists(&["subdomains zip", "ip 192.0.2.7"]);
    read_with(&Reader::new().subdomains(), "0.0.0.0 a.example\n")
        .gives(&["domain a.example", "subdomains a.example"]);
}

#[test]
fn a_url_keeps_its_marks_wherever_it_stands() {
    for (list, url) in [
        ("\"http://a.example/x\",\"phish\"\n", "a.example/x"),
        ("\"http://a.example/x,y\",,\r\n", "a.example/x,y"),
        ("2026-01-02,\"http://a.example/x,y\",phish\n", "a.example/x,y"),
        ("2026-01-02;\"http://a.example/x;y\"\n", "a.example/x;y"),
        ("- hxxps://a[.]example/(1).zip\n", "a.example/(1).zip"),
        (
            "- hxxps://a[.]example/a,b.zip, and more (hxxps://a[.]example/a,b.zip).\n",
            "a.example/a,b.zip",
        ),
        ("http://a.example/p(1),2.zip # b.example\n", "a.example/p(1),2.zip"),
        ("id,url\n1,https://a.example/New Folder/\n", "a.example/New%20Folder/"),
        ("id,url\n1,https://a.example/ Invoice 2026\n", "a.example/%20Invoice%202026"),
        ("id,url\n1,https://a.example/x (offline)\n", "a.example/x"),
        ("id,url\n1,192.0.2.7/1\n", "http://192.0.2.7/1"),
        ("a.example?x=1\n", "a.example/?x=1"),
        ("*.a.example/x/*\n", "a.example/x/"),
    ] {
        let seen = read(list).unwrap();
        let wanted = circlegame_core::Identifier::parse(Kind::URL, url).unwrap();
        assert!(
            seen.accepted[0].digest() == wanted.digest()
                && seen.accepted.iter().all(|entry| entry.kind() == Kind::URL),
            "{list}"
        );
    }
}

#[test]
fn a_separator_that_may_be_part_of_a_url_loses_no_member() {
    read("http://a.example/x,phish\nhttp://b.example/y,phish,kit\nhttp://c.example/z\n").lists(&[
        "url a.example/x",
        "url b.example/y",
        "url b.example/y,phish",
        "url c.example/z",
    ]);
    for list in [
        "\"http://a.example/x,y\",,\nhttp://b.example/\"z\",,\n",
        "\"http://a.example/x,y\",\"1\"\n\"http://b.example/\"\"z\"\"\",\"2\"\n",
    ] {
        assert!(
            read(list).unwrap().accepted[0].digest()
                == read("a.example/x,y").unwrap().accepted[0].digest()
        );
    }
    read_with(&Reader::new().kind(Kind::URL), "http://a.example/x,y\nhttp://a.example/x,z\n")
        .lists(&["url a.example/x", "url a.example/x,y", "url a.example/x,z"]);
    read("http://a.example/x y.exe\n").lists(&["url a.example/x", "url a.example/x y.exe"]);
    read("||a.example/x^\n||a.example/y.exe^\n").lists(&[
        "url a.example/x",
        "url a.example/x/",
        "url a.example/y.exe",
    ]);
    read("http://a.example/x,phish\n").lists(&["url a.example/x", "url a.example/x,phish"]);
    read("http://a.example/?q=1,2\nhttp://b.example/x;id=3,4=5\n")
        .gives(&["url a.example/?q=1,2", "url b.example/x;id=3,4=5"]);
    read("http://a.example/x,<md5>\nhttp://b.example/y,<sha1>\n").gives(&[
        "url a.example/x",
        "md5 <md5>",
        "url b.example/y",
        "sha1 <sha1>",
    ]);
}

#[test]
fn two_fields_may_be_a_block() {
    for list in [
        "192.0.2.0\t192.0.2.255\t24\t9\tNET\n192.0.2.0\t192.0.2.255\t24\t8\tNET\n",
        "\"192.0.2.0\",\"192.0.2.255\",\"ZZ\"\n",
        "192.0.2.0 255.255.255.0\n",
        "192.0.2.*\n",
        "192.0.2.0-255\n",
        "min_ip,max_ip\n192.0.2.0,192.0.2.255\n",
        "network,prefix\n192.0.2.0,24\n",
    ] {
        read(list).lists(&["network 192.0.2.0/24"]);
    }
    read("192.0.2.1,192.0.2.200\n").gives(&["ip 192.0.2.1", "ip 192.0.2.200"]);
}

#[test]
fn an_address_before_a_name_is_an_entry_unless_it_is_a_sink() {
    read("192.0.2.1\ta.example\n192.0.2.2 # b.example\n").gives(&[
        "ip 192.0.2.1",
        "domain a.example",
        "ip 192.0.2.2",
    ]);
    read("127.0.1.1 box\n192.168.1.5 nas\n127.0.0.1\n192.0.2.1 a.example\n192.0.2.1 b.example\n0.0.0.0 c.example\n0.0.0.0 d.example\n0.0.0.0 e.example\n")
        .lists(&["domain a.example", "domain b.example", "domain c.example", "domain d.example", "domain e.example"]);
    read("source_ip,sensor_ip\n192.0.2.1,198.51.100.1\n").gives(&["ip 192.0.2.1"]);
}

#[test]
fn victims_and_manuals_are_no_entries() {
    read("EMAIL HEADERS:\n\n- From: bad[@]a[.]example\n- To: us@b.example\n- Recipient: we@b.example\n").lists(&["email bad@a.example"]);
    read("category,type,value\nTargeting data,target-machine,10.0.0.1\nNetwork activity,ip-dst,192.0.2.1\n").gives(&["ip 192.0.2.1"]);
    read("a.example,Domain used by a bot,2026-01-02 03:04,http://feed.example/manual/bot.txt\n")
        .gives(&["domain a.example"]);
}

#[test]
fn a_remark_adds_no_digit_to_a_phone_number() {
    let american = Reader::new().region("US".parse().unwrap());
    for list in [
        "+12025550143 (3 reports)\n",
        "+12025550143 5\n",
        "+1 202 555 0143 (5)\n",
        "phone,name\n2025550143.0,A\n",
        "1.202.555.0143\n",
        "+1 202 555 0143 12 reports\n",
        "+1 202 555 0143 2026-01-02\n",
        "A bank,+12025550143\n",
    ] {
        read_with(&american, list).gives(&["phone +12025550143"]);
    }
    read("+1 202 555 0143, +1 202 555 0144\n").gives(&["phone +12025550143", "phone +12025550144"]);
    read("type,value\nmd5,<md5>\nphone-number,020 7946 0123\n")
        .gives_and_rejects(&["md5 <md5>"], &[(3, "needs a region")]);
}

#[test]
fn a_condition_reaches_into_a_group_of_fields() {
    let entry =
        |url, online| format!(r#"{{"url": "http://{url}/", "status": {{"online": "{online}"}}}}"#);
    read_with(
        &filtered("online=yes"),
        &format!("[{},{}]", entry("a.example", "no"), entry("b.example", "yes")),
    )
    .gives(&["url b.example/"]);
}

#[test]
fn exclusions_and_queries_doubt_nothing() {
    read_with(&Reader::new().exclusions(), "https://urlhaus.abuse.ch/x\n\nA@b.example\n0.0.0.0\n")
        .gives(&["url urlhaus.abuse.ch/x", "email a@b.example", "ip 0.0.0.0"]);
    let queries = Reader::new().queries_for([Kind::EMAIL, Kind::IP]);
    read_with(&queries, "email,ip\nx@a.example,192.0.2.1\n")
        .gives(&["email x@a.example", "ip 192.0.2.1"]);
}

#[test]
fn a_machines_name_never_becomes_a_top_level_domain() {
    read_with(&Reader::new().subdomains(), "127.0.0.1 dev\n0.0.0.0 a.example\n")
        .lists(&["domain a.example", "subdomains a.example"]);
}

#[test]
fn columns_that_give_a_range_the_wrong_way_round_fail() {
    for row in ["192.0.2.9,192.0.2.1", "192.0.2.1,2001:db8::1"] {
        let table = format!("start_ip,end_ip\n192.0.2.0,192.0.2.7\n{row}\n");
        read(&table).fails_with("line 3: its range ends before it starts");
        read_with(&Reader::new().skip_bad_rows(), &table)
            .gives_and_rejects(&["network 192.0.2.0/29"], &[(3, "ends before")]);
    }
}

#[test]
fn hxxp_defangs_in_any_case() {
    for scheme in ["hxxp", "HXXP", "hXXp", "HxXp"] {
        let url = format!("{scheme}://a.example/x");
        for list in [
            format!("{url}\n<md5>\n"),
            format!("It calls {url} at once.\n\n<md5>\n"),
            format!("md5,seen at\n<md5>,{url}\n"),
        ] {
            read(&list).lists(&["url http://a.example/x", "md5 <md5>"]);
        }
    }
}
