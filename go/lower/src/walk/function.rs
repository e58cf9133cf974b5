//! Functions as a whole: their names, parameters, results and closures.

use gust_base::{Diagnostic, Name, Pos, name};
use gust_object::{Role, Sym};
use gust_ssa::{AllocFlags, Func, FuncFlags, Op, Ty, Value};
use gust_symbols::{Item, function_abi, link_name, package_prefix};
use gust_syntax::{List, Node, NodeId, Pragmas};
use gust_types::{Body, LocalId, ObjId, PkgId, Subst, TypeList};

use super::defer::Defers;
use super::jumps::{Exit, Frame};
use super::lines::recorded_path;
use super::region::Region;
use super::{Walker, package_of};
use crate::Env;
use crate::emit::{Emitter, Place, Values};
use crate::layout::layout;
use crate::race::watches_package;

/// What a function literal adds to the cost of inlining the function around it.
const CLOSURE_COST: u32 = 15;

const PRAGMA_FLAGS: [(Pragmas, FuncFlags); 7] = [
    (Pragmas::NO_SPLIT, FuncFlags::NOSPLIT),
    (Pragmas::SYSTEM_STACK, FuncFlags::SYSTEM_STACK),
    (Pragmas::CGO_UNSAFE_ARGS, FuncFlags::UNSAFE_ARGS),
    (Pragmas::NO_WRITE_BARRIER, FuncFlags::NO_WRITE_BARRIER),
    (Pragmas::NO_WRITE_BARRIER_REC, FuncFlags::NO_WRITE_BARRIER_REC),
    (Pragmas::YES_WRITE_BARRIER_REC, FuncFlags::YES_WRITE_BARRIER_REC),
    (Pragmas::NO_RACE, FuncFlags::NO_RACE),
];

const BARS_INLINING: Pragmas = Pragmas::NO_INLINE
    .union(Pragmas::CGO_UNSAFE_ARGS)
    .union(Pragmas::UINTPTR_KEEP_ALIVE)
    .union(Pragmas::YES_WRITE_BARRIER_REC);

/// Why a function has a closure.
#[derive(Clone, Copy)]
pub(super) enum ClosureKind {
    Literal,
    LoopBody,
    Go,
    Defer,
}

/// The state of a declared function or a literal, which the bodies of its loops share.
#[derive(Default)]
pub(super) struct FunctionState {
    /// What the names of its closures start with. The code of an initializer has none.
    name: Option<Name>,
    is_literal: bool,
    literal_count: u32,
    loop_body_count: u32,
    wrapper_count: u32,
    pub results: &'static [LocalId],
    /// Whether `return` must assign to the results, because something else can read them.
    stores_results: bool,
    pub defers: Defers,
}

impl FunctionState {
    pub fn is_initializer(&self) -> bool {
        self.name.is_none()
    }

    fn next_closure_name(&mut self, kind: ClosureKind) -> Name {
        let (infix, count) = match kind {
            ClosureKind::Literal => (if self.is_literal { "." } else { ".func" }, &mut self.literal_count),
            ClosureKind::LoopBody => ("-range", &mut self.loop_body_count),
            ClosureKind::Go => (".gowrap", &mut self.wrapper_count),
            ClosureKind::Defer => (".deferwrap", &mut self.wrapper_count),
        };
        *count += 1;
        let outer = self.name.expect("an initializer has no closures of its own");
        Name::from_bytes(&[outer.as_bytes(), format!("{infix}{count}").as_bytes()].concat())
    }
}

/// Starts a function of `package` whose source is at `pos`.
pub(super) fn start_function(env: &dyn Env, package: PkgId, name: Name, pos: Pos) -> Emitter<'_> {
    let (position, options) = (pos.position(), env.options(package));
    let mut code =
        Emitter::new(env, options, name, recorded_path(env, package, position.path), position.line);
    let path = package.path().as_str();
    code.func.flags.set(FuncFlags::RUNTIME, options.is_runtime);
    code.func.flags.set(FuncFlags::NO_OPTIMIZE, options.no_optimize);
    code.func.flags.set(FuncFlags::NO_INLINING, options.no_inlining);
    code.func.flags.set(FuncFlags::NO_RACE, options.race && !watches_package(path));
    code.func.flags.set(FuncFlags::CHECKS_POINTERS, options.checks_pointers && !options.is_runtime);
    code.inlinable = !options.no_inlining;
    code
}

/// Lowers an instance of a declared function or method.
pub(crate) fn declared_function(
    env: &dyn Env,
    root: Sym,
    obj: ObjId,
    args: TypeList,
) -> Result<Vec<(Sym, Func)>, Diagnostic> {
    let body = obj.body().ok_or_else(|| Diagnostic::general(format!("{} has no body", link_name(root))))?;
    let (package, pragmas) = (package_of(body), obj.pragmas());
    let mut code = start_function(env, package, link_name(root), body.file().pos(body.node()));
    code.func.abi = function_abi(obj);
    code.func.reserve(body.nodes().len());
    for (_, flag) in PRAGMA_FLAGS.into_iter().filter(|&(pragma, _)| pragmas.contains(pragma)) {
        code.func.flags |= flag;
    }
    code.inlinable &=
        !(pragmas.intersects(BARS_INLINING) || code.options.race && pragmas.contains(Pragmas::NO_RACE));
    if code.checks_pointers() && pragmas.contains(Pragmas::NO_CHECK_PTR) {
        // In a caller, what it has inlined would be checked after all.
        code.inlinable = false;
        code.func.flags.remove(FuncFlags::CHECKS_POINTERS);
    }
    // These call on behalf of others, so `recover` must look through them.
    if code.func.name == name!("reflect.callReflect") || code.func.name == name!("reflect.callMethod") {
        code.func.flags |= FuncFlags::WRAPPER;
    }
    let own_name = match obj.linkname() {
        Some(_) => Name::new(&format!("{}.{}", package_prefix(package), obj.name())),
        None => code.func.name,
    };
    let mut walker = Walker::new(code, root, body, Region::whole(body), Subst::new(obj.type_params(), args));
    walker.find_private_slices(body.node());
    walker.function_body(body.node(), own_name, false);
    if is_free_to_inline(obj, package) {
        walker.code.cost = 0;
    }
    Ok(walker.finish())
}

/// Whether the function compiles to so much less than its source that it counts as one operation.
fn is_free_to_inline(obj: ObjId, package: PkgId) -> bool {
    let name = obj.name().as_str();
    match package.path().as_str() {
        "encoding/binary" if obj.is_method() => name.contains("Uint"),
        "internal/byteorder" => name.contains("Uint"),
        "internal/abi" => name == "NoEscape",
        _ => false,
    }
}

/// Lowers an outermost function literal of a package variable's initializer.
pub(crate) fn outer_literal(env: &dyn Env, root: Sym, body: &'static Body, node: NodeId) -> Vec<(Sym, Func)> {
    let name = link_name(root);
    let mut code = start_function(env, package_of(body), name, body.file().pos(node));
    code.func.flags |= FuncFlags::LITERAL;
    let mut walker = Walker::new(code, root, body, Region::literal(body, node), Subst::EMPTY);
    walker.find_private_slices(node);
    walker.function_body(node, name, true);
    walker.finish()
}

impl Walker<'_> {
    fn finish(mut self) -> Vec<(Sym, Func)> {
        self.closures.insert(0, (self.root, self.code.finish()));
        self.closures
    }

    /// Lowers a `Func` or `FuncLit` into the function that has been started for it.
    fn function_body(&mut self, node: NodeId, name: Name, is_literal: bool) {
        let (Node::Func { body: Some(block), .. } | Node::FuncLit { body: block, .. }) = self.file[node]
        else {
            panic!("the node is not a function with a body")
        };
        let Node::Block { stmts, close } = self.file[block] else { panic!("the body was not parsed") };
        let function = self.body.function(node).expect("the function was checked");
        self.function = FunctionState {
            name: Some(name),
            is_literal,
            results: &function.results,
            ..FunctionState::default()
        };
        self.code.func.results =
            function.results.iter().map(|&result| layout(self.local_type(result))).collect();
        self.plan_defers(block);
        for &local in function.receiver.iter().chain(&function.params) {
            self.declare_param(local);
        }
        self.assign_role(Role::Parameter);
        self.declare_results();
        self.assign_role(Role::Result);
        self.start_recovery(close);

        self.statements(stmts);
        self.at_offset(close);
        if self.code.live && function.results.is_empty() {
            self.leave();
        } else if self.code.live {
            self.code.unreachable();
        }
    }

    fn has_unsafe_args(&self) -> bool {
        self.code.func.flags.contains(FuncFlags::UNSAFE_ARGS)
    }

    fn bind_argument(&mut self, local: LocalId, index: usize, ty: Ty) -> Value {
        let address = self.code.op_int(Op::ArgAddr, Ty::PTR, index as i64, &[]);
        self.bind(local, Place::Memory(address), ty, true);
        address
    }

    fn declare_param(&mut self, local: LocalId) {
        let ty = layout(self.local_type(local));
        let value = self.code.param(ty);
        if self.has_unsafe_args() {
            self.bind_argument(local, self.code.func.params.len() - 1, ty);
        } else if self.body.local(local).name != name!("_") {
            self.declare(local, Some(value));
        }
    }

    fn declare_results(&mut self) {
        let (results, has_defers) = (self.function.results, self.function.defers.are_present());
        self.function.stores_results =
            has_defers || self.has_unsafe_args() || results.iter().any(|&result| self.is_shared(result));
        let has_names = results.iter().any(|&result| self.body.local(result).name != name!("_"));
        for (index, &result) in results.iter().enumerate() {
            let ty = self.code.func.results[index];
            if self.has_unsafe_args() {
                let address = self.bind_argument(result, self.code.func.params.len() + index, ty);
                let zero = self.code.zero(ty);
                self.code.write(address, zero);
            } else if has_defers {
                self.declare_recoverable_result(result, ty);
            } else if self.function.stores_results {
                self.allocate_shared(result);
            } else if has_names {
                self.declare(result, None);
            } else {
                // Results that are all `_` can still be returned by a bare `return`.
                self.frame.has_blank_results = true;
            }
        }
    }

    pub(super) fn return_statement(&mut self, node: NodeId, operands: List) {
        self.release_slices(node);
        let results = self.function.results;
        let types: smallvec::SmallVec<[_; 4]> =
            results.iter().map(|&result| self.local_type(result)).collect();
        let values = match self.list(operands) {
            [] if self.frame.has_blank_results => {
                types.iter().map(|&ty| self.code.zero(layout(ty))).collect()
            }
            [] => return self.jump_out(Exit::Return),
            operands => self.evaluate_as(operands, |index| types[index]),
        };
        self.at(node);
        if !self.function.stores_results {
            return self.code.ret(&values);
        }
        // A result that is returned as itself is not written, since another goroutine may be reading it.
        let operands = Some(self.list(operands)).filter(|operands| operands.len() == results.len());
        for (index, (&result, value)) in results.iter().zip(values).enumerate() {
            let operand = operands.map(|operands| self.file.unparen(operands[index]));
            if operand.and_then(|operand| self.body.local_of(operand)) != Some(result) {
                self.write_variable(result, value);
            }
        }
        self.jump_out(Exit::Return);
    }

    /// Runs the deferred calls, and returns what the result variables hold.
    pub(super) fn leave(&mut self) {
        self.run_defers();
        let values: Values = self.function.results.iter().map(|&result| self.read_variable(result)).collect();
        self.code.ret(&values);
    }

    pub(super) fn function_literal(&mut self, node: NodeId) -> Value {
        if self.function.is_initializer() {
            return self.code.closure(
                gust_meta::init::literal_sym(self.body, node),
                &[],
                AllocFlags::empty(),
            );
        }
        self.code.cost += CLOSURE_COST;
        let (sym, captures, _) = self.nested(ClosureKind::Literal, node, |walker| {
            let outer = std::mem::take(&mut walker.function);
            walker.function_body(node, walker.code.func.name, true);
            walker.function = outer;
        });
        self.code.closure(sym, &captures, AllocFlags::empty())
    }

    /// Sets the current function aside while `lower` fills a new closure. Gives the closure, what it
    /// captures, and what `lower` gave.
    pub(super) fn nested<T>(
        &mut self,
        kind: ClosureKind,
        node: NodeId,
        lower: impl FnOnce(&mut Self) -> T,
    ) -> (Sym, Vec<Value>, T) {
        let sym = Item::Closure { root: self.root, index: self.closure_count }.sym();
        self.closure_count += 1;
        let name = self.function.next_closure_name(kind);
        let mut code = start_function(self.code.env, self.package, name, self.file.pos(node));
        code.func.flags |= match kind {
            ClosureKind::Literal | ClosureKind::LoopBody => FuncFlags::LITERAL,
            ClosureKind::Go | ClosureKind::Defer => FuncFlags::WRAPPER,
        };
        code.func.flags |= self.code.func.flags & FuncFlags::NO_RACE;
        code.func.flags.set(FuncFlags::CHECKS_POINTERS, self.code.checks_pointers());
        let frame = Frame { depth: self.frame.depth + 1, ..Frame::default() };
        let outer_frame = std::mem::replace(&mut self.frame, frame);
        self.suspended.push(std::mem::replace(&mut self.code, code));
        let result = lower(self);
        let mut code =
            std::mem::replace(&mut self.code, self.suspended.pop().expect("it was just set aside"));
        let frame = std::mem::replace(&mut self.frame, outer_frame);
        code.set_captures(frame.captures.iter().map(|capture| capture.layout()));
        self.closures.push((sym, code.finish()));
        (sym, self.captured_values(frame.captures), result)
    }
}
