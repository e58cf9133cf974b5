//! Random expressions. They change nothing, and none is a constant, which could fail to compile.

use super::generator::{Function, Generator};
use super::types::{ANY, BOOL, BYTE, FLOAT64, INT, Kind, STRING, Type, Types, UINT};

/// One in this many indices, divisors and pointers is not made safe.
const RISK: u32 = 150;

impl Generator {
    /// An expression of type `ty`, nested at most `depth` deep.
    pub fn expression(&mut self, ty: Type, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty) };
        let written = match self.rng.u8(..12) {
            0..3 => self.part_of_something(ty, depth),
            3 => self.pure_call(ty, depth),
            4 => None,
            5 if self.one_in(3) => {
                let [condition, a, b] = [BOOL, ty, ty].map(|ty| self.expression(ty, depth));
                Some(format!("choose({condition}, {a}, {b})"))
            }
            _ => Some(self.operation(ty, depth)),
        };
        written.unwrap_or_else(|| self.leaf(ty))
    }

    /// An expression, or sometimes a constant.
    pub fn operand(&mut self, ty: Type, depth: u32) -> String {
        if self.one_in(3) { self.literal(ty, depth) } else { self.expression(ty, depth) }
    }

    fn leaf(&mut self, ty: Type) -> String {
        let candidates: Vec<_> = self.variables.iter().filter(|variable| variable.ty == ty).collect();
        match self.rng.choice(candidates) {
            Some(variable) if self.rng.u8(..8) > 0 => variable.name.clone(),
            _ => format!("{}[{}]({})", self.one_of("id opaque"), self.types.name(ty), self.literal(ty, 0)),
        }
    }

    /// A constant or a composite literal. At depth 0 it uses no variable and cannot panic.
    pub fn literal(&mut self, ty: Type, depth: u32) -> String {
        let name = self.types.name(ty);
        let part =
            |this: &mut Self, ty| if depth == 0 { this.literal(ty, 0) } else { this.operand(ty, depth - 1) };
        let list = |parts: Vec<String>| format!("({name}{{{}}})", parts.join(", "));
        match self.types.kind(ty) {
            Kind::Integer { bits, signed } => format!("{name}({})", self.integer_constant(bits, signed)),
            Kind::Float => {
                format!("{name}({})", self.one_of("0 1 -1 2 0.5 -0.1 3.75 1e10 -1e-20 16777217 1e38"))
            }
            Kind::Bool => self.one_of("true false").into(),
            Kind::String => format!("\"{}\"", self.one_of(r" a b ab \xff é世 abcdefg 0123456789abcdefg")),
            Kind::Any => {
                let held = Types::scalar(&mut self.rng);
                format!("any({})", part(self, held))
            }
            Kind::Struct(fields) => list(fields.iter().map(|&field| part(self, field)).collect()),
            Kind::Array(elem, length) => {
                let length = if self.types.is_plain(elem) { self.rng.usize(..=length) } else { length };
                list((0..length).map(|_| part(self, elem)).collect())
            }
            Kind::Slice(elem) => list((0..self.rng.usize(1..4)).map(|_| part(self, elem)).collect()),
            Kind::Map(key, elem) => list(vec![format!("{}: {}", part(self, key), part(self, elem))]),
            Kind::Pointer(_) if self.one_in(RISK) => format!("{name}(nil)"),
            Kind::Pointer(elem) => format!("pointer({})", part(self, elem)),
        }
    }

    /// Mostly small numbers, and those at and next to powers of two.
    fn integer_constant(&mut self, bits: u32, signed: bool) -> i128 {
        let magnitude = match self.rng.u8(..4) {
            0 => self.rng.u64(..),
            1 => (1u64 << self.rng.u32(..bits)).wrapping_add_signed(self.rng.i64(-1..=1)),
            _ => self.rng.u64(..11),
        };
        let high = (if self.one_in(4) { magnitude.wrapping_neg() } else { magnitude }) << (64 - bits);
        if signed { (high.cast_signed() >> (64 - bits)).into() } else { (high >> (64 - bits)).into() }
    }

    /// An index into `container`.
    pub fn index(&mut self, container: &str, depth: u32) -> String {
        if self.one_in(RISK) {
            let ty = Types::integer(&mut self.rng);
            return self.expression(ty, depth);
        }
        format!("within({}, len({container}))", self.operand(UINT, depth))
    }

    /// Selects a random part of `whole`, and gives its type too. `None` if `ty` has no parts.
    pub fn select(&mut self, whole: &str, ty: Type, depth: u32) -> Option<(String, Type)> {
        Some(match self.types.kind(ty) {
            Kind::Struct(fields) => {
                let index = self.rng.usize(..fields.len());
                (format!("{whole}.f{index}"), fields[index])
            }
            Kind::Array(elem, length) if self.rng.bool() => {
                (format!("{whole}[{}]", self.rng.usize(..length)), elem)
            }
            Kind::Array(elem, _) | Kind::Slice(elem) => {
                (format!("{whole}[{}]", self.index(whole, depth)), elem)
            }
            Kind::Map(key, elem) => (format!("{whole}[{}]", self.operand(key, depth)), elem),
            Kind::Pointer(elem) => (format!("(*{whole})"), elem),
            _ => return None,
        })
    }

    /// A part of a variable that has the type `ty`, if a few tries find one.
    fn part_of_something(&mut self, ty: Type, depth: u32) -> Option<String> {
        (0..12).find_map(|_| {
            let variable = self.rng.choice(&self.variables)?;
            let mut found = (variable.name.clone(), variable.ty);
            loop {
                // What a map lacks is zero, and so would be a nil pointer or an empty slice.
                let is_lookup = matches!(self.types.kind(found.1), Kind::Map(..));
                found = self
                    .select(&found.0, found.1, depth / 2)
                    .filter(|part| !is_lookup || self.types.is_plain(part.1))?;
                if found.1 == ty {
                    return Some(found.0);
                }
            }
        })
    }

    fn pure_call(&mut self, ty: Type, depth: u32) -> Option<String> {
        let function =
            self.functions.iter().rfind(|function| function.is_pure && function.results == [ty])?.clone();
        Some(self.invocation(&function, depth / 2))
    }

    /// `f(arguments)`.
    pub fn invocation(&mut self, function: &Function, depth: u32) -> String {
        let args: Vec<_> = function.params.iter().map(|&ty| self.operand(ty, depth)).collect();
        format!("{}({})", function.name, args.join(", "))
    }

    fn operation(&mut self, ty: Type, depth: u32) -> String {
        match (self.types.kind(ty), self.rng.u8(..4)) {
            (Kind::Integer { .. }, _) => self.integer_operation(ty, depth),
            (Kind::Float, 0) => {
                let from = self.rng.usize(..=FLOAT64);
                format!("{}({})", self.types.name(ty), self.expression(from, depth))
            }
            (Kind::Float, 1) => format!("{}({})", self.one_of("min max"), self.binary(ty, ",", depth)),
            (Kind::Float, 2) => format!("({} / -{})", self.operand(ty, depth), self.expression(ty, depth)),
            (Kind::Float, _) => format!("({})", self.binary(ty, "+ - *", depth)),
            (Kind::Bool, 0) => format!("({}({}))", self.one_of("! "), self.binary(BOOL, "&& ||", depth)),
            (Kind::Bool, choice) => {
                let compared = if choice == 1 { self.plain_type() } else { Types::scalar(&mut self.rng) };
                let is_ordered = compared <= FLOAT64 || compared == STRING;
                format!(
                    "({})",
                    self.binary(compared, if is_ordered { "== != < <= > >=" } else { "== !=" }, depth)
                )
            }
            (Kind::String, 0) => {
                format!("tail({}, {})", self.expression(ty, depth), self.operand(UINT, depth))
            }
            (Kind::String, 1) => {
                format!("string([]{}({}))", self.one_of("byte rune"), self.expression(ty, depth))
            }
            (Kind::String, _) => format!("short({})", self.binary(ty, "+", depth)),
            (Kind::Slice(elem), 0 | 1) => {
                let [slice, from, to, value] =
                    [ty, UINT, UINT, elem].map(|ty| self.expression(ty, depth / 2));
                format!("grow(part({slice}, {from}, {to}), {value})")
            }
            (Kind::Pointer(elem), 0..3) => match self.place(|ty| ty == elem, true) {
                Some((place, _)) => format!("(&{place})"),
                None => self.literal(ty, depth),
            },
            _ => self.literal(ty, depth.min(1)),
        }
    }

    /// Two operands, at most one of them constant, around one of `operators`.
    fn binary(&mut self, ty: Type, operators: &str, depth: u32) -> String {
        let mut operands = [self.expression(ty, depth), self.operand(ty, depth)];
        self.rng.shuffle(&mut operands);
        operands.join(&format!(" {} ", self.one_of(operators)))
    }

    fn integer_operation(&mut self, ty: Type, depth: u32) -> String {
        let name = self.types.name(ty);
        match self.rng.u8(..16) {
            0..6 => format!("({})", self.binary(ty, "+ + - - * & | ^ &^", depth)),
            6 | 7 => format!("({} {})", self.expression(ty, depth), self.division(ty, depth).join(" ")),
            8 | 9 => format!("({} {})", self.expression(ty, depth), self.shift(depth).join(" ")),
            10 => format!("({}{})", self.one_of("- ^"), self.expression(ty, depth)),
            11 => format!("{}({})", self.one_of("min max"), self.binary(ty, ",", depth)),
            12 => match self.rng.u8(..3) {
                0 => format!("{name}(whole({}))", self.expression(FLOAT64, depth)),
                1 => format!("{name}(len({}))", self.expression(STRING, depth)),
                _ => format!("{name}(sum{ANY}({}))", self.expression(ANY, depth)),
            },
            _ => {
                let from = Types::integer(&mut self.rng);
                format!("{name}({})", self.expression(from, depth))
            }
        }
    }

    /// `/` or `%`, and a divisor.
    pub fn division(&mut self, ty: Type, depth: u32) -> [String; 2] {
        let constant = self.literal(ty, 0);
        let divisor = match self.rng.u32(..RISK) {
            0 => self.expression(ty, depth),
            choice if choice % 2 == 0 && !constant.ends_with("(0)") => constant,
            _ => format!("({} | 1)", self.expression(ty, depth)),
        };
        [self.one_of("/ %").into(), divisor]
    }

    /// `<<` or `>>`, and a count.
    pub fn shift(&mut self, depth: u32) -> [String; 2] {
        let count = match self.rng.u8(..4) {
            0 => self.expression(BYTE, depth),
            1 => format!("({} & {})", self.expression(INT, depth), self.one_of("7 15 31 63 127")),
            _ => self.rng.u8(..66).to_string(),
        };
        [self.one_of("<< >>").into(), count]
    }

    /// A variable or part of one whose type `is_wanted`, if a few tries find one.
    pub fn place(&mut self, is_wanted: impl Fn(Type) -> bool, needs_address: bool) -> Option<(String, Type)> {
        (0..12).find_map(|_| {
            let variable = self.rng.choice(&self.variables).filter(|variable| variable.is_assignable)?;
            let mut found = (variable.name.clone(), variable.ty);
            loop {
                if is_wanted(found.1) && (found.1 <= ANY || self.one_in(3)) {
                    return Some(found);
                }
                let is_entry = matches!(self.types.kind(found.1), Kind::Map(..));
                found = self.select(&found.0, found.1, 0)?;
                if is_entry {
                    return Some(found).filter(|found| !needs_address && is_wanted(found.1));
                }
            }
        })
    }
}
