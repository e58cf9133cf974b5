//! Opens a model in any format, with the options that every command shares.

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use gust_ml_graph::{ImportOptions, Model, map_file};
use gust_ml_litert::Program;
use std::path::{Path, PathBuf};

#[derive(Args)]
pub struct Source {
    /// A SavedModel folder, a frozen GraphDef (.pb) or an ONNX file (.onnx)
    pub model: PathBuf,
    /// Set an input's shape, as in image=1x224x224x3; `?` leaves an axis dynamic
    #[arg(long = "shape", value_name = "NAME=SIZES", value_parser = parse_shape)]
    shapes: Vec<(String, Vec<Option<i64>>)>,
    /// Take the model's NCHW inputs as NHWC
    #[arg(long)]
    nhwc_inputs: bool,
    /// Keep only this signature of a SavedModel (repeatable)
    #[arg(long = "signature", value_name = "NAME")]
    signatures: Vec<String>,
    /// Compute this tensor of a frozen GraphDef (repeatable) [default: those that nothing uses]
    #[arg(long = "output-tensor", value_name = "NAME")]
    outputs: Vec<String>,
    /// Write unknown ops as custom ops, for the application to supply
    #[arg(long)]
    allow_custom_ops: bool,
}

fn parse_shape(text: &str) -> Result<(String, Vec<Option<i64>>)> {
    let (name, sizes) = text.rsplit_once('=').context("expected NAME=SIZES, as in image=1x224x224x3")?;
    let size = |size: &str| match size {
        "?" | "-1" => Ok(None),
        _ => size
            .parse::<u32>()
            .map(|size| Some(size.into()))
            .with_context(|| format!("`{size}` is not a size")),
    };
    Ok((name.to_owned(), sizes.split_terminator('x').map(size).collect::<Result<_>>()?))
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

pub fn read_litert(path: &Path) -> Result<Program> {
    gust_ml_litert::read(&map_file(path)?).with_context(|| path.display().to_string())
}

impl Source {
    pub fn import(&self) -> Result<Model> {
        self.model.metadata().with_context(|| format!("cannot read {}", self.model.display()))?;
        let model = self.translate().with_context(|| self.model.display().to_string())?;
        let inputs: Vec<_> =
            model.functions.iter().flat_map(|function| &function.inputs).map(|input| &input.0).collect();
        for (name, _) in &self.shapes {
            ensure!(inputs.contains(&name), "--shape names `{name}`, but the inputs are {inputs:?}");
        }
        for warning in model.functions.iter().flat_map(|function| &function.warnings) {
            eprintln!("gust-ml: warning: {warning}");
        }
        Ok(model)
    }

    /// The folder, if the model is a SavedModel.
    pub fn saved_model(&self) -> Option<&Path> {
        if self.model.ends_with("saved_model.pb") {
            self.model.parent()
        } else {
            self.model.is_dir().then_some(&self.model)
        }
    }

    fn translate(&self) -> Result<Model> {
        let options = ImportOptions {
            shapes: self.shapes.iter().cloned().collect(),
            nhwc_inputs: self.nhwc_inputs,
            allow_custom_ops: self.allow_custom_ops,
            signatures: self.signatures.clone(),
            outputs: self.outputs.clone(),
        };
        let (path, folder) = (&self.model, self.saved_model());
        let is_graph_def = folder.is_none() && has_extension(path, "pb");
        ensure!(self.signatures.is_empty() || folder.is_some(), "--signature applies only to a SavedModel");
        ensure!(self.outputs.is_empty() || is_graph_def, "--output-tensor applies only to a frozen GraphDef");
        match folder {
            Some(folder) => gust_ml_tensorflow::import_saved_model(folder, &options),
            None if is_graph_def => gust_ml_tensorflow::import_graph_def(path, &options),
            None if has_extension(path, "onnx") => gust_ml_onnx::import(path, &options),
            None if has_extension(path, "keras") || has_extension(path, "h5") => {
                bail!("export a Keras model first, with model.export(FOLDER)")
            }
            None => bail!("expected a SavedModel folder, a .pb file or an .onnx file"),
        }
    }
}
