//! The text form of a function.

use crate::{Function, Op, Region, Value};
use std::fmt::{self, Display, Formatter};

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let inputs: Vec<_> =
            self.inputs.iter().map(|(name, v)| format!("{v:?} {name:?}: {:?}", self[*v].ty)).collect();
        writeln!(f, "function {:?}({}) -> {:?} {{", self.name, inputs.join(", "), self.output_names)?;
        self.write_region(f, &self.body, "  ")?;
        writeln!(f, "}}")
    }
}

impl Function {
    fn write_region(&self, f: &mut Formatter<'_>, region: &Region, indent: &str) -> fmt::Result {
        for &value in &region.nodes {
            let node = &self[value];
            let op = match &node.op {
                Op::Unary(_) | Op::Binary(_) | Op::If(_) => node.op.name(),
                Op::While(parts) => format!("While {:?} =", parts.params),
                Op::Result(index, _) => format!("Result({index})"),
                op => format!("{op:?}"),
            };
            write!(f, "{indent}{value:?} = {op} {}", self.operands(&node.inputs))?;
            if node.op.regions().is_empty() {
                write!(f, " : {:?}", node.ty)?;
            }
            for inner in node.op.regions() {
                writeln!(f, " {{")?;
                self.write_region(f, inner, &format!("{indent}  "))?;
                write!(f, "{indent}}}")?;
            }
            node.name.get().map_or(Ok(()), |name| write!(f, "  // {}", name.escape_debug()))?;
            writeln!(f)?;
        }
        writeln!(f, "{indent}yield {}", self.operands(&region.results))
    }

    fn operands(&self, values: &[Value]) -> String {
        let operand = |&value: &Value| match &self[value].op {
            Op::Const(tensor) if tensor.count() <= 8 => format!("{}{tensor:?}", tensor.dtype),
            Op::Const(tensor) => format!("const {:?}", tensor.ty()),
            Op::Dims(ty, dims) => format!("{}{dims:?}", ty.dtype),
            _ => format!("{value:?}"),
        };
        format!("({})", values.iter().map(operand).collect::<Vec<_>>().join(", "))
    }
}
