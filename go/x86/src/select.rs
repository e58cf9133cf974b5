//! Picks the form that fits an instruction's operands.

use smallvec::SmallVec;

use crate::form::{self, Encoding, Form, Slot};
use crate::spelling::{Filter, Order};
use crate::{Class, Memory, Mnemonic, Modifiers, Operand, Register};

pub(crate) const INVALID: &str = "invalid instruction";

type Operands = SmallVec<[Operand; 5]>;

/// A form, and an operand for each of its slots.
pub(crate) struct Choice {
    pub form: &'static Form,
    pub operands: Operands,
    /// The opmask register, or 0 for none.
    pub mask: u8,
}

pub(crate) fn choose(
    mnemonic: &Mnemonic,
    modifiers: Modifiers,
    written: &[Operand],
) -> Result<Choice, &'static str> {
    let mut problem = INVALID;
    for reading in &mnemonic.0 {
        let Some(operands) = reorder(reading.order, written) else { continue };
        for form in reading.forms.iter().filter(|form| allows(reading.filter, form)) {
            if modifiers != Modifiers::default() && form.encoding != Encoding::Evex {
                continue;
            }
            let swapped = || (reading.order == Order::Either).then(|| fit(form, written))?;
            let Some(choice) = fit(form, &operands).or_else(swapped) else { continue };
            match check(&choice, modifiers) {
                Ok(()) => return Ok(choice),
                Err(reason) => problem = reason,
            }
        }
    }
    Err(problem)
}

fn reorder(order: Order, written: &[Operand]) -> Option<Operands> {
    let reversed = |operands: &[Operand]| operands.iter().rev().copied().collect();
    let is_implied = |operand: &Operand| {
        matches!(operand, Operand::Register(Register { class: Class::Xmm | Class::Float, number: 0 }))
    };
    Some(match (order, written) {
        (Order::Reversed | Order::Either, _) => reversed(written),
        (Order::AsWritten, _) => written.into(),
        (Order::PredicateLast, &[source, destination, predicate]) => {
            [destination, source, predicate][..].into()
        }
        (Order::RepeatDestination, &[source, destination]) => [destination, destination, source][..].into(),
        (Order::ImpliedSource, [first, rest @ ..]) if is_implied(first) => reversed(rest),
        (Order::ImpliedDestination, [rest @ .., last]) if is_implied(last) => reversed(rest),
        (Order::TopOfStack, [first, Operand::Register(Register { class: Class::Float, number: 1 })])
            if is_implied(first) =>
        {
            Operands::new()
        }
        (Order::ZeroExtended, [Operand::Immediate(0x8000_0000..=0xffff_ffff), Operand::Register(_)]) => {
            reversed(written)
        }
        _ => return None,
    })
}

fn allows(filter: Filter, form: &Form) -> bool {
    match filter {
        Filter::Any => true,
        Filter::Width(width) => form.width == width,
        Filter::Widths(width, source) => (form.width, form.source_width) == (width, source),
        Filter::MemoryBytes(bytes) if form.slots.contains(&Slot::Memory) => form.memory_bytes == bytes,
        Filter::MemoryBytes(bytes) => bytes == 8,
        Filter::VectorLength(length) => form.length == length,
        Filter::Segment => {
            form.width == 32
                && form.slots.iter().any(|slot| matches!(slot, Slot::Register(Class::Segment, _)))
        }
    }
}

/// An opmask stands just after the destination, in Intel's order.
fn fit(form: &'static Form, operands: &[Operand]) -> Option<Choice> {
    let mask = match operands.get(1) {
        _ if operands.len() == form.slots.len() && !form.has(form::NEEDS_MASK) => 0,
        Some(&Operand::Register(Register { class: Class::Mask, number: number @ 1.. }))
            if operands.len() == form.slots.len() + 1 && form.has(form::MASK) =>
        {
            number
        }
        _ => return None,
    };
    let unmasked =
        operands.iter().enumerate().filter(|&(at, _)| mask == 0 || at != 1).map(|(_, operand)| *operand);
    let all_fit = form.slots.iter().zip(unmasked.clone()).all(|(&slot, operand)| fits(form, slot, operand));
    all_fit.then(|| Choice { form, operands: unmasked.collect(), mask })
}

fn fits(form: &Form, slot: Slot, operand: Operand) -> bool {
    let is_in = |register: Register, class| {
        let is_byte_view = class == Class::Byte && matches!(register.class, Class::General | Class::HighByte);
        (register.class == class || is_byte_view) && (register.number < 16 || form.encoding == Encoding::Evex)
    };
    match (slot, operand) {
        (Slot::Register(class, _) | Slot::RegisterOrMemory(class), Operand::Register(register)) => {
            is_in(register, class)
        }
        (Slot::Fixed(class, number), Operand::Register(register)) => {
            is_in(register, class) && register.number == number
        }
        (Slot::Quad(class), Operand::Quad(register)) => is_in(register, class),
        (Slot::Memory | Slot::RegisterOrMemory(_), Operand::Memory(memory)) => {
            memory.index.is_none_or(|(index, _)| index.class == Class::General && index != Register::SP)
        }
        (Slot::VectorMemory(class), Operand::Memory(memory)) => {
            memory.index.is_some_and(|(index, _)| is_in(index, class))
        }
        (Slot::SignedByte, Operand::Immediate(value)) => i8::try_from(value).is_ok(),
        (Slot::Immediate(0), Operand::Immediate(value)) => value == 1,
        (Slot::Immediate(8), Operand::Immediate(_)) => true,
        (Slot::Immediate(1), Operand::Immediate(lane)) if is_extractps(form) => (0..4).contains(&lane),
        (Slot::Immediate(1), Operand::Immediate(value)) if form.width != 8 => (-128..256).contains(&value),
        // As in Go, any constant of 32 bits will do, signed or not, and is cut to size.
        (Slot::Immediate(_), Operand::Immediate(value)) => {
            (i64::from(i32::MIN)..=i64::from(u32::MAX)).contains(&value)
        }
        _ => false,
    }
}

/// The rules that go beyond each operand by itself.
fn check(choice: &Choice, modifiers: Modifiers) -> Result<(), &'static str> {
    let form = choice.form;
    let memory = choice.operands.iter().find_map(|operand| match operand {
        Operand::Memory(memory) => Some(memory),
        _ => None,
    });
    let rules = [
        (modifiers.zeroing && !form.has(form::ZEROING), "unsupported zeroing"),
        (modifiers.zeroing && choice.mask == 0, "mask register must be specified for .Z instructions"),
        (modifiers.broadcast && form.broadcast_scale == 0, "unsupported broadcast"),
        (modifiers.broadcast && memory.is_none(), "illegal broadcast without memory argument"),
        (modifiers.rounding.is_some() && !form.has(form::ROUNDING), "unsupported rounding"),
        (modifiers.rounding.is_some() && memory.is_some(), "illegal rounding with memory argument"),
        (modifiers.suppress_exceptions && !form.has(form::SAE), "unsupported SAE"),
        (modifiers.suppress_exceptions && memory.is_some(), "illegal SAE with memory argument"),
    ];
    if let Some((_, problem)) = rules.into_iter().find(|&(is_broken, _)| is_broken) {
        return Err(problem);
    }
    if matches!(form.slots.get(1), Some(Slot::VectorMemory(_))) {
        check_gather(&choice.operands)
    } else {
        Ok(())
    }
}

/// A gather faults if two of its registers are one.
fn check_gather(operands: &[Operand]) -> Result<(), &'static str> {
    let number = |operand: &Operand| match *operand {
        Operand::Register(register) | Operand::Memory(Memory { index: Some((register, _)), .. }) => {
            Some(register.number)
        }
        _ => None,
    };
    match operands.iter().filter_map(number).collect::<SmallVec<[u8; 3]>>()[..] {
        [a, b] if a == b => Err("index and destination registers should be distinct"),
        [a, b, c] if a == b || a == c || b == c => {
            Err("mask, index, and destination registers should be distinct")
        }
        _ => Ok(()),
    }
}

/// The one instruction whose immediate Go checks against what it means.
fn is_extractps(form: &Form) -> bool {
    (form.encoding, form.map, form.opcode) == (Encoding::Legacy, 3, 0x17)
}
