//! Operands, as they are written.

use gust_base::{HashMap, Name};
use gust_object::{Abi, Sym};
use gust_x86::{Base, Class, Memory, Register};

use crate::expression::Cursor;
use crate::lexer::Token;
use crate::{Options, Outcome};

/// What an address counts from, beyond the hardware's registers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Anchor {
    None,
    Symbol(Sym),
    /// `name+n(FP)`.
    Arguments,
    /// `name-n(SP)`: the top of the locals.
    Locals,
    /// Where `g` is kept.
    ThreadLocal,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Address {
    pub anchor: Anchor,
    pub memory: Memory,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Argument {
    Register(Register),
    /// `TLS` by itself.
    ThreadPointer,
    /// `[Z0-Z3]`.
    Quad(Register),
    Memory(Address),
    /// `*x(SB)`.
    Through(Address),
    /// `$x(SB)`.
    AddressOf(Address),
    Integer(i64),
    Float(f64),
    String(Name),
    Label(Name),
    /// `n(PC)`, which counts statements.
    Relative(i64),
}

/// What a name means where a register may stand.
#[derive(Clone, Copy, PartialEq)]
enum Reserved {
    Machine(Register),
    StaticBase,
    FramePointer,
    ProgramCounter,
    ThreadPointer,
}

/// A symbol's name, before it is known what it is used for.
struct Spelled {
    name: Name,
    is_local: bool,
    abi: Abi,
}

pub(crate) struct Parser<'a> {
    options: &'a Options<'a>,
    /// What makes this file's local names unique.
    local_prefix: String,
    reserved: HashMap<Name, Option<Reserved>>,
    link_names: HashMap<(Name, bool), Name>,
}

impl<'a> Parser<'a> {
    pub fn new(file_name: &str, options: &'a Options<'a>) -> Self {
        let local_prefix = format!("{}.{file_name}<>", options.prefix);
        Self { options, local_prefix, reserved: HashMap::default(), link_names: HashMap::default() }
    }

    pub fn argument(&mut self, tokens: &[Token]) -> Outcome<Argument> {
        let mut cursor = Cursor(tokens);
        let is_immediate = cursor.accept(b'$');
        let has_star = !is_immediate && cursor.accept(b'*');
        let argument = match (self.value(&mut cursor)?, is_immediate) {
            (Argument::Integer(displacement), false) => {
                let memory = Memory { displacement, ..Memory::default() };
                Argument::Memory(Address { anchor: Anchor::None, memory })
            }
            // The star of an indirect jump is optional, unless the operand could be the target itself.
            (Argument::Memory(address @ Address { anchor: Anchor::Symbol(_), .. }), _) if has_star => {
                Argument::Through(address)
            }
            (Argument::Memory(address), true) => Argument::AddressOf(address),
            (Argument::Float(_) | Argument::String(_), false) => {
                return Err("constant must be an immediate".into());
            }
            (constant @ (Argument::Integer(_) | Argument::Float(_) | Argument::String(_)), true) => constant,
            (Argument::Label(name), true) => {
                return Err(format!("{name} is neither a constant nor a symbol(SB)"));
            }
            (_, true) => return Err("illegal use of '$'".into()),
            (other, false) => other,
        };
        cursor.expect_end().map(|()| argument)
    }

    fn reserved(&mut self, token: Option<&Token>) -> Option<Reserved> {
        let &Token::Identifier(name) = token? else { return None };
        *self.reserved.entry(name).or_insert_with(|| match name.as_str() {
            "SB" => Some(Reserved::StaticBase),
            "FP" => Some(Reserved::FramePointer),
            "PC" => Some(Reserved::ProgramCounter),
            "TLS" => Some(Reserved::ThreadPointer),
            "g" => Some(Reserved::Machine(Register::general(14))),
            other => Register::named(other).map(Reserved::Machine),
        })
    }

    fn value(&mut self, cursor: &mut Cursor) -> Outcome<Argument> {
        match (self.reserved(cursor.0.first()), cursor.0) {
            (Some(reserved), _) => match (cursor.next(), reserved) {
                (_, Reserved::Machine(register)) => Ok(Argument::Register(register)),
                (_, Reserved::ThreadPointer) => Ok(Argument::ThreadPointer),
                _ => Err("illegal use of a pseudo-register".into()),
            },
            (_, &[Token::Identifier(label)]) => {
                cursor.next();
                Ok(Argument::Label(label))
            }
            (_, &[Token::Identifier(name), ..]) => self.named_address(name, cursor).map(Argument::Memory),
            (_, &[Token::String(text), ref rest @ ..]) => {
                cursor.0 = rest;
                Ok(Argument::String(text))
            }
            (_, [Token::Mark(b'['), ..]) => self.quad(cursor),
            (_, tokens) if tokens.iter().any(|token| matches!(token, Token::Float(_))) => {
                cursor.float().map(Argument::Float)
            }
            (_, [Token::Mark(b'('), next, ..]) if self.reserved(Some(next)).is_some() => {
                self.indirect(0, cursor)
            }
            _ => {
                let value = cursor.integer()?;
                if cursor.0.is_empty() { Ok(Argument::Integer(value)) } else { self.indirect(value, cursor) }
            }
        }
    }

    fn register(&mut self, cursor: &mut Cursor) -> Outcome<Reserved> {
        let reserved = self.reserved(cursor.0.first()).ok_or_else(|| cursor.unexpected("register"))?;
        cursor.next();
        Ok(reserved)
    }

    fn quad(&mut self, cursor: &mut Cursor) -> Outcome<Argument> {
        cursor.expect(b'[')?;
        let first = self.register(cursor)?;
        cursor.expect(b'-')?;
        let last = self.register(cursor)?;
        cursor.expect(b']')?;
        match first {
            Reserved::Machine(first)
                if last == Reserved::Machine(Register { number: first.number + 3, ..first }) =>
            {
                Ok(Argument::Quad(first))
            }
            _ => Err("invalid instruction: a register list holds four in a row".into()),
        }
    }

    /// `(register)` or `(register*scale)`, with the scale as a power of two.
    fn parenthesized(&mut self, cursor: &mut Cursor) -> Outcome<(Reserved, Option<u8>)> {
        cursor.expect(b'(')?;
        let register = self.register(cursor)?;
        let shift = match cursor.accept(b'*').then(|| cursor.next()) {
            None => None,
            Some(Some(Token::Integer(scale @ (1 | 2 | 4 | 8)))) => Some(scale.ilog2() as u8),
            Some(_) => return Err("bad scale".into()),
        };
        cursor.expect(b')').map(|()| (register, shift))
    }

    fn indirect(&mut self, displacement: i64, cursor: &mut Cursor) -> Outcome<Argument> {
        let mut address =
            Address { anchor: Anchor::None, memory: Memory { displacement, ..Memory::default() } };
        match self.parenthesized(cursor)? {
            (Reserved::ProgramCounter, None) => return Ok(Argument::Relative(displacement)),
            (Reserved::StaticBase | Reserved::FramePointer, _) => {
                return Err("cannot reference SB or FP without a symbol".into());
            }
            (Reserved::Machine(base @ Register { class: Class::General, .. }), None) => {
                address.memory.base = Base::Register(base.number);
            }
            (
                segment @ (Reserved::ThreadPointer
                | Reserved::Machine(Register { class: Class::Segment, .. })),
                None,
            ) => {
                set_index(&mut address, segment, 0)?;
            }
            (index, Some(shift)) => {
                return set_index(&mut address, index, shift).map(|()| Argument::Memory(address));
            }
            _ => return Err("invalid instruction: bad base register".into()),
        }
        self.index(address, cursor).map(Argument::Memory)
    }

    fn index(&mut self, mut address: Address, cursor: &mut Cursor) -> Outcome<Address> {
        if cursor.0.first() == Some(&Token::Mark(b'(')) {
            let (index, shift) = self.parenthesized(cursor)?;
            set_index(&mut address, index, shift.unwrap_or(0))?;
        }
        Ok(address)
    }

    fn named_address(&mut self, name: Name, cursor: &mut Cursor) -> Outcome<Address> {
        cursor.next();
        let spelled = self.attributes(name, cursor)?;
        let has_offset = matches!(cursor.0.first(), Some(Token::Mark(b'+' | b'-')));
        let displacement = if has_offset { cursor.integer()? } else { 0 };
        let (anchor, base) = match self.parenthesized(cursor)? {
            (Reserved::StaticBase, None) => (Anchor::Symbol(self.symbol(&spelled)), Base::Instruction),
            (Reserved::FramePointer, None) => (Anchor::Arguments, Base::Register(Register::SP.number)),
            (Reserved::Machine(Register::SP), None) => (Anchor::Locals, Base::Register(Register::SP.number)),
            _ => return Err(format!("expected pseudo-register after {name}")),
        };
        self.index(Address { anchor, memory: Memory { base, displacement, ..Memory::default() } }, cursor)
    }

    /// `<>` or an ABI selector, if one follows a name.
    fn attributes(&self, name: Name, cursor: &mut Cursor) -> Outcome<Spelled> {
        let plain = Spelled { name, is_local: false, abi: Abi::Stack };
        if !cursor.accept(b'<') {
            return Ok(plain);
        }
        if cursor.accept(b'>') {
            return Ok(Spelled { is_local: true, ..plain });
        }
        if !self.options.allow_abi_selectors {
            return Err(format!(
                "ABI selector only permitted when compiling runtime, reference was to {name:?}"
            ));
        }
        let abi = match cursor.next() {
            Some(Token::Identifier(selector)) if selector.as_str() == "ABI0" => Abi::Stack,
            Some(Token::Identifier(selector)) if selector.as_str() == "ABIInternal" => Abi::Internal,
            _ => return Err(format!("malformed ABI selector in reference to {name:?}")),
        };
        cursor.expect(b'>').map(|()| Spelled { abi, ..plain })
    }

    fn symbol(&mut self, spelled: &Spelled) -> Sym {
        let name = *self.link_names.entry((spelled.name, spelled.is_local)).or_insert_with(|| {
            let name = spelled.name.as_str().replace('·', ".").replace('∕', "/");
            // Go binds these by name alone, and generated code relies on that.
            let is_local = spelled.is_local && !name.starts_with("runtime.morestack");
            let file = if is_local { self.local_prefix.as_str() } else { "" };
            let package = if name.starts_with('.') { self.options.prefix } else { "" };
            Name::new(&format!("{file}{package}{name}"))
        });
        Sym::named(name, spelled.abi)
    }
}

fn set_index(address: &mut Address, index: Reserved, shift: u8) -> Outcome<()> {
    match index {
        // The base register was loaded from `TLS`, which an executable has no need to do.
        Reserved::ThreadPointer => {
            let memory = Memory { segment: Some(Register::FS), base: Base::Zero, ..address.memory };
            *address = Address { anchor: Anchor::ThreadLocal, memory };
        }
        Reserved::Machine(segment @ Register { class: Class::Segment, .. }) => {
            address.memory.segment = Some(segment)
        }
        Reserved::Machine(index) => address.memory.index = Some((index, shift)),
        _ => return Err("invalid instruction: bad index register".into()),
    }
    Ok(())
}
