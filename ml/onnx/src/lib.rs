//! Imports ONNX models. It only translates: the builder checks operands and infers shapes.

mod call;
mod ops;
mod proto;
mod scope;
mod sequence;
mod tensor;

use anyhow::{Context, Result, ensure};
use gust_ml_graph::{Builder, Dim, ImportOptions, Model, Unsupported, map_file};
use prost::Message;
use scope::{Importer, Scope};
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::Path;

/// The versions of the default operator set whose changes the importer knows.
pub const OPSETS: RangeInclusive<i64> = 7..=29;

/// The ops that can be imported, sorted.
pub fn supported_ops() -> Vec<&'static str> {
    let mut names: Vec<_> = ops::names().collect();
    names.sort_unstable();
    names
}

/// Imports a model as one signature, `serving_default`.
pub fn import(path: &Path, options: &ImportOptions) -> Result<Model> {
    let model = proto::Model::decode(map_file(path)?)
        .context("the file is truncated, corrupt or not an ONNX model")?;
    let graph = model.graph.as_ref().context("the file holds no ONNX graph")?;
    let opset = model
        .opsets
        .iter()
        .find(|opset| scope::is_standard(&opset.domain))
        .context("the file is truncated, or names no operator set")?
        .version;
    ensure!(
        OPSETS.contains(&opset),
        "opset {opset} is not supported, only {} to {}",
        OPSETS.start(),
        OPSETS.end()
    );
    let b = Builder::default();
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let importer = Importer {
        b: &b,
        model: &model,
        opset,
        weights: tensor::Weights::new(folder),
        sequences: Default::default(),
    };
    if !options.allow_custom_ops {
        let mut unsupported = Unsupported::default();
        importer.find_unsupported(&graph.nodes, &mut unsupported);
        model
            .functions
            .iter()
            .for_each(|function| importer.find_unsupported(&function.nodes, &mut unsupported));
        unsupported.check("If the application supplies them, pass --allow-custom-ops.")?;
    }
    let mut scope = Scope::new(&importer);
    let mut symbols = HashMap::new();
    let mut inputs = Vec::new();
    for input in
        graph.inputs.iter().filter(|input| !graph.initializers.iter().any(|tensor| tensor.name == input.name))
    {
        let (dtype, shape) = declared_type(input, &mut symbols)?;
        let (param, value) = options.input(&b, &input.name, dtype, shape)?;
        scope.define(&input.name, value);
        inputs.push((input.name.clone(), param));
    }
    let results = scope.graph(graph)?;
    sequence::only_tensors(&b, &results).context("in the model's outputs")?;
    let outputs = graph.outputs.iter().map(|output| output.name.clone()).zip(results).collect();
    Ok(Model { functions: vec![b.finish("serving_default", inputs, outputs)], ..Model::default() })
}

/// Axes that share a name in `symbols` have one size.
fn declared_type(
    info: &proto::ValueInfo,
    symbols: &mut HashMap<String, Dim>,
) -> Result<(gust_ml_graph::DType, Option<Vec<Dim>>)> {
    let ty = info
        .ty
        .as_ref()
        .and_then(|ty| ty.tensor.as_ref())
        .with_context(|| format!("`{}` is not a tensor", info.name))?;
    let size = |dim: &proto::Dimension| match dim.size {
        Some(size @ 0..) => Dim::Known(size),
        _ if matches!(&*dim.symbol, "" | "?" | "None") => Dim::fresh(),
        _ => *symbols.entry(dim.symbol.clone()).or_insert_with(Dim::fresh),
    };
    let dtype = tensor::dtype(ty.dtype.into()).with_context(|| format!("in `{}`", info.name))?;
    Ok((dtype, ty.shape.as_ref().map(|shape| shape.dims.iter().map(size).collect())))
}
