//! Works out which package and symbol the arguments mean.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use gust_base::FileId;
use gust_load::{Config, Toolchain};

use crate::Options;
use crate::index::Index;
use crate::page::Page;
use crate::source::Source;

type Package = (String, Vec<FileId>);
type Packages<'a> = Box<dyn Iterator<Item = Package> + 'a>;

struct Finder<'a> {
    toolchain: &'a Toolchain,
    config: &'a Config,
}

/// The documentation that the arguments ask for: none, `[package][.symbol[.member]]`, or those as two.
pub fn document(
    toolchain: &Toolchain,
    config: &Config,
    arguments: &[String],
    options: Options,
) -> Result<String, String> {
    let finder = Finder { toolchain, config };
    let (packages, query) = match arguments {
        [] => (finder.only(".")?, ""),
        [argument] => finder.interpret(argument)?,
        [package, query] => {
            (finder.named(package).ok_or_else(|| format!("no such package: {package}"))?, &**query)
        }
        _ => return Err("too many arguments".into()),
    };
    let (symbol, member) = query.split_once('.').unwrap_or((query, ""));
    if member.contains('.') {
        return Err("too many periods in symbol specification".into());
    }
    let mut tried = Vec::new();
    for (path, files) in packages {
        let sources = files
            .into_iter()
            .map(Source::parse)
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| error.to_string())?;
        let options = Options { unexported: options.unexported || path == "builtin", ..options };
        if let Some(text) = Page::new(&Index::new(&sources), &path, &toolchain.source_root(), options)
            .answer(symbol, member)?
        {
            return Ok(text);
        }
        tried.push(path);
    }
    let what = if member.is_empty() { "symbol" } else { "method or field" };
    Err(format!(
        "no {what} {query} in package{} {}",
        if tried.len() > 1 { "s" } else { "" },
        tried.join(", ")
    ))
}

impl<'a> Finder<'a> {
    fn only(&self, pattern: &str) -> Result<Packages<'a>, String> {
        let package =
            gust_load::read_package(self.toolchain, self.config, pattern).map_err(|error| error.0)?;
        Ok(Box::new(std::iter::once(package)))
    }

    /// Splits one argument into the packages that it may mean and the query. A dot may belong to either.
    fn interpret<'q>(&self, argument: &'q str) -> Result<(Packages<'a>, &'q str), String> {
        let last_element = argument.rfind('/').map_or(0, |slash| slash + 1);
        if last_element == 0
            && gust_syntax::unicode::is_exported(argument)
            && let Ok(here) = self.only(".")
        {
            return Ok((here, argument));
        }
        let whole = self.only(argument);
        let Err(error) = whole else { return whole.map(|packages| (packages, "")) };
        let dots = argument.match_indices('.').map(|(at, _)| at).filter(|&at| at > last_element);
        let split =
            |at: usize| Some((self.named(&argument[..at])?, argument.get(at + 1..).unwrap_or_default()));
        match dots.chain([argument.len()]).find_map(split) {
            Some(found) => Ok(found),
            None if last_element > 0 => Err(error),
            None => Ok((self.only(".")?, argument)),
        }
    }

    /// The package with this path, or else those whose paths end with it, nearest the roots first.
    fn named(&self, path: &str) -> Option<Packages<'a>> {
        if let Ok(exact) = self.only(path) {
            return Some(exact);
        }
        let (toolchain, config, suffix) = (self.toolchain, self.config, path.to_owned());
        let modules = gust_load::module_directories(toolchain, config).unwrap_or_default();
        let source_root = toolchain.source_root();
        let roots = [(String::new(), source_root.clone()), ("cmd".into(), source_root.join("cmd"))]
            .into_iter()
            .chain(modules);
        let dirs = roots.flat_map(directories).filter(move |(path, _)| Path::new(path).ends_with(&suffix));
        let mut packages = dirs
            .filter_map(move |(_, dir)| gust_load::read_package(toolchain, config, dir.to_str()?).ok())
            .peekable();
        packages.peek().is_some().then(|| Box::new(packages) as Packages<'a>)
    }
}

fn entries(dir: &Path) -> impl Iterator<Item = std::fs::DirEntry> {
    dir.read_dir().into_iter().flatten().flatten()
}

pub(crate) fn has_go_files(dir: &Path) -> bool {
    entries(dir).any(|entry| entry.path().extension().is_some_and(|extension| extension == "go"))
}

/// The import paths and directories of a module, breadth first.
fn directories(root: (String, PathBuf)) -> impl Iterator<Item = (String, PathBuf)> {
    let mut queue = VecDeque::from([root]);
    std::iter::from_fn(move || {
        let (path, dir) = queue.pop_front()?;
        let subdirectories = entries(&dir).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let mut names: Vec<_> =
            subdirectories.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.retain(|name| {
            !name.starts_with(['.', '_'])
                && !matches!(&**name, "testdata" | "vendor")
                && !dir.join(name).join("go.mod").exists()
        });
        names.sort();
        queue.extend(names.iter().map(|name| (format!("{path}/{name}"), dir.join(name))));
        Some((path, dir))
    })
}
