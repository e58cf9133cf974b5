//! Target-independent optimisation of tensor graphs: the rules in `rules/`, and the choice of layout.

mod exact;
mod host;
mod layers;
mod layout;
mod min_cut;
mod predicates;
#[cfg(test)]
mod tests;

use anyhow::Result;
use gust_ml_graph::{Function, Liveness, rebuild};
use host::Rewriter;
pub use layout::CHANNELS_LAST_SUFFIX;

/// A rewrite can free an operand of its other uses, and so enable more; a few sweeps find them all.
const MAX_SWEEPS: usize = 8;

/// Simplifies, chooses the layout, and simplifies again.
///
/// `fuel` is the number of rules that may still fire. Bisecting it finds a faulty rule: `fired` is given
/// each one's place and text.
pub fn optimize(function: &Function, fuel: &mut u64, fired: &mut dyn FnMut(&str, &str)) -> Result<Function> {
    let simplified = simplify(function.clone(), false, fuel, fired)?;
    simplify(layout::choose(&simplified)?, true, fuel, fired)
}

fn simplify(
    mut function: Function,
    layout_is_chosen: bool,
    fuel: &mut u64,
    fired: &mut dyn FnMut(&str, &str),
) -> Result<Function> {
    for _ in 0..MAX_SWEEPS {
        let (liveness, before) = (Liveness::of(&function), *fuel);
        let mut uses = host::Uses::new();
        let is_exact = exact::rounded_arithmetic(&function);
        function = rebuild(&function, &liveness, &mut |b, value, inputs| {
            let mut rewriter = Rewriter::new(b, &uses, layout_is_chosen, fuel, fired);
            let copy = b.op(function[value].op.clone(), inputs)?;
            let result = if is_exact[value.index()] { copy } else { rewriter.simplify(copy) };
            // The node's own uses of an operand that it turned out to equal are gone.
            let merged = inputs.iter().filter(|&&input| input == result).count() as u32;
            let count = uses.entry(result).or_default();
            *count = (*count + liveness.uses(value)).saturating_sub(merged);
            Ok(result)
        })?;
        if *fuel == before {
            break;
        }
    }
    Ok(function)
}
