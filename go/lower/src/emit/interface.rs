//! Putting values in interfaces, and getting them out again.

use gust_abi::descriptor::ITAB_TYPE_OFFSET;
use gust_abi::limits::WORD;
use gust_base::name;
use gust_object::{Need, Sym};
use gust_ssa::{BoxKind, CallInfo, Op, Ty, Value};
use gust_symbols::{Item, descriptor, itab, zeros};
use gust_types::TypeId;

use super::{EVEN, Emitter, LIKELY, Place, Typed, UNLIKELY};
use crate::layout::{layout, storage, tuple};
use crate::routines::Routine;

/// What is known of whether an interface holds a type.
#[derive(Clone, Copy)]
pub(crate) enum Holds {
    Always,
    Never,
    When(Value),
}

impl Emitter<'_> {
    /// The address of a type's descriptor.
    pub fn type_word(&mut self, ty: TypeId) -> Value {
        self.addr(Ty::I64, descriptor(ty))
    }

    /// The first word of an `interface` that holds the concrete type `ty`.
    fn first_word(&mut self, ty: TypeId, interface: TypeId) -> Value {
        self.addr(Ty::I64, if interface.is_empty_interface() { descriptor(ty) } else { itab(ty, interface) })
    }

    /// `operand` as a value of an interface type that it implements.
    pub fn make_interface(&mut self, operand: Typed, to: TypeId) -> Value {
        if operand.ty.is_interface() {
            return self.change_interface(operand, to);
        }
        self.need(Need::InInterface(descriptor(operand.ty)));
        if self.options.no_optimize {
            self.need(Need::Debug(gust_symbols::Item::DebugType(operand.ty).sym()));
        }
        let words = [self.first_word(operand.ty, to), self.data_word(operand)];
        self.op(Op::Make, Ty::IFACE, &words)
    }

    fn data_word(&mut self, Typed { value, ty }: Typed) -> Value {
        let whole = self.ty(value);
        if ty.is_direct_in_interface() {
            return self.only_scalar(value);
        }
        if whole.size() == 0 {
            return self.zero_base();
        }
        if whole.size() == 1 && !whole.is_large() {
            let byte = self.only_scalar(value);
            let index = self.resize(byte, Ty::I64, false);
            let table = self.addr(Ty::PTR, Sym::data(name!("runtime.staticuint64s")));
            return self.element_address(table, index, WORD);
        }
        self.static_copy(value).unwrap_or_else(|| {
            let kind = match whole {
                Ty::STRING if ty.is_string() => BoxKind::String,
                Ty::SLICE if ty.elem().is_some() && ty.fields().is_empty() => BoxKind::Slice,
                _ => BoxKind::Plain,
            };
            self.inst(Op::Box, Ty::PTR, kind as i64, storage(whole), &[value])
        })
    }

    /// The one scalar in a value that has no others.
    pub(super) fn only_scalar(&mut self, mut value: Value) -> Value {
        while self.ty(value).is_aggregate() {
            let fields = self.ty(value).fields();
            value = self.part(value, fields.iter().position(|field| field.ty.size() != 0).unwrap_or(0));
        }
        value
    }

    /// The value of layout `ty` whose one scalar is `word`.
    fn wrap_scalar(&mut self, word: Value, ty: Ty) -> Value {
        if ty.size() == 0 {
            return self.zero(ty);
        }
        if !ty.is_aggregate() {
            return word;
        }
        let count = ty.fields().len().max(1);
        let parts: Vec<_> = (0..count).map(|index| self.wrap_scalar(word, ty.part(index).ty)).collect();
        self.op(Op::Make, ty, &parts)
    }

    /// Where the value of concrete type `ty` is that an interface with this data word holds.
    pub fn unbox(&mut self, data: Value, ty: TypeId) -> Place {
        if ty.is_direct_in_interface() {
            Place::Value(self.wrap_scalar(data, layout(ty)))
        } else if self.func[data].op == Op::Box && self.ty(self.func.arg(data, 0)) == layout(ty) {
            Place::Value(self.func.arg(data, 0))
        } else {
            Place::Memory(data)
        }
    }

    /// The concrete type in an interface with this first word, if that is a constant.
    pub(crate) fn known_type(&self, word: Value) -> Option<TypeId> {
        let inst = &self.func[word];
        match Item::of(inst.sym).filter(|_| inst.op == Op::Addr)? {
            Item::Type(ty) | Item::Itab { ty, .. } => Some(ty),
            _ => None,
        }
    }

    /// The descriptor of what a non-nil `interface` with this first word holds.
    fn dynamic_type(&mut self, word: Value, interface: TypeId) -> Value {
        if interface.is_empty_interface() { word } else { self.load_at(Ty::I64, word, ITAB_TYPE_OFFSET) }
    }

    fn change_interface(&mut self, operand: Typed, to: TypeId) -> Value {
        if operand.ty == to || operand.ty.is_empty_interface() && to.is_empty_interface() {
            return operand.value;
        }
        let [word, data] = self.parts(operand.value);
        let word = self.word_for(word, operand.ty, to);
        self.op(Op::Make, Ty::IFACE, &[word, data])
    }

    /// The first word that interface `to` needs for what is in a `from` with first word `word`, or nil if
    /// that is nil or does not implement `to`.
    pub fn word_for(&mut self, word: Value, from: TypeId, to: TypeId) -> Value {
        if from == to || from.is_empty_interface() && to.is_empty_interface() {
            return word;
        }
        if let Some(known) = self.known_type(word) {
            return if known.implements(to) { self.first_word(known, to) } else { self.word(0) };
        }
        if !to.is_empty_interface() {
            return self.find_itab(word, from, to, true);
        }
        let mut done = self.join();
        let is_nil = self.compare_with(Op::Eq, word, 0);
        self.join_if(is_nil, UNLIKELY, &mut done, [word]);
        let ty = self.dynamic_type(word, from);
        self.merge(done, [ty])[0]
    }

    /// This stays one call, so that the inliner can replace it where it learns what `word` is.
    fn find_itab(&mut self, word: Value, from: TypeId, interface: TypeId, can_fail: bool) -> Value {
        let function = Item::FindItab { interface, from_empty: from.is_empty_interface(), can_fail };
        let call = self.call(function.sym(), CallInfo::with_effects(&[]), tuple(&[Ty::I64]), &[word]);
        self.result(call, 0)
    }

    /// Panics if the first word of an interface that is asserted to be a `to` is nil.
    pub fn require_value(&mut self, word: Value, to: TypeId) {
        let is_nil = self.compare_with(Op::Eq, word, 0);
        self.when(is_nil, UNLIKELY, |code| {
            let wanted = code.type_word(to);
            code.raise(Routine::PanicNilAssertion, &[wanted]);
        });
    }

    /// Whether an `interface` with this first word holds the concrete type `ty`.
    pub fn holds(&mut self, word: Value, interface: TypeId, ty: TypeId) -> Holds {
        match self.known_type(word) {
            Some(known) if known == ty => Holds::Always,
            Some(_) => Holds::Never,
            None if !interface.is_empty_interface() && !ty.implements(interface) => Holds::Never,
            None => {
                let expected = self.first_word(ty, interface);
                Holds::When(self.compare(Op::Eq, word, expected))
            }
        }
    }

    fn truth(&mut self, holds: Holds) -> Value {
        match holds {
            Holds::When(condition) => condition,
            _ => self.boolean(matches!(holds, Holds::Always)),
        }
    }

    /// `operand.(to)`.
    pub fn assert(&mut self, operand: Typed, to: TypeId) -> Place {
        let [word, data] = self.parts(operand.value);
        if to.is_interface() {
            let is_certain = operand.ty == to
                || to.is_empty_interface()
                || self.known_type(word).is_some_and(|known| known.implements(to));
            let word = if is_certain {
                self.require_value(word, to);
                self.word_for(word, operand.ty, to)
            } else {
                self.find_itab(word, operand.ty, to, false)
            };
            return Place::Value(self.op(Op::Make, Ty::IFACE, &[word, data]));
        }
        let holds = self.holds(word, operand.ty, to);
        if !matches!(holds, Holds::Always) {
            let (holds, passed) = (self.truth(holds), self.new_block());
            self.jump_if(holds, LIKELY, passed);
            let args = [word, self.type_word(to), self.type_word(operand.ty)];
            let is_empty = operand.ty.is_empty_interface();
            self.raise(if is_empty { Routine::PanicEmptyAssertion } else { Routine::PanicAssertion }, &args);
            self.start(passed);
        }
        self.unbox(data, to)
    }

    /// The two-valued form of `operand.(to)`.
    pub fn try_assert(&mut self, operand: Typed, to: TypeId) -> [Value; 2] {
        let [word, data] = self.parts(operand.value);
        if to.is_interface() {
            let word = self.word_for(word, operand.ty, to);
            let (ok, nil) = (self.compare_with(Op::Ne, word, 0), self.zero(Ty::PTR));
            let data = self.select(ok, data, nil);
            return [self.op(Op::Make, Ty::IFACE, &[word, data]), ok];
        }
        let holds = self.holds(word, operand.ty, to);
        let data = match holds {
            Holds::Always => data,
            Holds::Never => return [self.zero(layout(to)), self.boolean(false)],
            Holds::When(ok) => {
                let absent = if to.is_direct_in_interface() {
                    self.zero(Ty::PTR)
                } else {
                    self.addr(Ty::PTR, zeros(to.size()))
                };
                self.select(ok, data, absent)
            }
        };
        let place = self.unbox(data, to);
        [self.read(place, layout(to)), self.truth(holds)]
    }

    /// As [`Self::equal_or_leave`], for an interface and a value of a concrete type.
    pub fn equal_to_concrete(
        &mut self,
        interface: Typed,
        ty: TypeId,
        other: Place,
        unequal: gust_ssa::Block,
    ) -> Value {
        if !ty.is_comparable() {
            // Only a type argument gets here, and the comparison of interfaces raises the right panic.
            let value = self.read(other, layout(ty));
            let other = self.make_interface(Typed { value, ty }, interface.ty);
            return self.equal_or_leave(
                interface.ty,
                Place::Value(interface.value),
                Place::Value(other),
                unequal,
            );
        }
        let [word, data] = self.parts(interface.value);
        let holds = self.holds(word, interface.ty, ty);
        let holds = self.truth(holds);
        self.jump_unless(holds, EVEN, unequal);
        let held = self.unbox(data, ty);
        self.equal_or_leave(ty, held, other, unequal)
    }
}
