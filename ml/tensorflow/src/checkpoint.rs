//! Reads a checkpoint: `variables.index`, a sorted table of entries, and the shards that they point into.

use crate::{proto, tensor};
use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes};
use gust_ml_graph::{DType, Tensor, map_file};
use prost::Message;
use prost::encoding::decode_varint;
use std::collections::HashMap;
use std::path::Path;

const MAGIC: u64 = 0xdb47_7524_8b80_fb57;
const FOOTER_SIZE: usize = 48;
const DAMAGED: &str = "variables.index is truncated or corrupt";

pub(crate) struct Checkpoint {
    entries: HashMap<Vec<u8>, Bytes>,
    shards: Vec<Bytes>,
}

impl Checkpoint {
    /// Opens the `variables` folder of a SavedModel.
    pub fn open(folder: &Path) -> Result<Self> {
        let file = map_file(&folder.join("variables.index"))?;
        ensure!(file.len() >= FOOTER_SIZE && file.ends_with(&MAGIC.to_le_bytes()), DAMAGED);
        let mut footer = file.slice(file.len() - FOOTER_SIZE..);
        // The footer locates a block of metadata, which checkpoints leave empty, and then the index of blocks.
        block(&file, &mut footer)?;
        let mut entries = HashMap::new();
        for (_, mut handle) in block(&file, &mut footer)? {
            entries.extend(block(&file, &mut handle)?);
        }
        let header =
            proto::BundleHeader::decode(entries.get(&[][..]).context(DAMAGED)?.clone()).context(DAMAGED)?;
        ensure!(header.big_endian == 0, "big-endian checkpoints are not supported");
        let shard =
            |index| map_file(&folder.join(format!("variables.data-{index:05}-of-{:05}", header.shards)));
        Ok(Self { entries, shards: (0..header.shards).map(shard).collect::<Result<_>>()? })
    }

    /// The tensor saved under a key, once its checksum is verified.
    pub fn tensor(&self, key: &[u8]) -> Result<Tensor> {
        let entry = self.entries.get(key).context("the checkpoint has no entry for it")?;
        let entry = proto::BundleEntry::decode(entry.clone()).context(DAMAGED)?;
        let dtype = tensor::dtype(entry.dtype)?;
        ensure!(
            entry.slices.is_empty() && dtype != DType::String,
            "partitioned variables and string variables are not supported"
        );
        let shard = self.shards.get(entry.shard as usize).context(DAMAGED)?;
        let bytes =
            part(shard, entry.offset, entry.size).context("the checkpoint's data file is truncated")?;
        ensure!(
            checksum(&bytes) == entry.checksum,
            "its checksum does not match: the checkpoint's data file is corrupt"
        );
        Tensor::from_bytes(dtype, tensor::static_shape(dtype, entry.shape.as_ref())?, bytes)
    }
}

fn part(file: &Bytes, offset: u64, size: u64) -> Option<Bytes> {
    let end = offset.checked_add(size).filter(|&end| end <= file.len() as u64)?;
    Some(file.slice(offset as usize..end as usize))
}

/// CRC-32C, in the masked form in which the format stores it.
fn checksum(bytes: &[u8]) -> u32 {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8)
}

fn varint(bytes: &mut Bytes) -> Result<u64> {
    decode_varint(bytes).context(DAMAGED)
}

/// Reads a handle, and gives the keys and values of the block that it locates.
fn block(file: &Bytes, handle: &mut Bytes) -> Result<Vec<(Vec<u8>, Bytes)>> {
    let (offset, size) = (varint(handle)?, varint(handle)?);
    // A block is followed by a byte for its compression, and by a checksum of both.
    let mut trailer = part(file, offset, size.saturating_add(5)).filter(|_| size >= 4).context(DAMAGED)?;
    let mut contents = trailer.split_to(size as usize + 1);
    ensure!(
        checksum(&contents) == trailer.get_u32_le(),
        "a checksum in variables.index does not match: the file is corrupt"
    );
    let mut tail = contents.split_off(size as usize - 4);
    let restarts = tail.get_u32_le() as usize;
    ensure!(tail.get_u8() == 0, "compressed checkpoints are not supported");
    contents.truncate(contents.len().checked_sub(4 * restarts).context(DAMAGED)?);
    let (mut entries, mut key) = (Vec::new(), Vec::new());
    while !contents.is_empty() {
        let (shared, added, length) =
            (varint(&mut contents)?, varint(&mut contents)?, varint(&mut contents)?);
        ensure!(added.saturating_add(length) <= contents.len() as u64, DAMAGED);
        key.truncate(shared as usize);
        key.extend(contents.split_to(added as usize));
        entries.push((key.clone(), contents.split_to(length as usize)));
    }
    Ok(entries)
}
