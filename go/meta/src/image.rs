//! The contents of a variable at start-up, with the anonymous objects that it points at.

use std::borrow::Cow;

use gust_abi::limits::WORD;
use gust_base::Name;
use gust_object::{Blob, Need, Reloc, RelocKind, Section, Sym};
use gust_symbols::{Item, link_name, mark_pointers};
use gust_types::{Constant, ObjId, TypeId};

/// One object: `count` values of a type.
#[derive(Clone)]
struct Piece {
    elem: TypeId,
    count: u64,
    is_read_only: bool,
    /// What lies past these is zero.
    bytes: Cow<'static, [u8]>,
    relocs: Vec<Reloc>,
}

/// A place in one of an image's objects.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    piece: u32,
    pub offset: u64,
}

impl Place {
    /// The start of the variable itself.
    pub(crate) const VARIABLE: Self = Self { piece: 0, offset: 0 };

    pub(crate) fn plus(self, offset: u64) -> Self {
        Self { offset: self.offset + offset, ..self }
    }
}

/// How far an image had got, for [`Image::undo`].
#[derive(Clone, Copy)]
pub(crate) struct Checkpoint {
    place: Place,
    pieces: usize,
    relocs: usize,
}

/// A variable and its anonymous objects. All start as zero.
#[derive(Clone)]
pub(crate) struct Image {
    var: ObjId,
    pieces: Vec<Piece>,
}

impl Image {
    pub(crate) fn new(var: ObjId) -> Self {
        let mut image = Self { var, pieces: Vec::with_capacity(1) };
        image.add(var.ty(), 1);
        image
    }

    /// Adds an object of `count` values.
    pub(crate) fn add(&mut self, elem: TypeId, count: u64) -> Place {
        self.pieces.push(Piece {
            elem,
            count,
            is_read_only: false,
            bytes: Cow::default(),
            relocs: Vec::new(),
        });
        Place { piece: self.pieces.len() as u32 - 1, offset: 0 }
    }

    /// Adds an object that holds `bytes`.
    pub(crate) fn add_bytes(&mut self, bytes: &'static [u8]) -> Place {
        let place = self.add(TypeId::BYTE, bytes.len() as u64);
        self.piece(place).bytes = bytes.into();
        place
    }

    /// Says that the program never writes to the object of `place`.
    pub(crate) fn freeze(&mut self, place: Place) {
        self.piece(place).is_read_only = true;
    }

    pub(crate) fn object_count(&self) -> usize {
        self.pieces.len()
    }

    /// The symbol of the object of `place`.
    pub(crate) fn sym(&self, place: Place) -> Sym {
        let owner = Item::Var(self.var).sym();
        if place.piece == 0 { owner } else { Item::Static { owner, index: place.piece }.sym() }
    }

    fn piece(&mut self, place: Place) -> &mut Piece {
        &mut self.pieces[place.piece as usize]
    }

    #[inline]
    pub(crate) fn write(&mut self, place: Place, data: &[u8]) {
        let bytes = self.piece(place).bytes.to_mut();
        let range = place.offset as usize..place.offset as usize + data.len();
        if bytes.len() < range.end {
            bytes.resize(range.end, 0);
        }
        bytes[range].copy_from_slice(data);
    }

    pub(crate) fn write_address(&mut self, place: Place, target: Sym, addend: u64) {
        self.write(place, &[0; WORD as usize]);
        self.piece(place).relocs.push(Reloc::new(
            place.offset as u32,
            RelocKind::Address,
            target,
            addend as i64,
        ));
    }

    pub(crate) fn write_pointer(&mut self, place: Place, target: Place) {
        self.write_address(place, self.sym(target), target.offset);
    }

    pub(crate) fn write_string(&mut self, place: Place, data: Sym, len: u64) {
        self.write_address(place, data, 0);
        self.write(place.plus(WORD), &len.to_le_bytes());
    }

    pub(crate) fn write_slice(&mut self, place: Place, elements: Place, len: u64) {
        self.write_pointer(place, elements);
        self.write(place.plus(WORD), [len.to_le_bytes(); 2].as_flattened());
    }

    /// Writes a constant of the basic type `ty`.
    #[inline]
    pub(crate) fn write_constant(&mut self, place: Place, ty: TypeId, value: Constant) {
        match value {
            _ if value.is_zero() => {}
            Constant::Bool(_) => self.write(place, &[1]),
            Constant::String(text) => {
                self.write_string(place, Sym::bytes(Name::from_bytes(text)), text.len() as u64)
            }
            _ if ty.is_integer() => {
                let bits = value.as_bits().expect("the constant fits its type");
                self.write(place, &bits.to_le_bytes()[..ty.size() as usize]);
            }
            _ => {
                let (real, imaginary) = value.as_complex().expect("the constant is a number");
                let parts = &[real, imaginary][..1 + usize::from(ty.is_complex())];
                let size = ty.size() / parts.len() as u64;
                for (index, &part) in parts.iter().enumerate() {
                    let bits = if size == 4 { (part as f32).to_bits().into() } else { part.to_bits() };
                    self.write(place.plus(index as u64 * size), &bits.to_le_bytes()[..size as usize]);
                }
            }
        }
    }

    /// Copies the variable of `source`. The copy points at the same anonymous objects.
    pub(crate) fn write_copy(&mut self, place: Place, source: &Self) {
        let variable = &source.pieces[0];
        self.write(place, &variable.bytes);
        let moved = |reloc: &Reloc| Reloc { offset: reloc.offset + place.offset as u32, ..*reloc };
        self.piece(place).relocs.extend(variable.relocs.iter().map(moved));
    }

    /// Prepares for undoing the writing of a value at `place`.
    pub(crate) fn checkpoint(&self, place: Place) -> Checkpoint {
        let relocs = self.pieces[place.piece as usize].relocs.len();
        Checkpoint { place, pieces: self.pieces.len(), relocs }
    }

    /// Forgets the value of `size` bytes that was begun at the checkpoint.
    pub(crate) fn undo(&mut self, checkpoint: Checkpoint, size: u64) {
        self.pieces.truncate(checkpoint.pieces);
        let piece = self.piece(checkpoint.place);
        piece.relocs.truncate(checkpoint.relocs);
        let written = piece.bytes.to_mut().iter_mut().skip(checkpoint.place.offset as usize);
        written.take(size as usize).for_each(|byte| *byte = 0);
    }

    /// The blobs, the variable's first.
    pub(crate) fn into_blobs(mut self) -> Vec<(Sym, Blob)> {
        let pieces = std::mem::take(&mut self.pieces);
        let to_blob = |(piece, index): (Piece, u32)| {
            let sym = self.sym(Place { piece: index, offset: 0 });
            (sym, piece.into_blob(link_name(sym)))
        };
        pieces.into_iter().zip(0..).map(to_blob).collect()
    }
}

impl Piece {
    fn into_blob(self, name: Name) -> Blob {
        let Self { elem, count, is_read_only, bytes, relocs } = self;
        let section = if is_read_only { Section::ReadOnly } else { Section::Data };
        let size = elem.size() * count;
        let mut pointer_mask = Vec::new();
        if !is_read_only && elem.has_pointers() {
            pointer_mask.resize(size.div_ceil(8 * WORD) as usize, 0);
            (0..count).for_each(|index| mark_pointers(elem, index * elem.size(), &mut pointer_mask));
        }
        // As under Go's linker, a large object is aligned for vector loads, which assembly relies on.
        let align = elem.align().max(if size >= 32 { 32 } else { 1 << size.max(1).ilog2() });
        let needs = in_interface_needs(&relocs);
        Blob { size, relocs, pointer_mask, needs, ..Blob::new(name, section, align as u32, bytes) }
    }
}

/// Static data holds a descriptor's address only as the first word of an interface.
fn in_interface_needs(relocs: &[Reloc]) -> Vec<Need> {
    let descriptors = relocs.iter().filter(|reloc| matches!(Item::of(reloc.target), Some(Item::Type(_))));
    descriptors.map(|reloc| Need::InInterface(reloc.target)).collect()
}
