//! The functions that initialise a package's variables.

use gust_base::name;
use gust_meta::init::{Step, plan};
use gust_object::Sym;
use gust_ssa::{Func, Ty};
use gust_symbols::{link_name, variable};
use gust_types::{PkgId, Subst};

use super::function::start_function;
use super::{Region, Walker};
use crate::Env;

/// Lowers a part of the plan of `package`.
pub(crate) fn package_part(env: &dyn Env, root: Sym, package: PkgId, part: u32) -> Func {
    let steps = &plan(package).parts[part as usize].steps;
    let (body, first) = steps[0].expression();
    let mut code = start_function(env, package, link_name(root), body.file().pos(first));
    code.inlinable = false;
    for group in steps.chunk_by(|a, b| std::ptr::eq(a.expression().0, b.expression().0)) {
        let body = group[0].expression().0;
        let path = env.recorded_path(package, body.file().id.source().path);
        code.line.site = code.func.site(path);
        let mut walker = Walker::new(code, root, body, Region::whole(body), Subst::EMPTY);
        group.iter().for_each(|&step| walker.initialize(step));
        code = walker.code;
    }
    code.ret(&[]);
    code.finish()
}

impl Walker<'_> {
    fn initialize(&mut self, step: Step) {
        self.at(step.expression().1);
        match step {
            Step::Assign(initializer) => {
                let values = self.evaluate_as_many(&[initializer.value], initializer.vars.len(), |index| {
                    initializer.vars[index].ty()
                });
                for (&var, value) in
                    initializer.vars.iter().zip(values).filter(|(var, _)| var.name() != name!("_"))
                {
                    let address = self.code.addr(Ty::PTR, variable(var));
                    self.code.write(address, value);
                }
            }
            Step::Fill { value, ty, target, offset, .. } => {
                self.hoist(value);
                let value = self.expr_as(value, ty);
                let base = self.code.addr(Ty::PTR, target);
                self.code.write_at(base, offset, value);
            }
        }
    }
}
