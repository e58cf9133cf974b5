//! Compares the output with that of `go doc`.

use gust_doc::{Options, document};
use gust_load::{Config, Toolchain};

#[test]
fn pages_read_as_under_go_doc() {
    let toolchain = Toolchain::find().unwrap();
    let config = Config::new(&toolchain, toolchain.goroot.clone()).unwrap();
    let plain = Options::default();
    let queries = [
        ("net/http", plain, None),
        ("json.decoder.decode", plain, None),
        ("http.server.addr", plain, None),
        ("io.reader.read", plain, None),
        ("bytes.len", plain, None),
        ("time.Monday", plain, None),
        ("sync", Options { all: true, ..plain }, Some("-all")),
        ("reflect", Options { all: true, ..plain }, Some("-all")),
        ("os", Options { short: true, ..plain }, Some("-short")),
        ("sync.Once", Options { source: true, ..plain }, Some("-src")),
        ("sync.Once", Options { unexported: true, ..plain }, Some("-u")),
    ];
    // Where two ways to break a paragraph are equally good, either may be chosen.
    let unwrapped = |text: &str| {
        text.split("\n\n")
            .map(|block| block.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect::<Vec<_>>()
    };
    let code = |text: &str| {
        text.lines().filter(|line| line.starts_with('\t')).map(str::to_owned).collect::<Vec<_>>()
    };
    for (query, options, flag) in queries {
        let theirs =
            toolchain.go().current_dir(&config.dir).arg("doc").args(flag).arg(query).output().unwrap().stdout;
        let theirs = String::from_utf8(theirs).unwrap();
        let ours = document(&toolchain, &config, &[query.into()], options).unwrap();
        assert_eq!(unwrapped(&ours), unwrapped(&theirs), "{query}");
        assert_eq!(code(&ours), code(&theirs), "{query}");
    }
    let upper_case = document(&toolchain, &config, &["strings.TOUPPER".into()], plain);
    assert_eq!(upper_case.unwrap_err(), "no symbol TOUPPER in package strings");
}
