//! Expansion of high SSA to low SSA, in place.
//!
//! A small aggregate becomes its scalars. A large one becomes the address of memory that does not
//! change while the value is in use: a temporary, or the place that it was loaded from if nothing is
//! written meanwhile. Variables, boxes and closures go where escape analysis put them, and calls get
//! Go's calling convention. The control-flow graph stays as it is, and the cost is linear.

mod aggregates;
mod calls;
mod convention;
mod copies;
mod objects;

use gust_base::HashSet;
use gust_object::Sym;
use gust_ssa::{Block, Builder, Func, Op, SlotId, Ty, Value};
use smallvec::SmallVec;

pub use convention::Registers;

use crate::escape::Escapes;

/// What expansion needs from outside the function.
pub struct Context<'a> {
    pub registers: Registers,
    /// The static func value of a function.
    pub func_value: &'a dyn Fn(Sym) -> Sym,
}

type Scalars = SmallVec<[Value; 8]>;

/// What a high value has become.
#[derive(Clone, Copy, Debug)]
enum Repr {
    /// A scalar, which stands for itself or is now a copy.
    Itself,
    /// The scalars that start at this index of [`Expander::scalars`].
    Scalars(u32),
    /// A large value at this address.
    Memory(Value),
    /// A zero of any size.
    Zero,
    /// The address of a variable with this layout.
    Variable(Ty),
}

struct Expander<'a> {
    out: Builder,
    context: &'a Context<'a>,
    escapes: &'a Escapes,
    reprs: Vec<Repr>,
    scalars: Vec<Value>,
    /// Large values that need a temporary of their own.
    needs_copy: Vec<bool>,
    /// Each high phi that was split, and the index in `scalars` of its first low one.
    split_phis: Vec<(Value, u32)>,
    /// Where the parameters are, and the results of the last call.
    params: Vec<calls::Arrival>,
    call_results: Vec<calls::Arrival>,
    /// For each result, its slot unless it goes in registers.
    result_slots: Vec<Option<SlotId>>,
    closure_record: Option<Value>,
    /// The slots that hold large values rather than variables.
    temporaries: HashSet<SlotId>,
}

/// Expands `func`, which has no copies or unreachable blocks.
pub fn expand(mut func: Func, escapes: &Escapes, context: &Context<'_>) -> Func {
    let order = func.reverse_postorder();
    let count = func.insts.len();
    func.reserve(count);
    let mut expander = Expander {
        needs_copy: copies::find(&func, &order),
        out: Builder::new(func),
        context,
        escapes,
        reprs: vec![Repr::Itself; count],
        scalars: Vec::with_capacity(count),
        split_phis: Vec::new(),
        params: Vec::new(),
        call_results: Vec::new(),
        result_slots: Vec::new(),
        closure_record: None,
        temporaries: HashSet::default(),
    };
    for &block in &order {
        expander.expand_block(block);
    }
    expander.finish_phis(&order);
    expander.out.func
}

impl Expander<'_> {
    fn expand_block(&mut self, block: Block) {
        let insts = &mut self.out.func[block].insts;
        let high = std::mem::replace(insts, Vec::with_capacity(insts.len() * 2));
        self.out.block = block;
        if block == Block::ENTRY {
            self.receive_arguments();
        }
        for value in high {
            self.out.line = self.out.func[value].line;
            self.expand_inst(value);
        }
    }

    fn expand_inst(&mut self, value: Value) {
        let func = &self.out.func;
        let inst = func[value];
        let first = || func.arg(value, 0);
        match inst.op {
            Op::Phi if inst.ty.is_aggregate() => self.split_phi(value),
            Op::Phi => self.out.func[self.out.block].insts.push(value),
            Op::Zero => self.zero(value),
            Op::Make => self.make(value),
            Op::Part => self.part(value),
            Op::Load if inst.ty.is_aggregate() => {
                let address = self.scalar(first());
                self.load(value, address);
            }
            Op::Store if func[func.arg(value, 1)].ty.is_aggregate() => {
                self.store(self.scalar(first()), func.arg(value, 1), inst.sym);
            }
            Op::KeepAlive => self.keep_alive(first()),
            Op::Escape | Op::Nop => {}
            Op::Alloc => self.alloc(value),
            Op::Box => self.box_value(value),
            Op::MakeClosure => self.make_closure(value),
            Op::Capture => self.capture(value),
            Op::Context => self.out.func.replace(value, self.closure_record.expect("made on entry")),
            Op::ArgAddr => self.argument_address(value),
            Op::Param => self.arrive(value, self.params[inst.int as usize]),
            Op::Result if func[first()].ty != Ty::VOID => {
                self.arrive(value, self.call_results[inst.int as usize])
            }
            Op::Call | Op::CallClosure | Op::CallInterface => self.call(value),
            Op::Return => self.return_values(value),
            Op::IntToPtr => {
                let address = first();
                self.out.func.set_args(value, &[address]);
                self.keep(value);
            }
            Op::Store => {
                self.out.func[value].sym = Sym::NONE;
                self.keep(value);
            }
            _ => self.keep(value),
        }
    }

    /// Leaves a scalar instruction as it is.
    fn keep(&mut self, value: Value) {
        self.out.func.forward_args(value);
        self.out.func[self.out.block].insts.push(value);
    }

    /// The low value of a high scalar.
    fn scalar(&self, value: Value) -> Value {
        self.out.func.resolve(value)
    }

    fn split_phi(&mut self, phi: Value) {
        let ty = self.out.ty(phi);
        let start = self.scalars.len() as u32;
        self.split_phis.push((phi, start));
        if ty.is_large() {
            let address = self.out.op(Op::Phi, Ty::PTR, &[]);
            self.scalars.push(address);
            self.reprs[phi.index()] = Repr::Memory(address);
        } else {
            ty.for_each_scalar(0, &mut |field| self.scalars.push(self.out.op(Op::Phi, field.ty, &[])));
            self.reprs[phi.index()] = Repr::Scalars(start);
        }
    }

    /// Gives phis their arguments, now that all values have been expanded.
    fn finish_phis(&mut self, order: &[Block]) {
        for (phi, start) in std::mem::take(&mut self.split_phis) {
            let ty = self.out.ty(phi);
            for index in 0..if ty.is_large() { 1 } else { ty.scalar_count() } {
                let incoming = self.out.func.args(phi).iter().map(|arg| match self.reprs[arg.index()] {
                    Repr::Scalars(start) => self.scalars[(start + index) as usize],
                    Repr::Memory(address) => address,
                    other => unreachable!("the argument of a phi is {other:?}"),
                });
                let incoming: Scalars = incoming.collect();
                self.out.func.set_args(self.scalars[(start + index) as usize], &incoming);
            }
        }
        for &block in order {
            for position in 0..self.out.func[block].insts.len() {
                let value = self.out.func[block].insts[position];
                if self.out.func[value].op != Op::Phi {
                    break;
                }
                self.out.func.forward_args(value);
            }
        }
    }
}
