//! Strongly connected components, by Tarjan's algorithm without recursion.

use std::hash::Hash;

use gust_base::HashMap;

/// Nodes that all reach each other.
pub(crate) struct Component<'a, N> {
    /// In the order in which the search met them.
    pub members: &'a [N],
    start: usize,
    positions: &'a HashMap<N, usize>,
}

impl<N: Copy + Eq + Hash> Component<'_, N> {
    /// The place of `node` among the members.
    pub fn position(&self, node: N) -> Option<usize> {
        self.positions.get(&node)?.checked_sub(self.start).filter(|&at| self.members.get(at) == Some(&node))
    }
}

/// A node on the path of the depth-first search.
struct Visit<'a, N> {
    /// Its place on the stack of nodes whose component is open.
    position: usize,
    lowest: usize,
    successors: std::slice::Iter<'a, N>,
}

/// Calls `finish` on each component that `roots` reach, successors first. It must make `is_finished` true
/// of the members. The search does not pass through a finished node, whoever finished it.
pub(crate) fn for_each_component<'a, N: Copy + Eq + Hash + 'a>(
    mut roots: impl Iterator<Item = N>,
    successors: impl Fn(N) -> &'a [N],
    is_finished: impl Fn(N) -> bool,
    mut finish: impl FnMut(&Component<'_, N>),
) {
    let (mut open, mut positions) = (Vec::new(), HashMap::<N, usize>::default());
    let mut path: Vec<Visit<'a, N>> = Vec::new();
    loop {
        let next = match path.last_mut() {
            Some(visit) => visit.successors.next().copied(),
            None => roots.next(),
        };
        match (next, path.last_mut()) {
            (Some(node), _) if is_finished(node) => {}
            (Some(node), Some(visit)) if positions.contains_key(&node) => {
                visit.lowest = visit.lowest.min(positions[&node])
            }
            (Some(node), _) => {
                positions.insert(node, open.len());
                path.push(Visit {
                    position: open.len(),
                    lowest: open.len(),
                    successors: successors(node).iter(),
                });
                open.push(node);
            }
            (None, Some(&mut Visit { position: start, lowest, .. })) => {
                path.pop();
                if lowest == start {
                    finish(&Component { members: &open[start..], start, positions: &positions });
                    open.truncate(start);
                } else if let Some(parent) = path.last_mut() {
                    parent.lowest = parent.lowest.min(lowest);
                }
            }
            (None, None) => return,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    #[test]
    fn components_come_after_those_that_they_reach() {
        let edges: [&[usize]; 6] = [&[1], &[2, 4], &[3, 0], &[3], &[3], &[4]];
        let found = RefCell::new(Vec::<Vec<usize>>::new());
        let is_finished = |node| found.borrow().iter().flatten().any(|&known| known == node);
        super::for_each_component(
            0..6,
            |node| edges[node],
            is_finished,
            |component| {
                found.borrow_mut().push(component.members.to_vec());
            },
        );
        assert_eq!(found.into_inner(), [vec![3], vec![4], vec![0, 1, 2], vec![5]]);
    }
}
