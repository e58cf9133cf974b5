//! Choosing among many constants: binary search and jump tables.

use gust_abi::descriptor::{ITAB_HASH_OFFSET, TYPE_HASH_OFFSET};
use gust_base::HashMap;
use gust_ssa::{Block, Op, Ty, Value};
use gust_symbols::type_hash;
use gust_types::TypeId;

use super::{EVEN, Emitter, Holds, Typed, UNLIKELY};

/// Up to this many cases are tested one after another.
const MAX_LINEAR: usize = 3;
const MIN_TABLE_CASES: usize = 8;
/// A jump table has at most this many entries for each case.
const MAX_TABLE_SPREAD: i128 = 8;
/// A switch among fewer types compares with each.
const MIN_HASHED_TYPES: usize = 7;

/// The numbers from `low` to `high` lead to `target`.
#[derive(Clone, Copy)]
struct Span {
    low: i128,
    high: i128,
    target: Block,
}

impl Emitter<'_> {
    /// Goes to the block of the first case that equals the integer `operand`, or to `otherwise`.
    pub fn dispatch_integers(&mut self, operand: Typed, mut cases: Vec<(i128, Block)>, otherwise: Block) {
        cases.sort_by_key(|case| case.0);
        cases.dedup_by_key(|case| case.0);
        let mut spans = Vec::<Span>::with_capacity(cases.len());
        for (number, target) in cases {
            match spans.last_mut() {
                Some(last) if last.target == target && last.high + 1 == number => last.high = number,
                _ => spans.push(Span { low: number, high: number, target }),
            }
        }
        self.search(operand.value, operand.ty.is_signed(), &spans, otherwise);
    }

    fn search(&mut self, value: Value, signed: bool, spans: &[Span], otherwise: Block) {
        if spans.len() <= MAX_LINEAR {
            return self
                .test_each(spans, otherwise, |code, span, _| (code.is_within(value, span), span.target));
        }
        let (low, high) = (spans[0].low, spans[spans.len() - 1].high);
        if spans.len() >= MIN_TABLE_CASES && high - low < MAX_TABLE_SPREAD * spans.len() as i128 {
            let wide = self.resize(value, Ty::I64, signed);
            let index = if low == 0 { wide } else { self.binary_with(Op::Sub, wide, low as i64) };
            let in_range = self.compare_with(Op::LessEqU, index, (high - low) as i64);
            self.jump_unless(in_range, EVEN, otherwise);
            let mut targets = vec![otherwise; (high - low) as usize + 1];
            for span in spans {
                targets[(span.low - low) as usize..=(span.high - low) as usize].fill(span.target);
            }
            return self.jump_table(index, &targets);
        }
        let (lower, upper) = spans.split_at(spans.len() / 2);
        let is_lower =
            self.compare_with(if signed { Op::Less } else { Op::LessU }, value, upper[0].low as i64);
        self.either(is_lower, [lower, upper], |code, half| code.search(value, signed, half, otherwise));
    }

    fn is_within(&mut self, value: Value, span: &Span) -> Value {
        if span.low == span.high {
            return self.compare_with(Op::Eq, value, span.low as i64);
        }
        let distance = self.binary_with(Op::Sub, value, span.low as i64);
        self.compare_with(Op::LessEqU, distance, (span.high - span.low) as i64)
    }

    /// Tests cases in order. `test` gives a condition and where it leads, and may leave early for the
    /// block of the next test.
    fn test_each<T>(
        &mut self,
        cases: &[T],
        otherwise: Block,
        mut test: impl FnMut(&mut Self, &T, Block) -> (Value, Block),
    ) {
        let Some((last, others)) = cases.split_last() else { return self.jump(otherwise) };
        for case in others {
            let next = self.new_block();
            let (condition, target) = test(self, case, next);
            self.branch(condition, EVEN, target, next);
            self.start(next);
        }
        let (condition, target) = test(self, last, otherwise);
        self.branch(condition, EVEN, target, otherwise);
    }

    /// Emits the first half for when `condition` holds, and the second for when it does not.
    fn either<T>(&mut self, condition: Value, halves: [T; 2], mut emit: impl FnMut(&mut Self, T)) {
        let blocks = [self.new_block(), self.new_block()];
        self.branch(condition, EVEN, blocks[0], blocks[1]);
        for (block, half) in blocks.into_iter().zip(halves) {
            self.start(block);
            emit(self, half);
        }
    }

    fn jump_table(&mut self, index: Value, targets: &[Block]) {
        let (from, mut successors) = (self.block, HashMap::default());
        let entries = targets.iter().map(|&target| {
            let next = successors.len() as u32;
            *successors.entry(target).or_insert_with(|| {
                self.func.add_edge(from, target);
                next
            })
        });
        let (entries, table) = (entries.collect(), self.func.jump_tables.len());
        self.func.jump_tables.push(entries);
        self.op_int(Op::Switch, Ty::VOID, table as i64, &[index]);
        self.live = false;
    }

    /// Goes to the block of the first case that equals `string`, or to `otherwise`.
    pub fn dispatch_strings(&mut self, string: Value, mut cases: Vec<(&[u8], Block)>, otherwise: Block) {
        cases.sort_by_key(|case| (case.0.len(), case.0));
        cases.dedup_by_key(|case| case.0);
        let [data, length] = self.parts(string);
        let groups: Vec<_> = cases
            .chunk_by_mut(|a, b| a.0.len() == b.0.len())
            .map(|group| (group, self.new_block()))
            .collect();
        let lengths = groups.iter().map(|(group, block)| (group[0].0.len() as i128, *block)).collect();
        self.dispatch_integers(Typed { value: length, ty: TypeId::INT }, lengths, otherwise);
        for (group, block) in groups {
            self.start(block);
            self.search_texts(data, group, otherwise);
        }
    }

    /// Chooses among distinct, sorted texts of the right length, by the first byte at which they differ.
    fn search_texts(&mut self, data: Value, cases: &[(&[u8], Block)], otherwise: Block) {
        if cases.len() <= MAX_LINEAR {
            return self.test_each(cases, otherwise, |code, case, next| {
                (code.equal_text(data, case.0, next), case.1)
            });
        }
        let (first, last) = (cases[0].0, cases[cases.len() - 1].0);
        let at = first.iter().zip(last).take_while(|(a, b)| a == b).count();
        let pivot = cases[cases.len() / 2].0[at].max(first[at] + 1);
        let halves = cases.split_at(cases.partition_point(|case| case.0[at] < pivot));
        let byte = self.load_at(Ty::I8, data, at as u64);
        let is_lower = self.compare_with(Op::LessU, byte, pivot.into());
        self.either(is_lower, halves.into(), |code, half| code.search_texts(data, half, otherwise));
    }

    /// Goes to the block of the first of the concrete types that an `interface` with first word `word`
    /// holds, or to `otherwise`.
    pub fn dispatch_types(
        &mut self,
        word: Value,
        interface: TypeId,
        cases: &[(TypeId, Block)],
        otherwise: Block,
    ) {
        if cases.len() < MIN_HASHED_TYPES || self.known_type(word).is_some() {
            return self.test_types(word, interface, cases, otherwise);
        }
        let is_nil = self.compare_with(Op::Eq, word, 0);
        self.jump_if(is_nil, UNLIKELY, otherwise);
        let offset = if interface.is_empty_interface() { TYPE_HASH_OFFSET } else { ITAB_HASH_OFFSET };
        let hash = self.load_at(Ty::I32, word, offset);
        let size = (2 * cases.len()).next_power_of_two();
        let index = self.binary_with(Op::And, hash, size as i64 - 1);
        let index = self.resize(index, Ty::I64, false);
        let mut buckets = vec![Vec::new(); size];
        cases.iter().for_each(|&case| buckets[type_hash(case.0) as usize % size].push(case));
        let block_of = |bucket: &Vec<_>| if bucket.is_empty() { otherwise } else { self.new_block() };
        let targets: Vec<_> = buckets.iter().map(block_of).collect();
        self.jump_table(index, &targets);
        for (bucket, block) in buckets.iter().zip(targets).filter(|(bucket, _)| !bucket.is_empty()) {
            self.start(block);
            self.test_types(word, interface, bucket, otherwise);
        }
    }

    fn test_types(&mut self, word: Value, interface: TypeId, cases: &[(TypeId, Block)], otherwise: Block) {
        for (index, &(ty, target)) in cases.iter().enumerate() {
            match self.holds(word, interface, ty) {
                Holds::Always => return self.jump(target),
                Holds::Never => {}
                Holds::When(holds) if index + 1 == cases.len() => {
                    return self.branch(holds, EVEN, target, otherwise);
                }
                Holds::When(holds) => self.jump_if(holds, EVEN, target),
            }
        }
        self.jump(otherwise);
    }
}
