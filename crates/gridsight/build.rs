//! With the `torch` feature, passes libtorch's folder on, so that programs can find it at run time.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if let Ok(folder) = std::env::var("DEP_GRIDSIGHT_TORCH_LIB") {
        // A link argument reaches only this package's tests and examples. Dependents read
        // DEP_GRIDSIGHT_LIB and set their own.
        println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
        println!("cargo::metadata=lib={folder}");
    }
}
