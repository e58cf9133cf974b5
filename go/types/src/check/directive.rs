//! The rules for `//go:` directives, which Go's compiler applies once a package has no other errors.

use gust_base::{HashMap, Name, name};
use gust_syntax::{Linkname, Node, Pragmas};

use super::Site;
use crate::{Declaration, ObjId, ObjKind, PkgId, TypeId, TypeKind};

/// Pairs each object that a `//go:linkname` names with its symbol.
pub(super) fn resolve_linknames(pkg: PkgId, scope: &HashMap<Name, ObjId>) -> Vec<(ObjId, Name)> {
    let mut linknames = HashMap::default();
    for file in pkg.files() {
        let site = Site::new(pkg, file);
        for linkname in &file.linknames {
            let (pos, local) = (file.pos_at(linkname.offset), linkname.local);
            let target = linkname_target(pkg, linkname);
            let problem = match scope
                .get(&local)
                .filter(|obj| matches!(obj.kind(), ObjKind::Func | ObjKind::Var))
            {
                _ if target.as_str().contains('[') && target.as_str().contains(']') => {
                    "//go:linkname reference of an instantiation is not allowed".into()
                }
                Some(&obj) if linknames.try_insert(obj, target).is_err() => {
                    format!("duplicate //go:linkname for {local}")
                }
                None if site.allows(18) => "//go:linkname must refer to declared function or variable".into(),
                _ => continue,
            };
            site.late_error(pos, problem);
        }
    }
    let mut linknames: Vec<_> = linknames.into_iter().collect();
    linknames.sort_by_cached_key(|(obj, _)| obj.place());
    linknames
}

pub(crate) fn linkname_target(pkg: PkgId, linkname: &Linkname) -> Name {
    linkname.remote.unwrap_or_else(|| {
        Name::new(&format!("{}.{}", gust_abi::packages::symbol_prefix(pkg.path().as_str()), linkname.local))
    })
}

pub(super) fn check(pkg: PkgId) {
    for &obj in pkg.objects() {
        let Some(at) = obj.declaration() else { continue };
        let site = Site::new(pkg, at.file);
        match at.file[at.node] {
            Node::Func { body, pragmas, .. } => {
                if let Some(problem) = function_problem(obj, pragmas, body.is_some()) {
                    error!(site, at.file.pos(at.node), "{problem}");
                }
            }
            Node::Var { .. } => check_variable(site, obj, at),
            _ => {}
        }
    }
    let late = std::mem::take(&mut pkg.findings().late);
    pkg.diagnostics().extend(late);
}

fn function_problem(obj: ObjId, pragmas: Pragmas, has_body: bool) -> Option<&'static str> {
    let keeps_alive_only =
        pragmas.contains(Pragmas::UINTPTR_KEEP_ALIVE) && !pragmas.contains(Pragmas::UINTPTR_ESCAPES);
    if pragmas.contains(Pragmas::SYSTEM_STACK | Pragmas::NO_SPLIT) {
        Some("go:nosplit and go:systemstack cannot be combined")
    } else if has_body && pragmas.contains(Pragmas::NO_ESCAPE) {
        Some("can only use //go:noescape with external func implementations")
    } else if has_body && keeps_alive_only && !pragmas.contains(Pragmas::NO_SPLIT) {
        Some("go:uintptrkeepalive requires go:nosplit")
    } else {
        let may_lack_body = obj.package()?.data().source.allows_missing_bodies || obj.linkname().is_some();
        (!has_body && !may_lack_body).then_some("missing function body")
    }
}

fn check_variable(site: Site, obj: ObjId, at: &Declaration) {
    const MAX_GLOBAL_SIZE: u64 = 2_000_000_000;
    let (ty, patterns) = (obj.ty(), at.file.embed_patterns(at.node));
    if ty.size() > MAX_GLOBAL_SIZE
        && !super::scope::is_blank(obj.name())
        && site.pkg.findings().late.is_empty()
    {
        error!(
            site,
            at.name,
            "{}.{}: symbol too large ({} bytes > {MAX_GLOBAL_SIZE} bytes)",
            site.pkg.path(),
            obj.name(),
            ty.size()
        );
    }
    let Some(first) = patterns.first() else { return };
    let _current = site.enter();
    site.require(16, at.file.pos_at(first.offset), "go:embed");
    let is_files = ty.named().is_some_and(|(obj, _)| {
        obj.name() == name!("FS") && obj.package().is_some_and(|pkg| pkg.path() == name!("embed"))
    });
    let is_bytes =
        matches!(*ty.underlying_kind(), TypeKind::Slice(elem) if elem.underlying() == TypeId::BYTE);
    if !is_files && !is_bytes && !ty.is_string() {
        error!(site, at.name, "go:embed cannot apply to var of type {ty}");
    }
}
