//! Builds the runtime's tables from what the target notes as it writes code.

use gust_base::HashMap;
use gust_object::{BarrierRule, FuncInfo, InlinedCall, PcTable, keep, push_varint};
use gust_ssa::{Func, FuncFlags, Line, SiteId, SlotFlags, SlotId};

use crate::arguments::ArgumentInfo;
use crate::{Code, Planner, refill, stack_maps};

/// The runtime's `FUNCDATA_*` numbers.
pub(crate) mod funcdata {
    pub use gust_abi::module::funcdata::{ARGUMENT_INFO, ARGUMENT_MAPS};
    pub const LOCAL_MAPS: usize = 1;
    pub const OPEN_DEFERS: usize = 4;
    pub const ARGUMENT_LIVENESS: usize = 6;
}

const SAFE: i32 = -1;
const UNSAFE: i32 = -2;
const UNUSED: i32 = -1;
const NOT_PREEMPTIBLE: FuncFlags = FuncFlags::NOSPLIT.union(FuncFlags::RUNTIME);

/// Something that holds from an offset in the code on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    Line(Line),
    /// How far the stack pointer is below the return address.
    StackDepth(u32),
    /// The index of the stack maps, or -1 for those of the entry.
    StackMap(i32),
    /// Whether a signal may stop the goroutine here, if the function allows that at all.
    Preemptible(bool),
    /// What a failed bounds check compared, in the runtime's encoding.
    Bounds(i32),
    /// The call at which a recovered panic resumes starts here.
    Recovery,
}

/// The facts about a function's code, in the order of their offsets.
#[derive(Default)]
pub struct Marks {
    pub facts: Vec<(u32, Fact)>,
    /// For each inlined call, its index in the tree, or `UNUSED` if none of its code is left.
    inline_indices: Vec<i32>,
    /// For each line with such a call, the fact that starts an instruction of that line.
    call_facts: HashMap<Line, Option<usize>>,
    /// For each site, its index among the files, or `UNUSED`.
    file_indices: Vec<i32>,
}

impl Marks {
    /// Notes a fact. Each line must get at least one byte.
    #[inline]
    pub fn add(&mut self, offset: usize, fact: Fact) {
        self.facts.push((offset as u32, fact));
    }

    /// The runtime finds where a call was inlined through an instruction with the call's line. Gives
    /// one byte to each line that has none, from offset `end` on, and returns how many that takes.
    pub fn anchor_inlined_calls(&mut self, func: &Func, end: usize) -> usize {
        refill(&mut self.inline_indices, func.inlined.len(), UNUSED);
        if func.inlined.is_empty() {
            return 0;
        }
        self.call_facts.clear();
        for (_, fact) in &self.facts {
            let Fact::Line(line) = fact else { continue };
            let mut inlined = func[line.site].inlined;
            while let Some(id) = inlined.filter(|id| self.inline_indices[id.index()] == UNUSED) {
                self.inline_indices[id.index()] = 0;
                let call = func.inlined[id.index()].call;
                self.call_facts.insert(call, None);
                inlined = func[call.site].inlined;
            }
        }
        for (index, (_, fact)) in self.facts.iter().enumerate() {
            if let Fact::Line(line) = fact
                && let Some(known) = self.call_facts.get_mut(line)
            {
                known.get_or_insert(index);
            }
        }
        let mut added = 0;
        let used = self.inline_indices.iter_mut().zip(&func.inlined).filter(|(index, _)| **index != UNUSED);
        for (count, (index, inlined)) in used.enumerate() {
            *index = count as i32;
            self.call_facts.entry(inlined.call).or_default().get_or_insert_with(|| {
                self.facts.push(((end + added) as u32, Fact::Line(inlined.call)));
                added += 1;
                self.facts.len() - 1
            });
        }
        // The runtime looks up the address after an anchor, which must still be in this function.
        added + 1
    }

    fn inline_tree(&self, func: &Func) -> Vec<InlinedCall> {
        let used = func.inlined.iter().zip(&self.inline_indices).filter(|(_, index)| **index != UNUSED);
        used.map(|(inlined, _)| InlinedCall {
            name: inlined.name,
            wrapper: inlined.flags.contains(FuncFlags::WRAPPER),
            start_line: inlined.start_line,
            parent_pc: self.facts[self.call_facts[&inlined.call].expect("the call was anchored")].0,
        })
        .collect()
    }

    fn encode(&mut self, func: &Func, size: u32, info: &mut FuncInfo) {
        refill(&mut self.file_indices, func.sites.len(), UNUSED);
        let [mut depths, mut files, mut lines] = [0; 3].map(PcTable::new);
        let [mut maps, mut inlines, mut bounds] = [-1; 3].map(PcTable::new);
        let never = func.flags.intersects(NOT_PREEMPTIBLE);
        let mut preemption = PcTable::new(if never { UNSAFE } else { SAFE });
        let (mut site, mut site_allows, mut code_allows) = (None, true, true);
        for &(offset, fact) in &self.facts {
            match fact {
                Fact::Line(line) => {
                    lines.set(offset, line.number as i32);
                    if site.replace(line.site) == Some(line.site) {
                        continue;
                    }
                    let file = &mut self.file_indices[line.site.index()];
                    if *file == UNUSED {
                        *file = file_index(func, line.site, info);
                    }
                    files.set(offset, *file);
                    let inlined = func[line.site].inlined;
                    inlines.set(offset, inlined.map_or(-1, |id| self.inline_indices[id.index()]));
                    site_allows =
                        inlined.is_none_or(|id| !func.inlined[id.index()].flags.intersects(NOT_PREEMPTIBLE));
                }
                Fact::Preemptible(allows) => code_allows = allows,
                Fact::StackDepth(depth) => depths.set(offset, depth as i32),
                Fact::StackMap(index) => maps.set(offset, index),
                Fact::Bounds(code) => bounds.set(offset, code),
                Fact::Recovery => info.deferreturn = offset,
            }
            if !never && matches!(fact, Fact::Line(_) | Fact::Preemptible(_)) {
                preemption.set(offset, if site_allows && code_allows { SAFE } else { UNSAFE });
            }
        }
        [info.pc_sp, info.pc_file, info.pc_line] = [depths, files, lines].map(|table| table.finish(size));
        let argument_liveness =
            PcTable::new(if info.funcdata[funcdata::ARGUMENT_LIVENESS].is_empty() { -1 } else { 1 });
        info.pcdata =
            [preemption, maps, inlines, argument_liveness, bounds].map(|table| table.finish_optional(size));
    }
}

fn file_index(func: &Func, site: SiteId, info: &mut FuncInfo) -> i32 {
    let file = func[site].file;
    info.files.iter().position(|&known| known == file).unwrap_or_else(|| {
        info.files.push(file);
        info.files.len() - 1
    }) as i32
}

impl Planner {
    /// The tables of a function of `size` bytes. The target adds `nosplit` and `calls_indirectly`.
    pub fn describe(&self, func: &Func, code: &Code, marks: &mut Marks, size: u32) -> FuncInfo {
        let mut info = FuncInfo {
            barrier_rule: barrier_rule(func.flags),
            abi: Some(func.abi),
            args_size: func.arguments.size as i32,
            start_line: func.start_line,
            wrapper: func.flags.contains(FuncFlags::WRAPPER),
            stack_objects: stack_maps::stack_objects(func, &self.frame, &self.slots),
            inline_tree: marks.inline_tree(func),
            wraps: func.wraps,
            variables: self.variables(func),
            ..FuncInfo::default()
        };
        self.stack_maps.encode(func, &self.frame, &mut info);
        self.describe_defers(func, &mut info);
        self.describe_arguments(func, code, &mut info);
        marks.encode(func, size, &mut info);
        info
    }

    /// Debuggers count from above the return address and the saved frame pointer.
    fn variables(&self, func: &Func) -> Vec<gust_object::Variable> {
        let place = |described: &gust_ssa::DescribedVariable| {
            let offset = Some(self.frame.slot_offset(described.slot?)).filter(|&offset| offset < 0)?;
            Some(gust_object::Variable {
                offset: offset - 2 * crate::frame::WORD as i32,
                ..described.variable
            })
        };
        func.variables.iter().filter_map(place).collect()
    }

    fn describe_defers(&self, func: &Func, info: &mut FuncInfo) {
        let find = |flag| func.slots.iter().position(|slot| slot.flags.contains(flag)).map(SlotId::new);
        if let (Some(bits), Some(closures)) = (find(SlotFlags::DEFER_BITS), find(SlotFlags::DEFER_SLOTS)) {
            let mut depths = Vec::new();
            for slot in [bits, closures] {
                push_varint(&mut depths, self.frame.slot_offset(slot).unsigned_abs().into());
            }
            info.funcdata[funcdata::OPEN_DEFERS] = keep(depths);
        }
    }

    fn describe_arguments(&self, func: &Func, code: &Code, info: &mut FuncInfo) {
        if func.params.is_empty() {
            return;
        }
        let arguments = ArgumentInfo::new(func);
        if let Some(Ok(first_spill)) =
            func.arguments.registers.first().map(|first| u8::try_from(first.spill_offset))
        {
            let is_stored = |offset| {
                let mut here = code.parameters.iter().filter(|parameter| parameter.offset == offset);
                here.any(|parameter| {
                    parameter.slot.is_some() || self.allocator.spills.is_stored_at_definition(parameter.value)
                })
            };
            info.funcdata[funcdata::ARGUMENT_LIVENESS] = keep(arguments.liveness(first_spill, is_stored));
        }
        info.funcdata[funcdata::ARGUMENT_INFO] = keep(arguments.bytes);
    }
}

fn barrier_rule(flags: FuncFlags) -> BarrierRule {
    let rules = [
        (FuncFlags::NO_WRITE_BARRIER_REC, BarrierRule::ForbiddenInCallees),
        (FuncFlags::NO_WRITE_BARRIER, BarrierRule::Forbidden),
        (FuncFlags::YES_WRITE_BARRIER_REC, BarrierRule::Allowed),
    ];
    rules.into_iter().find(|&(flag, _)| flags.contains(flag)).map_or(BarrierRule::Inherited, |(_, rule)| rule)
}
