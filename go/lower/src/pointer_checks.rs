//! `-d=checkptr`, which `-race` implies: the runtime is asked whether each use of `unsafe` stays within
//! one object, and ends the program if it does not.
//!
//! As with the race detector's reports, the function that a check ends up in decides whether it stays.

use gust_ssa::{Func, FuncFlags, Op, Ty, Value};
use gust_types::TypeId;

use crate::emit::Emitter;
use crate::routines::{Routine, remove_calls};

/// Removes the checks that inlining brought into a function that must have none.
pub fn finish_pointer_checks(func: &mut Func) {
    use Routine::{CheckConversion, CheckPointerArithmetic, CheckUnsafeSlice, CheckUnsafeString};
    if !func.flags.contains(FuncFlags::CHECKS_POINTERS) {
        remove_calls(func, [CheckConversion, CheckPointerArithmetic, CheckUnsafeSlice, CheckUnsafeString]);
    }
}

impl Emitter<'_> {
    #[inline]
    pub fn checks_pointers(&self) -> bool {
        self.func.flags.contains(FuncFlags::CHECKS_POINTERS)
    }

    /// An `unsafe.Pointer` has become a pointer to `elem`.
    pub fn check_pointee(&mut self, pointer: Value, elem: TypeId) {
        // Arrays of bytes are by custom declared far longer than they are.
        if self.checks_pointers() && elem.align() > 1 {
            let one = self.word(1);
            self.check_elements(pointer, elem, one);
        }
    }

    /// An `unsafe.Pointer` has become the address of `count` values of type `elem`.
    pub fn check_elements(&mut self, pointer: Value, elem: TypeId, count: Value) {
        if elem.align() > 1 || elem.size() > 1 {
            let args = [self.retype_address(pointer, Ty::PTR), self.type_word(elem), count];
            self.run(Routine::CheckConversion, &args);
        }
    }

    /// `pointer` must point into the same object as one of `originals`.
    pub fn check_derivation(&mut self, pointer: Value, originals: &[Value]) {
        if self.checks_pointers() && !originals.contains(&pointer) {
            let originals = self.variadic(originals, Ty::SLICE);
            self.run(Routine::CheckPointerArithmetic, &[pointer, originals]);
        }
    }

    /// Checks what [`Self::pointer_from_integer`] gave for the same `first`.
    pub fn check_arithmetic(&mut self, pointer: Value, first: Value) {
        let originals = match (self.func[pointer].op, self.func.args(pointer)) {
            _ if pointer < first => return,
            (Op::PtrAdd, [base, _]) => vec![*base],
            (Op::IntToPtr, [_, bases @ ..]) => bases.to_vec(),
            _ => return,
        };
        self.check_derivation(pointer, &originals);
    }

    /// `unsafe.Slice` of `elem`, or without one `unsafe.String`.
    pub fn check_extent(&mut self, data: Value, elem: Option<TypeId>, length: Value) {
        if !self.checks_pointers() {
            return;
        }
        let data = self.retype_address(data, Ty::PTR);
        match elem.map(|elem| self.type_word(elem)) {
            Some(elem) => self.run(Routine::CheckUnsafeSlice, &[elem, data, length]),
            None => self.run(Routine::CheckUnsafeString, &[data, length]),
        }
    }
}
