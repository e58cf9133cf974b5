//! Compares the output with that of `go doc`.

use gust_doc::{Options, document};
use gust_load::{Config, Toolchain};

fn assert_same_page(toolchain: &Toolchain, config: &Config, query: &str, options: Options, flags: &str) {
    let mut go = toolchain.go();
    go.current_dir(&config.dir).arg("doc").args(flags.split_whitespace()).arg(query);
    let theirs = String::from_utf8(go.output().unwrap().stdout).unwrap();
    assert_eq!(document(toolchain, config, &[query.into()], options).unwrap(), theirs, "{query}");
}

#[test]
fn comments_of_fields_are_written_anew() {
    let toolchain = Toolchain::find().unwrap();
    let config = Config::new(&toolchain, concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fields")).unwrap();
    assert_same_page(&toolchain, &config, "example.com/fields.Fields", Options::default(), "");
}

#[test]
fn pages_read_as_under_go_doc() {
    let toolchain = Toolchain::find().unwrap();
    let config = Config::new(&toolchain, toolchain.goroot.clone()).unwrap();
    let plain = Options::default();
    let queries = [
        ("net/http", plain, ""),
        ("json.decoder.decode", plain, ""),
        ("http.server.addr", plain, ""),
        ("io.reader.read", plain, ""),
        ("bytes.len", plain, ""),
        ("time.Monday", plain, ""),
        ("sync", Options { all: true, ..plain }, "-all"),
        ("reflect", Options { all: true, ..plain }, "-all"),
        ("bytes", Options { all: true, unexported: true, ..plain }, "-all -u"),
        ("archive/tar.Format", Options { all: true, ..plain }, "-all"),
        ("go/scanner.ScanComments", plain, ""),
        ("hash/fnv", Options { all: true, unexported: true, ..plain }, "-all -u"),
        ("html/template.JS", Options { source: true, ..plain }, "-src"),
        ("os", Options { short: true, ..plain }, "-short"),
        ("sync.Once", Options { source: true, ..plain }, "-src"),
        ("sync.Once", Options { unexported: true, ..plain }, "-u"),
    ];
    for (query, options, flags) in queries {
        assert_same_page(&toolchain, &config, query, options, flags);
    }
    let upper_case = document(&toolchain, &config, &["strings.TOUPPER".into()], plain);
    assert_eq!(upper_case.unwrap_err(), "no symbol TOUPPER in package strings");
}
