//! The variables of a function that was compiled with `-N`.
//!
//! Each lives in one place for the whole function. A block's code is that of its lines, so scopes
//! need no table of their own.

use gust_object::dwarf::{Entry, push_signed_varint};
use gust_object::{Role, Variable, push_varint};

use super::lines::Row;
use super::scopes::{FUNCTION, Scopes};
use crate::bytes::Put;

/// The first and last line of each block that declares a variable, every block before those in it.
pub(super) struct Blocks(Vec<(u32, u32)>);

fn order(&(first, last): &(u32, u32)) -> (u32, std::cmp::Reverse<u32>) {
    (first, std::cmp::Reverse(last))
}

impl Blocks {
    pub fn of(variables: &[Variable]) -> Self {
        let mut blocks: Vec<_> = variables.iter().filter_map(|variable| variable.block).collect();
        blocks.sort_unstable_by_key(order);
        blocks.dedup();
        Self(blocks)
    }

    /// The block that a variable is declared in.
    pub fn index_of(&self, variable: &Variable) -> u32 {
        let found = variable.block.and_then(|block| self.0.binary_search_by_key(&order(&block), order).ok());
        found.map_or(FUNCTION, |index| index as u32)
    }

    /// Makes `scopes` the tree of the blocks, for a function of `size` bytes.
    pub fn read(&self, rows: &[Row], size: u32, scopes: &mut Scopes) {
        let mut parents: Vec<u32> = Vec::with_capacity(self.0.len());
        // The innermost block before `from` that goes on to the line `last`.
        let enclosing = |parents: &[u32], from: usize, last: u32| {
            let outward = std::iter::successors(from.checked_sub(1), |&at| {
                Some(parents[at]).filter(|&up| up != FUNCTION).map(|up| up as usize)
            });
            outward.into_iter().find(|&at| self.0[at].1 >= last).map_or(FUNCTION, |at| at as u32)
        };
        for (index, &(_, last)) in self.0.iter().enumerate() {
            parents.push(enclosing(&parents, index, last));
        }
        let ends = rows.iter().skip(1).map(|row| row.start).chain([size]);
        let runs = rows.iter().zip(ends).map(|(row, end)| {
            let line = row.line as u32;
            (enclosing(&parents, self.0.partition_point(|&(first, _)| first <= line), line), end)
        });
        scopes.read(runs, self.0.len(), |block, _| parents[block]);
    }
}

/// Appends a variable's entry. `ty` is the offset of its type's.
pub(super) fn push(info: &mut Vec<u8>, variable: &Variable, ty: u32) {
    info.push(if variable.role == Role::Local { Entry::Local } else { Entry::Parameter } as u8);
    info.put_c_string(variable.name.as_bytes());
    info.extend((variable.role != Role::Local).then_some(u8::from(variable.role == Role::Result)));
    push_varint(info, u64::from(variable.line));
    info.put_u32(ty);
    let length_at = info.len();
    info.extend([0, gimli::DW_OP_fbreg.0]);
    push_signed_varint(info, i64::from(variable.offset));
    info.extend(variable.is_indirect.then_some(gimli::DW_OP_deref.0));
    info[length_at] = (info.len() - length_at - 1) as u8;
}
