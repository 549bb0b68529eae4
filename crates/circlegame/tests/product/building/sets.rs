//! The files of a set of shards change together.

use std::fs;
use std::os::unix::fs::symlink;

use circlegame::session::check_shards;

use super::{build, files, info};
use crate::support::{Desk, builder, key};

const FILES: [&str; 3] = ["d.0-of-3.cgd", "d.1-of-3.cgd", "d.2-of-3.cgd"];

/// The version and the entries of the set, which must be whole.
#[track_caller]
fn set(desk: &Desk) -> (u64, u64) {
    let infos = FILES.map(|name| info(desk, name));
    check_shards(&infos).unwrap();
    (infos[0].version(), infos.iter().map(|info| info.entries()).sum())
}

fn are_plain(desk: &Desk) -> bool {
    files(desk) == FILES && FILES.iter().all(|name| !desk.path(name).is_symlink())
}

#[test]
fn of_builds_at_once_the_highest_version_stays_whole_in_plain_files() {
    let desk = Desk::new();
    for _ in 0..5 {
        let write = || builder(9).write_shards(3, desk.path("d.cgd"), &key()).unwrap().remove(0);
        let versions = std::thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(write)).map(|build| build.join().unwrap().info.version())
        });
        assert_eq!(Some(set(&desk).0), versions.into_iter().max());
        assert!(are_plain(&desk), "{:?}", files(&desk));
    }
}

#[test]
fn a_build_clears_up_after_one_that_was_killed() {
    let desk = Desk::new();
    build(&desk, 300, "--shards 3").exits(0);
    // As after the step that switches the set.
    fs::create_dir_all(desk.path(".d.cgd.3-shards/new")).unwrap();
    symlink("new", desk.path(".d.cgd.3-shards/current")).unwrap();
    for name in FILES {
        fs::rename(desk.path(name), desk.path(".d.cgd.3-shards/new").join(name)).unwrap();
        symlink(format!(".d.cgd.3-shards/current/{name}"), desk.path(name)).unwrap();
    }
    desk.write(".circlegame-d.cgd.lock", "");
    build(&desk, 10, "--shards 3").fails_with("from 300 to 10");
    build(&desk, 301, "--shards 3").exits(0);
    assert!(set(&desk).1 == 301 && are_plain(&desk));

    desk.write(".circlegame-d.cgd.draft", "half a dictionary");
    build(&desk, 301, "").exits(0);
    assert_eq!(files(&desk), [&FILES[..], &["d.cgd"]].concat());
}

#[test]
fn a_build_that_fails_at_its_last_step_leaves_the_old_set() {
    let desk = Desk::new();
    build(&desk, 5, "--shards 3").exits(0);
    let keyless = builder(6).secret(desk.path("apps.key"));
    assert!(keyless.write_shards(3, desk.path("d.cgd"), &key()).is_err());
    assert!(set(&desk).1 == 5 && are_plain(&desk));
}

#[test]
fn links_of_the_users_own_are_followed() {
    for folders in [["x", "x", "x"], ["x", "y", "y"]] {
        let desk = Desk::new();
        for (folder, name) in folders.iter().zip(FILES) {
            fs::create_dir_all(desk.path(folder)).unwrap();
            desk.write(&format!("{folder}/{name}"), "");
            symlink(format!("{folder}/{name}"), desk.path(name)).unwrap();
        }
        build(&desk, 5, "--shards 3").exits(0);
        assert!(set(&desk).1 == 5 && FILES.iter().all(|name| desk.path(name).is_symlink()));
        let kept = folders.iter().filter(|folder| **folder == "x").count();
        assert_eq!(desk.path("x").read_dir().unwrap().count(), kept);
    }
}
