//! What follows from a package's import path.

use std::borrow::Cow;
use std::fmt::Write;

/// Whether the package is part of the runtime: not preemptible, and without implicit allocation.
pub fn is_runtime(path: &str) -> bool {
    let Some(internal) = path.strip_prefix("internal/") else { return path == "runtime" };
    match internal.strip_prefix("runtime/") {
        Some(part) => matches!(
            part,
            "atomic" | "cgroup" | "exithook" | "gc" | "gc/scan" | "maps" | "math" | "sys" | "syscall/linux"
        ),
        None => matches!(
            internal,
            "abi"
                | "bytealg"
                | "byteorder"
                | "chacha8rand"
                | "coverage/rtcov"
                | "cpu"
                | "goarch"
                | "godebugs"
                | "goexperiment"
                | "goos"
                | "profilerecord"
                | "strconv"
                | "stringslite"
        ),
    }
}

/// Whether the package's assembly may name a calling convention, as in `f<ABIInternal>(SB)`.
pub fn allows_abi_selectors(path: &str) -> bool {
    matches!(
        path,
        "runtime"
            | "reflect"
            | "syscall"
            | "internal/bytealg"
            | "internal/chacha8rand"
            | "internal/runtime/syscall/linux"
            | "internal/runtime/startlinetest"
    )
}

/// What the link names of a package start with. The first dot after the last slash of a link name ends
/// the package's part, so dots are escaped there.
pub fn symbol_prefix(path: &str) -> Cow<'_, str> {
    let last_element = path.rfind('/').unwrap_or(0);
    let needs_escape = |(index, byte): (usize, u8)| {
        !byte.is_ascii_graphic() || byte == b'%' || byte == b'"' || byte == b'.' && index >= last_element
    };
    if !path.bytes().enumerate().any(needs_escape) {
        return path.into();
    }
    let mut prefix = String::new();
    for (index, byte) in path.bytes().enumerate() {
        if needs_escape((index, byte)) {
            write!(prefix, "%{byte:02x}").expect("a string accepts any text");
        } else {
            prefix.push(byte.into());
        }
    }
    prefix.into()
}

#[cfg(test)]
mod tests {
    use super::{is_runtime, symbol_prefix};

    #[test]
    fn only_dots_of_the_last_element_are_escaped() {
        assert_eq!(symbol_prefix("example.com/x/p.v2"), "example.com/x/p%2ev2");
        assert_eq!(symbol_prefix("a b/é%"), "a%20b/%c3%a9%25");
        assert_eq!(symbol_prefix("net/http"), "net/http");
    }

    #[test]
    fn special_packages_are_matched_whole() {
        assert!(is_runtime("internal/runtime/maps") && !is_runtime("runtime/debug"));
    }
}
