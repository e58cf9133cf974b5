//! Qualified identifiers, fields and methods.

use gust_base::Name;
use gust_syntax::NodeId;
use smallvec::SmallVec;

use super::Checker;
use super::operand::{Mode, Operand};
use super::scope::Binding;
use crate::note::Note;
use crate::{LookupError, Member, MemberKind, PkgId, Selection, SelectionKind, TypeId, is_exported};

impl Checker {
    /// `base.sel`.
    pub(super) fn selector(&mut self, node: NodeId, base: NodeId, sel: NodeId) -> Option<Operand> {
        let name = self.file.name(sel);
        if let Some(Binding::Package(pkg)) = self.file.as_ident(base).and_then(|name| self.lookup(name)) {
            self.imports.mark_used(self.file.name(base));
            return self.qualified_name(node, pkg?, sel);
        }
        let x = self.operand(base)?;
        let x = match x.mode {
            Mode::Type => x,
            Mode::Builtin(_) => fail!(self, self.file.pos(node), "invalid use of {x} in selector expression"),
            _ => self.as_value(x)?,
        };
        let member = match x.ty.lookup(name, Some(self.site.pkg)) {
            Ok(member) => member,
            Err(LookupError::Ambiguous) => fail!(self, sel, "ambiguous selector {}", self.file.text(node)),
            Err(LookupError::Missing) if x.ty.may_lack_members() => return None,
            Err(LookupError::Missing) => {
                fail!(self, sel, "{} undefined ({})", self.file.text(node), explain_undefined(x.ty, name))
            }
        };
        if let MemberKind::Method { obj, .. } = member.kind {
            self.refer_to(node, obj);
        }
        let (kind, mode, ty) = match (x.mode, member.kind) {
            (Mode::Type, _) => {
                (SelectionKind::MethodExpr, Mode::Value, self.method_expression(node, x, sel, &member)?)
            }
            (_, MemberKind::Field) => (
                SelectionKind::Field,
                if x.is_variable() || member.indirect { Mode::Variable } else { Mode::Value },
                member.ty,
            ),
            _ => {
                if !member.is_in_method_set() {
                    if !x.is_variable() {
                        fail!(self, sel, "cannot call pointer method {name} on {}", x.ty);
                    }
                    self.mark_address_taken(base);
                }
                (SelectionKind::MethodValue, Mode::Value, member.ty)
            }
        };
        let note = match member.path[..] {
            [index] if kind == SelectionKind::Field => Note::Field(index),
            _ => {
                self.body.selections.push(Selection { kind, member });
                Note::Selection(self.body.selections.len() as u32 - 1)
            }
        };
        self.entry(node).set_note(note);
        Some(Operand::new(node, mode, ty))
    }

    fn qualified_name(&mut self, node: NodeId, pkg: PkgId, sel: NodeId) -> Option<Operand> {
        let name = self.file.name(sel);
        let Some(obj) = pkg.lookup(name).filter(|_| is_exported(name)) else {
            let hidden = if pkg.lookup(name).is_some() {
                &format!(" (name {name} not exported by package {})", pkg.name())
            } else {
                ""
            };
            let wanted = name.as_str().to_lowercase();
            let names =
                pkg.contents().scope.keys().filter(|other| is_exported(**other)).map(|other| other.as_str());
            let hint = names
                .filter(|other| other.to_lowercase() == wanted)
                .min()
                .map(|other| format!(" (but have {other})"));
            fail!(self, sel, "undefined: {}{}", self.file.text(node), hint.unwrap_or_else(|| hidden.into()));
        };

        self.object(node, obj)
    }

    /// The function type of `T.m`.
    fn method_expression(&self, node: NodeId, x: Operand, sel: NodeId, member: &Member) -> Option<TypeId> {
        let (ty, name) = (x.ty, member.name);
        if member.kind == MemberKind::Field {
            fail!(self, sel, "{} undefined (type {ty} has no method {name})", self.file.text(node));
        }
        if !member.is_in_method_set() {
            fail!(self, sel, "invalid method expression {ty}.{name} (needs pointer receiver (*{ty}).{name})");
        }
        self.check_variable_type(x.node, ty);
        let signature = member.ty.signature()?;
        let params: SmallVec<[_; 8]> = std::iter::once(ty).chain(signature.params.iter()).collect();
        Some(TypeId::function(&params, signature.results.as_slice(), signature.variadic))
    }
}

fn explain_undefined(ty: TypeId, name: Name) -> String {
    ty.pointer_confusion().unwrap_or_else(|| {
        let missing = format!("type {ty} has no field or method {name}");
        let Some(similar) = ty.similar_member(name).filter(|_| !super::scope::is_blank(name)) else {
            return missing;
        };
        let what = if similar.kind == MemberKind::Field { "field" } else { "method" };
        match near_miss(name, &similar) {
            Some(hint) => format!("{missing}, but does have {hint}{what} {}", similar.name),
            None if similar.name == name => format!("cannot refer to unexported {what} {name}"),
            None => missing,
        }
    })
}

/// The adjective with which to suggest `similar` in place of `name`, if that would help.
pub(super) fn near_miss(name: Name, similar: &Member) -> Option<&'static str> {
    let is_hidden = similar.pkg.is_some_and(|pkg| super::Site::current().is_some_and(|site| site.pkg != pkg));
    match is_hidden {
        _ if similar.name == name => None,
        true => is_exported(name).then_some("unexported "),
        false => Some(""),
    }
}
