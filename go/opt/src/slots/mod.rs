//! Turns slots into values where it can, and finds which of the others are private.
//!
//! A slot is cut into the scalars of its layout, its pieces. It is promoted if its address goes only
//! to loads and stores of one whole piece, and to `Clear`s and `Move`s of whole pieces. A slot that is
//! never read is dropped whatever its size.

mod phis;
mod rename;
mod usage;

use gust_ssa::{Dominators, Func, Home, Op, SlotFlags};

/// Which slots only the function's own loads and stores can reach.
#[derive(Default)]
pub struct Privacy(Vec<bool>);

impl Privacy {
    #[inline]
    pub fn is_private(&self, slot: gust_ssa::SlotId) -> bool {
        self.0.get(slot.index()) == Some(&true)
    }
}

/// What [`promote`] did.
#[derive(Default)]
pub struct Promotion {
    pub privacy: Privacy,
    pub changed: bool,
    /// Whether any local slot was left that further simplification might free.
    pub has_leftovers: bool,
}

/// Promotes what it can. Loads become copies, and some of the new phis may be unused.
pub fn promote(func: &mut Func, tree: &Dominators) -> Promotion {
    if func.slots.is_empty() {
        return Promotion::default();
    }
    let plan = usage::Plan::new(func, tree);
    let changed = plan.promotes_any();
    if changed {
        let phis = phis::place(func, tree, &plan);
        rename::rename(func, tree, &plan, &phis);
    }
    Promotion { changed, has_leftovers: plan.has_leftovers, privacy: plan.privacy }
}

/// Drops the local slots whose address a pruned function never takes, and renumbers the rest.
pub fn drop_unused(func: &mut Func) {
    if func.slots.is_empty() {
        return;
    }
    let is_fixed = |slot: &gust_ssa::Slot| slot.home != Home::Local || slot.flags.contains(SlotFlags::PINNED);
    let mut is_used: Vec<_> = func.slots.iter().map(is_fixed).collect();
    let mut mentions = Vec::new();
    for block in func.block_ids() {
        for &value in &func[block].insts {
            if matches!(func[value].op, Op::SlotAddr | Op::SlotDef) {
                is_used[func[value].int as usize] |= func[value].op == Op::SlotAddr;
                mentions.push((block, value));
            }
        }
    }
    let numbers: Vec<_> = is_used
        .iter()
        .scan(0, |next, &used| Some(std::mem::replace(next, *next + i64::from(used))))
        .collect();
    let mut untidy = Vec::new();
    for (block, value) in mentions {
        let old = func[value].int as usize;
        func[value].int = numbers[old];
        if !is_used[old] {
            func.delete(value);
            untidy.push(block);
        }
    }
    untidy.dedup();
    for block in untidy {
        func.blocks[block.index()].insts.retain(|value| func.insts[value.index()].op != Op::Nop);
    }
    for described in &mut func.variables {
        let kept = described.slot.filter(|slot| is_used[slot.index()]);
        described.slot = kept.map(|slot| gust_ssa::SlotId::new(numbers[slot.index()] as usize));
    }
    let mut is_used = is_used.into_iter();
    func.slots.retain(|_| is_used.next() == Some(true));
}
