//! Reads a file's statements, and sorts them into functions and data.

use std::path::Path;

use gust_abi::module::ARGS_SIZE_UNKNOWN;
use gust_base::{Diagnostic, HashMap, HashSet, Name, name};
use gust_object::{Abi, Blob, Sym, SymKind};
use gust_x86::Modifiers;
use smallvec::SmallVec;

use crate::data::Data;
use crate::expression::Cursor;
use crate::function::Function;
use crate::lexer::Token;
use crate::parse::{Address, Anchor, Argument, Parser};
use crate::preprocess::Preprocessor;
use crate::statement::{Operation, Statement};
use crate::{Line, Options, Outcome};

/// As in Go, a file is given up after this many errors.
const ERROR_LIMIT: usize = 10;
/// The runtime has a frame of 1 GiB, for `reflect`.
const FRAME_LIMIT: u64 = 3 << 29;

/// The flags of `textflag.h`.
pub(crate) mod flag {
    pub const DUPOK: i64 = 2;
    pub const NOSPLIT: i64 = 4;
    pub const RODATA: i64 = 8;
    pub const NOPTR: i64 = 16;
    pub const WRAPPER: i64 = 32;
    pub const NEEDCTXT: i64 = 64;
    pub const NOFRAME: i64 = 512;
    pub const REFLECTMETHOD: i64 = 1024;
    pub const TOPFRAME: i64 = 2048;
    pub const ABIWRAPPER: i64 = 4096;
}

/// The name and convention of a symbol that the parser made.
pub(crate) fn name_and_abi(sym: Sym) -> (Name, Abi) {
    let SymKind::Named(name, abi) = sym.kind() else { unreachable!("assembly names all its symbols") };
    (name, abi)
}

pub(crate) fn link_name(sym: Sym) -> Name {
    name_and_abi(sym).0
}

struct Global {
    sym: Sym,
    line: Line,
    flags: i64,
    size: u64,
}

struct File<'a> {
    parser: Parser<'a>,
    operations: HashMap<Name, Option<Operation>>,
    functions: Vec<Function>,
    globals: Vec<Global>,
    data: Data,
    defined: HashSet<Sym>,
    /// Whether the last instruction was a jump or a call.
    follows_jump: bool,
}

pub(crate) fn assemble(path: &Path, options: &Options) -> Result<Vec<(Sym, Blob)>, Vec<Diagnostic>> {
    let mut source =
        Preprocessor::new(path, options).map_err(|problem| vec![Diagnostic::general(problem)])?;
    let mut file = File {
        parser: Parser::new(&path.file_name().unwrap_or_default().to_string_lossy(), options),
        operations: HashMap::default(),
        functions: Vec::new(),
        globals: Vec::new(),
        data: Data::default(),
        defined: HashSet::default(),
        follows_jump: false,
    };
    let mut errors = file.read(&mut source);
    let mut blobs = Vec::new();
    if errors.is_empty() {
        for function in &file.functions {
            blobs
                .extend(function.assemble(&file.data, options, &mut errors).map(|blob| (function.sym, blob)));
        }
        for &Global { sym, line, flags, size } in &file.globals {
            match file.data.declare(sym, flags, size, options) {
                Ok(blob) => blobs.push((sym, blob)),
                Err(problem) => errors.push(line.error(problem)),
            }
        }
    }
    if errors.is_empty() { Ok(blobs) } else { Err(errors) }
}

impl File<'_> {
    fn read(&mut self, source: &mut Preprocessor) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        let mut tokens = Vec::new();
        let mut line = source.line;
        while errors.len() < ERROR_LIMIT {
            match source.next() {
                Ok(Some(Token::Newline | Token::Mark(b';'))) => {
                    errors.extend(self.statement(line, &tokens).err().map(|problem| line.error(problem)));
                    tokens.clear();
                }
                Ok(Some(token)) => {
                    if tokens.is_empty() {
                        line = source.line;
                    }
                    tokens.push(token);
                }
                Ok(None) => break,
                Err(problem) => {
                    errors.push(source.line.error(problem));
                    break;
                }
            }
        }
        errors
    }

    fn function(&mut self, what: Name) -> Outcome<&mut Function> {
        self.functions.last_mut().ok_or_else(|| format!("{what} is outside any function"))
    }

    fn statement(&mut self, line: Line, mut tokens: &[Token]) -> Outcome<()> {
        while let &[Token::Identifier(label), Token::Mark(b':'), ref rest @ ..] = tokens {
            self.function(label)?.define_label(label)?;
            tokens = rest;
        }
        let (word, mut rest) = match tokens {
            [] => return Ok(()),
            &[Token::Identifier(word), ref rest @ ..] => (word, rest),
            [other, ..] => return Err(format!("expected identifier, found {other}")),
        };
        let mut modifiers = Modifiers::default();
        while let &[Token::Mark(b'.'), Token::Identifier(suffix), ref after @ ..] = rest {
            modifiers = modifiers.with(suffix.as_str()).ok_or_else(|| format!("bad suffix .{suffix}"))?;
            rest = after;
        }
        let operands = split_operands(rest)?;
        match word {
            _ if word == name!("TEXT") => self.text(line, &operands),
            _ if word == name!("DATA") => self.datum(&operands),
            _ if word == name!("GLOBL") => self.global(line, &operands),
            _ => {
                let operation =
                    self.operations.entry(word).or_insert_with(|| Operation::named(word.as_str()));
                let operation =
                    operation.clone().ok_or_else(|| format!("unrecognized instruction {word:?}"))?;
                self.follows_jump = matches!(operation, Operation::Jump(_) | Operation::Call);
                let arguments =
                    operands.iter().map(|tokens| self.parser.argument(tokens)).collect::<Outcome<_>>()?;
                self.function(word)?.statements.push(Statement { line, operation, modifiers, arguments });
                Ok(())
            }
        }
    }

    /// A symbol and an offset from it.
    fn symbol(&mut self, directive: &str, tokens: &[Token]) -> Outcome<(Sym, i64)> {
        match self.parser.argument(tokens)? {
            Argument::Memory(Address { anchor: Anchor::Symbol(sym), memory }) if memory.index.is_none() => {
                Ok((sym, memory.displacement))
            }
            _ => Err(format!("{directive} symbol must be a symbol(SB)")),
        }
    }

    /// The symbol, flags and last operand of a `TEXT` or `GLOBL`.
    fn definition<'t>(
        &mut self,
        directive: &str,
        operands: &[&'t [Token]],
    ) -> Outcome<(Sym, i64, &'t [Token])> {
        let (symbol, flags, last) = match *operands {
            [symbol, last] => (symbol, 0, last),
            // After a jump Go takes any name for a label, worth 0. Generated files that lack `textflag.h` rely on it.
            [symbol, [Token::Identifier(_)], last] if self.follows_jump => (symbol, 0, last),
            [symbol, flags, last] => {
                (symbol, whole_integer(flags).map_err(|_| bad_flags(directive, flags))?, last)
            }
            _ => return Err(format!("expect two or three operands for {directive}")),
        };
        let (sym, 0) = self.symbol(directive, symbol)? else {
            return Err(format!("{directive} symbol must not be offset from SB"));
        };
        if !self.defined.insert(sym) {
            return Err(format!("symbol {} redeclared", link_name(sym)));
        }
        Ok((sym, flags, last))
    }

    fn text(&mut self, line: Line, operands: &[&[Token]]) -> Outcome<()> {
        let (sym, flags, sizes) = self.definition("TEXT", operands)?;
        let (name, abi) = name_and_abi(sym);
        if abi == Abi::Internal && flags & flag::NOSPLIT == 0 {
            return Err(format!("TEXT {name:?}: ABIInternal requires NOSPLIT"));
        }
        let (frame, arguments) = text_sizes(sizes).map_err(|problem| format!("TEXT {name}: {problem}"))?;
        self.functions.push(Function::new(sym, line, flags, frame, arguments));
        Ok(())
    }

    fn datum(&mut self, operands: &[&[Token]]) -> Outcome<()> {
        let &[place, value] = operands else { return Err("expect two operands for DATA".into()) };
        let &[ref symbol @ .., Token::Mark(b'/'), Token::Integer(size)] = place else {
            return Err("expect /size for DATA argument".into());
        };
        let (sym, offset) = self.symbol("DATA", symbol)?;
        self.data.write(sym, offset, size as i64, self.parser.argument(value)?)
    }

    fn global(&mut self, line: Line, operands: &[&[Token]]) -> Outcome<()> {
        let (sym, flags, size) = self.definition("GLOBL", operands)?;
        let Argument::Integer(size @ 0..) = self.parser.argument(size)? else {
            return Err("GLOBL size must be an immediate constant that is not negative".into());
        };
        self.globals.push(Global { sym, line, flags, size: size as u64 });
        Ok(())
    }
}

fn whole_integer(tokens: &[Token]) -> Outcome<i64> {
    let mut cursor = Cursor(tokens);
    let value = cursor.integer()?;
    cursor.expect_end().map(|()| value)
}

fn bad_flags(directive: &str, tokens: &[Token]) -> String {
    format!("{directive}: expected integer constant; found {} (is \"textflag.h\" included?)", tokens[0])
}

/// `$frame-arguments`, which is two numbers and no subtraction.
fn text_sizes(tokens: &[Token]) -> Outcome<(i32, i32)> {
    use Token::{Integer, Mark};
    let (frame, rest) = match *tokens {
        [Mark(b'$'), Mark(b'-'), Integer(_), ref rest @ ..] => (0, rest),
        [Mark(b'$'), Integer(frame), ref rest @ ..] => (frame, rest),
        _ => return Err("frame size must be $ and an integer constant".into()),
    };
    let arguments = match *rest {
        [] => ARGS_SIZE_UNKNOWN,
        [Mark(b'-'), Integer(arguments)] => arguments as i32,
        _ => return Err("argument size must be of form -integer".into()),
    };
    match frame {
        FRAME_LIMIT.. => Err("stack frame too large".into()),
        _ if frame % 8 != 0 => Err(format!("unaligned stack size {frame}")),
        _ => Ok((frame as i32, arguments)),
    }
}

/// The old form of a double shift, `count, low:high`, means `count, high, low`.
fn split_operands(tokens: &[Token]) -> Outcome<SmallVec<[&[Token]; 5]>> {
    let mut operands = SmallVec::new();
    if tokens.is_empty() {
        return Ok(operands);
    }
    for operand in tokens.split(|&token| token == Token::Mark(b',')) {
        match operand.iter().position(|&token| token == Token::Mark(b':')) {
            Some(colon) => operands.extend([&operand[colon + 1..], &operand[..colon]]),
            None => operands.push(operand),
        }
    }
    // A comma may end the list.
    if operands.len() > 1 && operands.last().is_some_and(|last| last.is_empty()) {
        operands.pop();
    }
    if operands.iter().any(|operand| operand.is_empty()) {
        Err("missing operand".into())
    } else {
        Ok(operands)
    }
}
