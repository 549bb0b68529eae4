//! Hosts files and lists of domains.

use circlegame_core::Kind;
use circlegame_provider::lists::Reader;

use crate::support::{Expect, Seen, read, read_bytes, read_with};

const THREE: &[&str] = &["domain a.example", "domain _b.example", "domain xn--bcher-kva.example"];

#[test]
fn a_hosts_file_gives_the_names_after_each_address() {
    read(
        "# x.example\n127.0.0.1 localhost localhost.localdomain\n::1\tlocalhost ip6-loopback\n\
         fe80::1%lo0 localhost\n255.255.255.255 broadcasthost\n0.0.0.0 0.0.0.0\n\
         127.0.0.1  A.example. # y.example\n0.0.0.0\t_b.example Bücher.example#z",
    )
    .gives(THREE);
}

#[test]
fn a_list_may_be_bare_defanged_or_made_of_rules() {
    read_bytes(
        &Reader::new(),
        "hosts",
        "Our domains\na[.]example\n\"_b.example\",\nBÜCHER.example".as_bytes(),
    )
    .gives(THREE);
    let rules = read("[Adblock Plus]\n! Title\n||a.example^\n*._b.example\n.bücher.example");
    rules.lists(
        &[THREE, &["subdomains a.example", "subdomains _b.example", "subdomains bücher.example"]]
            .concat(),
    );
}

#[test]
fn a_rule_for_some_requests_is_rejected() {
    let list = "a.example\nx.example##.banner\n||x.example^$third-party\n@@||x.example/ok^\n";
    read(list).gives_and_rejects(&THREE[..1], &[(2, "rule"), (3, "rule"), (4, "rule")]);
}

#[test]
fn hashes_far_below_the_domains_are_not_lost() {
    let list = format!("{}<md5>", "a.example\n".repeat(300));
    assert_eq!(read(&list).unwrap().accepted[300].kind(), Kind::MD5);
    assert_eq!(read_with(&Reader::new().kind(Kind::DOMAIN), &list).unwrap().rejected[0].0, 301);
}

const TWO: &[&str] = &["domain a.example", "domain b.example"];

#[test]
fn a_name_may_be_defanged_in_any_way() {
    for mark in ["[.]", "(.)", "{.}", "[dot]", "(DOT)", " [.] ", "[ . ]", "[.", ".]"] {
        read(&format!("a{mark}example\nb{mark}example:443\n")).gives(TWO);
    }
}

#[test]
fn a_name_with_invalid_punycode_is_taken_as_it_is() {
    read("XN--a.example\n").gives(&["domain xn--a.example"]);
}

#[test]
fn a_files_name_is_no_domain() {
    for files in [
        "\nFile names:\nrun.com\nx.zip\nx.pl",
        "x.exe\nx.zip\nx.sh",
        "\nDropped files\n\nx.zip\nx.one",
    ] {
        read(&format!("a.example\nb.example\n{files}\n")).lists(TWO);
    }
    read("x.exe\ny.dll\nz.zip\n").fails_with("a file's name");
    read("a.example\nb.example\nc.zip\n").lists(&[TWO, &["domain c.zip"]].concat());
    read("<md5>\n\nDomains:\nc.zip\n").lists(&["md5 <md5>", "domain c.zip"]);
    read("<md5>\ncom.bad.app\nx[.]exe\n").lists(&["md5 <md5>"]);
}

#[test]
fn passwords_are_no_domains() {
    read("qwerty\nkiss.me\n123456\ntiger1\nhello.world\nabc123\nshadow\nmaster\n")
        .fails_with("--kind text");
}

#[test]
fn a_cancelled_rule_is_left_out_wherever_it_stands() {
    let rules = "||x.example^$badfilter\n||a.example^\n||x.example^\n||y.example^\n@@||y.example^\n\
                 |b.example^$important\n@@||b.example^\n||z.example^$important\n||Z.example^$important,badfilter\n";
    read(rules).lists(&[TWO, &["subdomains a.example"]].concat());
}

#[test]
fn resolvers_block_some_names_and_forward_others() {
    for list in [
        "address=/a.example/b.example/0.0.0.0\nserver=/x.example/192.0.2.53\n",
        "local=/a.example/\nserver=/.b.example/\nserver=/x.example/#\n",
        "server:\n  local-zone: \"a.example.\" always_nxdomain\n  local-zone: x.example transparent\n  \
         local-data: \"b.example. IN A 0.0.0.0\"\n",
        "zone \"a.example\" { type master; file \"null.zone\"; };\nzone \"b.example\" { type master; };\n",
        "$TTL 1h\n$ORIGIN rpz.test.\n@ IN SOA ns.test. me.test. (\n 1 ; serial\n 2 3 4 5 )\n IN NS ns.test.\n\
         a.example.rpz.test. 60 IN CNAME .\n*.x.example CNAME .\nx.example CNAME rpz-passthru.\n\
         32.1.2.0.192.rpz-nsip CNAME .\nns.example.rpz-nsdname CNAME .\n$ORIGIN example.rpz.test.\nb A 0.0.0.0\n",
        "@ SOA ns. me. 1 2 3 4 5\n$ORIGIN rpz.test.\na.example CNAME .\nb.example CNAME .\n",
        "domain=x.example\naddress=/a.example/#\n192.0.2.1 b.example ; not x.example\n",
        "||a.example^$doc\n||b.example\n/ad.js$script,domain=x.example|y.example\n@@||*.a.example^\n",
        "a.example CNAME .\n*.b.example CNAME *.\n",
    ] {
        read(list).map(Seen::without_rules).lists(TWO);
    }
}
