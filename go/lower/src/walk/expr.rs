//! Expressions.

use gust_ssa::{AllocFlags, Op, Ty, Value};
use gust_syntax::{BinaryOp, Node, NodeId, UnaryOp};
use gust_types::{Basic, Constant, Meaning, ObjKind, TypeId, TypeKind, TypeList};
use smallvec::smallvec;

use super::Walker;
use super::order::Operands;
use crate::emit::{Index, Limits, Place, Sequence, Typed, Values};
use crate::layout::layout;
use crate::routines::Routine;

impl Walker<'_> {
    /// The value of an expression whose calls have been hoisted.
    pub(super) fn expr(&mut self, node: NodeId) -> Value {
        if let Some(value) = self.take_ready(node) {
            return value;
        }
        let value = match self.body.meaning(node) {
            Meaning::Local(local) => self.read_variable(local),
            Meaning::Constant(_) => self.constant(node),
            Meaning::Nil => self.code.zero_of(self.type_of(node)),
            Meaning::Object(obj) if obj.kind() == ObjKind::Func => self.function_value(obj, TypeList::EMPTY),
            Meaning::Instance(instance) => {
                self.function_value(instance.obj, instance.type_args.substitute(&self.subst))
            }
            Meaning::Object(_) => return self.read(node),
            Meaning::Selection => return self.selector(node),
            _ => return self.operation(node),
        };
        self.code.cost += 1;
        value
    }

    #[inline]
    pub(super) fn typed(&mut self, node: NodeId) -> Typed {
        Typed { value: self.expr(node), ty: self.type_of(node) }
    }

    /// The value of an expression as one of a type that it is assignable to.
    pub(super) fn expr_as(&mut self, node: NodeId, to: TypeId) -> Value {
        if self.is_nil(node) {
            self.code.cost += 1;
            return self.code.zero_of(to);
        }
        let operand = self.typed(node);
        self.code.assignable(operand, to)
    }

    #[inline]
    pub(super) fn is_nil(&self, node: NodeId) -> bool {
        self.body.meaning(self.file.unparen(node)) == Meaning::Nil
    }

    fn constant(&mut self, node: NodeId) -> Value {
        let constant = self.constant_of(node).expect("the node is a constant");
        self.code.constant(constant, layout(self.type_of(node)))
    }

    fn function_value(&mut self, obj: gust_types::ObjId, type_args: TypeList) -> Value {
        self.code.closure(gust_symbols::function(obj, type_args), &[], AllocFlags::empty())
    }

    /// The value of an expression that has a place.
    pub(super) fn read(&mut self, node: NodeId) -> Value {
        let place = self.locate(node);
        self.code.read(place, layout(self.type_of(node)))
    }

    fn operation(&mut self, node: NodeId) -> Value {
        match self.file[node] {
            Node::Paren(inner) => self.expr(inner),
            Node::Unary { op: UnaryOp::Deref, .. } | Node::Index { .. } | Node::Assert { .. } => {
                self.read(node)
            }
            Node::Unary { op, x } => self.unary(node, op, x),
            Node::Binary { op: BinaryOp::AndAnd | BinaryOp::OrOr, .. } => self.logical_value(node),
            Node::Binary { op, .. } if op.is_comparison() => self.comparison_value(node),
            Node::Binary { .. } => self.binary(node),
            Node::Call { fun, args, .. } if self.body.meaning(fun) == Meaning::Type => {
                self.conversion(node, self.list(args)[0])
            }
            Node::Call { .. } => self.call(node)[0],
            Node::Slice { x, max: Some(_), .. } if self.is_checked_conversion(x) => {
                self.checked_slice(node, x)
            }
            Node::Slice { x, .. } => {
                self.hoist_children(node);
                let place = self.place(x);
                self.slice(node, place)
            }
            Node::CompositeLit { .. } => self.composite_literal(node),
            Node::FuncLit { .. } => self.function_literal(node),
            other => panic!("{other:?} is not a value"),
        }
    }

    pub(super) fn hoist_children(&mut self, node: NodeId) {
        self.file.for_each_child(node, |child| self.hoist(child));
    }

    fn unary(&mut self, node: NodeId, op: UnaryOp, x: NodeId) -> Value {
        if op == UnaryOp::Addr {
            let inner = self.file.unparen(x);
            let address = match self.file[inner] {
                Node::CompositeLit { .. } => self.new_literal(inner, self.type_of(inner)),
                _ => self.address_of(x),
            };
            return self.code.retype_address(address, layout(self.type_of(node)));
        }
        self.code.cost += 1;
        if op == UnaryOp::Recv {
            return self.receive::<1>(node, x)[0];
        }
        let value = self.expr(x);
        let ty = self.code.ty(value);
        match op {
            UnaryOp::Neg => self.code.negate(value),
            UnaryOp::Not => self.code.op(Op::Not, ty, &[value]),
            UnaryOp::Complement => self.code.op(Op::Complement, ty, &[value]),
            _ => value,
        }
    }

    /// `<-channel`, and for `N` = 2 whether a value was sent.
    fn receive<const N: usize>(&mut self, node: NodeId, channel: NodeId) -> [Value; N] {
        let (channel, ty) = (self.evaluate(channel), layout(self.type_of(node)));
        self.at(node);
        let args = [channel, self.code.temporary(ty)];
        let ok = if N == 2 { Some(self.code.routine_value(Routine::ReceiveOk, &args)) } else { None };
        if ok.is_none() {
            self.code.run(Routine::Receive, &args);
        }
        let value = self.code.read(Place::Memory(args[1]), ty);
        std::array::from_fn(|index| ok.filter(|_| index == 1).unwrap_or(value))
    }

    /// The results of a call, or both values of an index, assertion or receive.
    pub(super) fn several_values(&mut self, node: NodeId) -> Operands {
        let node = self.file.unparen(node);
        let ty = self.type_of(node);
        let [value, ok] = match (self.file[node], ty.kind()) {
            (_, TypeKind::Tuple(types)) => {
                return self
                    .call(node)
                    .into_iter()
                    .zip(types.iter())
                    .map(|(value, ty)| Typed { value, ty })
                    .collect();
            }
            (Node::Index { x, indices }, _) => {
                self.hoist(node);
                let (map, key) = self.map_operands(x, self.list(indices)[0], true);
                self.at(node);
                let [address, ok] = self.code.map_lookup(map, key);
                [self.code.read(Place::Memory(address), layout(ty)), ok]
            }
            (Node::Assert { x, .. }, _) => {
                self.hoist(x);
                let operand = self.typed(x);
                self.at(node);
                self.code.try_assert(operand, ty)
            }
            (Node::Unary { x, .. }, _) => self.receive(node, x),
            (other, _) => panic!("{other:?} has one value"),
        };
        self.code.cost += 1;
        smallvec![Typed { value, ty }, Typed { value: ok, ty: TypeId::BOOL }]
    }

    fn binary(&mut self, node: NodeId) -> Value {
        let ty = self.type_of(node);
        if ty.is_string() {
            let parts = self.concatenated(node);
            return self.code.concatenate(&parts);
        }
        let (first, rest) = self.chain(node, |op| op.precedence() > BinaryOp::Eq.precedence());
        let mut value = self.expr(first);
        for (node, op, operand) in rest.into_iter().rev() {
            let right = self.right_operand(op, operand);
            self.at(node);
            value = self.apply(op, Typed { value, ty }, right);
        }
        value
    }

    pub(super) fn right_operand(&mut self, op: BinaryOp, node: NodeId) -> Typed {
        match self.body.constant(node) {
            // A constant count may be of any kind and size.
            Some(count) if op.is_shift() => {
                self.code.cost += 1;
                Typed { value: self.code.word(count.as_i64().unwrap_or(i64::MAX)), ty: TypeId::UINT64 }
            }
            _ => self.typed(node),
        }
    }

    pub(super) fn apply(&mut self, op: BinaryOp, left: Typed, right: Typed) -> Value {
        self.code.cost += 1;
        if op.is_shift() {
            self.code.shift(op, left, right)
        } else {
            self.code.arithmetic(op, left.ty, left.value, right.value)
        }
    }

    /// The operands of a sum of strings, of which there are at least two.
    fn concatenated(&mut self, node: NodeId) -> Values {
        let (mut pending, mut operands) = (vec![node], Vec::new());
        while let Some(next) = pending.pop() {
            match self.file[next] {
                Node::Binary { x, y, .. } if self.is_computed(next) => pending.extend([y, x]),
                Node::Paren(inner) if self.is_computed(next) => pending.push(inner),
                _ => operands.push(next),
            }
        }
        // The runtime returns an operand itself if the others are empty.
        let is_copied = operands
            .iter()
            .any(|&operand| matches!(self.body.constant(operand), Some(Constant::String([_, ..]))));
        let parts = operands
            .iter()
            .map(|&operand| if is_copied { self.transient(operand) } else { self.expr(operand) })
            .collect();
        self.code.cost += 1;
        self.at(node);
        parts
    }

    /// The operand of a conversion that has yet to be computed, and its type.
    pub(super) fn converted(&self, node: NodeId) -> Option<(NodeId, TypeId)> {
        let node = self.file.unparen(node);
        let Node::Call { fun, args, .. } = self.file[node] else { return None };
        let operand = *self.list(args).first()?;
        (self.is_computed(node) && self.body.meaning(fun) == Meaning::Type)
            .then(|| (operand, self.type_of(operand)))
    }

    /// The value of an expression that is used at once and not kept, so that `string(b)` needs no copy.
    pub(super) fn transient(&mut self, node: NodeId) -> Value {
        match self.converted(node) {
            Some((operand, from)) if is_bytes(from) && self.type_of(node).is_string() => {
                let bytes = self.expr(operand);
                self.code.borrow_as_string(bytes)
            }
            _ => self.expr(node),
        }
    }

    pub(super) fn conversion(&mut self, node: NodeId, operand: NodeId) -> Value {
        let (to, inner) = (self.type_of(node), self.file.unparen(operand));
        if self.is_nil(operand) {
            return self.expr_as(operand, to);
        }
        let from = self.type_of(operand);
        if self.code.checks_pointers()
            && let Some(value) = self.checked_conversion(node, operand)
        {
            return value;
        }
        if from.is_integer() && to.basic() == Some(Basic::UnsafePointer) {
            return self.pointer_from(operand);
        }
        if is_bytes(to)
            && from.is_string()
            && matches!(self.file[inner], Node::Binary { .. })
            && self.is_computed(inner)
        {
            let parts = self.concatenated(inner);
            return self.code.concatenate_to_bytes(&parts);
        }
        let value = self.expr(operand);
        self.at(node);
        let result = self.code.convert(Typed { value, ty: from }, to);
        self.code.cost +=
            u32::from(result != value && self.code.ty(result).size() != self.code.ty(value).size());
        result
    }

    /// The pointer that an expression of type `uintptr` stands for.
    pub(super) fn pointer_from(&mut self, node: NodeId) -> Value {
        if self.is_header_data(node) && self.is_computed(node) {
            let address = self.address_of(node);
            return self.code.load(Ty::PTR, address);
        }
        let first = self.code.next_value();
        let address = self.expr(node);
        self.code.pointer_from_integer(address, first)
    }

    pub(super) fn index(&mut self, node: NodeId) -> Index {
        if let Some(constant) = self.body.constant(node).and_then(Constant::as_i64) {
            self.code.cost += 1;
            return Index { value: self.code.word(constant), signed: true };
        }
        let operand = self.typed(node);
        Index { value: self.code.widen(operand), signed: operand.ty.is_signed() }
    }

    /// The slice expression `node`, whose operand is at `place`.
    pub(super) fn slice(&mut self, node: NodeId, place: Place) -> Value {
        let Node::Slice { x, low, high, max, .. } = self.file[node] else {
            panic!("the node is not a slice expression")
        };
        let [low, high, max] = [low, high, max].map(|limit| limit.map(|limit| self.index(limit)));
        self.at(node);
        self.code.cost += 1;
        let whole = self.sequence(place, self.type_of(x));
        let [data, length, capacity] = self.code.reslice(whole, Limits { low, high, max });
        match layout(self.type_of(node)) {
            Ty::STRING => self.code.op(Op::Make, Ty::STRING, &[data, length]),
            ty => {
                let data = self.code.retype_address(data, ty.part(0).ty);
                self.code.make_header(data, length, capacity)
            }
        }
    }

    /// The elements of the string, slice, array or pointer to an array at `place`.
    pub(super) fn sequence(&mut self, place: Place, ty: TypeId) -> Sequence {
        if let TypeKind::Array { elem, len } = *ty.underlying_kind() {
            let (data, length) = (self.code.address(place), self.code.word(len as i64));
            return Sequence { data, length, capacity: None, element_size: elem.size() };
        }
        let value = self.code.read(place, layout(ty));
        if let Some(array) = ty.pointee() {
            let place = self.code.dereference(value);
            return self.sequence(place, array);
        }
        let [data, length] = self.code.parts(value);
        let elem = ty.elem();
        Sequence {
            data,
            length,
            capacity: elem.map(|_| self.code.part(value, 2)),
            element_size: elem.map_or(1, TypeId::size),
        }
    }
}

/// Whether `ty` is a slice of bytes.
pub(super) fn is_bytes(ty: TypeId) -> bool {
    matches!(*ty.underlying_kind(), TypeKind::Slice(elem) if elem.basic() == Some(Basic::Uint8))
}

/// Whether `ty` is a map.
pub(super) fn is_map(ty: TypeId) -> bool {
    matches!(ty.underlying_kind(), TypeKind::Map { .. })
}

/// The length of an array, or of the one pointed to.
pub(super) fn array_length(ty: TypeId) -> Option<u64> {
    match *ty.pointee().unwrap_or(ty).underlying_kind() {
        TypeKind::Array { len, .. } => Some(len),
        _ => None,
    }
}
