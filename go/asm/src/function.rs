//! Turns a function's statements into a blob: its frame, its stack check and its instructions.

use gust_abi::module::{func_flag, funcdata};
use gust_base::{Diagnostic, HashMap, Name, name};
use gust_object::{Abi, Blob, BlobFlags, FuncInfo, Need, Section, Sym};
use gust_x86::Register;

use crate::code::{Content, Jump};
use crate::data::Data;
use crate::emit::Emitter;
use crate::file::{flag, link_name, name_and_abi};
use crate::parse::{Address, Anchor, Argument};
use crate::statement::{Operation, Statement};
use crate::{Line, Options, Outcome};

const FUNCTION_ALIGN: u32 = 32;
const CALL: &[u8] = &[0xe8];
const JUMP: &[u8] = &[0xe9];

pub(crate) struct Function {
    pub sym: Sym,
    line: Line,
    flags: i64,
    locals: i32,
    arguments: i32,
    pub statements: Vec<Statement>,
    /// The statement at each label.
    labels: HashMap<Name, usize>,
}

/// A function while it is being encoded. Statement `n` has the label `n`.
struct Assembly<'a> {
    function: &'a Function,
    data: &'a Data,
    options: &'a Options<'a>,
    emitter: Emitter,
    info: FuncInfo,
    align: u32,
}

impl Function {
    pub fn new(sym: Sym, line: Line, flags: i64, locals: i32, arguments: i32) -> Self {
        Self { sym, line, flags, locals, arguments, statements: Vec::new(), labels: HashMap::default() }
    }

    /// Puts a label on the next statement.
    pub fn define_label(&mut self, label: Name) -> Outcome<()> {
        match self.labels.insert(label, self.statements.len()) {
            Some(_) => Err(format!("label {label:?} multiply defined")),
            None => Ok(()),
        }
    }

    fn has(&self, flags: i64) -> bool {
        self.flags & flags != 0
    }

    /// The function's blob, unless it adds to `errors`.
    pub fn assemble(&self, data: &Data, options: &Options, errors: &mut Vec<Diagnostic>) -> Option<Blob> {
        let calls = self.statements.iter().any(|statement| matches!(statement.operation, Operation::Call));
        let saves_frame_pointer = !self.has(flag::NOFRAME) && (self.locals > 0 || calls);
        let emitter = Emitter::new(self.statements.len() + 1, self.line, self.locals, saves_frame_pointer);
        let mut info = self.info(options);
        info.nosplit =
            self.has(flag::NOSPLIT) || self.statements.is_empty() || !calls && emitter.has_small_frame();
        let mut assembly = Assembly { function: self, data, options, emitter, info, align: FUNCTION_ALIGN };

        let earlier_errors = errors.len();
        if !self.statements.is_empty() {
            assembly.body(errors);
        }
        let Assembly { emitter, mut info, align, .. } = assembly;
        let (bytes, relocs) =
            emitter.code.finish(&mut info, options).map_err(|error| errors.push(error)).ok()?;
        let mut blob = Blob { relocs, ..Blob::new(link_name(self.sym), Section::Text, align, bytes) };
        blob.flags.set(BlobFlags::DUPLICATES_OK, self.has(flag::DUPOK));
        blob.needs.extend(self.has(flag::REFLECTMETHOD).then_some(Need::AllMethods));
        blob.func = Some(Box::new(info));
        (errors.len() == earlier_errors).then_some(blob)
    }

    fn info(&self, options: &Options) -> FuncInfo {
        let (name, abi) = name_and_abi(self.sym);
        let mut info = FuncInfo {
            abi: Some(abi),
            args_size: self.arguments,
            start_line: self.line.number,
            wrapper: self.has(flag::WRAPPER | flag::ABIWRAPPER),
            flags: func_flag::ASSEMBLY | if self.has(flag::TOPFRAME) { func_flag::TOP_FRAME } else { 0 },
            ..FuncInfo::default()
        };
        let is_own = name.as_str().strip_prefix(options.prefix).is_some_and(|rest| rest.starts_with('.'));
        if abi == Abi::Stack && is_own {
            info.funcdata[funcdata::ARGUMENT_MAPS] =
                gust_object::keep(options.package.argument_maps(name).unwrap_or_default());
        }
        info
    }

    /// The statement that an argument of statement `from` names.
    fn target(&self, from: usize, argument: Argument) -> Outcome<usize> {
        match argument {
            Argument::Label(label) => {
                self.labels.get(&label).copied().ok_or_else(|| format!("undefined label {label}"))
            }
            Argument::Relative(distance) => from
                .checked_add_signed(distance as isize)
                .filter(|&target| target < self.statements.len())
                .ok_or_else(|| "branch out of range".into()),
            _ => Err("invalid instruction: the target must be a label".into()),
        }
    }

    /// Where a jump to statement `target` ends up, past jumps to jumps.
    fn final_target(&self, first: usize) -> usize {
        /// A longer chain is surely a cycle, and is left as it is written.
        const CHAIN_LIMIT: usize = 100;
        let onward = |&at: &usize| match self.statements.get(at)? {
            Statement { operation: Operation::Jump(Jump::Always), arguments, .. } => {
                self.target(at, *arguments.first()?).ok()
            }
            _ => None,
        };
        let last = std::iter::successors(Some(first), onward).take(CHAIN_LIMIT).enumerate().last();
        last.filter(|&(steps, _)| steps + 1 < CHAIN_LIMIT).map_or(first, |(_, target)| target)
    }
}

impl Assembly<'_> {
    fn body(&mut self, errors: &mut Vec<Diagnostic>) {
        let function = self.function;
        if !self.info.nosplit {
            self.emitter.check_stack();
        }
        self.emitter.enter_frame();
        for (index, statement) in function.statements.iter().enumerate() {
            self.emitter.code.bind(index);
            self.emitter.line = statement.line;
            errors
                .extend(self.statement(index, statement).err().map(|problem| statement.line.error(problem)));
        }
        self.emitter.code.bind(function.statements.len());
        if !self.info.nosplit {
            self.emitter.line = function.line;
            let grow =
                if function.has(flag::NEEDCTXT) { "runtime.morestack" } else { "runtime.morestack_noctxt" };
            self.emitter.grow_stack(Sym::named(Name::new(grow), Abi::Stack));
        }
    }

    fn statement(&mut self, index: usize, statement: &Statement) -> Outcome<()> {
        use Argument::{Integer, Memory};
        let emitter = &mut self.emitter;
        match (&statement.operation, &statement.arguments[..]) {
            (Operation::Machine(instruction), arguments) => {
                let is_destination = arguments.len() > 1 || !reads_only_operand(instruction.name);
                let is_tracked = instruction.pushes != 0 || matches!(instruction.name, "CMPL" | "CMPQ");
                if arguments.last() == Some(&Argument::Register(Register::SP))
                    && is_destination
                    && !is_tracked
                {
                    self.info.flags |= func_flag::WRITES_SP;
                }
                emitter.written(instruction, statement.modifiers, arguments)?;
            }
            _ if statement.modifiers != <_>::default() => return Err("invalid instruction".into()),
            (Operation::Nothing, _) => {}
            (Operation::Fixed(bytes), []) => emitter.bytes(bytes),
            (Operation::Constant(size), [Integer(value)]) => emitter.bytes(&value.to_le_bytes()[..*size]),
            (Operation::Call, &[target]) => self.transfer(index, "CALL", Jump::Long(CALL), target)?,
            (Operation::Jump(Jump::Always), &[target]) => {
                self.transfer(index, "JMP", Jump::Always, target)?
            }
            // The first operand is a hint, which processors no longer heed.
            (&Operation::Jump(kind), &([target] | [Integer(0 | 1), target])) => {
                self.jump(index, kind, target)?
            }
            (Operation::Return, []) => emitter.leave_frame(|emitter| emitter.bytes(&[0xc3]))?,
            (Operation::Return, &[Memory(Address { anchor: Anchor::Symbol(sym), .. })]) => {
                emitter.leave_frame(|emitter| emitter.transfer(JUMP, sym))?;
            }
            (
                Operation::AdjustStack,
                &([Integer(size @ -0x3fff_ffff..=0x3fff_ffff)]
                | [Integer(size @ -0x3fff_ffff..=0x3fff_ffff), Argument::Register(Register::SP)]),
            ) => emitter.adjust_stack(size as i32),
            (Operation::Align, &[Integer(align)]) => {
                if !(8..=2048).contains(&align) || align.count_ones() != 1 {
                    return Err(format!(
                        "alignment must be a power of two in the range [8, 2048], got {align}"
                    ));
                }
                self.align = self.align.max(align as u32);
                emitter.step(Content::Align(align as u32));
            }
            (Operation::PcData, &[Integer(table @ 0..5), Integer(value)]) => {
                emitter.step(Content::PcData { table: table as usize, value: value as i32 });
            }
            (
                Operation::FuncData,
                &[Integer(table @ 0..8), Memory(Address { anchor: Anchor::Symbol(sym), .. })],
            ) => {
                self.info.funcdata[table as usize] = gust_object::keep(self.funcdata(sym)?);
            }
            _ => return Err("invalid instruction".into()),
        }
        Ok(())
    }

    fn jump(&mut self, index: usize, kind: Jump, target: Argument) -> Outcome<()> {
        self.emitter.jump(kind, self.function.final_target(self.function.target(index, target)?));
        Ok(())
    }

    /// A call or a jump, to a symbol, through a register or memory, or to a label.
    fn transfer(&mut self, index: usize, name: &'static str, kind: Jump, target: Argument) -> Outcome<()> {
        let is_call = kind != Jump::Always;
        match target {
            // As in Go, an offset from the symbol has no effect.
            Argument::Memory(Address { anchor: Anchor::Symbol(sym), .. }) => {
                self.emitter.transfer(if is_call { CALL } else { JUMP }, sym);
                Ok(())
            }
            Argument::Register(_) | Argument::Memory(_) | Argument::Through(_) => {
                self.info.calls_indirectly |= is_call;
                self.emitter.written(&crate::statement::Instruction::known(name), <_>::default(), &[target])
            }
            _ => self.jump(index, kind, target),
        }
    }

    fn funcdata(&self, sym: Sym) -> Outcome<Vec<u8>> {
        /// Two maps of no bits.
        const NO_POINTERS: [u8; 8] = [2, 0, 0, 0, 0, 0, 0, 0];
        match link_name(sym) {
            name if name == name!("no_pointers_stackmap") => Ok(NO_POINTERS.to_vec()),
            name if name == name!("go_args_stackmap") => {
                Ok(self.options.package.argument_maps(link_name(self.function.sym)).unwrap_or_default())
            }
            name => {
                let bytes = self.data.plain_bytes(sym).map(<[u8]>::to_vec);
                bytes.ok_or_else(|| {
                    format!("FUNCDATA {name} must be DATA of this file that holds no addresses")
                })
            }
        }
    }
}

/// Whether an instruction with a single operand leaves it unchanged.
fn reads_only_operand(name: &str) -> bool {
    ["MUL", "IMUL", "DIV", "IDIV"].iter().any(|stem| name.starts_with(stem))
}
