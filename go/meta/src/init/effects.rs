//! What evaluating an expression or running a function can do, judged from its syntax.

use gust_abi::limits::INLINE_BUDGET;
use gust_base::name;
use gust_syntax::{BinaryOp, File, Node, NodeId, Pragmas, UnaryOp};
use gust_types::{Body, Builtin, Constant, Instance, Meaning, ObjId, SelectionKind, TypeKind, TypeList};

/// How far calls of [`Formula`]s are followed.
pub(super) const MAX_CALL_DEPTH: u32 = 8;

/// Whether making a func value from a literal or a method counts as an effect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Closures {
    Harmless,
    Count,
}

/// A function that Go's compiler would inline, and whose body is one `return` of one value.
pub(super) struct Formula {
    pub instance: Instance,
    pub body: &'static Body,
    pub result: NodeId,
}

/// Whether `test` holds for `root` or an operand under it. Constants and types have no operands, and the
/// body of a function literal is none.
fn any_operand(body: &Body, root: NodeId, mut test: impl FnMut(NodeId) -> bool) -> bool {
    let mut found = false;
    body.file().walk(root, |node| {
        if found || matches!(body.meaning(node), Meaning::Type | Meaning::FieldKey(_)) {
            return false;
        }
        found = test(node);
        body.constant(node).is_none() && !matches!(body.file()[node], Node::FuncLit { .. })
    });
    found
}

/// The size of an expression, roughly as Go's inliner counts it.
pub(super) fn node_count(body: &Body, root: NodeId) -> usize {
    let mut count = 0;
    any_operand(body, root, |_| {
        count += 1;
        false
    });
    count
}

/// Whether evaluating an expression can panic, block or call a function.
pub(super) fn has_effects(body: &Body, root: NodeId, closures: Closures) -> bool {
    let file = body.file();
    any_operand(body, root, |node| match (body.meaning(node), file[node]) {
        (Meaning::Constant(_) | Meaning::Instance(_), _) => false,
        (_, Node::FuncLit { .. }) => closures == Closures::Count,
        (_, Node::Index { .. } | Node::Slice { .. } | Node::Assert { .. }) => true,
        (_, Node::Unary { op, .. }) => matches!(op, UnaryOp::Deref | UnaryOp::Recv),
        (_, Node::Binary { op: BinaryOp::Div | BinaryOp::Rem, y, .. }) => body.constant(y).is_none(),
        (_, Node::Selector { .. }) => body.selection(node).is_some_and(|selection| match selection.kind {
            SelectionKind::Field => selection.member.indirect,
            SelectionKind::MethodExpr => closures == Closures::Count,
            SelectionKind::MethodValue => true,
        }),
        (_, Node::Call { fun, args, .. }) => call_has_effects(body, node, file.unparen(fun), &file[args]),
        _ => false,
    })
}

fn call_has_effects(body: &Body, call: NodeId, fun: NodeId, args: &[NodeId]) -> bool {
    use Builtin::{Cap, Complex, Imag, Len, Make, New, Real};
    match body.meaning(fun) {
        // Converting a slice to an array checks its length.
        Meaning::Type => {
            matches!(body.type_of(args[0]).underlying_kind(), TypeKind::Slice(_))
                && matches!(
                    body.type_of(call).underlying_kind(),
                    TypeKind::Array { .. } | TypeKind::Pointer(_)
                )
        }
        Meaning::Builtin(Cap | Complex | Imag | Len | New | Real) => false,
        Meaning::Builtin(Make) => {
            matches!(body.type_of(call).underlying_kind(), TypeKind::Slice(_))
                || args.get(1).is_some_and(|&size| !body.constant(size).is_some_and(Constant::is_zero))
        }
        _ => true,
    }
}

/// Whether evaluating an expression can assign to a package-level variable.
pub(super) fn may_change_variables(body: &Body, root: NodeId) -> bool {
    may_change_within(body, root, MAX_CALL_DEPTH)
}

fn may_change_within(body: &Body, root: NodeId, depth: u32) -> bool {
    any_operand(body, root, |node| {
        let (Node::Call { fun, .. }, None) = (body.file()[node], body.constant(node)) else { return false };
        match body.meaning(body.file().unparen(fun)) {
            Meaning::Type => false,
            Meaning::Builtin(builtin) => matches!(builtin, Builtin::Append | Builtin::Copy),
            Meaning::Object(obj) if gives_code_address(obj) => false,
            _ => {
                let formula = Formula::called(body, fun).filter(|_| depth > 0);
                formula.is_none_or(|formula| may_change_within(formula.body, formula.result, depth - 1))
            }
        }
    })
}

fn gives_code_address(function: ObjId) -> bool {
    function.package().is_some_and(|pkg| pkg.path() == name!("internal/abi"))
        && function.name().as_str().starts_with("FuncPC")
}

impl Formula {
    /// The formula that the expression `fun` names, if it names one.
    pub(super) fn called(caller: &Body, fun: NodeId) -> Option<Self> {
        let instance = match caller.meaning(caller.file().unparen(fun)) {
            Meaning::Object(obj) => Instance { obj, type_args: TypeList::EMPTY },
            Meaning::Instance(instance) => instance,
            _ => return None,
        };
        let obj = instance.obj;
        let bars_inlining = Pragmas::NO_INLINE | Pragmas::CGO_UNSAFE_ARGS | Pragmas::UINTPTR_KEEP_ALIVE;
        if obj.kind() != gust_types::ObjKind::Func || obj.pragmas().intersects(bars_inlining) {
            return None;
        }
        let body = obj.body()?;
        let result = sole_result(body.file(), body.node())?;
        let is_small = node_count(body, result) < INLINE_BUDGET as usize;
        (is_small && obj.signature()?.results.len() == 1).then_some(Self { instance, body, result })
    }
}

/// Whether the initialisers of other packages can take static data from the body of the declaration
/// `node`. A cache must count such a body as part of its package's interface.
pub fn may_be_evaluated(file: &File, node: NodeId) -> bool {
    sole_result(file, node).is_some()
}

/// The expression of a plain function whose body is one `return` of one value.
fn sole_result(file: &File, function: NodeId) -> Option<NodeId> {
    let (Node::Func { recv: None, .. }, &[statement]) = (file[function], statements(file, function)) else {
        return None;
    };
    let Node::Return(results) = file[statement] else { return None };
    let &[result] = &file[results] else { return None };
    Some(result)
}

fn statements(file: &File, function: NodeId) -> &[NodeId] {
    match file[function] {
        Node::Func { body: Some(block), .. } => match file[block] {
            Node::Block { stmts, .. } => &file[stmts],
            _ => &[],
        },
        _ => &[],
    }
}

/// Whether nothing is left of a function's body once branches on constants are dropped.
pub(super) fn does_nothing(function: ObjId) -> bool {
    let Some(body) = function.body() else { return false };
    let file = body.file();
    let mut pending = statements(file, body.node()).to_vec();
    while let Some(statement) = pending.pop() {
        match file[statement] {
            Node::Empty | Node::Const { .. } | Node::TypeDecl { .. } => {}
            Node::Block { stmts: list, .. } | Node::DeclStmt(list) => pending.extend(&file[list]),
            Node::If { init: None, cond, then, otherwise } => match known_condition(body, cond) {
                Some(true) => pending.push(then),
                Some(false) => pending.extend(otherwise),
                None => return false,
            },
            _ => return false,
        }
    }
    true
}

/// The value of a condition that is constant, or that starts with `false &&`.
fn known_condition(body: &Body, condition: NodeId) -> Option<bool> {
    let mut first = body.file().unparen(condition);
    if let Some(value) = body.constant(first) {
        return value.as_bool();
    }
    while let (None, Node::Binary { op: BinaryOp::AndAnd, x, .. }) =
        (body.constant(first), body.file()[first])
    {
        first = body.file().unparen(x);
    }
    body.constant(first)?.as_bool().filter(|value| !value)
}
