//! The pure-Rust program beside a stand-in for its companion.
#![cfg(all(unix, not(feature = "torch")))]

use std::fs;
use std::process::Command;

#[test]
fn only_work_that_needs_libtorch_is_handed_over_with_its_arguments() {
    // A hard link, since a file that was just written may not yet be run. It must be on one disk.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = folder.path().join("gridsight");
    fs::hard_link(env!("CARGO_BIN_EXE_gridsight"), &program).unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/references/companion.sh");
    std::os::unix::fs::symlink(script, folder.path().join("gridsight-torch")).unwrap();

    for (line, is_handed_over) in [
        ("train data --epochs 3", true),
        ("bench-train nano", true),
        ("detect model a.jpg --backend torch", true),
        ("eval model data --device cuda:1", true),
        ("detect model a.jpg --device cpu", false),
        ("detect model a.jpg --backend native", false),
        ("check data", false),
    ] {
        let mut command = Command::new(&program);
        let output = command.current_dir(folder.path()).args(line.split(' ')).output().unwrap();
        let expected =
            if is_handed_over { (Some(42), format!("{line}\n")) } else { (Some(1), String::new()) };
        assert_eq!(
            (output.status.code(), String::from_utf8(output.stdout).unwrap()),
            expected,
            "{line}"
        );
    }
}
