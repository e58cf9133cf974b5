//! What a traceback needs to print a function's arguments.

use gust_ssa::{Func, Shape, Ty};

const MOST_COMPONENTS: u32 = 10;
const MOST_DEPTH: u32 = 5;
const END: u8 = 0xff;
const OPEN: u8 = 0xfe;
const CLOSE: u8 = 0xfd;
const MORE: u8 = 0xfc;
const TOO_FAR: u8 = 0xfb;
/// Offsets from here on cannot be told from the operators above.
const OFFSET_LIMIT: u64 = 0xf0;

/// The runtime's argument info, and the offsets of the scalars in it.
#[derive(Default)]
pub(crate) struct ArgumentInfo {
    pub bytes: Vec<u8>,
    offsets: [u8; MOST_COMPONENTS as usize],
    offset_count: usize,
    components: u32,
}

impl ArgumentInfo {
    pub fn new(func: &Func) -> Self {
        let mut info = Self { bytes: Vec::with_capacity(32), ..Self::default() };
        let mut params = func.params.iter().zip(&func.arguments.param_offsets);
        params.all(|(&ty, &offset)| info.add(ty, offset.into(), 0));
        info.bytes.push(END);
        info
    }

    /// Describes one value. Returns false if there was no more room.
    fn add(&mut self, ty: Ty, offset: u64, depth: u32) -> bool {
        if self.components >= MOST_COMPONENTS {
            self.bytes.push(MORE);
            return false;
        }
        if !ty.is_aggregate() {
            self.components += 1;
            if offset >= OFFSET_LIMIT {
                self.bytes.push(TOO_FAR);
            } else {
                self.bytes.extend([offset as u8, ty.size() as u8]);
                self.offsets[self.offset_count] = offset as u8;
                self.offset_count += 1;
            }
            return true;
        }
        let count =
            if let Shape::Array(_, length) = ty.shape() { *length as usize } else { ty.fields().len() };
        self.bytes.push(OPEN);
        if depth + 1 >= MOST_DEPTH {
            self.bytes.push(MORE);
        } else {
            (0..count)
                .map(|index| ty.part(index))
                .all(|part| self.add(part.ty, offset + part.offset, depth + 1));
        }
        self.components += u32::from(depth + 1 >= MOST_DEPTH || count == 0);
        self.bytes.push(CLOSE);
        true
    }

    /// The runtime's argument liveness, with one bitmap at index 1: which of the scalars from offset
    /// `first_spill` on are really in their places. A traceback marks the others with `?`.
    pub fn liveness(&self, first_spill: u8, is_stored: impl Fn(u32) -> bool) -> Vec<u8> {
        let spilled = self.offsets[..self.offset_count].iter().filter(|&&offset| offset >= first_spill);
        let bits = spilled
            .enumerate()
            .fold(0u16, |bits, (index, &offset)| bits | u16::from(is_stored(offset.into())) << index);
        vec![first_spill, bits as u8, (bits >> 8) as u8]
    }
}
