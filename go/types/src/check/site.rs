//! Reporting errors.

use std::cell::Cell;
use std::fmt::Display;

use gust_base::{Diagnostic, Pos};
use gust_syntax::{File, NodeId};

use super::resolve;
use crate::ty::Spelling;
use crate::{Declaration, PkgId, TypeId};

/// Reports a formatted error through a checker or a site.
macro_rules! error {
    ($reporter:expr, $at:expr, $($message:tt)*) => {
        $reporter.error($at, format!($($message)*))
    };
}

/// Reports an error and returns `None`.
macro_rules! fail {
    ($($error:tt)*) => {{
        error!($($error)*);
        return None;
    }};
}

/// The file that is being checked.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub pkg: PkgId,
    pub file: &'static File,
    version: u32,
    /// Takes all errors, while the nodes are copies that a constant inherited from an earlier line.
    pub blame: Option<NodeId>,
    /// The declaration whose spelling of types messages follow.
    pub vocabulary: Option<&'static Declaration>,
}

thread_local! {
    /// Lets types and operands display themselves as the reader of the current file knows them.
    static CURRENT: Cell<Option<Site>> = const { Cell::new(None) };
}

/// Restores the site that was current before.
pub(super) struct SiteGuard(Option<Site>);

impl Drop for SiteGuard {
    fn drop(&mut self) {
        CURRENT.set(self.0);
    }
}

/// Something that an error can be about.
pub(super) trait Place {
    fn pos(self, file: &File) -> Pos;
}

impl Place for Pos {
    fn pos(self, _: &File) -> Pos {
        self
    }
}

impl Place for NodeId {
    fn pos(self, file: &File) -> Pos {
        file.start(self)
    }
}

impl Site {
    pub fn new(pkg: PkgId, file: &'static File) -> Self {
        Self { pkg, file, version: pkg.go_minor_version(file), blame: None, vocabulary: None }
    }

    pub fn current() -> Option<Self> {
        CURRENT.get()
    }

    pub fn enter(self) -> SiteGuard {
        SiteGuard(CURRENT.replace(Some(self)))
    }

    #[cold]
    pub fn error(&self, at: impl Place, message: String) {
        let pos = self.blame.map_or_else(|| at.pos(self.file), |node| self.file.pos(node));
        let follows_from_another = message.find("invalid type").is_some_and(|at| at > 0);
        let mut diagnostics = self.pkg.diagnostics();
        if !follows_from_another || diagnostics.is_empty() {
            diagnostics.push(Diagnostic::at(pos, message));
        }
    }

    /// Reports an error that Go's compiler looks for only in packages that are otherwise right.
    #[cold]
    pub fn late_error(&self, at: impl Place, message: String) {
        self.pkg.findings().late.push(Diagnostic::at(at.pos(self.file), message));
    }

    /// Reports that `ty` has `problem`, if only the runtime or C may make values of it.
    pub fn refuse_if_not_in_heap(self, at: NodeId, ty: TypeId, problem: &'static str) {
        self.later(move |site| {
            if ty.not_in_heap() {
                site.late_error(at, format!("{ty} {problem}"));
            }
        });
    }

    /// Whether the file's language version is at least `go1.minor`.
    pub fn allows(&self, minor: u32) -> bool {
        self.version >= minor
    }

    /// Reports a feature that is newer than the file's language version, and says whether it is allowed.
    pub fn require(&self, minor: u32, at: impl Place, feature: impl Display) -> bool {
        if !self.allows(minor) {
            error!(self, at, "{feature} {}", self.needs_version(minor));
        }
        self.allows(minor)
    }

    pub fn needs_version(&self, minor: u32) -> String {
        let reason = match self.file.go_minor_version {
            Some(declared) => format!("file declares //go:build go1.{declared}"),
            None => format!("-lang was set to go1.{}; check go.mod", self.version),
        };
        format!("requires go1.{minor} or later ({reason})")
    }

    /// Runs a check that looks inside types, once no declaration is half resolved on this thread.
    pub fn later(self, check: impl FnOnce(Self) + 'static) {
        if self.pkg.is_trusted() {
            return;
        }
        if resolve::is_idle() {
            check(self);
        } else {
            resolve::defer(Box::new(move || {
                let _current = self.enter();
                check(self);
            }));
        }
    }
}

/// How the file that is being checked, if any, spells types.
pub(crate) fn current_spelling() -> Spelling {
    Site::current()
        .map_or_else(Spelling::default, |site| Spelling { from: Some(site.pkg), vocabulary: site.vocabulary })
}
