//! Hosts files and lists of domains.

use circlegame_core::Kind;
use circlegame_provider::lists::{Reader, Skip};

use crate::support::{Expect, read, read_bytes, read_with};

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
    assert_eq!(rules.gives(THREE).skipped, [Skip::Subdomains; 3]);
}

#[test]
fn what_is_less_than_a_domain_is_rejected() {
    let list = "a.example\nhttp://x[.]example\nx.example/path\n192.0.2.1\n@@||x.example^\n\
                x.example##.banner\n||x.example^$third-party\n+15555550100";
    let (url, rule) = ("not a domain", "rule");
    let rejected = [(2, url), (3, url), (4, url), (5, rule), (6, rule), (7, rule), (8, url)];
    read(list).gives_and_rejects(&THREE[..1], &rejected);
}

#[test]
fn hashes_far_below_the_domains_are_not_lost() {
    let list = format!("{}<md5>", "a.example\n".repeat(300));
    assert_eq!(read(&list).unwrap().accepted[300].kind(), Kind::MD5);
    assert_eq!(read_with(&Reader::new().kind(Kind::DOMAIN), &list).unwrap().rejected[0].0, 301);
}
