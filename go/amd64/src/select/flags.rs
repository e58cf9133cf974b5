//! Drops a comparison whose answer is still in the flags.

use gust_codegen::{Code, Span};

use super::NO_CODE;
use crate::detail::Detail;
use crate::ops::{self, Op};

/// Each user of a condition has made its own comparison. This looks back from each one, through its
/// block and on to the branch of an only predecessor.
pub(super) fn drop_repeated_comparisons(code: &mut Code, details: &[Detail]) {
    const REACH: usize = 8;
    for block in 0..code.graph.blocks.len() {
        let data = code.graph.blocks[block];
        let before = match code.graph.incoming_ids(block) {
            &[edge] if data.phi_count == 0 => {
                code.graph.blocks[code.graph.edges[edge as usize].from as usize].insts
            }
            _ => Span::default(),
        };
        for position in data.insts.range() {
            let detail = &details[code.insts[position].detail as usize];
            if !matches!(detail.op, Op::CMP | Op::CMPconst) {
                continue;
            }
            let own = (data.insts.start as usize..position).rev();
            // The end of a block clears registers freely, so only a branch passes its flags on.
            let branch = before
                .range()
                .next_back()
                .filter(|&last| details[code.insts[last].detail as usize].op == Op::JCC);
            let inherited = branch.into_iter().flat_map(|last| (before.start as usize..last).rev());
            let mut earlier = own.chain(inherited).take(REACH).map(|position| &code.insts[position]);
            let Some(setter) =
                earlier.find(|inst| !details[inst.detail as usize].op.info().is(ops::KEEPS_FLAGS))
            else {
                continue;
            };
            let known = &details[setter.detail as usize];
            let values = |inst| code.operands(inst).iter().map(|operand| operand.value);
            if (known.op, known.width, known.int) == (detail.op, detail.width, detail.int)
                && values(setter).eq(values(&code.insts[position]))
            {
                let inst = &mut code.insts[position];
                (inst.detail, inst.operands) = (NO_CODE, Span::default());
            }
        }
    }
}
