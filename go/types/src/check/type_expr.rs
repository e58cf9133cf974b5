//! Expressions that denote types.

use gust_base::Name;
use gust_syntax::{List, Node, NodeId, UnaryOp, literal};
use smallvec::SmallVec;

use super::operand::{Mode, Operand};
use super::scope::{Binding, is_blank};
use super::{Checker, Site};
use crate::note::Note;
use crate::{Basic, Field, ObjId, ObjKind, PkgId, TypeId, is_exported};

/// No type may be this large.
const MAX_SIZE: u64 = 1 << 50;
const MAX_CHANNEL_ELEMENT_SIZE: u64 = 1 << 16;

impl Checker {
    /// The type that `node` denotes, which may be a constraint; `INVALID` after an error.
    pub(super) fn type_expr(&mut self, node: NodeId) -> TypeId {
        let ty = self.denoted_type(node).unwrap_or(TypeId::INVALID);
        self.record(node, ty, Note::Type);
        ty
    }

    /// The type that `node` denotes, which must be one that values can have.
    pub(super) fn variable_type(&mut self, node: NodeId) -> TypeId {
        let ty = self.type_expr(node);
        self.check_variable_type(node, ty);
        ty
    }

    pub(super) fn check_variable_type(&self, node: NodeId, ty: TypeId) {
        if ty.is_known_not_to_be_constraint() {
            return;
        }
        self.site.later(move |site| {
            if let Some(interface) = ty.interface().filter(|interface| !interface.is_method_set()) {
                let why = if interface.terms.is_some() {
                    "contains type constraints"
                } else {
                    "is (or embeds) comparable"
                };
                error!(site, node, "cannot use type {ty} outside a type constraint: interface {why}");
            }
        });
    }

    fn denoted_type(&mut self, node: NodeId) -> Option<TypeId> {
        Some(match self.file[node] {
            Node::Ident(_) | Node::Selector { .. } => {
                let x = self.type_name(node)?;
                self.without_type_params(x)?.ty
            }
            Node::Index { x, indices } => {
                self.site.require(18, node, "type instantiation");
                let Some(obj) = self.generic_type(x, Some(node)) else {
                    self.file[indices].iter().for_each(|&arg| _ = self.type_expr(arg));
                    return None;
                };
                self.instantiate_type(obj, node, indices)?
            }
            Node::Paren(inner) => self.type_expr(inner),
            Node::Unary { op: UnaryOp::Deref, x } => {
                Some(self.variable_type(x)).filter(|&ty| ty != TypeId::INVALID)?.pointer_to()
            }
            Node::SliceType(elem) => self.variable_type(elem).slice_of(),
            Node::ArrayType { len: Some(len), elem } => {
                let (len, elem) = (self.array_length(len), self.variable_type(elem));
                self.sized(node, elem.array_of(len?))
            }
            Node::ArrayType { len: None, elem } => {
                self.variable_type(elem);
                fail!(self, node, "invalid use of [...] array (outside a composite literal)")
            }
            Node::DotsType(_) => fail!(self, node, "invalid use of ..."),
            Node::StructType(fields) => self.struct_type(node, fields),
            Node::InterfaceType(elements) => self.interface_type(elements),
            Node::FuncType { params, results, .. } => {
                let ty = self.parameter_types(params, results);
                self.in_block(|checker| checker.check_parameter_names(None, params, results));
                ty
            }
            Node::MapType { key, value } => self.map_type(node, key, value),
            Node::ChanType { dir, elem } => {
                let elem = self.variable_type(elem);
                self.site.later(move |site| {
                    if elem.not_in_heap() {
                        site.late_error(
                            node,
                            "chan of incomplete (or unallocatable) type not allowed".into(),
                        );
                    } else if elem.size() >= MAX_CHANNEL_ELEMENT_SIZE {
                        site.late_error(node, "channel element type too large (>64kB)".into());
                    }
                });
                TypeId::chan(dir, elem)
            }
            Node::Bad => return None,
            _ => {
                error!(self, node, "{} is not a type", self.file.text(node));
                self.check_for_errors(node);
                return None;
            }
        })
    }

    /// A plain or qualified name that must denote a type, perhaps a generic one.
    fn type_name(&mut self, node: NodeId) -> Option<Operand> {
        // A value is refused before it is resolved, which could only add errors.
        if let Some(name) = self.file.as_ident(node) {
            let what = match self.lookup(name) {
                Some(Binding::Variable(local)) => {
                    self.body.locals[local.index()].used = true;
                    self.describe_local(local)
                }
                Some(Binding::Constant(_)) => "constant",
                Some(Binding::Package(_)) => "package name",
                Some(Binding::Object(obj)) => match obj.kind() {
                    ObjKind::Const => "constant",
                    ObjKind::Var => "package-level variable",
                    ObjKind::Func => "function",
                    ObjKind::Builtin(_) => "built-in function",
                    ObjKind::Nil => "untyped nil",
                    ObjKind::Type | ObjKind::Alias | ObjKind::TypeParam => return self.object(node, obj),
                },
                None => return self.operand(node),
            };
            fail!(self, node, "{name} ({what}) is not a type");
        }
        if let Node::Selector { x, .. } = self.file[node]
            && !matches!(self.file.as_ident(x).and_then(|name| self.lookup(name)), Some(Binding::Package(_)))
        {
            let base = self.operand(x)?;
            // Selecting from a type inside its own declaration is a cycle, which asking for this reports.
            if base.ty.named().is_some_and(|(_, args)| args.is_empty())
                && base.ty.underlying() == TypeId::INVALID
            {
                return None;
            }
            fail!(self, node, "{} is not a type", self.file.text(node));
        }
        let x = self.operand(node)?;
        if !matches!(x.mode, Mode::Type | Mode::GenericType(_)) {
            fail!(self, node, "{} is not a type", self.file.text(node));
        }
        Some(x)
    }

    /// The generic type or alias that `node` names, for the instantiation `whole`.
    pub(super) fn generic_type(&mut self, node: NodeId, whole: Option<NodeId>) -> Option<ObjId> {
        let node = self.file.unparen(node);
        let ty = match self.file[node] {
            Node::Ident(_) | Node::Selector { .. } => match self.type_name(node)? {
                Operand { mode: Mode::GenericType(obj), .. } => return Some(obj),
                x => x.ty,
            },
            _ => self.type_expr(node),
        };
        match whole {
            _ if ty == TypeId::INVALID => None,
            Some(whole) => {
                fail!(self, node, "invalid operation: {} ({ty} is not a generic type)", self.file.text(whole))
            }
            None => fail!(self, node, "{ty} is not a generic type"),
        }
    }

    fn array_length(&mut self, node: NodeId) -> Option<u64> {
        if let Some(name) = self.file.as_ident(node) {
            match self.lookup(name) {
                None => fail!(self, node, "undefined array length {name} or missing type constraint"),
                Some(Binding::Constant(_)) => {}
                Some(Binding::Object(obj)) if obj.kind() == ObjKind::Const => {}
                Some(binding) => {
                    if let Binding::Variable(local) = binding {
                        self.body.locals[local.index()].used = true;
                    }
                    fail!(self, node, "invalid array length {name}")
                }
            }
        }
        let skimming = std::mem::take(&mut self.skimming);
        let x = self.value(node);
        self.skimming = skimming;
        let x = x?;
        let Some(value) = x.constant() else { fail!(self, x, "array length {x} must be constant") };
        match value.as_i64().filter(|_| x.ty.is_untyped() || x.ty.is_integer()).map(u64::try_from) {
            Some(Ok(len)) => Some(len),
            _ if x.ty.is_integer() => fail!(self, x, "invalid array length {x}"),
            _ => fail!(self, x, "array length {x} must be integer"),
        }
    }

    /// Returns `ty`, and sees to it that its size is checked.
    pub(super) fn sized(&self, node: NodeId, ty: TypeId) -> TypeId {
        self.site.later(move |site| {
            if ty.size() >= MAX_SIZE {
                site.late_error(node, format!("type {ty} larger than address space: too large"));
            }
        });
        ty
    }

    fn map_type(&mut self, node: NodeId, key_node: NodeId, value: NodeId) -> TypeId {
        let (key, elem) = (self.variable_type(key_node), self.variable_type(value));
        self.site.later(move |site| {
            if !key.supports_equality() {
                let why = if key.is_param() { " (missing comparable constraint)" } else { "" };
                error!(site, key_node, "invalid map key type {key}{why}");
            }
            for (part, _) in [("key", key), ("value", elem)].iter().filter(|(_, ty)| ty.not_in_heap()) {
                site.late_error(node, format!("incomplete (or unallocatable) map {part} not allowed"));
            }
        });
        TypeId::map(key, elem)
    }

    /// The package that a field or method name belongs to, if it is not exported.
    pub(super) fn qualifier(&self, name: Name) -> Option<PkgId> {
        (!is_exported(name)).then_some(self.site.pkg)
    }

    fn struct_type(&mut self, node: NodeId, list: List) -> TypeId {
        let file = self.file;
        let mut fields = Vec::with_capacity(file[list].len());
        let mut names: SmallVec<[NodeId; 16]> = SmallVec::new();
        for &field in &file[list] {
            let Node::Field { names: declared, ty: ty_node, tag } = file[field] else { continue };
            let ty = self.variable_type(ty_node);
            let tag = tag.map(|tag| literal::string_value(file.literal_text(tag)));
            let tag = tag.filter(|tag| !tag.is_empty()).map(|tag| Name::from_bytes(&tag));
            let embedded = declared.is_empty().then(|| self.embedded_name(ty_node, ty)).flatten();
            for &ident in file[declared].iter().chain(&embedded) {
                let name = file.name(ident);
                fields.push(Field { name, pkg: self.qualifier(name), ty, embedded: embedded.is_some(), tag });
                names.push(ident);
            }
        }
        let mut repeats = Vec::new();
        self.in_block(|checker| {
            for (index, &ident) in names.iter().enumerate().filter(|(_, ident)| !is_blank(file.name(**ident)))
            {
                match checker.scopes.lookup_in_block(file.name(ident)) {
                    Some((_, other)) => {
                        checker.site.redeclared(ident, "", file.pos(other));
                        repeats.push(index);
                    }
                    None => checker.scopes.bind(file.name(ident), ident, Binding::Package(None)),
                }
            }
        });
        repeats.into_iter().rev().for_each(|index| _ = fields.remove(index));
        self.sized(node, TypeId::intern(crate::TypeKind::Struct(fields.into())))
    }

    /// The `Ident` that names an embedded field.
    fn embedded_name(&self, node: NodeId, ty: TypeId) -> Option<NodeId> {
        let mut name = node;
        loop {
            name = match self.file[name] {
                Node::Ident(_) => break,
                Node::Unary { op: UnaryOp::Deref, x }
                | Node::Index { x, .. }
                | Node::Selector { sel: x, .. } => x,
                _ => fail!(self, node, "invalid embedded field type {}", self.file.text(node)),
            };
        }
        self.site.later(move |site| check_embedded(site, node, ty));
        Some(name)
    }

    /// The function type that has the given lists of `Field`s.
    pub(super) fn parameter_types(&mut self, params: List, results: List) -> TypeId {
        let (params, variadic) = self.field_types(params, true);
        TypeId::function(&params, &self.field_types(results, false).0, variadic)
    }

    fn field_types(&mut self, list: List, may_be_variadic: bool) -> (SmallVec<[TypeId; 8]>, bool) {
        let fields = &self.file[list];
        let (mut types, mut variadic) = (SmallVec::new(), false);
        for (index, &field) in fields.iter().enumerate() {
            let Node::Field { names, ty: node, .. } = self.file[field] else { continue };
            let count = self.file[names].len().max(1);
            let ty = match self.file[node] {
                Node::DotsType(elem) if may_be_variadic && index + 1 == fields.len() && count == 1 => {
                    variadic = true;
                    self.variable_type(elem).slice_of()
                }
                // The parser has reported it.
                Node::DotsType(elem) => self.variable_type(elem),
                _ => self.variable_type(node),
            };
            types.extend(std::iter::repeat_n(ty, count));
        }
        (types, variadic)
    }

    /// Declares the names of a signature in the current block, only to find those that repeat.
    pub(super) fn check_parameter_names(&mut self, receiver: Option<NodeId>, params: List, results: List) {
        let file = self.file;
        for &field in receiver.iter().chain(&file[params]).chain(&file[results]) {
            if let Node::Field { names, .. } = file[field] {
                file[names].iter().for_each(|&name| _ = self.declare(name, Binding::Package(None)));
            }
        }
    }
}

fn check_embedded(site: Site, at: NodeId, ty: TypeId) {
    let (base, pointer) = ty.strip_pointer();
    let what = match base.basic() {
        Some(Basic::UnsafePointer) => "unsafe.Pointer",
        _ if base.pointee().is_some() => "a pointer",
        _ if base.is_param() => "a (pointer to a) type parameter",
        _ if pointer && base.is_interface() => "a pointer to an interface",
        _ => return,
    };
    error!(site, at, "embedded field type cannot be {what}");
}
