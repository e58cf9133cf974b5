//! The `gust-ml` command.

mod convert;
mod inspect;
mod samples;
mod source;
mod verify;

use anyhow::Result;
use clap::{Parser, Subcommand};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

/// Compiles TensorFlow and ONNX models to LiteRT.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Convert a model to a .tflite file
    Convert(convert::Convert),
    /// Print a model's signatures, op counts and sizes, or its graph
    Inspect(inspect::Inspect),
    /// Evaluate a model and its conversion, and name the first tensor that differs
    Verify(verify::Verify),
    /// List the ops that can be imported, as Markdown
    Ops,
}

fn main() -> ExitCode {
    let mut out = std::io::stdout().lock();
    let result = match Arguments::parse().command {
        Command::Convert(convert) => convert.run(),
        Command::Inspect(inspect) => inspect.run(&mut out),
        Command::Verify(verify) => verify.run(&mut out),
        Command::Ops => list_ops(&mut out),
    };
    match result {
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_none_or(|error| error.kind() != ErrorKind::BrokenPipe) =>
        {
            eprintln!("gust-ml: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn list_ops(out: &mut dyn Write) -> Result<()> {
    writeln!(
        out,
        "# Ops that gust-ml imports\n\nThis page is the output of `gust-ml ops`. [ml.md](ml.md#limits) lists the forms that are refused."
    )?;
    let onnx = format!("ONNX, opsets {} to {}", gust_ml_onnx::OPSETS.start(), gust_ml_onnx::OPSETS.end());
    for (title, ops) in
        [("TensorFlow", gust_ml_tensorflow::supported_ops()), (&onnx, gust_ml_onnx::supported_ops())]
    {
        writeln!(out, "\n## {title}\n\n| | {} ops |\n|---|---|", ops.len())?;
        for group in ops.chunk_by(|a, b| a[..1] == b[..1]) {
            writeln!(out, "| {} | `{}` |", &group[0][..1], group.join("`, `"))?;
        }
    }
    Ok(())
}

/// A bar on a terminal's standard error, which disappears when it is dropped.
fn progress(activity: &'static str, length: usize) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg} {wide_bar} {percent}% {eta}").expect("the template is valid");
    ProgressBar::new(length as u64)
        .with_style(style)
        .with_message(activity)
        .with_finish(ProgressFinish::AndClear)
}
