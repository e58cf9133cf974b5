//! Compares what the loader finds, and what it complains of, with `go list` and `go build`.

use std::collections::BTreeSet;
use std::path::Path;

use gust_load::{Config, Graph, Toolchain};

/// Writes the files of `archive`, each of which follows a line `-- path --`.
fn project(archive: &str) -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    for file in archive.split("\n-- ").skip(1) {
        let (path, text) = file.split_once(" --\n").unwrap();
        let path = dir.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("{text}\n")).unwrap();
    }
    dir
}

fn load(dir: &Path, patterns: &str, tests: bool) -> Result<Graph, gust_load::Error> {
    let toolchain = Toolchain::find().unwrap();
    let config =
        Config { cgo: false, tests, stamp_vcs: Some(false), ..Config::new(&toolchain, dir).unwrap() };
    gust_load::load(&toolchain, &config, &patterns.split(' ').map(str::to_owned).collect::<Vec<_>>())
}

/// What `go` prints on both streams.
fn go(dir: &Path, arguments: &[&str], patterns: &str) -> String {
    // Go remembers the version of each commit in its module cache.
    let modules = tempfile::tempdir().unwrap();
    let mut go = Toolchain::find().unwrap().go();
    go.env("CGO_ENABLED", "0")
        .env("GOFLAGS", "-buildvcs=false")
        .env("GOPROXY", "off")
        .env("GOMODCACHE", modules.path())
        .current_dir(dir);
    let output = go.args(arguments).args(patterns.split(' ')).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

fn assert_same_packages(dir: &Path, patterns: &str) {
    let graph = load(dir, patterns, false).unwrap();
    assert_eq!(graph.errors(), [""; 0]);
    let describe = |package: &gust_load::Package| {
        let files = package.go_files.iter().chain(&package.asm_files);
        let names = files.map(|file| file.source().path.as_str().rsplit('/').next().unwrap());
        let embedded: BTreeSet<_> =
            package.embeds.iter().flat_map(|embed| &embed.files).map(|(name, _)| name.as_str()).collect();
        let words: String = names.chain(embedded).map(|name| format!(" {name}")).collect();
        format!("{} {}{words}", package.import_path, package.dir.display())
    };
    let named = graph.roots.iter().flat_map(|root| graph.program(root.package.clone().unwrap()));
    let ours: BTreeSet<_> = named.map(|index| describe(&graph[index])).collect();
    let format = "{{.ImportPath}} {{.Dir}}{{range .GoFiles}} {{.}}{{end}}{{range .SFiles}} {{.}}{{end}}{{range .EmbedFiles}} {{.}}{{end}}";
    let theirs: BTreeSet<_> =
        go(dir, &["list", "-deps", "-f", format], patterns).lines().map(str::to_owned).collect();
    let differences: Vec<_> =
        ours.symmetric_difference(&theirs).filter(|line| !line.starts_with("unsafe ")).collect();
    assert!(differences.is_empty(), "{patterns}: {differences:#?}");
}

#[test]
fn the_standard_library_and_the_go_command() {
    let dir = tempfile::tempdir().unwrap();
    let listed = go(dir.path(), &["list", "-f", "{{if .GoFiles}}{{.ImportPath}}{{end}}"], "std cmd/go");
    let graph = load(dir.path(), "std cmd/go", false).unwrap();
    assert!(graph.roots.iter().map(|root| root.import_path.as_str()).eq(listed.lines()));
    assert_same_packages(dir.path(), "net/http/... crypto/tls cmd/go");
}

const MODULES: &str = r#"
-- app/go.mod --
module example.com/app // a comment
go 1.21
require (
	"example.com/lib/v2" v2.0.0
)
replace example.com/lib/v2 => ../lib
godebug panicnil=1
-- app/main.go --
//go:debug http2client=0
package main
import ( _ "embed"; _ "example.com/lib/v2/sub"; _ "example.com/app/internal/e" )
//go:embed static "all:hidden" *.txt
var files string
func main() {}
-- app/internal/e/x.go --
package e
-- app/old.go --
// +build windows darwin,amd64

package main
-- app/late.go --
/* first */
//go:build !linux
package main
-- app/x_amd64.s --

-- app/a b.txt --

-- app/static/_skipped --

-- app/static/deep/kept --

-- app/hidden/.kept --

-- app/testdata/x.go --
package x
-- app/nested/go.mod --
module nested
-- app/nested/x.go --
package x
-- app/windows/x_windows.go --
package windows
-- lib/go.mod --
module example.com/lib/v2
go 1.18
-- lib/sub/sub.go --
package sub"#;

#[test]
fn replacements_workspaces_and_vendor_directories() {
    let root = project(MODULES);
    let app = root.path().join("app");
    for patterns in
        ["./...", "example.com/app/...", "main.go", "all", ". ./internal/e/ example.com/lib/v2/sub"]
    {
        assert_same_packages(&app, patterns);
    }
    let graph = load(&app, ".", false).unwrap();
    let main = graph.roots[0].package.clone().unwrap();
    assert_eq!(graph[graph.find("example.com/lib/v2/sub").unwrap()].go_minor_version, 18);
    let modinfo = graph.modinfo(main).unwrap();
    let text = gust_syntax::literal::quote(&modinfo[16..modinfo.len() - 16]);
    assert!(go(&app, &["build", "-n"], ".").contains(text.trim_matches('"')), "{text}");

    go(&app, &["mod"], "vendor");
    assert_same_packages(&app, "./...");
    std::fs::write(root.path().join("go.work"), "go 1.22\nuse ./app\nuse ./lib\n").unwrap();
    assert_same_packages(root.path(), "./app/... ./lib/...");
}

#[test]
fn a_checkout_gives_the_main_module_its_version() {
    let root = project(
        "\n-- go.mod --\nmodule example.com/m/v2\ngo 1.26\n-- main.go --\npackage main\nfunc main() {}",
    );
    let toolchain = Toolchain::find().unwrap();
    let config = Config { cgo: false, ..Config::new(&toolchain, root.path()).unwrap() };
    let commit = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m change";
    for step in [
        &format!("git init -q && git add . && {commit}"),
        &format!("{commit} && git tag v2.1.9 && git tag v1.0.0"),
        commit,
        "touch dirty",
    ] {
        assert!(
            std::process::Command::new("sh")
                .args(["-c", step])
                .current_dir(root.path())
                .status()
                .unwrap()
                .success()
        );
        let graph = gust_load::load(&toolchain, &config, &[]).unwrap();
        let modinfo = graph.modinfo(graph.roots[0].package.clone().unwrap()).unwrap();
        let text = gust_syntax::literal::quote(&modinfo[16..modinfo.len() - 16]);
        assert!(
            go(root.path(), &["build", "-n", "-buildvcs=true"], ".").contains(text.trim_matches('"')),
            "{step}: {text}"
        );
    }
}

#[test]
fn an_overlay_adds_replaces_and_hides_files() {
    let root = project(
        r#"
-- go.mod --
module m
-- a.go --
package hidden
-- b.go --
package replaced
-- b.txt --
package p; import _ "m/new"
-- new.txt --
package new
-- overlay.json --
{"Replace": {"a.go": "", "b.go": "b.txt", "new/new.go": "new.txt"}}"#,
    );
    let toolchain = Toolchain::find().unwrap();
    let overlay = gust_load::Overlay::read("overlay.json".as_ref(), root.path()).unwrap();
    let config = Config { overlay, ..Config::new(&toolchain, root.path()).unwrap() };
    let graph = gust_load::load(&toolchain, &config, &["./...".into()]).unwrap();
    let names: Vec<_> =
        graph.roots.iter().map(|root| graph[root.package.clone().unwrap()].name.as_str()).collect();
    assert_eq!(names, ["p", "new"]);
}

const MISTAKES: &str = r#"
-- go.mod --
module m
go 1.26
-- cycle/a.go --
package a
import _ "m/cycle/b"
-- cycle/b/b.go --
package b
import _ "m/cycle"
-- missing/x.go --
package x
import (
	_ "nothing/here"
)
-- unrequired/x.go --
package x
import "example.com/absent"
-- relative/x.go --
package x
import "./y"
-- private/x.go --
package x
import "internal/abi"
-- program/x.go --
package main
-- user/x.go --
package x
import "m/program"
-- two/a.go --
package a
-- two/b.go --
package b
-- excluded/x_plan9.go --
package x
-- importer/x.go --
package x
import "m/excluded"
-- empty/README --

-- embeds/x.go --
package x
import _ "embed"
//go:embed  absent
var s string"#;

#[test]
fn mistakes_are_worded_as_go_words_them() {
    let root = project(MISTAKES);
    let patterns = "./cycle ./missing ./unrequired ./relative ./private ./user ./two ./excluded ./importer ./empty ./embeds \
                    ./absent ./absent/... m/absent absent.go";
    for pattern in patterns.split(' ') {
        let ours =
            load(root.path(), pattern, false).map_or_else(|error| error.0, |graph| graph.errors().join("\n"));
        let theirs = go(root.path(), &["build"], pattern);
        assert!(
            !ours.is_empty() && theirs.lines().collect::<Vec<_>>().join("\n").contains(&ours),
            "{pattern}:\n{ours}\n{theirs}"
        );
    }
}

#[test]
fn a_test_has_its_own_variant_of_each_package_that_reaches_the_one_under_test() {
    let dir = tempfile::tempdir().unwrap();
    let graph = load(dir.path(), "sort", true).unwrap();
    let program = graph.program(graph.roots[0].tests.as_ref().unwrap().main);
    let variants = program.iter().map(|&index| graph[index].description()).filter(|name| name.contains('['));
    let listed = go(dir.path(), &["list", "-deps", "-test"], "sort");
    let theirs = listed.lines().filter(|name| name.contains('[')).map(str::to_owned);
    assert_eq!(variants.collect::<BTreeSet<_>>(), theirs.collect());
    let paths: BTreeSet<_> = program.iter().map(|&index| graph[index].import_path.as_str()).collect();
    assert_eq!(paths.len(), program.len());
}
