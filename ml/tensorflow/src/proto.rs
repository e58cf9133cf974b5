//! The parts of TensorFlow's messages that the importer reads. Function bodies and attribute values stay
//! encoded until they are needed, since most of a SavedModel serves training.

use bytes::Bytes;
use prost::Message;

#[derive(Clone, Message)]
pub struct SavedModel {
    #[prost(message, repeated, tag = "2")]
    pub meta_graphs: Vec<MetaGraph>,
}

#[derive(Clone, Message)]
pub struct MetaGraph {
    #[prost(message, optional, tag = "1")]
    pub info: Option<MetaInfo>,
    #[prost(message, optional, tag = "2")]
    pub graph: Option<Graph>,
    #[prost(message, optional, tag = "3")]
    pub saver: Option<Saver>,
    #[prost(message, repeated, tag = "5")]
    pub signatures: Vec<SignatureEntry>,
}

#[derive(Clone, Message)]
pub struct MetaInfo {
    #[prost(string, repeated, tag = "4")]
    pub tags: Vec<String>,
}

#[derive(Clone, Message)]
pub struct Saver {
    #[prost(string, tag = "3")]
    pub restore_op: String,
}

#[derive(Clone, Message)]
pub struct SignatureEntry {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub signature: Option<Signature>,
}

#[derive(Clone, Message)]
pub struct Signature {
    #[prost(message, repeated, tag = "1")]
    pub inputs: Vec<TensorEntry>,
    #[prost(message, repeated, tag = "2")]
    pub outputs: Vec<TensorEntry>,
}

#[derive(Clone, Message)]
pub struct TensorEntry {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(message, optional, tag = "2")]
    pub info: Option<TensorInfo>,
}

#[derive(Clone, Message)]
pub struct TensorInfo {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(int32, tag = "2")]
    pub dtype: i32,
    #[prost(message, optional, tag = "3")]
    pub shape: Option<Shape>,
}

#[derive(Clone, Message)]
pub struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Node>,
    #[prost(message, optional, tag = "2")]
    pub library: Option<Library>,
}

#[derive(Clone, Message)]
pub struct Library {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub functions: Vec<Bytes>,
}

#[derive(Clone, Message)]
pub struct FunctionHead {
    #[prost(message, optional, tag = "1")]
    pub signature: Option<FunctionSignature>,
}

#[derive(Clone, Message)]
pub struct Function {
    #[prost(message, optional, tag = "1")]
    pub signature: Option<FunctionSignature>,
    #[prost(message, repeated, tag = "3")]
    pub nodes: Vec<Node>,
    #[prost(message, repeated, tag = "4")]
    pub results: Vec<Binding>,
    #[prost(message, repeated, tag = "6")]
    pub effects: Vec<Binding>,
}

#[derive(Clone, Message)]
pub struct FunctionSignature {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, repeated, tag = "2")]
    pub inputs: Vec<Named>,
    #[prost(message, repeated, tag = "3")]
    pub outputs: Vec<Named>,
}

#[derive(Clone, Message)]
pub struct Named {
    #[prost(string, tag = "1")]
    pub name: String,
}

#[derive(Clone, Message)]
pub struct Binding {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Node {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub op: String,
    #[prost(string, repeated, tag = "3")]
    pub inputs: Vec<String>,
    #[prost(message, repeated, tag = "5")]
    pub attributes: Vec<AttributeEntry>,
}

#[derive(Clone, PartialEq, Message)]
pub struct AttributeEntry {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub value: Bytes,
}

#[derive(Clone, Message)]
pub struct Attribute {
    #[prost(message, optional, tag = "1")]
    pub list: Option<List>,
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub text: Option<Bytes>,
    #[prost(int64, optional, tag = "3")]
    pub int: Option<i64>,
    #[prost(float, optional, tag = "4")]
    pub float: Option<f32>,
    #[prost(bool, optional, tag = "5")]
    pub flag: Option<bool>,
    #[prost(int32, optional, tag = "6")]
    pub dtype: Option<i32>,
    #[prost(message, optional, tag = "7")]
    pub shape: Option<Shape>,
    #[prost(message, optional, tag = "8")]
    pub tensor: Option<Tensor>,
    #[prost(message, optional, tag = "10")]
    pub function: Option<Named>,
}

#[derive(Clone, Message)]
pub struct List {
    #[prost(int64, repeated, tag = "3")]
    pub ints: Vec<i64>,
    #[prost(float, repeated, tag = "4")]
    pub floats: Vec<f32>,
    #[prost(int32, repeated, tag = "6")]
    pub dtypes: Vec<i32>,
    #[prost(message, repeated, tag = "7")]
    pub shapes: Vec<Shape>,
    #[prost(message, repeated, tag = "9")]
    pub functions: Vec<Named>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Shape {
    #[prost(message, repeated, tag = "2")]
    pub dims: Vec<Dimension>,
    #[prost(bool, tag = "3")]
    pub unknown_rank: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct Dimension {
    #[prost(int64, tag = "1")]
    pub size: i64,
}

#[derive(Clone, Message)]
pub struct Tensor {
    #[prost(int32, tag = "1")]
    pub dtype: i32,
    #[prost(message, optional, tag = "2")]
    pub shape: Option<Shape>,
    #[prost(bytes = "bytes", tag = "4")]
    pub content: Bytes,
    #[prost(float, repeated, tag = "5")]
    pub floats: Vec<f32>,
    #[prost(double, repeated, tag = "6")]
    pub doubles: Vec<f64>,
    #[prost(int32, repeated, tag = "7")]
    pub int32s: Vec<i32>,
    #[prost(bytes = "bytes", repeated, tag = "8")]
    pub strings: Vec<Bytes>,
    #[prost(float, repeated, tag = "9")]
    pub complex64s: Vec<f32>,
    #[prost(int64, repeated, tag = "10")]
    pub int64s: Vec<i64>,
    #[prost(bool, repeated, tag = "11")]
    pub bools: Vec<bool>,
    #[prost(double, repeated, tag = "12")]
    pub complex128s: Vec<f64>,
    #[prost(int32, repeated, tag = "13")]
    pub halves: Vec<i32>,
    #[prost(uint32, repeated, tag = "16")]
    pub uint32s: Vec<u32>,
    #[prost(uint64, repeated, tag = "17")]
    pub uint64s: Vec<u64>,
}

#[derive(Clone, Message)]
pub struct BundleHeader {
    #[prost(int32, tag = "1")]
    pub shards: i32,
    #[prost(int32, tag = "2")]
    pub big_endian: i32,
}

#[derive(Clone, Message)]
pub struct BundleEntry {
    #[prost(int32, tag = "1")]
    pub dtype: i32,
    #[prost(message, optional, tag = "2")]
    pub shape: Option<Shape>,
    #[prost(int32, tag = "3")]
    pub shard: i32,
    #[prost(uint64, tag = "4")]
    pub offset: u64,
    #[prost(uint64, tag = "5")]
    pub size: u64,
    #[prost(fixed32, tag = "6")]
    pub checksum: u32,
    #[prost(bytes = "bytes", repeated, tag = "7")]
    pub slices: Vec<Bytes>,
}

impl Node {
    /// An attribute, unless it was stripped for having its default.
    pub fn attribute(&self, name: &str) -> Option<Attribute> {
        Attribute::decode(self.attributes.iter().find(|entry| entry.key == name)?.value.clone()).ok()
    }

    /// Checks that every attribute decodes, so that a damaged one is not taken for a default.
    pub fn validate(&self) -> Result<(), prost::DecodeError> {
        let mut public = self.attributes.iter().filter(|entry| !entry.key.starts_with(b"_"));
        public.try_for_each(|entry| Attribute::decode(entry.value.clone()).map(drop))
    }
}
