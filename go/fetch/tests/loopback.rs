//! Installs a tiny toolchain from a proxy on loopback.

use std::io::{BufRead, BufReader, Cursor, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use gust_fetch::Release;

/// The hash of the files of [`archive`] was computed independently of this crate.
const RELEASE: Release<'static> =
    Release { version: "go1.26.0", sum: "h1:ZZz6OmXrnp4YVyVrlYJ4UDV/YUr+N+TYNwnxkFf4iLA=" };

fn archive(version: &str) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in [("src/_go.mod", "module std"), ("VERSION", version), ("bin/go", "#!/bin/sh")] {
        let name = format!("golang.org/toolchain@v0.0.1-go1.26.0.linux-amd64/{name}");
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Serves a proxy under each of `/good`, `/tampered`, `/cut` and `/broken`, and returns its address.
fn serve() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect();
            let proxy =
                head[0].strip_suffix("/golang.org/toolchain/@v/v0.0.1-go1.26.0.linux-amd64.zip HTTP/1.1");
            let (status, body) = match proxy.unwrap() {
                "GET /good" => (200, archive("go1.26.0")),
                "GET /tampered" => (200, archive("go1.26.1")),
                "GET /cut" => (200, archive("go1.26.0")[..100].into()),
                "GET /broken" => (500, Vec::new()),
                _ => (404, Vec::new()),
            };
            write!(
                stream,
                "HTTP/1.1 {status} X\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                body.len()
            )
            .unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    address
}

#[test]
fn the_first_proxy_that_has_the_archive_supplies_it() {
    let (server, home) = (serve(), tempfile::tempdir().unwrap());
    let goroot = home.path().join("toolchains/go");
    RELEASE.install(&format!("{server}/absent,{server}/broken|{server}/good/,off"), &goroot).unwrap();
    assert_eq!(std::fs::read_to_string(goroot.join("src/go.mod")).unwrap(), "module std");
    assert_ne!(goroot.join("bin/go").metadata().unwrap().permissions().mode() & 0o100, 0);
}

#[test]
fn a_failure_names_its_cause_and_leaves_nothing() {
    let (server, home) = (serve(), tempfile::tempdir().unwrap());
    let cases = [
        ("tampered", "checksum mismatch"),
        ("cut", "reading the archive"),
        ("broken", "500"),
        ("absent", "GOPROXY=off"),
    ];
    for (proxy, cause) in cases {
        let error = RELEASE.install(&format!("{server}/{proxy},off"), &home.path().join("go")).unwrap_err();
        assert!(format!("{error:#}").contains(cause), "{error:#}");
        assert_eq!(home.path().read_dir().unwrap().count(), 0);
    }
}
