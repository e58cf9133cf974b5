//! Switches on values and on types.

use gust_ssa::{Block, Op, Ty, Value};
use gust_syntax::{List, Node, NodeId};
use gust_types::{Constant, TypeId};

use super::Walker;
use super::jumps::Target;
use crate::emit::{EVEN, Place, Typed};
use crate::layout::layout;

/// A clause, and the block that its statements start in.
#[derive(Clone, Copy)]
pub(super) struct Clause {
    pub node: NodeId,
    pub cases: &'static [NodeId],
    pub body: List,
    pub block: Block,
}

/// The clauses of a switch or select.
pub(super) struct Clauses {
    node: NodeId,
    pub all: Vec<Clause>,
    after: Block,
}

impl Clauses {
    /// Where control goes if no case matches.
    pub fn otherwise(&self) -> Block {
        self.all.iter().find(|clause| clause.cases.is_empty()).map_or(self.after, |clause| clause.block)
    }

    /// Each case in order, with the block of its clause.
    fn cases(&self) -> Vec<(NodeId, Block)> {
        self.all.iter().flat_map(|clause| clause.cases.iter().map(|&case| (case, clause.block))).collect()
    }
}

impl Walker<'_> {
    pub(super) fn clauses(&mut self, node: NodeId, clauses: &[NodeId]) -> Clauses {
        let clause = |&node: &NodeId| {
            let Node::Clause { cases, body, .. } = self.file[node] else {
                panic!("the node is not a clause")
            };
            Clause { node, cases: self.list(cases), body, block: self.code.new_block() }
        };
        Clauses { node, all: clauses.iter().map(clause).collect(), after: self.code.new_block() }
    }

    /// Lowers the clauses that can be reached, each after what `enter` emits for it.
    pub(super) fn clause_bodies(&mut self, clauses: &Clauses, mut enter: impl FnMut(&mut Self, usize)) {
        for (index, clause) in clauses.all.iter().enumerate() {
            if self.code.start(clause.block) {
                self.at(clause.node);
                self.code.cost += 1;
                enter(self, index);
                let next = clauses.all.get(index + 1).map_or(clauses.after, |next| next.block);
                self.within(Target { node: clauses.node, after: clauses.after, next }, |walker| {
                    walker.statements(clause.body)
                });
                self.code.jump(clauses.after);
            }
        }
        self.code.start(clauses.after);
    }

    pub(super) fn switch_statement(&mut self, node: NodeId) {
        let Node::Switch { init, tag, clauses, .. } = self.file[node] else {
            panic!("the node is not a switch")
        };
        self.optional_statement(init);
        if !self.code.live {
            return;
        }
        let clauses = self.clauses(node, self.list(clauses));
        match tag {
            Some(tag) => self.test_values(tag, &clauses.cases(), clauses.otherwise()),
            None => self.test_conditions(&clauses.cases()),
        }
        self.code.jump(clauses.otherwise());
        self.clause_bodies(&clauses, |_, _| {});
    }

    fn test_conditions(&mut self, cases: &[(NodeId, Block)]) {
        for &(case, block) in cases {
            let next = self.code.new_block();
            self.at(case);
            if self.type_of(case).is_interface() {
                let truth = Place::Value(self.code.boolean(true));
                self.test_case(truth, TypeId::BOOL, case, block, next);
            } else {
                self.condition(case, block, next);
            }
            if !self.code.start(next) {
                return;
            }
        }
    }

    fn test_case(&mut self, tag: Place, ty: TypeId, case: NodeId, block: Block, next: Block) {
        self.hoist(case);
        let is_equal = self.equals(case, tag, ty, case, next);
        self.code.branch(is_equal, EVEN, block, next);
    }

    fn test_values(&mut self, tag: NodeId, mut cases: &[(NodeId, Block)], otherwise: Block) {
        let ty = self.type_of(tag);
        let is_searchable = ty.is_integer() || ty.is_string();
        let known = self.constant_of(tag).filter(|_| is_searchable || ty.is_boolean());
        self.hoist(tag);
        let has_effects = cases.iter().any(|&(case, _)| self.body.constant(case).is_none());
        let value = if has_effects { self.expr(tag) } else { self.transient(tag) };
        while let (Some(&(case, block)), true) = (cases.first(), self.code.live) {
            let joins_run = |case| (is_searchable || known.is_some()) && self.body.constant(case).is_some();
            let run = cases.iter().take_while(|&&(case, _)| joins_run(case)).count();
            if let Some(known) = known.filter(|_| run > 0) {
                if let Some(&(_, block)) =
                    cases[..run].iter().find(|&&(case, _)| self.constant_of(case) == Some(known))
                {
                    return self.code.jump(block);
                }
                cases = &cases[run..];
                continue;
            }
            let tested = run.max(1);
            let next = if tested == cases.len() { otherwise } else { self.code.new_block() };
            if run > 0 {
                self.dispatch(Typed { value, ty }, &cases[..run], next);
            } else {
                self.at(case);
                self.test_case(Place::Value(value), ty, case, block, next);
            }
            cases = &cases[tested..];
            if !cases.is_empty() {
                self.code.start(next);
            }
        }
    }

    fn dispatch(&mut self, tag: Typed, cases: &[(NodeId, Block)], otherwise: Block) {
        self.code.cost += cases.len() as u32;
        let constants = cases.iter().filter_map(|&(case, block)| Some((self.constant_of(case)?, block)));
        if tag.ty.is_string() {
            let texts =
                constants.filter_map(|(constant, block)| Some((constant.as_bytes()?, block))).collect();
            return self.code.dispatch_strings(tag.value, texts, otherwise);
        }
        let number = |constant: Constant| {
            constant.as_i64().map(i128::from).or_else(|| constant.as_u64().map(i128::from))
        };
        let numbers = constants.filter_map(|(constant, block)| Some((number(constant)?, block))).collect();
        self.code.dispatch_integers(tag, numbers, otherwise);
    }

    pub(super) fn type_switch(&mut self, node: NodeId) {
        let Node::TypeSwitch { init, guard, clauses, .. } = self.file[node] else {
            panic!("the node is not a type switch")
        };
        let Node::TypeGuard { x, .. } = self.file[guard] else { panic!("the switch has no guard") };
        self.optional_statement(init);
        if !self.code.live {
            return;
        }
        self.hoist(x);
        let operand = self.typed(x);
        self.at(guard);
        let [word, data] = self.code.parts(operand.value);
        let clauses = self.clauses(node, self.list(clauses));
        let words = self.test_types(word, operand.ty, &clauses);
        self.clause_bodies(&clauses, |walker, index| {
            let clause = clauses.all[index];
            let Some(local) = walker.body.local_of(clause.node) else { return };
            let ty = walker.local_type(local);
            let value = match words[index] {
                _ if ty == operand.ty => operand.value,
                Some(word) => walker.code.op(Op::Make, Ty::IFACE, &[word, data]),
                None => {
                    let place = walker.code.unbox(data, ty);
                    walker.code.read(place, layout(ty))
                }
            };
            walker.declare(local, Some(value));
        });
    }

    /// Goes to the clause for what an `interface` with first word `word` holds. Gives, for each clause whose
    /// case is an interface, the first word that that needs.
    fn test_types(&mut self, word: Value, interface: TypeId, clauses: &Clauses) -> Vec<Option<Value>> {
        let (mut words, mut concrete) = (vec![None; clauses.all.len()], Vec::new());
        for (index, clause) in clauses.all.iter().enumerate() {
            for &case in clause.cases {
                self.code.cost += 1;
                if self.is_nil(case) {
                    if self.code.live && self.code.known_type(word).is_none() {
                        let is_nil = self.code.compare_with(Op::Eq, word, 0);
                        self.code.jump_if(is_nil, EVEN, clause.block);
                    }
                } else if !self.type_of(case).is_interface() {
                    concrete.push((self.type_of(case), clause.block));
                } else {
                    if !concrete.is_empty() && self.code.live {
                        let next = self.code.new_block();
                        self.code.dispatch_types(word, interface, &std::mem::take(&mut concrete), next);
                        self.code.start(next);
                    }
                    words[index] = self
                        .code
                        .live
                        .then(|| self.test_interface(word, interface, self.type_of(case), clause.block));
                }
            }
        }
        if self.code.live {
            self.code.dispatch_types(word, interface, &concrete, clauses.otherwise());
        }
        words
    }

    fn test_interface(&mut self, word: Value, from: TypeId, to: TypeId, block: Block) -> Value {
        let found = self.code.word_for(word, from, to);
        match self.code.func[found].op {
            Op::Addr => self.code.jump(block),
            Op::Const => {}
            _ => {
                let implements = self.code.compare_with(Op::Ne, found, 0);
                self.code.jump_if(implements, EVEN, block);
            }
        }
        found
    }
}
