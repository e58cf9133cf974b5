//! The symbols that describe types to the runtime.

use gust_abi::limits::{MAP_GROUP_SLOTS, MAP_MAX_INLINE_BYTES, MAX_MASKED_BYTES, WORD};
use gust_base::{Name, name};
use gust_object::Sym;
use gust_types::{Field, TypeId, TypeKind};

use crate::Item;
use crate::memo::Memo;

/// The descriptor of `ty`.
#[inline]
pub fn descriptor(ty: TypeId) -> Sym {
    static DESCRIPTORS: Memo = Memo::new();
    DESCRIPTORS.item(ty, || Item::Type(ty).sym())
}

/// A descriptor that serves to allocate, copy and clear values of `ty`, and for nothing that reflection
/// sees. Types of one layout share it, and it does not bring in the descriptors of their parts.
#[inline]
pub fn storage(ty: TypeId) -> Sym {
    static STORAGE: Memo = Memo::new();
    STORAGE.item(ty, || {
        if ty.pointer_bytes() > MAX_MASKED_BYTES {
            return descriptor(ty);
        }
        layout_descriptor(ty.size(), ty.align() as u32, &pointer_mask(ty))
    })
}

/// The [`storage`] descriptor of a layout, whose `mask` is as [`pointer_mask`] gives it.
pub fn layout_descriptor(size: u64, align: u32, mask: &[u8]) -> Sym {
    Item::Storage { size, align: align as u8, mask: Name::from_bytes(mask) }.sym()
}

/// The itab of the concrete type `ty` in `interface`, which has methods.
#[inline]
pub fn itab(ty: TypeId, interface: TypeId) -> Sym {
    Item::Itab { ty, interface }.sym()
}

/// The struct in which a map of type `map` keeps a group of keys and elements.
pub fn map_group(map: TypeId) -> TypeId {
    let TypeKind::Map { key, elem } = *map.underlying_kind() else { panic!("the type is not a map") };
    let field = |name, ty| Field { name, pkg: None, ty, embedded: false, tag: None };
    let stored = |ty: TypeId| if ty.size() > MAP_MAX_INLINE_BYTES { ty.pointer_to() } else { ty };
    let slot = TypeId::structure(&[field(name!("key"), stored(key)), field(name!("elem"), stored(elem))]);
    TypeId::structure(&[
        field(name!("ctrl"), TypeId::UINT64),
        field(name!("slots"), slot.array_of(MAP_GROUP_SLOTS)),
    ])
}

/// A bit for each word of `ty`, up to its last pointer, lowest bit first.
pub fn pointer_mask(ty: TypeId) -> Vec<u8> {
    let mut mask = vec![0; ty.pointer_bytes().div_ceil(8 * WORD) as usize];
    mark_parts(ty, 0, &mut mask);
    mask
}

/// Sets the bit of each pointer word of a `ty` that lies at `offset`.
pub fn mark_pointers(ty: TypeId, offset: u64, mask: &mut [u8]) {
    static STRUCT_MASKS: Memo = Memo::new();
    if !(1..=MAX_MASKED_BYTES).contains(&ty.pointer_bytes()) || ty.fields().is_empty() {
        return mark_parts(ty, offset, mask);
    }
    // Remembering these keeps deeply nested structs from being walked once for each level.
    let own = STRUCT_MASKS.name(ty, || Name::from_bytes(&pointer_mask(ty))).as_bytes();
    let (start, shift) = ((offset / WORD / 8) as usize, offset / WORD % 8);
    for (index, &bits) in own.iter().enumerate() {
        let [low, high] = (u16::from(bits) << shift).to_le_bytes();
        mask[start + index] |= low;
        if high != 0 {
            mask[start + index + 1] |= high;
        }
    }
}

fn mark_parts(ty: TypeId, offset: u64, mask: &mut [u8]) {
    let pointer_bytes = ty.pointer_bytes();
    if pointer_bytes == 0 {
        return;
    }
    match *ty.underlying_kind() {
        TypeKind::Array { elem, len } => {
            let size = elem.size();
            (0..len).for_each(|index| mark_pointers(elem, offset + index * size, mask));
        }
        TypeKind::Struct(ref fields) => {
            for (field, field_offset) in fields.iter().zip(ty.field_offsets()) {
                mark_pointers(field.ty, offset + field_offset, mask);
            }
        }
        // Every other type has one pointer, which ends its pointer prefix.
        _ => {
            let word = (offset + pointer_bytes) / WORD - 1;
            mask[(word / 8) as usize] |= 1 << (word % 8);
        }
    }
}

#[cfg(test)]
mod tests {
    use gust_base::Name;
    use gust_types::{Field, TypeId};

    use super::{map_group, pointer_mask};

    #[test]
    fn a_nested_mask_is_shifted_across_bytes() {
        let field = |name, ty| Field { name: Name::new(name), pkg: None, ty, embedded: false, tag: None };
        let inner = TypeId::structure(&[field("S", TypeId::STRING), field("I", TypeId::ANY)]);
        let outer = TypeId::structure(&[field("N", TypeId::INT.array_of(6)), field("A", inner.array_of(2))]);
        assert_eq!(pointer_mask(inner), [0b1001]);
        assert_eq!(pointer_mask(outer), [0b0100_0000, 0b0010_0110]);
    }

    #[test]
    fn a_group_pads_an_empty_element_and_points_at_a_large_one() {
        let group = |elem| map_group(TypeId::map(TypeId::INT64, elem));
        assert_eq!(group(TypeId::structure(&[])).size(), 8 + 8 * 16);
        assert_eq!(pointer_mask(group(TypeId::BYTE.array_of(129))), [0b0101_0100, 0b0101_0101, 1]);
    }
}
