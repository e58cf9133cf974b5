//! Writes the text form, which [`crate::parse`] describes.

use std::fmt::{self, Formatter};

use gust_object::{Abi, Sym, SymKind};

use crate::{Allocation, Block, CallInfo, Func, Home, Op, OpFlags, Value};

impl Func {
    /// The text form with source lines, in which `item_name` spells the symbols of the Go program.
    pub fn annotated<'a>(&'a self, item_name: &'a dyn Fn(Sym) -> String) -> impl fmt::Display + 'a {
        Printer { func: self, item_name: Some(item_name) }
    }

    /// One instruction of the text form.
    pub fn show(&self, value: Value) -> impl fmt::Display + '_ {
        fmt::from_fn(move |out| Printer { func: self, item_name: None }.inst(out, value))
    }
}

impl fmt::Display for Func {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        Printer { func: self, item_name: None }.fmt(out)
    }
}

struct Printer<'a> {
    func: &'a Func,
    item_name: Option<&'a dyn Fn(Sym) -> String>,
}

impl fmt::Display for Printer<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.declarations(out)?;
        let mut blocks = self.func.block_ids().filter(|&block| !self.func[block].insts.is_empty());
        blocks.try_for_each(|block| self.block(out, block))
    }
}

impl Printer<'_> {
    fn declarations(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let func = self.func;
        write!(out, "func {}", func.name)?;
        func.flags.iter_names().try_for_each(|(name, _)| write!(out, " {name}"))?;
        writeln!(out, "{}", if func.abi == Abi::Stack { " STACK_ABI" } else { "" })?;
        func.params.iter().try_for_each(|ty| writeln!(out, "param <{ty:?}>"))?;
        func.results.iter().try_for_each(|ty| writeln!(out, "result <{ty:?}>"))?;
        if func.context.size() != 0 {
            writeln!(out, "context <{:?}>", func.context)?;
        }
        if func.arguments.size != 0 {
            write!(out, "arguments {}", func.arguments.size)?;
            func.arguments.param_offsets.iter().try_for_each(|offset| write!(out, " {offset}"))?;
            writeln!(out)?;
        }
        for register in &func.arguments.registers {
            writeln!(out, "register <{:?}> {}", register.ty, register.spill_offset)?;
        }
        for (index, slot) in func.slots.iter().enumerate() {
            write!(out, "slot <{:?}>", slot.ty)?;
            match slot.home {
                Home::Local => {}
                Home::Param(offset) => write!(out, " param {offset}")?,
                Home::Result(offset) => write!(out, " result {offset}")?,
            }
            slot.flags.iter_names().try_for_each(|(name, _)| write!(out, " {name}"))?;
            writeln!(out, " ; {index}")?;
        }
        for table in &func.jump_tables {
            write!(out, "table")?;
            table.iter().try_for_each(|entry| write!(out, " {entry}"))?;
            writeln!(out)?;
        }
        Ok(())
    }

    fn block(&self, out: &mut Formatter<'_>, block: Block) -> fmt::Result {
        let data = &self.func[block];
        write!(out, "b{}:", block.0)?;
        if data.loop_depth != 0 {
            write!(out, " [{}]", data.loop_depth)?;
        }
        edges(out, "<-", &data.preds)?;
        writeln!(out)?;
        for &value in &data.insts {
            write!(out, "  ")?;
            self.inst(out, value)?;
            let inst = &self.func[value];
            if inst.op.is(OpFlags::TERMINATOR) {
                edges(out, "->", &data.succs)?;
            }
            if self.item_name.is_some() {
                write!(out, " @{}", inst.line.number)?;
            }
            if inst.op == Op::Alloc {
                write!(out, " ; {:?}", Allocation::unpack(inst.int))?;
            } else if inst.op.is(OpFlags::CALL) && inst.int >> 32 != 0 {
                write!(out, " ; {:?}", CallInfo::unpack(inst.int).flags)?;
            }
            writeln!(out)?;
        }
        Ok(())
    }

    fn inst(&self, out: &mut Formatter<'_>, value: Value) -> fmt::Result {
        let inst = &self.func[value];
        let has_value = inst.ty != crate::Ty::VOID;
        if has_value || inst.op.has_results() {
            write!(out, "v{} = ", value.0)?;
        }
        write!(out, "{:?}", inst.op)?;
        if has_value {
            write!(out, " <{:?}>", inst.ty)?;
        }
        let is_index = matches!(inst.op, Op::Const | Op::Param | Op::Result | Op::SlotAddr | Op::SlotDef);
        if inst.int != 0 || is_index {
            write!(out, " [{}]", inst.int)?;
        }
        if inst.sym != Sym::NONE {
            match (inst.sym.kind(), self.item_name) {
                (SymKind::Named(name, _), _) => write!(out, " {{{name}}}")?,
                (SymKind::Bytes(contents), _) => write!(out, " {{{contents:?}}}")?,
                (SymKind::Item(_), Some(item_name)) => write!(out, " {{{}}}", item_name(inst.sym))?,
                (SymKind::Item(index), None) => write!(out, " {{#{index}}}")?,
            }
        }
        self.func.args(value).iter().try_for_each(|arg| write!(out, " v{}", arg.0))
    }
}

fn edges(out: &mut Formatter<'_>, arrow: &str, blocks: &[Block]) -> fmt::Result {
    if !blocks.is_empty() {
        write!(out, " {arrow}")?;
    }
    blocks.iter().try_for_each(|block| write!(out, " b{}", block.0))
}
