//! Lets this crate's tests and examples find libtorch.

fn main() {
    if let Ok(folder) = std::env::var("DEP_GRIDSIGHT_TORCH_LIB") {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    }
}
