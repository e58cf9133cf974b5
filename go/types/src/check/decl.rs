//! Declarations of constants, variables, types and functions, at package level and inside functions.

use std::sync::atomic::Ordering;

use gust_base::name;
use gust_syntax::{List, Node, NodeId};
use smallvec::SmallVec;

use super::assign::Arity;
use super::collect::{Receiver, create_type_params, type_param_nodes};
use super::operand::Operand;
use super::resolve::{Fact, establish};
use super::scope::Binding;
use super::{Checker, Site};
use crate::object::Object;
use crate::ty::Class;
use crate::{Constant, Declaration, Interface, ObjId, ObjKind, Subst, Term, TypeId, TypeKind};

impl Checker {
    /// Works out one fact about `obj`, which is declared `at`.
    pub(super) fn fact(&mut self, obj: ObjId, at: &Declaration, fact: Fact) -> TypeId {
        let ty = match (obj.kind(), fact) {
            (ObjKind::Const, _) => self.global_constant(obj, at),
            (ObjKind::Var, _) => self.global_variable_type(at),
            (ObjKind::Func, Fact::Type) => self.function_signature(obj, at),
            (ObjKind::Func, Fact::SecondType) => self.receiver(obj, at),
            (ObjKind::TypeParam, _) => self.constraint(at),
            _ => self.type_declaration(obj, at.node),
        };
        ty.unwrap_or(TypeId::INVALID)
    }

    fn global_constant(&mut self, obj: ObjId, at: &Declaration) -> Option<TypeId> {
        let (ty, value) = self.constant_declaration(at.node, at.index as usize)?;
        obj.set_value(value);
        if !self.body.references.is_empty() {
            obj.data()
                .constant_references
                .get_or_init(|| self.body.references.iter().map(|&(_, obj)| obj).collect());
        }
        Some(ty)
    }

    /// The type and value of name number `index` of a `Const`.
    fn constant_declaration(&mut self, node: NodeId, index: usize) -> Option<(TypeId, Constant)> {
        let Node::Const { names, ty, values, iota, inherited } = self.file[node] else { return None };
        let (names, values) = (&self.file[names], &self.file[values]);
        match values.get(names.len()) {
            Some(&extra) if inherited => {
                error!(self, node, "extra init expr at {}", self.file.start(extra).position())
            }
            Some(&extra) => error!(self, extra, "extra init expr"),
            None if index == values.len() => {
                error!(self, names[index], "missing init expr for {}", self.file.name(names[index]))
            }
            None => {}
        }
        let outer = (self.iota.replace(iota), self.site.blame, std::mem::take(&mut self.skimming));
        self.site.blame = inherited.then_some(names[index]);
        let constant = self.constant_value(ty, values.get(index).copied());
        (self.iota, self.site.blame, self.skimming) = outer;
        constant
    }

    fn constant_value(
        &mut self,
        ty_node: Option<NodeId>,
        value: Option<NodeId>,
    ) -> Option<(TypeId, Constant)> {
        let ty = ty_node.map(|node| self.type_expr(node));
        if let (Some(node), Some(ty)) = (ty_node, ty)
            && !ty.is(Class::CONSTANT)
        {
            if ty.underlying() != TypeId::INVALID {
                error!(self, node, "invalid constant type {ty}");
            }
            return None;
        }
        let x = self.constant_operand(value);
        let Some(ty) = ty else { return x.and_then(|x| Some((x.ty, x.constant()?))) };
        // After an error the constant keeps its type, with a harmless value, so that its uses are still checked.
        let stand_ins = [Constant::Int(1), Constant::String(b""), Constant::Bool(true)];
        let value = x.and_then(|x| self.assign(x, ty, &"constant declaration")?.constant());
        Some((ty, value.or_else(|| stand_ins.into_iter().find_map(|value| value.convert(ty)))?))
    }

    fn constant_operand(&mut self, node: Option<NodeId>) -> Option<Operand> {
        let x = self.value(node?)?;
        if x.constant().is_none() {
            fail!(self, x, "{x} is not constant");
        }
        Some(x)
    }

    fn global_variable_type(&mut self, at: &Declaration) -> Option<TypeId> {
        let Node::Var { names, ty, values } = self.file[at.node] else { return None };
        if let Some(ty) = ty {
            return Some(self.variable_type(ty));
        }
        self.skimming = true;
        let (names, values, index) = (&self.file[names], &self.file[values], at.index as usize);
        let x = match names.len() {
            count if count > 1 && count == values.len() => self.single_value(values[index])?,
            count => self.unpack(values, count, Arity::Assignment)[index]?,
        };
        self.with_default_type(x, &"variable declaration").map(|x| x.ty)
    }

    /// Checks the values of a package-level `Var` that declares `vars`.
    pub(super) fn global_initializers(&mut self, vars: &[ObjId], values: List) {
        let Node::Var { names, ty, .. } = self.file[self.declaration.node] else { return };
        let operands = self.unpack(&self.file[values], vars.len(), Arity::Assignment);
        for ((var, x), &name) in vars.iter().zip(operands).zip(&self.file[names]) {
            self.record(name, var.ty(), crate::note::Note::Object(*var));
            self.initialize(ty.map(|_| var.ty()), x, &"variable declaration");
        }
    }

    /// Checks one `Const`, `Var` or `TypeDecl` inside a function.
    pub(super) fn local_declaration(&mut self, node: NodeId) {
        let file = self.file;
        match file[node] {
            Node::Const { names, .. } => {
                let count = file[names].len();
                let constants: SmallVec<[_; 2]> =
                    (0..count).map(|index| self.constant_declaration(node, index)).collect();
                for (&name, constant) in file[names].iter().zip(constants) {
                    self.declare(name, Binding::Constant(self.scopes.constants.len() as u32));
                    self.scopes.constants.push(constant);
                }
            }
            Node::Var { names, ty, values } => {
                let (names, declared) = (&file[names], ty.map(|ty| self.variable_type(ty)));
                let mut types: SmallVec<[_; 4]> = smallvec::smallvec![(declared, false); names.len()];
                if !values.is_empty() {
                    let operands = self.unpack(&file[values], names.len(), Arity::Assignment);
                    types = operands
                        .into_iter()
                        .map(|x| (self.initialize(declared, x, &"variable declaration"), x.is_none()))
                        .collect();
                }
                for (&name, (ty, had_error)) in names.iter().zip(types) {
                    self.declare_variable(name, ty.or(declared), had_error);
                }
            }
            Node::TypeDecl { name, type_params, alias, .. } => {
                self.local_type(node, name, type_params, alias)
            }
            _ => {}
        }
    }

    fn local_type(&mut self, node: NodeId, name: NodeId, type_params: List, alias: bool) {
        let kind = if alias { ObjKind::Alias } else { ObjKind::Type };
        let at = Declaration { node, name, index: 0, ..self.declaration };
        let mut object = Object::new(self.file.name(name), Some(self.site.pkg), kind, Some(at));
        object.owner = Some(self.body.owner);
        let obj = object.register();
        self.body.local_types.push(obj);
        let implicit = self.body.owner.type_params();
        let own = create_type_params(obj, type_param_nodes(self.file, type_params));
        obj.data().type_params.get_or_init(|| implicit.iter().chain(own.iter().copied()).collect());
        if !alias {
            obj.data().ty.get_or_init(|| TypeId::intern(TypeKind::Named { obj, args: implicit }));
        }
        self.declare(name, Binding::Object(obj));

        // These facts need the current scope, so they are settled here rather than on demand.
        let params: Vec<_> = own.iter().filter_map(|ty| ty.as_param()).collect();
        params
            .iter()
            .for_each(|param| param.data().started[Fact::SecondType as usize].store(true, Ordering::Relaxed));
        self.in_block(|checker| {
            checker.bind_type_params(&own);
            let fact = if alias { Fact::Type } else { Fact::SecondType };
            let outer = checker.postponed_literals.replace(false);
            establish(obj, fact, || {
                for (param, at) in params.iter().filter_map(|&param| Some((param, param.declaration()?))) {
                    establish(param, Fact::SecondType, || checker.fact(param, at, Fact::SecondType));
                }
                checker.fact(obj, &at, fact)
            });
            match (std::mem::replace(&mut checker.postponed_literals, outer), outer) {
                (Some(true), None) => _ = checker.fact(obj, &at, fact),
                (Some(true), _) => checker.postponed_literals = Some(true),
                _ => {}
            }
        });
        self.site.later(move |_| _ = obj.ty().size());
    }

    /// What an alias stands for, or the underlying type of a defined type.
    fn type_declaration(&mut self, obj: ObjId, node: NodeId) -> Option<TypeId> {
        let Node::TypeDecl { type_params, ty: rhs, alias, .. } = self.file[node] else { return None };
        match self.file[type_params].first() {
            Some(&first) if self.site.require(18, first, "type parameter") && alias => {
                self.site.require(23, node, "generic type alias");
            }
            None if alias => _ = self.site.require(9, node, "type alias"),
            _ => {}
        }
        let ty = self.type_expr(rhs);
        if !self.site.allows(18)
            && ty.named().is_some_and(|(obj, _)| obj.package().is_some_and(|pkg| pkg != self.site.pkg))
            && ty.interface().is_some_and(|interface| !interface.is_method_set())
        {
            self.site.require(18, rhs, format_args!("using type constraint {ty}"));
        }
        match ty.as_param() {
            Some(_) if !alias => fail!(self, rhs, "cannot use a type parameter as RHS in type declaration"),
            Some(param) if param.data().owner == Some(obj) => {
                fail!(self, rhs, "cannot use type parameter declared in alias declaration as RHS")
            }
            _ if alias => Some(ty),
            _ => {
                if ty.named().is_some() {
                    obj.data().defined_from.get_or_init(|| ty);
                }
                Some(ty.underlying())
            }
        }
    }

    /// The constraint of the type parameter that is declared `at`.
    fn constraint(&mut self, at: &Declaration) -> Option<TypeId> {
        if at.node == at.name {
            let method = self.body.owner;
            let declared = method.receiver_base()?.type_params();
            let constraint = declared.as_slice().get(at.index as usize)?.as_param()?.constraint();
            return Some(constraint.substitute(&Subst::new(declared, method.type_params())));
        }
        if super::interface::is_union(self.file[at.node]) {
            return Some(TypeId::from_interface(self.union(at.node)));
        }
        let ty = self.type_expr(at.node);
        if ty.is_param() {
            fail!(self, at.node, "cannot use a type parameter as constraint");
        }
        if ty.is_interface() || ty.underlying() == TypeId::INVALID {
            return Some(ty);
        }
        let terms = Some([Term { tilde: false, ty }].into());
        Some(TypeId::from_interface(Interface { terms, ..Interface::default() }))
    }

    fn function_signature(&mut self, obj: ObjId, at: &Declaration) -> Option<TypeId> {
        let Node::Func { recv, ty, body, .. } = self.file[at.node] else { return None };
        let Node::FuncType { type_params, params, results } = self.file[ty] else { return None };
        let (name, first_type_param) = (obj.name(), self.file[type_params].first());
        if recv.is_none() && (name == name!("init") || name == name!("main") && self.site.pkg.name() == name)
        {
            if let Some(&first) = first_type_param {
                error!(self, first, "func {name} must have no type parameters");
            }
            if !params.is_empty() || !results.is_empty() {
                error!(self, at.name, "func {name} must have no arguments and no return values");
            }
            if body.is_none() && name == name!("init") {
                error!(self, at.name, "func init must have a body");
            }
        } else if let Some(&first) = first_type_param {
            self.site.require(18, first, "type parameter");
            if body.is_none() {
                error!(self, at.name, "generic function is missing function body");
            }
        }
        let signature = self.parameter_types(params, results);
        self.check_parameter_names(recv, params, results);
        Some(signature)
    }

    fn receiver(&mut self, method: ObjId, at: &Declaration) -> Option<TypeId> {
        let (node, Receiver { pointer, base, params }) = Receiver::of_method(at)?;
        let ty = if params.is_empty() {
            self.variable_type(node)
        } else {
            let instance = self.generic_receiver(method, base, params)?;
            if pointer { instance.pointer_to() } else { instance }
        };
        // An alias can hide an instantiation, of the base type or of another alias.
        let is_instance =
            params.is_empty() && method.receiver_base().is_none_or(|base| !base.type_params().is_empty());
        self.site.later(move |site| check_receiver(site, base, ty, is_instance));
        Some(ty)
    }

    fn generic_receiver(&mut self, method: ObjId, base: NodeId, params: List) -> Option<TypeId> {
        self.site.require(18, base, "type instantiation");
        let args = method.type_params();
        if let Some(&param) = self.file[params].iter().find(|&&param| self.file.as_ident(param).is_none()) {
            fail!(self, param, "receiver type parameter {} must be an identifier", self.file.text(param));
        }
        // The base is looked up outside the scope of the parameters, which may have its name.
        let scopes = std::mem::take(&mut self.scopes);
        let obj = self.generic_type(base, None);
        self.scopes = scopes;
        let (obj, declared) = (obj?, obj?.type_params());
        if obj.kind() == ObjKind::Alias {
            fail!(self, base, "cannot define new methods on generic alias type {}", obj.name());
        }
        if args.len() != declared.len() {
            let (count, plural) = (args.len(), if args.len() == 1 { "" } else { "s" });
            fail!(
                self,
                base,
                "receiver declares {count} type parameter{plural}, but receiver base type declares {}",
                declared.len()
            );
        }
        Some(obj.ty().instantiate(args))
    }
}

fn check_receiver(site: Site, at: NodeId, ty: TypeId, is_instance: bool) {
    let (base, _) = ty.strip_pointer();
    match *base.kind() {
        _ if base.underlying() == TypeId::INVALID => {}
        TypeKind::Named { obj, .. } if obj.package() == Some(site.pkg) => {
            if is_instance {
                error!(site, at, "cannot define new methods on instantiated type {base}");
            } else if base.underlying() == TypeId::UNSAFE_POINTER {
                error!(site, at, "invalid receiver type {base} (unsafe.Pointer)");
            } else if base.is_interface() || base.pointee().is_some() {
                error!(site, at, "invalid receiver type {base} (pointer or interface type)");
            }
        }
        TypeKind::Named { .. } | TypeKind::Basic(_) => {
            error!(site, at, "cannot define new methods on non-local type {base}")
        }
        _ => error!(site, at, "invalid receiver type {ty}"),
    }
}

/// Reports the methods of a struct type that have the name of one of its fields.
pub(super) fn check_members(obj: ObjId) {
    let (Some(pkg), Some(at), false) = (obj.package(), obj.declaration(), obj.methods().is_empty()) else {
        return;
    };
    for field in obj.ty().fields().iter().filter(|field| field.pkg.is_none_or(|owner| owner == pkg)) {
        if let Some(pos) = obj.method(field.name).and_then(ObjId::pos) {
            let (name, other) =
                (field.name, at.file.pos(field_name(at, field.name).unwrap_or(at.name)).position());
            error!(
                Site::new(pkg, at.file),
                pos, "field and method with the same name {name}\n\t{other}: other declaration of {name}"
            );
        }
    }
}

fn field_name(at: &Declaration, name: gust_base::Name) -> Option<NodeId> {
    at.nodes().ids().find(|&node| at.file.as_ident(node) == Some(name))
}
