//! Init tasks, and the order in which a program runs them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use gust_abi::packages::symbol_prefix;
use gust_base::name;
use gust_object::{Blob, Need, RelocKind, Section};
use gust_symbols::{Item, function, runtime_function};
use gust_types::{PkgId, TypeList};

use super::plan;
use crate::record::Record;

/// The runtime's `initTask`: a state, a count and the addresses of the functions.
pub(crate) fn task_blob(pkg: PkgId) -> Blob {
    let plan = plan(pkg);
    let mut out = Record::default();
    out.u32(0).u32((plan.parts.len() + plan.functions.len()) as u32);
    for (part, index) in plan.parts.iter().zip(0..) {
        let code = Item::Init { pkg, part: index }.sym();
        if part.is_optional {
            out.weak(RelocKind::Address, code)
        } else {
            out.address(code)
        };
    }
    for &obj in &plan.functions {
        out.address(function(obj, TypeList::EMPTY));
    }
    let mut blob = out.finish(Item::InitTask(pkg).sym(), Section::Data);
    if !plan.optional_parts.is_empty() {
        // The linker puts this in the place of a part that is not needed.
        blob.needs.push(Need::Symbol(runtime_function(name!("runtime.mapinitnoop"))));
    }
    blob
}

/// Of the packages whose imports are done, the one with the least name goes next. A package without work,
/// in itself or below it, is done from the start. Returns those that have work.
pub fn order(imports: &[Vec<usize>], has_work: &[bool], paths: &[&str]) -> Vec<usize> {
    let names: Vec<_> = paths.iter().map(|path| symbol_prefix(path).into_owned() + "..inittask").collect();
    let mut importers = vec![Vec::new(); imports.len()];
    for (importer, imported) in imports.iter().enumerate() {
        imported.iter().for_each(|&import| importers[import].push(importer));
    }
    let mut waiting: Vec<_> = imports.iter().map(Vec::len).collect();
    let mut takes_turn = has_work.to_vec();
    let entry = |index: usize, takes_turn: &[bool]| Reverse((takes_turn[index], &names[index], index));
    let leaves = (0..imports.len()).filter(|&index| waiting[index] == 0);
    let mut ready: BinaryHeap<_> = leaves.map(|index| entry(index, &takes_turn)).collect();
    let mut order = Vec::new();
    while let Some(Reverse((took_turn, _, index))) = ready.pop() {
        order.extend(has_work[index].then_some(index));
        for &importer in &importers[index] {
            takes_turn[importer] |= took_turn;
            waiting[importer] -= 1;
            if waiting[importer] == 0 {
                ready.push(entry(importer, &takes_turn));
            }
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::order;

    #[test]
    fn only_a_package_with_work_delays_its_importers() {
        let imports = [vec![1, 2], vec![3], vec![], vec![]];
        let names = ["main", "a", "b", "z"];
        assert_eq!(order(&imports, &[true, true, true, false], &names), [1, 2, 0]);
        assert_eq!(order(&imports, &[true, true, true, true], &names), [2, 3, 1, 0]);
    }
}
