//! A compact binary form, in which the writer decides how ids are spelled.
//!
//! Names, symbols and types are indices into tables of this process, so each format supplies its own
//! [`Encode`] and [`Decode`] for them. [`wire!`](crate::wire!) does the structs and enums that hold them.

use std::borrow::Cow;

use smallvec::SmallVec;

/// A format's writer.
pub trait Output {
    fn buffer(&mut self) -> &mut Vec<u8>;

    #[inline]
    fn put<T: Encode<Self> + ?Sized>(&mut self, value: &T) -> &mut Self
    where
        Self: Sized,
    {
        value.encode(self);
        self
    }

    /// Writes a length and the bytes.
    #[inline]
    fn put_bytes(&mut self, bytes: &[u8]) {
        gust_object::push_varint(self.buffer(), bytes.len() as u64);
        self.buffer().extend_from_slice(bytes);
    }
}

/// A format's reader. What it reads lasts as long as the process.
pub trait Input {
    fn remaining(&mut self) -> &mut &'static [u8];

    #[inline]
    fn get<T: Decode<Self>>(&mut self) -> Option<T>
    where
        Self: Sized,
    {
        T::decode(self)
    }

    #[inline]
    fn get_bytes(&mut self) -> Option<&'static [u8]>
    where
        Self: Sized,
    {
        let length: usize = self.get()?;
        self.remaining().split_off(..length)
    }
}

impl Output for Vec<u8> {
    fn buffer(&mut self) -> &mut Vec<u8> {
        self
    }
}

impl Input for &'static [u8] {
    fn remaining(&mut self) -> &mut &'static [u8] {
        self
    }
}

/// A value that `W` can write.
pub trait Encode<W> {
    fn encode(&self, out: &mut W);

    /// Writes the elements of a list; bytes do it all at once.
    #[inline]
    fn encode_all(values: &[Self], out: &mut W)
    where
        Self: Sized,
    {
        values.iter().for_each(|value| value.encode(out));
    }
}

/// A value that `R` can read. `None` means that the input does not hold one.
pub trait Decode<R>: Sized {
    fn decode(input: &mut R) -> Option<Self>;

    /// The inverse of [`Encode::encode_all`].
    #[inline]
    fn decode_all(count: usize, input: &mut R) -> Option<Vec<Self>> {
        let mut values = Vec::with_capacity(count);
        for _ in 0..count {
            values.push(Self::decode(input)?);
        }
        Some(values)
    }
}

impl<W: Output> Encode<W> for u8 {
    #[inline]
    fn encode(&self, out: &mut W) {
        out.buffer().push(*self);
    }

    #[inline]
    fn encode_all(values: &[Self], out: &mut W) {
        out.buffer().extend_from_slice(values);
    }
}

impl<R: Input> Decode<R> for u8 {
    #[inline]
    fn decode(input: &mut R) -> Option<Self> {
        input.remaining().split_off_first().copied()
    }

    #[inline]
    fn decode_all(count: usize, input: &mut R) -> Option<Vec<Self>> {
        Some(input.remaining().split_off(..count)?.to_vec())
    }
}

impl<W: Output> Encode<W> for u64 {
    #[inline]
    fn encode(&self, out: &mut W) {
        gust_object::push_varint(out.buffer(), *self);
    }
}

impl<R: Input> Decode<R> for u64 {
    #[inline]
    fn decode(input: &mut R) -> Option<Self> {
        let (mut value, mut shift) = (0, 0);
        loop {
            let byte: u8 = input.get()?;
            value |= Self::from(byte & 0x7f).checked_shl(shift)?;
            if byte < 0x80 {
                return Some(value);
            }
            shift += 7;
        }
    }
}

macro_rules! as_other {
    ($($ty:ty as $other:ty: $to:expr, $from:expr;)*) => {$(
        impl<W: Output> Encode<W> for $ty {
            #[inline]
            fn encode(&self, out: &mut W) {
                let to: fn($ty) -> $other = $to;
                to(*self).encode(out);
            }
        }

        impl<R: Input> Decode<R> for $ty {
            #[inline]
            fn decode(input: &mut R) -> Option<Self> {
                let from: fn($other) -> Option<$ty> = $from;
                from(input.get()?)
            }
        }
    )*};
}

as_other! {
    bool as u8: u8::from, |byte| Some(byte != 0);
    u16 as u64: u64::from, |value| value.try_into().ok();
    u32 as u64: u64::from, |value| value.try_into().ok();
    usize as u64: |value| value as u64, |value| value.try_into().ok();
    i64 as u64: |value| (value << 1 ^ value >> 63) as u64, |value| Some((value >> 1) as i64 ^ -((value & 1) as i64));
    i32 as i64: i64::from, |value| value.try_into().ok();
    crate::Key as [u8; 32]: |key| key.0, |bytes| Some(crate::Key(bytes));
}

impl<W: Output, T: Encode<W>> Encode<W> for [T] {
    #[inline]
    fn encode(&self, out: &mut W) {
        T::encode_all(self, out.put(&self.len()));
    }
}

impl<W: Output, T: Encode<W>> Encode<W> for Vec<T> {
    #[inline]
    fn encode(&self, out: &mut W) {
        self[..].encode(out);
    }
}

impl<R: Input, T: Decode<R>> Decode<R> for Vec<T> {
    #[inline]
    fn decode(input: &mut R) -> Option<Self> {
        let count = input.get().filter(|&count| count <= input.remaining().len())?;
        T::decode_all(count, input)
    }
}

impl<W: Output> Encode<W> for &'static [u8] {
    #[inline]
    fn encode(&self, out: &mut W) {
        out.put_bytes(self);
    }
}

impl<R: Input> Decode<R> for &'static [u8] {
    #[inline]
    fn decode(input: &mut R) -> Option<Self> {
        input.get_bytes()
    }
}

impl<W: Output> Encode<W> for Cow<'static, [u8]> {
    #[inline]
    fn encode(&self, out: &mut W) {
        out.put_bytes(self);
    }
}

impl<R: Input> Decode<R> for Cow<'static, [u8]> {
    #[inline]
    fn decode(input: &mut R) -> Option<Self> {
        input.get_bytes().map(Cow::Borrowed)
    }
}

impl<W: Output, T: Encode<W>, const N: usize> Encode<W> for SmallVec<[T; N]> {
    fn encode(&self, out: &mut W) {
        self[..].encode(out);
    }
}

impl<R: Input, T: Decode<R>, const N: usize> Decode<R> for SmallVec<[T; N]> {
    fn decode(input: &mut R) -> Option<Self> {
        (0..input.get::<usize>()?).map(|_| input.get()).collect()
    }
}

impl<W: Output, T: Encode<W>, const N: usize> Encode<W> for [T; N] {
    #[inline]
    fn encode(&self, out: &mut W) {
        T::encode_all(self, out);
    }
}

impl<R: Input, T: Decode<R> + Default, const N: usize> Decode<R> for [T; N] {
    #[inline]
    fn decode(input: &mut R) -> Option<Self> {
        let mut values = std::array::from_fn(|_| T::default());
        for value in &mut values {
            *value = input.get()?;
        }
        Some(values)
    }
}

impl<W: Output, T: Encode<W> + ?Sized> Encode<W> for Box<T> {
    fn encode(&self, out: &mut W) {
        (**self).encode(out);
    }
}

impl<R: Input, T: Decode<R>> Decode<R> for Box<T> {
    fn decode(input: &mut R) -> Option<Self> {
        input.get().map(Box::new)
    }
}

impl<W: Output, T: Encode<W>> Encode<W> for Option<T> {
    #[inline]
    fn encode(&self, out: &mut W) {
        T::encode_all(self.as_slice(), out.put(&self.is_some()));
    }
}

impl<R: Input, T: Decode<R>> Decode<R> for Option<T> {
    #[inline]
    fn decode(input: &mut R) -> Option<Self> {
        Some(if input.get()? { Some(input.get()?) } else { None })
    }
}

impl<W: Output, A: Encode<W>, B: Encode<W>> Encode<W> for (A, B) {
    #[inline]
    fn encode(&self, out: &mut W) {
        out.put(&self.0).put(&self.1);
    }
}

impl<R: Input, A: Decode<R>, B: Decode<R>> Decode<R> for (A, B) {
    #[inline]
    fn decode(input: &mut R) -> Option<Self> {
        Some((input.get()?, input.get()?))
    }
}

/// Implements [`Encode`] and [`Decode`] for one format. Every field and variant must be listed, so a
/// new one cannot be forgotten. A variant is `tag => Name`, with `(fields)` or `{fields}`.
#[macro_export]
macro_rules! wire {
    (@both $writer:ty, $reader:ty, $ty:ty, |$value:ident, $out:ident| $write:expr, |$input:ident| $read:expr) => {
        impl $crate::wire::Encode<$writer> for $ty {
            #[inline]
            fn encode(&self, $out: &mut $writer) {
                let $value = self;
                $write;
            }
        }

        impl $crate::wire::Decode<$reader> for $ty {
            #[inline]
            fn decode($input: &mut $reader) -> Option<Self> {
                $read
            }
        }
    };
    ($writer:ty, $reader:ty;) => {};
    ($writer:ty, $reader:ty; struct $name:ident { $($field:ident),* $(,)? } $($rest:tt)*) => {
        $crate::wire!(@both $writer, $reader, $name, |value, out| {
            let $name { $($field),* } = value;
            $($crate::wire::Encode::encode($field, out);)*
        }, |input| Some($name { $($field: $crate::wire::Decode::decode(input)?),* }));
        $crate::wire!($writer, $reader; $($rest)*);
    };
    ($writer:ty, $reader:ty; flags $name:ident; $($rest:tt)*) => {
        $crate::wire!(@both $writer, $reader, $name, |value, out| $crate::wire::Encode::encode(&value.bits(), out),
            |input| $name::from_bits($crate::wire::Decode::decode(input)?));
        $crate::wire!($writer, $reader; $($rest)*);
    };
    ($writer:ty, $reader:ty; enum $name:ident {
        $($tag:literal => $variant:ident $(($($unnamed:ident),*))? $({$($named:ident),*})?),* $(,)?
    } $($rest:tt)*) => {
        $crate::wire!(@both $writer, $reader, $name, |value, out| match value {
            $($name::$variant $(($($unnamed),*))? $({$($named),*})? => {
                $crate::wire::Output::buffer(out).push($tag);
                $($($crate::wire::Encode::encode($unnamed, out);)*)?
                $($($crate::wire::Encode::encode($named, out);)*)?
            })*
        }, |input| match $crate::wire::Input::get::<u8>(input)? {
            $($tag => {
                $($(let $unnamed = $crate::wire::Decode::decode(input)?;)*)?
                $($(let $named = $crate::wire::Decode::decode(input)?;)*)?
                Some($name::$variant $(($($unnamed),*))? $({$($named),*})?)
            })*
            _ => None,
        });
        $crate::wire!($writer, $reader; $($rest)*);
    };
}

/// [`wire!`](crate::wire!) for relocations, which more than one format holds.
#[macro_export]
macro_rules! wire_relocations {
    ($writer:ty, $reader:ty) => {
        $crate::wire! { $writer, $reader;
            enum Abi { 0 => Internal, 1 => Stack }
            enum RelocKind {
                0 => Address, 1 => DebugOffset, 2 => PcRelative, 3 => Call, 4 => TypesOffset, 5 => TextOffset,
                6 => ThreadLocal,
            }
            struct Reloc { offset, kind, weak, target, addend }
        }
    };
}
