//! `gust-ml convert`: the whole way from a source model to a `.tflite` file.

use crate::source::{Source, has_extension};
use crate::{progress, samples};
use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use gust_ml_graph::Model;
use gust_ml_litert::quantize::{self, Sample, Statistics};
use gust_ml_litert::{Doubles, Program};
use std::io::BufWriter;
use std::path::{Path, PathBuf};

/// How many of the layers that lose most are reported.
const WORST_LAYERS: usize = 5;

#[derive(Args)]
pub struct Convert {
    #[command(flatten)]
    source: Source,
    /// The file to write
    #[arg(short, long, value_name = "FILE.tflite")]
    output: PathBuf,
    /// Store weights, or compute, in fewer bits
    #[arg(long, value_name = "MODE")]
    quantize: Option<Mode>,
    /// Sample inputs: an array for each input, with the samples along the first axis
    #[arg(long, value_name = "DATA.npz", requires = "quantize")]
    calibration: Option<PathBuf>,
    /// Compute in f32 where LiteRT has no kernel for f64; inputs and outputs keep their types
    #[arg(long)]
    f64_as_f32: bool,
    /// Let only the first N rewrites fire and print each, to find a faulty one
    #[arg(long, value_name = "N")]
    fuel: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mode {
    /// Weights as 16-bit floats
    Float16,
    /// Weights as 8-bit integers
    Dynamic,
    /// Weights and activations as 8-bit integers
    Int8,
}

/// Optimises every signature.
pub fn optimize(mut model: Model, limit: Option<u64>) -> Result<Model> {
    let mut fuel = limit.unwrap_or(u64::MAX);
    let mut trace = |place: &str, rule: &str| limit.into_iter().for_each(|_| eprintln!("{place}: {rule}"));
    for function in &mut model.functions {
        *function = gust_ml_opt::optimize(function, &mut fuel, &mut trace)?;
    }
    Ok(model)
}

impl Convert {
    pub fn run(&self) -> Result<()> {
        self.check_output()?;
        let model = optimize(self.source.import()?, self.fuel)?;
        let doubles = if self.f64_as_f32 { Doubles::Narrowed } else { Doubles::Refused };
        let mut program = gust_ml_litert::lower(&model, doubles)
            .with_context(|| self.source.model.display().to_string())?;
        if let Some(mode) = self.quantize {
            program = self.quantized(&model, &program, mode)?;
        }
        write(&program, &self.output).with_context(|| format!("cannot write {}", self.output.display()))
    }

    /// An existing file is replaced only if it is an earlier conversion, so no part of a model ever is.
    fn check_output(&self) -> Result<()> {
        let Ok(existing) = self.output.metadata() else { return Ok(()) };
        ensure!(existing.is_file(), "{} is not a regular file", self.output.display());
        let is_replaceable = existing.len() == 0 || has_extension(&self.output, "tflite");
        ensure!(
            is_replaceable,
            "{} exists and is not a .tflite file; refusing to replace it",
            self.output.display()
        );
        Ok(())
    }

    fn quantized(&self, model: &Model, float: &Program, mode: Mode) -> Result<Program> {
        let samples =
            self.calibration.as_ref().map_or(Ok(Vec::new()), |path| samples::calibration(path, model))?;
        let mut program = float.clone();
        match mode {
            Mode::Float16 => quantize::to_float16(&mut program),
            Mode::Dynamic => quantize::to_dynamic(&mut program),
            Mode::Int8 => {
                let mut statistics = Statistics::default();
                for sample in progress("calibrating", samples.len()).wrap_iter(samples.iter()) {
                    statistics.observe(float, sample).context("calibrating")?;
                }
                quantize::to_int8(&mut program, &statistics)?;
            }
        }
        if let Some(sample) = samples.first() {
            report_losses(float, &program, sample)?;
        }
        Ok(program)
    }
}

fn report_losses(float: &Program, quantized: &Program, sample: &Sample) -> Result<()> {
    let losses = quantize::losses(float, quantized, sample)?;
    eprintln!("Signal-to-noise ratios on the first sample. The layers that lose most:");
    // An operator whose input is already more noise than signal is not the cause.
    for loss in losses.iter().filter(|loss| loss.after < loss.before && loss.before > 0.0).take(WORST_LAYERS)
    {
        eprintln!("  {:5.1} dB -> {:5.1} dB  {} `{}`", loss.before, loss.after, loss.operator, loss.name);
    }
    losses
        .iter()
        .filter(|loss| loss.is_output)
        .for_each(|loss| eprintln!("Output `{}`: {:.1} dB", loss.name, loss.after));
    Ok(())
}

/// Writes beside the destination, and renames.
fn write(program: &Program, path: &Path) -> Result<()> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let file = builder.tempfile_in(path.parent().unwrap_or(path))?;
    let constants =
        program.subgraphs.iter().flat_map(|graph| &graph.tensors).filter_map(|tensor| tensor.data.as_ref());
    let bar = progress("writing", constants.map(|data| data.byte_size()).sum());
    gust_ml_litert::write(program, &mut BufWriter::new(file.as_file()), &|bytes| bar.inc(bytes))?;
    file.persist(path)?;
    Ok(())
}
