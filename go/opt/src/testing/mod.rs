//! An interpreter of low functions, and a test that optimizing random ones keeps their behaviour.

pub mod evaluate;
mod generate;
mod interpret;

use gust_ssa::{Level, verify};

use crate::{Options, optimize_low};

/// A seeded integer, often near a power of two or small.
pub fn edgy(random: &mut fastrand::Rng) -> i64 {
    match random.u8(..8) {
        0 | 1 => random.i64(-1..=2),
        2 => random.i64(-8..=66),
        3 => (1i64 << random.u32(..64)).wrapping_add(random.i64(-2..=1)),
        4 => (-1i64 << random.choice([7, 15, 31, 63]).unwrap()).wrapping_add(random.i64(-2..=2)),
        5 => random.i64(..) >> random.u32(..64),
        6 => random.choice([0.0, -0.0, 1.0, 2.0, 0.25, -3.5, 3e9, f64::INFINITY]).unwrap().to_bits() as i64,
        _ => random.i64(..),
    }
}

#[test]
fn optimizing_keeps_the_behaviour_of_random_functions() {
    let count = std::env::var("GUST_RANDOM_FUNCTIONS").map_or(1500, |count| count.parse().unwrap());
    let mut compared = 0;
    for seed in 0..count {
        let random = &mut fastrand::Rng::with_seed(seed);
        let before = generate::function(random);
        verify(&before, Level::Low).unwrap();
        let mut after = before.clone();
        optimize_low(&mut after, &Options { verify: true });
        for _ in 0..6 {
            let inputs = [(); 3].map(|()| if random.u8(..4) > 0 { random.i64(0..12) } else { edgy(random) });
            if let Some(expected) = interpret::run(&before, inputs, 5_000) {
                let actual = interpret::run(&after, inputs, 50_000);
                assert!(actual == Some(expected), "seed {seed}, inputs {inputs:?}\n{before}\n{after}");
                compared += 1;
            }
        }
    }
    assert!(compared > count * 3);
}
