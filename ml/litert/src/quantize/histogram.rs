//! The distribution of a tensor's elements, and the range on which 8 bits serve it best.

use std::iter::repeat_n;

/// The bits of an `f32` that do not choose its bin. A bin is at most 1/32 as wide as its numbers are large.
const IGNORED_BITS: u32 = 18;
const BINS: usize = 1 << (31 - IGNORED_BITS);

/// The least magnitude in a bin.
fn edge(bin: usize) -> f32 {
    f32::from_bits((bin as u32) << IGNORED_BITS)
}

/// The magnitudes of the elements of one sign.
#[derive(Clone)]
struct Side {
    counts: Vec<u32>,
    greatest: f32,
}

impl Side {
    /// The bin of the greatest magnitude.
    fn top(&self) -> usize {
        (self.greatest.to_bits() >> IGNORED_BITS) as usize
    }

    /// The magnitude that stands for a bin's elements.
    fn middle(&self, bin: usize) -> f64 {
        f64::from(edge(bin).min(self.greatest)).midpoint(edge(bin + 1).min(self.greatest).into())
    }

    /// How fast the magnitudes thin out: half the mean by which the few greatest exceed the next one.
    /// All of it would suit an exponential tail, but those of activations are lighter.
    fn tail_scale(&self) -> f64 {
        const FEW: usize = 8;
        let descending =
            (1..=self.top()).rev().flat_map(|bin| repeat_n(self.middle(bin), self.counts[bin] as usize));
        let greatest: Vec<_> = descending.take(FEW + 1).collect();
        greatest.last().map_or(0.0, |next| greatest.iter().map(|x| x - next).sum::<f64>() / FEW as f64 / 2.0)
    }

    /// Each limit worth trying, with the squared error of clipping there.
    ///
    /// As many samples again are likely to hold one element beyond the greatest, by an exponentially
    /// distributed amount. With few samples, that error is the largest, and the best limit lies further out.
    fn limits(&self) -> Vec<(f64, f64)> {
        /// The limits go down by this many bins, which is to a quarter.
        const TRIED: usize = 64;
        let (greatest, scale) = (f64::from(self.greatest), self.tail_scale());
        let within = (self.top().saturating_sub(TRIED)..=self.top() + 1).rev().map(|first| {
            let limit = f64::from(edge(first)).min(greatest);
            let seen = (first..=self.top())
                .map(|bin| f64::from(self.counts[bin]) * (self.middle(bin) - limit).powi(2));
            (limit, seen.sum::<f64>() + (greatest + scale - limit).powi(2) + scale * scale)
        });
        let beyond = (1..=10).map(|halves| f64::from(halves) / 2.0);
        within
            .chain(beyond.map(|excess| (greatest + excess * scale, 2.0 * scale * scale * (-excess).exp())))
            .collect()
    }
}

/// What calibration saw of one tensor.
#[derive(Clone)]
pub(super) struct Histogram {
    /// The positive elements, then the negative ones.
    sides: [Side; 2],
}

impl Default for Histogram {
    fn default() -> Self {
        Self { sides: std::array::from_fn(|_| Side { counts: vec![0; BINS], greatest: 0.0 }) }
    }
}

impl Histogram {
    pub fn add(&mut self, values: &[f32]) {
        for value in values.iter().filter(|value| !value.is_nan()) {
            let (side, magnitude) =
                (&mut self.sides[usize::from(value.is_sign_negative())], value.abs().min(f32::MAX));
            let count = &mut side.counts[(magnitude.to_bits() >> IGNORED_BITS) as usize];
            (*count, side.greatest) = (count.saturating_add(1), side.greatest.max(magnitude));
        }
    }

    /// The least and greatest element, with zero between them.
    pub fn extremes(&self) -> (f32, f32) {
        (-self.sides[1].greatest, self.sides[0].greatest)
    }

    /// How many elements of either sign are in each bin. Zero is always on a grid, so it is left out.
    fn magnitudes(&self) -> impl Iterator<Item = (f32, f64)> {
        (1..BINS).map(|bin| (edge(bin), self.sides.iter().map(|side| f64::from(side.counts[bin])).sum()))
    }

    /// The median magnitude of the elements that are not zero, if there are any.
    pub fn typical(&self) -> Option<f32> {
        let mut rest = self.magnitudes().map(|bin| bin.1).sum::<f64>() / 2.0;
        self.magnitudes().find_map(|(magnitude, count)| {
            rest -= count;
            (rest < 0.0).then_some(magnitude)
        })
    }

    /// The range for which rounding to 256 steps, and clipping what lies outside, err least together.
    pub fn best_range(&self) -> (f32, f32) {
        let rounded: f64 = self.magnitudes().map(|bin| bin.1).sum();
        let [highs, lows] = self.sides.each_ref().map(Side::limits);
        let candidates =
            lows.iter().flat_map(|low| highs.iter().map(move |high| (low, high))).map(|(low, high)| {
                let step = (low.0 + high.0) / 255.0;
                (rounded * step * step / 12.0 + low.1 + high.1, (-low.0 as f32, high.0 as f32))
            });
        candidates.min_by(|a, b| a.0.total_cmp(&b.0)).expect("each side has a limit").1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn even_spread_with(outlier: f32) -> Histogram {
        let mut histogram = Histogram::default();
        histogram.add(&(0..4_000_000).map(|step| step as f32 / 4e6).chain([outlier]).collect::<Vec<_>>());
        histogram
    }

    #[test]
    fn few_samples_get_room_beyond_their_extremes() {
        let mut histogram = Histogram::default();
        histogram.add(&(1..=200).map(|rank| -(rank as f32 / 200.0).ln()).collect::<Vec<_>>());
        assert!(histogram.best_range().1 > histogram.extremes().1 + 0.5);
    }

    #[test]
    fn a_lone_outlier_is_clipped_and_the_bulk_is_not() {
        let (low, high) = even_spread_with(2.0).best_range();
        assert!(low == 0.0 && (1.0..1.5).contains(&high), "{low}..{high}");
        assert_eq!(even_spread_with(-2.0).extremes().0, -2.0);
        assert!(even_spread_with(1e9).typical().is_some_and(|median| (0.48..0.52).contains(&median)));
    }
}
