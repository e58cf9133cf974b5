//! Unary and binary operators.

use gust_syntax::{BinaryOp, ChanDir, Node, NodeId, UnaryOp};
use smallvec::SmallVec;

use super::Checker;
use super::operand::{Mode, Operand, kind_name};
use crate::ty::Class;
use crate::{Constant, TypeId, TypeKind};

/// The largest constant shift: enough to write the smallest `float64` as a fraction.
const MAX_SHIFT: u64 = 1074;
const MAX_STRING_LENGTH: usize = 1 << 28;

fn operand_class(op: BinaryOp) -> Class {
    match op {
        BinaryOp::Add => Class::NUMERIC | Class::STRING,
        BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div => Class::NUMERIC,
        BinaryOp::AndAnd | BinaryOp::OrOr => Class::BOOLEAN,
        _ => Class::INTEGER,
    }
}

fn operation_name(op: BinaryOp) -> &'static str {
    match op {
        BinaryOp::Add => "addition ",
        BinaryOp::Sub => "subtraction ",
        BinaryOp::Mul => "multiplication ",
        BinaryOp::Xor => "bitwise XOR ",
        BinaryOp::Shl => "shift ",
        _ => "",
    }
}

/// Whether an untyped operand is of a sort that could take the type of the other.
fn could_match(x: Operand, y: Operand) -> bool {
    let agree = |class| x.ty.all_are(class) == y.ty.all_are(class);
    match (x.is_nil(), y.is_nil()) {
        (true, _) => y.is_nil() || y.ty.has_nil(),
        (_, true) => x.ty.has_nil(),
        _ if x.ty.is_interface() || y.ty.is_interface() => true,
        _ => agree(Class::BOOLEAN) && agree(Class::STRING) && x.ty.pointee().or(y.ty.pointee()).is_none(),
    }
}

impl Checker {
    pub(super) fn unary(&mut self, node: NodeId, op: UnaryOp, operand: NodeId) -> Option<Operand> {
        let x = self.operand(operand)?;
        let x = self.without_type_params(x)?;
        if op == UnaryOp::Deref && x.mode == Mode::Type {
            self.check_variable_type(operand, x.ty);
            return Some(Operand::new(node, Mode::Type, x.ty.pointer_to()));
        }
        let x = self.as_single_value(x)?;
        let class = match op {
            UnaryOp::Deref => return self.dereference(node, x),
            UnaryOp::Addr => {
                if !x.is_variable()
                    && !matches!(self.file[self.file.unparen(operand)], Node::CompositeLit { .. })
                {
                    fail!(self, x, "invalid operation: cannot take address of {x}");
                }
                self.mark_address_taken(operand);
                return Some(Operand::value(node, x.ty.pointer_to()));
            }
            UnaryOp::Recv => {
                self.saw_call = true;
                return Some(Operand::new(
                    node,
                    Mode::CommaOk,
                    self.channel_element(x, x.node, ChanDir::Recv)?,
                ));
            }
            UnaryOp::Tilde => {
                let hint = if x.ty.all_are(Class::INTEGER) { " (use ^ for bitwise complement)" } else { "" };
                fail!(self, node, "cannot use ~ outside of interface or type constraint{hint}")
            }
            UnaryOp::Plus | UnaryOp::Neg => Class::NUMERIC,
            UnaryOp::Complement => Class::INTEGER,
            UnaryOp::Not => Class::BOOLEAN,
        };
        if !x.ty.all_are(class) {
            fail!(self, x, "invalid operation: operator {op} not defined on {x}");
        }
        let Some(value) = x.constant() else { return Some(Operand::value(node, x.ty)) };
        let (value, name) = match op {
            UnaryOp::Neg => (value.negate()?, ""),
            UnaryOp::Not => (Constant::Bool(value.is_zero()), ""),
            UnaryOp::Complement => {
                (value.complement(x.ty.is_unsigned().then(|| x.ty.size() * 8))?, "bitwise complement ")
            }
            _ => (value, ""),
        };
        self.constant_result(Operand::new(node, Mode::Constant(value), x.ty), name)
    }

    fn dereference(&mut self, node: NodeId, x: Operand) -> Option<Operand> {
        match x.ty.core().and_then(TypeId::pointee) {
            Some(base) => Some(Operand::new(node, Mode::Variable, base)),
            None if x.ty.all(|ty| ty.pointee().is_some()) => {
                fail!(self, x, "invalid operation: pointers of {x} must have identical base types")
            }
            None => fail!(self, x, "invalid operation: cannot indirect {x}"),
        }
    }

    /// The element type of the channel `x`, which must allow `wanted`.
    pub(super) fn channel_element(&self, x: Operand, at: NodeId, wanted: ChanDir) -> Option<TypeId> {
        let (action, wrong_way) = match wanted {
            ChanDir::Recv => ("receive from", "send-only channel"),
            _ => ("send to", "receive-only channel"),
        };
        let problem = |ty: TypeId| match *ty.underlying_kind() {
            TypeKind::Chan { dir, .. } => (dir != ChanDir::Both && dir != wanted).then_some(wrong_way),
            _ => Some("non-channel"),
        };
        let reason = match x.ty.terms().iter().find_map(|term| Some((problem(term.ty)?, term.ty))) {
            Some((problem, _)) if !x.ty.is_param() => {
                fail!(self, at, "invalid operation: cannot {action} {problem} {x}")
            }
            Some((problem, ty)) => format!("{problem} {ty}"),
            None => match x.ty.common(TypeId::underlying) {
                Ok(channel) => return channel.elem(),
                Err(reason) => reason.replace("no specific type", "no specific channel type"),
            },
        };
        fail!(self, at, "invalid operation: cannot {action} {x}: {reason}")
    }

    /// Checks that the result of a constant operation is one that its type has.
    #[inline]
    pub(super) fn constant_result(&self, x: Operand, operation: &str) -> Option<Operand> {
        let value = x.constant()?;
        if x.ty.is_untyped() {
            if value.overflows() {
                fail!(self, self.file.pos(x.node), "constant {operation}overflow");
            }
            return Some(x);
        }
        let value =
            value.represent(x.ty.basic()?).map_err(|misfit| self.report_misfit(x, x.ty, misfit)).ok()?;
        Some(Operand { mode: Mode::Constant(value), ..x })
    }

    /// Checks `a op b op c …` from the left, without recursion along the chain.
    pub(super) fn binary_chain(&mut self, root: NodeId) -> Option<Operand> {
        let (mut chain, mut first) = (SmallVec::<[_; 8]>::new(), root);
        while let Node::Binary { op, x, y } = self.file[first] {
            chain.push((first, op, y));
            first = x;
        }
        let mut result = self.value(first);
        // A run of string constants is joined once, at its end; until then `result` has only the first.
        let mut tail = Vec::new();
        for (node, op, y) in chain.into_iter().rev() {
            let mut y = self.value(y);
            match (result.and_then(|x| x.constant()), &mut y) {
                (
                    Some(Constant::String(head)),
                    Some(Operand { mode: Mode::Constant(Constant::String(bytes)), .. }),
                ) if op == BinaryOp::Add => {
                    if head.len() + tail.len() + bytes.len() > MAX_STRING_LENGTH {
                        fail!(self, node, "constant string too long (more than {MAX_STRING_LENGTH} bytes)");
                    }
                    tail.extend_from_slice(std::mem::take(bytes));
                }
                _ => result = result.map(|x| self.append_to_string(x, &mut tail)),
            }
            result = result.zip(y).and_then(|(x, y)| self.binary(node, op, x, y));
            if node != root {
                result = self.finish(node, result);
            }
        }
        result.map(|x| self.append_to_string(x, &mut tail))
    }

    #[inline]
    fn append_to_string(&mut self, mut x: Operand, tail: &mut Vec<u8>) -> Operand {
        if !tail.is_empty()
            && let Mode::Constant(Constant::String(head)) = &mut x.mode
        {
            *head = crate::constant::concatenate(head, &std::mem::take(tail));
            self.record_operand(x);
        }
        x
    }

    /// `x op y`, where `node` is the `Binary` or `OpAssign`.
    pub(super) fn binary(&mut self, node: NodeId, op: BinaryOp, x: Operand, y: Operand) -> Option<Operand> {
        if op.is_shift() {
            return self.shift(node, op, x, y);
        }
        let is_hopeless = !op.is_comparison()
            && x.ty != y.ty
            && [(x.ty, y.ty), (y.ty, x.ty)].iter().any(|(a, b)| a.is(Class::NUMERIC) && b.is_interface());
        let (x, y) = if is_hopeless { (x, y) } else { self.match_types(x, y)? };
        if op.is_comparison() {
            return self.comparison(node, op, x, y, false);
        }
        if x.ty != y.ty {
            fail!(
                self,
                node,
                "invalid operation: {} (mismatched types {} and {})",
                self.file.text(node),
                x.ty,
                y.ty
            );
        }
        if !x.ty.all_are(operand_class(op)) {
            fail!(self, x, "invalid operation: operator {op} not defined on {x}");
        }
        let is_division = matches!(op, BinaryOp::Div | BinaryOp::Rem);
        let value = match (x.constant(), y.constant()) {
            (Some(a), Some(b)) => a.apply(op, b),
            (_, Some(b)) if is_division && b.is_zero() && x.ty.all_are(Class::INTEGER) => None,
            _ => return Some(Operand::value(node, x.ty)),
        };
        let Some(value) = value else { fail!(self, y, "invalid operation: division by zero") };
        self.constant_result(Operand::new(node, Mode::Constant(value), x.ty), operation_name(op))
    }

    /// Gives an untyped operand the type of the other, if it is of the right sort.
    #[inline]
    pub(super) fn match_types(&mut self, x: Operand, y: Operand) -> Option<(Operand, Operand)> {
        if x.ty == y.ty || !x.ty.is_untyped() && !y.ty.is_untyped() {
            return Some((x, y));
        }
        if !could_match(x, y) {
            return Some((x, y));
        }
        let x = self.match_operand(x, y.ty)?;
        Some((x, self.match_operand(y, x.ty)?))
    }

    fn match_operand(&mut self, x: Operand, other: TypeId) -> Option<Operand> {
        match self.adapt(x, other) {
            // The caller reports that the types do not match.
            Err(crate::constant::Misfit::Kind) => Some(x),
            result => result.map_err(|misfit| self.report_misfit(x, other, misfit)).ok(),
        }
    }

    /// `x op y`; in a switch, `x` is a case and `y` the tag.
    pub(super) fn comparison(
        &mut self,
        node: NodeId,
        op: BinaryOp,
        x: Operand,
        y: Operand,
        in_switch: bool,
    ) -> Option<Operand> {
        if let Some((culprit, reason)) = comparison_problem(op, x, y) {
            let (left, right) = (self.file.text(x.node), self.file.text(y.node));
            if in_switch {
                fail!(self, x, "invalid case {left} in switch on {right} ({reason})");
            }
            fail!(self, culprit, "invalid operation: {left} {op} {right} ({reason})");
        }
        if let (Some(a), Some(b)) = (x.constant(), y.constant()) {
            return Some(Operand::new(
                node,
                Mode::Constant(Constant::Bool(a.compare(op, b))),
                TypeId::UNTYPED_BOOL,
            ));
        }
        self.convert_untyped(x, x.ty.default_type())?;
        self.convert_untyped(y, y.ty.default_type())?;
        Some(Operand::value(node, TypeId::UNTYPED_BOOL))
    }

    fn shift(&mut self, node: NodeId, op: BinaryOp, x: Operand, y: Operand) -> Option<Operand> {
        let integer = x.constant().and_then(Constant::to_integer);
        if !(x.ty.all_are(Class::INTEGER) || x.ty.is_untyped() && integer.is_some()) {
            fail!(self, x, "invalid operation: shifted operand {x} must be integer");
        }
        let y = self.shift_count(y)?;
        let (Some(value), Some(count)) = (integer, y.constant()) else {
            return Some(Operand::value(node, x.ty));
        };
        let Some(count) = count.as_u64().filter(|&count| count <= MAX_SHIFT) else {
            fail!(self, y, "invalid operation: invalid shift count {y}")
        };
        let ty = if x.ty.is_integer() { x.ty } else { TypeId::UNTYPED_INT };
        self.constant_result(
            Operand::new(node, Mode::Constant(value.shift(op, count as usize)?), ty),
            operation_name(op),
        )
    }

    fn shift_count(&mut self, y: Operand) -> Option<Operand> {
        if y.constant().and_then(Constant::to_integer).is_some_and(Constant::is_negative) {
            fail!(self, y, "invalid operation: negative shift count {y}");
        }
        if y.ty.is_untyped() {
            return self.convert_untyped(y, TypeId::UINT).map(|count| Operand { ty: y.ty, ..count });
        }
        // Go's compiler takes any constant that is a whole number.
        if let Some(count) = y.constant().and_then(Constant::to_integer).filter(|_| !y.ty.is_integer()) {
            let count = Operand::new(y.node, Mode::Constant(count), TypeId::UINT);
            self.settle(count);
            return Some(count);
        }
        if !y.ty.all_are(Class::INTEGER) {
            fail!(self, y, "invalid operation: shift count {y} must be integer");
        }
        let is_allowed = self.site.allows(13) || y.constant().is_some() || y.ty.all_are(Class::UNSIGNED);
        (is_allowed || self.site.require(13, y, format_args!("invalid operation: signed shift count {y}")))
            .then_some(y)
    }
}

/// The operand that keeps `x op y` from being valid, and why.
#[inline]
fn comparison_problem(op: BinaryOp, x: Operand, y: Operand) -> Option<(Operand, String)> {
    let fits =
        |a: Operand, b: Operand| !a.ty.is_untyped() && !b.ty.is_untyped() && a.ty.is_assignable_to(b.ty);
    if x.ty != y.ty && !fits(x, y) && !fits(y, x) {
        return Some((y, format!("mismatched types {} and {}", x.ty, y.ty)));
    }
    let undefined = |x: Operand| match x.ty {
        ty if ty.is_param() => format!("type parameter {ty} cannot use operator {op}"),
        ty if ty.basic().is_some() => format!("operator {op} not defined on {ty}"),
        ty => format!("operator {op} not defined on {}", kind_name(ty)),
    };
    if !matches!(op, BinaryOp::Eq | BinaryOp::Ne) {
        return [x, y].into_iter().find(|x| !x.ty.all_are(Class::ORDERED)).map(|x| (x, undefined(x)));
    }
    if x.is_nil() || y.is_nil() {
        return (x.is_nil() && y.is_nil()).then(|| (y, undefined(y)));
    }
    let culprit = [x, y].into_iter().find(|x| !x.ty.supports_equality())?;
    Some((culprit, explain_incomparable(culprit.ty)))
}

fn explain_incomparable(ty: TypeId) -> String {
    match ty.underlying_kind() {
        TypeKind::Slice(_) | TypeKind::Map { .. } | TypeKind::Signature(_) => {
            format!("{} can only be compared to nil", kind_name(ty))
        }
        TypeKind::Struct(fields)
            if let Some(field) = fields.iter().find(|field| !field.ty.supports_equality()) =>
        {
            format!("struct containing {} cannot be compared", field.ty)
        }
        TypeKind::Param(_) if ty.type_set().is_some_and(|set| set.terms.as_deref() == Some(&[])) => {
            "empty type set".into()
        }
        TypeKind::Param(_) => "incomparable types in type set".into(),
        _ => format!("{ty} cannot be compared"),
    }
}
