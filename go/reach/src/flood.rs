//! The parallel work list.
//!
//! Each worker drains a stack of its own, and gives half of it away whenever few batches are waiting
//! to be stolen. So threads stay busy while blobs are expensive, and a program whose blobs all exist
//! pays for few tasks. A symbol's state is one atomic word. Whichever comes second, loading a symbol
//! or learning that it is in an interface, spreads the latter, so no thread waits for another.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use gust_base::Table;
use gust_object::{Blob, BlobFlags, Method, Need, Sym, SymTable};
use rayon::Scope;
use rayon::prelude::*;

use crate::methods::{Methods, Use};
use crate::{Reached, Supplier, Supply, has_definition, strong_targets};

const WANTED: u32 = 1;
const IN_INTERFACE: u32 = 1 << 1;
/// The bits above this one hold the index of the symbol's node.
const LOADED: u32 = 1 << 2;
const NODE_SHIFT: u32 = 3;

#[derive(Clone, Copy)]
enum Node {
    Alias(Sym),
    Supplied(Supply),
}

#[derive(Clone, Copy)]
enum Task {
    Load(Sym),
    /// The symbol of this node is in an interface.
    Spread(Node),
}

struct Flood<'a> {
    supplier: &'a dyn Supplier,
    states: SymTable,
    nodes: Table<(Sym, Node)>,
    methods: Mutex<Methods>,
    /// Batches that have been given away, and that no thread has started.
    waiting: AtomicUsize,
    threads: usize,
    wants_debug: bool,
}

pub(crate) fn run(supplier: &dyn Supplier, roots: &[Sym]) -> Reached {
    let flood = Flood {
        supplier,
        states: SymTable::default(),
        nodes: Table::new(),
        methods: Mutex::default(),
        waiting: AtomicUsize::new(0),
        threads: rayon::current_num_threads(),
        wants_debug: supplier.wants_debug(),
    };
    let mut stack = Vec::new();
    roots.iter().for_each(|&root| flood.want(root, &mut stack));
    rayon::scope(|scope| flood.drain(scope, stack));
    flood.finish()
}

impl Flood<'_> {
    fn drain<'scope>(&'scope self, scope: &Scope<'scope>, mut stack: Vec<Task>) {
        while let Some(task) = stack.pop() {
            if !stack.is_empty() && self.waiting.load(Ordering::Relaxed) + 1 < self.threads * 2 {
                let kept = stack.split_off(stack.len().div_ceil(2));
                let given = std::mem::replace(&mut stack, kept);
                self.waiting.fetch_add(1, Ordering::Relaxed);
                scope.spawn(move |scope| {
                    self.waiting.fetch_sub(1, Ordering::Relaxed);
                    self.drain(scope, given);
                });
            }
            match task {
                Task::Load(sym) => self.load(sym, &mut stack),
                Task::Spread(node) => self.spread(node, &mut stack),
            }
        }
    }

    /// Sets `bit` in the symbol's state, and returns the earlier state if the bit is new.
    #[inline]
    fn claim(&self, sym: Sym, bit: u32) -> Option<u32> {
        let word = self.states.word(sym);
        if word.load(Ordering::Relaxed) & bit != 0 {
            return None;
        }
        Some(word.fetch_or(bit, Ordering::AcqRel)).filter(|state| state & bit == 0)
    }

    #[inline]
    fn want(&self, sym: Sym, stack: &mut Vec<Task>) {
        if has_definition(sym) && self.claim(sym, WANTED).is_some() {
            stack.push(Task::Load(sym));
        }
    }

    fn put_in_interface(&self, sym: Sym, stack: &mut Vec<Task>) {
        self.want(sym, stack);
        if let Some(state) = self.claim(sym, IN_INTERFACE).filter(|state| state & LOADED != 0) {
            stack.push(Task::Spread(self.nodes[(state >> NODE_SHIFT) as usize].1));
        }
    }

    fn load(&self, sym: Sym, stack: &mut Vec<Task>) {
        let node = match self.supplier.resolve(sym) {
            same if same == sym => Node::Supplied(self.supplier.blob(sym)),
            other => Node::Alias(other),
        };
        let index = self.nodes.push((sym, node)) as u32;
        let earlier = self.states.word(sym).fetch_or(LOADED | index << NODE_SHIFT, Ordering::AcqRel);
        if earlier & IN_INTERFACE != 0 {
            stack.push(Task::Spread(node));
        }
        match node {
            Node::Alias(target) => self.want(target, stack),
            Node::Supplied(Supply::Blob(blob)) => self.follow(blob, stack),
            Node::Supplied(_) => {}
        }
    }

    fn follow(&self, blob: &'static Blob, stack: &mut Vec<Task>) {
        strong_targets(blob).for_each(|target| self.want(target, stack));
        let variables = blob.func.iter().filter(|_| self.wants_debug).flat_map(|func| &func.variables);
        variables.for_each(|variable| self.want(variable.ty, stack));
        for need in &blob.needs {
            match *need {
                Need::Debug(sym) if self.wants_debug => self.want(sym, stack),
                Need::Symbol(_) | Need::Debug(_) => {}
                Need::InInterface(sym) => self.put_in_interface(sym, stack),
                Need::InterfaceCall(key) => self.update(stack, |methods, keep| methods.call(key, keep)),
                Need::MethodNamed(name) => self.update(stack, |methods, keep| methods.look_up(name, keep)),
                Need::AllMethods => self.update(stack, Methods::look_up_all),
            }
        }
    }

    /// Reflection gets from a type in an interface to each type that its descriptor mentions.
    fn spread(&self, node: Node, stack: &mut Vec<Task>) {
        match node {
            Node::Alias(target) => self.put_in_interface(target, stack),
            Node::Supplied(Supply::Blob(blob)) if blob.flags.contains(BlobFlags::DESCRIPTOR) => {
                strong_targets(blob).for_each(|target| self.put_in_interface(target, stack));
                if !blob.methods.is_empty() {
                    self.update(stack, |methods, keep| methods.offer(&blob.methods, keep));
                }
            }
            Node::Supplied(_) => {}
        }
    }

    /// Changes what is known of methods, and keeps those that the change makes reachable.
    fn update(&self, stack: &mut Vec<Task>, change: impl FnOnce(&mut Methods, &mut dyn FnMut(&Method, Use))) {
        let mut methods = self.methods.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut methods, &mut |method, how| {
            self.want(method.through_interface, stack);
            match how {
                Use::Call => self.want(method.key.signature, stack),
                Use::Reflection => {
                    self.want(method.direct, stack);
                    self.put_in_interface(method.key.signature, stack);
                }
            }
        });
    }

    fn finish(self) -> Reached {
        let mut reached = Reached::default();
        for (_, &(sym, node)) in self.nodes.iter() {
            match node {
                Node::Alias(target) => reached.aliases.push((sym, self.final_target(target))),
                Node::Supplied(Supply::Blob(blob)) => reached.blobs.push((sym, blob)),
                Node::Supplied(Supply::External) => reached.externals.push(sym),
                Node::Supplied(Supply::Undefined) => reached.undefined.push(sym),
                Node::Supplied(Supply::Failed) => {}
            }
        }
        let weak_aliases = reached.blobs.par_iter().flat_map_iter(|(_, blob)| self.weak_aliases(blob));
        reached.aliases.par_extend(weak_aliases);
        reached
    }

    /// The targets of weak relocations that are present only under another symbol.
    fn weak_aliases(&self, blob: &Blob) -> impl Iterator<Item = (Sym, Sym)> {
        let is_wanted = |sym| self.states.get(sym) & WANTED != 0;
        let weak = blob.relocs.iter().filter(|reloc| reloc.weak).map(|reloc| reloc.target);
        weak.filter(move |&sym| has_definition(sym) && !is_wanted(sym)).filter_map(move |sym| {
            let target = self.final_target(sym);
            (target != sym && is_wanted(target) && self.claim(sym, WANTED).is_some()).then_some((sym, target))
        })
    }

    fn final_target(&self, mut sym: Sym) -> Sym {
        while has_definition(sym) {
            match self.supplier.resolve(sym) {
                same if same == sym => break,
                other => sym = other,
            }
        }
        sym
    }
}
