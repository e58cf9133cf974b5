//! Finds a package's tests, benchmarks, fuzz targets and examples, and writes the program that runs them.

use gust_base::{Diagnostic, Name};
use gust_load::{Graph, Package, Tests};
use gust_syntax::comments::comment_groups;
use gust_syntax::literal::quote;
use gust_syntax::{Extent, File, List, Node, NodeId, Options, UnaryOp};

/// The prefix of each kind of function, the `testing` type that it takes, and the type of its entry.
const KINDS: [(&str, &str, &str); 4] = [
    ("Test", "T", "InternalTest"),
    ("Benchmark", "B", "InternalBenchmark"),
    ("Fuzz", "F", "InternalFuzzTarget"),
    ("Example", "", "InternalExample"),
];

/// What a test executable needs to know to report coverage.
pub struct Coverage<'a> {
    pub mode: &'a str,
    /// What follows the percentage, such as ` in ./...`.
    pub scope: String,
    /// The import paths of the packages to report on.
    pub packages: Vec<Name>,
}

#[derive(Default)]
struct Inventory {
    /// The elements of the slice for each of [`KINDS`].
    entries: [String; 4],
    test_main: Option<String>,
    is_used: bool,
}

/// The source of the test's main package, or the first function with a wrong signature.
pub fn main_source(
    graph: &Graph,
    tests: &Tests,
    coverage: Option<&Coverage<'_>>,
) -> Result<String, Diagnostic> {
    let tested = &graph[tests.internal];
    let mut inventory = Inventory::default();
    let mut source = String::from(
        "package main\n\nimport \"os\"\nimport \"testing\"\nimport \"testing/internal/testdeps\"\n",
    );
    for (alias, package) in [("_test", Some(tests.internal)), ("_xtest", tests.external)] {
        let Some(package) = package.map(|package| &graph[package]) else { continue };
        inventory.is_used = false;
        inventory.add_package(package, alias)?;
        if !package.go_files.is_empty() || !package.cgo_files.is_empty() {
            source += &format!(
                "import {} {}\n",
                if inventory.is_used { alias } else { "_" },
                quote(package.import_path.as_bytes())
            );
        }
    }
    source.extend(inventory.test_main.as_ref().map(|_| "import \"reflect\"\n"));
    source.extend(coverage.map(|_| "import \"internal/coverage/cfile\"\n"));

    let is_real = !tested.import_path.as_str().starts_with("command-line-arguments");
    source += &format!(
        "\nfunc init() {{\n\ttestdeps.ImportPath = {}\n",
        quote(if is_real { tested.import_path.as_str() } else { "" })
    );
    source += &format!(
        "\ttestdeps.ModulePath = {}\n",
        quote(tested.module.as_ref().map_or("", |module| &module.path))
    );
    source.extend(coverage.map(Coverage::assignments));
    source +=
        "}\n\nfunc main() {\n\tm := testing.MainStart(testdeps.TestDeps{}, list0, list1, list2, list3)\n";
    source += &match &inventory.test_main {
        Some(name) => format!(
            "\t{name}(m)\n\tos.Exit(int(reflect.ValueOf(m).Elem().FieldByName(\"exitCode\").Int()))\n}}\n"
        ),
        None => "\tos.Exit(m.Run())\n}\n".into(),
    };
    for (index, ((_, _, entry_type), entries)) in KINDS.iter().zip(&inventory.entries).enumerate() {
        source += &format!("\nvar list{index} = []testing.{entry_type}{{\n{entries}}}\n");
    }
    Ok(source)
}

impl Coverage<'_> {
    fn assignments(&self) -> String {
        let packages: Vec<_> = self.packages.iter().map(|path| quote(path.as_bytes())).collect();
        let values = [
            ("CoverMode", quote(self.mode)),
            ("Covered", quote(&self.scope)),
            ("CoverSelectedPackages", format!("[]string{{{}}}", packages.join(", "))),
            ("CoverSnapshotFunc", "cfile.Snapshot".into()),
            ("CoverProcessTestDirFunc", "cfile.ProcessCoverTestDir".into()),
            ("CoverMarkProfileEmittedFunc", "cfile.MarkProfileEmitted".into()),
        ];
        values.iter().map(|(variable, value)| format!("\ttestdeps.{variable} = {value}\n")).collect()
    }
}

impl Inventory {
    fn add_package(&mut self, package: &Package, alias: &str) -> Result<(), Diagnostic> {
        for &file in package.go_files.iter().filter(|file| file.source().path.as_str().ends_with("_test.go"))
        {
            // The compiler reports syntax errors.
            let options = Options { extent: Extent::Declarations, ..Options::default() };
            let (file, _) = gust_syntax::parse_with_errors(file, &options);
            file.decls.iter().try_for_each(|decl| self.add_function(&file, decl.node, alias))?;
        }
        Ok(())
    }

    fn add_function(&mut self, file: &File, function: NodeId, alias: &str) -> Result<(), Diagnostic> {
        let Node::Func { recv: None, name, ty, body, .. } = file[function] else { return Ok(()) };
        let Node::FuncType { type_params, params, results } = file[ty] else { return Ok(()) };
        let name = file.name(name).as_str();
        let has_prefix = |prefix: &str| {
            name.strip_prefix(prefix).is_some_and(|rest| !rest.starts_with(gust_syntax::unicode::is_lower))
        };
        let Some(kind) = KINDS.iter().position(|(prefix, ..)| has_prefix(prefix)) else { return Ok(()) };
        let qualified = format!("{alias}.{name}");
        let error = |message: String| Err(Diagnostic::at(keyword_pos(file, function), message));
        match KINDS[kind].1 {
            "" => {
                let is_plain = [type_params, params, results].iter().all(|list| list.is_empty());
                let Some((output, unordered)) =
                    body.filter(|_| is_plain).and_then(|body| expected_output(file, body))
                else {
                    return Ok(());
                };
                self.entries[kind] +=
                    &format!("\t{{\"{name}\", {qualified}, {}, {unordered}}},\n", quote(output));
            }
            argument => {
                let is_main = name == "TestMain" && !takes_pointer_to(file, params, "T");
                let argument = if is_main { "M" } else { argument };
                let signature = format!("func {name}({} *testing.{argument})", argument.to_lowercase());
                if !type_params.is_empty() {
                    return error(format!("{name} has type parameters, signature must be: {signature}"));
                } else if !results.is_empty() || !takes_pointer_to(file, params, argument) {
                    return error(format!("wrong signature for {name}, must be: {signature}"));
                } else if !is_main {
                    self.entries[kind] += &format!("\t{{\"{name}\", {qualified}}},\n");
                } else if self.test_main.replace(qualified).is_some() {
                    return Err(Diagnostic::general("multiple definitions of TestMain"));
                }
            }
        }
        self.is_used = true;
        Ok(())
    }
}

fn keyword_pos(file: &File, function: NodeId) -> gust_base::Pos {
    let before = file.id.source().text[..file.offset(function) as usize].trim_ascii_end();
    before.strip_suffix(b"func").map_or(file.pos(function), |before| file.pos_at(before.len() as u32))
}

/// Whether the only parameter is `*name` or `*anything.name`; `testing` may be imported under any name.
fn takes_pointer_to(file: &File, params: List, name: &str) -> bool {
    let mut types = file.fields(params).map(|(_, ty)| file[ty]);
    let (Some(Node::Unary { op: UnaryOp::Deref, x }), None) = (types.next(), types.next()) else {
        return false;
    };
    let last = if let Node::Selector { sel, .. } = file[x] { sel } else { x };
    file.as_ident(last).is_some_and(|found| found.as_str() == name)
}

/// The text after `Output:` or `Unordered output:` in an example's last comment, and which it was.
fn expected_output(file: &File, body: NodeId) -> Option<(String, bool)> {
    let Node::SkippedBody { close } = file[body] else { return None };
    let text = comment_groups(file.id, file.offset(body) as usize..close as usize).last()?.text();
    let (heading, output) = text.trim_ascii_start().split_once(':')?;
    let unordered = heading.eq_ignore_ascii_case("unordered output");
    let output = output.trim_start_matches(' ');
    (unordered || heading.eq_ignore_ascii_case("output"))
        .then(|| (output.strip_prefix('\n').unwrap_or(output).into(), unordered))
}
