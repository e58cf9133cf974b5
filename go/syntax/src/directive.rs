//! Gives meaning to `//line` and `//go:` comments, once the file is parsed.

use std::ops::Range;

use gust_base::{LineDirective, Name, Position};

use crate::constraint::Constraint;
use crate::literal::{quote, split_quoted};
use crate::scanner::{DirectiveComment, Error};
use crate::{CgoDirective, DebugSetting, EmbedPattern, File, Linkname, Node, NodeId, Options, Pragmas};

const MISPLACED: &str = "misplaced compiler directive";
const MAX_LINE_OR_COLUMN: u64 = 1 << 30;

/// A declaration, and the space before it in which directives apply to it.
pub(crate) struct Subject {
    pub preamble: Range<usize>,
    pub node: NodeId,
    pub is_local: bool,
}

pub(crate) struct Interpreter<'a> {
    pub file: &'a mut File,
    pub options: &'a Options,
    pub errors: &'a mut Vec<Error>,
}

impl Interpreter<'_> {
    /// Records the directives in the file.
    pub fn run(mut self, comments: &[DirectiveComment], mut subjects: Vec<Subject>) {
        subjects.sort_by_key(|subject| subject.preamble.start);
        let source = self.file.id.source();
        let mut lines = Vec::new();
        for &DirectiveComment { start, end } in comments {
            let comment = String::from_utf8_lossy(&source.text[start..end]);
            let body = comment[2..].strip_suffix('\r').unwrap_or(&comment[2..]);
            let before =
                source.text[..start].strip_prefix("\u{feff}".as_bytes()).unwrap_or(&source.text[..start]);
            let mut line_before = before.iter().rev().take_while(|&&byte| byte != b'\n');
            if comment.starts_with("/*") {
                self.line_directive(&body[5..body.len() - 2], start + 7, end, &mut lines);
            } else if let Some(text) = body.strip_prefix("line ") {
                if line_before.next().is_none() && end < source.text.len() {
                    self.line_directive(text, start + 7, end + 1, &mut lines);
                }
            } else if line_before.all(u8::is_ascii_whitespace) {
                let next = subjects.partition_point(|subject| subject.preamble.end <= start);
                let subject = subjects.get(next).filter(|subject| subject.preamble.contains(&start));
                self.go_directive(body, start + 2, subject);
            } else {
                self.error(start + 2, MISPLACED);
            }
        }
        if self.options.extent != crate::Extent::Imports {
            source.set_line_directives(lines);
        }
    }

    fn error(&mut self, offset: usize, message: impl Into<String>) {
        self.errors.push(Error { offset, message: message.into() });
    }

    /// Reads `path:line` or `path:line:column`, which is at `offset` and takes effect at `from`.
    fn line_directive(&mut self, text: &str, offset: usize, from: usize, lines: &mut Vec<LineDirective>) {
        let number = |digits: &str| digits.parse::<u64>().ok().filter(|_| !digits.starts_with('+'));
        let mut checked = |what: &str, before: &str, digits: &str| {
            let value = number(digits).filter(|value| (1..=MAX_LINE_OR_COLUMN).contains(value));
            if value.is_none() {
                self.error(offset + before.len() + 1, format!("invalid {what} number: {digits}"));
            }
            value.map(|value| value as u32)
        };
        let Some((head, last)) = text.rsplit_once(':') else { return };
        let with_column = head.rsplit_once(':').filter(|(_, line)| number(line).and(number(last)).is_some());
        let place = match with_column {
            Some((path, line)) => checked("column", head, last)
                .and_then(|column| Some((path, checked("line", path, line)?, column))),
            None => checked("line", head, last).map(|line| (head, line, 0)),
        };
        let Some((path, line, column)) = place else { return };
        let path = if path.is_empty() && column != 0 {
            lines.last().map_or(self.file.id.source().path, |previous| previous.position.path)
        } else {
            Name::new(path)
        };
        lines.push(LineDirective { offset: from as u32, position: Position { path, line, column } });
    }

    fn go_directive(&mut self, text: &str, offset: usize, subject: Option<&Subject>) {
        let (verb, rest) = text["go:".len()..].split_once([' ', '\t']).unwrap_or((&text["go:".len()..], ""));
        let in_header = offset < self.file.package_offset as usize;
        match verb {
            "build" if in_header => {
                self.file.go_minor_version =
                    Constraint::parse(rest).ok().and_then(|line| line.go_minor_version());
            }
            "build" => self.error(offset, MISPLACED),
            "debug" if in_header => {
                self.file
                    .debug_settings
                    .push(DebugSetting { offset: offset as u32, text: Name::new(rest.trim()) });
            }
            "linkname" if !rest.is_empty() => self.linkname(rest, offset),
            "embed" => self.embed(rest, offset, subject),
            _ if verb.starts_with("cgo_") && verb != "cgo_unsafe_args" => self.cgo(text, verb, rest, offset),
            "debug" | "fix" | "generate" | "nointerface" | "wasmexport" | "wasmimport" => {}
            _ => match pragmas_of(verb) {
                Some(pragmas) => self.function_pragma(verb, pragmas, offset, subject),
                None if self.options.std => {
                    self.error(offset, format!("//go:{verb} is not allowed in the standard library"))
                }
                None => {}
            },
        }
    }

    fn function_pragma(&mut self, verb: &str, added: Pragmas, offset: usize, subject: Option<&Subject>) {
        let runtime_only = Pragmas::SYSTEM_STACK | Pragmas::NO_WRITE_BARRIER | Pragmas::YES_WRITE_BARRIER_REC;
        if added.intersects(runtime_only) && !self.options.runtime {
            self.error(offset, format!("//go:{verb} only allowed in runtime"));
        } else if added == Pragmas::UINTPTR_KEEP_ALIVE && !self.options.std {
            self.error(offset, format!("//go:{verb} is only allowed in the standard library"));
        } else if added.contains(Pragmas::CGO_UNSAFE_ARGS) && !self.may_use_cgo_directives() {
            self.error(offset, format!("//go:{verb} only allowed in cgo-generated code"));
        }
        match subject.map(|subject| &mut self.file.nodes[subject.node.index()]) {
            Some(Node::Func { pragmas, .. }) => *pragmas |= added,
            // The declarations were not read.
            _ if self.options.extent == crate::Extent::Imports => {}
            _ => self.error(offset, MISPLACED),
        }
    }

    fn linkname(&mut self, arguments: &str, offset: usize) {
        let mut names = arguments.split_whitespace().map(Name::new);
        let (Some(local), remote, None) = (names.next(), names.next(), names.next()) else {
            return self.error(offset, "usage: //go:linkname localname [linkname]");
        };
        if !self.file.has_import("unsafe") {
            self.error(offset, "//go:linkname only allowed in Go files that import \"unsafe\"");
        } else {
            self.file.linknames.push(Linkname { offset: offset as u32, local, remote });
        }
    }

    fn embed(&mut self, arguments: &str, offset: usize, subject: Option<&Subject>) {
        let patterns = match embed_patterns(arguments) {
            Ok(patterns) if patterns.is_empty() => return self.error(offset, "usage: //go:embed pattern..."),
            Ok(patterns) => patterns,
            Err(rest) => return self.error(offset, format!("invalid quoted string in //go:embed: {rest}")),
        };
        let Some((subject, Node::Var { names, ty, values })) =
            subject.map(|subject| (subject, self.file[subject.node]))
        else {
            if self.options.extent != crate::Extent::Imports {
                self.error(offset, "misplaced go:embed directive");
            }
            return;
        };
        let problem = match () {
            () if !self.file.has_import("embed") => {
                "requires import \"embed\" (or import _ \"embed\", if package is not used)"
            }
            () if self.file[names].len() > 1 => "cannot apply to multiple vars",
            () if !values.is_empty() => "cannot apply to var with initializer",
            () if ty.is_none() => "cannot apply to var without type",
            () if subject.is_local => "cannot apply to var inside func",
            () => {
                let embed = |pattern| EmbedPattern { var: subject.node, offset: offset as u32, pattern };
                return self.file.embeds.extend(patterns.into_iter().map(embed));
            }
        };
        self.error(offset, format!("go:embed {problem}"));
    }

    fn is_cgo_generated(&self) -> bool {
        self.file.id.source().path.as_str().rsplit('/').next().is_some_and(|name| name.starts_with("_cgo_"))
    }

    fn may_use_cgo_directives(&self) -> bool {
        self.options.std || self.is_cgo_generated()
    }

    fn cgo(&mut self, text: &str, verb: &str, arguments: &str, offset: usize) {
        // Quotes group words, and have no escapes. One without a partner ends the arguments.
        let unpaired = arguments.rfind('"').filter(|_| arguments.matches('"').count() % 2 == 1);
        let args: Vec<&str> = (arguments[..unpaired.unwrap_or(arguments.len())].split('"').enumerate())
            .flat_map(
                |(index, part)| if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() },
            )
            .collect();
        let (counts, usage) = match verb {
            "cgo_export_static" | "cgo_export_dynamic" => (1..=2, "local [remote]"),
            "cgo_import_dynamic" => (1..=3, "local [remote [\"library\"]]"),
            "cgo_import_static" => (1..=1, "local"),
            "cgo_dynamic_linker" => (1..=1, "\"path\""),
            "cgo_ldflag" => (1..=1, "\"arg\""),
            _ => (0..=usize::MAX, ""),
        };
        // Ordinary code may import from a named library, as golang.org/x/sys does.
        if let ("cgo_import_dynamic", [_, _, library]) = (verb, &args[..]) {
            let looks_like_flag = |first: char| first.is_ascii_punctuation() && !"._/".contains(first);
            if library.starts_with(looks_like_flag) && !self.is_cgo_generated() {
                self.error(
                    offset,
                    format!("invalid library name {} in cgo_import_dynamic directive", quote(library)),
                );
            }
        } else if !self.may_use_cgo_directives() {
            self.error(offset, format!("//{text} only allowed in cgo-generated code"));
        }
        if !counts.contains(&args.len()) {
            return self.error(offset, format!("usage: //go:{verb} {usage}"));
        }
        let args = args.into_iter().map(Name::new).collect();
        self.file.cgo_directives.push(CgoDirective { offset: offset as u32, verb: Name::new(verb), args });
    }
}

fn pragmas_of(verb: &str) -> Option<Pragmas> {
    Some(match verb {
        "nosplit" => Pragmas::NO_SPLIT | Pragmas::NO_CHECK_PTR,
        "noinline" => Pragmas::NO_INLINE,
        "noescape" => Pragmas::NO_ESCAPE,
        "norace" => Pragmas::NO_RACE,
        "nocheckptr" => Pragmas::NO_CHECK_PTR,
        "systemstack" => Pragmas::SYSTEM_STACK,
        "nowritebarrier" => Pragmas::NO_WRITE_BARRIER,
        "nowritebarrierrec" => Pragmas::NO_WRITE_BARRIER_REC | Pragmas::NO_WRITE_BARRIER,
        "yeswritebarrierrec" => Pragmas::YES_WRITE_BARRIER_REC,
        "uintptrescapes" => Pragmas::UINTPTR_ESCAPES | Pragmas::UINTPTR_KEEP_ALIVE,
        "uintptrkeepalive" => Pragmas::UINTPTR_KEEP_ALIVE,
        "cgo_unsafe_args" => Pragmas::CGO_UNSAFE_ARGS | Pragmas::NO_CHECK_PTR,
        "registerparams" => Pragmas::REGISTER_PARAMS,
        _ => return None,
    })
}

/// Splits bare and quoted patterns. The error is the text from the bad one on.
fn embed_patterns(text: &str) -> Result<Vec<Name>, &str> {
    let mut patterns = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let (pattern, after) = if rest.starts_with(['"', '`']) {
            split_quoted(rest)
                .filter(|(_, after)| after.chars().next().is_none_or(char::is_whitespace))
                .ok_or(rest)?
        } else {
            let (word, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
            (word.as_bytes().into(), after)
        };
        patterns.push(Name::from_bytes(&pattern));
        rest = after.trim_start();
    }
    Ok(patterns)
}
