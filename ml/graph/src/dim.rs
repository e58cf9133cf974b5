//! Symbolic sizes: polynomials with integer coefficients over opaque atoms.
//!
//! The normal form makes `(n + 2) - 2` equal to `n`, and `b * s * 64 / (b * 8)` equal to `s * 8`, which
//! is what lets reshapes of dynamic tensors keep their static axes. Equal dims have equal values;
//! unequal ones may or may not.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};
use std::hash::{Hash, Hasher};
use std::ops::{Add, Mul, Neg, Sub};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

/// Products with more terms or factors than this stay opaque, so that no input makes them explode.
const MAX_TERMS: usize = 64;

/// An integer that may depend on the shapes or values of a model's inputs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Dim {
    /// A constant.
    Known(i64),
    /// A sum of terms, sorted by their factors, of which at least one is not constant.
    Symbolic(&'static [Term]),
}

/// A coefficient times a product of atoms.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term {
    /// Sorted; empty in the constant term.
    pub factors: Vec<Atom>,
    /// Never zero.
    pub coefficient: i64,
}

/// What polynomials cannot express.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DimFn {
    /// Division, rounding down.
    FloorDiv,
    /// The smaller.
    Min,
    /// The larger.
    Max,
    /// The size that two sizes broadcast to.
    Broadcast,
    /// 1 when equal, else 0.
    Equal,
    /// 1 when less, else 0.
    Less,
    /// A product that is too large to multiply out.
    Product,
}

/// A symbol, or a function of two dims.
#[derive(Clone, Copy)]
pub struct Atom(&'static AtomData);

struct AtomData {
    id: u32,
    application: Option<(DimFn, Dim, Dim)>,
    /// The symbols that an application depends on.
    symbols: Vec<Atom>,
    non_negative: bool,
}

impl Atom {
    fn new(application: Option<(DimFn, Dim, Dim)>, non_negative: bool) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let mut symbols: Vec<_> =
            application.iter().flat_map(|(_, a, b)| [a.symbols(), b.symbols()].concat()).collect();
        symbols.sort();
        symbols.dedup();
        Self(Box::leak(Box::new(AtomData {
            id: NEXT.fetch_add(1, Relaxed),
            application,
            symbols,
            non_negative,
        })))
    }

    /// The function and its arguments; `None` for a symbol.
    pub fn application(self) -> Option<(DimFn, Dim, Dim)> {
        self.0.application
    }
}

impl PartialEq for Atom {
    fn eq(&self, other: &Self) -> bool {
        self.0.id == other.0.id
    }
}

impl Eq for Atom {}

impl Ord for Atom {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.id.cmp(&other.0.id)
    }
}

impl PartialOrd for Atom {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Atom {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.id.hash(state);
    }
}

impl Dim {
    /// The constant 0.
    pub const ZERO: Dim = Dim::Known(0);
    /// The constant 1.
    pub const ONE: Dim = Dim::Known(1);

    /// A new symbol for the size of an axis.
    pub fn fresh() -> Self {
        Atom::new(None, true).into()
    }

    /// A new symbol for any integer.
    pub fn fresh_signed() -> Self {
        Atom::new(None, false).into()
    }

    /// The value, if it is constant.
    pub fn known(self) -> Option<i64> {
        if let Dim::Known(n) = self { Some(n) } else { None }
    }

    /// The atom, if the dim is nothing more.
    pub fn atom(self) -> Option<Atom> {
        match self {
            Dim::Symbolic([Term { factors, coefficient: 1 }]) if factors.len() == 1 => Some(factors[0]),
            _ => None,
        }
    }

    /// The symbols that the value depends on, possibly with repeats.
    pub fn symbols(self) -> Vec<Atom> {
        let Dim::Symbolic(terms) = self else { return Vec::new() };
        let atoms = terms.iter().flat_map(|term| &term.factors);
        atoms
            .flat_map(|atom| if atom.0.application.is_some() { atom.0.symbols.clone() } else { vec![*atom] })
            .collect()
    }

    /// Whether it depends on the contents of a tensor, rather than only on shapes.
    pub fn is_data_dependent(self) -> bool {
        self.symbols().iter().any(|symbol| !symbol.0.non_negative)
    }

    /// Whether it is provably at least zero.
    pub fn is_non_negative(self) -> bool {
        self.terms()
            .iter()
            .all(|term| term.coefficient > 0 && term.factors.iter().all(|atom| atom.0.non_negative))
    }

    /// Whether the two are provably different.
    pub fn conflicts(self, other: Dim) -> bool {
        (self - other).known().is_some_and(|difference| difference != 0)
    }

    /// The value, given that of each symbol. `values` also remembers the functions computed on the way.
    pub fn evaluate(self, values: &mut HashMap<Atom, i64>) -> Option<i64> {
        let Dim::Symbolic(terms) = self else { return self.known() };
        terms.iter().try_fold(0i64, |sum, term| {
            let product = term.factors.iter().try_fold(term.coefficient, |product, atom| {
                if !values.contains_key(atom) {
                    let (function, a, b) = atom.application()?;
                    let value = function.compute(a.evaluate(values)?, b.evaluate(values)?)?;
                    values.insert(*atom, value);
                }
                product.checked_mul(values[atom])
            });
            sum.checked_add(product?)
        })
    }

    /// Division, rounding down.
    pub fn floor_div(self, divisor: impl Into<Dim>) -> Dim {
        let divisor = divisor.into();
        if self == divisor && divisor != Dim::ZERO {
            return Dim::ONE;
        }
        let [by] = &divisor.terms()[..] else { return self.apply(DimFn::FloorDiv, divisor) };
        let (mut quotient, mut remainder) = (Vec::new(), Vec::new());
        for term in self.terms() {
            match term.divided(by) {
                Some(exact) => quotient.push(exact),
                None if term.factors.is_empty() && by.factors.is_empty() && by.coefficient > 0 => {
                    quotient.push(Term::constant(term.coefficient.div_euclid(by.coefficient)));
                    remainder.push(Term::constant(term.coefficient.rem_euclid(by.coefficient)));
                }
                None => remainder.push(term),
            }
        }
        let remainder = Dim::from_terms(remainder);
        Dim::from_terms(quotient)
            + if remainder == Dim::ZERO { remainder } else { remainder.apply(DimFn::FloorDiv, divisor) }
    }

    /// Division by a positive number, rounding up.
    pub fn ceil_div(self, divisor: impl Into<Dim>) -> Dim {
        let divisor = divisor.into();
        (self + divisor - 1).floor_div(divisor)
    }

    /// The smaller of the two.
    pub fn at_most(self, other: impl Into<Dim>) -> Dim {
        let other = other.into();
        self.ordered(other).map_or_else(|| self.apply_symmetric(DimFn::Min, other), |(low, _)| low)
    }

    /// The larger of the two.
    pub fn at_least(self, other: impl Into<Dim>) -> Dim {
        let other = other.into();
        self.ordered(other).map_or_else(|| self.apply_symmetric(DimFn::Max, other), |(_, high)| high)
    }

    /// 1 when the two are equal, else 0.
    pub fn equals(self, other: impl Into<Dim>) -> Dim {
        let other = other.into();
        if self == other {
            Dim::ONE
        } else if self.less_than(other) == Dim::ONE || other.less_than(self) == Dim::ONE {
            Dim::ZERO
        } else {
            self.apply_symmetric(DimFn::Equal, other)
        }
    }

    /// 1 when `self` is less, else 0.
    pub fn less_than(self, other: impl Into<Dim>) -> Dim {
        let other = other.into();
        match self.ordered(other) {
            Some((low, _)) if low == other => Dim::ZERO,
            _ if (other - self - 1).is_non_negative() => Dim::ONE,
            _ => self.apply(DimFn::Less, other),
        }
    }

    /// Takes `self`, which is 0 or 1, as a condition.
    pub fn select(self, if_one: Dim, if_zero: Dim) -> Dim {
        self * if_one + (Dim::ONE - self) * if_zero
    }

    /// The size that two sizes broadcast to; `None` when they cannot.
    pub fn broadcast(self, other: Dim) -> Option<Dim> {
        let absorbs = |a: Dim, b: Dim| {
            matches!(a.application(), Some((DimFn::Broadcast, x, y)) if x == b || y == b)
                || matches!(b.application(), Some((DimFn::Min, Dim::Known(2..), y)) if y == a)
        };
        Some(match (self, other) {
            (a, b) if a == b => a,
            (Dim::ONE, size) | (size, Dim::ONE) => size,
            (Dim::Known(_), Dim::Known(_)) => return None,
            (size @ Dim::Known(_), _) | (_, size @ Dim::Known(_)) => size,
            (a, b) if absorbs(a, b) => a,
            (a, b) if absorbs(b, a) => b,
            (a, b) => a.apply_symmetric(DimFn::Broadcast, b),
        })
    }

    fn application(self) -> Option<(DimFn, Dim, Dim)> {
        self.atom()?.application()
    }

    /// The two in increasing order, where that can be proved.
    fn ordered(self, other: Dim) -> Option<(Dim, Dim)> {
        let is_below = |a: Dim, b: Dim| {
            (b - a).is_non_negative()
                || matches!(a.application(), Some((DimFn::Min, x, y)) if x == b || y == b)
        };
        [(self, other), (other, self)].into_iter().find(|&(low, high)| is_below(low, high))
    }

    fn apply_symmetric(self, function: DimFn, other: Dim) -> Dim {
        Ord::min(self, other).apply(function, Ord::max(self, other))
    }

    fn apply(self, function: DimFn, other: Dim) -> Dim {
        type Applications = HashMap<(DimFn, Dim, Dim), Atom>;
        static APPLICATIONS: LazyLock<Mutex<Applications>> = LazyLock::new(Mutex::default);
        if let Some(value) = self.known().zip(other.known()).and_then(|(a, b)| function.compute(a, b)) {
            return Dim::Known(value);
        }
        let non_negative = match function {
            DimFn::Broadcast | DimFn::Equal | DimFn::Less => true,
            DimFn::Max => self.is_non_negative() || other.is_non_negative(),
            DimFn::FloorDiv | DimFn::Min | DimFn::Product => {
                self.is_non_negative() && other.is_non_negative()
            }
        };
        let key = (function, self, other);
        let mut table = APPLICATIONS.lock().expect("no holder of the lock panics");
        (*table.entry(key).or_insert_with(|| Atom::new(Some(key), non_negative))).into()
    }

    fn terms(self) -> Vec<Term> {
        match self {
            Dim::Known(0) => Vec::new(),
            Dim::Known(n) => vec![Term::constant(n)],
            Dim::Symbolic(terms) => terms.to_vec(),
        }
    }

    fn from_terms(terms: impl IntoIterator<Item = Term>) -> Dim {
        let mut sums: BTreeMap<Vec<Atom>, i64> = BTreeMap::new();
        for term in terms {
            let sum = sums.entry(term.factors).or_default();
            *sum = sum.saturating_add(term.coefficient);
        }
        let nonzero = sums.into_iter().filter(|&(_, coefficient)| coefficient != 0);
        let terms: Vec<_> = nonzero.map(|(factors, coefficient)| Term { factors, coefficient }).collect();
        match &terms[..] {
            [] => Dim::ZERO,
            [term] if term.factors.is_empty() => Dim::Known(term.coefficient),
            _ => Dim::Symbolic(terms.leak()),
        }
    }
}

impl DimFn {
    fn compute(self, a: i64, b: i64) -> Option<i64> {
        Some(match self {
            DimFn::FloorDiv => a.checked_div(b)? - i64::from(a % b != 0 && (a < 0) != (b < 0)),
            DimFn::Min => a.min(b),
            DimFn::Max => a.max(b),
            DimFn::Broadcast => Dim::Known(a).broadcast(Dim::Known(b))?.known()?,
            DimFn::Equal => i64::from(a == b),
            DimFn::Less => i64::from(a < b),
            DimFn::Product => a.checked_mul(b)?,
        })
    }
}

impl Term {
    fn constant(coefficient: i64) -> Self {
        Self { factors: Vec::new(), coefficient }
    }

    fn divided(&self, by: &Term) -> Option<Term> {
        let mut factors = self.factors.clone();
        for factor in &by.factors {
            factors.remove(factors.iter().position(|own| own == factor)?);
        }
        let exact = self.coefficient.checked_rem(by.coefficient)? == 0;
        exact.then(|| Term { factors, coefficient: self.coefficient / by.coefficient })
    }
}

impl From<Atom> for Dim {
    fn from(atom: Atom) -> Self {
        Dim::from_terms([Term { factors: vec![atom], coefficient: 1 }])
    }
}

impl From<i64> for Dim {
    fn from(n: i64) -> Self {
        Dim::Known(n)
    }
}

impl<T: Into<Dim>> Add<T> for Dim {
    type Output = Dim;
    fn add(self, other: T) -> Dim {
        match (self, other.into()) {
            (Dim::Known(a), Dim::Known(b)) => Dim::Known(a.saturating_add(b)),
            (a, b) => Dim::from_terms([a.terms(), b.terms()].concat()),
        }
    }
}

impl<T: Into<Dim>> Sub<T> for Dim {
    type Output = Dim;
    fn sub(self, other: T) -> Dim {
        self.add(other.into().neg())
    }
}

impl Neg for Dim {
    type Output = Dim;
    fn neg(self) -> Dim {
        self * -1
    }
}

impl<T: Into<Dim>> Mul<T> for Dim {
    type Output = Dim;
    fn mul(self, other: T) -> Dim {
        let other = other.into();
        if let (Dim::Known(a), Dim::Known(b)) = (self, other) {
            return Dim::Known(a.saturating_mul(b));
        }
        let (left, right) = (self.terms(), other.terms());
        let size = |terms: &[Term]| terms.iter().map(|term| term.factors.len()).sum::<usize>();
        if size(&left) * size(&right) > MAX_TERMS {
            return self.apply_symmetric(DimFn::Product, other);
        }
        Dim::from_terms(left.iter().flat_map(|a| right.iter().map(move |b| (a, b))).map(|(a, b)| {
            let mut factors = [&a.factors[..], &b.factors].concat();
            factors.sort();
            Term { factors, coefficient: a.coefficient.saturating_mul(b.coefficient) }
        }))
    }
}

impl<'a> std::iter::Product<&'a Dim> for Dim {
    fn product<I: Iterator<Item = &'a Dim>>(dims: I) -> Dim {
        dims.fold(Dim::ONE, |product, &dim| product * dim)
    }
}

impl std::fmt::Debug for Dim {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Dim::Known(n) => write!(f, "{n}"),
            Dim::Symbolic(_) => f.write_str("?"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn static_axes_survive_reshapes() {
        let (batch, length) = (Dim::fresh(), Dim::fresh());
        assert_eq!((batch * length * 64).floor_div(batch * 8), length * 8);
        assert_eq!((length + 2 - 3).floor_div(1) + 1, length);
        assert_eq!(length.broadcast(length.at_most(512)), Some(length));
        assert_eq!(batch.equals(-1), Dim::ZERO);
    }

    #[test]
    fn symbolic_arithmetic_agrees_with_integers() {
        let (n, k) = (Dim::fresh(), Dim::fresh_signed());
        let formulas: [fn(Dim, Dim) -> Dim; 5] = [
            |n, k| (n * 3 + k - 7).floor_div(2),
            |n, k| (n * k + 5).floor_div(-3),
            |n, k| (n - 2).at_least(0).at_most(k),
            |n, k| k.less_than(0).select(k + n, k),
            |n, k| n.equals(k * k) + (k * 4).ceil_div(n + 1),
        ];
        for (formula, a, b) in
            formulas.iter().flat_map(|f| (0..6).flat_map(move |a| (-6..6).map(move |b| (f, a, b))))
        {
            let mut values = HashMap::from([(n.atom().unwrap(), a), (k.atom().unwrap(), b)]);
            assert_eq!(formula(n, k).evaluate(&mut values), formula(a.into(), b.into()).known());
        }
    }
}
