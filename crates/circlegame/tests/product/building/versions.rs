//! The default version and the default expiry.

use circlegame::UnixTime;

use super::{build, info};
use crate::support::{Desk, builder, dictionary, resigned};

const DAY: u64 = 24 * 60 * 60;

#[test]
fn a_dictionary_expires_after_30_days_unless_told_otherwise() {
    let desk = Desk::new();
    build(&desk, 1, "").exits(0);
    for info in [&info(&desk, "d.cgd"), dictionary(builder(1)).info()] {
        assert_eq!(info.expires_at(), Some(UnixTime(info.built_at().0 + 30 * DAY)));
    }
    assert!(!build(&desk, 1, "--expires never").exits(0).stderr.contains("expir"));
    assert_eq!(info(&desk, "d.cgd").expires_at(), None);
    assert_eq!(dictionary(builder(1).never_expires()).info().expires_at(), None);
}

#[test]
fn quick_builds_get_rising_versions_wherever_they_go() {
    let desk = Desk::new();
    let mut versions = vec![UnixTime::now().0];
    for name in ["a", "b", "a", "c"] {
        desk.pipe(&format!("build - --key apps.key -o {name}"), &"a".repeat(32)).exits(0);
        versions.push(info(&desk, name).version());
        versions.extend([(); 3].map(|()| dictionary(builder(1)).info().version()));
    }
    versions.push(1 << 53);
    assert!(versions.is_sorted_by(|earlier, later| earlier < later), "{versions:?}");
}

#[test]
fn the_default_rises_over_any_version_that_was_given() {
    let desk = Desk::new();
    let high = 1 << 60;
    build(&desk, 1, &format!("--dictionary-version {high}")).exits(0);
    build(&desk, 1, "").exits(0);
    build(&desk, 1, "--shards 2").exits(0);
    let [whole, shard] = ["d.cgd", "d.1-of-2.cgd"].map(|name| info(&desk, name).version());
    assert!(high + 1 < whole && whole + 1 < shard);

    build(&desk, 1, &format!("--dictionary-version {}", u64::MAX)).exits(0);
    build(&desk, 1, "").fails_with("--dictionary-version");
    build(&desk, 1, "--dictionary-version 3").exits(0);
    assert_eq!(info(&desk, "d.cgd").version(), 3);
}

#[test]
fn a_dictionary_from_the_future_does_not_drag_the_version_along() {
    let desk = Desk::new();
    for (ahead, is_followed) in [(1800, true), (7200, false), (3650 * DAY, false)] {
        let date = UnixTime::now().0 + ahead;
        let version = date * 1_000_000;
        let dated = resigned(&dictionary(builder(1)), |header| {
            (header.built_at, header.version) = (UnixTime(date), version);
        });
        desk.write("d.cgd", dated);
        build(&desk, 1, "").exits(0);
        assert_eq!(info(&desk, "d.cgd").version() > version, is_followed, "{ahead} s ahead");
    }
}
