//! Escape analysis over the call graph, callees first.
//!
//! A thread that needs a function finds the strongly connected components below it,
//! and solves each. Threads never wait for each other here. Two may solve one component, or
//! one may find part of it solved; the least solution is unique, so all get the same.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use gust_base::Diagnostic;
use gust_cache::pack::{Reader, Writer};
use gust_cache::wire;
use gust_cache::wire::{Input, Output};
use gust_object::Sym;
use gust_opt::escape::{Escapes, Summary, analyze};
use gust_ssa::Func;

use super::Function;
use super::prepare::Inputs;
use crate::components::{Component, for_each_component};
use crate::unit::Unit;
use crate::{Build, Phase};

/// A function's summary, and the hash of the summaries that it came from.
#[derive(Clone, Debug)]
pub(super) struct Outcome {
    summary: Summary,
    callees_digest: u64,
}

/// What the cache keeps of inlining and escape analysis.
pub(crate) struct Analysis {
    /// The [surroundings](Build::surroundings) in which it was last found to hold.
    surroundings: [u8; 8],
    pub(super) outcome: Outcome,
    pub(super) inputs: Inputs,
}

wire!(@both Writer, Reader, Outcome, |outcome, out| {
    out.put(&outcome.summary.encode().collect::<Vec<_>>()).put(&outcome.callees_digest.to_le_bytes())
}, |input| {
    let summary = Summary::decode(input.get::<Vec<_>>()?.into_iter());
    Some(Outcome { summary, callees_digest: u64::from_le_bytes(input.get()?) })
});
wire! { Writer, Reader; struct Analysis { surroundings, outcome, inputs } }

#[derive(Default)]
pub(super) struct Solved {
    /// `None` if the function has an error.
    outcome: Option<Outcome>,
    /// `None` if the outcome came from the cache.
    escapes: Option<Escapes>,
}

impl Function {
    /// Whether analysis has shown that the cached code, if there is any, no longer holds.
    pub(crate) fn is_outdated(&self) -> bool {
        let (Some(plan), Some(solved)) = (self.plan.get(), self.solved.get()) else { return false };
        let digest = |outcome: &Option<Outcome>| outcome.as_ref().map(|outcome| outcome.callees_digest);
        plan.earlier.is_none() || digest(&plan.earlier) != digest(&solved.outcome)
    }
}

impl Build {
    fn code_unit(&'static self, sym: Sym) -> &'static Unit {
        self.unit(sym).expect("the call graph holds units")
    }

    fn solved(&'static self, sym: Sym) -> Option<&'static Solved> {
        let unit = self.unit(sym)?;
        let known = &unit.function().solved;
        known.get().or_else(|| {
            let outcome = self.undisturbed(unit)?.get()?;
            Some(known.get_or_init(|| Solved { outcome: Some(outcome), escapes: None }))
        })
    }

    /// The rest of a function's cached analysis, if no body that could matter to it has changed at all.
    pub(super) fn undisturbed(&self, unit: &Unit) -> Option<Reader> {
        let mut analysis = unit.stored.get()?.analysis_part()?;
        (u64::from_le_bytes(analysis.get()?) == self.surroundings(unit.premises.get()?)).then_some(analysis)
    }

    /// What this build has found out about a function.
    pub(crate) fn analysis(&self, unit: &Unit) -> Option<Analysis> {
        let function = unit.function.get()?;
        Some(Analysis {
            surroundings: self.surroundings(unit.premises.get()?).to_le_bytes(),
            outcome: function.solved.get()?.outcome.clone()?,
            inputs: function.plan.get()?.inputs.clone()?,
        })
    }

    fn callees(&'static self, sym: Sym) -> &'static [Sym] {
        self.plan(self.code_unit(sym)).inputs.as_ref().map_or(&[], |inputs| &inputs.callees)
    }

    /// Solves `root` and everything below it.
    pub(super) fn solve(&'static self, root: Sym) {
        let is_solved = |sym| self.solved(sym).is_some();
        if is_solved(root) {
            return;
        }
        let callees = |sym| self.claim_callees(sym);
        for_each_component([root].into_iter(), callees, is_solved, |component| {
            self.solve_component(component)
        });
    }

    /// Prepares the callees that no other thread has begun on, so that threads which search the same
    /// part of the graph share its work.
    fn claim_callees(&'static self, sym: Sym) -> &'static [Sym] {
        let callees = self.callees(sym);
        let unsolved = callees.iter().filter(|&&callee| self.solved(callee).is_none());
        for unit in unsolved.map(|&callee| self.code_unit(callee)) {
            if !unit.function().is_claimed.swap(true, Ordering::Relaxed) {
                self.plan(unit);
            }
        }
        callees
    }

    fn solve_component(&'static self, component: &Component<'_, Sym>) {
        let solution = self.reuse(component).unwrap_or_else(|| {
            let solution = self.iterate(component);
            component.members.iter().for_each(|&member| self.touch(self.code_unit(member)));
            solution
        });
        for (&member, solved) in component.members.iter().zip(solution) {
            _ = self.code_unit(member).function().solved.set(solved);
        }
    }

    fn final_summary(&'static self, sym: Sym) -> Option<&'static Summary> {
        Some(&self.solved(sym)?.outcome.as_ref()?.summary)
    }

    /// The summary of `sym`: final if it is solved, and otherwise the one on trial for the component.
    fn summary<'a>(
        &'static self,
        sym: Sym,
        component: &Component<'_, Sym>,
        trial: &'a [Option<Summary>],
    ) -> Option<&'a Summary> {
        self.final_summary(sym).or_else(|| trial[component.position(sym)?].as_ref())
    }

    fn callees_digest(
        &'static self,
        member: Sym,
        component: &Component<'_, Sym>,
        trial: &[Option<Summary>],
    ) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.callees(member)
            .iter()
            .for_each(|&callee| self.summary(callee, component, trial).hash(&mut hasher));
        hasher.finish()
    }

    /// The cached solution, if each member would see the summaries that it saw then.
    fn reuse(&'static self, component: &Component<'_, Sym>) -> Option<Vec<Solved>> {
        let earlier = |&member: &Sym| self.plan(self.code_unit(member)).earlier.as_ref();
        let outcomes: Vec<_> = component.members.iter().map(earlier).collect::<Option<_>>()?;
        let trial: Vec<_> = outcomes.iter().map(|outcome| Some(outcome.summary.clone())).collect();
        let confirm = |(&member, outcome): (&Sym, &Outcome)| {
            let holds = outcome.callees_digest == self.callees_digest(member, component, &trial);
            holds.then(|| Solved { outcome: Some(outcome.clone()), escapes: None })
        };
        component.members.iter().zip(outcomes).map(confirm).collect()
    }

    /// The least solution, from summaries that say that nothing escapes.
    fn iterate(&'static self, component: &Component<'_, Sym>) -> Vec<Solved> {
        let members = component.members;
        // A member whose body is gone has been solved by another thread, whose solution stands.
        let funcs: Vec<Option<Arc<Func>>> =
            members.iter().map(|&member| self.prepared(self.code_unit(member)).ok()?.func()).collect();
        let mut trial: Vec<_> = funcs.iter().map(|func| func.as_ref().map(|_| Summary::default())).collect();
        let mut escapes: Vec<Option<Escapes>> = vec![None; members.len()];
        let mut callers = vec![Vec::new(); members.len()];
        for (caller, &member) in members.iter().enumerate() {
            self.callees(member)
                .iter()
                .filter_map(|&callee| component.position(callee))
                .for_each(|callee| callers[callee].push(caller));
        }
        // The search met callers first, so the last member is the likeliest to need no other.
        let mut pending: std::collections::BTreeSet<usize> = (0..members.len()).collect();
        while let Some(index) = pending.pop_last() {
            let Some(func) = &funcs[index] else { continue };
            let summaries = |callee| self.summary(self.stable(callee), component, &trial);
            let found = self.timings.measure(Phase::Escape, || analyze(func, &summaries));
            if trial[index].as_ref() != Some(&found.summary) {
                trial[index] = Some(found.summary.clone());
                pending.extend(&callers[index]);
            }
            escapes[index] = Some(found);
        }
        let solved = |(&member, escapes): (&Sym, Option<Escapes>)| {
            let callees_digest = self.callees_digest(member, component, &trial);
            Solved {
                outcome: escapes
                    .as_ref()
                    .map(|found| Outcome { summary: found.summary.clone(), callees_digest }),
                escapes,
            }
        };
        members.iter().zip(escapes).map(solved).collect()
    }

    /// The body of a solved function after inlining, and what escapes in it.
    pub(super) fn take_analyzed(&'static self, unit: &'static Unit) -> Result<(Func, Escapes), Diagnostic> {
        let prepared = self.prepared(unit)?;
        // An undisturbed function is solved without a look at its callees.
        prepared.inputs.callees.iter().for_each(|&callee| self.solve(callee));
        let func = prepared.take();
        let known = unit.function().solved.get().and_then(|solved| solved.escapes.clone());
        let escapes =
            known.unwrap_or_else(|| analyze(&func, &|callee| self.final_summary(self.stable(callee))));
        Ok((func, escapes))
    }
}
