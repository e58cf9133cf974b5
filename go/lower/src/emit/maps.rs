//! Operations on maps and channels, which the runtime carries out.

use gust_abi::limits::{MAP_GROUP_SLOTS, MAP_MAX_INLINE_BYTES, ZERO_VALUE_BYTES};
use gust_base::name;
use gust_ssa::{AllocFlags, Op, Ty, Value};
use gust_symbols::{Comparison, comparison, map_group, zeros};
use gust_types::{TypeId, TypeKind};

use super::{EVEN, Emitter, LIKELY, Place, Typed, UNLIKELY, Values};
use crate::layout::layout;
use crate::routines::Routine;

const MAPS_PACKAGE: &str = "internal/runtime/maps";
/// The control word of a group whose slots are all empty.
const EMPTY_GROUP: u64 = 0x8080_8080_8080_8080;

/// How the runtime takes the key of a map; an index into a list of routines.
#[derive(Clone, Copy, PartialEq, Eq)]
enum KeyForm {
    Address,
    Bits32,
    Bits64,
    String,
}

/// The key and element types of a map.
pub(crate) fn key_and_elem(map: TypeId) -> (TypeId, TypeId) {
    let TypeKind::Map { key, elem } = *map.underlying_kind() else { panic!("{map} is not a map") };
    (key, elem)
}

impl Emitter<'_> {
    /// The descriptor of a map or channel type. The runtime reads nothing that its name would add.
    fn container_word(&mut self, ty: TypeId) -> Value {
        self.type_word(ty.underlying())
    }

    /// The arguments that all of the runtime's keyed routines start with.
    fn keyed(&mut self, map: Typed, key: Place) -> (KeyForm, Values) {
        let (key_type, elem) = key_and_elem(map.ty);
        let whole = layout(key_type);
        let (form, passed) = match (comparison(key_type), whole.size()) {
            _ if elem.size() > MAP_MAX_INLINE_BYTES => (KeyForm::Address, whole),
            (Comparison::Memory, 4) => (KeyForm::Bits32, Ty::I32),
            (Comparison::Memory, 8) => {
                (KeyForm::Bits64, if whole.has_pointers() { Ty::PTR } else { Ty::I64 })
            }
            (Comparison::String, _) => (KeyForm::String, Ty::STRING),
            _ => (KeyForm::Address, whole),
        };
        let key = match key {
            Place::Value(value) if form == KeyForm::Address => self.readable_copy(value),
            _ if form == KeyForm::Address => self.address(key),
            _ if whole == passed => self.read(key, whole),
            Place::Value(value) if whole.scalar_count() == 1 => self.only_scalar(value),
            _ => {
                let address = self.address(key);
                self.load(passed, address)
            }
        };
        (form, Values::from_slice(&[self.container_word(map.ty), map.value, key]))
    }

    /// The address of a copy of `value` for the runtime to read.
    pub fn readable_copy(&mut self, value: Value) -> Value {
        self.static_copy(value).unwrap_or_else(|| self.spill(value))
    }

    /// The address of `map[key]` or of a zero, and for `N` = 2 whether the key is present.
    pub fn map_lookup<const N: usize>(&mut self, map: Typed, key: Place) -> [Value; N] {
        use Routine::*;
        let (form, mut args) = self.keyed(map, key);
        let size = key_and_elem(map.ty).1.size();
        let routines = match N {
            1 => [MapGet, MapGet32, MapGet64, MapGetString, MapGetLarge],
            _ => [MapFind, MapFind32, MapFind64, MapFindString, MapFindLarge],
        };
        if size > ZERO_VALUE_BYTES {
            args.push(self.addr(Ty::PTR, zeros(size)));
            return self.routine(routines[4], &args);
        }
        self.routine(routines[form as usize], &args)
    }

    /// The address of the element for `key`, which is added if need be.
    pub fn map_slot(&mut self, map: Typed, key: Place) -> Value {
        let (form, args) = self.keyed(map, key);
        let routine = match (form, key_and_elem(map.ty).0.has_pointers()) {
            (KeyForm::Address, true) => Routine::MapInsert,
            (KeyForm::Address, false) => Routine::MapInsertPlain,
            (KeyForm::Bits32, _) => Routine::MapInsert32,
            (KeyForm::Bits64, true) => Routine::MapInsertPointer,
            (KeyForm::Bits64, false) => Routine::MapInsert64,
            (KeyForm::String, _) => Routine::MapInsertString,
        };
        self.routine_value(routine, &args)
    }

    pub fn map_delete(&mut self, map: Typed, key: Place) {
        use Routine::*;
        let (form, args) = self.keyed(map, key);
        self.run([MapDelete, MapDelete32, MapDelete64, MapDeleteString][form as usize], &args);
    }

    pub fn map_clear(&mut self, map: Typed) {
        let args = [self.container_word(map.ty), map.value];
        self.run(Routine::MapClear, &args);
    }

    pub fn map_length(&mut self, map: Value) -> Value {
        let (zero, mut done) = (self.word(0), self.join());
        let is_nil = self.compare_with(Op::Eq, map, 0);
        self.join_if(is_nil, UNLIKELY, &mut done, [zero]);
        let length = self.read(Place::Memory(map), Ty::I64);
        self.merge(done, [length])[0]
    }

    /// `make(ty, hint)`. A map that does not escape is in the frame, and so is its first group.
    pub fn make_map(&mut self, ty: TypeId, hint: Value) -> Value {
        let header_type = self.runtime_type(MAPS_PACKAGE, name!("Map"));
        let header = self.optional_buffer(layout(header_type), AllocFlags::empty());
        let add_group = |code: &mut Self| {
            let group = code.optional_buffer(layout(map_group(ty)), AllocFlags::empty());
            // What the header points at can escape although the header does not.
            let in_frame = code.compare_with(Op::Ne, group, 0);
            code.when(in_frame, LIKELY, |code| {
                let control = code.word(EMPTY_GROUP as i64);
                code.write(group, control);
                code.write_field(header, header_type, name!("dirPtr"), group);
            });
        };
        let in_frame = self.compare_with(Op::Ne, header, 0);
        if self.upper_bound(hint) > MAP_GROUP_SLOTS {
            if self.func.constant(hint).is_none() {
                let is_small = self.compare_with(Op::LessEq, hint, MAP_GROUP_SLOTS as i64);
                let has_group = self.binary(Op::And, in_frame, is_small);
                self.when(has_group, EVEN, add_group);
            }
            let descriptor = self.container_word(ty);
            return self.routine_value(Routine::MakeMap, &[descriptor, hint, header]);
        }
        let (in_heap, mut done) = (self.new_block(), self.join());
        self.jump_unless(in_frame, EVEN, in_heap);
        add_group(self);
        let seed = self.routine_value(Routine::Random, &[]);
        self.write_field(header, header_type, name!("seed"), seed);
        self.arrive(&mut done, [header]);
        self.start(in_heap);
        let allocated = self.routine(Routine::MakeSmallMap, &[]);
        self.merge(done, allocated)[0]
    }

    /// Starts an iteration. The iterator's first two words point at the key, or are nil, and the element.
    pub fn map_iterator(&mut self, map: Typed) -> Value {
        let iterator = self.temporary(layout(self.runtime_type(MAPS_PACKAGE, name!("Iter"))));
        let descriptor = self.container_word(map.ty);
        self.run(Routine::MapStart, &[descriptor, map.value, iterator]);
        iterator
    }

    pub fn make_channel(&mut self, ty: TypeId, size: Value) -> Value {
        let descriptor = self.container_word(ty);
        self.routine_value(Routine::MakeChannel, &[descriptor, size])
    }
}
