//! Encodes instructions, keeping track of the stack pointer, and writes the code that a function's
//! frame needs.

use gust_base::Name;
use gust_object::{Reloc, RelocKind, Sym};
use gust_x86::{Base, Class, Memory, Modifiers, Operand, Register};
use smallvec::SmallVec;

use crate::code::{Code, Content, Jump};
use crate::parse::{Address, Anchor, Argument};
use crate::statement::Instruction;
use crate::{Line, Outcome};

/// A frame this small fits in the room that the runtime leaves below the stack guard.
const SMALL_FRAME: i32 = 128;
/// Taking more than this from the stack pointer might wrap around.
const BIG_FRAME: i32 = 4096;
const STACK_GUARD_OFFSET: i64 = 16;
const STACK_MAP_INDEX: usize = 1;
const G: Register = Register::general(14);
const SCRATCH: Register = Register::general(12);
const BELOW: Jump = Jump::If(2);
const BELOW_OR_EQUAL: Jump = Jump::If(6);

pub(crate) struct Emitter {
    pub code: Code,
    pub line: Line,
    /// The bytes that the function has put on the stack, by the text so far.
    stack: i32,
    locals: i32,
    /// 8 if the function saves the frame pointer, else 0.
    saved: i32,
    entry_label: usize,
    grow_label: usize,
}

impl Emitter {
    /// The caller's labels are those below `labels`.
    pub fn new(labels: usize, line: Line, locals: i32, saves_frame_pointer: bool) -> Self {
        let saved = if saves_frame_pointer { 8 } else { 0 };
        Self {
            code: Code::new(labels + 2),
            line,
            stack: 0,
            locals,
            saved,
            entry_label: labels,
            grow_label: labels + 1,
        }
    }

    pub fn has_small_frame(&self) -> bool {
        self.locals + self.saved < SMALL_FRAME
    }

    pub fn step(&mut self, content: Content) {
        self.code.begin(content, self.line, self.stack);
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.step(Content::Encoded);
        self.code.encoded.extend_from_slice(bytes);
    }

    pub fn jump(&mut self, kind: Jump, label: usize) {
        self.step(Content::Jump { kind, label, is_long: false });
    }

    /// A direct call or jump to another symbol.
    pub fn transfer(&mut self, opcode: &[u8], target: Sym) {
        self.bytes(opcode);
        self.code.relocs.push(Reloc::new(self.code.encoded.len() as u32, RelocKind::Call, target, 0));
        self.code.encoded.extend([0; 4]);
    }

    /// An instruction as the source has it, some of whose forms stand for other instructions.
    pub fn written(
        &mut self,
        instruction: &Instruction,
        modifiers: Modifiers,
        arguments: &[Argument],
    ) -> Outcome<()> {
        use Argument::{AddressOf, Float, Register as Direct, ThreadPointer};
        let name = instruction.name;
        let mut instead =
            |name, arguments: &[Argument]| self.encode(&Instruction::known(name), modifiers, arguments);
        match (name, arguments) {
            ("MOVQ" | "MOVD" | "MOVL", [ThreadPointer, Direct(_)]) => Ok(()),
            ("MOVQ" | "MOVD", &[AddressOf(address), to]) => instead("LEAQ", &[Argument::Memory(address), to]),
            ("MOVL", &[AddressOf(address), to]) => instead("LEAL", &[Argument::Memory(address), to]),
            (
                "MOVSS" | "MOVSD" | "VMOVSS" | "VMOVSD",
                &[Float(value), to @ Direct(Register { class: Class::Xmm, number: ..16 })],
            ) if value.to_bits() == 0 => instead("XORPS", &[to, to]),
            (_, &[Float(value), to]) => {
                self.encode(instruction, modifiers, &[float_constant(name, value)?, to])
            }
            ("CMPPD" | "CMPPS" | "CMPSD" | "CMPSS", &[a, b, Argument::Memory(Address { memory, .. })])
                if memory.base == Base::Zero =>
            {
                self.encode(instruction, modifiers, &[a, b, Argument::Integer(memory.displacement)])
            }
            _ => self.encode(instruction, modifiers, arguments),
        }
    }

    fn encode(
        &mut self,
        instruction: &Instruction,
        modifiers: Modifiers,
        arguments: &[Argument],
    ) -> Outcome<()> {
        let invalid = |problem: &str| format!("{problem}: {}", instruction.name);
        let mut operands = SmallVec::<[Operand; 5]>::new();
        let mut reference = None;
        for argument in arguments {
            operands.push(match *argument {
                Argument::Register(register) => Operand::Register(register),
                Argument::Quad(register) => Operand::Quad(register),
                Argument::Integer(value) => Operand::Immediate(value),
                Argument::Memory(address) | Argument::Through(address) => {
                    Operand::Memory(self.locate(address, &mut reference).map_err(invalid)?)
                }
                Argument::Label(name) => {
                    return Err(format!("illegal or missing addressing mode for symbol {name}"));
                }
                _ => return Err(invalid("invalid instruction")),
            });
        }
        self.step(Content::Encoded);
        let encoded = gust_x86::encode(&instruction.mnemonic, modifiers, &operands, &mut self.code.encoded);
        if let (Some(at), Some((kind, target, mut addend))) =
            (encoded.map_err(invalid)?.displacement, reference)
        {
            if kind == RelocKind::PcRelative {
                addend -= (self.code.encoded.len() - (at + 4)) as i64;
            }
            self.code.relocs.push(Reloc::new(at as u32, kind, target, addend));
        }
        self.stack = self.stack.wrapping_add(instruction.pushes);
        Ok(())
    }

    /// The hardware's view of an address. Sets `reference` if the linker must complete it.
    fn locate(
        &self,
        address: Address,
        reference: &mut Option<(RelocKind, Sym, i64)>,
    ) -> Result<Memory, &'static str> {
        let Address { anchor, memory } = address;
        let moved =
            |by: i32| Memory { displacement: memory.displacement.wrapping_add(i64::from(by)), ..memory };
        let (kind, target) = match anchor {
            Anchor::None => return Ok(memory),
            Anchor::Arguments => return Ok(moved(self.stack.wrapping_add(8))),
            Anchor::Locals => return Ok(moved(self.stack.wrapping_sub(self.saved))),
            _ if memory.index.is_some() => return Err("invalid instruction"),
            _ if i32::try_from(memory.displacement).is_err() => return Err("offset too large"),
            Anchor::Symbol(sym) => (RelocKind::PcRelative, sym),
            Anchor::ThreadLocal => (RelocKind::ThreadLocal, Sym::NONE),
        };
        *reference = Some((kind, target, memory.displacement));
        Ok(Memory { displacement: 0, ..memory })
    }

    /// An instruction of the assembler's own.
    fn generate(&mut self, name: &'static str, arguments: &[Argument]) {
        self.encode(&Instruction::known(name), Modifiers::default(), arguments).expect("frame code is valid");
    }

    pub fn adjust_stack(&mut self, size: i32) {
        // Of two instructions that do the same, the one whose constant fits a byte.
        let adds = size == 128 || size < 0 && size != -128;
        let (name, value) = if adds { ("ADDQ", -size) } else { ("SUBQ", size) };
        if size != 0 {
            self.generate(name, &[Argument::Integer(i64::from(value)), Argument::Register(Register::SP)]);
            self.stack = self.stack.wrapping_add(size);
        }
    }

    pub fn check_stack(&mut self) {
        let at = |memory| Argument::Memory(Address { anchor: Anchor::None, memory });
        let [g, sp, scratch] = [G, Register::SP, SCRATCH].map(Argument::Register);
        let memory = Memory { segment: Some(Register::FS), ..Memory::default() };
        self.code.bind(self.entry_label);
        self.generate("MOVQ", &[Argument::Memory(Address { anchor: Anchor::ThreadLocal, memory }), g]);
        let frame = self.locals + self.saved;
        let excess = i64::from(frame - SMALL_FRAME);
        if frame > BIG_FRAME {
            self.generate("MOVQ", &[sp, scratch]);
            self.generate("SUBQ", &[Argument::Integer(excess), scratch]);
            self.jump(BELOW, self.grow_label);
        } else if frame > SMALL_FRAME {
            self.generate("LEAQ", &[at(Memory::at(Register::SP, -excess)), scratch]);
        }
        let lowest = if frame > SMALL_FRAME { scratch } else { sp };
        self.generate("CMPQ", &[lowest, at(Memory::at(G, STACK_GUARD_OFFSET))]);
        self.jump(BELOW_OR_EQUAL, self.grow_label);
    }

    /// The stack check's slow path, which calls `grow` and starts over.
    pub fn grow_stack(&mut self, grow: Sym) {
        self.stack = 0;
        self.code.bind(self.grow_label);
        self.step(Content::PcData { table: STACK_MAP_INDEX, value: -1 });
        self.transfer(&[0xe8], grow);
        self.jump(Jump::Always, self.entry_label);
    }

    pub fn enter_frame(&mut self) {
        let [sp, bp] = [Register::SP, Register::BP].map(Argument::Register);
        if self.saved != 0 {
            self.generate("PUSHQ", &[bp]);
            self.generate("MOVQ", &[sp, bp]);
        }
        self.adjust_stack(self.locals);
    }

    /// Drops the frame and lets `leave` return. The code that follows still has the frame.
    pub fn leave_frame(&mut self, leave: impl FnOnce(&mut Self)) -> Outcome<()> {
        let frame = self.locals + self.saved;
        if self.stack != frame {
            return Err("unbalanced PUSH/POP".into());
        }
        self.adjust_stack(-self.locals);
        if self.saved != 0 {
            self.generate("POPQ", &[Argument::Register(Register::BP)]);
        }
        leave(self);
        self.stack = frame;
        Ok(())
    }
}

/// A constant in memory, of the precision that the instruction's name gives.
fn float_constant(instruction: &str, value: f64) -> Outcome<Argument> {
    let is_x87 = instruction.starts_with('F');
    let kind = if is_x87 { instruction.trim_end_matches('P') } else { instruction };
    let contents = match (is_x87, kind.as_bytes()) {
        (true, [.., b'F']) | (false, [.., b'S', b'S']) => Name::from_bytes(&(value as f32).to_le_bytes()),
        (true, [.., b'D']) | (false, [.., b'S', b'D']) => Name::from_bytes(&value.to_le_bytes()),
        _ => return Err(format!("invalid instruction: {instruction}")),
    };
    let memory = Memory { base: Base::Instruction, ..Memory::default() };
    Ok(Argument::Memory(Address { anchor: Anchor::Symbol(Sym::bytes(contents)), memory }))
}
