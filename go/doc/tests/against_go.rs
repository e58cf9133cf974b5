//! Compares the output with that of `go doc`.

use gust_doc::{Options, document};
use gust_load::{Config, Toolchain};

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
        let theirs = toolchain
            .go()
            .current_dir(&config.dir)
            .arg("doc")
            .args(flags.split_whitespace())
            .arg(query)
            .output()
            .unwrap()
            .stdout;
        let theirs = String::from_utf8(theirs).unwrap();
        let ours = document(&toolchain, &config, &[query.into()], options).unwrap();
        assert_eq!(ours, theirs, "{query}");
    }
    let upper_case = document(&toolchain, &config, &["strings.TOUPPER".into()], plain);
    assert_eq!(upper_case.unwrap_err(), "no symbol TOUPPER in package strings");
}
