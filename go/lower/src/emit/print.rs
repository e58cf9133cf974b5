//! `print` and `println`.

use gust_ssa::Ty;

use super::{Emitter, Typed};
use crate::routines::Routine;

impl Emitter<'_> {
    /// Prints the operands; for `println`, with spaces between them and a newline after.
    pub fn print(&mut self, operands: &[Typed], as_line: bool) {
        self.run(Routine::PrintLock, &[]);
        let mut text = Vec::new();
        for (index, &operand) in operands.iter().enumerate() {
            if as_line && index > 0 {
                text.push(b' ');
            }
            let routine = print_routine(operand, self.ty(operand.value));
            if let Some(constant) =
                self.string_constant(operand.value).filter(|_| routine == Routine::PrintString)
            {
                text.extend_from_slice(constant);
                continue;
            }
            self.print_text(&mut text);
            let value = if operand.ty.is_integer() { self.widen(operand) } else { operand.value };
            self.run(routine, &[value]);
        }
        text.extend(as_line.then_some(b'\n'));
        self.print_text(&mut text);
        self.run(Routine::PrintUnlock, &[]);
    }

    fn print_text(&mut self, text: &mut Vec<u8>) {
        if !text.is_empty() {
            let string = self.string(text);
            self.run(Routine::PrintString, &[string]);
            text.clear();
        }
    }
}

fn print_routine(Typed { ty, .. }: Typed, layout: Ty) -> Routine {
    let is_runtime_type = |name: &str| {
        ty.named().is_some_and(|(obj, _)| {
            obj.name().as_str() == name
                && obj.package().is_some_and(|package| package.path().as_str() == "runtime")
        })
    };
    match layout {
        Ty::F32 => Routine::PrintFloat32,
        Ty::F64 => Routine::PrintFloat64,
        Ty::COMPLEX64 => Routine::PrintComplex64,
        Ty::COMPLEX128 => Routine::PrintComplex128,
        Ty::STRING if is_runtime_type("quoted") => Routine::PrintQuoted,
        Ty::STRING => Routine::PrintString,
        Ty::SLICE | Ty::RAW_SLICE => Routine::PrintSlice,
        Ty::IFACE if ty.is_empty_interface() => Routine::PrintEmptyInterface,
        Ty::IFACE => Routine::PrintInterface,
        _ if ty.is_boolean() => Routine::PrintBool,
        _ if ty.is_signed() => Routine::PrintInt,
        _ if is_runtime_type("hex") => Routine::PrintHex,
        _ if ty.is_unsigned() => Routine::PrintUint,
        _ => Routine::PrintPointer,
    }
}
