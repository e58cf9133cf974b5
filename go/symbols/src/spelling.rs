//! The two spellings of a type.
//!
//! The one that reflection prints qualifies names by package name. The one in link names qualifies them
//! by path and numbers local types, so that it differs between any two types of a program. Type arguments
//! always have the second form. Both are as Go's compiler has them, since programs parse them.

use std::io::Write;

use gust_base::Name;
use gust_types::{ChanDir, Field, Interface, ObjId, PkgId, Signature, TypeId, TypeKind, TypeList};

use crate::memo::Memo;
use crate::package_prefix;

/// What the link name of a descriptor has before the type.
const DESCRIPTOR_PREFIX: &str = "type:";

/// The string that reflection gives for `ty`.
pub fn type_string(ty: TypeId) -> Name {
    static STRINGS: Memo = Memo::new();
    STRINGS.name(ty, || Speller::spell(Form::Reflect, "", ty))
}

/// The spelling of `ty` in link names.
pub fn link_string(ty: TypeId) -> &'static [u8] {
    &descriptor_name(ty).as_bytes()[DESCRIPTOR_PREFIX.len()..]
}

pub(crate) fn descriptor_name(ty: TypeId) -> Name {
    static NAMES: Memo = Memo::new();
    NAMES.name(ty, || Speller::spell(Form::Link, DESCRIPTOR_PREFIX, ty))
}

/// The hash in the descriptor of `ty`.
pub fn type_hash(ty: TypeId) -> u32 {
    static HASHES: Memo = Memo::new();
    HASHES.number(ty, || {
        let hash = blake3::hash(link_string(ty));
        u32::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash is longer than four bytes"))
    })
}

/// Appends `[a,b]`, or `[a;b]` if the first `implicit` are those of an enclosing function.
pub(crate) fn push_type_args(text: &mut Vec<u8>, args: TypeList, implicit: usize) {
    for (index, arg) in args.iter().enumerate() {
        text.push(match index {
            0 => b'[',
            _ if index == implicit => b';',
            _ => b',',
        });
        text.extend_from_slice(link_string(arg));
    }
    if !args.is_empty() {
        text.push(b']');
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Reflect,
    Link,
}

struct Speller {
    form: Form,
    text: Vec<u8>,
}

impl Speller {
    fn spell(form: Form, prefix: &str, ty: TypeId) -> Name {
        let mut speller = Self { form, text: Vec::with_capacity(128) };
        speller.push(prefix);
        speller.whole(ty);
        Name::from_bytes(&speller.text)
    }

    fn push(&mut self, text: &str) {
        self.text.extend_from_slice(text.as_bytes());
    }

    fn format(&mut self, arguments: std::fmt::Arguments<'_>) {
        self.text.write_fmt(arguments).expect("a vector accepts any bytes");
    }

    /// Appends `before`, and then a type whose spelling is remembered.
    fn part(&mut self, before: &str, ty: TypeId) {
        self.push(before);
        self.text.extend_from_slice(match self.form {
            Form::Reflect => type_string(ty).as_bytes(),
            Form::Link => link_string(ty),
        });
    }

    fn whole(&mut self, ty: TypeId) {
        match *ty.kind() {
            TypeKind::Basic(basic) => self.push(basic.name()),
            TypeKind::Named { obj, args } => self.named(obj, args),
            TypeKind::Param(obj) => self.push(obj.name().as_str()),
            TypeKind::Pointer(elem) => self.part("*", elem),
            TypeKind::Slice(elem) => self.part("[]", elem),
            TypeKind::Array { elem, len } => {
                self.format(format_args!("[{len}"));
                self.part("]", elem);
            }
            TypeKind::Map { key, elem } => {
                self.part("map[", key);
                self.part("]", elem);
            }
            TypeKind::Chan { dir: ChanDir::Recv, elem } => self.part("<-chan ", elem),
            TypeKind::Chan { dir: ChanDir::Send, elem } => self.part("chan<- ", elem),
            TypeKind::Chan { elem, .. }
                if matches!(elem.kind(), TypeKind::Chan { dir: ChanDir::Recv, .. }) =>
            {
                self.part("chan (", elem);
                self.push(")");
            }
            TypeKind::Chan { elem, .. } => self.part("chan ", elem),
            TypeKind::Struct(ref fields) => self.braced("struct", fields, Self::field),
            TypeKind::Interface(Interface { ref methods, .. }) => {
                self.braced("interface", methods, |this, method| {
                    this.qualified(method.pkg, method.name);
                    this.signature(method.signature.signature().expect("a method has a function type"));
                })
            }
            TypeKind::Signature(signature) => {
                self.push("func");
                self.signature(signature);
            }
            TypeKind::Tuple(elements) => self.list(elements, false),
        }
    }

    fn qualified(&mut self, pkg: Option<PkgId>, name: Name) {
        if let Some(pkg) = pkg {
            match self.form {
                Form::Reflect => self.push(pkg.name().as_str()),
                Form::Link => self.push(&package_prefix(pkg)),
            }
            self.push(".");
        }
        self.push(name.as_str());
    }

    fn named(&mut self, obj: ObjId, args: TypeList) {
        self.qualified(obj.package(), obj.name());
        push_type_args(&mut self.text, args, obj.implicit_type_params());
        if self.form == Form::Link
            && let Some(number) = obj.local_number()
        {
            self.format(format_args!("·{number}"));
        }
    }

    fn braced<T>(&mut self, keyword: &str, members: &[T], spell: impl Fn(&mut Self, &T)) {
        self.push(keyword);
        for (index, member) in members.iter().enumerate() {
            self.push(if index == 0 { " { " } else { "; " });
            spell(self, member);
        }
        self.push(if members.is_empty() { " {}" } else { " }" });
    }

    fn field(&mut self, field: &Field) {
        let is_named_by_type = field.embedded && (self.form == Form::Reflect || is_named_by_type(field));
        if !is_named_by_type {
            self.qualified(field.pkg.filter(|_| self.form == Form::Link), field.name);
            self.push(if field.embedded { " = " } else { " " });
        }
        self.part("", field.ty);
        if let Some(tag) = field.tag {
            self.push(" ");
            self.push(&gust_syntax::literal::quote(tag.as_bytes()));
        }
    }

    fn signature(&mut self, signature: Signature) {
        self.list(signature.params, signature.variadic);
        match signature.results.as_slice() {
            [] => {}
            [only] => self.part(" ", *only),
            _ => {
                self.push(" ");
                self.list(signature.results, false);
            }
        }
    }

    fn list(&mut self, types: TypeList, variadic: bool) {
        self.push("(");
        for (index, ty) in types.iter().enumerate() {
            self.push(if index == 0 { "" } else { ", " });
            match ty.elem() {
                Some(elem) if variadic && index + 1 == types.len() => self.part("...", elem),
                _ => self.part("", ty),
            }
        }
        self.push(")");
    }
}

/// Whether an embedded field's type tells its name, as it does not through an alias or with arguments.
fn is_named_by_type(field: &Field) -> bool {
    field.ty.strip_pointer().0.named().is_some_and(|(obj, args)| {
        obj.name() == field.name
            && args.is_empty()
            && obj.local_number().is_none()
            && (field.pkg.is_none() || field.pkg == obj.package())
    })
}
