//! Calls of the built-in functions, and those of package `unsafe`.

use gust_syntax::{BinaryOp, ChanDir, Node, NodeId};
use smallvec::SmallVec;

use super::Checker;
use super::operand::{Mode, Operand};
use crate::ty::Class;
use crate::{Builtin, Constant, Real, SelectionKind, TypeId, TypeKind};

impl Builtin {
    /// The least number of arguments, and whether there may be more.
    fn arity(self) -> (usize, bool) {
        match self {
            Self::Print | Self::Println => (0, true),
            Self::Append | Self::Make | Self::Max | Self::Min => (1, true),
            Self::Recover => (0, false),
            Self::Complex | Self::Copy | Self::Delete | Self::Add | Self::Slice | Self::String => (2, false),
            _ => (1, false),
        }
    }

    /// The `N` of the version `go1.N` that introduced it.
    fn since(self) -> u32 {
        match self {
            Self::Add | Self::Slice => 17,
            Self::SliceData | Self::String | Self::StringData => 20,
            Self::Clear | Self::Max | Self::Min => 21,
            _ => 0,
        }
    }

    /// Whether a call of it may stand as a statement.
    pub(super) fn is_statement(self) -> bool {
        matches!(
            self,
            Self::Clear
                | Self::Close
                | Self::Copy
                | Self::Delete
                | Self::Panic
                | Self::Print
                | Self::Println
                | Self::Recover
        )
    }
}

fn constant(node: NodeId, value: u64, ty: TypeId) -> Operand {
    Operand::new(node, Mode::Constant(Constant::Int(value as i64)), ty)
}

impl Checker {
    pub(super) fn builtin(
        &mut self,
        node: NodeId,
        builtin: Builtin,
        nodes: &[NodeId],
        dots: bool,
    ) -> Option<Operand> {
        let name = builtin.name();
        if dots && builtin != Builtin::Append {
            fail!(self, node, "invalid operation: invalid use of ... with built-in {name}");
        }
        let prefix = if builtin.is_unsafe() {
            "unsafe."
        } else if builtin == Builtin::Clear {
            ""
        } else {
            "built-in "
        };
        self.site.require(builtin.since(), node, format_args!("{prefix}{name}"));
        let saw_call_before = std::mem::take(&mut self.saw_call);
        let result = self.builtin_call(node, builtin, nodes, dots);
        self.saw_call = saw_call_before || result.is_none_or(|x| x.constant().is_none());
        result
    }

    fn builtin_call(
        &mut self,
        node: NodeId,
        builtin: Builtin,
        nodes: &[NodeId],
        dots: bool,
    ) -> Option<Operand> {
        let takes_values = !matches!(builtin, Builtin::Make | Builtin::New | Builtin::Offsetof);
        let mut args = SmallVec::<[Operand; 4]>::new();
        for x in if takes_values { self.values(nodes) } else { SmallVec::new() } {
            args.push(self.without_type_params(x?)?);
        }
        let ((least, more), found) = (builtin.arity(), if takes_values { args.len() } else { nodes.len() });
        if found < least || found > least && !more {
            let problem = if found < least { "not enough" } else { "too many" };
            let text = self.file.text(node);
            fail!(
                self,
                node,
                "invalid operation: {problem} arguments for {text} (expected {least}, found {found})"
            );
        }
        if dots && args.len() > nodes.len() {
            fail!(self, node, "cannot use ... with {}-valued {}", args.len(), self.file.text(nodes[0]));
        }
        let no_value = Operand::new(node, Mode::NoValue, TypeId::VOID);
        let value = |ty| Operand::value(node, ty);
        let site = self.site;
        let allocated = |ty: TypeId| {
            if let TypeKind::Pointer(elem) | TypeKind::Slice(elem) = *ty.underlying_kind() {
                site.refuse_if_not_in_heap(
                    node,
                    elem,
                    "can't be allocated in Go; it is incomplete (or unallocatable)",
                );
            }
            value(ty)
        };
        match builtin {
            Builtin::Append => self.append(node, &args, dots).map(allocated),
            Builtin::Cap | Builtin::Len => self.length(node, builtin, args[0]),
            Builtin::Clear => self.clear(args[0]).map(|()| no_value),
            Builtin::Close => self.close(args[0]).map(|()| no_value),
            Builtin::Complex => self.complex(node, args[0], args[1]),
            Builtin::Copy => self.copy(args[0], args[1]).map(|()| value(TypeId::INT)),
            Builtin::Delete => self.delete(args[0], args[1]).map(|()| no_value),
            Builtin::Imag | Builtin::Real => self.complex_part(node, builtin, args[0]),
            Builtin::Make => self.make(node, nodes).map(allocated),
            Builtin::Max => self.extreme(node, BinaryOp::Gt, &args),
            Builtin::Min => self.extreme(node, BinaryOp::Lt, &args),
            Builtin::New => self.new_variable(node, nodes[0]).map(allocated),
            Builtin::Panic => self.assign(args[0], TypeId::ANY, &"argument to panic").map(|_| no_value),
            Builtin::Print | Builtin::Println => {
                args.iter().try_for_each(|&x| self.printable(x, builtin)).map(|()| no_value)
            }
            Builtin::Recover => Some(value(TypeId::ANY)),
            Builtin::Alignof | Builtin::Sizeof => self.size_or_alignment(node, builtin, args[0]),
            Builtin::Offsetof => self.offset(node, nodes[0]),
            Builtin::Add | Builtin::Slice | Builtin::SliceData | Builtin::String | Builtin::StringData => {
                self.pointer_operation(builtin, &args).map(value)
            }
        }
    }

    fn append(&mut self, node: NodeId, args: &[Operand], dots: bool) -> Option<TypeId> {
        let (slice, context) = (args[0], &"argument to append");
        let elem = match self.slice_element(slice, false) {
            Ok(elem) => elem,
            Err(reason) => fail!(self, slice, "invalid append: {reason}"),
        };
        match args[1..] {
            [text]
                if dots
                    && elem == TypeId::BYTE
                    && text.ty.common(TypeId::string_as_bytes) == Ok(elem.slice_of()) =>
            {
                self.with_default_type(text, context);
            }
            [rest] if dots => _ = self.assign(rest, elem.slice_of(), context),
            _ if dots => {
                let problem = if args.len() < 2 { "not enough" } else { "too many" };
                fail!(
                    self,
                    args.get(2).map_or(node, |extra| extra.node),
                    "{problem} arguments in call to append"
                )
            }
            ref elements => elements.iter().for_each(|&x| _ = self.assign(x, elem, context)),
        }
        Some(slice.ty)
    }

    /// The element type of a slice, or why there is none.
    fn slice_element(&self, x: Operand, or_string: bool) -> Result<TypeId, String> {
        let view = if or_string { TypeId::string_as_bytes } else { TypeId::underlying };
        match x.ty.common(view).map(TypeId::kind) {
            Ok(&TypeKind::Slice(elem)) => Ok(elem),
            _ if x.is_nil() => Err("argument must be a slice; have untyped nil".into()),
            _ if x.ty.all(|ty| matches!(view(ty).kind(), TypeKind::Slice(_))) => {
                let mut elements: Vec<_> =
                    x.ty.terms().iter().filter_map(|term| view(term.ty).elem()).collect();
                elements.dedup();
                Err(format!("mismatched slice element types {} and {} in {x}", elements[0], elements[1]))
            }
            _ => Err(format!("argument must be a slice; have {x}")),
        }
    }

    fn copy(&mut self, to: Operand, from: Operand) -> Option<()> {
        let mut elements = [TypeId::INVALID; 2];
        for (index, x) in [to, from].into_iter().enumerate() {
            match self.slice_element(x, index == 1) {
                Ok(elem) => elements[index] = elem,
                Err(reason) => fail!(self, x, "invalid copy: {reason}"),
            }
        }
        let [a, b] = elements;
        if a != b {
            fail!(
                self,
                to,
                "invalid copy: arguments {to} and {from} have different element types {a} and {b}"
            );
        }
        self.with_default_type(from, &"argument to copy").map(|_| ())
    }

    fn length(&mut self, node: NodeId, builtin: Builtin, x: Operand) -> Option<Operand> {
        let array_length = |ty: TypeId| match *ty.pointee().unwrap_or(ty).underlying_kind() {
            TypeKind::Array { len, .. } => Some(len),
            _ => None,
        };
        let is_accepted = x.ty.all(|ty| match ty.underlying_kind() {
            TypeKind::Slice(_) | TypeKind::Chan { .. } => true,
            TypeKind::Map { .. } => builtin == Builtin::Len,
            _ => array_length(ty).is_some() || builtin == Builtin::Len && ty.is_string(),
        });
        if !is_accepted {
            if !x.ty.may_lack_members() {
                error!(self, x, "invalid argument: {x} for built-in {}", builtin.name());
            }
            return None;
        }
        let known = match x.constant() {
            Some(text) => text.as_bytes().map(|bytes| bytes.len() as u64),
            None => array_length(x.ty).filter(|_| !self.saw_call),
        };
        Some(known.map_or(Operand::value(node, TypeId::INT), |len| constant(node, len, TypeId::INT)))
    }

    fn clear(&self, x: Operand) -> Option<()> {
        if !x.ty.all(|ty| matches!(ty.underlying_kind(), TypeKind::Map { .. } | TypeKind::Slice(_))) {
            fail!(
                self,
                x,
                "invalid argument: cannot clear {x}: argument must be (or constrained by) map or slice"
            );
        }
        Some(())
    }

    fn close(&self, x: Operand) -> Option<()> {
        if !x.ty.all(|ty| matches!(ty.underlying_kind(), TypeKind::Chan { .. })) {
            fail!(self, x, "invalid operation: cannot close non-channel {x}");
        }
        if !x.ty.all(|ty| !matches!(ty.underlying_kind(), TypeKind::Chan { dir: ChanDir::Recv, .. })) {
            fail!(self, x, "invalid operation: cannot close receive-only channel {x}");
        }
        Some(())
    }

    fn delete(&mut self, map: Operand, key: Operand) -> Option<()> {
        let key_of = |ty: TypeId| {
            if let TypeKind::Map { key, .. } = *ty.underlying_kind() { key } else { TypeId::INVALID }
        };
        if !map.ty.all(|ty| key_of(ty) != TypeId::INVALID) {
            fail!(self, map, "invalid argument: {map} is not a map");
        }
        let key_type = key_of(map.ty.terms()[0].ty);
        if !map.ty.all(|ty| key_of(ty) == key_type) {
            fail!(self, map, "invalid argument: maps of {map} must have identical key types");
        }
        self.assign(key, key_type, &"argument to delete").map(|_| ())
    }

    fn complex(&mut self, node: NodeId, x: Operand, y: Operand) -> Option<Operand> {
        let real_value = |x: Operand| x.constant().and_then(Constant::to_real);
        let (x, y) = match (x.ty.is_untyped(), y.ty.is_untyped()) {
            (true, true) if x.constant().is_some() && y.constant().is_some() => {
                let as_float = |x: Operand| {
                    if real_value(x).is_some() { Operand { ty: TypeId::UNTYPED_FLOAT, ..x } } else { x }
                };
                (as_float(x), as_float(y))
            }
            (true, true) => {
                (self.convert_untyped(x, TypeId::FLOAT64)?, self.convert_untyped(y, TypeId::FLOAT64)?)
            }
            _ => (self.convert_untyped(x, y.ty)?, self.convert_untyped(y, x.ty)?),
        };
        let ty = match x.ty.underlying() {
            _ if x.ty != y.ty => fail!(
                self,
                x,
                "invalid operation: {} (mismatched types {} and {})",
                self.file.text(node),
                x.ty,
                y.ty
            ),
            TypeId::FLOAT32 => TypeId::COMPLEX64,
            TypeId::FLOAT64 => TypeId::COMPLEX128,
            TypeId::UNTYPED_FLOAT => TypeId::UNTYPED_COMPLEX,
            _ => fail!(self, x, "invalid argument: arguments have type {}, expected floating-point", x.ty),
        };
        let parts = real_value(x).zip(real_value(y));
        Some(Operand::new(
            node,
            parts.map_or(Mode::Value, |(a, b)| Mode::Constant(Constant::from_parts(a, b))),
            ty,
        ))
    }

    fn complex_part(&mut self, node: NodeId, builtin: Builtin, mut x: Operand) -> Option<Operand> {
        let parts = x.constant().and_then(Constant::parts);
        if x.constant().is_none() {
            x = self.convert_untyped(x, TypeId::COMPLEX128)?;
        }
        let ty = match x.ty.underlying() {
            TypeId::COMPLEX64 => TypeId::FLOAT32,
            TypeId::COMPLEX128 => TypeId::FLOAT64,
            ty if ty.is_untyped() && parts.is_some() => TypeId::UNTYPED_FLOAT,
            _ => fail!(self, x, "invalid argument: argument has type {}, expected complex type", x.ty),
        };
        let select = |(real, imaginary): (Real, Real)| {
            Constant::from_real(if builtin == Builtin::Real { real } else { imaginary })
        };
        Some(Operand::new(node, parts.map(select).map_or(Mode::Value, Mode::Constant), ty))
    }

    fn make(&mut self, node: NodeId, nodes: &[NodeId]) -> Option<TypeId> {
        let (ty, name) = (self.variable_type(nodes[0]), self.file.text(nodes[0]));
        let least = match ty.common(TypeId::underlying).map(TypeId::kind) {
            _ if ty.underlying() == TypeId::INVALID => return None,
            Ok(TypeKind::Slice(_)) => 2,
            Ok(TypeKind::Map { .. } | TypeKind::Chan { .. }) => 1,
            Ok(_) => fail!(
                self,
                nodes[0],
                "invalid argument: cannot make {name}: type must be slice, map, or channel"
            ),
            Err(reason) => fail!(self, nodes[0], "invalid argument: cannot make {name}: {reason}"),
        };
        if !(least..=least + 1).contains(&nodes.len()) {
            let text = self.file.text(node);
            fail!(
                self,
                node,
                "invalid operation: {text} expects {least} or {} arguments; found {}",
                least + 1,
                nodes.len()
            );
        }
        let sizes: SmallVec<[_; 2]> =
            nodes[1..].iter().map(|&size| self.index_value(size, None).flatten()).collect();
        if matches!(sizes[..], [Some(len), Some(capacity)] if len > capacity) {
            error!(self, nodes[1], "invalid argument: length and capacity swapped");
        }
        Some(ty)
    }

    /// `min` or `max`: the argument that is `op` all others.
    fn extreme(&mut self, node: NodeId, op: BinaryOp, args: &[Operand]) -> Option<Operand> {
        let mut result = args[0];
        for &arg in args {
            if !arg.ty.all_are(Class::ORDERED) {
                fail!(self, arg, "invalid argument: {arg} cannot be ordered");
            }
            let (best, x) = self.match_types(result, arg)?;
            if best.ty != x.ty {
                let text = self.file.text(x.node);
                fail!(
                    self,
                    x,
                    "invalid argument: mismatched types {} (previous argument) and {} (type of {text})",
                    best.ty,
                    x.ty
                );
            }
            result = match (best.constant(), x.constant()) {
                (Some(a), Some(b)) if !b.compare(op, a) => best,
                (_, Some(_)) if best.constant().is_none() => best,
                _ => x,
            };
        }
        if result.constant().is_some() {
            return Some(Operand { node, ..result });
        }
        let ty = result.ty.default_type();
        args.iter().try_for_each(|&x| self.convert_untyped(x, ty).map(|_| ()))?;
        Some(Operand::value(node, ty))
    }

    fn new_variable(&mut self, node: NodeId, arg: NodeId) -> Option<TypeId> {
        let x = self.operand(arg)?;
        if x.mode == Mode::Type {
            self.check_variable_type(arg, x.ty);
            return Some(x.ty.pointer_to());
        }
        let x = self.as_value(x)?;
        let ty = self.with_default_type(x, &"argument to new")?.ty;
        self.site.require(26, node, format_args!("new({})", self.file.text(arg)));
        Some(ty.pointer_to())
    }

    fn printable(&mut self, x: Operand, builtin: Builtin) -> Option<()> {
        let x = self.with_default_type(x, &format_args!("argument to built-in {}", builtin.name()))?;
        if matches!(x.ty.underlying_kind(), TypeKind::Struct(_) | TypeKind::Array { .. }) {
            self.site.late_error(x, format!("illegal types for operand: print\n\t{}", x.ty));
        }
        Some(())
    }

    fn size_or_alignment(&mut self, node: NodeId, builtin: Builtin, x: Operand) -> Option<Operand> {
        let ty = self.with_default_type(x, &format_args!("argument to unsafe.{}", builtin.name()))?.ty;
        match builtin {
            _ if ty.holds_param() => Some(Operand::value(node, TypeId::UINTPTR)),
            Builtin::Alignof => Some(constant(node, ty.align(), TypeId::UINTPTR)),
            _ => self.size_constant(node, x, ty.size()),
        }
    }

    fn size_constant(&self, node: NodeId, x: Operand, size: u64) -> Option<Operand> {
        if i64::try_from(size).is_err() {
            fail!(self, x, "{x} is too large");
        }
        Some(constant(node, size, TypeId::UINTPTR))
    }

    fn offset(&mut self, node: NodeId, arg: NodeId) -> Option<Operand> {
        let (selector, text) = (self.file.unparen(arg), self.file.text(arg));
        let Node::Selector { x: base, sel } = self.file[selector] else {
            fail!(self, arg, "invalid argument: {text} is not a selector expression")
        };
        let x = self.value(arg)?;
        let Some(field) =
            self.body.selection(selector).filter(|selection| selection.kind == SelectionKind::Field)
        else {
            fail!(self, arg, "invalid argument: {text} is a method value")
        };
        let whole = self.body.type_of(base).pointee().unwrap_or(self.body.type_of(base));
        let (mut ty, mut offset) = (whole, 0_u64);
        for index in field.member.path {
            if ty.pointee().is_some() {
                fail!(
                    self,
                    arg,
                    "invalid argument: field {} is embedded via a pointer in {whole}",
                    self.file.name(sel)
                );
            }
            offset = offset.saturating_add(*ty.field_offsets().get(index as usize)?);
            ty = ty.fields()[index as usize].ty;
        }
        if whole.holds_param() {
            Some(Operand::value(node, TypeId::UINTPTR))
        } else {
            self.size_constant(node, x, offset)
        }
    }

    /// The functions of `unsafe` that go between pointers, slices and strings.
    fn pointer_operation(&mut self, builtin: Builtin, args: &[Operand]) -> Option<TypeId> {
        let (x, context) = (args[0], &format_args!("argument to unsafe.{}", builtin.name()));
        let ty = match (builtin, x.ty.core().map(TypeId::kind)) {
            (Builtin::Add, _) => {
                self.assign(x, TypeId::UNSAFE_POINTER, context).map(|_| TypeId::UNSAFE_POINTER)?
            }
            (Builtin::Slice, Some(TypeKind::Pointer(elem))) => elem.slice_of(),
            (Builtin::Slice, _) => fail!(self, x, "invalid argument: {x} is not a pointer"),
            (Builtin::SliceData, Some(TypeKind::Slice(elem))) => elem.pointer_to(),
            (Builtin::SliceData, _) => fail!(self, x, "invalid argument: {x} is not a slice"),
            (Builtin::String, _) => {
                self.assign(x, TypeId::BYTE.pointer_to(), context).map(|_| TypeId::STRING)?
            }
            _ => self.assign(x, TypeId::STRING, context).map(|_| TypeId::BYTE.pointer_to())?,
        };
        if let Some(&len) = args.get(1) {
            self.integer_argument(len, "length", builtin == Builtin::Add)?;
        }
        Some(ty)
    }
}
