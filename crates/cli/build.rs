//! With the `torch` feature, records libtorch's folder in the program, which then needs no
//! environment variables.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if let Ok(folder) = std::env::var("DEP_GRIDSIGHT_LIB") {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    }
}
