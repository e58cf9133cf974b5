//! Reads the assembler's bytes back with an independent decoder.

use gust_codegen::Reg;
use iced_x86::{Decoder, DecoderOptions, Instruction, OpKind, Register};

use super::{Assembler, Memory, Rm};
use crate::ops::{self, Form, Op};

fn decode(bytes: &[u8]) -> Vec<Instruction> {
    Decoder::new(64, bytes, DecoderOptions::NONE).into_iter().collect()
}

/// The hardware's number of a register of any width. A high byte counts as its whole register.
fn number(register: Register) -> Option<u8> {
    let index = register as u8;
    match register {
        Register::None => None,
        _ if register >= Register::XMM0 => Some(index - Register::XMM0 as u8),
        _ if register >= Register::AX => Some((index - Register::AX as u8) % 16),
        _ if register >= Register::AH => Some(index - Register::AH as u8),
        _ => Some(index - Register::AL as u8),
    }
}

#[test]
fn every_form_in_the_table_decodes_to_its_operands() {
    let random = &mut fastrand::Rng::with_seed(1);
    let mut asm = Assembler::default();
    for &op in Op::ALL.iter().filter(|op| op.info().form != Form::Special) {
        let info = op.info();
        for _ in 0..200 {
            let width = if info.size == ops::Size::Exact { 1 << random.u8(..4) } else { 4 << random.u8(..2) };
            let [reg, base, index] = [(); 3].map(|()| Reg(random.u8(..16)));
            let index = (index.0 != 4 && random.bool()).then(|| (index, random.u8(..4)));
            let displacement = random.choice([0, 127, -128, 128, -70_000]).unwrap();
            let is_memory = info.operands.last() == Some(&b'm');
            let rm = if is_memory {
                Rm::Memory(Memory { base: Some(base), index, displacement })
            } else {
                Rm::Reg(base)
            };
            let imm =
                random.choice([3, 100, if width > 1 && !info.is(ops::IMM8) { 1000 } else { 0 }]).unwrap();
            let has_digit = matches!(info.form, Form::On(_) | Form::InPlace(_));
            asm.reset(0);
            if has_digit {
                asm.encode_on(op, width, rm, imm)
            } else {
                asm.encode(op, width, reg, rm, imm)
            }
            let bytes = asm.finish().0;
            let context = format!("{op:?} of {width} bytes on {reg:?} and {rm:?}: {bytes:02x?}");
            let [inst] = decode(&bytes)[..] else { panic!("{context}") };
            assert!(!inst.is_invalid(), "{context}");
            let registers = (0..inst.op_count()).filter(|&operand| inst.op_kind(operand) == OpKind::Register);
            let named: Vec<_> = registers.filter_map(|operand| number(inst.op_register(operand))).collect();
            assert!(
                (has_digit || named.contains(&reg.0)) && (is_memory || named.contains(&base.0)),
                "{context}"
            );
            if is_memory {
                assert_eq!(number(inst.memory_base()), Some(base.0), "{context}");
                let scaled = number(inst.memory_index())
                    .map(|index| (Reg(index), inst.memory_index_scale().ilog2() as u8));
                assert_eq!((scaled, inst.memory_displacement32() as i32), (index, displacement), "{context}");
            }
            if info.is(ops::IMM | ops::IMM8 | ops::SHORT_IMM) {
                assert_eq!(inst.immediate(inst.op_count() - 1), imm as u64, "{context}");
            }
        }
    }
}

#[test]
fn jumps_reach_their_labels_and_are_short_where_they_can_be() {
    let mut asm = Assembler::default();
    for seed in 0..200 {
        let random = &mut fastrand::Rng::with_seed(seed);
        asm.reset(0);
        let labels: Vec<_> = (0..60).map(|_| asm.label()).collect();
        let targets: Vec<_> =
            (0..60usize).map(|index| random.usize(index.saturating_sub(16)..60.min(index + 16))).collect();
        for (&label, &target) in labels.iter().zip(&targets) {
            asm.bind(label);
            asm.jump(random.bool().then_some(4), labels[target]);
            (0..random.u8(..16)).for_each(|_| asm.bytes([0x90]));
        }
        let jumps: Vec<_> = decode(&asm.finish().0).into_iter().filter(|inst| inst.len() > 1).collect();
        for (jump, &target) in jumps.iter().zip(&targets) {
            assert_eq!(jump.near_branch_target(), jumps[target].ip());
            let is_near = jump.near_branch_target().abs_diff(jump.ip()) < 120;
            assert!(jump.len() == 2 || !is_near, "seed {seed}");
        }
    }
}
