//! Inlining, and the test of whether a cached function would be inlined into as before.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, PoisonError};

use gust_base::Diagnostic;
use gust_cache::pack::{Reader, Writer};
use gust_cache::wire;
use gust_object::Sym;
use gust_opt::inline::{Callees, Candidate, inline};
use gust_ssa::{Func, Level};

use super::solve::Outcome;
use crate::unit::Unit;
use crate::{Build, Phase, without_repeats};

/// A question that the inliner asked, and the hash of the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Question {
    callee: Sym,
    depth: u8,
    answer: Option<u64>,
}

/// What a function takes from the bodies of others. The symbols are units.
#[derive(Clone, Debug, Default)]
pub(super) struct Inputs {
    questions: Vec<Question>,
    /// The functions whose escape summaries it needs, in order of first use.
    pub callees: Vec<Sym>,
}

wire! { Writer, Reader;
    struct Question { callee, depth, answer }
    struct Inputs { questions, callees }
}

/// A function's place in the call graph, from the cache if that still holds.
pub(super) struct Plan {
    /// `None` if the function has an error.
    pub inputs: Option<Inputs>,
    /// What escape analysis found when the function had the same body after inlining.
    pub earlier: Option<Outcome>,
}

pub(super) struct Prepared {
    /// Until code generation takes it. Other threads may be analysing it again at that moment.
    func: Mutex<Option<Arc<Func>>>,
    pub inputs: Inputs,
}

impl Prepared {
    pub fn func(&self) -> Option<Arc<Func>> {
        self.func.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn take(&self) -> Func {
        let func = self.func.lock().unwrap_or_else(PoisonError::into_inner).take();
        Arc::unwrap_or_clone(func.expect("a function is compiled once"))
    }
}

struct Recorder {
    build: &'static Build,
    questions: RefCell<Vec<Question>>,
}

impl Callees for Recorder {
    fn cost(&self, function: Sym, depth: usize) -> Option<u32> {
        let callee = self.build.stable(function);
        self.build.unit(callee)?;
        let terms = self.build.inline_terms(callee, depth);
        self.questions.borrow_mut().push(Question {
            callee,
            depth: depth as u8,
            answer: terms.map(|(_, hash)| hash),
        });
        terms.map(|(cost, _)| cost)
    }

    fn candidate(&self, function: Sym) -> Option<&Candidate> {
        let unit = self.build.unit(self.build.stable(function))?;
        Some(&self.build.lowered(unit).ok()?.candidate.as_ref()?.1)
    }

    fn evaluate(&self, function: Sym, argument: Sym) -> Option<Sym> {
        gust_symbols::found_itab(function, argument)
    }

    fn itab_method(&self, itab: Sym, index: u32) -> Option<Sym> {
        gust_symbols::itab_method(itab, index as usize)
    }
}

impl Build {
    pub(super) fn plan(&'static self, unit: &'static Unit) -> &'static Plan {
        unit.function().plan.get_or_init(|| {
            let is_answered_alike = |question: &Question| {
                self.inline_terms(question.callee, question.depth.into()).map(|(_, hash)| hash)
                    == question.answer
            };
            match unit.stored.get().and_then(|stored| stored.analysis()) {
                Some(analysis) if analysis.inputs.questions.iter().all(is_answered_alike) => {
                    Plan { inputs: Some(analysis.inputs), earlier: Some(analysis.outcome) }
                }
                _ => Plan {
                    inputs: self.prepared(unit).ok().map(|prepared| prepared.inputs.clone()),
                    earlier: None,
                },
            }
        })
    }

    pub(super) fn prepared(&'static self, unit: &'static Unit) -> Result<&'static Prepared, Diagnostic> {
        let prepare = || self.timings.measure(Phase::Inline, || self.guarded(unit, || self.prepare(unit)));
        unit.function().prepared.get_or_init(prepare).as_ref().map_err(Clone::clone)
    }

    fn prepare(&'static self, unit: &Unit) -> Result<Prepared, Diagnostic> {
        let recorder = Recorder { build: self, questions: RefCell::default() };
        let mut func = inline(self.lowered(unit)?.take(), self.live_item(unit)?.0, &recorder);
        gust_opt::simplify_high(&mut func);
        if self.graph.config.race {
            gust_lower::finish_race_instrumentation(&mut func);
        }
        let flags = unit.home.get().map(|&home| self.flags(home)).unwrap_or_default();
        if self.graph.config.race || flags.checks_pointers {
            gust_lower::finish_pointer_checks(&mut func);
        }
        if flags.counts_edges {
            super::edges::count_edges(&mut func);
        }
        gust_opt::trace(&func, "inline", Level::High);
        let callees = gust_opt::escape::dependencies(&func).map(|callee| self.stable(callee));
        let callees = without_repeats(callees.filter(|&callee| self.unit(callee).is_some()).collect());
        let inputs = Inputs { questions: without_repeats(recorder.questions.into_inner()), callees };
        Ok(Prepared { func: Mutex::new(Some(Arc::new(func))), inputs })
    }
}
