//! Finds the itab of a dynamic type in an interface.
//!
//! The runtime keeps an open-addressed cache for each interface: a mask, and then pairs of a type and its
//! itab, of which at least one is empty.

use gust_abi::descriptor::{ITAB_TYPE_OFFSET, TYPE_HASH_OFFSET};
use gust_abi::limits::WORD;
use gust_ssa::{FuncFlags, Op, Ty};
use gust_symbols::Item;
use gust_types::TypeId;

use crate::emit::{Emitter, LIKELY, UNLIKELY};
use crate::routines::Routine;

/// The body of [`Item::FindItab`].
pub(super) fn find(code: &mut Emitter, interface: TypeId, from_empty: bool, can_fail: bool) {
    let word = code.param(Ty::I64);
    code.func.results = vec![Ty::I64];
    code.func.flags |= FuncFlags::WRAPPER;
    if can_fail {
        let is_nil = code.compare_with(Op::Eq, word, 0);
        code.when(is_nil, UNLIKELY, |code| code.ret(&[word]));
    } else {
        code.require_value(word, interface);
    }
    let ty = if from_empty { word } else { code.load_at(Ty::I64, word, ITAB_TYPE_OFFSET) };
    let site = code.addr(Ty::PTR, Item::TypeAssert { interface, can_fail }.sym());
    let cache = code.load(Ty::PTR, site);
    let mask = code.load(Ty::I64, cache);
    let hash = code.load_at(Ty::I32, ty, TYPE_HASH_OFFSET);
    let hash = code.resize(hash, Ty::I64, false);

    let probe = code.new_block();
    code.loop_depth = 1;
    code.fall_into(probe);
    let position = code.op(Op::Phi, Ty::I64, &[hash, hash]);
    let index = code.binary(Op::And, position, mask);
    let pair = code.element_address(cache, index, 2 * WORD);
    let (key, cached) = (code.load_at(Ty::I64, pair, WORD), code.load_at(Ty::I64, pair, 2 * WORD));
    let is_hit = code.compare(Op::Eq, key, ty);
    code.when(is_hit, LIKELY, |code| code.ret(&[cached]));
    let next = code.binary_with(Op::Add, position, 1);
    code.func.args_mut(position)[1] = next;
    let is_taken = code.compare_with(Op::Ne, key, 0);
    code.loop_depth = 0;
    code.jump_if(is_taken, UNLIKELY, probe);

    let found = code.routine_value(Routine::FindItab, &[site, ty]);
    code.ret(&[found]);
}
