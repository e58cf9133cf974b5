//! Reads the text form.

use gust_base::{HashMap, Name};
use gust_object::{Abi, Sym};

use crate::{
    Block, CallFlags, CallInfo, Func, FuncFlags, Home, Line, Op, OpFlags, RegisterParam, Slot, SlotFlags, Ty,
    Value,
};

type Parsed<T> = Result<T, String>;

/// Reads a function in the text form, for tests. An error starts with its line number.
///
/// ```
/// let func = gust_ssa::parse("
///     func sum NOSPLIT            ; flags, and STACK_ABI for that convention
///     arguments 8 0               ; the area's size, then each parameter's offset
///     register <i64> 0            ; also `param <t>`, `result <t>`, `context <t>`, `table 0 1 0`
///     slot <{ptr, [2]i64}>        ; may go on with `param 8` or `result 8`, and flags
///     entry:
///       n = Param <i64> [0]
///       Jump -> loop
///     loop: [1] <- entry loop     ; the depth; predecessors default to the order of their jumps
///       i = Phi <i64> 0 next      ; a number makes a constant: an i64, or as in `0:ptr`
///       next = Add <i64> i 1 @12  ; the source line defaults to the text's
///       Call [8] {runtime.printint} next
///       more = Less <i8> next n
///       If more -> loop done
///     done:
///       Return next
/// ").unwrap();
/// gust_ssa::verify(&func, gust_ssa::Level::Low).unwrap();
/// ```
pub fn parse(text: &str) -> Parsed<Func> {
    let lines: Vec<_> = (1..).zip(text.lines().map(words)).filter(|(_, words)| !words.is_empty()).collect();
    let mut parser = Parser {
        func: Func::new(Name::new("f"), Name::new("test.go"), 1),
        blocks: HashMap::default(),
        values: HashMap::default(),
        operands: Vec::new(),
        listed_preds: Vec::new(),
        block: Block::ENTRY,
    };
    for label in lines.iter().filter_map(|(_, words)| words[0].strip_suffix(':')) {
        let block = if parser.blocks.is_empty() { Block::ENTRY } else { parser.func.add_block(0) };
        parser.blocks.insert(label, block);
    }
    for (number, words) in &lines {
        parser.line(*number, words).map_err(|message| format!("{number}: {message}"))?;
    }
    parser.finish()
}

struct Parser<'a> {
    func: Func,
    blocks: HashMap<&'a str, Block>,
    values: HashMap<&'a str, Value>,
    /// Each instruction's block and operands, which are looked up when all names are known.
    operands: Vec<(Block, Value, Vec<&'a str>)>,
    listed_preds: Vec<(Block, Vec<Block>)>,
    block: Block,
}

impl<'a> Parser<'a> {
    fn line(&mut self, number: u32, words: &[&'a str]) -> Parsed<()> {
        let func = &mut self.func;
        match words {
            [name, "=", rest @ ..] => {
                let value = self.inst(number, rest)?;
                if self.values.insert(name, value).is_some() {
                    return Err(format!("{name} is defined twice"));
                }
            }
            ["func", name, flags @ ..] => {
                func.name = Name::new(name);
                for &flag in flags {
                    match FuncFlags::from_name(flag) {
                        Some(flag) => func.flags |= flag,
                        None if flag == "STACK_ABI" => func.abi = Abi::Stack,
                        None => return Err(format!("unknown flag {flag}")),
                    }
                }
            }
            ["param", layout] => func.params.push(ty(layout)?),
            ["result", layout] => func.results.push(ty(layout)?),
            ["context", layout] => func.context = ty(layout)?,
            ["arguments", size, offsets @ ..] => {
                func.arguments.size = integer(size)?;
                func.arguments.param_offsets = integers(offsets)?;
            }
            ["register", layout, offset] => {
                func.arguments
                    .registers
                    .push(RegisterParam { ty: ty(layout)?, spill_offset: integer(offset)? });
            }
            ["slot", layout, rest @ ..] => func.slots.push(slot(ty(layout)?, rest)?),
            ["table", entries @ ..] => func.jump_tables.push(integers(entries)?),
            [label, rest @ ..] if label.ends_with(':') => self.label(&label[..label.len() - 1], rest)?,
            _ => drop(self.inst(number, words)?),
        }
        Ok(())
    }

    fn label(&mut self, name: &str, mut words: &[&str]) -> Parsed<()> {
        self.block = self.blocks[name];
        if let [depth, rest @ ..] = words
            && let Some(depth) = inside('[', depth, ']')
        {
            self.func[self.block].loop_depth = integer(depth)?;
            words = rest;
        }
        match words {
            [] => {}
            ["<-", preds @ ..] => {
                let preds = preds.iter().map(|pred| self.block(pred)).collect::<Parsed<_>>()?;
                self.listed_preds.push((self.block, preds));
            }
            _ => return Err(format!("unexpected {}", words[0])),
        }
        Ok(())
    }

    fn block(&self, name: &str) -> Parsed<Block> {
        self.blocks.get(name).copied().ok_or_else(|| format!("unknown block {name}"))
    }

    fn inst(&mut self, number: u32, words: &[&'a str]) -> Parsed<Value> {
        let (name, words) = words.split_first().ok_or("expected an operation")?;
        let op =
            *Op::ALL.iter().find(|op| op.info().name == *name).ok_or(format!("unknown operation {name}"))?;
        let value = self.func.create(op, Ty::VOID, 0, Sym::NONE, &[], Line { number, ..self.func.start() });
        self.func[self.block].insts.push(value);
        let (mut operands, mut past_arrow) = (Vec::new(), false);
        for &word in words {
            if let Some(number) = word.strip_prefix('@') {
                self.func[value].line.number = integer(number)?;
            } else if past_arrow {
                self.func.add_edge(self.block, self.block(word)?);
            } else if word == "->" {
                past_arrow = true;
            } else if word.starts_with('<') {
                self.func[value].ty = ty(word)?;
            } else if let Some(int) = inside('[', word, ']') {
                self.func[value].int = integer(int)?;
            } else if let Some(name) = inside('{', word, '}') {
                self.func[value].sym = symbol(op, self.func[value].int, name)?;
            } else {
                operands.push(word);
            }
        }
        self.operands.push((self.block, value, operands));
        Ok(value)
    }

    fn finish(mut self) -> Parsed<Func> {
        for (block, preds) in self.listed_preds.drain(..) {
            self.func[block].preds = preds.into();
        }
        for (block, user, words) in std::mem::take(&mut self.operands) {
            let number = self.func[user].line.number;
            let operands =
                words.iter().enumerate().map(|(index, word)| self.operand(block, user, index, word));
            let args =
                operands.collect::<Parsed<Vec<_>>>().map_err(|message| format!("{number}: {message}"))?;
            self.func.set_args(user, &args);
        }
        Ok(self.func)
    }

    /// A literal becomes a constant just before its user or, for a phi, at the end of the predecessor.
    fn operand(&mut self, block: Block, user: Value, index: usize, word: &str) -> Parsed<Value> {
        if let Some(&value) = self.values.get(word) {
            return Ok(value);
        }
        let (digits, layout) = word.split_once(':').unwrap_or((word, "i64"));
        let int = integer(digits).map_err(|_| format!("unknown value {word}"))?;
        let func = &mut self.func;
        let constant = func.create(Op::Const, ty(layout)?, int, Sym::NONE, &[], func[user].line);
        let block = match func[user].op {
            Op::Phi => *func[block].preds.get(index).ok_or("a phi has too many arguments")?,
            _ => block,
        };
        let is_phi = func[user].op == Op::Phi;
        let insts = &mut func[block].insts;
        let before_user = insts.iter().position(|&value| value == user && !is_phi);
        insts.insert(before_user.unwrap_or(insts.len().saturating_sub(1)), constant);
        Ok(constant)
    }
}

/// Splits a line at spaces outside brackets, up to a comment.
fn words(line: &str) -> Vec<&str> {
    let mut words = split_outside_brackets(line, ' ');
    words.truncate(words.iter().position(|word| word.starts_with(';')).unwrap_or(words.len()));
    words
}

fn split_outside_brackets(text: &str, separator: char) -> Vec<&str> {
    let mut depth = 0;
    let is_boundary = |character| {
        depth += i32::from(matches!(character, '{' | '[')) - i32::from(matches!(character, '}' | ']'));
        character == separator && depth == 0
    };
    text.split(is_boundary).map(str::trim).filter(|word| !word.is_empty()).collect()
}

fn inside(open: char, word: &str, close: char) -> Option<&str> {
    word.strip_prefix(open)?.strip_suffix(close)
}

fn integer<T: TryFrom<i64>>(word: &str) -> Parsed<T> {
    let value = match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).map(|bits| bits as i64),
        None => word.parse(),
    };
    value.ok().and_then(|value| value.try_into().ok()).ok_or_else(|| format!("bad number {word}"))
}

fn integers(words: &[&str]) -> Parsed<Vec<u32>> {
    words.iter().map(|word| integer(word)).collect()
}

fn ty(word: &str) -> Parsed<Ty> {
    let word = inside('<', word, '>').unwrap_or(word);
    if let Some(parts) = inside('{', word, '}') {
        let parts = split_outside_brackets(parts, ',').into_iter().map(ty).collect::<Parsed<Vec<_>>>()?;
        return Ok(Ty::tuple(&parts));
    }
    if let Some((length, element)) = word.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        return Ok(Ty::array(ty(element)?, integer(length)?));
    }
    Ty::named(word).ok_or_else(|| format!("unknown type {word}"))
}

fn slot(ty: Ty, words: &[&str]) -> Parsed<Slot> {
    let (home, names) = match words {
        ["param", offset, rest @ ..] => (Home::Param(integer(offset)?), rest),
        ["result", offset, rest @ ..] => (Home::Result(integer(offset)?), rest),
        _ => (Home::Local, words),
    };
    let flags = names.iter().map(|name| SlotFlags::from_name(name).ok_or(format!("unknown flag {name}")));
    Ok(Slot { ty, home, flags: flags.collect::<Parsed<_>>()? })
}

/// A call names a function of its convention; anything else names data.
fn symbol(op: Op, int: i64, name: &str) -> Parsed<Sym> {
    if let Some(index) = name.strip_prefix('#') {
        return Ok(Sym::item(integer(index)?));
    }
    if let Some(contents) = inside('"', name, '"') {
        return Ok(Sym::bytes(Name::new(contents)));
    }
    let is_function = op.is(OpFlags::CALL) || matches!(op, Op::TailCall | Op::MakeClosure);
    let in_registers = is_function && !CallInfo::unpack(int).flags.contains(CallFlags::STACK_ABI);
    Ok(Sym::named(Name::new(name), if in_registers { Abi::Internal } else { Abi::Stack }))
}
