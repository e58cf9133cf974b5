//! Compiles seeded random functions, runs the machine code, and compares it with an interpreter.
//!
//! Every call trashes the registers and moves the heap, mending only the pointers that the stack maps
//! name. So this checks the rules, the encoder, the allocator and the maps together.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

#[allow(dead_code)]
#[path = "../../../opt/src/testing/evaluate.rs"]
mod evaluate;
mod generate;
mod interpret;
mod native;

use gust_amd64::{Options, compile};

/// The heap starts with this many bytes of pointers into it. The rest holds numbers.
const POINTER_BYTES: usize = 32;
const HEAP_SIZE: usize = 8192;
/// The read-only global that functions load from.
const GLOBAL: [u8; 64] = *b"Sixty-four bytes \xff\xfe\x80\x81 that stand for a table in read-only data.!";

/// What the outside world sees of a run.
#[derive(Debug, Default, PartialEq)]
struct Outcome {
    /// The line and the arguments of each call, and then of the return or of the failed check.
    events: Vec<(u32, Vec<i64>)>,
    /// With pointers as offsets.
    heap: Vec<u8>,
}

fn initial_heap() -> Vec<u8> {
    let pointers = (0..POINTER_BYTES as u64 / 8).flat_map(|index| (64 + 8 * index).to_le_bytes());
    pointers.chain((POINTER_BYTES..HEAP_SIZE).map(|index| (index * 157 % 251) as u8)).collect()
}

/// Result `index` of the call that makes event number `event`. As a pointer, it is an offset in the heap.
fn call_result(event: usize, index: usize) -> i64 {
    (64 + 8 * ((event * 3 + index) % 8)) as i64
}

#[test]
fn random_functions_behave_as_interpreted() {
    let count = std::env::var("GUST_RANDOM_FUNCTIONS").map_or(1500, |count| count.parse().unwrap());
    let has_v3 = is_x86_feature_detected!("bmi2") && is_x86_feature_detected!("fma");
    let mut returned = 0;
    for seed in 0..count {
        let random = &mut fastrand::Rng::with_seed(seed);
        let level = if has_v3 && random.bool() { 3 } else { 1 };
        let func = generate::function(random, level);
        gust_ssa::verify(&func, gust_ssa::Level::Low).unwrap_or_else(|error| panic!("{error}\n{func}"));
        let blob = compile(&func, &Options { level, stack_hook: None }).unwrap();
        for collecting in [false, true] {
            let inputs = [(); 3].map(|()| generate::integer(random));
            let expected = interpret::run(&func, inputs);
            let actual = native::run(&func, &blob, inputs, collecting);
            assert_eq!(actual.events, expected.events, "seed {seed}\n{func}");
            assert!(actual.heap == expected.heap, "seed {seed}: the heaps differ\n{func}");
            returned += u64::from(expected.events.last().unwrap().1.len() > 2);
        }
    }
    assert!(returned > count, "most runs get past their checks");
}
