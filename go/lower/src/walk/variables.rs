//! Local variables, and how closures capture them.
//!
//! A variable that never changes is bound to its value. Any other is in memory, from which a later pass
//! promotes it if it can.

use std::ops::{Index, IndexMut, Range};

use gust_object::Sym;
use gust_ssa::{AllocFlags, NamedVariable, Op, Ty, Value};
use gust_types::{LocalId, TypeId};

use super::Walker;
use crate::emit::{MAX_IMPLICIT_BYTES, Place};
use crate::layout::{layout, storage};

/// A closure holds the address of a larger variable.
const MAX_CAPTURED_BYTES: u64 = 128;

/// What declaring a variable adds to the cost of inlining. It is one less than with Go's compiler, so that
/// a function written to fit that one's budget exactly fits here too.
const DECLARATION_COST: u32 = 2;

/// How the innermost function that has used a variable reaches it.
#[derive(Clone, Copy)]
pub(super) struct Variable {
    place: Option<Place>,
    layout: Ty,
    /// The [`super::Frame::depth`] of the function that `place` is in.
    depth: u32,
    by_reference: bool,
    /// Whether something has appended to it.
    is_appended_to: bool,
    /// The value of one that never changes, if it is constant. Closures then need not capture it.
    constant: Option<Known>,
}

#[derive(Clone, Copy)]
enum Known {
    Bits(i64),
    Text(&'static [u8]),
}

impl Default for Variable {
    fn default() -> Self {
        Self {
            place: None,
            layout: Ty::VOID,
            depth: 0,
            by_reference: false,
            is_appended_to: false,
            constant: None,
        }
    }
}

/// The variables that a region declares, and then those that lowering adds.
pub(super) struct Variables {
    states: Vec<Variable>,
    declared: Range<usize>,
    /// The index of the first that is added.
    first_hidden: usize,
}

impl Variables {
    pub fn new(declared: Range<usize>, first_hidden: usize) -> Self {
        Self { states: vec![Variable::default(); declared.len()], declared, first_hidden }
    }

    fn add_hidden(&mut self) -> LocalId {
        self.states.push(Variable::default());
        LocalId::new(self.first_hidden + self.states.len() - 1 - self.declared.len())
    }

    #[inline]
    fn position(&self, local: LocalId) -> usize {
        match local.index().checked_sub(self.first_hidden) {
            Some(hidden) => self.declared.len() + hidden,
            None => local.index() - self.declared.start,
        }
    }
}

impl Index<LocalId> for Variables {
    type Output = Variable;

    #[inline]
    fn index(&self, local: LocalId) -> &Variable {
        &self.states[self.position(local)]
    }
}

impl IndexMut<LocalId> for Variables {
    #[inline]
    fn index_mut(&mut self, local: LocalId) -> &mut Variable {
        let position = self.position(local);
        &mut self.states[position]
    }
}

/// A variable that a closure captures, and its state outside the closure.
pub(super) struct Capture {
    local: LocalId,
    outside: Variable,
}

impl Capture {
    pub fn layout(&self) -> Ty {
        if self.outside.by_reference { Ty::PTR } else { self.outside.layout }
    }
}

impl Walker<'_> {
    pub(super) fn local_type(&self, local: LocalId) -> TypeId {
        self.body.local(local).ty.substitute(&self.subst)
    }

    /// Whether anything but the function's own statements can see the variable change.
    pub(super) fn is_shared(&self, local: LocalId) -> bool {
        let local = self.body.local(local);
        local.address_taken || local.captured
    }

    /// Whether a closure that uses the variable needs its address, rather than a copy.
    pub(super) fn is_captured_by_reference(&self, local: LocalId) -> bool {
        let info = self.body.local(local);
        info.address_taken
            || info.reassigned_after_capture
            || self.local_type(local).size() > MAX_CAPTURED_BYTES
    }

    /// Declares a variable that starts as `value`, or else as zero.
    pub(super) fn declare(&mut self, local: LocalId, value: Option<Value>) {
        let (info, ty) = (self.body.local(local), layout(self.local_type(local)));
        if info.reassigned || info.address_taken || ty.is_large() || self.code.options.no_optimize {
            let address = self.allocate(local, value.is_some());
            if let Some(value) = value {
                self.code.write(address, value);
            }
        } else {
            let value = value.unwrap_or_else(|| self.code.zero(ty));
            self.bind(local, Place::Value(value), ty, false);
            if info.captured {
                let text = || {
                    (ty == Ty::STRING).then(|| self.code.string_constant(value)).flatten().map(Known::Text)
                };
                self.variables[local].constant =
                    self.code.func.constant(value).map(Known::Bits).or_else(text);
            }
        }
    }

    /// Whether this is the first `append` to a slice that this function declared.
    pub(super) fn take_first_append(&mut self, local: LocalId) -> bool {
        let variable = &mut self.variables[local];
        variable.depth == self.frame.depth && !std::mem::replace(&mut variable.is_appended_to, true)
    }

    /// Declares a variable in memory, zeroed unless the caller stores all of it at once.
    pub(super) fn allocate(&mut self, local: LocalId, is_filled: bool) -> Value {
        let (ty, by_reference) = (layout(self.local_type(local)), self.is_captured_by_reference(local));
        let may_escape = self.is_shared(local) || ty.size() > MAX_IMPLICIT_BYTES;
        let flags =
            AllocFlags::DECLARED | if is_filled { AllocFlags::UNINITIALIZED } else { AllocFlags::empty() };
        let address = self.code.alloc(ty, flags, if may_escape { storage(ty) } else { Sym::NONE });
        self.bind(local, Place::Memory(address), ty, by_reference);
        self.describe(local, address, false);
        if may_escape {
            let info = self.body.local(local);
            self.code.func.named.push(NamedVariable { alloc: address, name: info.name, pos: info.pos });
        }
        address
    }

    /// Declares a zeroed variable that closures share with the function, whatever assigns to it.
    pub(super) fn allocate_shared(&mut self, local: LocalId) -> Value {
        let address = self.allocate(local, false);
        self.variables[local].by_reference = true;
        address
    }

    pub(super) fn bind(&mut self, local: LocalId, place: Place, layout: Ty, by_reference: bool) {
        self.variables[local] = Variable {
            place: Some(place),
            layout,
            depth: self.frame.depth,
            by_reference,
            is_appended_to: false,
            constant: None,
        };
    }

    pub(super) fn charge_declaration(&mut self) {
        self.code.cost += DECLARATION_COST;
    }

    /// Adds a variable that the source does not have. Closures share it if it is in memory.
    pub(super) fn hidden_variable(&mut self, place: Place, layout: Ty) -> LocalId {
        let local = self.variables.add_hidden();
        self.bind(local, place, layout, matches!(place, Place::Memory(_)));
        local
    }

    /// Where a variable is. One of an enclosing function becomes a capture.
    #[inline]
    pub(super) fn variable(&mut self, local: LocalId) -> Place {
        let variable = self.variables[local];
        match variable.place {
            Some(place) if variable.depth == self.frame.depth => place,
            Some(_) => match variable.constant {
                Some(Known::Bits(bits)) => {
                    Place::Value(self.code.op_int(Op::Const, variable.layout, bits, &[]))
                }
                Some(Known::Text(text)) => Place::Value(self.code.string(text)),
                None => self.capture(local),
            },
            // Its declaration was dropped, so this is after a label that turns out to be unreachable.
            None => Place::Memory(self.allocate(local, false)),
        }
    }

    fn capture(&mut self, local: LocalId) -> Place {
        let outside = self.variables[local];
        let capture = Capture { local, outside };
        let value = self.code.capture(self.frame.captures.len(), capture.layout());
        self.frame.captures.push(capture);
        self.describe_capture(local, value, outside.by_reference);
        let place = if outside.by_reference {
            Place::Memory(value)
        } else if outside.layout.is_large() {
            Place::Memory(self.code.in_prologue(|code| code.spill(value)))
        } else {
            Place::Value(value)
        };
        self.bind(local, place, outside.layout, outside.by_reference);
        place
    }

    /// Back in the enclosing function, gives what a closure's record must hold.
    pub(super) fn captured_values(&mut self, captures: Vec<Capture>) -> Vec<Value> {
        let value = |Capture { local, outside }| {
            self.variables[local] = outside;
            match self.variable(local) {
                Place::Memory(address) if outside.by_reference => address,
                place => self.code.read(place, outside.layout),
            }
        };
        captures.into_iter().map(value).collect()
    }

    pub(super) fn read_variable(&mut self, local: LocalId) -> Value {
        let place = self.variable(local);
        self.code.read(place, self.variables[local].layout)
    }

    /// Assigns to a variable that is in memory.
    pub(super) fn write_variable(&mut self, local: LocalId, value: Value) {
        let place = self.variable(local);
        let address = self.code.address(place);
        self.code.write(address, value);
    }
}
