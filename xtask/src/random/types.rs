//! The types of a random program, and the functions that reduce their values to checksums.

use fastrand::Rng;

const INTEGERS: [(&str, u32); 11] = [
    ("int", 64),
    ("uint", 64),
    ("int8", 8),
    ("uint8", 8),
    ("int16", 16),
    ("uint16", 16),
    ("int32", 32),
    ("uint32", 32),
    ("int64", 64),
    ("uint64", 64),
    ("uintptr", 64),
];
const COMPOSITE_COUNT: usize = 10;
/// No struct or array has more scalars than this.
const MAX_WEIGHT: usize = 40;

/// An index into [`Types`].
pub type Type = usize;

pub const INT: Type = 0;
pub const UINT: Type = 1;
pub const BYTE: Type = 3;
pub const FLOAT64: Type = INTEGERS.len() + 1;
pub const BOOL: Type = FLOAT64 + 1;
pub const STRING: Type = BOOL + 1;
/// Holds only scalars.
pub const ANY: Type = STRING + 1;

/// What a type is made of. Its parts come before it, so no type is recursive.
#[derive(Clone, PartialEq)]
pub enum Kind {
    Integer { bits: u32, signed: bool },
    Float,
    Bool,
    String,
    Any,
    Struct(Vec<Type>),
    Array(Type, usize),
    Slice(Type),
    Map(Type, Type),
    Pointer(Type),
}

/// The names and kinds of all types.
pub struct Types(Vec<(String, Kind)>);

impl Types {
    /// The integer types come first.
    pub const INTEGER_COUNT: usize = INTEGERS.len();

    pub fn new(rng: &mut Rng) -> Self {
        let integer =
            |(name, bits): (&'static str, u32)| (name, Kind::Integer { bits, signed: name.starts_with('i') });
        let others = [
            ("float32", Kind::Float),
            ("float64", Kind::Float),
            ("bool", Kind::Bool),
            ("string", Kind::String),
            ("any", Kind::Any),
        ];
        let basic = INTEGERS.map(integer).into_iter().chain(others);
        let mut types = Self(basic.map(|(name, kind)| (name.into(), kind)).collect());
        while types.0.len() <= ANY + COMPOSITE_COUNT {
            let kind = match rng.u8(..8) {
                0..3 => Kind::Struct((0..rng.usize(1..7)).map(|_| types.pick(rng)).collect()),
                3 => Kind::Array(types.pick(rng), rng.usize(1..6)),
                4 => Kind::Slice(types.pick(rng)),
                5 => Kind::Map(if rng.bool() { STRING } else { Self::integer(rng) }, types.pick(rng)),
                _ => Kind::Pointer(types.pick(rng)),
            };
            if types.weight(&kind) <= MAX_WEIGHT {
                types.0.push((format!("T{}", types.0.len()), kind));
            }
        }
        types
    }

    /// Any type, with composite ones favoured.
    pub fn pick(&self, rng: &mut Rng) -> Type {
        let first = if rng.u8(..3) == 0 { STRING } else { 0 };
        rng.usize(first..self.0.len())
    }

    pub fn integer(rng: &mut Rng) -> Type {
        rng.usize(..INTEGERS.len())
    }

    /// A number, a boolean or a string.
    pub fn scalar(rng: &mut Rng) -> Type {
        rng.usize(..ANY)
    }

    pub fn all(&self) -> std::ops::Range<Type> {
        0..self.0.len()
    }

    pub fn name(&self, ty: Type) -> String {
        self.0[ty].0.clone()
    }

    pub fn kind(&self, ty: Type) -> Kind {
        self.0[ty].1.clone()
    }

    fn weight(&self, kind: &Kind) -> usize {
        let of = |&ty: &Type| self.weight(&self.0[ty].1);
        match kind {
            Kind::Struct(fields) => fields.iter().map(of).sum(),
            Kind::Array(elem, length) => of(elem) * length,
            Kind::Slice(elem) | Kind::Map(_, elem) => of(elem) * 2,
            Kind::Pointer(elem) => of(elem),
            _ => 1,
        }
    }

    /// Whether values are comparable, and share no memory with their copies.
    pub fn is_plain(&self, ty: Type) -> bool {
        match &self.0[ty].1 {
            Kind::Struct(fields) => fields.iter().all(|&field| self.is_plain(field)),
            Kind::Array(elem, _) => self.is_plain(*elem),
            Kind::Slice(_) | Kind::Map(..) | Kind::Pointer(_) => false,
            _ => true,
        }
    }

    /// The declaration of each type, and of its function `sumN`.
    pub fn declarations(&self) -> String {
        let declare = |ty| {
            let name = self.name(ty);
            let declaration = self.definition(ty).map(|definition| format!("type {name} {definition}\n"));
            format!(
                "{}func sum{ty}(v {name}) (s uint64) {{ {}; return }}\n",
                declaration.unwrap_or_default(),
                self.checksum(ty)
            )
        };
        self.all().map(declare).collect()
    }

    fn definition(&self, ty: Type) -> Option<String> {
        Some(match self.kind(ty) {
            Kind::Struct(fields) => {
                let fields =
                    fields.iter().enumerate().map(|(index, &field)| format!("f{index} {}", self.name(field)));
                format!("struct {{ {} }}", fields.collect::<Vec<_>>().join("; "))
            }
            Kind::Array(elem, length) => format!("[{length}]{}", self.name(elem)),
            Kind::Slice(elem) => format!("[]{}", self.name(elem)),
            Kind::Map(key, elem) => format!("map[{}]{}", self.name(key), self.name(elem)),
            Kind::Pointer(elem) => format!("= *{}", self.name(elem)),
            _ => return None,
        })
    }

    fn checksum(&self, ty: Type) -> String {
        match self.kind(ty) {
            Kind::Integer { .. } => "s = uint64(v)".into(),
            Kind::Float => "s = sumFloat(float64(v))".into(),
            Kind::Bool => "if v { s = 1 }".into(),
            Kind::String => "s = sumString(v)".into(),
            Kind::Any => {
                let cases =
                    (0..ANY).map(|held| format!("case {}: s = sum{held}(v) + {held}; ", self.name(held)));
                format!("switch v := v.(type) {{ {} }}", cases.collect::<String>())
            }
            Kind::Struct(fields) => fields
                .iter()
                .enumerate()
                .map(|(index, field)| format!("s = mix(s, sum{field}(v.f{index})); "))
                .collect(),
            Kind::Array(elem, _) | Kind::Slice(elem) => {
                format!("for _, e := range v {{ s = mix(s, sum{elem}(e)) + 1 }}")
            }
            Kind::Map(key, elem) => {
                format!("for k, e := range v {{ s += mix(sum{key}(k)+1, sum{elem}(e)) }}")
            }
            Kind::Pointer(elem) => format!("if v != nil {{ s = sum{elem}(*v) + 1 }}"),
        }
    }
}
