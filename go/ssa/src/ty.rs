//! The layouts of values.

use std::fmt;
use std::hash::{DefaultHasher, Hasher};
use std::sync::LazyLock;

use gust_base::Interner;

/// How a value is laid out. Go types with one layout share a `Ty`: a conversion between them is no
/// instruction at all, and signedness belongs to the operations.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ty(pub(crate) u32);

/// A part of a struct layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub offset: u64,
    pub ty: Ty,
}

/// What a layout is made of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// A number or a pointer, or [`Ty::VOID`].
    Scalar(Ty),
    Struct(Box<[Field]>),
    Array(Ty, u64),
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Layout {
    shape: Shape,
    size: u64,
    align: u32,
    pointer_bytes: u64,
    scalars: u32,
    digest: u64,
}

const SCALAR_SIZES: [u8; 8] = [0, 1, 2, 4, 8, 8, 4, 8];
const NAMES: [&str; 14] = [
    "void", "i8", "i16", "i32", "i64", "ptr", "f32", "f64", "string", "slice", "rawslice", "iface", "c64",
    "c128",
];

static LAYOUTS: LazyLock<Interner<Layout>> = LazyLock::new(|| {
    let layouts = Interner::new();
    let add = |layout: Layout| layouts.intern(&layout, || layout.clone());
    for ty in (0..=Ty::F64.0).map(Ty) {
        let size = ty.size();
        let (align, pointer_bytes) = (ty.align(), ty.pointer_bytes());
        add(Layout {
            shape: Shape::Scalar(ty),
            size,
            align,
            pointer_bytes,
            scalars: ty.scalar_count(),
            digest: ty.0.into(),
        });
    }
    let composites: [&[Ty]; 6] = [
        &[Ty::PTR, Ty::I64],
        &[Ty::PTR, Ty::I64, Ty::I64],
        &[Ty::I64, Ty::I64, Ty::I64],
        &[Ty::I64, Ty::PTR],
        &[Ty::F32, Ty::F32],
        &[Ty::F64, Ty::F64],
    ];
    for parts in composites {
        add(packed(parts));
    }
    layouts
});

impl Ty {
    /// The type of an instruction that has no value.
    pub const VOID: Self = Self(0);
    /// Also a boolean, which is 0 or 1.
    pub const I8: Self = Self(1);
    pub const I16: Self = Self(2);
    pub const I32: Self = Self(3);
    /// Also an address that the collector must not see: a pointer to a not-in-heap type, or the
    /// first word of an interface.
    pub const I64: Self = Self(4);
    /// A word that the collector follows and that a stack move adjusts.
    pub const PTR: Self = Self(5);
    pub const F32: Self = Self(6);
    pub const F64: Self = Self(7);
    /// Pointer and length.
    pub const STRING: Self = Self(8);
    /// Pointer, length and capacity.
    pub const SLICE: Self = Self(9);
    /// A slice of a not-in-heap type.
    pub const RAW_SLICE: Self = Self(10);
    /// Type or itab, and data.
    pub const IFACE: Self = Self(11);
    pub const COMPLEX64: Self = Self(12);
    pub const COMPLEX128: Self = Self(13);

    /// A struct with these fields, as the type checker placed them.
    pub fn structure(fields: Box<[Field]>, size: u64, align: u32) -> Self {
        Self::intern(struct_layout(fields, size, align))
    }

    /// A struct of these parts, each at its natural alignment: a call's results, or a closure record.
    pub fn tuple(parts: &[Self]) -> Self {
        Self::intern(packed(parts))
    }

    /// An array of `length` elements.
    pub fn array(element: Self, length: u64) -> Self {
        let size = element.size() * length;
        let has_pointers = length > 0 && element.has_pointers();
        Self::intern(Layout {
            shape: Shape::Array(element, length),
            digest: digest([element.digest(), length]),
            size,
            align: element.align(),
            pointer_bytes: if has_pointers { size - element.size() + element.pointer_bytes() } else { 0 },
            scalars: match length {
                0 => 0,
                1 => element.scalar_count(),
                _ => u32::MAX,
            },
        })
    }

    /// The integer of 1, 2, 4 or 8 bytes.
    #[inline]
    pub fn int(size: u64) -> Self {
        debug_assert!(matches!(size, 1 | 2 | 4 | 8));
        Self(1 + size.trailing_zeros())
    }

    fn intern(layout: Layout) -> Self {
        Self(LAYOUTS.intern(&layout, || layout.clone()))
    }

    #[inline]
    fn layout(self) -> &'static Layout {
        LAYOUTS.get(self.0)
    }

    /// What the layout is made of.
    #[inline]
    pub fn shape(self) -> &'static Shape {
        &self.layout().shape
    }

    /// A hash of the layout that is the same in every process.
    #[inline]
    pub fn digest(self) -> u64 {
        if self.is_aggregate() { self.layout().digest } else { self.0.into() }
    }

    /// Whether this is a struct or an array.
    #[inline]
    pub fn is_aggregate(self) -> bool {
        self.0 > Self::F64.0
    }

    #[inline]
    pub fn is_float(self) -> bool {
        self == Self::F32 || self == Self::F64
    }

    /// Whether this is an integer or a pointer.
    #[inline]
    pub fn is_integer(self) -> bool {
        (Self::I8.0..=Self::PTR.0).contains(&self.0)
    }

    #[inline]
    pub fn size(self) -> u64 {
        if self.is_aggregate() { self.layout().size } else { u64::from(SCALAR_SIZES[self.0 as usize]) }
    }

    /// The width of a scalar.
    #[inline]
    pub fn bits(self) -> u32 {
        self.size() as u32 * 8
    }

    #[inline]
    pub fn align(self) -> u32 {
        if self.is_aggregate() { self.layout().align } else { (self.size() as u32).max(1) }
    }

    /// The length of the prefix that holds pointers.
    #[inline]
    pub fn pointer_bytes(self) -> u64 {
        if self.is_aggregate() { self.layout().pointer_bytes } else { u64::from(self == Self::PTR) * 8 }
    }

    #[inline]
    pub fn has_pointers(self) -> bool {
        self.pointer_bytes() != 0
    }

    /// The number of scalars in the value, or `u32::MAX` if it holds an array of several elements.
    #[inline]
    pub fn scalar_count(self) -> u32 {
        if self.is_aggregate() { self.layout().scalars } else { u32::from(self != Self::VOID) }
    }

    /// Whether expansion keeps values of this layout in memory rather than as scalars.
    #[inline]
    pub fn is_large(self) -> bool {
        self.scalar_count() > 6
    }

    /// Field or element `index` of an aggregate.
    #[inline]
    pub fn part(self, index: usize) -> Field {
        match self.shape() {
            Shape::Struct(fields) => fields[index],
            Shape::Array(element, _) => Field { offset: element.size() * index as u64, ty: *element },
            Shape::Scalar(_) => panic!("{self:?} has no parts"),
        }
    }

    /// The fields of a struct; nothing for another layout.
    #[inline]
    pub fn fields(self) -> &'static [Field] {
        match self.shape() {
            Shape::Struct(fields) => fields,
            _ => &[],
        }
    }

    /// Visits each scalar in order, with its offset from `base`.
    pub fn for_each_scalar(self, base: u64, visit: &mut impl FnMut(Field)) {
        self.walk(base, &|ty| ty.size() != 0, visit);
    }

    /// Visits the offset from `base` of each pointer, in order.
    pub fn for_each_pointer(self, base: u64, visit: &mut impl FnMut(u64)) {
        self.walk(base, &Self::has_pointers, &mut |field| visit(field.offset));
    }

    fn walk(self, offset: u64, is_wanted: &impl Fn(Self) -> bool, visit: &mut impl FnMut(Field)) {
        if !is_wanted(self) {
            return;
        }
        if !self.is_aggregate() {
            return visit(Field { offset, ty: self });
        }
        match self.shape() {
            Shape::Array(element, length) => {
                (0..*length)
                    .for_each(|index| element.walk(offset + index * element.size(), is_wanted, visit));
            }
            _ => {
                self.fields().iter().for_each(|field| field.ty.walk(offset + field.offset, is_wanted, visit))
            }
        }
    }

    /// A bit for each word of the pointer prefix, lowest bit first.
    pub fn pointer_mask(self) -> Vec<u8> {
        let mut mask = vec![0; self.pointer_bytes().div_ceil(64) as usize];
        self.for_each_pointer(0, &mut |offset| mask[(offset / 64) as usize] |= 1 << (offset / 8 % 8));
        mask
    }

    /// The canonical form of an integer constant of this type: sign-extended from its width.
    #[inline]
    pub fn wrap(self, value: i64) -> i64 {
        let unused = 64 - self.bits();
        value << unused >> unused
    }

    /// The value of an integer constant of this type, read as unsigned.
    #[inline]
    pub fn unsigned(self, value: i64) -> u64 {
        let unused = 64 - self.bits();
        (value as u64) << unused >> unused
    }

    /// The predeclared layout that the text form calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().position(|&known| known == name).map(|index| Self(index as u32))
    }
}

fn digest(words: impl IntoIterator<Item = u64>) -> u64 {
    let mut hasher = DefaultHasher::new();
    words.into_iter().for_each(|word| hasher.write_u64(word));
    hasher.finish()
}

fn packed(parts: &[Ty]) -> Layout {
    let mut end = 0u64;
    let place = |&ty: &Ty| {
        let offset = end.next_multiple_of(ty.align().into());
        end = offset + ty.size();
        Field { offset, ty }
    };
    let fields = parts.iter().map(place).collect();
    let align = parts.iter().map(|ty| ty.align()).max().unwrap_or(1);
    struct_layout(fields, end.next_multiple_of(align.into()), align)
}

fn struct_layout(fields: Box<[Field]>, size: u64, align: u32) -> Layout {
    let last_with_pointers = fields.iter().rfind(|field| field.ty.has_pointers());
    Layout {
        size,
        align,
        pointer_bytes: last_with_pointers.map_or(0, |field| field.offset + field.ty.pointer_bytes()),
        scalars: fields.iter().fold(0, |count, field| count.saturating_add(field.ty.scalar_count())),
        digest: digest(fields.iter().flat_map(|field| [field.offset, field.ty.digest()]).chain([
            size,
            align.into(),
            0,
        ])),
        shape: Shape::Struct(fields),
    }
}

impl fmt::Debug for Ty {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (NAMES.get(self.0 as usize), self.shape()) {
            (Some(name), _) => formatter.write_str(name),
            (None, Shape::Array(element, length)) => write!(formatter, "[{length}]{element:?}"),
            (None, _) => formatter.debug_set().entries(self.fields().iter().map(|field| field.ty)).finish(),
        }
    }
}
