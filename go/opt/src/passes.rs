//! The order of the passes.

use gust_ssa::{Dominators, Func, FuncFlags, Level, Op};

use crate::barriers::insert_barriers;
use crate::combine::combine_accesses;
use crate::dead_stores::remove_dead_stores;
use crate::park::{park_slots, park_values};
use crate::prove::{Proved, prove};
use crate::prune::{Contents, prune};
use crate::simplify::{self, Stage};
use crate::slots::{self, Privacy};
use crate::{debug, flow};

/// Promoting a slot can free the slots whose addresses it held, and so on; this many levels are followed.
const PROMOTION_ROUNDS: usize = 4;
const THREADING_ROUNDS: usize = 3;

/// Settings of [`optimize_low`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Verify the function after each pass, whatever `GUSTDEBUG` says.
    pub verify: bool,
}

/// Folds constants and constant branches, takes aggregates apart and removes what is dead, copies
/// included. Conversions between pointers and integers stay, and so does each block's loop depth.
pub fn simplify_high(func: &mut Func) {
    let tree = reachable_tree(func);
    simplify::high(func, &tree);
    flow::merge_blocks(func, Level::High);
    prune(func);
}

/// Optimizes an expanded function and inserts its write barriers. Afterwards no block holds a copy or
/// an unused instruction, and every local slot is used.
pub fn optimize_low(func: &mut Func, options: &Options) {
    let (tree, privacy) = (Some(reachable_tree(func)), Privacy::default());
    let mut passes = Passes { func, options, tree, privacy, contents: Contents::NONE, has_garbage: true };
    // Small frames and the absence of barriers are a matter of correctness for such code.
    let must_optimize = passes.func.flags.intersects(FuncFlags::RUNTIME | FuncFlags::NOSPLIT);
    passes.run_local("park", park_slots);
    if must_optimize || !passes.func.flags.contains(FuncFlags::NO_OPTIMIZE) {
        passes.promote_and_simplify();
        passes.refine();
    } else {
        passes.prune();
    }
    passes.run_local("park", park_values);
    slots::drop_unused(passes.func);
    insert_barriers(passes.func);
    passes.trace("barriers");
}

fn reachable_tree(func: &mut Func) -> Dominators {
    let tree = Dominators::new(func);
    func.block_ids()
        .filter(|&block| !tree.is_reachable(block))
        .for_each(|block| flow::remove_block(func, block));
    tree
}

struct Passes<'a> {
    func: &'a mut Func,
    options: &'a Options,
    /// `None` after an edge has changed.
    tree: Option<Dominators>,
    privacy: Privacy,
    /// As of the last pruning.
    contents: Contents,
    has_garbage: bool,
}

impl Passes<'_> {
    fn promote_and_simplify(&mut self) {
        for round in 0..PROMOTION_ROUNDS {
            let (changed, has_leftovers) = self.promote();
            if changed || round == 0 {
                self.simplify(Stage::Early);
            }
            if !has_leftovers || !changed && round > 0 {
                break;
            }
        }
    }

    fn refine(&mut self) {
        use Op::*;
        let contents = self.contents;
        let mut needs_sweep = contents.has(&[Div, DivU, Rem, RemU]);
        needs_sweep |= contents.has(&[Phi]) && self.thread();
        needs_sweep |= contents.has(&[CheckBounds, CheckShift, Div, Rem, Select]) && self.prove();
        if contents.has(&[Less, LessEq, LessU, LessEqU]) && self.run_local("intervals", flow::fuse_intervals)
        {
            self.tree = None;
            flow::merge_blocks(self.func, Level::Low);
            needs_sweep = true;
        }
        if contents.has(&[Phi]) && self.run_local("select", flow::make_selects) {
            self.tree = None;
            flow::merge_blocks(self.func, Level::Low);
            needs_sweep = true;
        }
        needs_sweep |= contents.has(&[Or, Store]) && self.run_local("combine", combine_accesses);
        if needs_sweep {
            self.simplify(Stage::Late);
        }
        if contents.has(&[Store, Clear, Move]) {
            let privacy = std::mem::take(&mut self.privacy);
            self.run_local("stores", |func| remove_dead_stores(func, &privacy));
        }
        self.prune();
        self.run_local("bypass", flow::bypass_empty_blocks);
        self.prune();
    }

    /// Says whether any jump was threaded.
    fn thread(&mut self) -> bool {
        let mut rounds = 0;
        while rounds < THREADING_ROUNDS && self.run("thread", flow::thread_jumps) {
            self.tree = None;
            self.prune();
            rounds += 1;
        }
        rounds > 0
    }

    /// Says whether rules may now do more.
    fn prove(&mut self) -> bool {
        let mut proved = Proved::default();
        self.run("prove", |func, tree| {
            proved = prove(func, tree);
            proved.checks || proved.values
        });
        if proved.edges {
            self.tree = None;
            self.prune();
        }
        proved.values
    }

    /// Says whether any slot was promoted, and whether any is left.
    fn promote(&mut self) -> (bool, bool) {
        let mut promotion = slots::Promotion::default();
        self.run("promote", |func, tree| {
            promotion = slots::promote(func, tree);
            promotion.changed
        });
        self.privacy = promotion.privacy;
        (promotion.changed, promotion.has_leftovers)
    }

    fn simplify(&mut self, stage: Stage) {
        let privacy = std::mem::take(&mut self.privacy);
        let mut removed_edges = false;
        self.run("simplify", |func, tree| {
            removed_edges = simplify::low(func, tree, &privacy, stage);
            true
        });
        self.tree.take_if(|_| removed_edges);
        self.privacy = privacy;
        self.prune();
    }

    /// Prunes the function if a pass has changed it.
    fn prune(&mut self) {
        if std::mem::take(&mut self.has_garbage) {
            if flow::merge_blocks(self.func, Level::Low) {
                self.tree = None;
            }
            self.contents = prune(self.func);
            self.trace("prune");
        }
    }

    /// Runs an optional pass that needs dominators, and says whether it changed anything.
    fn run(&mut self, name: &str, pass: impl FnOnce(&mut Func, &Dominators) -> bool) -> bool {
        let tree = self.tree.take().unwrap_or_else(|| Dominators::new(self.func));
        let changed = self.run_local(name, |func| pass(func, &tree));
        self.tree = Some(tree);
        changed
    }

    fn run_local(&mut self, name: &str, pass: impl FnOnce(&mut Func) -> bool) -> bool {
        let changed = debug::is_enabled(self.func, name) && pass(self.func);
        if changed {
            self.has_garbage = true;
            self.trace(name);
        }
        changed
    }

    fn trace(&self, stage: &str) {
        debug::trace(self.func, stage, Level::Low);
        if self.options.verify {
            debug::verify(self.func, stage, Level::Low);
        }
    }
}
