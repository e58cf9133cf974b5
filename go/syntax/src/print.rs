//! Expressions and types as error messages show them.

use std::fmt::{self, Display, Formatter};

use crate::{ChanDir, File, List, Node, NodeId};

/// Displays an expression on one line, with the contents of composite and function literals left out.
#[derive(Clone, Copy)]
pub struct ExprText<'a> {
    file: &'a File,
    id: NodeId,
}

impl File {
    /// The expression, type or simple statement `id`, for an error message.
    pub fn text(&self, id: NodeId) -> ExprText<'_> {
        ExprText { file: self, id }
    }

    /// The elements of `list` with `separator` between them, for an error message.
    pub fn list_text(&self, list: List, separator: &'static str) -> impl Display {
        fmt::from_fn(move |out| {
            for (index, &id) in self[list].iter().enumerate() {
                write!(out, "{}{}", if index == 0 { "" } else { separator }, self.text(id))?;
            }
            Ok(())
        })
    }
}

impl ExprText<'_> {
    fn of(self, id: NodeId) -> Self {
        self.file.text(id)
    }

    fn optional(self, id: Option<NodeId>) -> impl Display {
        fmt::from_fn(move |out| id.map_or(Ok(()), |id| self.of(id).fmt(out)))
    }

    fn commas(&self, list: List) -> impl Display {
        self.file.list_text(list, ", ")
    }

    fn write_operator_chain(self, out: &mut Formatter<'_>) -> fmt::Result {
        let mut operands = Vec::new();
        let mut first = self.id;
        while let Node::Binary { op, x, y } = self.file[first] {
            operands.push((op, y));
            first = x;
        }
        self.of(first).fmt(out)?;
        operands.iter().rev().try_for_each(|&(op, y)| write!(out, " {op} {}", self.of(y)))
    }

    fn write_signature(self, params: List, results: List, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "({})", self.commas(params))?;
        match self.file[results] {
            [] => Ok(()),
            [only] if matches!(self.file[only], Node::Field { names: List::EMPTY, .. }) => {
                write!(out, " {}", self.of(only))
            }
            _ => write!(out, " ({})", self.commas(results)),
        }
    }

    fn write_interface(self, elements: List, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str("interface{")?;
        for (index, (name, ty)) in self.file.fields(elements).enumerate() {
            write!(out, "{}{}", if index == 0 { "" } else { "; " }, self.optional(name))?;
            match self.file[ty] {
                Node::FuncType { params, results, .. } if name.is_some() => {
                    self.write_signature(params, results, out)?;
                }
                _ => self.of(ty).fmt(out)?,
            }
        }
        out.write_str("}")
    }
}

impl Display for ExprText<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let elided = |list: List| if list.is_empty() { "{}" } else { "{…}" };
        match self.file[self.id] {
            Node::Ident(name) => write!(out, "{name}"),
            Node::Lit { .. } => out.write_str(self.file.literal_text(self.id)),
            Node::CompositeLit { ty, elems, .. } => write!(out, "{}{}", self.optional(ty), elided(elems)),
            Node::KeyValue { key, value } => write!(out, "{}: {}", self.of(key), self.of(value)),
            Node::FuncLit { ty, body } => write!(out, "{} {}", self.of(ty), self.of(body)),
            Node::Block { stmts, .. } => out.write_str(elided(stmts)),
            Node::Paren(x) => write!(out, "({})", self.of(x)),
            Node::Selector { x, sel } => write!(out, "{}.{}", self.of(x), self.of(sel)),
            Node::Index { x, indices } => write!(out, "{}[{}]", self.of(x), self.commas(indices)),
            Node::Slice { x, low, high, max, .. } => {
                let (low, high, colon) = (self.optional(low), self.optional(high), max.map_or("", |_| ":"));
                write!(out, "{}[{low}:{high}{colon}{}]", self.of(x), self.optional(max))
            }
            Node::Assert { x, ty } => write!(out, "{}.({})", self.of(x), self.of(ty)),
            Node::TypeGuard { name, x } => {
                write!(out, "{}{}{}.(type)", self.optional(name), name.map_or("", |_| " := "), self.of(x))
            }
            Node::Unary { op, x } => write!(out, "{op}{}", self.of(x)),
            Node::Binary { .. } => self.write_operator_chain(out),
            Node::Call { fun, args, dots } => {
                write!(out, "{}({}{})", self.of(fun), self.commas(args), if dots { "..." } else { "" })
            }
            Node::ArrayType { len: Some(len), elem } => write!(out, "[{}]{}", self.of(len), self.of(elem)),
            Node::ArrayType { len: None, elem } => write!(out, "[...]{}", self.of(elem)),
            Node::SliceType(elem) => write!(out, "[]{}", self.of(elem)),
            Node::DotsType(elem) => write!(out, "...{}", self.of(elem)),
            Node::StructType(fields) => write!(out, "struct{{{}}}", self.file.list_text(fields, "; ")),
            Node::InterfaceType(elements) => self.write_interface(elements, out),
            Node::FuncType { params, results, .. } => {
                out.write_str("func")?;
                self.write_signature(params, results, out)
            }
            Node::MapType { key, value } => write!(out, "map[{}]{}", self.of(key), self.of(value)),
            Node::ChanType { dir: ChanDir::Both, elem } => write!(out, "chan {}", self.of(elem)),
            Node::ChanType { dir: ChanDir::Send, elem } => write!(out, "chan<- {}", self.of(elem)),
            Node::ChanType { dir: ChanDir::Recv, elem } => write!(out, "<-chan {}", self.of(elem)),
            Node::Field { names, ty, tag } => {
                let (before, after) = (if names.is_empty() { "" } else { " " }, tag.map_or("", |_| " "));
                write!(out, "{}{before}{}{after}{}", self.commas(names), self.of(ty), self.optional(tag))
            }
            Node::ExprStmt(x) => self.of(x).fmt(out),
            Node::Send { chan, value } => write!(out, "{} <- {}", self.of(chan), self.of(value)),
            Node::Assign { lhs, rhs, define } => {
                write!(out, "{} {} {}", self.commas(lhs), if define { ":=" } else { "=" }, self.commas(rhs))
            }
            Node::OpAssign { op, lhs, rhs: Some(rhs) } => {
                write!(out, "{} {op}= {}", self.of(lhs), self.of(rhs))
            }
            Node::OpAssign { op, lhs, rhs: None } => write!(out, "{}{op}{op}", self.of(lhs)),
            _ => out.write_str("<bad expr>"),
        }
    }
}
