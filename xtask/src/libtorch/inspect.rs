//! Telling whether a folder holds a libtorch that gridsight can be built on.

use std::env::consts::DLL_EXTENSION;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Flavour;
use crate::folders;
use crate::workspace::path_from_env;

/// The one release that the locked version of tch is built for.
pub(crate) const VERSION: &str = "2.11.0";

/// A libtorch that has passed inspection.
#[derive(Debug)]
pub(crate) struct Libtorch {
    /// Holds `include` and `lib`.
    pub(crate) folder: PathBuf,
    pub(crate) flavour: Flavour,
}

impl Libtorch {
    /// Fails with what is wrong with the libtorch in `folder`.
    pub(super) fn inspect(folder: &Path) -> Result<Self> {
        check_build(folder)?;
        let has_cuda = folder.join("lib/libtorch_cuda.so").exists();
        if has_cuda {
            let toolkit = path_from_env("CUDA_HOME").unwrap_or("/usr/local/cuda".into());
            let places = [nvidia_wheels(folder), vec![toolkit, "/usr".into()]].concat();
            for header in ["cuda_runtime.h", "crt/host_defines.h", "nccl.h"] {
                ensure!(
                    places.iter().any(|place| place.join("include").join(header).exists()),
                    "it has CUDA, but {header} is neither in NVIDIA's wheels beside it nor under \
                     CUDA_HOME; `pip install nvidia-cuda-crt nvidia-cuda-cccl` adds the headers \
                     that PyTorch's wheels lack"
                );
            }
        }
        let flavour = if has_cuda { Flavour::Cuda } else { Flavour::Cpu };
        Ok(Self { folder: folder.into(), flavour })
    }

    /// Copies what a built program needs into `folder`, and returns the copy of `lib`.
    pub(crate) fn copy_libraries(&self, folder: &Path) -> Result<PathBuf> {
        let shared = |name: &str| name.contains(&format!(".{DLL_EXTENSION}"));
        folders::make_once(folder, |draft| {
            // pip's layout, in which libtorch finds NVIDIA's libraries by itself.
            folders::copy(&self.folder.join("lib"), &draft.join("torch/lib"), &shared)?;
            for wheel in nvidia_wheels(&self.folder).iter().filter(|it| it.join("lib").is_dir()) {
                let copy = draft.join("nvidia").join(wheel.file_name().unwrap_or_default());
                folders::copy(&wheel.join("lib"), &copy.join("lib"), &shared)?;
            }
            Ok(())
        })?;
        Ok(folder.join("torch/lib"))
    }
}

/// The folders of NVIDIA's wheels, where pip puts them beside `torch`.
pub(super) fn nvidia_wheels(torch: &Path) -> Vec<PathBuf> {
    let listed = torch.canonicalize().map(|real| folders::entries(&real.with_file_name("nvidia")));
    listed.unwrap_or_default()
}

/// Checks the version, headers and libraries, but not what CUDA needs.
pub(super) fn check_build(folder: &Path) -> Result<()> {
    ensure!(folder.is_dir(), "there is no such folder");
    ensure!(
        folder.join("include/torch/csrc/api/include/torch/torch.h").exists(),
        "it lacks libtorch's headers; the folder should hold include/ and lib/"
    );
    let version = version_in(folder).context("its headers state no version")?;
    ensure!(version == VERSION, "it is version {version}, and gridsight needs {VERSION}");
    for library in ["torch", "torch_cpu", "c10"] {
        let name = format!("lib/lib{library}.{DLL_EXTENSION}");
        ensure!(folder.join(&name).exists(), "it lacks {name}");
    }
    Ok(())
}

/// The headers are asked because wheels have no `build-version` file.
fn version_in(folder: &Path) -> Option<String> {
    let headers = ["headeronly/version.h", "csrc/api/include/torch/version.h"];
    headers.into_iter().find_map(|header| {
        let text = fs::read_to_string(folder.join("include/torch").join(header)).ok()?;
        let part = |name| {
            let define = format!("#define TORCH_VERSION_{name} ");
            text.lines().find_map(|line| Some(line.strip_prefix(&define)?.trim()))
        };
        Some([part("MAJOR")?, part("MINOR")?, part("PATCH")?].join("."))
    })
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Lays out empty files as pip lays out PyTorch 2.`minor` for CUDA, and returns `torch`.
    pub(in crate::libtorch) fn site_packages(site: &Path, minor: u32) -> PathBuf {
        let libraries = ["torch", "torch_cpu", "c10", "torch_cuda", "c10_cuda", "torch_python"];
        let libraries = libraries.map(|name| format!("torch/lib/lib{name}.{DLL_EXTENSION}"));
        let others = [
            "torch/include/torch/csrc/api/include/torch/torch.h",
            "nvidia/cu13/include/cuda_runtime.h",
            "nvidia/cu13/include/crt/host_defines.h",
            "nvidia/cu13/lib/libcublas.so.13",
            "nvidia/cu13/lib/libcudart.so.13",
            "nvidia/cu13/lib/libcudart_static.a",
            "nvidia/nccl/include/nccl.h",
        ];
        for name in libraries.iter().map(String::as_str).chain(others) {
            gridsight_files::write(&site.join(name), "").unwrap();
        }
        let defines = [("MAJOR", 2), ("MINOR", minor), ("PATCH", 0)]
            .map(|(part, number)| format!("#define TORCH_VERSION_{part} {number}\n"));
        let header = site.join("torch/include/torch/headeronly/version.h");
        gridsight_files::write(&header, defines.concat()).unwrap();
        site.join("torch")
    }

    #[test]
    fn an_unfit_libtorch_is_told_what_is_wrong() {
        let site = tempfile::tempdir().unwrap();
        let problem = |folder: &Path| Libtorch::inspect(folder).unwrap_err().to_string();
        let torch = site_packages(site.path(), 9);
        assert_eq!(problem(&torch), "it is version 2.9.0, and gridsight needs 2.11.0");
        assert!(problem(&torch.join("lib")).contains("include/ and lib/"));
        assert!(problem(&torch.join("nowhere")).contains("no such folder"));
        site_packages(site.path(), 11);
        fs::remove_file(torch.join(format!("lib/libc10.{DLL_EXTENSION}"))).unwrap();
        assert!(problem(&torch).contains("lacks lib/libc10"));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn copied_libraries_keep_nvidias_beside_them() {
        let folder = tempfile::tempdir().unwrap();
        let site = folder.path().join("site");
        let link = folder.path().join("link");
        std::os::unix::fs::symlink(site_packages(&site, 11), &link).unwrap();
        let found = Libtorch::inspect(&link).unwrap();
        assert_eq!(found.flavour, Flavour::Cuda);
        let lib = found.copy_libraries(&folder.path().join("lasting")).unwrap();
        fs::remove_dir_all(site).unwrap();
        assert!(lib.join("libtorch_cuda.so").exists());
        assert_eq!(folders::entries(&lib.join("../../nvidia/cu13/lib")).len(), 2);
    }
}
