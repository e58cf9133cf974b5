//! Sizes, alignments, pointer words and comparability, by the rules of Go's compiler for amd64.
//!
//! Laying out a type visits all that it contains, so this is also where a type that contains itself is
//! found. An instance's origin is laid out first, which catches generic types that grow without end.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};

use bitflags::bitflags;
use gust_base::name;

use super::{Basic, Field, TypeId, TypeKind};
use crate::ObjId;

const WORD: u64 = 8;

/// Sizes stop growing here, which is above any that is allowed.
const SATURATED: u64 = 1 << 63;

bitflags! {
    /// What a type inherits from the types that it contains.
    #[derive(Clone, Copy, Default)]
    struct Traits: u8 {
        const NOT_IN_HEAP = 1;
        const INCOMPARABLE = 2;
        const HOLDS_INTERFACE = 4;
        const HOLDS_PARAM = 8;
    }
}

#[derive(Clone, Copy)]
struct Layout {
    size: u64,
    align: u8,
    traits: Traits,
}

/// A published [`Layout`]; `align` is 0 until then.
#[derive(Default)]
pub(super) struct LayoutCache {
    size: AtomicU64,
    align: AtomicU8,
    traits: AtomicU8,
}

thread_local! {
    /// The named types that this thread is laying out, outermost first.
    static IN_PROGRESS: RefCell<Vec<TypeId>> = const { RefCell::new(Vec::new()) };
}

impl Layout {
    const EMPTY: Self = Self { size: 0, align: 1, traits: Traits::empty() };

    const fn words(count: u64, traits: Traits) -> Self {
        Self { size: count * WORD, align: WORD as u8, traits }
    }

    fn of_basic(basic: Basic) -> Self {
        let align = if basic == Basic::Complex64 { 4 } else { basic.size().clamp(1, WORD) };
        Self { size: basic.size(), align: align as u8, traits: Traits::empty() }
    }

    /// Lays out `types` one after another, telling `place` each offset.
    fn of_sequence(types: impl Iterator<Item = TypeId>, mut place: impl FnMut(u64)) -> Self {
        let mut whole = Self::EMPTY;
        let mut last_size = 0;
        for ty in types {
            let part = ty.layout();
            let offset = whole.size.next_multiple_of(part.align.into());
            place(offset);
            whole.size = offset.saturating_add(part.size).min(SATURATED);
            whole.align = whole.align.max(part.align);
            whole.traits |= part.traits;
            last_size = part.size;
        }
        // The address of an empty last field must not point at the next object.
        let padding = u64::from(whole.size > 0 && last_size == 0);
        whole.size = (whole.size + padding).next_multiple_of(whole.align.into()).min(SATURATED);
        whole
    }
}

fn field_types(fields: &[Field]) -> impl Iterator<Item = TypeId> {
    fields.iter().map(|field| field.ty)
}

impl TypeId {
    #[inline]
    fn layout(self) -> Layout {
        let cache = &self.data().layout;
        match cache.align.load(Ordering::Acquire) {
            0 => crate::check::deferring_checks(|| self.lay_out()),
            align => Layout {
                size: cache.size.load(Ordering::Relaxed),
                align,
                traits: Traits::from_bits_retain(cache.traits.load(Ordering::Relaxed)),
            },
        }
    }

    #[cold]
    fn lay_out(self) -> Layout {
        let layout = match *self.kind() {
            TypeKind::Basic(basic) => Layout::of_basic(basic),
            TypeKind::Pointer(_) | TypeKind::Chan { .. } => Layout::words(1, Traits::empty()),
            TypeKind::Map { .. } | TypeKind::Signature(_) => Layout::words(1, Traits::INCOMPARABLE),
            TypeKind::Slice(_) => Layout::words(3, Traits::INCOMPARABLE),
            TypeKind::Interface(ref interface) => {
                // A constraint may not contain itself by way of its terms either.
                interface.terms.iter().flatten().for_each(|term| _ = term.ty.layout());
                Layout::words(2, Traits::HOLDS_INTERFACE)
            }
            TypeKind::Param(_) => Layout { traits: Traits::HOLDS_PARAM, ..Layout::EMPTY },
            TypeKind::Array { elem, len } => {
                let elem = elem.layout();
                Layout { size: elem.size.saturating_mul(len).min(SATURATED), ..elem }
            }
            TypeKind::Struct(ref fields) => Layout::of_sequence(field_types(fields), |_| {}),
            TypeKind::Tuple(elements) => Layout::of_sequence(elements.iter(), |_| {}),
            TypeKind::Named { obj, .. } => self.lay_out_named(obj),
        };
        let cache = &self.data().layout;
        cache.size.store(layout.size, Ordering::Relaxed);
        cache.traits.store(layout.traits.bits(), Ordering::Relaxed);
        cache.align.store(layout.align, Ordering::Release);
        layout
    }

    fn lay_out_named(self, obj: ObjId) -> Layout {
        let origin = obj.ty();
        if self != origin {
            origin.layout();
            if origin.underlying() == Self::INVALID {
                return self.invalidate();
            }
        }
        if self.data().laying_out.swap(true, Ordering::Relaxed) {
            let cycle = IN_PROGRESS.with_borrow(|stack| {
                stack.iter().position(|&outer| outer == self).map(|start| stack[start..].to_vec())
            });
            if let Some(cycle) = cycle {
                let objects: Vec<_> = cycle.iter().filter_map(|ty| Some(ty.named()?.0)).collect();
                crate::check::report_cycle(&objects);
                return self.invalidate();
            }
        }
        IN_PROGRESS.with_borrow_mut(|stack| stack.push(self));
        let underlying = self.underlying();
        // Going by the type that it is defined from puts that on the path of a cycle.
        let source = obj.data().defined_from.get().filter(|_| underlying != Self::INVALID && self == origin);
        let mut layout = source.unwrap_or(&underlying).layout();
        IN_PROGRESS.with_borrow_mut(Vec::pop);
        let path = obj.package().map_or("", |pkg| pkg.path().as_str());
        if obj.name() == name!("nih") && path == "internal/runtime/sys" {
            layout.traits |= Traits::NOT_IN_HEAP;
        } else if obj.name() == name!("align64") && matches!(path, "sync/atomic" | "internal/runtime/atomic")
        {
            layout.align = WORD as u8;
        }
        layout
    }

    /// Cuts a cycle, so that nothing that walks types afterwards has to look out for it.
    fn invalidate(self) -> Layout {
        self.data().underlying.store(Self::INVALID.0, Ordering::Release);
        Layout::EMPTY
    }

    /// The size in bytes.
    #[inline]
    pub fn size(self) -> u64 {
        self.layout().size
    }

    /// The alignment in bytes.
    #[inline]
    pub fn align(self) -> u64 {
        self.layout().align.into()
    }

    /// Whether values of the type live outside the collected heap, so that pointers to them are scalars.
    pub fn not_in_heap(self) -> bool {
        self.layout().traits.contains(Traits::NOT_IN_HEAP)
    }

    /// Whether `==` is defined on a type that has no type parameters.
    pub fn is_comparable(self) -> bool {
        !self.layout().traits.contains(Traits::INCOMPARABLE)
    }

    /// Whether the size depends on a type parameter.
    pub(crate) fn holds_param(self) -> bool {
        self.layout().traits.contains(Traits::HOLDS_PARAM)
    }

    /// Whether the type is or contains an interface, so that `==` on it may panic.
    pub fn holds_interface(self) -> bool {
        self.layout().traits.contains(Traits::HOLDS_INTERFACE)
    }

    /// The offset of each field of a struct (or element of a tuple); empty for any other type.
    pub fn field_offsets(self) -> &'static [u64] {
        let data = self.underlying().data();
        if let Some(offsets) = data.field_offsets.get() {
            return offsets;
        }
        let mut offsets = Vec::new();
        match data.kind {
            TypeKind::Struct(ref fields) => Layout::of_sequence(field_types(fields), |at| offsets.push(at)),
            TypeKind::Tuple(elements) => Layout::of_sequence(elements.iter(), |at| offsets.push(at)),
            _ => return &[],
        };
        data.field_offsets.get_or_init(|| offsets.leak())
    }

    /// The length of the prefix of a value that ends with its last pointer word.
    #[inline]
    pub fn pointer_bytes(self) -> u64 {
        let slot = &self.data().pointer_bytes;
        if slot.load(Ordering::Relaxed) == u64::MAX {
            slot.store(self.find_pointer_bytes(), Ordering::Relaxed);
        }
        slot.load(Ordering::Relaxed)
    }

    /// Whether the collector must scan values of the type.
    #[inline]
    pub fn has_pointers(self) -> bool {
        self.pointer_bytes() != 0
    }

    #[cold]
    fn find_pointer_bytes(self) -> u64 {
        let end_of_last = |types: &mut dyn Iterator<Item = Self>| {
            let parts = types.zip(self.field_offsets()).filter(|(ty, _)| ty.has_pointers());
            parts.last().map_or(0, |(ty, offset)| offset.saturating_add(ty.pointer_bytes()))
        };
        match *self.kind() {
            TypeKind::Pointer(elem) | TypeKind::Slice(elem) if elem.not_in_heap() => 0,
            TypeKind::Basic(Basic::String | Basic::UnsafePointer)
            | TypeKind::Pointer(_)
            | TypeKind::Slice(_)
            | TypeKind::Map { .. }
            | TypeKind::Chan { .. }
            | TypeKind::Signature(_) => WORD,
            TypeKind::Interface(_) => 2 * WORD,
            TypeKind::Array { elem, len } if len > 0 && elem.has_pointers() => {
                self.size() - elem.size() + elem.pointer_bytes()
            }
            TypeKind::Basic(_) | TypeKind::Param(_) | TypeKind::Array { .. } => 0,
            TypeKind::Struct(ref fields) => end_of_last(&mut field_types(fields)),
            TypeKind::Tuple(elements) => end_of_last(&mut elements.iter()),
            TypeKind::Named { .. } => self.underlying().pointer_bytes(),
        }
    }

    /// Whether an interface holds a value of the type itself, and not a pointer to a copy.
    pub fn is_direct_in_interface(self) -> bool {
        self.size() == WORD && self.pointer_bytes() == WORD
    }
}
