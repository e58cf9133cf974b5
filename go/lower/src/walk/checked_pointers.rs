//! Which conversions get the checks of [`crate::pointer_checks`].

use gust_ssa::{FuncFlags, Value};
use gust_syntax::NodeId;
use gust_types::{Basic, TypeId};

use super::Walker;
use crate::emit::Typed;

fn is_unsafe_pointer(ty: TypeId) -> bool {
    ty.basic() == Some(Basic::UnsafePointer)
}

impl Walker<'_> {
    fn unchecked<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.code.func.flags.remove(FuncFlags::CHECKS_POINTERS);
        let result = lower(self);
        self.code.func.flags.insert(FuncFlags::CHECKS_POINTERS);
        result
    }

    /// The value of the conversion `node`, if it is to or from `unsafe.Pointer` and needs care.
    pub(super) fn checked_conversion(&mut self, node: NodeId, operand: NodeId) -> Option<Value> {
        let (from, to) = (self.type_of(operand), self.type_of(node));
        if let Some(elem) = to.pointee().filter(|_| is_unsafe_pointer(from)) {
            let value = self.expr(operand);
            self.at(node);
            self.code.check_pointee(value, elem);
            return Some(self.code.convert(Typed { value, ty: from }, to));
        }
        let is_to_pointer = from.is_integer() && is_unsafe_pointer(to);
        if !is_to_pointer && to.basic() != Some(Basic::Uintptr) {
            return None;
        }
        // The result of a call, and the `Data` of a header of `reflect`, may point anywhere.
        let is_exempt = self.is_ready(self.file.unparen(operand)) || self.is_header_data(operand);
        let first = self.code.next_value();
        // A check can move the stack, so there is none while an address may be held in an integer.
        let value = self.unchecked(|walker| walker.conversion(node, operand));
        if is_to_pointer && !is_exempt {
            self.at(node);
            self.code.check_arithmetic(value, first);
        }
        Some(value)
    }

    pub(super) fn is_checked_conversion(&self, node: NodeId) -> bool {
        self.code.checks_pointers() && self.converted(node).is_some_and(|(_, from)| is_unsafe_pointer(from))
    }

    /// `(*[N]T)(p)[:n:n]`, which claims only the elements up to its capacity, however large `N` is.
    pub(super) fn checked_slice(&mut self, node: NodeId, array: NodeId) -> Value {
        self.hoist_children(node);
        let place = self.unchecked(|walker| walker.place(array));
        let slice = self.slice(node, place);
        let elem = self.type_of(node).elem().expect("three indices give a slice");
        let [data, _, capacity] = self.code.parts(slice);
        self.code.check_elements(data, elem, capacity);
        slice
    }
}
