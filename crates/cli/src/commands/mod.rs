//! One module for each subcommand.

mod anchors;
mod bench;
mod bench_train;
mod check;
mod completions;
mod convert;
mod detect;
mod eval;
mod explain;
mod export;
mod generate;
mod info;
mod models;
mod score;
mod train;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Train(Box<train::Args>),
    Detect(Box<detect::Args>),
    Eval(Box<eval::Args>),
    Score(Box<score::Args>),
    Check(Box<check::Args>),
    Convert(Box<convert::Args>),
    Anchors(Box<anchors::Args>),
    Explain(Box<explain::Args>),
    Export(Box<export::Args>),
    Info(Box<info::Args>),
    Models(Box<models::Args>),
    Bench(Box<bench::Args>),
    BenchTrain(Box<bench_train::Args>),
    Generate(Box<generate::Args>),
    Completions(Box<completions::Args>),
}

impl Command {
    /// `grammar` describes the whole command line, for completions.
    pub(crate) fn run(self, grammar: fn() -> clap::Command) -> anyhow::Result<()> {
        match self {
            Self::Train(args) => train::run(*args),
            Self::Detect(args) => detect::run(*args),
            Self::Eval(args) => eval::run(*args),
            Self::Score(args) => score::run(*args),
            Self::Check(args) => check::run(*args),
            Self::Convert(args) => convert::run(*args),
            Self::Anchors(args) => anchors::run(*args),
            Self::Explain(args) => explain::run(*args),
            Self::Export(args) => export::run(*args),
            Self::Info(args) => info::run(*args),
            Self::Models(args) => models::run(*args),
            Self::Bench(args) => bench::run(*args),
            Self::BenchTrain(args) => bench_train::run(*args),
            Self::Generate(args) => generate::run(*args),
            Self::Completions(args) => completions::run(*args, grammar()),
        }
    }
}
