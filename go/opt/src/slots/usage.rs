//! Finds how each slot is used, and decides which to promote.

use std::ops::Range;

use gust_ssa::{Block, Dominators, Field, Func, FuncFlags, Home, Op, SlotFlags, SlotId, Ty, Value};

use super::Privacy;
use crate::alias::skip_offsets;

const MAX_PIECES: usize = 32;
/// A longer `Move` out of a slot is cheaper left whole.
const MAX_PIECES_PER_MOVE: usize = 8;
const NO_SLOT: u32 = u32::MAX;

#[derive(Clone, Default)]
struct Usage {
    is_mentioned: bool,
    is_exposed: bool,
    is_indexed: bool,
    is_read: bool,
    is_promoted: bool,
    pieces: Range<usize>,
}

/// A load, a store, or one end of a `Move`, in the order of the dominator tree.
pub struct Access {
    pub block: Block,
    inst: Value,
    slot: SlotId,
    pub is_write: bool,
    offset: i64,
    size: i64,
}

/// The slots to promote, and their pieces.
pub struct Plan {
    usages: Vec<Usage>,
    /// The slot that each address points into.
    roots: Vec<u32>,
    pub accesses: Vec<Access>,
    /// The pieces of all slots. An index here is a variable.
    pub pieces: Vec<Field>,
    /// Whether anything reads each piece; the others are not worth a value.
    pub is_needed: Vec<bool>,
    pub privacy: Privacy,
    pub has_leftovers: bool,
}

impl Plan {
    pub fn new(func: &Func, tree: &Dominators) -> Self {
        let mut plan = Self {
            usages: vec![Usage::default(); func.slots.len()],
            roots: vec![NO_SLOT; func.insts.len()],
            accesses: Vec::new(),
            pieces: Vec::new(),
            is_needed: Vec::new(),
            privacy: Privacy::default(),
            has_leftovers: false,
        };
        plan.scan(func, tree);
        plan.cut_slots(func);
        plan.check_accesses(func);
        plan
    }

    pub fn promotes_any(&self) -> bool {
        self.usages.iter().any(|usage| usage.is_promoted)
    }

    /// The promoted slot that `address` points into.
    #[inline]
    pub fn promoted_root(&self, address: Value) -> Option<SlotId> {
        self.root(address).filter(|&slot| self.is_promoted(slot))
    }

    #[inline]
    pub fn is_promoted(&self, slot: SlotId) -> bool {
        self.usages[slot.index()].is_promoted
    }

    #[inline]
    fn root(&self, address: Value) -> Option<SlotId> {
        self.roots.get(address.index()).copied().filter(|&slot| slot != NO_SLOT).map(SlotId)
    }

    /// The pieces that start among `size` bytes at `offset`.
    #[inline]
    pub fn pieces_at(&self, slot: SlotId, offset: i64, size: i64) -> Range<usize> {
        let all = self.usages[slot.index()].pieces.clone();
        let before = |end: i64| self.pieces[all.clone()].partition_point(|piece| (piece.offset as i64) < end);
        all.start + before(offset)..all.start + before(offset.saturating_add(size))
    }

    /// The variables that an access reads or writes; none if its slot stays in memory.
    #[inline]
    pub fn variables(&self, access: &Access) -> impl Iterator<Item = usize> {
        let pieces = if self.is_promoted(access.slot) { self.pieces_of(access) } else { 0..0 };
        pieces.filter(|&piece| self.is_needed[piece])
    }

    #[inline]
    fn pieces_of(&self, access: &Access) -> Range<usize> {
        self.pieces_at(access.slot, access.offset, access.size)
    }

    fn scan(&mut self, func: &Func, tree: &Dominators) {
        let mut phis = Vec::new();
        for &block in tree.preorder() {
            for &value in &func[block].insts {
                let inst = &func[value];
                match inst.op {
                    Op::SlotAddr => self.roots[value.index()] = inst.int as u32,
                    Op::SlotDef => {
                        let slot = SlotId::new(inst.int as usize);
                        self.record(Access {
                            block,
                            inst: value,
                            slot,
                            is_write: true,
                            offset: 0,
                            size: i64::MAX,
                        });
                    }
                    Op::Phi => phis.push(value),
                    // Backwards, so that a `Move` reads before it writes.
                    _ => (func.args(value).iter().enumerate().rev()).for_each(|(index, &arg)| {
                        if let Some(slot) = self.root(arg) {
                            self.note_use(func, block, value, index, slot);
                        }
                    }),
                }
            }
        }
        for &arg in phis.iter().flat_map(|&phi| func.args(phi)) {
            if let Some(slot) = self.root(arg) {
                self.usages[slot.index()].is_exposed = true;
            }
        }
    }

    fn note_use(&mut self, func: &Func, block: Block, user: Value, index: usize, slot: SlotId) {
        let inst = &func[user];
        let (is_write, size) = match (inst.op, index) {
            (Op::Offset | Op::Copy | Op::PtrAdd, 0) => {
                self.usages[slot.index()].is_indexed |= inst.op == Op::PtrAdd;
                return self.roots[user.index()] = slot.0;
            }
            (Op::CheckNil, _) => return,
            (Op::Load, _) => (false, inst.ty.size() as i64),
            (Op::Store, 0) => (true, func[func.arg(user, 1)].ty.size() as i64),
            (Op::Clear | Op::Move, _) => (index == 0, inst.int),
            _ => return self.usages[slot.index()].is_exposed = true,
        };
        self.record(Access {
            block,
            inst: user,
            slot,
            is_write,
            offset: skip_offsets(func, func.arg(user, index)).1,
            size,
        });
    }

    fn record(&mut self, access: Access) {
        let usage = &mut self.usages[access.slot.index()];
        usage.is_mentioned = true;
        usage.is_read |= !access.is_write;
        self.accesses.push(access);
    }

    fn cut_slots(&mut self, func: &Func) {
        let shares_arguments = func.flags.contains(FuncFlags::UNSAFE_ARGS);
        for (usage, slot) in self.usages.iter_mut().zip(&func.slots) {
            let is_local = slot.home == Home::Local;
            let is_pinned = slot.flags.contains(SlotFlags::PINNED) || shares_arguments && !is_local;
            self.privacy.0.push(!usage.is_exposed && !is_pinned);
            if !is_local || is_pinned || !usage.is_mentioned {
                continue;
            }
            let start = self.pieces.len();
            let is_small = slot.ty.size() <= 8 * MAX_PIECES as u64;
            if usage.is_read && is_small && !usage.is_exposed && !usage.is_indexed {
                slot.ty.for_each_scalar(0, &mut |piece| self.pieces.push(piece));
            }
            usage.pieces = start..self.pieces.len();
            let has_pieces = (1..=MAX_PIECES).contains(&usage.pieces.len());
            usage.is_promoted = !usage.is_exposed && (!usage.is_read || has_pieces);
            self.has_leftovers |= !usage.is_promoted;
        }
    }

    fn check_accesses(&mut self, func: &Func) {
        self.is_needed = vec![false; self.pieces.len()];
        for (position, access) in self.accesses.iter().enumerate() {
            let usage = &self.usages[access.slot.index()];
            if !usage.is_promoted || !usage.is_read {
                continue;
            }
            let pieces = self.pieces_of(access);
            let is_possible = match func[access.inst].op {
                Op::SlotDef => true,
                Op::Load | Op::Store => {
                    pieces.len() == 1 && self.is_one_piece(func, access, self.pieces[pieces.start])
                }
                _ if !self.has_whole_pieces(func, access) => false,
                Op::Move if !access.is_write => {
                    self.can_move_out(func, access, self.accesses.get(position + 1))
                }
                _ => true,
            };
            if !access.is_write {
                self.is_needed[pieces].fill(true);
            }
            self.usages[access.slot.index()].is_promoted = is_possible;
            self.has_leftovers |= !is_possible;
        }
    }

    fn is_one_piece(&self, func: &Func, access: &Access, piece: Field) -> bool {
        let inst = &func[access.inst];
        let ty = if inst.op == Op::Load { inst.ty } else { func[func.arg(access.inst, 1)].ty };
        let is_convertible = !(ty == Ty::PTR && piece.ty.is_float() || piece.ty == Ty::PTR && ty.is_float());
        piece.offset as i64 == access.offset && piece.ty.size() == ty.size() && is_convertible
    }

    fn has_whole_pieces(&self, func: &Func, access: &Access) -> bool {
        let pieces = &self.pieces[self.usages[access.slot.index()].pieces.clone()];
        let end = access.offset.saturating_add(access.size);
        let cuts = |at: i64| {
            pieces
                .iter()
                .any(|piece| (piece.offset as i64) < at && at < (piece.offset + piece.ty.size()) as i64)
        };
        access.offset >= 0 && end <= func[access.slot].ty.size() as i64 && !cuts(access.offset) && !cuts(end)
    }

    /// Whether a `Move` can become a store of each piece. `next` is its other end, if that is a slot.
    fn can_move_out(&self, func: &Func, access: &Access, next: Option<&Access>) -> bool {
        let pieces = &self.pieces[self.pieces_of(access)];
        let target = next.filter(|next| next.inst == access.inst);
        if let Some(target) = target.filter(|target| self.is_promoted(target.slot)) {
            let others = &self.pieces[self.pieces_of(target)];
            let relative = |piece: &Field, access: &Access| (piece.offset as i64 - access.offset, piece.ty);
            let agree = pieces
                .iter()
                .map(|piece| relative(piece, access))
                .eq(others.iter().map(|piece| relative(piece, target)));
            return agree || !self.usages[target.slot.index()].is_read;
        }
        // A `Move` has no write barrier, while a store outside the frame would get one.
        let in_frame =
            target.is_some() || func[func.address_root(func.arg(access.inst, 0))].op == Op::OutgoingAddr;
        pieces.len() <= MAX_PIECES_PER_MOVE.min(access.size as usize / 4 + 2)
            && (in_frame || pieces.iter().all(|piece| piece.ty != Ty::PTR))
    }
}
