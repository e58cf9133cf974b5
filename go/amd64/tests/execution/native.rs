//! Runs a compiled function in this process, standing in for the runtime.

use std::arch::naked_asm;

use gust_object::{Blob, FuncInfo, PcTable, RelocKind, SymKind};
use gust_ssa::{Func, Op, Ty};

use crate::interpret::canonical;
use crate::{GLOBAL, HEAP_SIZE, Outcome, POINTER_BYTES, call_result, initial_heap};

const INTEGER_ARGUMENTS: [usize; 9] = [0, 3, 1, 7, 6, 8, 9, 10, 11];
const RSP: usize = 4;
const RBP: usize = 5;
const R11: usize = 11;
const G: usize = 14;
const JUNK: u64 = 0xdead_0000_dead_beef;

/// The registers of the compiled code while it is stopped, and the host's stack pointer while it runs.
/// The compiled code takes it for its goroutine, whose stack guard is the third word.
#[repr(C)]
#[derive(Default)]
struct Context {
    host_stack: u64,
    unused: u64,
    stack_guard: u64,
    general: [u64; 16],
    vector: [u64; 16],
}

/// Runs the compiled code from the address on top of its stack until it calls or returns to [`stop`].
#[unsafe(naked)]
unsafe extern "sysv64" fn resume(context: *mut Context) {
    naked_asm!(
        ".irp r, rbx, rbp, r12, r13, r14, r15; push \\r; .endr",
        "mov r14, rdi; mov [r14], rsp; .set .Lat, 24",
        ".irp r, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15",
        "mov \\r, [r14 + .Lat]; .set .Lat, .Lat + 8; .endr",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15; movq xmm\\n, [r14 + 152 + 8 * \\n]; .endr",
        "ret",
    )
}

#[unsafe(naked)]
unsafe extern "sysv64" fn stop() {
    naked_asm!(
        ".set .Lto, 24",
        ".irp r, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15",
        "mov [r14 + .Lto], \\r; .set .Lto, .Lto + 8; .endr",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15; movq [r14 + 152 + 8 * \\n], xmm\\n; .endr",
        "mov rsp, [r14]",
        ".irp r, r15, r14, r13, r12, rbp, rbx; pop \\r; .endr",
        "ret",
    )
}

/// Maps the code, with its data after it, and with every call leading to [`stop`].
fn load(blob: &Blob, collecting: bool) -> memmap2::Mmap {
    let mut image = blob.bytes.to_vec();
    for reloc in &blob.relocs {
        let distance = (image.len() as i64 + reloc.addend - i64::from(reloc.offset) - 4) as i32;
        image[reloc.offset as usize..][..4].copy_from_slice(&distance.to_le_bytes());
        match reloc.target.kind() {
            _ if reloc.kind == RelocKind::Call => image
                .extend([0xff, 0x25, 0, 0, 0, 0].into_iter().chain((stop as *const () as u64).to_le_bytes())),
            SymKind::Bytes(contents) => image.extend(contents.as_bytes()),
            SymKind::Named(name, _) if name.as_str() == "global" => image.extend(GLOBAL),
            _ => image.extend(u32::from(collecting).to_le_bytes()),
        }
    }
    let mut mapping = memmap2::MmapMut::map_anon(image.len()).unwrap();
    mapping.copy_from_slice(&image);
    mapping.make_exec().unwrap()
}

fn lookup(table: &[u8], offset: u32) -> i32 {
    PcTable::runs(table).find(|&(_, end)| offset < end).map_or(-1, |(value, _)| value)
}

struct Host<'a> {
    func: &'a Func,
    info: &'a FuncInfo,
    context: Box<Context>,
    stack: Vec<u64>,
    /// The heap that is in use, and the one that it moves to next.
    heaps: [Vec<u64>; 2],
    buffer: Vec<u64>,
    outcome: Outcome,
}

/// While `collecting`, write barriers are on and the first stack check fails.
pub fn run(func: &Func, blob: &Blob, inputs: [i64; 3], collecting: bool) -> Outcome {
    let code = load(blob, collecting);
    let words = initial_heap().as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
    let (info, heaps) = (blob.func.as_ref().unwrap(), [words, vec![JUNK; HEAP_SIZE / 8]]);
    let mut host = Host {
        func,
        info,
        context: Box::default(),
        stack: vec![JUNK; 2048],
        heaps,
        buffer: vec![0; 8],
        outcome: Outcome::default(),
    };
    let heap = host.heaps[0].as_mut_ptr() as u64;
    host.heaps[0][..POINTER_BYTES / 8].iter_mut().for_each(|pointer| *pointer += heap);
    let top = host.stack.len() - 8;
    host.stack[top..][..2].copy_from_slice(&[code.as_ptr() as u64, stop as *const () as u64]);
    host.trash_registers();
    host.context.stack_guard = if collecting { u64::MAX } else { 0 };
    (host.context.general[RSP], host.context.general[G]) =
        (host.stack.as_mut_ptr() as u64 + 8 * top as u64, &raw mut *host.context as u64);
    for (&reg, value) in
        INTEGER_ARGUMENTS.iter().zip(inputs.map(|input| input as u64).into_iter().chain([heap]))
    {
        host.context.general[reg] = value;
    }
    loop {
        // SAFETY: the context holds a stack with a return address on top. The code keeps R14, and, if the
        // compiler is right, touches only that stack, the heaps and the buffer, all of which are alive.
        unsafe { resume(&raw mut *host.context) };
        let sp = (host.context.general[RSP] - host.stack.as_ptr() as u64) as usize / 8;
        assert_eq!(host.context.vector[15], 0);
        if sp == top + 2 {
            assert_eq!(host.context.general[RBP], 0);
            let end = func.insts.iter().rfind(|inst| inst.op == Op::Return).unwrap();
            host.record(end.line.number, Op::Return);
            break;
        }
        let pc = (host.stack[sp] - code.as_ptr() as u64) as u32;
        assert_eq!(lookup(info.pc_sp, pc) as usize, (top - sp) * 8);
        let target = blob.relocs.iter().find(|reloc| reloc.offset + 4 == pc).unwrap().target;
        let SymKind::Named(name, _) = target.kind() else { panic!("a call of data") };
        if !host.serve(name.as_str(), pc - 1, sp + 1, top + 1) {
            break;
        }
    }
    let heap = host.heaps[0].as_ptr() as u64;
    host.heaps[0][..POINTER_BYTES / 8].iter_mut().for_each(|pointer| *pointer -= heap);
    host.outcome.heap = host.heaps[0].iter().flat_map(|word| word.to_le_bytes()).collect();
    host.outcome
}

impl Host<'_> {
    /// Does what the routine `name` does, for a frame from word `bottom` of the stack up to its return
    /// address at `top`. Says whether the function goes on.
    fn serve(&mut self, name: &str, pc: u32, bottom: usize, top: usize) -> bool {
        let line = lookup(self.info.pc_line, pc) as u32;
        if bottom < top {
            assert_eq!(self.context.general[RBP], &raw const self.stack[top - 1] as u64);
        }
        match name {
            "observe" => {
                let results = [0, 1, 2].map(|index| call_result(self.outcome.events.len(), index) as u64);
                self.record(line, Op::Call);
                self.move_heap(pc, top);
                self.trash_registers();
                let general = &mut self.context.general;
                [general[0], general[3], general[1]] =
                    [results[0] + self.heaps[0].as_mut_ptr() as u64, results[1], results[2]];
                self.context.vector[0] = results[0];
            }
            "runtime.morestack_noctxt" => {
                self.context.stack_guard = 0;
                self.move_heap(pc, top);
                self.trash_registers();
            }
            "runtime.panicBounds" => {
                let code = lookup(self.info.pcdata[4], pc) as usize / 9;
                let x =
                    if code & 1 != 0 { self.context.general[code >> 3 & 15] } else { code as u64 >> 2 & 31 };
                let y = if code & 2 != 0 { self.context.general[code >> 7] } else { code as u64 >> 7 };
                self.outcome.events.push((line, vec![x as i64, y as i64]));
                return false;
            }
            _ => {
                assert!(name.starts_with("runtime.gcWriteBarrier") && lookup(self.info.pcdata[0], pc) == -2);
                self.context.general[R11] = self.buffer.as_mut_ptr() as u64;
                self.context.vector[..15].fill(JUNK);
            }
        }
        true
    }

    fn trash_registers(&mut self) {
        (0..16).filter(|reg| ![RSP, RBP, G].contains(reg)).for_each(|reg| self.context.general[reg] = JUNK);
        self.context.vector[..15].fill(JUNK);
    }

    /// Notes the arguments of the `op` on this line.
    fn record(&mut self, line: u32, op: Op) {
        let value =
            self.func.insts.iter().position(|inst| inst.op == op && inst.line.number == line).unwrap();
        let (mut integers, mut floats) =
            (INTEGER_ARGUMENTS.iter().map(|&reg| self.context.general[reg]), self.context.vector.into_iter());
        let mut next = |ty: Ty| {
            canonical(ty, if ty.is_float() { floats.next() } else { integers.next() }.unwrap() as i64)
        };
        let args =
            self.func.args(gust_ssa::Value::new(value)).iter().map(|&arg| next(self.func[arg].ty)).collect();
        self.outcome.events.push((line, args));
    }

    /// Moves the heap, as a collector might, trusting the stack maps at `pc`.
    fn move_heap(&mut self, pc: u32, top: usize) {
        self.heaps.swap(0, 1);
        let [new, old] = &mut self.heaps;
        new.swap_with_slice(old);
        let (from, to) = (old.as_ptr() as u64, new.as_mut_ptr() as u64);
        let mend = |pointer: &mut u64| {
            assert!((from..from + HEAP_SIZE as u64).contains(pointer), "the map at {pc} names {pointer:#x}");
            *pointer = *pointer - from + to;
        };
        new[..POINTER_BYTES / 8].iter_mut().for_each(mend);
        let index = lookup(self.info.pcdata[1], pc).max(0) as usize;
        for (is_local, maps) in [false, true].into_iter().zip(&self.info.funcdata) {
            let bits = u32::from_le_bytes(maps[4..8].try_into().unwrap()) as usize;
            let (map, first) =
                (&maps[8 + index * bits.div_ceil(8)..], if is_local { top - 1 - bits } else { top + 1 });
            (0..bits)
                .filter(|bit| map[bit / 8] >> (bit % 8) & 1 != 0)
                .for_each(|bit| mend(&mut self.stack[first + bit]));
        }
    }
}
