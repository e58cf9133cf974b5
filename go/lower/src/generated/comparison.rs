//! Functions that compare and hash structs and arrays.
//!
//! Both go through the same stretches of a value, in order, so that an interface that holds something
//! incomparable panics only if everything before it was equal. Blank fields and padding are left out.

use gust_base::name;
use gust_object::Sym;
use gust_ssa::{Block, Builder, CallFlags, CallInfo, Op, Ty, Value};
use gust_symbols::{Comparison, comparison, equal_function, hash_function, runtime_function};
use gust_types::{TypeId, TypeKind};

use super::param;

/// Longer stretches of plain memory are compared by a call.
const MAX_INLINE_BYTES: u64 = 64;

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

/// The stretches of a type other than an array, with their offsets.
fn stretches(ty: TypeId) -> Vec<(u64, Stretch)> {
    if ty.fields().is_empty() {
        return vec![(0, Stretch::of(ty))];
    }
    let mut stretches = Vec::new();
    for (field, &offset) in ty.fields().iter().zip(ty.field_offsets()) {
        match (stretches.last_mut(), Stretch::of(field.ty)) {
            _ if field.name == name!("_") || field.ty.size() == 0 => {}
            (Some((start, Stretch::Memory(size))), Stretch::Memory(more)) if *start + *size == offset => {
                *size += more
            }
            (_, stretch) => stretches.push((offset, stretch)),
        }
    }
    stretches
}

/// `func(p, q *T) bool`.
pub(super) fn equal(builder: &mut Builder, ty: TypeId) {
    let operands = [param(builder, Ty::PTR), param(builder, Ty::PTR)];
    builder.func.results = vec![Ty::I8];
    let unequal = builder.new_block();
    let mut comparer = Comparer { builder, unequal };
    match *ty.underlying_kind() {
        TypeKind::Array { elem, .. } if ty.size() > 0 && comparison(ty) == Comparison::Composite => {
            let elements = Loop::enter(comparer.builder);
            let addresses = operands.map(|base| comparer.builder.binary(Op::PtrAdd, base, elements.offset));
            comparer.stretch(addresses, Stretch::of(elem));
            elements.leave(comparer.builder, elem.size(), ty.size());
        }
        _ if ty.size() == 0 => {}
        _ => {
            for (offset, stretch) in stretches(ty) {
                let addresses = comparer.offset(operands, offset);
                comparer.stretch(addresses, stretch);
            }
        }
    }
    return_bool(builder, true);
    if !builder.func[unequal].preds.is_empty() {
        builder.block = unequal;
        return_bool(builder, false);
    }
}

fn return_bool(builder: &mut Builder, value: bool) {
    let value = builder.int(Ty::I8, value.into());
    builder.op(Op::Return, Ty::VOID, &[value]);
}

struct Comparer<'a> {
    builder: &'a mut Builder,
    unequal: Block,
}

impl Comparer<'_> {
    fn stretch(&mut self, addresses: [Value; 2], stretch: Stretch) {
        match stretch {
            Stretch::Memory(size) if size <= MAX_INLINE_BYTES => {
                let mut done = 0;
                while done < size {
                    let width = 1 << (size - done).min(8).ilog2();
                    let addresses = self.offset(addresses, done);
                    self.scalars(Op::Eq, Ty::int(width), addresses);
                    done += width;
                }
            }
            Stretch::Memory(size) => {
                let size = self.builder.int(Ty::I64, size as i64);
                self.bytes(addresses, size);
            }
            Stretch::Value(ty) => match comparison(ty) {
                Comparison::Float32 => _ = self.scalars(Op::FEq, Ty::F32, addresses),
                Comparison::Float64 => _ = self.scalars(Op::FEq, Ty::F64, addresses),
                Comparison::String => {
                    let lengths = self.offset(addresses, Ty::STRING.part(1).offset);
                    let length = self.scalars(Op::Eq, Ty::I64, lengths);
                    let contents = addresses.map(|address| self.builder.load(Ty::PTR, address));
                    self.bytes(contents, length);
                }
                _ => {
                    let function = equal_function(ty).expect("the type is not plain memory");
                    let is_equal = call(self.builder, function, Ty::I8, &addresses);
                    self.require(is_equal);
                }
            },
        }
    }

    fn offset(&mut self, addresses: [Value; 2], offset: u64) -> [Value; 2] {
        addresses.map(|address| self.builder.offset(address, offset))
    }

    /// Compares two scalars in memory, and gives the first.
    fn scalars(&mut self, op: Op, ty: Ty, addresses: [Value; 2]) -> Value {
        let [left, right] = addresses.map(|address| self.builder.load(ty, address));
        let is_equal = self.builder.compare(op, left, right);
        self.require(is_equal);
        left
    }

    fn bytes(&mut self, [left, right]: [Value; 2], size: Value) {
        let is_equal =
            call(self.builder, runtime_function(name!("runtime.memequal")), Ty::I8, &[left, right, size]);
        self.require(is_equal);
    }

    fn require(&mut self, condition: Value) {
        let next = self.builder.new_block();
        self.builder.branch(condition, 1, next, self.unequal);
        self.builder.block = next;
    }
}

/// `func(p *T, seed uintptr) uintptr`.
pub(super) fn hash(builder: &mut Builder, ty: TypeId) {
    let (base, seed) = (param(builder, Ty::PTR), param(builder, Ty::I64));
    builder.func.results = vec![Ty::I64];
    let hash = match *ty.underlying_kind() {
        TypeKind::Array { elem, .. } if ty.size() > 0 && comparison(ty) == Comparison::Composite => {
            let elements = Loop::enter(builder);
            let so_far = builder.op(Op::Phi, Ty::I64, &[]);
            let address = builder.binary(Op::PtrAdd, base, elements.offset);
            let hash = hash_stretch(builder, address, so_far, Stretch::of(elem));
            builder.func.set_args(so_far, &[seed, hash]);
            elements.leave(builder, elem.size(), ty.size());
            hash
        }
        _ => stretches(ty).into_iter().fold(seed, |so_far, (offset, stretch)| {
            let address = builder.offset(base, offset);
            hash_stretch(builder, address, so_far, stretch)
        }),
    };
    builder.op(Op::Return, Ty::VOID, &[hash]);
}

fn hash_stretch(builder: &mut Builder, address: Value, seed: Value, stretch: Stretch) -> Value {
    let function = match stretch {
        Stretch::Value(ty) => hash_function(ty).expect("the type is not plain memory"),
        Stretch::Memory(4) => runtime_function(name!("runtime.memhash32")),
        Stretch::Memory(8) => runtime_function(name!("runtime.memhash64")),
        Stretch::Memory(size) => {
            let size = builder.int(Ty::I64, size as i64);
            return call(
                builder,
                runtime_function(name!("runtime.memhash")),
                Ty::I64,
                &[address, seed, size],
            );
        }
    };
    call(builder, function, Ty::I64, &[address, seed])
}

fn call(builder: &mut Builder, function: Sym, result: Ty, args: &[Value]) -> Value {
    let info = CallInfo { flags: CallFlags::KNOWN_EFFECTS | CallFlags::READ_ONLY, operand: 0 };
    let call = builder.call(function, info, Ty::tuple(&[result]), args);
    builder.result(call, 0)
}

/// A loop over the elements of an array that is not empty.
struct Loop {
    header: Block,
    start: Value,
    /// That of the current element.
    offset: Value,
}

impl Loop {
    /// Leaves the builder among the phis of the header.
    fn enter(builder: &mut Builder) -> Self {
        let start = builder.int(Ty::I64, 0);
        let header = builder.func.add_block(1);
        builder.jump(header);
        builder.block = header;
        Self { header, start, offset: builder.op(Op::Phi, Ty::I64, &[]) }
    }

    fn leave(self, builder: &mut Builder, step: u64, end: u64) {
        let [step, end] = [step, end].map(|bytes| builder.int(Ty::I64, bytes as i64));
        let next = builder.binary(Op::Add, self.offset, step);
        builder.func.set_args(self.offset, &[self.start, next]);
        let has_more = builder.compare(Op::Less, next, end);
        let after = builder.func.add_block(0);
        builder.branch(has_more, 1, self.header, after);
        builder.block = after;
    }
}
