//! The built-in functions, and those of package `unsafe`.

use gust_ssa::{Op, Ty, Value};
use gust_syntax::{Node, NodeId};
use gust_types::{Builtin, Meaning, TypeId, TypeKind};

use super::Walker;
use super::expr::{array_length, is_map};
use super::order::Operands;
use crate::emit::{FrameUse, Growth, Place, Typed, key_and_elem};
use crate::layout::layout;
use crate::routines::Routine;

/// The arguments of an `append` after the first, evaluated.
pub(super) enum Appended {
    Elements(crate::emit::Values),
    All(Value),
    /// `make([]T, count)...`.
    Zeros(Value),
}

impl Walker<'_> {
    pub(super) fn arguments(&self, call: NodeId) -> &'static [NodeId] {
        let Node::Call { args, .. } = self.file[call] else { panic!("the node is not a call") };
        self.list(args)
    }

    /// The result of a call of `builtin`, if it has one.
    pub(super) fn builtin(&mut self, node: NodeId, builtin: Builtin) -> Option<Value> {
        let args = self.arguments(node);
        Some(match builtin {
            Builtin::Len | Builtin::Cap => self.length(node, args[0], builtin == Builtin::Cap),
            Builtin::Make => self.make(node, args),
            Builtin::New => self.new_variable(node, args[0]),
            Builtin::Append => {
                let (slice, appended) = self.append_operands(node, true);
                self.append(node, slice.expect("it was asked for"), appended, None)
            }
            Builtin::Sizeof => self.code.word_of(self.type_of(args[0]).size()),
            Builtin::Alignof => self.code.word_of(self.type_of(args[0]).align()),
            Builtin::Offsetof => self.code.word_of(self.offset_of(args[0])),
            _ => {
                let operands = self.builtin_operands(node, builtin, true);
                self.at(node);
                return self.apply_builtin(builtin, self.type_of(node), &operands);
            }
        })
    }

    /// The arguments of a built-in function that takes only values. Unless it runs `at_once`, they are kept.
    pub(super) fn builtin_operands(&mut self, node: NodeId, builtin: Builtin, at_once: bool) -> Operands {
        let args = self.arguments(node);
        match (builtin, args) {
            (Builtin::Panic, &[arg]) => {
                self.hoist(arg);
                Operands::from_slice(&[Typed { value: self.expr_as(arg, TypeId::ANY), ty: TypeId::ANY }])
            }
            (Builtin::Delete, &[map, key]) => {
                self.hoist_all(args);
                let (map, key) = self.map_operands(map, key, at_once);
                let ty = key_and_elem(map.ty).0;
                Operands::from_slice(&[map, Typed { value: self.code.read(key, layout(ty)), ty }])
            }
            _ => self.evaluate_all(args),
        }
    }

    /// Applies a built-in function whose result, if any, has type `ty`.
    pub(super) fn apply_builtin(
        &mut self,
        builtin: Builtin,
        ty: TypeId,
        operands: &[Typed],
    ) -> Option<Value> {
        let code = &mut self.code;
        let elem = |ty: TypeId| ty.elem().expect("the operand has elements");
        match (builtin, operands) {
            (Builtin::Print | Builtin::Println, _) => code.print(operands, builtin == Builtin::Println),
            (Builtin::Panic, [value]) => code.raise(Routine::Panic, &[value.value]),
            (Builtin::Close, [channel]) => code.run(Routine::Close, &[channel.value]),
            (Builtin::Delete, &[map, key]) => {
                let key = code.assignable(key, key_and_elem(map.ty).0);
                code.map_delete(map, Place::Value(key));
            }
            (Builtin::Clear, &[map]) if is_map(map.ty) => code.map_clear(map),
            (Builtin::Clear, [slice]) => {
                let [data, length] = code.parts(slice.value);
                code.clear_elements(layout(elem(slice.ty)), data, length);
            }
            (Builtin::Copy, [to, from]) => return Some(code.copy(elem(to.ty), to.value, from.value)),
            (Builtin::Recover, []) => {
                code.inlinable = false;
                return Some(code.routine_value(Routine::Recover, &[]));
            }
            _ => return Some(self.pure_builtin(builtin, ty, operands)),
        }
        None
    }

    fn pure_builtin(&mut self, builtin: Builtin, ty: TypeId, operands: &[Typed]) -> Value {
        let code = &mut self.code;
        match (builtin, operands) {
            (Builtin::Complex, [real, imaginary]) => {
                code.op(Op::Make, layout(ty), &[real.value, imaginary.value])
            }
            (Builtin::Real | Builtin::SliceData | Builtin::StringData, [operand]) => {
                code.part(operand.value, 0)
            }
            (Builtin::Imag, [operand]) => code.part(operand.value, 1),
            (Builtin::Min | Builtin::Max, [first, rest @ ..]) => rest
                .iter()
                .fold(first.value, |best, next| code.extreme(builtin == Builtin::Max, ty, best, next.value)),
            (Builtin::Add, &[pointer, offset]) => {
                let offset = code.widen(offset);
                let sum = code.binary(Op::PtrAdd, pointer.value, offset);
                code.check_derivation(sum, &[pointer.value]);
                sum
            }
            (Builtin::Slice, &[pointer, length]) => {
                let (length, size) = (code.widen(length), ty.elem().map_or(0, TypeId::size));
                let panics = [Routine::PanicUnsafeSliceLength, Routine::PanicUnsafeSliceNil];
                code.check_unsafe_length(pointer.value, length, size, panics);
                code.check_extent(pointer.value, ty.elem(), length);
                code.make_header(pointer.value, length, length)
            }
            (Builtin::String, &[pointer, length]) => {
                let length = code.widen(length);
                let panics = [Routine::PanicUnsafeStringLength, Routine::PanicUnsafeStringNil];
                code.check_unsafe_length(pointer.value, length, 1, panics);
                code.check_extent(pointer.value, None, length);
                code.op(Op::Make, Ty::STRING, &[pointer.value, length])
            }
            _ => panic!("{builtin:?} cannot take {} operands", operands.len()),
        }
    }

    fn offset_of(&self, selector: NodeId) -> u64 {
        let selector = self.file.unparen(selector);
        let Node::Selector { x, .. } = self.file[selector] else { panic!("the operand is not a selector") };
        let (operand, mut offset) = (self.type_of(x), 0);
        let mut ty = operand.pointee().unwrap_or(operand);
        for index in self.body.selection(selector).expect("the selector was checked").member.path {
            offset += ty.field_offsets()[index as usize];
            ty = ty.fields()[index as usize].ty;
        }
        offset
    }

    /// Evaluates an array of which only the length is wanted, unless the language makes that a constant.
    pub(super) fn evaluate_if_not_constant(&mut self, array: NodeId) {
        if self.has_effects(array) {
            self.place(array);
        }
    }

    fn length(&mut self, node: NodeId, operand: NodeId, is_capacity: bool) -> Value {
        let ty = self.type_of(operand);
        self.hoist(operand);
        if let Some(length) = array_length(ty) {
            self.evaluate_if_not_constant(operand);
            return self.code.word_of(length);
        }
        if let Some((string, from)) =
            self.converted(operand).filter(|(_, from)| from.is_string() && !is_capacity)
        {
            let string = self.expr(string);
            let counts_runes = ty != from && ty.elem().is_some_and(|elem| elem.size() > 1);
            return if counts_runes {
                self.code.routine_value(Routine::CountRunes, &[string])
            } else {
                self.code.part(string, 1)
            };
        }
        let value = self.transient(operand);
        self.at(node);
        match ty.underlying_kind() {
            TypeKind::Map { .. } => self.code.map_length(value),
            TypeKind::Chan { .. } => self.code.routine_value(
                if is_capacity { Routine::ChannelCapacity } else { Routine::ChannelLength },
                &[value],
            ),
            _ => self.code.part(value, 1 + usize::from(is_capacity)),
        }
    }

    fn make(&mut self, node: NodeId, args: &[NodeId]) -> Value {
        let ty = self.type_of(node);
        self.hoist_all(&args[1..]);
        let [size, capacity] = [1, 2].map(|position| args.get(position).map(|&arg| self.index(arg).value));
        self.at(node);
        let size = size.unwrap_or_else(|| self.code.word(0));
        match *ty.underlying_kind() {
            TypeKind::Slice(elem) => self.code.make_slice(elem, size, capacity.unwrap_or(size)),
            TypeKind::Map { .. } => self.code.make_map(ty, size),
            _ => self.code.make_channel(ty, size),
        }
    }

    fn new_variable(&mut self, node: NodeId, operand: NodeId) -> Value {
        let ty = self.type_of(node).pointee().expect("`new` gives a pointer");
        let value = (self.body.meaning(operand) != Meaning::Type).then(|| self.evaluate(operand));
        self.at(node);
        let address = self.code.object(layout(ty));
        if let Some(value) = value {
            self.code.write(address, value);
        }
        address
    }

    /// Evaluates the arguments of `append`; the slice only `with_slice`.
    pub(super) fn append_operands(&mut self, node: NodeId, with_slice: bool) -> (Option<Value>, Appended) {
        let Node::Call { args, dots, .. } = self.file[node] else { panic!("the node is not a call") };
        let (args, ty) = (self.list(args), self.type_of(node));
        let elem = ty.elem().expect("`append` gives a slice");
        if self.is_tuple(args) {
            let mut values = self.evaluate_as(args, |index| if index == 0 { ty } else { elem });
            return (Some(values.remove(0)), Appended::Elements(values));
        }
        let other = self.file.unparen(args[args.len() - 1]);
        let count = match self.called_builtin(other) {
            Some(Builtin::Make) if dots && self.arguments(other).len() == 2 => Some(self.arguments(other)[1]),
            _ => None,
        };
        self.hoist(args[0]);
        match count {
            Some(count) => self.hoist(count),
            None => self.hoist_all(&args[1..]),
        }
        let slice = with_slice.then(|| self.expr(args[0]));
        let appended = match count {
            Some(count) => Appended::Zeros(self.index(count).value),
            None if dots && self.is_nil(other) => Appended::Elements(Default::default()),
            None if dots => Appended::All(self.transient(args[1])),
            None => Appended::Elements(args[1..].iter().map(|&arg| self.expr_as(arg, elem)).collect()),
        };
        (slice, appended)
    }

    /// Carries out an `append`, which updates the slice at `home` if that is given.
    pub(super) fn append(
        &mut self,
        node: NodeId,
        slice: Value,
        appended: Appended,
        home: Option<Value>,
    ) -> Value {
        let frame = match &appended {
            Appended::Elements(elements) if !elements.is_empty() => self.frame_use(self.arguments(node)[0]),
            _ => FrameUse::Never,
        };
        let growth = Growth { home, frame };
        self.at(node);
        let elem = self.type_of(node).elem().expect("`append` gives a slice");
        match appended {
            Appended::Elements(elements) => self.code.append(slice, &elements, growth),
            Appended::All(other) => self.code.append_all(elem, slice, other, growth),
            Appended::Zeros(count) => self.code.append_zeros(elem, slice, count, growth),
        }
    }
}
