//! Hashes a lowered body, the same in every process.

use gust_cache::Key;
use gust_cache::pack::Items;
use gust_cache::wire::Output;
use gust_object::{Need, Sym, SymKind};
use gust_ssa::{Allocation, Func, Op};
use gust_symbols::Item;

use crate::Build;

impl Build {
    /// Covers all that inlining copies from `func`.
    pub(super) fn fingerprint(&self, func: &Func) -> u64 {
        let mut out = Vec::with_capacity(func.insts.len() * 16 + 256);
        out.put(func.name.as_bytes()).put(&func.flags.bits()).put(&func.start_line).put(&func.jump_tables);
        for types in [&func.params, &func.results] {
            out.put(&types.len());
            types.iter().for_each(|ty| _ = out.put(&ty.digest()));
        }
        out.put(&func.sites.len()).put(&func.needs.len());
        func.sites.iter().for_each(|site| out.put_bytes(site.file.as_bytes()));
        for &need in &func.needs {
            match need {
                Need::Symbol(sym) => self.spell(sym, out.put(&0u8)),
                Need::InInterface(sym) => self.spell(sym, out.put(&1u8)),
                Need::InterfaceCall(key) => self.spell(key.signature, out.put(&2u8).put(key.name.as_bytes())),
                Need::MethodNamed(name) => out.put(&3u8).put_bytes(name.as_bytes()),
                Need::AllMethods => out.push(4),
                Need::Debug(sym) => self.spell(sym, out.put(&5u8)),
            }
        }
        for block in &func.blocks {
            out.put(&[block.loop_depth as usize, block.preds.len(), block.succs.len(), block.insts.len()]);
            block.preds.iter().chain(&block.succs).for_each(|other| _ = out.put(&other.0));
            for &value in &block.insts {
                let (inst, args) = (&func[value], func.args(value));
                out.put(&[value.0, inst.op as u32, inst.line.site.0, inst.line.number, args.len() as u32]);
                args.iter().for_each(|arg| _ = out.put(&arg.0));
                if inst.op == Op::Alloc {
                    let Allocation { ty, flags } = Allocation::unpack(inst.int);
                    out.put(&ty.digest()).put(&flags.bits());
                } else {
                    out.put(&inst.ty.digest()).put(&inst.int);
                }
                self.spell(inst.sym, &mut out);
            }
        }
        Key::of(&out).short()
    }

    fn spell(&self, sym: Sym, out: &mut Vec<u8>) {
        match self.stable(sym).kind() {
            _ if sym == Sym::NONE => out.push(4),
            SymKind::Named(name, abi) => out.put(&(abi as u8)).put_bytes(name.as_bytes()),
            SymKind::Bytes(contents) => out.put(&2u8).put_bytes(contents.as_bytes()),
            SymKind::Item(index) => out.put(&3u8).put_bytes(self.units.spelling(index)),
        }
        // A caller that inlines this may look up methods of a type that its own source never leads to.
        if let Some(Item::Itab { .. } | Item::Type(_)) = Item::of(sym) {
            let premises = self.unit(self.stable(sym)).and_then(|unit| unit.premises.get());
            let keys = premises.into_iter().flatten().map(|&premise| self.premise_key(premise).short());
            out.put(&keys.fold(0, u64::wrapping_add));
        }
    }
}
