//! libtorch out of PyTorch's wheels.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::inspect::nvidia_wheels;
use super::{Flavour, VERSION};
use crate::{folders, process, python};

/// What `libtorch_cpu.so` links on Linux, though it never calls them without a GPU.
const RUNTIME: [&str; 2] = ["nvidia-cuda-cupti==13.0.85", "nvidia-cuda-runtime==13.0.96"];

/// What `libtorch_cuda.so` links, as PyTorch pins it, and then two wheels of headers.
const CUDA: [&str; 15] = [
    "nvidia-cublas==13.1.0.3",
    "nvidia-cuda-nvrtc==13.0.88",
    "nvidia-cudnn-cu13==9.19.0.56",
    "nvidia-cufft==12.0.0.61",
    "nvidia-cufile==1.15.1.6",
    "nvidia-curand==10.4.0.35",
    "nvidia-cusolver==12.0.4.66",
    "nvidia-cusparse==12.6.3.3",
    "nvidia-cusparselt-cu13==0.8.0",
    "nvidia-nccl-cu13==2.28.9",
    "nvidia-nvjitlink==13.0.88",
    "nvidia-nvshmem-cu13==3.4.5",
    "nvidia-nvtx==13.0.85",
    "nvidia-cuda-cccl==13.0.85",
    "nvidia-cuda-crt==13.0.88",
];

/// The Python whose wheels are asked for. Their Python code is never run, so this need not be the
/// one that is installed, for which there may be no wheel.
const WHEELS_PYTHON: &str = "--python-version=3.12";

/// Has pip fetch a libtorch of `flavour`, which ends up in `folder/torch`.
pub(super) fn download(flavour: Flavour, folder: &Path) -> Result<()> {
    ensure!(
        process::probe(python::python().args(["-m", "pip", "--version"])).is_some(),
        "getting libtorch needs Python 3 with pip (Debian: python3-pip). Install it, \
         name one in PYTHON, or set LIBTORCH to a libtorch {VERSION}"
    );
    let scratch = folder.join("scratch");
    let whole = scratch.join("site");
    fs::create_dir(&scratch)?;
    let (site, extra, size) = match flavour {
        Flavour::Cpu => (whole.as_path(), &[][..], "0.5 GB"),
        Flavour::Cuda => (folder, &CUDA[..], "2.5 GB"),
    };
    process::announce(format!("Getting libtorch {VERSION} through pip (about {size})"));
    let mut pip = pip_install(site, extra);
    // Unpacking in the draft spares /tmp, which is often small, and leaves nothing behind.
    pip.env("TMPDIR", &scratch).env("PIP_ROOT_USER_ACTION", "ignore");
    process::run(pip.stdout(std::io::stderr())).with_context(|| {
        format!("pip could not get PyTorch; LIBTORCH can name a libtorch {VERSION}")
    })?;
    if flavour == Flavour::Cpu {
        cut_for_cpu(&whole.join("torch"), &folder.join("torch"))?;
    }
    folders::remove(&scratch)
}

/// The command that unpacks PyTorch into `site`, and on Linux NVIDIA's `extra` wheels too.
fn pip_install(site: &Path, extra: &[&str]) -> Command {
    let mut pip = python::python();
    pip.args(["-m", "pip", "install", "--no-deps", "--no-compile", "--no-user", WHEELS_PYTHON]);
    pip.args(["--only-binary=:all:", "--target"]).arg(site).arg(format!("torch=={VERSION}"));
    if cfg!(target_os = "linux") {
        pip.args(RUNTIME).args(extra);
    }
    pip
}

/// Makes a libtorch without CUDA in `folder` from the `torch` folder of any wheel.
pub(super) fn cut_for_cpu(torch: &Path, folder: &Path) -> Result<()> {
    let lib = folder.join("lib");
    let has_cuda = torch.join("lib/libtorch_cuda.so").exists();
    let needless = ["cuda", "nvrtc", "nvshmem", "python", "shm", "global_deps"];
    folders::copy(&torch.join("include"), &folder.join("include"), &|_| true)?;
    folders::copy(&torch.join("lib"), &lib, &|name| {
        !(needless.iter().any(|word| name.contains(word)) || has_cuda && name == "libtorch.so")
    })?;
    gridsight_files::write(&folder.join("build-version"), format!("{VERSION}\n"))?;
    if has_cuda {
        let linked =
            |name: &str| name.starts_with("libcudart.so") || name.starts_with("libcupti.so");
        for wheel in nvidia_wheels(torch).iter().filter(|wheel| wheel.join("lib").is_dir()) {
            folders::copy(&wheel.join("lib"), &lib, &linked)?;
        }
        // torch-sys links libtorch.so, whose only job is to pull in the others, CUDA among them.
        let empty = ["-shared", "-x", "c", "/dev/null", "-o"];
        process::run(Command::new("cc").args(empty).arg(lib.join("libtorch.so")))
            .context("building gridsight needs a C and a C++ compiler")?;
    }
    Ok(())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use crate::libtorch::Libtorch;
    use crate::libtorch::inspect::tests::site_packages;

    #[test]
    fn pip_is_asked_for_a_wheel_that_exists_whichever_python_runs_it() {
        let pip = pip_install(Path::new("site"), &[]);
        // pip takes another version only together with the other three.
        for flag in ["--python-version=3.12", "--no-deps", "--only-binary=:all:", "--target"] {
            assert!(pip.get_args().any(|argument| argument == flag), "{flag}");
        }
    }

    #[test]
    fn the_cpu_cut_has_no_cuda_and_leaves_the_wheel_alone() {
        let folder = tempfile::tempdir().unwrap();
        let torch = site_packages(&folder.path().join("site"), 11);
        let cut = folder.path().join("cut");
        cut_for_cpu(&torch, &cut).unwrap();
        assert_eq!(Libtorch::inspect(&cut).unwrap().flavour, Flavour::Cpu);
        let names = ["libc10.so", "libcudart.so.13", "libtorch.so", "libtorch_cpu.so"];
        assert_eq!(
            folders::entries(&cut.join("lib")),
            names.map(|name| cut.join("lib").join(name))
        );
        assert!(fs::read(cut.join("lib/libtorch.so")).unwrap().starts_with(b"\x7fELF"));
        assert!(fs::read(torch.join("lib/libtorch.so")).unwrap().is_empty());
    }
}
