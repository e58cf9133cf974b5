//! What a function does with the pointers that it is given.

use smallvec::SmallVec;

/// Somewhere that outlives a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Sink {
    Heap,
    Result(u32),
    /// The variable that this capture points at.
    Captured(u32),
}

/// Something that a function is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Input {
    Param(u32),
    Capture(u32),
}

/// `input`, dereferenced at least `derefs` times, can reach `sink`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Leak {
    pub input: Input,
    pub sink: Sink,
    pub derefs: u8,
}

/// Where a function's parameters and captures can end up. The default says: nowhere.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Summary {
    pub(super) leaks: SmallVec<[Leak; 3]>,
}

impl Summary {
    /// The leaks as integers, equal exactly when the summaries are.
    pub fn encode(&self) -> impl Iterator<Item = [u32; 3]> {
        self.leaks.iter().map(|leak| {
            let input = match leak.input {
                Input::Param(index) => index << 1,
                Input::Capture(index) => index << 1 | 1,
            };
            let sink = match leak.sink {
                Sink::Heap => 0,
                Sink::Result(index) => index << 2 | 1,
                Sink::Captured(index) => index << 2 | 2,
            };
            [input, sink, leak.derefs.into()]
        })
    }

    /// The inverse of [`Self::encode`].
    pub fn decode(leaks: impl Iterator<Item = [u32; 3]>) -> Self {
        let decode_leak = |[input, sink, derefs]: [u32; 3]| Leak {
            input: if input & 1 == 0 { Input::Param(input >> 1) } else { Input::Capture(input >> 1) },
            sink: match sink & 3 {
                0 => Sink::Heap,
                1 => Sink::Result(sink >> 2),
                _ => Sink::Captured(sink >> 2),
            },
            derefs: derefs as u8,
        };
        Self { leaks: leaks.map(decode_leak).collect() }
    }
}
