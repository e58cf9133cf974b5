//! Random statements. Every loop is short and every call goes to an earlier function, so all programs end.

use super::generator::{Function, Generator};
use super::types::{ANY, BOOL, INT, Kind, STRING, Type, Types};

const EXPRESSION_DEPTH: u32 = 3;
const MAX_LOOP_NESTING: usize = 2;

impl Generator {
    /// The statements of a block, with blocks nested at most `depth` deep in them.
    pub fn statements(&mut self, depth: u32) -> String {
        let first = self.variables.len();
        let count = self.rng.u32(1..3 + 3 * depth);
        let text: String = (0..count).map(|_| self.statement(depth)).collect();
        text + &self.note_from(first)
    }

    fn block(&mut self, depth: u32) -> String {
        self.scoped(|this| format!("{{\n{}{}}}", this.statements(depth), this.jump()))
    }

    /// Adds most of the variables from `first` on to the checksum. The others may be dead.
    pub fn note_from(&mut self, first: usize) -> String {
        let noted = self.variables[first..].iter().filter(|_| !self.setting.is_pure && self.rng.u8(..4) > 0);
        noted.map(|variable| format!("note(sum{}({}))\n", variable.ty, variable.name)).collect()
    }

    fn value(&mut self, ty: Type) -> String {
        let depth = self.rng.u32(..=EXPRESSION_DEPTH);
        self.expression(ty, depth)
    }

    fn statement(&mut self, depth: u32) -> String {
        let written = match (self.rng.u8(..22), depth.checked_sub(1)) {
            (0..5, _) => self.assignment(),
            (5..8, _) => self.update(),
            (8, _) => self.swap(),
            (9, _) => self.builtin(),
            (10 | 11, _) => self.rng.choice(&self.functions).cloned().map(|function| self.call(&function)),
            (12 | 13, Some(depth)) => {
                let otherwise =
                    if self.rng.bool() { format!(" else {}", self.block(depth)) } else { String::new() };
                Some(format!("if {} {}{otherwise}\n", self.value(BOOL), self.block(depth)))
            }
            (14 | 15, Some(depth)) if self.setting.loops.len() < MAX_LOOP_NESTING => {
                Some(self.scoped(|this| this.repetition(depth)))
            }
            (16, Some(depth)) => Some(self.switch(depth.min(1))),
            (17, Some(depth)) => Some(self.closure(depth.min(1))),
            _ => None,
        };
        written.unwrap_or_else(|| {
            let ty = self.any_type();
            let value = self.value(ty);
            let name = self.declare(ty, true);
            format!("{name} := {value}; _ = {name}\n")
        })
    }

    fn assignment(&mut self) -> Option<String> {
        let (place, ty) = self.place(|_| true, false)?;
        Some(format!("{place} = {}\n", self.operand(ty, EXPRESSION_DEPTH)))
    }

    fn update(&mut self) -> Option<String> {
        let (place, ty) = self.place(|ty| ty < Types::INTEGER_COUNT, false)?;
        let [operator, operand] = match self.rng.u8(..6) {
            0 => self.division(ty, 1),
            1 => self.shift(1),
            _ => [self.one_of("+ - * ^ | &^").into(), self.operand(ty, 2)],
        };
        Some(format!("{place} {operator}= {operand}\n"))
    }

    /// Only whole variables take part, since a panic halfway through would leave the outcome open.
    fn swap(&mut self) -> Option<String> {
        let one = self.rng.choice(&self.variables).filter(|variable| variable.is_assignable)?.clone();
        let others = self.variables.iter().filter(|other| other.is_assignable && other.ty == one.ty);
        let other = self.rng.choice(others.collect::<Vec<_>>())?.name.clone();
        Some(format!("{0}, {other} = {1}, {0}\n", one.name, self.value(one.ty)))
    }

    fn builtin(&mut self) -> Option<String> {
        let (place, ty) = self.place(|_| true, false)?;
        Some(match self.types.kind(ty) {
            Kind::Slice(_) => format!("copy({place}, {})\n", self.value(ty)),
            Kind::Map(key, _) => format!("delete({place}, {})\n", self.value(key)),
            _ if self.setting.is_pure => return None,
            _ => format!("disturb({})\n", self.rng.u8(..40)),
        })
    }

    /// A call whose results become variables.
    pub fn call(&mut self, function: &Function) -> String {
        let call = self.invocation(function, 1);
        let names: Vec<_> = function.results.iter().map(|&ty| self.declare(ty, true)).collect();
        match names.join(", ") {
            list if list.is_empty() => call + "\n",
            list => format!("{list} := {call}; {} = {list}\n", vec!["_"; names.len()].join(", ")),
        }
    }

    fn repetition(&mut self, depth: u32) -> String {
        let ranged = self
            .rng
            .choice(&self.variables)
            .map(|variable| (variable.name.clone(), self.types.kind(variable.ty)));
        let count = self.rng.u8(..5);
        let (header, variable) = match ranged {
            Some((name, Kind::Slice(elem))) if self.rng.bool() => (format!("# := range each({name})"), elem),
            Some((name, Kind::Slice(elem) | Kind::Array(elem, _))) => (format!("_, # := range {name}"), elem),
            Some((name, Kind::String)) => (format!("# := range {name}[:min(len({name}), 5)]"), INT),
            _ => match self.rng.u8(..3) {
                0 => (format!("# := range {count}"), INT),
                1 => (format!("# := {count}; # >= 0; #--"), INT),
                _ => (format!("# := 0; # < {} & 7; # += 2", self.value(INT)), INT),
            },
        };
        let (label, name) = (self.fresh_name("L"), self.declare(variable, false));
        self.setting.loops.push(label.clone());
        let header = header.replace('#', &name);
        format!(
            "{label}:\nfor {header} {{\n_ = {name}\nif false {{ break {label} }}\n{}\n}}\n",
            self.block(depth)
        )
    }

    /// What may end a block.
    fn jump(&mut self) -> String {
        match (self.rng.u8(..24), self.rng.choice(self.setting.loops.clone())) {
            (0..3, Some(label)) => format!("{} {label}\n", self.one_of("break continue continue")),
            (3, _) => self.return_statement(),
            _ => String::new(),
        }
    }

    pub fn return_statement(&mut self) -> String {
        let results: Vec<_> = self.setting.results.clone().into_iter().map(|ty| self.value(ty)).collect();
        format!("return {}\n", results.join(", "))
    }

    fn switch(&mut self, depth: u32) -> String {
        let (tag, mut cases): (_, Vec<String>) = match self.rng.u8(..4) {
            0 => (format!("{}.(type)", self.value(ANY)), (0..ANY).map(|ty| self.types.name(ty)).collect()),
            1 => (
                self.value(STRING),
                ["", "a", "b", "ab", "aa", "bcdefg", "abcdefg"].map(|text| format!("{text:?}")).into(),
            ),
            _ => {
                let ty = Types::integer(&mut self.rng);
                (format!("{} % 13", self.value(ty)), (0..14).map(|number| number.to_string()).collect())
            }
        };
        self.rng.shuffle(&mut cases);
        let mut text = format!("switch {tag} {{\n");
        for group in cases.chunks(self.rng.usize(1..5)).take(self.rng.usize(1..5)) {
            let end = if !tag.ends_with("(type)") && self.one_in(5) { "fallthrough\n" } else { "" };
            text += &format!("case {}:\n{}\n{end}", group.join(", "), self.block(depth.saturating_sub(1)));
        }
        text + &format!("default:\n{}\n}}\n", self.block(depth))
    }

    fn closure(&mut self, depth: u32) -> String {
        let (function, text) = self.function(false, depth);
        let name = &function.name;
        let declaration = format!("{name} := func{text}; _ = {name}\n");
        let call = self.invocation(&function, 1);
        let use_at_once = match self.rng.u8(..4) {
            0 => format!("defer {call}\n"),
            1 => format!("attempt(func() {{ defer {call}; panic(0) }})\n"),
            _ => format!("{call}\n"),
        };
        self.functions.push(function);
        declaration + &use_at_once
    }
}
