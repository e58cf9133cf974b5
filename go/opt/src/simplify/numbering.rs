//! Finds an earlier instruction that gives the same value.
//!
//! Blocks come in the dominator tree's preorder, so an entry whose block does not dominate the current
//! one will never be of use again. It is overwritten, and the table needs no scopes.

use gust_ssa::{Block, Dominators, Func, OpFlags, Value};

const VACANT: Value = Value(u32::MAX);

#[derive(Clone, Copy)]
struct Entry {
    value: Value,
    hash: u32,
    block: Block,
    context: u32,
}

/// An open-addressed table of instructions.
pub struct Numbering {
    entries: Vec<Entry>,
    count: usize,
}

impl Numbering {
    pub fn with_capacity(capacity: usize) -> Self {
        let vacant = Entry { value: VACANT, hash: 0, block: Block::ENTRY, context: 0 };
        Self { entries: vec![vacant; capacity.max(16).next_power_of_two()], count: 0 }
    }

    /// An instruction like `value`, with the same `context`, that dominates `block`. If there is none,
    /// `value` becomes that instruction.
    #[inline]
    pub fn find_or_add(
        &mut self,
        func: &Func,
        tree: &Dominators,
        value: Value,
        block: Block,
        context: u32,
    ) -> Value {
        let hash = hash(func, value, context);
        let mask = self.entries.len() - 1;
        let mut index = hash as usize & mask;
        loop {
            let entry = &self.entries[index];
            if entry.value == VACANT {
                self.count += 1;
                break;
            }
            if entry.hash == hash && entry.context == context && are_alike(func, entry.value, value) {
                if tree.dominates(entry.block, block) {
                    return entry.value;
                }
                break;
            }
            index = (index + 1) & mask;
        }
        self.entries[index] = Entry { value, hash, block, context };
        if self.count * 2 > mask {
            self.grow();
        }
        value
    }

    #[cold]
    fn grow(&mut self) {
        let mut larger = Self::with_capacity(self.entries.len() * 4).entries;
        let mask = larger.len() - 1;
        for entry in self.entries.iter().filter(|entry| entry.value != VACANT) {
            let mut index = entry.hash as usize & mask;
            while larger[index].value != VACANT {
                index = (index + 1) & mask;
            }
            larger[index] = *entry;
        }
        self.entries = larger;
    }
}

/// Ignores the order of the arguments, for the sake of commutative operations.
#[inline]
fn hash(func: &Func, value: Value, context: u32) -> u32 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let inst = &func[value];
    let args =
        func.args(value).iter().fold(0u64, |sum, arg| sum.wrapping_add(u64::from(arg.0 ^ 0x5555).pow(2)));
    let head = inst.op as u64 | (inst.sym.index() as u64 ^ u64::from(context)) << 8;
    let mixed = (head ^ args.rotate_left(24)).wrapping_mul(ODD).rotate_left(32) ^ inst.int as u64;
    ((mixed ^ mixed >> 32).wrapping_mul(ODD) >> 32) as u32
}

#[inline]
fn are_alike(func: &Func, first: Value, second: Value) -> bool {
    let (a, b) = (&func[first], &func[second]);
    (a.op, a.ty, a.int, a.sym) == (b.op, b.ty, b.int, b.sym)
        && match (func.args(first), func.args(second)) {
            ([x, y], [z, w]) if (x, y) == (w, z) && a.op.is(OpFlags::COMMUTATIVE) => true,
            (these, those) => these.iter().eq(those),
        }
}
