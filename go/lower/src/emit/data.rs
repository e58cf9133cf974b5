//! Constants, as values and as read-only data.

use gust_base::Name;
use gust_object::{Reloc, RelocKind, Sym, SymKind};
use gust_ssa::{Op, Ty, Value};
use gust_symbols::{constant_data, func_value};
use gust_types::Constant;

use super::Emitter;

/// Read-only data under construction.
pub(crate) struct Data {
    bytes: Vec<u8>,
    relocs: Vec<Reloc>,
    align: u32,
}

impl Data {
    /// A zero value of layout `ty`.
    pub fn new(ty: Ty) -> Self {
        Self { bytes: vec![0; ty.size() as usize], relocs: Vec::new(), align: ty.align() }
    }

    pub fn finish(self) -> Sym {
        constant_data(self.bytes, self.relocs, self.align)
    }

    /// Puts a constant of layout `ty` at `offset`.
    pub fn put(&mut self, offset: u64, constant: Constant, ty: Ty) {
        match constant {
            Constant::String([]) => {}
            Constant::String(text) => {
                self.put_address(offset, Sym::bytes(Name::from_bytes(text)), 0);
                self.put_bits(offset + 8, Ty::I64, text.len() as i64);
            }
            _ if ty.is_aggregate() => {
                for (part, bits) in ty.fields().iter().zip(complex_bits(constant, ty)) {
                    self.put_bits(offset + part.offset, part.ty, bits);
                }
            }
            _ => self.put_bits(offset, ty, scalar_bits(constant, ty)),
        }
    }

    fn put_bits(&mut self, offset: u64, ty: Ty, bits: i64) {
        let size = ty.size() as usize;
        self.bytes[offset as usize..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
    }

    fn put_address(&mut self, offset: u64, target: Sym, addend: i64) {
        self.relocs.push(Reloc::new(offset as u32, RelocKind::Address, target, addend));
    }
}

fn float_bits(value: f64, ty: Ty) -> i64 {
    if ty == Ty::F32 { (value as f32).to_bits().into() } else { value.to_bits() as i64 }
}

fn scalar_bits(constant: Constant, ty: Ty) -> i64 {
    match constant {
        _ if ty.is_float() => float_bits(constant.as_f64().expect("the constant is a number"), ty),
        Constant::Bool(value) => value.into(),
        Constant::Int(value) => ty.wrap(value),
        _ => ty.wrap(constant.as_bits().expect("the constant fits its type") as i64),
    }
}

fn complex_bits(constant: Constant, ty: Ty) -> [i64; 2] {
    let (real, imaginary) = constant.as_complex().expect("the constant is a number");
    [real, imaginary].map(|part| float_bits(part, ty.part(0).ty))
}

impl Emitter<'_> {
    /// A constant of layout `ty`.
    #[inline]
    pub fn constant(&mut self, constant: Constant, ty: Ty) -> Value {
        match constant {
            Constant::String(text) => self.string(text),
            _ if ty.is_aggregate() => {
                let parts =
                    complex_bits(constant, ty).map(|bits| self.op_int(Op::Const, ty.part(0).ty, bits, &[]));
                self.op(Op::Make, ty, &parts)
            }
            _ => self.op_int(Op::Const, ty, scalar_bits(constant, ty), &[]),
        }
    }

    pub fn string(&mut self, text: &[u8]) -> Value {
        let data = match text {
            [] => self.zero(Ty::PTR),
            _ => self.addr(Ty::PTR, Sym::bytes(Name::from_bytes(text))),
        };
        let length = self.word(text.len() as i64);
        self.op(Op::Make, Ty::STRING, &[data, length])
    }

    /// The bytes of a string that is a constant.
    pub fn string_constant(&self, string: Value) -> Option<&'static [u8]> {
        let &[data, length] = self.func.args(string) else { return None };
        let (data, length) = (&self.func[data], self.func.constant(length)?);
        match data.op {
            _ if self.func[string].op != Op::Make => None,
            _ if length == 0 => Some(&[]),
            Op::Addr => match data.sym.kind() {
                SymKind::Bytes(text) => text.as_bytes().get(data.int as usize..)?.get(..length as usize),
                _ => None,
            },
            _ => None,
        }
    }

    /// The address of read-only data that holds `value`, if that is known before the program runs.
    pub(super) fn static_copy(&mut self, value: Value) -> Option<Value> {
        let ty = self.ty(value);
        let sym = match self.func[value].op {
            Op::Zero if ty.size() <= gust_abi::limits::ZERO_VALUE_BYTES => gust_symbols::zeros(ty.size()),
            _ if ty.is_large() || !self.is_static(value) => return None,
            _ => {
                let mut data = Data::new(ty);
                self.put_static(&mut data, 0, value);
                data.finish()
            }
        };
        Some(self.addr(Ty::PTR, sym))
    }

    fn is_static(&self, value: Value) -> bool {
        match self.func[value].op {
            Op::Const | Op::Zero | Op::Addr => true,
            Op::Make => self.func.args(value).iter().all(|&part| self.is_static(part)),
            Op::MakeClosure => self.func.args(value).is_empty(),
            _ => false,
        }
    }

    fn put_static(&self, data: &mut Data, offset: u64, value: Value) {
        let inst = &self.func[value];
        match inst.op {
            Op::Const => data.put_bits(offset, inst.ty, inst.int),
            Op::Addr => data.put_address(offset, inst.sym, inst.int),
            Op::MakeClosure => data.put_address(offset, func_value(inst.sym), 0),
            _ => {
                for (index, &part) in self.func.args(value).iter().enumerate() {
                    self.put_static(data, offset + inst.ty.part(index).offset, part);
                }
            }
        }
    }
}
