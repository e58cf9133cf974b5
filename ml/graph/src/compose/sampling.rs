//! Reads images between their pixels: along one axis for resizing, or at arbitrary points.

use crate::{Binary, Builder, DType, Dim, Op, Reduction, Unary, Value, Window};
use anyhow::{Result, ensure};

/// How a pixel's weight falls with its distance from the position that is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Kernel {
    /// Linear interpolation.
    Triangle,
    /// Keys' cubic, with its slope at a distance of 1.
    Cubic(f64),
    /// A windowed sinc of this radius.
    Lanczos(i64),
}

impl Kernel {
    fn radius(self) -> i64 {
        match self {
            Self::Triangle => 1,
            Self::Cubic(_) => 2,
            Self::Lanczos(radius) => radius,
        }
    }
}

/// A kernel, as it is applied to one axis.
#[derive(Clone, Copy)]
pub struct Filter {
    pub kernel: Kernel,
    /// For antialiasing, the scale of the resize as a scalar. The kernel widens where it is below 1.
    pub scale: Option<Value>,
    /// Whether pixels beyond the border are left out, rather than repeating the edge.
    pub excludes_outside: bool,
}

/// Reads the pixels at whole positions, given as one `f32` tensor for each spatial axis.
pub type Pixels<'a> = &'a dyn Fn(&[Value]) -> Result<Value>;

impl Builder {
    fn weight(&self, kernel: Kernel, offset: Value) -> Result<Value> {
        let distance = self.unary(Unary::Abs, offset)?;
        let polynomial = |coefficients: [f64; 4]| {
            let first = self.scalar(DType::F32, coefficients[0]);
            coefficients[1..].iter().try_fold(first, |sum, &next| self.add(self.mul(sum, distance)?, next))
        };
        let weight = match kernel {
            Kernel::Triangle => self.sub(1.0, distance)?,
            Kernel::Cubic(a) => self.select(
                self.less(distance, 1.0)?,
                polynomial([a + 2.0, -a - 3.0, 0.0, 1.0])?,
                polynomial([a, -5.0 * a, 8.0 * a, -4.0 * a])?,
            )?,
            Kernel::Lanczos(radius) => {
                let angle = self.mul(self.max(distance, 1e-6)?, std::f64::consts::PI)?;
                let sinc = |angle| self.div(self.unary(Unary::Sin, angle)?, angle);
                self.mul(sinc(angle)?, sinc(self.div(angle, radius as f64)?)?)?
            }
        };
        self.select(self.less(distance, kernel.radius() as f64)?, weight, 0.0)
    }

    /// The nearest positions within an axis.
    pub fn clamp_position(&self, positions: Value, size: Dim) -> Result<Value> {
        self.clamp(positions, 0.0, self.dim_scalar(DType::F32, size - 1)?)
    }

    /// The same, as `i32`.
    pub fn clamp_index(&self, positions: Value, size: Dim) -> Result<Value> {
        self.cast(self.clamp_position(positions, size)?, DType::I32)
    }

    /// Whether positions lie from the first element of an axis to its last.
    pub fn is_within(&self, positions: Value, size: Dim) -> Result<Value> {
        self.equal(positions, self.clamp_position(positions, size)?)
    }

    /// Reads an axis at a vector of `f32` positions.
    pub fn interpolate(&self, x: Value, axis: usize, positions: Value, filter: Filter) -> Result<Value> {
        ensure!(self.dtype(x).is_float(), "interpolating {} in this mode is not supported", self.dtype(x));
        let size = self.size(x, axis as i64)?;
        let narrowing = self.min(filter.scale.unwrap_or(self.scalar(DType::F32, 1.0)), 1.0)?;
        let reach = self.unary(Unary::Ceil, self.div(filter.kernel.radius() as f64, narrowing)?)?;
        let count = self.to_dim(self.cast(reach, DType::I32)?)? * 2;
        let offsets = self.add(self.iota(DType::F32, count)?, self.sub(1.0, reach)?)?;
        let positions = self.unsqueeze(positions, &[1])?;
        let taps = self.add(self.unary(Unary::Floor, positions)?, offsets)?;
        let mut weights = self.weight(filter.kernel, self.mul(self.sub(taps, positions)?, narrowing)?)?;
        if filter.excludes_outside {
            weights = self.select(self.is_within(taps, size)?, weights, 0.0)?;
        }
        let weights = self.div(weights, self.reduce(Reduction::Sum, weights, &[1])?)?;
        let spread = [self.shape(weights), &vec![Dim::ONE; self.rank(x) - axis - 1]].concat();
        let weights = self.reshape(self.cast(weights, self.dtype(x))?, spread)?;
        let terms = self.mul(self.gather(x, self.clamp_index(taps, size)?, axis as i64)?, weights)?;
        self.reduce_keeping(Reduction::Sum, terms, &[axis as i64 + 1], false)
    }

    /// The channels of channels-last images, at an `i32` image and whole `f32` positions that broadcast
    /// against each other. Beyond the border lies `outside`, or else the edge.
    pub fn pixels(
        &self,
        x: Value,
        image: Value,
        positions: &[Value],
        outside: Option<Value>,
    ) -> Result<Value> {
        ensure!(
            self.rank(x) == positions.len() + 2,
            "{:?} does not have {} spatial axes",
            self[x].ty,
            positions.len()
        );
        let (channels, outer) = self.shape(x).split_last().expect("the rank was checked");
        let (mut index, mut within) = (image, Vec::new());
        for (&position, &size) in positions.iter().zip(&outer[1..]) {
            index = self.add(
                self.mul(index, self.dim_scalar(DType::I32, size)?)?,
                self.clamp_index(position, size)?,
            )?;
            within.push(self.is_within(position, size)?);
        }
        let found = self.gather(self.reshape(x, [outer.iter().product(), *channels])?, index, 0)?;
        let Some(outside) = outside else { return Ok(found) };
        self.select(self.unsqueeze(self.combine(Binary::And, &within)?, &[-1])?, found, outside)
    }

    /// The weighted pixels around points, which sum to the interpolated values.
    pub fn neighbours(&self, kernel: Kernel, positions: &[Value], pixels: Pixels) -> Result<Vec<Value>> {
        ensure!(positions.len() <= 3, "sampling over {} axes is not supported", positions.len());
        let width = 2 * kernel.radius();
        let neighbour = |serial: i64| {
            let (mut taps, mut weights) = (Vec::new(), Vec::new());
            for (axis, &position) in (0..).zip(positions) {
                let offset = serial / width.pow(axis) % width + 1 - kernel.radius();
                let tap = self.add(self.unary(Unary::Floor, position)?, offset as f64)?;
                weights.push(self.weight(kernel, self.sub(tap, position)?)?);
                taps.push(tap);
            }
            let (found, weight) = (pixels(&taps)?, self.combine(Binary::Mul, &weights)?);
            self.mul(found, self.cast(self.unsqueeze(weight, &[-1])?, self.dtype(found))?)
        };
        (0..width.pow(positions.len() as u32)).map(neighbour).collect()
    }

    /// The elements under each window of a channels-last tensor: `[batch, windows…, taps, channels]`.
    pub fn patches(&self, x: Value, kernel: &[i64], window: &Window, fill: f64) -> Result<Value> {
        let rank = kernel.len();
        window.check(self.rank(x).saturating_sub(2), kernel)?;
        let sizes = &self.shape(x)[1..];
        let padded = self.pad(x, window.all_pads(sizes, kernel), fill)?;
        // Each tap of each window, as a position among the padded image's pixels.
        let (mut index, mut windows) = (self.scalar(DType::I32, 0.0), Vec::new());
        for axis in 0..rank {
            let steps = |count: Dim, step: i64, along: usize| {
                self.along(self.mul(self.iota(DType::I32, count)?, step as f64)?, along, 2 * rank)
            };
            windows.push(window.output(axis, sizes[axis], kernel[axis]));
            let own = self.add(
                steps(windows[axis], window.strides[axis], axis)?,
                steps(kernel[axis].into(), window.dilations[axis], rank + axis)?,
            )?;
            index =
                self.add(self.mul(index, self.dim_scalar(DType::I32, self.shape(padded)[axis + 1])?)?, own)?;
        }
        windows.push(kernel.iter().fold(Dim::ONE, |taps, &size| taps * size));
        let flat = [self.shape(x)[0], self.shape(padded)[1..=rank].iter().product(), sizes[rank]];
        self.gather(self.reshape(padded, flat)?, self.reshape(index, windows)?, 1)
    }

    /// For each window of a maximum pool, the label of its first greatest element. `labels` are integers
    /// of the shape of `x`.
    pub fn label_maxima(&self, x: Value, labels: Value, kernel: &[i64], window: &Window) -> Result<Value> {
        let candidates = self.patches(x, kernel, window, self.dtype(x).lowest())?;
        let axis = self.rank(x) - 1;
        let winners = self.reduce(Reduction::ArgMax, candidates, &[-2])?;
        let labels = self.patches(labels, kernel, window, 0.0)?;
        self.squeeze(self.op(Op::GatherNd, &[labels, self.coordinates(winners, axis)?])?, &[-2])
    }
}
