//! The kinds of token.

use crate::node::spelled;

spelled! {
    /// A kind of token, spelled as error messages name it.
    pub(crate) enum Token {
        Eof = "EOF", Name = "name", Literal = "literal",
        Operator = "op", AssignOp = "op=", IncOp = "opop", Not = "!", Tilde = "~",
        Assign = "=", Define = ":=", Arrow = "<-",
        LParen = "(", LBracket = "[", LBrace = "{", RParen = ")", RBracket = "]", RBrace = "}",
        Comma = "comma", Semi = "semicolon or newline", Colon = ":", Dot = ".", Dots = "...",
        Break = "break", Case = "case", Chan = "chan", Const = "const", Continue = "continue",
        Default = "default", Defer = "defer", Else = "else", Fallthrough = "fallthrough", For = "for",
        Func = "func", Go = "go", Goto = "goto", If = "if", Import = "import", Interface = "interface",
        Map = "map", Package = "package", Range = "range", Return = "return", Select = "select",
        Struct = "struct", Switch = "switch", Type = "type", Var = "var",
    }
}

impl Token {
    /// The keyword that `word` is, or `Name`.
    #[inline]
    pub(super) fn of_word(word: &[u8]) -> Self {
        match word {
            b"break" => Self::Break,
            b"case" => Self::Case,
            b"chan" => Self::Chan,
            b"const" => Self::Const,
            b"continue" => Self::Continue,
            b"default" => Self::Default,
            b"defer" => Self::Defer,
            b"else" => Self::Else,
            b"fallthrough" => Self::Fallthrough,
            b"for" => Self::For,
            b"func" => Self::Func,
            b"go" => Self::Go,
            b"goto" => Self::Goto,
            b"if" => Self::If,
            b"import" => Self::Import,
            b"interface" => Self::Interface,
            b"map" => Self::Map,
            b"package" => Self::Package,
            b"range" => Self::Range,
            b"return" => Self::Return,
            b"select" => Self::Select,
            b"struct" => Self::Struct,
            b"switch" => Self::Switch,
            b"type" => Self::Type,
            b"var" => Self::Var,
            _ => Self::Name,
        }
    }

    /// Whether a newline after this token is a semicolon.
    #[inline]
    pub(super) fn can_end_line(self) -> bool {
        use Token::*;
        matches!(
            self,
            Name | Literal | IncOp | RParen | RBracket | RBrace | Break | Continue | Fallthrough | Return
        )
    }

    /// Whether this keyword can only start a statement, which makes it a place to resume after an error.
    pub(crate) fn starts_statement(self) -> bool {
        use Token::*;
        matches!(self, Const | Type | Var | Defer | Go | If | For | Select | Switch)
            || matches!(self, Break | Continue | Fallthrough | Goto | Return)
    }

    pub(crate) fn describe(self) -> String {
        format!("{}{self}", if self as u8 >= Self::Break as u8 { "keyword " } else { "" })
    }
}
