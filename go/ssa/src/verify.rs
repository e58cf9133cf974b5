//! Checks that a function is well formed: its edges, the order and dominance of its instructions, and
//! their types. Blocks that cannot be reached need only have consistent edges.

use gust_base::HashSet;
use gust_object::Sym;

use crate::{Block, Dominators, Func, Op, OpFlags, Ty, Value};

/// Which side of expansion a function is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    High,
    Low,
}

/// Describes the first thing that is wrong with `func`.
pub fn verify(func: &Func, level: Level) -> Result<(), String> {
    verify_edges(func)?;
    let dominators = Dominators::new(func);
    let mut places = vec![None; func.insts.len()];
    for &block in dominators.preorder() {
        for (position, &value) in func[block].insts.iter().enumerate() {
            if places[value.index()].replace((block, position)).is_some() {
                return Err(format!("v{} is placed twice", value.0));
            }
        }
    }
    let verifier = Verifier { func, level, dominators, places };
    for &block in verifier.dominators.preorder() {
        if func[block].insts.is_empty() {
            return Err(format!("b{} is reachable but empty", block.0));
        }
        for (position, &value) in func[block].insts.iter().enumerate() {
            let checked = verifier.inst(block, position, value);
            checked.map_err(|problem| format!("b{}: {}: {problem}", block.0, func.show(value)))?;
        }
    }
    Ok(())
}

fn verify_edges(func: &Func) -> Result<(), String> {
    let mut edges = HashSet::default();
    for from in func.block_ids() {
        if let Some(to) = func[from].succs.iter().find(|&&to| !edges.insert((from, to))) {
            return Err(format!("b{} has two edges to b{}", from.0, to.0));
        }
    }
    for to in func.block_ids() {
        if let Some(from) = func[to].preds.iter().find(|&&from| !edges.remove(&(from, to))) {
            return Err(format!("b{} wrongly lists b{} as a predecessor", to.0, from.0));
        }
    }
    match edges.iter().min() {
        Some((from, to)) => Err(format!("b{} lacks its predecessor b{}", to.0, from.0)),
        None if func[Block::ENTRY].preds.is_empty() => Ok(()),
        None => Err("the entry block has a predecessor".into()),
    }
}

type Checked = Result<(), &'static str>;

fn require(condition: bool, problem: &'static str) -> Checked {
    if condition { Ok(()) } else { Err(problem) }
}

struct Verifier<'a> {
    func: &'a Func,
    level: Level,
    dominators: Dominators,
    places: Vec<Option<(Block, usize)>>,
}

impl Verifier<'_> {
    fn inst(&self, block: Block, position: usize, value: Value) -> Checked {
        let (inst, args) = (&self.func[value], self.func.args(value));
        let other_level = if self.level == Level::High { OpFlags::LOW } else { OpFlags::HIGH };
        require(!inst.op.is(other_level), "belongs to the other level")?;
        require(self.level == Level::High || !inst.ty.is_aggregate(), "an aggregate in a low function")?;
        require(inst.op.info().arity.is_none_or(|arity| args.len() == arity.into()), "wrong arity")?;
        require(inst.int == 0 || inst.op.is(OpFlags::INT), "has a stray integer")?;
        require(inst.sym == Sym::NONE || inst.op.is(OpFlags::SYM), "has a stray symbol")?;
        require(inst.line.site.index() < self.func.sites.len(), "has an unknown site")?;
        self.position(block, position, value)?;
        self.operands(block, position, value)?;
        let types: Vec<_> = args.iter().map(|&arg| self.func[arg].ty).collect();
        require(self.is_well_typed(value, &types), "has the wrong types")
    }

    fn position(&self, block: Block, position: usize, value: Value) -> Checked {
        let (func, data) = (self.func, &self.func[block]);
        let op = func[value].op;
        let is_last = position + 1 == data.insts.len();
        require(op.is(OpFlags::TERMINATOR) == is_last, "a block has one terminator, at its end")?;
        let is_filler = |other: Value| matches!(func[other].op, Op::Nop | Op::Copy | Op::Const);
        let previous = || data.insts[..position].iter().copied().rfind(|&other| !is_filler(other));
        match op {
            Op::Phi => {
                require(previous().is_none_or(|other| func[other].op == Op::Phi), "phis come first")?;
                require(func.args(value).len() == data.preds.len(), "needs an argument per predecessor")
            }
            Op::Result => {
                let producer = func.arg(value, 0);
                let is_sibling =
                    |other: Value| func[other].op == Op::Result && func.arg(other, 0) == producer;
                let follows = previous().is_some_and(|other| other == producer || is_sibling(other));
                require(follows && func[producer].op.has_results(), "must follow its producer")
            }
            Op::Param | Op::Context => require(block == Block::ENTRY, "must be in the entry block"),
            Op::Jump => require(data.succs.len() == 1, "needs one successor"),
            Op::If | Op::Recoverable => require(data.succs.len() == 2, "needs two successors"),
            Op::Switch => {
                let table = func.jump_tables.get(func[value].int as usize).ok_or("has no table")?;
                require(table.iter().all(|&entry| (entry as usize) < data.succs.len()), "has a bad table")
            }
            _ => require(!is_last || data.succs.is_empty(), "must have no successor"),
        }
    }

    fn operands(&self, block: Block, position: usize, value: Value) -> Checked {
        for (index, &arg) in self.func.args(value).iter().enumerate() {
            let (user, position) = match self.func[value].op {
                Op::Phi => (self.func[block].preds[index], usize::MAX),
                _ => (block, position),
            };
            if !self.dominators.is_reachable(user) {
                continue;
            }
            let place = self.places.get(arg.index()).copied().flatten();
            let (home, defined_at) = place.ok_or("an argument is in no reachable block")?;
            require(self.func[arg].op != Op::Nop, "an argument has been deleted")?;
            let comes_first =
                if home == user { defined_at < position } else { self.dominators.dominates(home, user) };
            require(comes_first, "an argument does not dominate its use")?;
        }
        Ok(())
    }

    fn is_well_typed(&self, value: Value, args: &[Ty]) -> bool {
        use Op::*;
        let func = self.func;
        let crate::Inst { op, ty, int, sym, .. } = func[value];
        let is_high = self.level == Level::High;
        let is_number = |ty: Ty| ty.is_integer() && ty != Ty::PTR;
        let is_address = |ty: Ty| ty == Ty::PTR || ty == Ty::I64;
        let is_wide = |ty: Ty| ty == Ty::I32 || ty == Ty::I64;
        let all = |wanted: Ty| args.iter().all(|&arg| arg == wanted);
        let is_void = ty == Ty::VOID;
        match op {
            Copy | Phi => all(ty),
            Const => ty.is_float() || ty.is_integer() && ty.wrap(int) == int,
            Addr => is_address(ty) && sym != Sym::NONE,
            Param => !is_high || func.params.get(int as usize) == Some(&ty),
            Result if is_high && func[func.arg(value, 0)].op.is(OpFlags::CALL) => has_part(args[0], int, ty),
            Add | Sub | Mul | MulHigh | MulHighU | Div | DivU | Rem | RemU | Neg | And | Or | Xor
            | Complement | ByteSwap => is_number(ty) && all(ty),
            Not => ty == Ty::I8 && all(ty),
            Shl | Shr | ShrU | RotateLeft => is_number(ty) && args == [ty, Ty::I64],
            TrailingZeros | BitLength | PopCount => ty == Ty::I64 && is_wide(args[0]),
            AddCarry | SubBorrow | MulWide | DivWide => is_void && all(Ty::I64),
            MatchBytes => ty == Ty::I64 && args == [ty, Ty::I8],
            ByteSigns => ty == Ty::I64 && all(ty),
            Eq | Ne | Less | LessEq | LessU | LessEqU => {
                ty == Ty::I8 && args.iter().all(|arg| arg.is_integer() && arg.size() == args[0].size())
            }
            Select => ty.is_integer() && args == [Ty::I8, ty, ty],
            FAdd | FSub | FMul | FDiv | FNeg | FAbs | FSqrt | FRound | FMulAdd => ty.is_float() && all(ty),
            FEq | FNe | FLess | FLessEq => ty == Ty::I8 && args[0].is_float() && all(args[0]),
            SignExtend | ZeroExtend => is_number(ty) && is_number(args[0]) && args[0].size() < ty.size(),
            Truncate => is_number(ty) && is_number(args[0]) && args[0].size() > ty.size(),
            IntToFloat => ty.is_float() && is_wide(args[0]),
            FloatToInt => is_wide(ty) && args[0].is_float(),
            FloatConvert => ty.is_float() && args[0].is_float() && args[0] != ty,
            Bitcast => ty.size() == args[0].size() && ty.is_float() != args[0].is_float(),
            PtrToInt => ty == Ty::I64 && all(Ty::PTR),
            IntToPtr => ty == Ty::PTR && args.first() == Some(&Ty::I64),
            Offset => is_address(ty) && all(ty),
            PtrAdd => is_address(ty) && args == [ty, Ty::I64],
            Load | AtomicLoad | AtomicAnd | AtomicOr => is_address(args[0]),
            Store | AtomicStore | Clear | Prefetch | CheckNil => is_void && is_address(args[0]),
            StoreBarrier | Move => is_void && args.iter().all(|&arg| is_address(arg)),
            AtomicSwap | AtomicAdd => is_address(args[0]) && args[1] == ty,
            AtomicCas => ty == Ty::I8 && is_address(args[0]) && args[1] == args[2],
            CheckBounds | Switch => is_void && all(Ty::I64),
            CheckDivide | CheckShift => is_void && is_number(args[0]),
            GetG | Context | Alloc | Box | MakeClosure | ArgAddr | OutgoingAddr => is_address(ty),
            CallerPc | CallerSp => ty == Ty::I64,
            Call => sym != Sym::NONE && (is_high || is_void),
            CallClosure | CallIndirect | CallInterface => args.first().is_some_and(|&code| is_address(code)),
            Zero => ty.is_aggregate(),
            Make => {
                part_count(ty) == args.len() as u64 && (0..).zip(args).all(|(at, &arg)| has_part(ty, at, arg))
            }
            Part => has_part(args[0], int, ty),
            Capture => has_part(func.context, int + 1, ty),
            SlotAddr => ty == Ty::PTR && (int as usize) < func.slots.len(),
            SlotDef => is_void && (int as usize) < func.slots.len(),
            If => is_void && all(Ty::I8),
            Return => !is_high || args == func.results,
            Nop | Result | KeepAlive | Escape | Jump | Recoverable | TailCall | Unreachable => true,
        }
    }
}

fn part_count(aggregate: Ty) -> u64 {
    match aggregate.shape() {
        crate::Shape::Array(_, length) => *length,
        _ => aggregate.fields().len() as u64,
    }
}

fn has_part(aggregate: Ty, index: i64, ty: Ty) -> bool {
    (index as u64) < part_count(aggregate) && aggregate.part(index as usize).ty == ty
}

impl Op {
    /// Whether [`Op::Result`] instructions can follow.
    #[inline]
    pub fn has_results(self) -> bool {
        self.is(OpFlags::CALL) || matches!(self, Op::AddCarry | Op::SubBorrow | Op::MulWide | Op::DivWide)
    }
}
