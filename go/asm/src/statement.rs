//! The statements of a function, and what their names mean.

use std::rc::Rc;

use gust_x86::{Mnemonic, Modifiers, condition_code};
use smallvec::SmallVec;

use crate::Line;
use crate::code::Jump;
use crate::parse::Argument;

pub(crate) struct Statement {
    pub line: Line,
    pub operation: Operation,
    pub modifiers: Modifiers,
    pub arguments: SmallVec<[Argument; 3]>,
}

#[derive(Clone)]
pub(crate) enum Operation {
    Machine(Rc<Instruction>),
    Jump(Jump),
    Call,
    Return,
    /// Bytes that stand alone, such as a prefix.
    Fixed(&'static [u8]),
    /// `BYTE` to `QUAD`, with the size.
    Constant(usize),
    AdjustStack,
    Align,
    PcData,
    FuncData,
    Nothing,
}

/// An instruction that `gust-x86` encodes.
pub(crate) struct Instruction {
    pub name: &'static str,
    pub mnemonic: Mnemonic,
    /// How far it moves the stack pointer down.
    pub pushes: i32,
}

impl Instruction {
    pub fn named(name: &'static str) -> Option<Self> {
        let pushes = match name {
            "PUSHQ" | "PUSHFQ" => 8,
            "PUSHW" | "PUSHFW" => 2,
            "POPQ" | "POPFQ" => -8,
            "POPW" | "POPFW" => -2,
            _ => 0,
        };
        Some(Self { name, mnemonic: Mnemonic::named(name)?, pushes })
    }

    /// An instruction that the assembler itself uses.
    pub fn known(name: &'static str) -> Self {
        Self::named(name).expect("the assembler's own instructions exist")
    }
}

impl Operation {
    pub fn named(name: &'static str) -> Option<Self> {
        Some(match name {
            "JMP" => Self::Jump(Jump::Always),
            "LOOPNE" => Self::Jump(Jump::Short(&[0xe0])),
            "LOOPEQ" => Self::Jump(Jump::Short(&[0xe1])),
            "LOOP" => Self::Jump(Jump::Short(&[0xe2])),
            "JCXZQ" | "JCXZW" => Self::Jump(Jump::Short(&[0xe3])),
            "JCXZL" => Self::Jump(Jump::Short(&[0x67, 0xe3])),
            "XBEGIN" => Self::Jump(Jump::Long(&[0xc7, 0xf8])),
            "CALL" => Self::Call,
            "RET" => Self::Return,
            "LOCK" => Self::Fixed(&[0xf0]),
            "REPN" | "XACQUIRE" => Self::Fixed(&[0xf2]),
            "REP" | "XRELEASE" => Self::Fixed(&[0xf3]),
            "UNDEF" => Self::Fixed(&[0x0f, 0x0b]),
            "SYSENTER64" => Self::Fixed(&[0x48, 0x0f, 0x34]),
            "UD1" => Self::Fixed(&[0x0f, 0xb9]),
            "BYTE" => Self::Constant(1),
            "WORD" => Self::Constant(2),
            "LONG" => Self::Constant(4),
            "QUAD" => Self::Constant(8),
            "ADJSP" => Self::AdjustStack,
            "PCALIGN" => Self::Align,
            "PCDATA" => Self::PcData,
            "FUNCDATA" => Self::FuncData,
            "NOP" | "END" => Self::Nothing,
            _ => match name.strip_prefix('J').and_then(condition_code) {
                Some(condition) => Self::Jump(Jump::If(condition)),
                None => Self::Machine(Rc::new(Instruction::named(name)?)),
            },
        })
    }
}
