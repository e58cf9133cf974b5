//! Nested stretches of a function's code: inlined calls, or lexical blocks.

use std::ops::Range;

/// The index that stands for the function itself.
pub(super) const FUNCTION: u32 = u32::MAX;

/// A tree of scopes, whose buffers are used again for each function.
#[derive(Default)]
pub(super) struct Scopes {
    /// The runs of the table that says which scope is innermost, as the scope and the end.
    runs: Vec<(u32, u32)>,
    parents: Vec<u32>,
    /// The code of each scope, its children's included.
    ranges: Vec<Vec<Range<u32>>>,
    /// Each scope that has code, after its parent, in order.
    by_parent: Vec<(u32, u32)>,
}

/// A step of a walk over the tree.
pub(super) enum Visit<'a> {
    Enter(usize, &'a [Range<u32>]),
    Leave,
}

impl Scopes {
    /// Reads which scope is innermost up to each offset. `parent` may use [`Self::innermost`].
    pub fn read(
        &mut self,
        runs: impl Iterator<Item = (u32, u32)>,
        count: usize,
        parent: impl Fn(usize, &Self) -> u32,
    ) {
        self.runs.clear();
        self.runs.extend(runs);
        let mut parents = std::mem::take(&mut self.parents);
        parents.clear();
        parents.extend((0..count).map(|scope| parent(scope, self)));
        self.parents = parents;
        self.ranges.resize_with(count.max(self.ranges.len()), Vec::new);
        self.ranges[..count].iter_mut().for_each(Vec::clear);

        let mut start = 0;
        for &(innermost, end) in &self.runs {
            let outward =
                std::iter::successors(Some(innermost), |&scope| self.parents.get(scope as usize).copied());
            for scope in outward.take(count).take_while(|&scope| (scope as usize) < count) {
                match self.ranges[scope as usize].last_mut() {
                    Some(last) if last.end == start => last.end = end,
                    _ => self.ranges[scope as usize].push(start..end),
                }
            }
            start = end;
        }
        self.by_parent.clear();
        let used = (0..count).filter(|&scope| !self.ranges[scope].is_empty());
        self.by_parent.extend(used.map(|scope| (self.parents[scope], scope as u32)));
        self.by_parent.sort_unstable();
    }

    /// The scope of the instruction at `offset`.
    pub fn innermost(&self, offset: u32) -> u32 {
        self.runs
            .get(self.runs.partition_point(|&(_, end)| end <= offset))
            .map_or(FUNCTION, |&(scope, _)| scope)
    }

    /// Visits the scopes that have code, each before its children.
    pub fn walk(&self, mut visit: impl FnMut(Visit)) {
        let children = |parent: u32| {
            let first = self.by_parent.partition_point(|&(of, _)| of < parent);
            self.by_parent[first..].iter().take_while(move |&&(of, _)| of == parent)
        };
        let mut open = vec![children(FUNCTION)];
        while let Some(siblings) = open.last_mut() {
            if let Some(&(_, scope)) = siblings.next() {
                visit(Visit::Enter(scope as usize, &self.ranges[scope as usize]));
                open.push(children(scope));
            } else {
                open.pop();
                if !open.is_empty() {
                    visit(Visit::Leave);
                }
            }
        }
    }
}
