//! Orders the packages that were found, makes the variants for tests, and words the load errors.
//!
//! One depth-first walk does it all, with an explicit stack. A node is a package in the context of a
//! test (or of none). Within a test, a package that does not reach the one under test is its plain self.

use std::rc::Rc;

use gust_base::{HashMap, Name, Pos, name};

use crate::discover::{Discovered, Edge, Found, Part, Problem, TEST_MAIN_IMPORTS};
use crate::modules::strip_path_prefix;
use crate::patterns::{LISTED_FILES, Selection, Target};
use crate::select::base_name;
use crate::version::go_minor;
use crate::{
    Context, GO_MINOR_VERSION, Graph, Import, Package, PackageIndex, Root, Tests, godebug, short_path,
};

/// Which files of a directory a package is made of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Library,
    WithTests,
    ExternalTest,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    path: Name,
    role: Role,
    /// The package whose test variant takes the place of the plain one in this node's imports.
    tested: Option<Name>,
}

impl Key {
    fn plain(path: Name) -> Self {
        Self { path, role: Role::Library, tested: None }
    }

    /// The node that an import of `path` means here.
    fn import(self, path: Name) -> Self {
        Self {
            path,
            role: if self.tested == Some(path) { Role::WithTests } else { Role::Library },
            tested: self.tested,
        }
    }
}

type Outcome = Result<PackageIndex, Rc<[String]>>;

/// A node whose imports are being visited.
struct Frame<'a> {
    key: Key,
    found: &'a Found,
    part: Part,
    imports: Vec<Import>,
    /// The number of edges visited, including the current one.
    visited: usize,
    errors: Vec<String>,
}

struct Assembler<'a> {
    context: &'a Context<'a>,
    discovered: &'a Discovered,
    packages: Vec<Package>,
    /// `None` while the node is on the stack.
    outcomes: HashMap<Key, Option<Outcome>>,
    stack: Vec<Frame<'a>>,
}

pub(crate) fn assemble(context: &Context<'_>, selection: Selection, discovered: Discovered) -> Graph {
    let mut assembler = Assembler {
        context,
        discovered: &discovered,
        packages: Vec::new(),
        outcomes: HashMap::default(),
        stack: Vec::new(),
    };
    let is_kept = |path: &str| {
        discovered
            .get(&Name::new(path))
            .is_none_or(|found| found.as_ref().is_err() || found.as_ref().is_ok_and(Found::has_files))
    };
    let implicit: Vec<_> =
        context.implicit_packages().map(|path| assembler.visit(Key::plain(Name::new(path)))).collect();
    for path in &context.config.extra_packages {
        drop(assembler.visit(Key::plain(Name::new(path))));
    }
    let targets =
        selection.targets.iter().filter(|target| !target.from_wildcard || is_kept(&target.import_path));
    let mut roots: Vec<_> = targets.map(|target| assembler.root(target)).collect();
    if let Some(Err(errors)) = implicit.iter().find(|outcome| outcome.is_err()) {
        roots.iter_mut().for_each(|root| root.package = Err(errors.to_vec()));
    }
    Graph {
        packages: assembler.packages,
        roots,
        implicit: implicit.into_iter().flatten().collect(),
        warnings: selection.warnings(is_kept),
        toolchain: context.toolchain.clone(),
        config: context.config.clone(),
        main_module: context.workspace.defaults(),
    }
}

impl Found {
    fn has_files(&self) -> bool {
        !self.library.files.is_empty() || self.has_tests()
    }

    fn has_tests(&self) -> bool {
        !self.tests.files.is_empty() || !self.external_tests.files.is_empty()
    }

    fn name(&self) -> Name {
        // Without a name, every file has a syntax error, which the compiler will report.
        self.sources.name.unwrap_or(name!("main"))
    }

    fn part(&self, role: Role) -> Part {
        let mut part =
            if role == Role::ExternalTest { self.external_tests.clone() } else { self.library.clone() };
        if role == Role::WithTests {
            part.files.plain.extend(&self.tests.files.plain);
            part.files.debug_settings.extend(&self.tests.files.debug_settings);
            part.embeds.extend_from_slice(&self.tests.embeds);
            part.edges.extend(&self.tests.edges);
            part.edges.sort_by_key(|edge| edge.written.as_bytes());
            part.edges.dedup_by_key(|edge| edge.written);
        }
        part
    }
}

impl<'a> Assembler<'a> {
    fn root(&mut self, target: &Target) -> Root {
        let import_path = Name::new(&target.import_path);
        let mut root =
            Root { import_path, from_wildcard: target.from_wildcard, package: Err(Vec::new()), tests: None };
        root.package = match &target.error {
            Some(error) => Err(vec![error.clone()]),
            None => (self.visit(Key::plain(import_path)))
                .and_then(|package| {
                    self.tests(import_path, package).map(|tests| root.tests = tests).map(|()| package)
                })
                .map_err(|errors| errors.to_vec()),
        };
        root
    }

    fn tests(&mut self, path: Name, plain: PackageIndex) -> Result<Option<Tests>, Rc<[String]>> {
        let config = self.context.config;
        let is_tested = |found: &&Found| found.has_tests() || config.tests && config.tests_without_files;
        let Some(found) = self.discovered[&path].as_ref().ok().filter(is_tested) else {
            return Ok(None);
        };
        let differs = !found.tests.files.is_empty() || found.name() == name!("main");
        let key = Key { path, role: Role::ExternalTest, tested: differs.then_some(path) };
        let internal = self.visit(key.import(path))?;
        let external = (!found.external_tests.files.is_empty()).then(|| self.visit(key)).transpose()?;
        let mut imports = vec![Import { path, package: internal }];
        imports.extend(
            external.map(|package| Import { path: self.packages[package.index()].import_path, package }),
        );
        let fixed = TEST_MAIN_IMPORTS.into_iter().chain(self.context.implicit_packages()).map(Name::new);
        for path in fixed.chain(config.extra_packages.iter().map(|path| Name::new(path))) {
            imports.push(Import { path, package: self.visit(key.import(path))? });
        }
        imports.sort_by_key(|import| import.path.as_bytes());
        imports.dedup_by_key(|import| import.path);
        let parts = [Some(internal), external].into_iter().flatten();
        let debug_settings =
            parts.flat_map(|part| self.packages[part.index()].debug_settings.clone()).collect();
        let plain = &self.packages[plain.index()];
        let main = Package {
            import_path: Name::new(&format!("{path}.test")),
            name: name!("main"),
            link_path: name!("main"),
            for_test: Some(path),
            std: false,
            go_minor_version: GO_MINOR_VERSION,
            imports,
            debug_settings,
            ..plain.without_files()
        };
        Ok(Some(Tests { has_files: found.has_tests(), internal, external, main: self.add(main) }))
    }

    fn add(&mut self, package: Package) -> PackageIndex {
        self.packages.push(package);
        PackageIndex::new(self.packages.len() - 1)
    }

    fn visit(&mut self, start: Key) -> Outcome {
        let mut outcome = self.enter(start);
        while let Some(frame) = self.stack.last_mut() {
            match outcome {
                Some(Ok(package)) => {
                    frame.imports.push(Import { path: frame.part.edges[frame.visited - 1].written, package })
                }
                Some(Err(errors)) => add_distinct(&mut frame.errors, &errors),
                None => {}
            }
            outcome = match frame.part.edges.get(frame.visited) {
                Some(&edge) => {
                    frame.visited += 1;
                    let key = frame.key.import(edge.target);
                    self.check_import(edge).map(|error| Err([error].into())).or_else(|| self.enter(key))
                }
                None => self.leave(),
            };
        }
        outcome.expect("the first frame is the last to be left")
    }

    /// Returns the node's outcome, or pushes it on the stack if its imports must be visited first.
    fn enter(&mut self, key: Key) -> Option<Outcome> {
        match self.outcomes.get(&key) {
            Some(Some(outcome)) => return Some(outcome.clone()),
            Some(None) => {
                let reason = if key.tested.is_some() {
                    "import cycle not allowed in test"
                } else {
                    "import cycle not allowed"
                };
                return Some(Err([format!("{}: {reason}", self.import_chain(Some(key.path), true))].into()));
            }
            None => {}
        }
        let found = self.discovered[&key.path]
            .as_ref()
            .map_err(Problem::clone)
            .and_then(|found| self.check_package(key, found));
        match found {
            Ok((found, part)) => {
                self.outcomes.insert(key, None);
                self.stack.push(Frame {
                    key,
                    found,
                    part,
                    imports: Vec::new(),
                    visited: 0,
                    errors: Vec::new(),
                });
                None
            }
            Err(problem) => {
                let outcome = Err([self.describe(key.path, problem)].into());
                self.outcomes.insert(key, Some(outcome.clone()));
                Some(outcome)
            }
        }
    }

    fn check_package(&self, key: Key, found: &'a Found) -> Result<(&'a Found, Part), Problem> {
        if !found.has_files() {
            let dir = found.location.dir.display();
            let names = self.context.files.list(&found.location.dir).unwrap_or_default();
            return Err(match () {
                () if found.sources.has_excluded => {
                    Problem::Unusable(format!("build constraints exclude all Go files in {dir}"))
                }
                () if names.iter().any(|(name, _)| name.ends_with("_test.go")) => {
                    Problem::NotFound(format!("{}: no non-test Go files in {dir}", key.path))
                }
                () => Problem::NotFound(format!("no Go files in {dir}")),
            });
        }
        let part = found.part(key.role);
        for &(setting, pos) in &part.files.debug_settings {
            if found.name() != name!("main") && !base_name(pos.file).ends_with("_test.go") {
                return Err(Problem::At(pos, "misplaced //go:debug: only in package main or test".into()));
            }
            godebug::check_setting(self.context.toolchain, setting.as_str())
                .map_err(|error| Problem::At(pos, error))?;
        }
        Ok((found, part))
    }

    /// The error, if the package on top of the stack may not have this import.
    fn check_import(&self, edge: Edge) -> Option<String> {
        let (frame, pos) = (self.stack.last()?, edge.pos?);
        // Finding the line would read the file.
        let pos = std::fmt::from_fn(|formatter| formatter.write_str(&self.place(pos)));
        let imported = self.discovered[&edge.target].as_ref().ok()?;
        if imported.sources.name == Some(name!("main")) && edge.target != frame.key.path {
            return Some(format!(
                "{pos}: import \"{}\" is a program, not an importable package",
                edge.written
            ));
        }
        let target = edge.target.as_str();
        let parent = format!("/{target}/").rfind("/internal/").map(|at| &target[..at.saturating_sub(1)])?;
        let importer = &frame.found.location;
        let is_allowed = if imported.location.std {
            importer.dir.starts_with(self.context.toolchain.source_root().join(parent))
        } else if frame.key.path.as_str() == LISTED_FILES {
            self.context
                .import_path_of(&importer.dir)
                .is_some_and(|path| strip_path_prefix(&path, parent).is_some())
        } else {
            strip_path_prefix(frame.key.path.as_str(), parent).is_some()
        };
        (!is_allowed).then(|| {
            format!(
                "{}\n\t{pos}: use of internal package {target} not allowed",
                self.import_chain(None, false)
            )
        })
    }

    fn leave(&mut self) -> Option<Outcome> {
        let frame = self.stack.pop()?;
        let key = frame.key;
        let reaches_test =
            frame.imports.iter().any(|import| self.packages[import.package.index()].for_test.is_some());
        let outcome = if !frame.errors.is_empty() {
            Err(frame.errors.into())
        } else if key.role == Role::Library && key.tested.is_some() && !reaches_test {
            let plain = Key::plain(key.path);
            let known = self.outcomes.get(&plain).cloned().flatten();
            let outcome = known.unwrap_or_else(|| Ok(self.add(package(plain, frame))));
            self.outcomes.insert(plain, Some(outcome.clone()));
            outcome
        } else {
            Ok(self.add(package(key, frame)))
        };
        self.outcomes.insert(key, Some(outcome.clone()));
        Some(outcome)
    }

    fn place(&self, pos: Pos) -> String {
        let at = pos.file.source().physical_position(pos.offset);
        format!(
            "{}:{}:{}",
            short_path(at.path.as_str().as_ref(), &self.context.config.dir),
            at.line,
            at.column
        )
    }

    /// `package a`, then `imports b` for each further package on the stack, and for `last`.
    fn import_chain(&self, last: Option<Name>, names_files: bool) -> String {
        let paths: Vec<_> = self.stack.iter().map(|frame| frame.key.path).chain(last).collect();
        let mut chain = format!("package {}", paths[0]);
        for (frame, path) in self.stack.iter().zip(&paths[1..]) {
            chain += &format!("\n\timports {path}");
            chain.extend(
                frame
                    .current_import()
                    .filter(|_| names_files)
                    .map(|pos| format!(" from {}", base_name(pos.file))),
            );
        }
        chain
    }

    fn describe(&self, path: Name, problem: Problem) -> String {
        match (problem, self.stack.last().and_then(Frame::current_import)) {
            (Problem::At(pos, message), _) | (Problem::NotFound(message), Some(pos)) => {
                format!("{}: {message}", self.place(pos))
            }
            (Problem::Unusable(message), None) if message.starts_with("found packages") => message,
            (Problem::NotFound(message), None) => message,
            (Problem::Unusable(message), _) => format!("{}: {message}", self.import_chain(Some(path), false)),
        }
    }
}

impl Frame<'_> {
    fn current_import(&self) -> Option<Pos> {
        self.part.edges[self.visited - 1].pos
    }
}

fn add_distinct(errors: &mut Vec<String>, more: &[String]) {
    /// More than anyone reads; without a limit, merging would be quadratic.
    const MAX_ERRORS: usize = 200;
    for error in more {
        if errors.len() < MAX_ERRORS && !errors.contains(error) {
            errors.push(error.clone());
        }
    }
}

fn package(key: Key, frame: Frame<'_>) -> Package {
    let Frame { found, part, imports, .. } = frame;
    let (location, sources) = (&found.location, &found.sources);
    let suffixed =
        |name: Name| if key.role == Role::ExternalTest { Name::new(&format!("{name}_test")) } else { name };
    let own = |files: &Vec<_>| if key.role == Role::ExternalTest { Vec::new() } else { files.clone() };
    let is_command = key.role == Role::Library && found.name() == name!("main");
    let trimmed_dir = match &location.module {
        Some(module) if !module.version.is_empty() => {
            format!(
                "{}@{}{}",
                module.path,
                module.version,
                key.path.as_str().strip_prefix(&*module.path).unwrap_or_default()
            )
        }
        None if !location.std => ".".into(),
        _ => key.path.to_string(),
    };
    let language = |version: &Option<String>| version.as_deref().and_then(go_minor).unwrap_or(16);
    Package {
        import_path: suffixed(key.path),
        name: suffixed(found.name()),
        link_path: if is_command { name!("main") } else { suffixed(key.path) },
        for_test: key.tested.or((key.role == Role::ExternalTest).then_some(key.path)),
        dir: location.dir.clone(),
        trimmed_dir,
        module: location.module.clone(),
        std: location.std,
        go_minor_version: location
            .module
            .as_ref()
            .map_or(GO_MINOR_VERSION, |module| language(&module.go_version)),
        // The source of `unsafe` is only documentation.
        go_files: if key.path == name!("unsafe") && key.role != Role::ExternalTest {
            Vec::new()
        } else {
            part.files.plain
        },
        cgo_files: part.files.cgo,
        asm_files: own(&sources.asm),
        c_files: own(&sources.c),
        header_files: own(&sources.headers),
        syso_files: own(&sources.syso),
        imports,
        embeds: part.embeds,
        debug_settings: part.files.debug_settings.iter().map(|&(setting, _)| setting).collect(),
    }
}

impl Package {
    fn without_files(&self) -> Self {
        let mut package = self.clone();
        let Self { go_files, cgo_files, asm_files, c_files, header_files, syso_files, .. } = &mut package;
        [go_files, cgo_files, asm_files, c_files, header_files, syso_files].into_iter().for_each(Vec::clear);
        Self { embeds: Vec::new(), ..package }
    }
}
