//! The long runs of `gust-ml`. Their scripts are in `ml/cli/judge`, and their models stay in `target/ml`.

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use std::path::Path;
use std::process::Command;

#[derive(Args)]
pub struct Options {
    /// What to run.
    suite: Suite,
    /// Passed to the suite's script: names of models, or a number of graphs.
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Suite {
    /// Every model of the zoo against its framework; `models`, `forms` and `published` name its parts.
    Zoo,
    /// ONNX's own node tests; `-v` lists the refusals.
    Nodes,
    /// Seeded random graphs, against ONNX Runtime.
    RandomOnnx,
    /// Seeded ONNX programs with computed shapes, branches and loops, against ONNX Runtime.
    RandomPrograms,
    /// Seeded random graphs, against TensorFlow.
    RandomTensorflow,
    /// Time, memory and op counts beside other converters.
    Peers,
    /// The error of int8 models beside that of TensorFlow's.
    Int8,
    /// A model of more than 2 GB.
    Large,
}

pub fn run(options: &Options) -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let built = Command::new(env!("CARGO"))
        .args(["build", "--release", "--bin", "gust-ml"])
        .current_dir(&root)
        .status()?;
    ensure!(built.success(), "gust-ml does not build");
    let (requirements, script) = match options.suite {
        Suite::Zoo => ("requirements-zoo.txt", "zoo.py"),
        Suite::Nodes => ("requirements.txt", "onnx_nodes.py"),
        Suite::RandomOnnx => ("requirements.txt", "random_onnx.py"),
        Suite::RandomPrograms => ("requirements.txt", "random_programs.py"),
        Suite::RandomTensorflow => ("requirements.txt", "random_tensorflow.py"),
        Suite::Int8 => ("requirements.txt", "int8.py"),
        Suite::Large => ("requirements.txt", "large.py"),
        Suite::Peers => ("requirements-zoo.txt", "peers.py"),
    };
    let mut judge = Command::new(root.join("ml/cli/judge/run"));
    judge.arg(root.join("target/ml")).args([requirements, script]).args(&options.arguments);
    ensure!(judge.env("GUST_ML", root.join("target/release/gust-ml")).status()?.success(), "{script} failed");
    Ok(())
}
