//! Functions that compare and hash structs and arrays.
//!
//! Both go through the same stretches of a value, in order, so that an interface that holds something
//! incomparable panics only if everything before it was equal. Blank fields and padding are left out.

use gust_base::name;
use gust_ssa::{CallFlags, CallInfo, Op, Ty, Value};
use gust_symbols::{Comparison, comparison, hash_function, runtime_function};
use gust_types::{TypeId, TypeKind};

use crate::emit::{Emitter, LIKELY, Place, Tests};
use crate::layout::tuple;

/// A part of a value that is compared in one go.
#[derive(Clone, Copy)]
enum Stretch {
    /// This many bytes of plain memory.
    Memory(u64),
    Value(TypeId),
}

impl Stretch {
    fn of(ty: TypeId) -> Self {
        if comparison(ty) == Comparison::Memory { Self::Memory(ty.size()) } else { Self::Value(ty) }
    }
}

/// `func(p, q *T) bool`.
pub(super) fn equal(code: &mut Emitter, ty: TypeId) {
    let operands = [code.param(Ty::PTR), code.param(Ty::PTR)];
    code.func.results = vec![Ty::I8];
    let unequal = code.new_block();
    let test = |code: &mut Emitter, tests: &mut Tests, [left, right]: [Value; 2], stretch| match stretch {
        Stretch::Memory(size) => code.test_memory(tests, left, right, size),
        Stretch::Value(ty) => code.test_equal(tests, ty, Place::Memory(left), Place::Memory(right)),
    };
    if ty.fields().is_empty() {
        fold_stretches(code, ty, operands, [], |code, addresses, stretch, []| {
            let is_equal = code.run_tests(unequal, |code, tests| test(code, tests, addresses, stretch));
            code.jump_unless(is_equal, LIKELY, unequal);
            []
        });
    } else {
        let is_equal = code.run_tests(unequal, |code, tests| {
            for (offset, stretch) in field_stretches(ty) {
                let addresses = operands.map(|base| code.offset(base, offset));
                test(code, tests, addresses, stretch);
            }
        });
        code.jump_unless(is_equal, LIKELY, unequal);
    }
    return_boolean(code, true);
    if code.start(unequal) {
        return_boolean(code, false);
    }
}

fn return_boolean(code: &mut Emitter, value: bool) {
    let value = code.boolean(value);
    code.ret(&[value]);
}

/// `func(p *T, seed uintptr) uintptr`.
pub(super) fn hash(code: &mut Emitter, ty: TypeId) {
    let (base, seed) = (code.param(Ty::PTR), code.param(Ty::I64));
    code.func.results = vec![Ty::I64];
    let hash = fold_stretches(code, ty, [base], [seed], |code, [address], stretch, [seed]| {
        let mut args = vec![address, seed];
        let function = match stretch {
            Stretch::Value(ty) => hash_function(ty).expect("the type is not plain memory"),
            Stretch::Memory(4) => runtime_function(name!("runtime.memhash32")),
            Stretch::Memory(8) => runtime_function(name!("runtime.memhash64")),
            Stretch::Memory(size) => {
                args.push(code.word(size as i64));
                runtime_function(name!("runtime.memhash"))
            }
        };
        let info = CallInfo { flags: CallFlags::KNOWN_EFFECTS | CallFlags::READ_ONLY, operand: 0 };
        let call = code.call(function, info, tuple(&[Ty::I64]), &args);
        [code.result(call, 0)]
    });
    code.ret(&hash);
}

/// Emits `step` for each stretch of the values at `bases`, and passes `state` from one to the next.
fn fold_stretches<const BASES: usize, const STATE: usize>(
    code: &mut Emitter,
    ty: TypeId,
    bases: [Value; BASES],
    state: [Value; STATE],
    step: impl Fn(&mut Emitter, [Value; BASES], Stretch, [Value; STATE]) -> [Value; STATE],
) -> [Value; STATE] {
    let (TypeKind::Array { elem, .. }, 1..) = (ty.underlying_kind(), ty.size()) else {
        return field_stretches(ty).into_iter().fold(state, |state, (offset, stretch)| {
            let addresses = bases.map(|base| code.offset(base, offset));
            step(code, addresses, stretch, state)
        });
    };
    let (start, header) = (code.word(0), code.new_block());
    code.loop_depth = 1;
    code.fall_into(header);
    let offset = code.op(Op::Phi, Ty::I64, &[]);
    let before = state.map(|_| code.op(Op::Phi, Ty::I64, &[]));
    let addresses = bases.map(|base| code.binary(Op::PtrAdd, base, offset));
    let after = step(code, addresses, Stretch::of(*elem), before);
    let next = code.binary_with(Op::Add, offset, elem.size() as i64);
    code.func.set_args(offset, &[start, next]);
    (0..STATE).for_each(|index| code.func.set_args(before[index], &[state[index], after[index]]));
    let has_more = code.compare_with(Op::Less, next, ty.size() as i64);
    code.loop_depth = 0;
    code.jump_if(has_more, LIKELY, header);
    after
}

/// The stretches of a struct, with their offsets.
fn field_stretches(ty: TypeId) -> Vec<(u64, Stretch)> {
    let mut stretches = Vec::new();
    for (field, &offset) in ty.fields().iter().zip(ty.field_offsets()) {
        match (stretches.last_mut(), Stretch::of(field.ty)) {
            _ if field.name == name!("_") || field.ty.size() == 0 => {}
            (Some((start, Stretch::Memory(size))), Stretch::Memory(more)) if *start + *size == offset => {
                *size += more;
            }
            (_, stretch) => stretches.push((offset, stretch)),
        }
    }
    stretches
}
