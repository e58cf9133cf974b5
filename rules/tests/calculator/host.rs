//! A program that runs the generated matcher: every rule must fire on its own left side, in either
//! operand order, and keep the value.

#[derive(Clone, Copy, PartialEq)]
enum Op { Input, Const, Add, Sub, Mul, Times, Neg, Shl, Sum }

#[derive(Default)]
struct Graph {
    nodes: Vec<(Op, i64, Vec<usize>)>,
    swap: bool,
    opaque: bool,
    out_of_fuel: bool,
}

impl Graph {
    fn op(&self, v: usize) -> Op { self.nodes[v].0 }
    fn peek(&self, v: usize) -> Option<Op> { (!self.opaque).then(|| self.op(v)) }
    fn arg(&self, v: usize, index: usize) -> usize { self.nodes[v].2[index] }
    fn arg_count(&self, v: usize) -> usize { self.nodes[v].2.len() }
    fn ty(&self, _: usize) {}
    fn int(&self, v: usize) -> i64 { self.nodes[v].1 }
    fn fire(&self, _: usize) -> bool { !self.out_of_fuel }
    fn replace(&mut self, v: usize, with: usize) { self.nodes[v] = self.nodes[with].clone() }
    fn constant(&mut self, c: i64) -> usize { self.make(Op::Const, (), c, (), &[]) }
    fn any_ty(&self, _: &str) {}
    fn any_int(&self, name: &str) -> i64 { if name == "c" { 8 } else { 5 } }
    fn any_value(&mut self, _: &str) -> usize { self.make(Op::Input, (), self.nodes.len() as i64 * 31 + 7, (), &[]) }

    fn make(&mut self, op: Op, _: (), int: i64, _: (), args: &[usize]) -> usize {
        self.nodes.push((op, int, args.to_vec()));
        self.nodes.len() - 1
    }

    fn rewrite(&mut self, v: usize, op: Op, _: (), int: i64, _: (), args: &[usize]) {
        self.nodes[v] = (op, int, args.to_vec());
    }

    fn node(&mut self, op: Op, _: Option<()>, int: Option<i64>, _: Option<()>, args: &[usize]) -> usize {
        let v = self.make(op, (), int.unwrap_or(0), (), args);
        if self.swap && matches!(op, Op::Add | Op::Mul) {
            self.nodes[v].2.reverse();
        }
        v
    }

    fn value(&self, v: usize) -> i64 {
        let (op, int, args) = &self.nodes[v];
        let args: Vec<i64> = args.iter().map(|&arg| self.value(arg)).collect();
        match op {
            Op::Input | Op::Const => *int,
            Op::Add | Op::Sum => args.iter().sum(),
            Op::Mul | Op::Times => args.iter().product(),
            Op::Sub => args[0] - args[1],
            Op::Neg => -args[0],
            Op::Shl => args[0] << int,
        }
    }
}

include!("generated.rs");

fn main() {
    for (rule, (place, _)) in SIMPLIFY_RULES.iter().enumerate() {
        for swap in [false, true] {
            let mut graph = Graph { swap, out_of_fuel: true, ..Graph::default() };
            let root = left_side(&mut graph, rule);
            let before = graph.value(root);
            assert_eq!(simplify(&mut graph, root), None, "{place}");
            graph.out_of_fuel = false;
            assert_eq!(simplify(&mut graph, root), Some(rule), "{place}");
            assert_eq!(graph.value(root), before, "{place}");
        }
    }
    let mut graph = Graph { opaque: true, ..Graph::default() };
    let root = left_side(&mut graph, 0);
    assert_eq!(simplify(&mut graph, root), None);
}
