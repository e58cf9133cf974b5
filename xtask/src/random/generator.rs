//! Writes a random Go program whose output the specification fixes.
//!
//! Go leaves open whether a variable is read before or after a call in the same expression. So an
//! expression calls only *pure* functions, which take plain values and see no package-level variable;
//! other calls are statements. Expressions may panic, but which of several panics comes first never shows.

use fastrand::Rng;

use super::types::{Type, Types};

const GLOBAL_COUNT: usize = 8;
const PURE_FUNCTION_COUNT: usize = 3;
const FUNCTION_COUNT: usize = 5;

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    /// False for the counter of a loop.
    pub is_assignable: bool,
}

/// A function, method or closure that can be called.
#[derive(Clone)]
pub struct Function {
    pub name: String,
    pub params: Vec<Type>,
    pub results: Vec<Type>,
    pub is_pure: bool,
}

/// What statements may do where they stand.
#[derive(Clone, Default)]
pub struct Setting {
    pub is_pure: bool,
    pub results: Vec<Type>,
    /// The labels of the enclosing loops of this function.
    pub loops: Vec<String>,
}

pub struct Generator {
    pub rng: Rng,
    pub types: Types,
    pub variables: Vec<Variable>,
    pub functions: Vec<Function>,
    pub setting: Setting,
    names: usize,
}

/// The source of the package with this seed.
pub fn program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let types = Types::new(&mut rng);
    let mut text = format!("package p\n\n{}", types.declarations());
    let setting = Setting { is_pure: true, ..Setting::default() };
    let mut generator =
        Generator { rng, types, variables: Vec::new(), functions: Vec::new(), setting, names: 0 };
    text.extend((0..PURE_FUNCTION_COUNT).map(|_| generator.declared_function()));
    for _ in 0..GLOBAL_COUNT {
        let ty = generator.any_type();
        let value = generator.literal(ty, 0);
        text += &format!("var {} {} = {value}\n", generator.declare(ty, true), generator.types.name(ty));
    }
    generator.setting.is_pure = false;
    text.extend((0..FUNCTION_COUNT).map(|_| generator.declared_function()));
    text += "func Run() {\n";
    for function in
        generator.functions.clone().iter().cycle().take(3 * (PURE_FUNCTION_COUNT + FUNCTION_COUNT))
    {
        let call = generator.scoped(|generator| generator.call(function) + &generator.note_from(0));
        text += &format!("run({:?}, func() {{\n{call}}})\n", function.name);
    }
    text + "}\n"
}

impl Generator {
    /// True once in `times`.
    pub fn one_in(&mut self, times: u32) -> bool {
        self.rng.u32(..times) == 0
    }

    pub fn one_of<'a>(&mut self, choices: &'a str) -> &'a str {
        self.rng.choice(choices.split(' ').collect::<Vec<_>>()).expect("there is a choice")
    }

    /// A type, most often that of a variable in scope, so that values get used.
    pub fn any_type(&mut self) -> Type {
        match self.rng.choice(&self.variables) {
            Some(variable) if self.rng.bool() => variable.ty,
            _ => self.types.pick(&mut self.rng),
        }
    }

    pub fn plain_type(&mut self) -> Type {
        let ty = self.any_type();
        if self.types.is_plain(ty) { ty } else { Types::scalar(&mut self.rng) }
    }

    pub fn fresh_name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    /// Brings a new variable into scope, and gives its name.
    pub fn declare(&mut self, ty: Type, is_assignable: bool) -> String {
        let name = self.fresh_name("v");
        self.variables.push(Variable { name: name.clone(), ty, is_assignable });
        name
    }

    /// Runs `write`, and then forgets what it declared.
    pub fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let (variables, functions, setting) =
            (self.variables.len(), self.functions.len(), self.setting.clone());
        let written = write(self);
        self.variables.truncate(variables);
        self.functions.truncate(functions);
        self.setting = setting;
        written
    }

    fn declared_function(&mut self) -> String {
        let pragma = if self.one_in(3) { "//go:noinline\n" } else { "" };
        let (function, rest) = self.function(self.setting.is_pure, if self.setting.is_pure { 2 } else { 3 });
        let text = format!("{pragma}func {}{rest}\n", function.name);
        self.functions.push(function);
        text
    }

    /// A function that is not in scope yet, and its text from the parameters on.
    pub fn function(&mut self, is_pure: bool, depth: u32) -> (Function, String) {
        let mut types = |count: usize| -> Vec<_> {
            let count = if is_pure && count < 3 { 1 } else { self.rng.usize(..=count) };
            (0..count).map(|_| if is_pure { self.plain_type() } else { self.any_type() }).collect()
        };
        let (params, results) = (types(if depth > 1 { 9 } else { 3 }), types(2));
        let text = self.scoped(|this| {
            let mut list = |types: &[Type]| {
                let declared =
                    types.iter().map(|&ty| format!("{} {}", this.declare(ty, true), this.types.name(ty)));
                declared.collect::<Vec<_>>().join(", ")
            };
            let signature = format!("({}) ({})", list(&params), list(&results));
            (this.setting.results, this.setting.loops) = (results.clone(), Vec::new());
            let names = this.variables[this.variables.len() - results.len()..].to_vec();
            let start = |result: &Variable| format!("{} = {}\n", result.name, this.literal(result.ty, 0));
            let starts: String = names.iter().map(start).collect();
            let guard = if this.setting.is_pure { "" } else { "if fuel--; fuel < 0 { return }\n" };
            format!("{signature} {{\n{starts}{guard}{}{}}}", this.statements(depth), this.return_statement())
        });
        (Function { name: self.fresh_name("f"), params, results, is_pure }, text)
    }
}
