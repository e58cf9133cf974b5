//! A small module whose every part can be edited by turning a knob.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub const KNOBS: &[&str] = &[
    "main body",
    "inlined body",
    "deep inlined body",
    "plain body",
    "generic body",
    "constant",
    "field",
    "method",
    "escape",
    "cycle escape",
    "inlinability",
    "line shift",
    "file",
    "tag",
    "tag line",
    "flag",
    "embed",
    "assembly",
    "variable",
    "local type",
    "closure",
    "init",
    "export",
    "receiver",
    "hidden type",
    "header",
    "iota",
    "evaluated body",
    "aliased method",
    "linked string",
];

pub struct Project {
    pub dir: tempfile::TempDir,
    knobs: BTreeMap<&'static str, u32>,
}

impl Project {
    pub fn new() -> Self {
        let project =
            Self { dir: tempfile::tempdir().unwrap(), knobs: KNOBS.iter().map(|&knob| (knob, 0)).collect() };
        project.write();
        project
    }

    pub fn turn(&mut self, knob: &'static str) {
        let value = self.knobs.get_mut(knob).unwrap();
        *value = (*value + 1) % 10;
        self.write();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// The command that builds the program as `output`.
    pub fn build(&self, cache: &Path, output: &str) -> Command {
        self.launched_build(&["env"], cache, output)
    }

    /// The same, as the arguments of `launcher`.
    pub fn launched_build(&self, launcher: &[&str], cache: &Path, output: &str) -> Command {
        let mut gust = crate::common::command(launcher[0]);
        gust.args(&launcher[1..]).arg("gust");
        gust.current_dir(self.path("src"))
            .env("GUSTCACHE", cache)
            .env("GOWORK", "off")
            .stderr(Stdio::piped());
        gust.args(["build", "-o"]).arg(self.path(output));
        gust.arg(format!("-ldflags=-X main.linked={}", self.knobs["linked string"]));
        gust.args(
            [self.when("tag", "-tags=one"), self.when("flag", "-gcflags=m/mid=-l")]
                .iter()
                .filter(|flag| !flag.is_empty()),
        );
        gust
    }

    /// The executable that a build with this cache makes.
    pub fn executable(&self, cache: &Path, output: &str) -> Vec<u8> {
        let outcome = self.build(cache, output).output().unwrap();
        assert!(outcome.status.success(), "{}", String::from_utf8_lossy(&outcome.stderr));
        fs::read(self.path(output)).unwrap()
    }

    pub fn uncached_executable(&self) -> Vec<u8> {
        self.executable(Path::new("off"), "uncached")
    }

    fn when(&self, knob: &str, text: &'static str) -> &'static str {
        if self.knobs[knob] % 2 == 1 { text } else { "" }
    }

    /// Every file keeps one time of modification, so that only its contents can reveal an edit.
    fn write(&self) {
        for (name, template) in FILES {
            let path = self.path("src").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let text = self.fill(template);
            if text.is_empty() {
                _ = fs::remove_file(path);
            } else {
                fs::write(&path, text).unwrap();
                File::open(path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
            }
        }
    }

    /// `«knob»` is the knob's value, and `«knob|text»` is the text at odd values.
    fn fill(&self, template: &'static str) -> String {
        let mut pieces = template.split(['«', '»']);
        let mut text = String::new();
        while let Some(literal) = pieces.next() {
            text += literal;
            match pieces.next().map(|hole| hole.split_once('|').ok_or(hole)) {
                Some(Ok((knob, optional))) => text += self.when(knob, optional),
                Some(Err(knob)) => text += &self.knobs[knob].to_string(),
                None => {}
            }
        }
        text
    }
}

const FILES: &[(&str, &str)] = &[
    ("go.mod", "module m\n\ngo 1.26\n"),
    (
        "main.go",
        r#"package main

import (
	"m/mid"
	"unsafe"
)

var linked = "unset"

func main() {
	x, y := «main body», 2
	println(mid.Inlined(x), mid.Pass(&x), mid.Recurse(&y), mid.Sizes(), linked)
	println(mid.Boxed().(interface{ Value() int }).Value(), mid.Twice[int8](3), mid.Rest())
	_, has := mid.Boxed().(interface{ Extra() })
	println(has, mid.Hidden().Value(), unsafe.Sizeof(mid.Outer{}), mid.Last, mid.Outer{}.Which())
}
"#,
    ),
    (
        "mid/mid.go",
        r#"package mid

import (
	"m/deep"
	"unsafe"
)

var copied, evaluated = deep.Table, deep.Evaluated()

const Last = deep.Last

type Outer struct{ deep.Middle }

func Hidden() interface{ Value() int } { return deep.Hidden() }

func Inlined(x int) int { return deep.Inlined(x) + «inlined body» }

//go:noinline
func Pass(p *int) int { return deep.Keep(p) }

func Recurse(p *int) int { return deep.Even(p, 4) }

func Sizes() uintptr { return unsafe.Sizeof(deep.Record{}) + deep.Constant }

func Boxed() any { return deep.Record{N: 7} }

func Twice[T int8 | int](x T) T { return deep.Scale(x) * 2 }

func Rest() int {
	_, isInt := deep.Local().(int)
	if isInt {
		return 0
	}
	return deep.Plain() + deep.Counter()() + deep.Assembled() + len(deep.Text) + copied[1] + deep.Tagged + evaluated
}
"#,
    ),
    (
        "deep/deep.go",
        r#"package deep

import _ "embed"

const Constant = «constant»

//go:embed text.txt
var Text string

var (
	Table  = [2]int{1, «variable»}
	Tagged int
	kept   *int
)

type Record struct {
	«field|before *string»
	N int
}
«method|func (Record) Extra() {}»
«export|func Added() {}»

const (
	first = iota * 2
	«iota|second»
	Last
)

type (
	Middle struct{ inner }
	inner  struct{ _ [1 + «hidden type»]byte }
	alias  = Middle
	hidden struct{ a, b int }
)

func (inner) Which() int { return 1 }
«aliased method|func (alias) Which() int { return 2 }»

func (h «receiver|*»hidden) Value() int { return h.b }

func Hidden() interface{ Value() int } {
	value := &hidden{1, 2}
	return value
}

func Evaluated() int { return «evaluated body» }

//go:noinline
func Plain() int {
	«line shift|
»return «plain body»
}

func (r Record) Value() int { return r.N }

func Inlined(x int) int {
	«inlinability|defer func() {}()»
	return x + «deep inlined body»
}

func Scale[T int8 | int](x T) T { return x * «generic body» }

//go:noinline
func Keep(p *int) int {
	«escape|kept = p»
	return *p
}

//go:noinline
func Even(p *int, n int) int {
	if n == 0 {
		return *p
	}
	return odd(p, n-1)
}

//go:noinline
func odd(p *int, n int) int {
	«cycle escape|kept = p»
	return Even(p, n-1)
}

func Local() any {
	«local type|type earlier struct{}»
	type local [«local type»]*int
	return local{}
}

func Counter() func() int {
	n := 0
	«closure|_ = func() { n++ }»
	return func() int { n += «closure»; return n }
}

func Assembled() int

func init() { «init|Tagged += 100» }
"#,
    ),
    ("inc/base.h", "#define BASE «header»\n"),
    ("deep/text.txt", "text «embed»«embed|longer»"),
    (
        "deep/deep_amd64.s",
        "#include \"../inc/base.h\"\nTEXT ·Assembled(SB), 4, $0-8\n\tMOVQ $(BASE+«assembly»), ret+0(FP)\n\tRET\n",
    ),
    ("deep/added.go", "«file|package deep\n\nfunc init() { Tagged += 10 }\n»"),
    ("deep/one.go", "//go:build one\n\npackage deep\n\nfunc init() { Tagged++ }\n"),
    ("deep/line.go", "//go:build «tag line|!»linux\n\npackage deep\n\nfunc init() { Tagged += 1000 }\n"),
];
