//! The `gridsight` binary.

fn main() -> std::process::ExitCode {
    gridsight_cli::main()
}
