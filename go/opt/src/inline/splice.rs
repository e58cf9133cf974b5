//! Copies a callee's body in place of a call.

use gust_object::Sym;
use gust_ssa::{
    AllocFlags, Block, Func, InlineId, Inlined, Line, NamedVariable, Op, Site, SiteId, Ty, Value,
};
use smallvec::{SmallVec, smallvec};

use super::{Candidate, Inliner, KnownCall};

type Values = SmallVec<[Value; 4]>;

const UNMAPPED: Value = Value(u32::MAX);
const UNREACHABLE: Block = Block(u32::MAX);

/// The correspondence between a callee's body and its copy.
struct Copy<'a> {
    body: &'a Func,
    known: &'a KnownCall,
    values: SmallVec<[Value; 64]>,
    /// Where each block starts. Calls inlined within it make it end in another, its tail.
    heads: SmallVec<[Block; 8]>,
    tails: SmallVec<[Block; 8]>,
    first_site: u32,
    first_jump_table: i64,
    /// The variables that carry the results out of a loop, if they need any.
    result_variables: Values,
    returns: SmallVec<[(Block, Values); 2]>,
}

impl Inliner<'_> {
    /// Emits the body, and turns `call` into the `Make` of its results.
    pub(super) fn splice(&mut self, call: Value, known: &KnownCall, candidate: &Candidate) {
        let call_line = self.out.func[call].line;
        let loop_depth = self.out.func[self.out.block].loop_depth;
        let mut copy = self.begin_copy(call_line, known, candidate);
        for &block in &candidate.order[1..] {
            copy.heads[block.index()] = self.out.func.add_block(loop_depth + copy.body[block].loop_depth);
        }
        for &block in &candidate.order {
            self.out.block = copy.heads[block.index()];
            copy.body[block].insts.iter().for_each(|&value| self.copy_inst(value, &mut copy));
            copy.tails[block.index()] = self.out.block;
        }
        candidate.order.iter().for_each(|&block| self.copy_edges(block, &copy));
        let moved =
            |&named: &NamedVariable| NamedVariable { alloc: copy.values[named.alloc.index()], ..named };
        self.out.func.named.extend(copy.body.named.iter().map(moved));
        self.out.line = call_line;
        let results = self.join_returns(&mut copy, loop_depth);
        if results.is_empty() {
            self.out.func.delete(call);
        } else {
            self.out.func.rewrite(call, Op::Make, 0, Sym::NONE, &results);
        }
    }

    fn begin_copy<'c>(&mut self, call: Line, known: &'c KnownCall, candidate: &'c Candidate) -> Copy<'c> {
        let body = &candidate.body;
        // Escape analysis needs to see a pointer that leaves a loop pass through a variable outside it.
        self.out.line = call;
        let carried = body.results.iter().filter(|_| candidate.returns_from_loop);
        let result_variables =
            carried.map(|&ty| self.out.alloc(ty, AllocFlags::empty(), Sym::NONE)).collect();

        let func = &mut self.out.func;
        let inlined = Some(InlineId::new(func.inlined.len()));
        func.inlined.push(Inlined { name: body.name, flags: body.flags, start_line: body.start_line, call });
        let (first_site, first_jump_table) = (func.sites.len() as u32, func.jump_tables.len() as i64);
        func.sites.extend(body.sites.iter().map(|site| Site { file: site.file, inlined }));
        func.jump_tables.extend_from_slice(&body.jump_tables);
        func.needs.extend_from_slice(&body.needs);
        let mut heads: SmallVec<_> = smallvec![UNREACHABLE; body.blocks.len()];
        let tails = heads.clone();
        heads[Block::ENTRY.index()] = self.out.block;
        Copy {
            body,
            known,
            values: smallvec![UNMAPPED; body.insts.len()],
            heads,
            tails,
            first_site,
            first_jump_table,
            result_variables,
            returns: SmallVec::new(),
        }
    }

    fn copy_inst(&mut self, value: Value, copy: &mut Copy<'_>) {
        let mut inst = copy.body[value];
        let line = Line { site: SiteId(copy.first_site + inst.line.site.0), number: inst.line.number };
        let sources = if inst.op == Op::Phi { &[] } else { copy.body.args(value) };
        let args: SmallVec<[Value; 8]> = sources.iter().map(|source| copy.values[source.index()]).collect();
        let alias = match inst.op {
            Op::Nop => return,
            Op::Return => return self.copy_return(&args, line, copy),
            Op::Param => Some(copy.known.args[inst.int as usize]),
            Op::Capture => Some(copy.known.captures[inst.int as usize]),
            Op::Copy => Some(args[0]),
            Op::Switch => {
                inst.int += copy.first_jump_table;
                None
            }
            Op::CheckNil => {
                // `panicwrap` reads the name of the real frame that calls it.
                inst.int = 0;
                None
            }
            _ => None,
        };
        copy.values[value.index()] = alias.unwrap_or_else(|| {
            let new = self.out.func.create(inst.op, inst.ty, inst.int, inst.sym, &args, line);
            self.place(new);
            self.out.func.resolve(new)
        });
    }

    fn copy_return(&mut self, results: &[Value], line: Line, copy: &mut Copy<'_>) {
        self.out.line = line;
        for (&variable, &result) in copy.result_variables.iter().zip(results) {
            self.out.store(variable, result);
        }
        copy.returns.push((self.out.block, results.into()));
    }

    /// Gives the copy of `block` its edges, and its phis their arguments.
    fn copy_edges(&mut self, block: Block, copy: &Copy<'_>) {
        let (func, source) = (&mut self.out.func, &copy.body[block]);
        func[copy.tails[block.index()]].succs =
            source.succs.iter().map(|succ| copy.heads[succ.index()]).collect();
        if block == Block::ENTRY {
            return;
        }
        let tails = || source.preds.iter().map(|pred| copy.tails[pred.index()]);
        func[copy.heads[block.index()]].preds = tails().filter(|&tail| tail != UNREACHABLE).collect();
        for &phi in source.insts.iter().filter(|&&value| copy.body[value].op == Op::Phi) {
            let incoming = tails().zip(copy.body.args(phi)).filter(|&(tail, _)| tail != UNREACHABLE);
            let args: Values = incoming.map(|(_, arg)| copy.values[arg.index()]).collect();
            func.set_args(copy.values[phi.index()], &args);
        }
    }

    /// Leaves the builder in the block where the caller goes on, and gives the results there.
    fn join_returns(&mut self, copy: &mut Copy<'_>, loop_depth: u32) -> Values {
        if let [(block, results)] = &mut copy.returns[..]
            && self.out.func[*block].loop_depth == loop_depth
            && copy.result_variables.is_empty()
        {
            self.out.block = *block;
            return std::mem::take(results);
        }
        let join = self.out.func.add_block(loop_depth);
        for &(block, _) in &copy.returns {
            self.out.block = block;
            self.out.jump(join);
        }
        self.out.block = join;
        copy.body.results.iter().enumerate().map(|(index, &ty)| self.joined_result(index, ty, copy)).collect()
    }

    fn joined_result(&mut self, index: usize, ty: Ty, copy: &Copy<'_>) -> Value {
        if let Some(&variable) = copy.result_variables.get(index) {
            return self.out.load(ty, variable);
        }
        let incoming: Values = copy.returns.iter().map(|(_, results)| results[index]).collect();
        if incoming.is_empty() { self.out.zero(ty) } else { self.out.op(Op::Phi, ty, &incoming) }
    }
}
