//! Writes a `.tflite` file without holding its weights in memory.
//!
//! The FlatBuffer is built first, with a placeholder in each buffer. The constants are then computed and
//! streamed after it one at a time, and the placeholders patched to point at them. Constants with equal
//! bytes share one copy.

use crate::builtin::{Width, type_code};
use crate::version::version;
use crate::{Builtin, Operator, Program, Signature, Subgraph, TensorInfo};
use anyhow::Result;
use bytes::Bytes;
use flatbuffers::{
    FlatBufferBuilder, Push, TableFinishedWIPOffset, UnionWIPOffset, WIPOffset,
    field_index_to_field_offset as slot,
};
use gust_ml_graph::{DType, Tensor};
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Seek, SeekFrom, Write};

const ALIGNMENT: u64 = 16;
const SCHEMA_VERSION: i32 = 3;

/// Past this many bytes of constants, buffers hold 64-bit file positions, as FlatBuffer offsets have 31 bits.
const MAX_INLINE: usize = 0x7000_0000;

type Table = WIPOffset<TableFinishedWIPOffset>;

/// The value of one slot of a table.
#[derive(Clone, Copy)]
enum Field {
    Absent,
    Byte(u8),
    Int(i32),
    Offset(WIPOffset<UnionWIPOffset>),
}

/// Writes the program, and returns the file's size. `progress` hears of each constant's bytes.
pub fn write(program: &Program, out: &mut (impl Write + Seek), progress: &dyn Fn(u64)) -> Result<u64> {
    let mut encoder = Encoder {
        builder: FlatBufferBuilder::new(),
        codes: Vec::new(),
        constants: Vec::new(),
        buffers: HashMap::new(),
    };
    let subgraphs: Vec<_> = program.subgraphs.iter().map(|subgraph| encoder.subgraph(subgraph)).collect();
    let inline = encoder.constants.iter().map(|constant| constant.byte_size()).sum::<usize>() <= MAX_INLINE;
    let (mut header, placeholders) = encoder.finish(program, &subgraphs, inline);
    let mut position = out.seek(SeekFrom::Start(header.len() as u64))?;
    let mut written: HashMap<u64, Vec<(&Tensor, u64)>> = HashMap::new();
    for ((&constant, at), bytes) in
        encoder.constants.iter().zip(placeholders).zip(computed_ahead(&encoder.constants))
    {
        let similar = written.entry(fingerprint(&bytes)).or_default();
        let start = match similar.iter().find(|(other, _)| stored_bytes(other) == bytes) {
            Some(&(_, start)) => start,
            None => {
                let start = (position + 4).next_multiple_of(ALIGNMENT);
                out.write_all(&[0; ALIGNMENT as usize][..(start - 4 - position) as usize])?;
                out.write_all(&(bytes.len() as u32).to_le_bytes())?;
                out.write_all(&bytes)?;
                position = start + bytes.len() as u64;
                similar.push((constant, start));
                start
            }
        };
        if inline {
            header[at..at + 4].copy_from_slice(&((start - 4 - at as u64) as u32).to_le_bytes());
        } else {
            header[at..at + 16]
                .copy_from_slice([start, bytes.len() as u64].map(u64::to_le_bytes).as_flattened());
        }
        progress(bytes.len() as u64);
    }
    // Some kernels read a few bytes past the end of their weights.
    out.write_all(&[0; ALIGNMENT as usize])?;
    out.rewind()?;
    out.write_all(&header)?;
    out.flush()?;
    Ok(position + ALIGNMENT)
}

/// The constants' bytes in order, computed by a few threads that each stay one constant ahead.
fn computed_ahead(constants: &[&Tensor]) -> impl Iterator<Item = Bytes> + use<> {
    /// Each worker holds a weight in memory, and the file is written by one thread anyway.
    const WORKERS: usize = 2;
    let start = |worker: usize| {
        let share: Vec<Tensor> =
            constants.iter().skip(worker).step_by(WORKERS).map(|&constant| constant.clone()).collect();
        let (sender, receiver) = std::sync::mpsc::sync_channel(1);
        std::thread::spawn(move || share.iter().try_for_each(|constant| sender.send(stored_bytes(constant))));
        receiver
    };
    let receivers: [_; WORKERS] = std::array::from_fn(start);
    (0..constants.len())
        .map(move |index| receivers[index % WORKERS].recv().expect("computing a constant cannot fail"))
}

fn stored_bytes(constant: &Tensor) -> Bytes {
    let bytes = constant.bytes();
    if !matches!(constant.dtype, DType::I4 | DType::U4) {
        return bytes;
    }
    bytes.chunks(2).map(|pair| pair[0] & 15 | pair.get(1).unwrap_or(&0) << 4).collect()
}

/// A hash of the length and of a sample of the bytes.
fn fingerprint(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    bytes.len().hash(&mut hasher);
    bytes.chunks(64).step_by(bytes.len() / 4096 + 1).for_each(|chunk| hasher.write(chunk));
    hasher.finish()
}

struct Encoder<'a> {
    builder: FlatBufferBuilder<'static>,
    /// Each kind of operator, its custom name and its version.
    codes: Vec<(Builtin, &'a str, i32)>,
    constants: Vec<&'a Tensor>,
    buffers: HashMap<&'a Tensor, usize>,
}

impl<'a> Encoder<'a> {
    fn table(&mut self, fields: &[Field]) -> Table {
        let start = self.builder.start_table();
        for (index, &field) in (0..).zip(fields) {
            match field {
                Field::Absent => {}
                Field::Byte(value) => self.builder.push_slot_always(slot(index), value),
                Field::Int(value) => self.builder.push_slot_always(slot(index), value),
                Field::Offset(value) => self.builder.push_slot_always(slot(index), value),
            }
        }
        self.builder.end_table(start)
    }

    fn vector<T: Push + 'static>(&mut self, items: &[T]) -> Field {
        Field::Offset(self.builder.create_vector(items).as_union_value())
    }

    fn indices(&mut self, indices: &[usize]) -> Field {
        self.vector(&indices.iter().map(|&index| index as i32).collect::<Vec<_>>())
    }

    fn string(&mut self, text: &str) -> Field {
        Field::Offset(self.builder.create_string(text).as_union_value())
    }

    fn nested(&mut self, fields: &[Field]) -> Field {
        Field::Offset(self.table(fields).as_union_value())
    }

    fn subgraph(&mut self, subgraph: &'a Subgraph) -> Table {
        let tensors: Vec<_> = subgraph.tensors.iter().map(|tensor| self.tensor(tensor)).collect();
        let operators: Vec<_> =
            subgraph.operators.iter().map(|operator| self.operator(operator, subgraph)).collect();
        let fields = [
            self.vector(&tensors),
            self.indices(&subgraph.inputs),
            self.indices(&subgraph.outputs),
            self.vector(&operators),
            self.string(&subgraph.name),
        ];
        self.table(&fields)
    }

    fn tensor(&mut self, tensor: &'a TensorInfo) -> Table {
        use Field::{Absent, Byte, Int};
        let buffer = tensor.data.as_ref().filter(|data| data.byte_size() > 0).map_or(0, |data| {
            *self.buffers.entry(data).or_insert_with(|| {
                self.constants.push(data);
                self.constants.len()
            })
        });
        let quantization = tensor.quantization.as_ref().map_or(Absent, |q| {
            let fields = [
                Absent,
                Absent,
                self.vector(&q.scales),
                self.vector(&q.zero_points),
                Absent,
                Absent,
                Int(q.axis as i32),
            ];
            self.nested(&fields)
        });
        let signature = if tensor.shape.contains(&-1) { self.vector(&tensor.shape) } else { Absent };
        let shape = self.vector(&tensor.shape.iter().map(|size| size.abs()).collect::<Vec<_>>());
        let name = self.string(&tensor.name);
        self.table(&[
            shape,
            Byte(type_code(tensor.dtype)),
            Int(buffer as i32),
            name,
            quantization,
            Absent,
            Absent,
            signature,
            Byte(1),
        ])
    }

    fn operator(&mut self, operator: &'a Operator, subgraph: &Subgraph) -> Table {
        let is_custom = operator.builtin == Builtin::Custom;
        let code =
            (operator.builtin, if is_custom { &operator.name[..] } else { "" }, version(operator, subgraph));
        let index = self.codes.iter().position(|&other| other == code).unwrap_or_else(|| {
            self.codes.push(code);
            self.codes.len() - 1
        });
        let (tag, layout) = operator.builtin.options();
        let field = |&(name, width): &(&str, Width)| match (width, operator.option(name)) {
            (Width::Factor, 1) | (Width::Byte | Width::Int | Width::Float, 0) => Field::Absent,
            (Width::Byte, value) => Field::Byte(value as u8),
            (_, value) => Field::Int(value as i32),
        };
        let mut fields: Vec<_> = layout.iter().map(field).collect();
        if operator.builtin == Builtin::VarHandle {
            fields = vec![self.string(""), self.string(&operator.name)];
        }
        let options = if tag == 0 { Field::Absent } else { self.nested(&fields) };
        let custom = if is_custom { self.vector(&operator.custom_options) } else { Field::Absent };
        let (inputs, outputs) = (self.indices(&operator.inputs), self.indices(&operator.outputs));
        self.table(&[Field::Int(index as i32), inputs, outputs, Field::Byte(tag), options, custom])
    }

    fn signature(&mut self, signature: &Signature) -> Table {
        let [inputs, outputs] = [&signature.inputs, &signature.outputs].map(|names| {
            let entry = |(name, tensor): &(String, usize)| {
                let name = self.string(name);
                self.table(&[name, Field::Int(*tensor as i32)])
            };
            let entries: Vec<_> = names.iter().map(entry).collect();
            self.vector(&entries)
        });
        let name = self.string(&signature.name);
        self.table(&[inputs, outputs, name, Field::Absent, Field::Int(signature.subgraph as i32)])
    }

    /// A buffer to be patched, and its placeholder's distance from the end of the FlatBuffer.
    fn placeholder(&mut self, inline: bool) -> (Table, usize) {
        let start = self.builder.start_table();
        if inline {
            self.builder.push_slot_always(slot(0), 0u32);
        } else {
            self.builder.push_slot_always(slot(2), 0u64);
            self.builder.push_slot_always(slot(1), 0u64);
        }
        let distance = self.builder.unfinished_data().len();
        (self.builder.end_table(start), distance)
    }

    /// The FlatBuffer, and the position of each constant's placeholder.
    fn finish(&mut self, program: &Program, subgraphs: &[Table], inline: bool) -> (Vec<u8>, Vec<usize>) {
        let (mut buffers, distances): (Vec<_>, Vec<_>) =
            (0..self.constants.len()).map(|_| self.placeholder(inline)).unzip();
        buffers.insert(0, self.table(&[]));
        let kinds = std::mem::take(&mut self.codes);
        let code = |(builtin, name, version): (Builtin, &str, i32)| {
            let name = if name.is_empty() { Field::Absent } else { self.string(name) };
            self.table(&[
                Field::Byte(builtin.code().min(127) as u8),
                name,
                Field::Int(version),
                Field::Int(builtin.code()),
            ])
        };
        let codes: Vec<_> = kinds.into_iter().map(code).collect();
        let signatures: Vec<_> =
            program.signatures.iter().map(|signature| self.signature(signature)).collect();
        let fields = [
            Field::Int(SCHEMA_VERSION),
            self.vector(&codes),
            self.vector(subgraphs),
            self.string("gust-ml"),
            self.vector(&buffers),
            Field::Absent,
            Field::Absent,
            self.vector(&signatures),
        ];
        let model = self.table(&fields);
        self.builder.finish(model, Some("TFL3"));
        let header = self.builder.finished_data().to_vec();
        let positions = distances.iter().map(|distance| header.len() - distance).collect();
        (header, positions)
    }
}
