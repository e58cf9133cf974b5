//! Makes the blob of a unit.
//!
//! A function goes through four memoised steps. Each waits only for steps before it, so threads can
//! share them without deadlock:
//!
//! 1. [`bodies`]: lowering, which depends on the function's own source and on interfaces;
//! 2. [`prepare`]: inlining, which needs step 1 of the callees;
//! 3. [`solve`]: escape analysis, which needs step 2 of all that it calls, at any depth;
//! 4. expansion, optimization and code generation, here.
//!
//! Steps 2 and 3 record what they took from other functions. While that compares equal, a cached
//! function goes through none of them. Nothing needs comparing if no package in its reach has changed.

mod bodies;
mod edges;
mod environment;
mod everything;
mod fingerprint;
mod listing;
mod prepare;
mod remarks;
mod solve;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, OnceLock, PoisonError};

use gust_amd64::{FLOAT_ARGUMENT_REGISTERS, INTEGER_ARGUMENT_REGISTERS};
use gust_base::{Diagnostic, Position, name};
use gust_meta::embed::EmbeddedFile;
use gust_object::{Abi, Blob, Need, Sym};
use gust_opt::expand::{Context, Registers, expand};
use gust_reach::Supply;
use gust_ssa::{Func, Level, Line};
use gust_symbols::Item;
use gust_types::ObjId;

pub(crate) use bodies::Inlinable;
pub(crate) use remarks::local_name;
pub(crate) use solve::Analysis;

use crate::unit::Unit;
use crate::{Build, Phase};

/// The progress of a unit that is a function.
#[derive(Default)]
pub(crate) struct Function {
    /// For a function that is no closure: it and its closures.
    family: OnceLock<Result<bodies::Family, Diagnostic>>,
    pub inlinable: OnceLock<Option<Inlinable>>,
    /// Some thread has begun to work out `plan`.
    is_claimed: AtomicBool,
    plan: OnceLock<prepare::Plan>,
    prepared: OnceLock<Result<prepare::Prepared, Diagnostic>>,
    solved: OnceLock<solve::Solved>,
}

/// Runs a step of the compiler, and turns its panic into an error that names what was being compiled.
pub(crate) fn guarded<T>(
    describe: impl FnOnce() -> String,
    step: impl FnOnce() -> T,
) -> Result<T, Diagnostic> {
    catch_unwind(AssertUnwindSafe(step)).map_err(|payload| {
        let cause =
            payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Diagnostic::general(format!(
            "internal compiler error in {}: {}",
            describe(),
            cause.unwrap_or("panic")
        ))
    })
}

fn error_at(func: &Func, line: Line, message: String) -> Diagnostic {
    Diagnostic::at_position(Position { path: func[line.site].file, line: line.number, column: 0 }, message)
}

impl Build {
    /// The blob of a unit, made now if need be. If that fails, the reason is added to `errors`.
    pub(crate) fn supply(
        &'static self,
        sym: Sym,
        unit: &'static Unit,
        errors: &Mutex<Vec<Diagnostic>>,
    ) -> Supply {
        if unit.blob.get().is_none() && !unit.is_code() {
            let made = self.guarded(unit, || self.data(unit));
            _ = unit.blob.set(made.map_err(|error| [error].into()));
        }
        let code =
            || self.guarded(unit, || Ok(self.code(sym, unit))).unwrap_or_else(|error| Err(vec![error]));
        match unit.blob.get_or_init(|| code().map_err(Into::into)) {
            Ok(blob) => Supply::Blob(blob),
            Err(reasons) => {
                errors.lock().unwrap_or_else(PoisonError::into_inner).extend_from_slice(reasons);
                Supply::Failed
            }
        }
    }

    fn guarded<T>(
        &'static self,
        unit: &Unit,
        step: impl FnOnce() -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        let describe =
            || self.item(unit).map(|item| gust_symbols::link_name(item).to_string()).unwrap_or_default();
        guarded(describe, step)?
    }

    fn live_item(&'static self, unit: &Unit) -> Result<(Sym, Item), Diagnostic> {
        let found = self.item(unit).and_then(|sym| Some((sym, Item::of(sym)?)));
        found.ok_or_else(|| Diagnostic::general("internal compiler error: a symbol is not in the sources"))
    }

    /// Makes a piece of data, and gives the units that are made with it their blobs.
    fn data(&'static self, unit: &Unit) -> Result<Box<Blob>, Diagnostic> {
        if let Some(blob) = unit.stored.get().and_then(|stored| stored.blob()) {
            return Ok(blob);
        }
        let (sym, item) = self.live_item(unit)?;
        self.timings.measure(Phase::Data, || {
            let mut blobs = match item.owner().and_then(Item::of).unwrap_or(item) {
                Item::Var(var) if !gust_meta::embed::patterns(var).is_empty() => self.embedded(var)?,
                Item::DebugType(_) | Item::DebugVariable(_) => {
                    let runtime = self[self.runtime.expect("every program has the runtime")].id();
                    gust_meta::debug::blob(item, runtime).map(|blob| (sym, blob)).into_iter().collect()
                }
                _ => gust_meta::blobs(sym),
            };
            for (made, blob) in &mut blobs {
                blob.needs.extend(self.debug_need(*made));
            }
            let mut own = None;
            for (made, blob) in blobs {
                let target = self.unit(self.stable(made)).expect("data is an item");
                let blob = self.publish(target, blob);
                if made == sym { own = Some(blob) } else { _ = target.blob.set(Ok(blob)) }
            }
            Ok(own.expect("an item is among its own blobs"))
        })
    }

    /// Debuggers cannot work without the runtime's variables. Describing all others, with all their
    /// types, would slow every build, so that is left to `main` and to packages compiled with `-N`.
    fn debug_need(&self, sym: Sym) -> Option<Need> {
        let Item::Var(var) = Item::of(sym)? else { return None };
        let index = self.index_of(var.package()?)?;
        let is_wanted =
            Some(index) == self.runtime || self[index].source.is_main() || self.flags(index).no_optimize;
        is_wanted.then(|| Need::Debug(Item::DebugVariable(var).sym()))
    }

    fn embedded(&self, var: ObjId) -> Result<Vec<(Sym, Blob)>, Diagnostic> {
        let index = var.package().and_then(|pkg| self.index_of(pkg)).expect("a variable is in a package");
        let matches = gust_meta::embed::patterns(var)
            .iter()
            .flat_map(|embed| self[index].source.embedded(embed.pattern));
        let files = matches
            .map(|(name, file)| EmbeddedFile { name: name.to_string(), contents: &file.source().text });
        let pos = var.pos().expect("a variable is declared");
        gust_meta::embed::blobs(var, files.collect()).map_err(|message| Diagnostic::at(pos, message))
    }

    fn code(&'static self, sym: Sym, unit: &'static Unit) -> Result<Box<Blob>, Vec<Diagnostic>> {
        let is_current = self.undisturbed(unit).is_some() || {
            self.solve(sym);
            !unit.function().is_outdated()
        };
        if is_current && let Some(blob) = unit.stored.get().and_then(|stored| stored.blob()) {
            return Ok(blob);
        }
        self.solve(sym);
        let (func, escapes) = self.take_analyzed(unit).map_err(|error| vec![error])?;
        let forbidden =
            remarks::forbidden_allocations(&func, &escapes, &|closure| self.function_name(closure));
        if !forbidden.is_empty() {
            return Err(forbidden);
        }
        if let Some(&home) = unit.home.get().filter(|&&home| self.flags(home).explains) {
            remarks::decisions(&func, &escapes, self.inline_terms(sym, 0).is_some())
                .into_iter()
                .for_each(|remark| _ = self.remarks.push((home, remark)));
        }
        let registers = Registers { integer: INTEGER_ARGUMENT_REGISTERS, float: FLOAT_ARGUMENT_REGISTERS };
        let context = Context { registers, func_value: &gust_symbols::func_value };
        let mut func = self.timings.measure(Phase::Expand, || expand(func, &escapes, &context));
        gust_opt::trace(&func, "expand", Level::Low);
        self.timings
            .measure(Phase::Optimize, || gust_opt::optimize_low(&mut func, &gust_opt::Options::default()));
        let hook = Sym::named(name!("runtime.mayMoreStackMove"), Abi::Internal);
        let options = gust_amd64::Options {
            level: self.graph.config.amd64_level as u8,
            stack_hook: self.options.may_move_stack.then_some(hook),
        };
        let blob = self.timings.measure(Phase::Generate, || gust_amd64::compile(&func, &options));
        let blob = blob.map_err(|error| vec![error_at(&func, func.start(), error.to_string())])?;
        if let Some(&home) = unit.home.get().filter(|&&home| self.flags(home).lists_code) {
            self.remarks.push((home, error_at(&func, func.start(), listing::disassembly(&blob))));
        }
        Ok(self.publish(unit, blob))
    }
}
