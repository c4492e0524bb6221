//! Compiles the bridge against the libtorch that torch-sys found.

use std::path::{Path, PathBuf};
use std::{env, fs};

const SOURCES: [&str; 5] = ["autograd", "cuda", "globals", "group", "operators"];

/// Gloo's headers, which libtorch's include but PyTorch's wheels leave out.
const GLOO_HEADERS: [&str; 5] =
    ["algorithm.h", "common/error.h", "context.h", "rendezvous/store.h", "transport/device.h"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rustc-check-cfg=cfg(cuda)");
    println!("cargo::rerun-if-changed=bridge");
    println!("cargo::rerun-if-env-changed=GRIDSIGHT_RPATH");
    println!("cargo::rerun-if-env-changed=CUDA_HOME");
    let lib = PathBuf::from(env::var("DEP_TCH_LIBTORCH_LIB")?);
    let root = lib.parent().ok_or("libtorch's lib folder has no parent")?.canonicalize()?;
    println!("cargo::rerun-if-changed={}", lib.display());

    // Link arguments do not reach dependents, so they get the folder and set their own rpath.
    let rpath = env::var_os("GRIDSIGHT_RPATH").map_or_else(|| root.join("lib"), PathBuf::from);
    println!("cargo::metadata=lib={}", rpath.display());
    println!("cargo::rustc-link-arg=-Wl,-rpath,{}", rpath.display());

    let mut build = cc::Build::new();
    build.cpp(true).std("c++17").warnings(false).opt_level(0).debug(false);
    build.include(root.join("include")).include(root.join("include/torch/csrc/api/include"));
    build.include("bridge").include(gloo_stand_ins()?).define("USE_C10D_GLOO", None);
    let cuda = lib.join("libtorch_cuda.so").exists();
    if cuda {
        build.includes(cuda_headers(&root)?);
        build.define("GRIDSIGHT_CUDA", None).define("USE_C10D_NCCL", None);
    }
    build.files(SOURCES.map(|name| format!("bridge/{name}.cpp")));
    build.try_compile("gridsight_bridge")?;
    if cuda {
        println!("cargo::rustc-cfg=cuda");
        // The bridge calls into both, so the linker cannot drop them as unused.
        println!("cargo::rustc-link-lib=torch_cuda");
        println!("cargo::rustc-link-lib=c10_cuda");
    }
    Ok(())
}

fn gloo_stand_ins() -> Result<PathBuf, Box<dyn std::error::Error>> {
    let folder = PathBuf::from(env::var("OUT_DIR")?);
    for header in GLOO_HEADERS {
        let path = folder.join("gloo").join(header);
        fs::create_dir_all(path.parent().unwrap_or(&folder))?;
        fs::write(path, "#include \"gloo_names.h\"\n")?;
    }
    Ok(folder)
}

/// The folders with CUDA's and NCCL's headers: NVIDIA's wheels beside PyTorch's, or a toolkit.
fn cuda_headers(root: &Path) -> Result<Vec<PathBuf>, String> {
    let wheels = fs::read_dir(root.with_file_name("nvidia")).into_iter().flatten().flatten();
    let toolkit = env::var_os("CUDA_HOME").map_or_else(|| "/usr/local/cuda".into(), PathBuf::from);
    let folders: Vec<_> = (wheels.map(|wheel| wheel.path()).chain([toolkit, "/usr".into()]))
        .map(|package| package.join("include"))
        .collect();
    for header in ["cuda_runtime.h", "crt/host_defines.h", "nccl.h"] {
        if !folders.iter().any(|folder| folder.join(header).exists()) {
            return Err(format!(
                "this libtorch has CUDA, but {header} is neither beside it nor under CUDA_HOME; \
                 `pip install nvidia-cuda-crt` adds the headers that PyTorch's wheels lack"
            ));
        }
    }
    // The compiler searches /usr/include by itself, and naming it breaks the standard library's order.
    Ok(folders.into_iter().filter(|folder| folder != Path::new("/usr/include")).collect())
}
