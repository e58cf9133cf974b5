//! What debuggers are told of variables, under `-N`.

use gust_base::name;
use gust_object::{Role, Variable};
use gust_ssa::{DescribedVariable, FuncFlags, Value};
use gust_symbols::Item;
use gust_types::LocalId;

use super::Walker;

impl Walker<'_> {
    /// Whether the function's variables stay in memory, where a debugger can find them.
    pub(super) fn describes_variables(&self) -> bool {
        let flags = self.code.func.flags;
        flags.contains(FuncFlags::NO_OPTIMIZE) && !flags.intersects(FuncFlags::RUNTIME | FuncFlags::NOSPLIT)
    }

    /// Says that `alloc`, which has just been made, holds the variable or else its address.
    pub(super) fn describe(&mut self, local: LocalId, alloc: Value, is_indirect: bool) {
        if !self.describes_variables() || local.index() >= self.body.locals().len() {
            return;
        }
        let info = self.body.local(local);
        if info.name == name!("_") {
            return;
        }
        let variable = Variable {
            name: info.name,
            ty: Item::DebugType(self.local_type(local)).sym(),
            role: Role::Local,
            line: info.pos.position().line,
            block: None,
            offset: 0,
            is_indirect,
        };
        self.code.func.variables.push(DescribedVariable { variable, alloc, slot: None });
    }

    /// Gives a closure a copy of a capture, which is the variable's address if `is_indirect`.
    pub(super) fn describe_capture(&mut self, local: LocalId, capture: Value, is_indirect: bool) {
        if self.describes_variables() && !self.code.func[capture].ty.is_large() {
            let copy = self.code.in_prologue(|code| code.spill(capture));
            self.describe(local, copy, is_indirect);
        }
    }

    /// Gives `role` to the variables so far that have none.
    pub(super) fn assign_role(&mut self, role: Role) {
        let variables = self.code.func.variables.iter_mut().map(|described| &mut described.variable);
        variables.filter(|variable| variable.role == Role::Local).for_each(|variable| variable.role = role);
    }

    /// Runs `lower`, and limits the variables that it declares to the lines of the code that it makes.
    #[inline]
    pub(super) fn scoped(&mut self, lower: impl FnOnce(&mut Self)) {
        let (first_variable, first_inst) = (self.code.func.variables.len(), self.code.func.insts.len());
        lower(self);
        let func = &mut self.code.func;
        if func.variables.len() > first_variable && self.frame.nesting > 0 {
            // What is hoisted to the prologue has the function's own line.
            let lines = func.insts[first_inst..].iter().map(|inst| inst.line.number);
            let lines = lines.filter(|&line| line != func.start_line);
            let block = lines.clone().min().zip(lines.max());
            for described in &mut func.variables[first_variable..] {
                // A capture is met here, but was declared outside the function.
                if described.variable.line >= func.start_line {
                    described.variable.block = described.variable.block.or(block);
                }
            }
        }
    }
}
