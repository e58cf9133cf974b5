//! The nodes of the syntax tree.
//!
//! Each node has one offset, which is the place that Go's compiler reports for it. It is the node's
//! first token unless the variant says otherwise.

use std::num::NonZeroU32;

use gust_base::Name;

/// A node of one [`File`](crate::File). Children have lower ids than their parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(NonZeroU32);

impl NodeId {
    /// The id of the node at `index`.
    #[inline]
    pub const fn new(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    /// A dense index, for side tables.
    #[inline]
    pub const fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// A sequence of nodes; index the file with it to get `[NodeId]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct List(pub(crate) u32);

impl List {
    /// The list without elements.
    pub const EMPTY: Self = Self(0);

    /// Whether the list has no elements.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }
}

/// An expression, type, statement or declaration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Node {
    /// Stands for what could not be parsed. It occurs only in files with syntax errors.
    Bad,

    // Expressions.
    Ident(Name),
    /// The text is the `len` bytes from the node's offset; see [`crate::literal`].
    Lit {
        kind: LitKind,
        len: u32,
    },
    /// At the `{`. `ty` is absent where it is elided; `close` is the offset of the `}`.
    CompositeLit {
        ty: Option<NodeId>,
        elems: List,
        close: u32,
    },
    /// An element of a composite literal, at the `:`.
    KeyValue {
        key: NodeId,
        value: NodeId,
    },
    /// `ty` is a `FuncType` and `body` a `Block`.
    FuncLit {
        ty: NodeId,
        body: NodeId,
    },
    Paren(NodeId),
    /// At the `.`; `sel` is an `Ident`.
    Selector {
        x: NodeId,
        sel: NodeId,
    },
    /// Indexing or instantiation, at the `[`. There is at least one index.
    Index {
        x: NodeId,
        indices: List,
    },
    /// At the `[`.
    Slice {
        x: NodeId,
        low: Option<NodeId>,
        high: Option<NodeId>,
        max: Option<NodeId>,
        full: bool,
    },
    /// `x.(ty)`, at the `.`.
    Assert {
        x: NodeId,
        ty: NodeId,
    },
    /// `name := x.(type)`, at the `.`. Anywhere but as the guard of a `TypeSwitch` it is an error,
    /// which the type checker reports.
    TypeGuard {
        name: Option<NodeId>,
        x: NodeId,
    },
    /// A pointer type is `Unary` with [`UnaryOp::Deref`].
    Unary {
        op: UnaryOp,
        x: NodeId,
    },
    /// At the operator. A union of types is `Binary` with [`BinaryOp::Or`]. Chains nest to the left
    /// without limit, so follow `x` in a loop rather than by recursion.
    Binary {
        op: BinaryOp,
        x: NodeId,
        y: NodeId,
    },
    /// A call or conversion, at the `(`. `dots` tells that `...` follows the last argument.
    Call {
        fun: NodeId,
        args: List,
        dots: bool,
    },

    // Types.
    /// `len` is absent in `[...]elem`.
    ArrayType {
        len: Option<NodeId>,
        elem: NodeId,
    },
    SliceType(NodeId),
    /// `...elem`, the type of a parameter.
    DotsType(NodeId),
    /// Holds `Field`s.
    StructType(List),
    /// Holds `Field`s: a method has one name and a `FuncType`, an embedded element has no name.
    InterfaceType(List),
    /// The lists hold `Field`s. Only a function declaration has type parameters.
    FuncType {
        type_params: List,
        params: List,
        results: List,
    },
    MapType {
        key: NodeId,
        value: NodeId,
    },
    ChanType {
        dir: ChanDir,
        elem: NodeId,
    },
    /// Fields or parameters that share a type. `names` holds `Ident`s, and is empty for an embedded
    /// field or an unnamed parameter. `tag` is a string `Lit`.
    Field {
        names: List,
        ty: NodeId,
        tag: Option<NodeId>,
    },

    // Statements. A local declaration is a `DeclStmt`.
    Empty,
    /// `label` is an `Ident`. At the `:`.
    Labeled {
        label: NodeId,
        stmt: NodeId,
    },
    /// `close` is the offset of the `}`.
    Block {
        stmts: List,
        close: u32,
    },
    ExprStmt(NodeId),
    /// At the `<-`.
    Send {
        chan: NodeId,
        value: NodeId,
    },
    /// Holds `Const`, `Var` or `TypeDecl` nodes.
    DeclStmt(List),
    /// `lhs = rhs`, or `lhs := rhs` if `define`. At the operator.
    Assign {
        lhs: List,
        rhs: List,
        define: bool,
    },
    /// `lhs op= rhs`. Without `rhs` it is `lhs++` or `lhs--`. At the operator.
    OpAssign {
        op: BinaryOp,
        lhs: NodeId,
        rhs: Option<NodeId>,
    },
    /// `label` is an `Ident`. The type checker finds the target.
    Branch {
        kind: BranchKind,
        label: Option<NodeId>,
    },
    /// The type checker checks that the operand is a call.
    Go(NodeId),
    /// The type checker checks that the operand is a call.
    Defer(NodeId),
    Return(List),
    /// `then` is a `Block`; `otherwise` is a `Block` or an `If`. Chains of `else if` have no limit, so
    /// follow `otherwise` in a loop rather than by recursion.
    If {
        init: Option<NodeId>,
        cond: NodeId,
        then: NodeId,
        otherwise: Option<NodeId>,
    },
    For {
        init: Option<NodeId>,
        cond: Option<NodeId>,
        post: Option<NodeId>,
        body: NodeId,
    },
    /// `for lhs := range x`; `range` is the offset of that keyword. The type checker limits `lhs` to two.
    Range {
        lhs: List,
        define: bool,
        x: NodeId,
        body: NodeId,
        range: u32,
    },
    /// `clauses` holds `Clause`s; `close` is the offset of the `}`.
    Switch {
        init: Option<NodeId>,
        tag: Option<NodeId>,
        clauses: List,
        close: u32,
    },
    /// `guard` is a `TypeGuard`.
    TypeSwitch {
        init: Option<NodeId>,
        guard: NodeId,
        clauses: List,
        close: u32,
    },
    Select {
        clauses: List,
        close: u32,
    },
    /// `cases` holds the expressions or types of a `switch` clause, or the one statement of a `select`
    /// clause, and is empty for `default`. `colon` is the offset of the `:`.
    Clause {
        kind: ClauseKind,
        cases: List,
        body: List,
        colon: u32,
    },

    // Declarations: one node for each line of a group, at its first name.
    /// If `inherited`, the source has no type or values, and these are copies of the nodes (and
    /// offsets) of the last line of the group that has them.
    Const {
        names: List,
        ty: Option<NodeId>,
        values: List,
        iota: u32,
        inherited: bool,
    },
    /// For its `//go:embed` patterns see [`File::embed_patterns`](crate::File::embed_patterns).
    Var {
        names: List,
        ty: Option<NodeId>,
        values: List,
    },
    /// `type_params` holds `Field`s.
    TypeDecl {
        name: NodeId,
        type_params: List,
        ty: NodeId,
        alias: bool,
    },
    /// At the token after `func`. `recv` is a `Field`, `ty` a `FuncType`, and `body` a `Block` or
    /// `SkippedBody`.
    Func {
        recv: Option<NodeId>,
        name: NodeId,
        ty: NodeId,
        body: Option<NodeId>,
        pragmas: Pragmas,
    },
    /// A function body that the parser was asked to pass over; `close` is the offset of its `}`.
    SkippedBody {
        close: u32,
    },
}

const _: () = assert!(size_of::<Node>() == 20);

/// The kind of a basic literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LitKind {
    Int,
    Float,
    Imaginary,
    Rune,
    String,
}

/// The statement that a clause belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClauseKind {
    Switch,
    Select,
}

/// The directions in which a channel type lets values pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ChanDir {
    Both,
    Send,
    Recv,
}

/// Declares an enum whose variants each have a fixed spelling.
macro_rules! spelled {
    ($(#[$meta:meta])* $visibility:vis enum $name:ident { $($variant:ident = $text:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        $visibility enum $name {
            $(#[doc = concat!("`", $text, "`")] $variant,)*
        }

        impl $name {
            /// How it is written.
            $visibility const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.write_str(self.as_str())
            }
        }
    };
}
pub(crate) use spelled;

spelled! {
    /// The keyword of a jump.
    pub enum BranchKind {
        Break = "break", Continue = "continue", Goto = "goto", Fallthrough = "fallthrough",
    }
}

spelled! {
    /// A prefix operator.
    pub enum UnaryOp {
        Plus = "+", Neg = "-", Not = "!", Complement = "^", Deref = "*", Addr = "&", Recv = "<-", Tilde = "~",
    }
}

spelled! {
    /// An infix operator.
    pub enum BinaryOp {
        OrOr = "||", AndAnd = "&&",
        Eq = "==", Ne = "!=", Lt = "<", Le = "<=", Gt = ">", Ge = ">=",
        Add = "+", Sub = "-", Or = "|", Xor = "^",
        Mul = "*", Div = "/", Rem = "%", And = "&", AndNot = "&^", Shl = "<<", Shr = ">>",
    }
}

impl BinaryOp {
    /// How tightly the operator binds, from 1 to 5.
    pub const fn precedence(self) -> u8 {
        match self {
            Self::OrOr => 1,
            Self::AndAnd => 2,
            Self::Eq | Self::Ne | Self::Lt | Self::Le | Self::Gt | Self::Ge => 3,
            Self::Add | Self::Sub | Self::Or | Self::Xor => 4,
            Self::Mul | Self::Div | Self::Rem | Self::And | Self::AndNot | Self::Shl | Self::Shr => 5,
        }
    }

    /// Whether the operator is one of `== != < <= > >=`.
    pub const fn is_comparison(self) -> bool {
        self.precedence() == 3
    }

    /// Whether the operator is `<<` or `>>`.
    pub const fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::Shr)
    }
}

bitflags::bitflags! {
    /// The `//go:` directives on a function, with those that they imply.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Pragmas: u16 {
        /// Implies `NO_CHECK_PTR`.
        const NO_SPLIT = 1 << 0;
        const NO_INLINE = 1 << 1;
        const NO_ESCAPE = 1 << 2;
        const NO_RACE = 1 << 3;
        const NO_CHECK_PTR = 1 << 4;
        const SYSTEM_STACK = 1 << 5;
        const NO_WRITE_BARRIER = 1 << 6;
        /// Implies `NO_WRITE_BARRIER`.
        const NO_WRITE_BARRIER_REC = 1 << 7;
        const YES_WRITE_BARRIER_REC = 1 << 8;
        /// Implies `UINTPTR_KEEP_ALIVE`.
        const UINTPTR_ESCAPES = 1 << 9;
        const UINTPTR_KEEP_ALIVE = 1 << 10;
        /// Implies `NO_CHECK_PTR`.
        const CGO_UNSAFE_ARGS = 1 << 11;
        const REGISTER_PARAMS = 1 << 12;
    }
}
