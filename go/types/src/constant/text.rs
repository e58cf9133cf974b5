//! Concatenation of string constants.
//!
//! Constants are never freed, so a series in which each extends the one before would take quadratic
//! memory. The last result of each thread is therefore extended in place where possible.

use std::cell::Cell;

/// A leaked buffer. The first `len` bytes are shared and never change; nothing refers to the rest.
#[derive(Clone, Copy)]
struct Buffer {
    start: *mut u8,
    len: usize,
    capacity: usize,
}

thread_local! {
    static LAST: Cell<Option<Buffer>> = const { Cell::new(None) };
}

/// `head` followed by `tail`.
pub(crate) fn concatenate(head: &'static [u8], tail: &[u8]) -> &'static [u8] {
    if tail.is_empty() {
        return head;
    }
    let len = head.len() + tail.len();
    let extended =
        LAST.get().filter(|last| std::ptr::eq(last.start, head.as_ptr()) && last.len == head.len());
    let buffer = extended.filter(|last| len <= last.capacity).unwrap_or_else(|| {
        let mut bytes = Vec::with_capacity(if extended.is_some() { len + len / 2 } else { len });
        bytes.extend_from_slice(head);
        let (start, len, capacity) = bytes.into_raw_parts();
        Buffer { start, len, capacity }
    });
    LAST.set(Some(Buffer { len, ..buffer }));
    // SAFETY: the buffer is never freed, starts with `head`, and has room for `len` bytes. Only this thread
    // can reach the bytes after `head`, and no slice covers them yet.
    unsafe {
        buffer.start.add(head.len()).copy_from_nonoverlapping(tail.as_ptr(), tail.len());
        std::slice::from_raw_parts(buffer.start, len)
    }
}

#[cfg(test)]
mod tests {
    use super::concatenate;

    #[test]
    fn extending_a_string_leaves_it_and_its_other_extensions_alone() {
        let base = concatenate(concatenate(b"abcd", b"efgh"), b"i");
        let (first, second) = (concatenate(base, b"1"), concatenate(base, b"2"));
        assert_eq!([base, first, second], [&b"abcdefghi"[..], b"abcdefghi1", b"abcdefghi2"]);
        assert_eq!(base.as_ptr(), first.as_ptr());
    }
}
