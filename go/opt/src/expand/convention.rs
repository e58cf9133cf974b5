//! Go's assignment of parameters and results to registers and the stack.

use gust_object::Abi;
use gust_ssa::Ty;
use smallvec::SmallVec;

/// How many registers carry arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    pub integer: u32,
    pub float: u32,
}

/// Where one parameter or result goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub ty: Ty,
    pub in_registers: bool,
    /// In the argument area: of the value or, for a parameter in registers, of its spill slot.
    pub offset: u32,
}

pub(super) type Places = SmallVec<[Place; 8]>;

/// The places of a call's values.
pub(super) struct Convention {
    pub params: Places,
    pub results: Places,
    pub area_size: u32,
}

impl Convention {
    pub fn new(
        params: impl Iterator<Item = Ty>,
        results: impl Iterator<Item = Ty>,
        abi: Abi,
        registers: Registers,
    ) -> Self {
        let registers = if abi == Abi::Internal { registers } else { Registers::default() };
        let mut area = Area { size: 0 };
        let mut params = area.assign(params, registers);
        let results = area.assign(results, registers);
        for param in params.iter_mut().filter(|param| param.in_registers) {
            param.offset = area.reserve(param.ty);
        }
        Self { params, results, area_size: area.size.next_multiple_of(8) as u32 }
    }
}

struct Area {
    size: u64,
}

impl Area {
    fn assign(&mut self, types: impl Iterator<Item = Ty>, mut free: Registers) -> Places {
        let place = |ty| {
            let in_registers = free.take(ty);
            Place { ty, in_registers, offset: if in_registers { 0 } else { self.reserve(ty) } }
        };
        let places = types.map(place).collect();
        self.size = self.size.next_multiple_of(8);
        places
    }

    fn reserve(&mut self, ty: Ty) -> u32 {
        let offset = self.size.next_multiple_of(ty.align().into());
        self.size = offset + ty.size();
        offset as u32
    }
}

impl Registers {
    /// Takes the registers for all of a value, or none.
    fn take(&mut self, ty: Ty) -> bool {
        let count = ty.scalar_count();
        if ty.size() == 0 || count > self.integer + self.float {
            return false;
        }
        let mut floats = 0;
        ty.for_each_scalar(0, &mut |field| floats += u32::from(field.ty.is_float()));
        let fits = floats <= self.float && count - floats <= self.integer;
        if fits {
            self.float -= floats;
            self.integer -= count - floats;
        }
        fits
    }

    /// Counts one more register for a scalar, and gives its index among those of its class.
    pub(super) fn next(&mut self, ty: Ty) -> i64 {
        let used = if ty.is_float() { &mut self.float } else { &mut self.integer };
        *used += 1;
        i64::from(*used - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_does_not_fit_leaves_the_registers_to_later_ones() {
        let pair = Ty::array(Ty::I64, 2);
        let registers = Registers { integer: 3, float: 1 };
        let params = [Ty::I8, Ty::SLICE, pair, Ty::STRING].into_iter();
        let convention = Convention::new(params, [pair, Ty::F64].into_iter(), Abi::Internal, registers);
        let layout =
            |places: &Places| places.iter().map(|at| (at.in_registers, at.offset)).collect::<Vec<_>>();
        assert_eq!(layout(&convention.params), [(true, 56), (false, 0), (false, 24), (true, 64)]);
        assert_eq!(layout(&convention.results), [(false, 40), (true, 0)]);
        assert_eq!(convention.area_size, 80);
    }
}
