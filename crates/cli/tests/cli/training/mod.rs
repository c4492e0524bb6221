//! `gridsight train`.

#[cfg(feature = "torch")]
mod fine_tuning;
#[cfg(feature = "torch")]
mod learning;
#[cfg(feature = "torch")]
mod mistakes;
#[cfg(feature = "torch")]
mod pretrained;
#[cfg(feature = "torch")]
mod ranks;
#[cfg(feature = "torch")]
mod released;
#[cfg(feature = "torch")]
mod runs;
#[cfg(feature = "torch")]
mod splits;
#[cfg(feature = "torch")]
mod workshop;

#[cfg(not(feature = "torch"))]
#[test]
fn a_build_without_libtorch_says_how_to_get_one_that_trains() {
    let output =
        assert_cmd::cargo::cargo_bin_cmd!("gridsight").args(["train", "."]).assert().code(1);
    assert!(String::from_utf8_lossy(&output.get_output().stderr).contains("cargo xtask install"));
}
