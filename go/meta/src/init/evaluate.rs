//! Evaluates an initialiser into static data.
//!
//! Constants, composite literals, addresses of variables, functions, conversions that change no bits,
//! values in interfaces, copies of static variables and calls of [`Formula`]s are static. An element of
//! a literal that is none of these leaves a hole, which code fills when the package is initialised.

use std::cell::Cell;
use std::mem::discriminant;

use gust_abi::limits::{MAX_SYMBOL_BYTES, WORD};
use gust_base::{Name, name};
use gust_object::Sym;
use gust_symbols::{self as symbols, Item};
use gust_syntax::{BinaryOp, List, Node, NodeId, UnaryOp};
use gust_types::{
    Body, Constant, Initializer, LocalId, Meaning, ObjId, ObjKind, SelectionKind, Subst, TypeId, TypeKind,
    TypeList,
};

use super::effects::{Closures, Formula, MAX_CALL_DEPTH, has_effects};
use super::package_of;
use super::plan::{Plan, Step};
use crate::image::{Image, Place};

/// A variable's static contents, and the steps that complete them.
pub(super) struct Evaluated {
    pub image: Image,
    pub holes: Vec<Step>,
}

/// Evaluates as much of `initializer` as is static; `None` if that is nothing.
pub(super) fn evaluate(plan: &Plan, initializer: &Initializer) -> Option<Evaluated> {
    let &[var] = initializer.vars.as_slice() else { return None };
    if var.ty().size() > MAX_SYMBOL_BYTES {
        return None;
    }
    let mut evaluator = Evaluator { plan, image: Image::new(var), holes: Vec::new() };
    let scope = Scope { body: initializer.body(), subst: Subst::EMPTY, depth: 0, arguments: &[] };
    evaluator.assign(Place::VARIABLE, var.ty(), scope.at(initializer.value))?;
    Some(Evaluated { image: evaluator.image, holes: evaluator.holes })
}

/// The initialiser itself, or a call of a formula in it.
struct Scope<'a> {
    body: &'static Body,
    subst: Subst,
    depth: u32,
    arguments: &'a [Argument<'a>],
}

struct Argument<'a> {
    param: LocalId,
    value: Expr<'a>,
    /// Whether evaluating it made an object, whose address a second evaluation would not give again.
    is_spent: Cell<bool>,
}

/// An expression without its parentheses.
#[derive(Clone, Copy)]
struct Expr<'a> {
    scope: &'a Scope<'a>,
    node: NodeId,
}

impl<'a> Scope<'a> {
    #[inline]
    fn at(&'a self, node: NodeId) -> Expr<'a> {
        Expr { scope: self, node: self.body.file().unparen(node) }
    }

    fn argument(&self, param: LocalId) -> Option<&'a Argument<'a>> {
        self.arguments.iter().find(|argument| argument.param == param)
    }
}

impl<'a> Expr<'a> {
    fn syntax(self) -> Node {
        self.scope.body.file()[self.node]
    }

    fn list(self, list: List) -> &'static [NodeId] {
        &self.scope.body.file()[list]
    }

    fn meaning(self) -> Meaning {
        self.scope.body.meaning(self.node)
    }

    fn ty(self) -> TypeId {
        self.scope.body.type_of(self.node).substitute(&self.scope.subst)
    }

    /// The operand, if this is a conversion.
    fn converted(self) -> Option<Self> {
        let Node::Call { fun, args, .. } = self.syntax() else { return None };
        (self.scope.at(fun).meaning() == Meaning::Type).then(|| self.scope.at(self.list(args)[0]))
    }

    /// The value, if it is constant, or becomes so when constant arguments replace parameters.
    #[inline]
    fn constant(self) -> Option<Constant> {
        match self.meaning() {
            Meaning::Constant(value) if self.scope.subst.is_empty() => Some(value),
            Meaning::Constant(value) => value.convert(self.ty()),
            _ if self.scope.depth == 0 || self.ty().is_interface() => None,
            Meaning::Local(param) => self.scope.argument(param)?.value.constant(),
            _ => self.folded(),
        }
    }

    fn folded(self) -> Option<Constant> {
        if let Node::Binary { op: BinaryOp::Add, x, y } = self.syntax() {
            let [x, y] = [x, y].map(|operand| self.scope.at(operand).constant()?.as_bytes());
            return Some(Constant::String(Name::from_bytes(&[x?, y?].concat()).as_bytes()));
        }
        let (operand, ty) = (self.converted()?, self.ty());
        if !ty.is_integer() || !operand.ty().is_integer() {
            return operand.constant().filter(|_| operand.ty().underlying() == ty.underlying());
        }
        let unused = 64 - 8 * ty.size();
        let high = operand.constant()?.as_bits()? << unused;
        Some(Constant::Int(if ty.is_signed() {
            high.cast_signed() >> unused
        } else {
            (high >> unused).cast_signed()
        }))
    }

    /// The variable and offset of an expression that has a static address.
    fn location(mut self) -> Option<(Sym, u64)> {
        let mut offset = 0;
        loop {
            match (self.meaning(), self.syntax()) {
                (Meaning::Object(var), _) => return Some((symbols::variable(var), offset)),
                (Meaning::Selection, Node::Selector { x, .. }) => {
                    let member = self.scope.body.selection(self.node)?.member;
                    self = self.scope.at(x);
                    let mut ty = Some(self.ty()).filter(|_| !member.indirect)?;
                    for index in member.path {
                        offset += ty.field_offsets()[index as usize];
                        ty = ty.fields()[index as usize].ty;
                    }
                }
                (_, Node::Index { x, indices }) => {
                    let index = self.scope.at(self.list(indices)[0]).constant()?.as_u64()?;
                    self = self.scope.at(x);
                    let TypeKind::Array { elem, len } = *self.ty().underlying_kind() else { return None };
                    offset += Some(index).filter(|&index| index < len)? * elem.size();
                }
                _ => return None,
            }
        }
    }

    /// The index and value of each element of a literal.
    fn elements(self, elems: List) -> impl Iterator<Item = (u64, Self)> {
        let mut next = 0;
        self.list(elems).iter().map(move |&element| {
            let mut value = element;
            if let Node::KeyValue { key, value: keyed } = self.scope.body.file()[element] {
                value = keyed;
                next = match self.scope.at(key).meaning() {
                    Meaning::FieldKey(index) => index.into(),
                    Meaning::Constant(index) => index.as_u64().expect("an index is not negative"),
                    other => panic!("{other:?} is not the key of a field or element"),
                };
            }
            next += 1;
            (next - 1, self.scope.at(value))
        })
    }
}

struct Evaluator<'a> {
    plan: &'a Plan,
    image: Image,
    holes: Vec<Step>,
}

impl Evaluator<'_> {
    /// Writes `value` as a `ty`, or leaves a hole. A formula's value cannot have holes.
    #[inline]
    fn assign_or_defer(&mut self, place: Place, ty: TypeId, value: Expr) -> Option<()> {
        let (checkpoint, holes) = (self.image.checkpoint(place), self.holes.len());
        if self.assign(place, ty, value).is_some() {
            return Some(());
        }
        if value.scope.depth > 0 {
            return None;
        }
        self.image.undo(checkpoint, ty.size());
        self.holes.truncate(holes);
        let (body, target) = (value.scope.body, self.image.sym(place));
        self.holes.push(Step::Fill { body, value: value.node, ty, target, offset: place.offset });
        Some(())
    }

    /// Writes `value` as a `ty`. If it is not static, the caller undoes what was written.
    fn assign(&mut self, place: Place, ty: TypeId, value: Expr) -> Option<()> {
        let own_type = value.ty();
        if ty != own_type && ty.is_interface() && !own_type.is_interface() && own_type != TypeId::UNTYPED_NIL
        {
            return self.put_in_interface(place, ty, value);
        }
        if let Some(constant) = value.constant() {
            self.image.write_constant(place, own_type, constant);
            return Some(());
        }
        match (value.meaning(), value.syntax()) {
            (Meaning::Nil, _) => Some(()),
            (Meaning::Local(param), _) => self.pass(place, ty, value.scope.argument(param)?),
            (Meaning::Object(var), _) if var.kind() == ObjKind::Var => self.copy(place, ty, var),
            (_, Node::CompositeLit { elems, .. }) => match own_type.pointee() {
                Some(pointee) => self.allocate(place, pointee, value, elems),
                None => self.literal(place, own_type, value, elems),
            },
            (_, Node::Unary { op: UnaryOp::Addr, x }) => self.address(place, value.scope.at(x)),
            (_, Node::Call { fun, args, dots }) => match value.converted() {
                Some(operand) => {
                    self.convert(place, if own_type.is_interface() { ty } else { own_type }, operand)
                }
                None if dots => None,
                None => self.call(place, ty, value, Formula::called(value.scope.body, fun)?, args),
            },
            _ => {
                let function = self.function(value)?;
                self.image.write_address(place, symbols::func_value(function), 0);
                Some(())
            }
        }
    }

    fn function(&self, value: Expr) -> Option<Sym> {
        let Scope { body, subst, depth, .. } = value.scope;
        match (value.meaning(), value.syntax()) {
            (Meaning::Object(obj), _) => Some(symbols::function(obj, TypeList::EMPTY)),
            (Meaning::Instance(instance), _) => {
                Some(symbols::function(instance.obj, instance.type_args.substitute(subst)))
            }
            (Meaning::Selection, Node::Selector { x, .. }) => {
                let member =
                    body.selection(value.node).filter(|it| it.kind == SelectionKind::MethodExpr)?.member;
                // Only code can say that it keeps methods for reflection.
                symbols::reflection_need(&member, None).is_none().then_some(())?;
                let receiver = value.scope.at(x).ty();
                Some(symbols::method(receiver, &receiver.lookup(member.name, member.pkg).ok()?))
            }
            (_, Node::FuncLit { .. }) if *depth == 0 => {
                let number = self.plan.literals.number(body, value.node);
                Some(Item::InitLiteral { pkg: package_of(body.owner()), number }.sym())
            }
            _ => None,
        }
    }

    /// The linker's `-X` flag can change a string, so those are never copied.
    fn copy(&mut self, place: Place, ty: TypeId, var: ObjId) -> Option<()> {
        let source = self.plan.known_value(var)?;
        let needs_itab = ty.is_interface() && ty != var.ty();
        (!var.ty().is_string() && !needs_itab).then(|| self.image.write_copy(place, source))
    }

    fn address(&mut self, place: Place, operand: Expr) -> Option<()> {
        if let Node::CompositeLit { elems, .. } = operand.syntax() {
            return self.allocate(place, operand.ty(), operand, elems);
        }
        let (target, offset) = operand.location()?;
        self.image.write_address(place, target, offset);
        Some(())
    }

    /// Writes the address of a new `ty` that holds the literal.
    fn allocate(&mut self, place: Place, ty: TypeId, literal: Expr, elems: List) -> Option<()> {
        let object = self.add_object(ty, 1)?;
        self.image.write_pointer(place, object);
        self.literal(object, ty, literal, elems)
    }

    fn add_object(&mut self, elem: TypeId, count: u64) -> Option<Place> {
        (elem.size().saturating_mul(count) <= MAX_SYMBOL_BYTES).then(|| self.image.add(elem, count))
    }

    fn literal(&mut self, place: Place, ty: TypeId, literal: Expr, elems: List) -> Option<()> {
        let (elem, start) = match *ty.underlying_kind() {
            TypeKind::Array { elem, .. } => (elem, place),
            TypeKind::Slice(elem) => {
                let len = literal.elements(elems).map(|(index, _)| index + 1).max().unwrap_or(0);
                let start = self.add_object(elem, len)?;
                self.image.write_slice(place, start, len);
                (elem, start)
            }
            TypeKind::Struct(ref fields) => {
                let offsets = ty.field_offsets();
                return literal.elements(elems).try_for_each(|(index, value)| match fields[index as usize] {
                    field if field.name == name!("_") => {
                        (!has_effects(value.scope.body, value.node, Closures::Harmless)).then_some(())
                    }
                    field => self.assign_or_defer(place.plus(offsets[index as usize]), field.ty, value),
                });
            }
            _ => return None,
        };
        let size = elem.size();
        literal
            .elements(elems)
            .try_for_each(|(index, value)| self.assign_or_defer(start.plus(index * size), elem, value))
    }

    fn put_in_interface(&mut self, place: Place, interface: TypeId, value: Expr) -> Option<()> {
        let ty = value.ty();
        let first = if interface.is_empty_interface() {
            symbols::descriptor(ty)
        } else {
            symbols::itab(ty, interface)
        };
        self.image.write_address(place, first, 0);
        if ty.is_direct_in_interface() {
            return self.assign(place.plus(WORD), ty, value);
        }
        let (object, holes) = (self.add_object(ty, 1)?, self.holes.len());
        self.image.write_pointer(place.plus(WORD), object);
        self.assign(object, ty, value)?;
        if self.holes.len() == holes {
            self.image.freeze(object);
        }
        Some(())
    }

    fn convert(&mut self, place: Place, to: TypeId, operand: Expr) -> Option<()> {
        let from = operand.ty();
        if to.is_interface() || operand.meaning() == Meaning::Nil {
            return self.assign(place, to, operand);
        }
        if keeps_bits(from, to) {
            return self.assign(place, from, operand);
        }
        let bytes =
            operand.constant()?.as_bytes().filter(|_| to.elem().is_some_and(|elem| elem.size() == 1))?;
        let elements = self.image.add_bytes(bytes);
        self.image.write_slice(place, elements, bytes.len() as u64);
        Some(())
    }

    fn call(&mut self, place: Place, ty: TypeId, call: Expr, formula: Formula, args: List) -> Option<()> {
        let Formula { instance, body, result } = formula;
        let (caller, args) = (call.scope, call.list(args));
        let function = body.function(body.node())?;
        let is_plain = !instance.obj.signature()?.variadic
            && args.len() == function.params.len()
            && caller.depth < MAX_CALL_DEPTH
            && body.local(function.results[0]).name == name!("_")
            && function.params.iter().all(|&param| !body.local(param).address_taken)
            && args.iter().all(|&arg| !has_effects(caller.body, arg, Closures::Count));
        if !is_plain {
            return None;
        }
        let bind = |(&param, &arg)| Argument { param, value: caller.at(arg), is_spent: Cell::new(false) };
        let arguments: Vec<_> = function.params.iter().zip(args).map(bind).collect();
        let subst = Subst::new(instance.obj.type_params(), instance.type_args.substitute(&caller.subst));
        let scope = Scope { body, subst, depth: caller.depth + 1, arguments: &arguments };
        self.assign(place, ty, scope.at(result))
    }

    fn pass(&mut self, place: Place, ty: TypeId, argument: &Argument) -> Option<()> {
        if argument.is_spent.get() {
            return None;
        }
        let (objects, holes) = (self.image.object_count(), self.holes.len());
        self.assign(place, ty, argument.value)?;
        argument.is_spent.set(self.image.object_count() > objects || self.holes.len() > holes);
        Some(())
    }
}

/// Whether a conversion between two types that are not interfaces leaves the representation as it is.
fn keeps_bits(from: TypeId, to: TypeId) -> bool {
    let (from, to) = (from.underlying(), to.underlying());
    match (from.kind(), to.kind()) {
        _ if from == to || from == TypeId::UNSAFE_POINTER || to == TypeId::UNSAFE_POINTER => true,
        (TypeKind::Basic(_), _) => {
            from.is_integer()
                && to.is_integer()
                && from.size() == to.size()
                && from.is_signed() == to.is_signed()
        }
        (from, to) => discriminant(from) == discriminant(to),
    }
}
