//! A bad build does not take the place of a good one.

use std::time::Duration;

use circlegame::{BuildError, Guards, UnixTime};

use super::{build, files, hashes, info};
use crate::support::{Desk, builder, key};

#[test]
fn a_list_of_100_or_more_may_lose_half_and_no_more() {
    let desk = Desk::new();
    build(&desk, 200, "").exits(0);
    let before = desk.read("d.cgd");
    build(&desk, 99, "").fails_with("d.cgd from 200 to 99").fails_with("--max-shrink 51 ");
    build(&desk, 199, "--max-shrink 0").fails_with("--max-shrink 1 ");
    build(&desk, 1, "--max-shrink 101").fails_with("from 0 to 100");
    assert_eq!((desk.read("d.cgd"), files(&desk)), (before, vec!["d.cgd".into()]));

    build(&desk, 100, "").exits(0);
    build(&desk, 10, "--max-shrink 89").fails_with("--max-shrink 90 ");
    build(&desk, 10, "--max-shrink 90%").exits(0);
    build(&desk, 99, "").exits(0);
    build(&desk, 1, "").exits(0);
}

#[test]
fn the_growth_of_one_kind_does_not_hide_the_loss_of_another() {
    let desk = Desk::new();
    let md5 = |entries| (0..entries).map(|n| format!("{n:032x}\n")).collect::<String>();
    let build =
        |list: String, flags| desk.pipe(&format!("build - --key apps.key -o d {flags}"), &list);
    build(md5(150) + &hashes(0..150), "").exits(0);
    build(md5(20) + &hashes(0..900), "").fails_with("md5/1 entries in d from 150 to 20");
    build(hashes(0..900), "").fails_with("--max-shrink 100 ");
    build(hashes(0..900), "--max-shrink 100").exits(0);
}

#[test]
fn a_set_of_shards_is_one_list_whatever_their_number() {
    let desk = Desk::new();
    build(&desk, 240, "--shards 4").exits(0);
    for shards in ["--shards 4", "--shards 2", ""] {
        build(&desk, 119, shards).fails_with("d.0-of-4.cgd from 240 to 119");
    }
    build(&desk, 1, "--shards 3 --name games").exits(0);

    // The set that was left behind no longer counts, until it is itself replaced.
    build(&desk, 120, "--shards 2").exits(0);
    build(&desk, 60, "--shards 2").exits(0);
    build(&desk, 60, "").exits(0);
    build(&desk, 60, "--shards 4").fails_with("from 240 to 60");
    std::fs::remove_file(desk.path("d.0-of-4.cgd")).unwrap();
    desk.write("d.1-of-4.cgd", "damaged");
    build(&desk, 60, "--shards 4").fails_with("d.2-of-4.cgd");
}

#[test]
fn a_sound_header_counts_and_any_other_file_is_replaced() {
    let desk = Desk::new();
    build(&desk, 200, "").exits(0);
    let good = desk.read("d.cgd");
    desk.write("d.cgd", &good[..good.len() - 1]);
    build(&desk, 1, "").fails_with("from 200 to 1");
    for old in [&good[..50], b"", b"no dictionary"] {
        desk.write("d.cgd", old);
        build(&desk, 1, "").exits(0);
        assert_eq!(info(&desk, "d.cgd").entries(), 1);
    }
}

#[test]
fn an_expired_dictionary_replaces_no_good_one() {
    let desk = Desk::new();
    build(&desk, 1, "--expires 2020-01-01").exits(0);
    build(&desk, 1, "--expires 2021-01-01").exits(0);
    build(&desk, 1, "").exits(0);
    // An empty list would fail too, but only once it has been read.
    build(&desk, 0, "--expires 2021-01-01").fails_with("expired at 2021").fails_with("--expires");
}

#[test]
fn nor_does_one_that_expires_while_it_is_built() {
    let desk = Desk::new();
    builder(1).write(desk.path("d"), &key()).unwrap();
    let (before, expiry) = (desk.read("d"), UnixTime(UnixTime::now().0 + 1));
    let slow = builder(1).guards(Guards::new()).expires_at(expiry).on_progress(move |_| {
        while UnixTime::now() < expiry {
            std::thread::sleep(Duration::from_millis(10));
        }
    });
    assert!(matches!(slow.write(desk.path("d"), &key()), Err(BuildError::Expired { .. })));
    assert_eq!(desk.read("d"), before);
}

#[test]
fn a_secret_list_is_not_published_by_a_forgotten_flag() {
    let desk = Desk::new();
    build(&desk, 1, "--secret apps.keys").exits(0);
    for flags in ["", "--shards 2", "--max-shrink 100"] {
        build(&desk, 0, flags).fails_with("d.cgd is secret").fails_with("--allow-public");
    }
    assert!(info(&desk, "d.cgd").is_secret() && files(&desk) == ["d.cgd"]);
    build(&desk, 1, "--secret apps.keys").exits(0);
    build(&desk, 1, "--allow-public").exits(0);
    assert!(!info(&desk, "d.cgd").is_secret());
}

#[test]
fn a_build_is_judged_against_one_that_finished_while_it_ran() {
    let desk = Desk::new();
    let path = desk.path("d");
    let overtaken = |entries| {
        let path = path.clone();
        let other = move |_| _ = builder(500).version(1 << 52).write(&path, &key()).unwrap();
        builder(entries).guards(Guards::new()).on_progress(other)
    };
    let refused = overtaken(10).write(&path, &key());
    assert!(matches!(refused, Err(BuildError::Shrinks { before: 500, after: 10, .. })));
    std::fs::remove_file(&path).unwrap();
    assert!(overtaken(400).write(&path, &key()).unwrap().info.version() > 1 << 52);
}

#[test]
fn the_library_has_guards_only_if_asked() {
    let desk = Desk::new();
    builder(500).secret(desk.path("keys")).write(desk.path("d"), &key()).unwrap();
    builder(1).expires_at(UnixTime(1)).write(desk.path("d"), &key()).unwrap();
    assert_eq!(info(&desk, "d").expires_at(), Some(UnixTime(1)));
}
