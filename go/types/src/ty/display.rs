//! Types as error messages spell them. Descriptors and symbols have spellings of their own.

use std::fmt::{self, Formatter, Write};

use super::{ChanDir, Interface, Signature, Term, TypeId, TypeKind};
use crate::{Declaration, ObjId, PkgId};

/// How to spell types for the reader of one package.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spelling {
    /// Names of this package go unqualified.
    pub from: Option<PkgId>,
    /// Aliases are not kept in types, so the words of this declaration, or else of its file, decide
    /// between `byte` and `uint8` and the like.
    pub vocabulary: Option<&'static Declaration>,
}

/// Types share their parts, so their text can be exponentially long; it is cut short after this many parts.
const MAX_PARTS: usize = 2000;

struct Printer {
    spelling: Spelling,
    text: String,
    parts: usize,
}

impl Spelling {
    fn prefers(self, alias: &str, plain: &str) -> bool {
        // A sample is enough, and keeps a great many errors from taking quadratic time.
        const SAMPLED_NODES: usize = 500;
        const SAMPLED_BYTES: usize = 32 << 10;
        let Some(at) = self.vocabulary else { return false };
        let text = &at.file.id.source().text;
        let text = &text[..text.len().min(SAMPLED_BYTES)];
        let mentions = |word: &str| {
            at.nodes()
                .ids()
                .take(SAMPLED_NODES)
                .any(|node| at.file.as_ident(node).is_some_and(|name| name.as_str() == word))
        };
        !mentions(plain) && (mentions(alias) || memchr::memmem::find(text, plain.as_bytes()).is_none())
    }

    fn print(self, print: impl FnOnce(&mut Printer)) -> String {
        let mut printer = Printer { spelling: self, text: String::new(), parts: 0 };
        print(&mut printer);
        printer.text
    }

    pub(crate) fn ty(self, ty: TypeId) -> String {
        self.print(|printer| printer.ty(ty))
    }

    /// A constraint, in which `interface{ ~int }` is written `~int`.
    pub(crate) fn constraint(self, ty: TypeId) -> String {
        match ty.kind() {
            TypeKind::Interface(Interface { methods, terms: Some(terms), comparable: false })
                if methods.is_empty() && !terms.is_empty() =>
            {
                self.terms(terms)
            }
            _ => self.ty(ty),
        }
    }

    pub(crate) fn terms(self, terms: &[Term]) -> String {
        self.print(|printer| printer.terms(terms))
    }

    /// A function type without the word `func`.
    pub(crate) fn signature(self, signature: Signature) -> String {
        self.print(|printer| printer.signature(signature))
    }
}

impl Printer {
    fn put(&mut self, text: impl fmt::Display) {
        write!(self.text, "{text}").expect("writing to a string cannot fail");
    }

    fn list<T>(&mut self, items: &[T], separator: &str, mut print: impl FnMut(&mut Self, usize, &T)) {
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                self.put(separator);
            }
            print(self, index, item);
        }
    }

    fn types(&mut self, open: char, types: &[TypeId], close: char) {
        self.put(open);
        self.list(types, ", ", |printer, _, &ty| printer.ty(ty));
        self.put(close);
    }

    fn prefixed(&mut self, prefix: impl fmt::Display, ty: TypeId) {
        self.put(prefix);
        self.ty(ty);
    }

    fn ty(&mut self, ty: TypeId) {
        self.parts += 1;
        match *ty.kind() {
            _ if self.parts > MAX_PARTS => self.put('…'),
            _ if ty == TypeId::BYTE && self.spelling.prefers("byte", "uint8") => self.put("byte"),
            _ if ty == TypeId::RUNE && self.spelling.prefers("rune", "int32") => self.put("rune"),
            _ if ty == TypeId::ANY && self.spelling.prefers("any", "interface{}") => self.put("any"),
            TypeKind::Basic(basic) => self.put(basic.name()),
            TypeKind::Pointer(elem) => self.prefixed('*', elem),
            TypeKind::Slice(elem) => self.prefixed("[]", elem),
            TypeKind::Array { elem, len } => self.prefixed(format_args!("[{len}]"), elem),
            TypeKind::Map { key, elem } => {
                self.prefixed("map[", key);
                self.prefixed(']', elem);
            }
            TypeKind::Chan { dir: ChanDir::Send, elem } => self.prefixed("chan<- ", elem),
            TypeKind::Chan { dir: ChanDir::Recv, elem } => self.prefixed("<-chan ", elem),
            TypeKind::Chan { elem, .. }
                if matches!(elem.kind(), TypeKind::Chan { dir: ChanDir::Recv, .. }) =>
            {
                self.put("chan ");
                self.types('(', &[elem], ')');
            }
            TypeKind::Chan { elem, .. } => self.prefixed("chan ", elem),
            TypeKind::Struct(ref fields) => {
                self.put("struct{");
                self.list(fields, "; ", |printer, _, field| {
                    if !field.embedded {
                        printer.put(format_args!("{} ", field.name));
                    }
                    printer.ty(field.ty);
                    if let Some(tag) = field.tag {
                        printer.put(format_args!(" {}", gust_syntax::literal::quote(tag.as_bytes())));
                    }
                });
                self.put('}');
            }
            TypeKind::Signature(signature) => {
                self.put("func");
                self.signature(signature);
            }
            TypeKind::Interface(ref interface) => self.interface(interface),
            TypeKind::Tuple(elements) => self.types('(', elements.as_slice(), ')'),
            TypeKind::Named { obj, args } => self.named(obj, args.as_slice()),
            TypeKind::Param(obj) => self.put(obj.name()),
        }
    }

    fn named(&mut self, obj: ObjId, args: &[TypeId]) {
        if let Some(pkg) = obj.package().filter(|&pkg| Some(pkg) != self.spelling.from) {
            if self.spelling.from.is_some_and(|from| from.sees_namesake_of(pkg)) {
                self.put(format_args!("\"{}\".", pkg.path()));
            } else {
                self.put(format_args!("{}.", pkg.name()));
            }
        }
        self.put(obj.name());
        let (implicit, params) = (obj.implicit_type_params(), obj.type_params().as_slice());
        if args.len() > implicit {
            self.types('[', &args[implicit..], ']');
        } else if params.len() > implicit {
            self.put('[');
            self.list(&params[implicit..], ", ", |printer, _, &param| {
                printer.ty(param);
                if let TypeKind::Param(param) = *param.kind() {
                    printer.put(format_args!(" {}", printer.spelling.constraint(param.constraint())));
                }
            });
            self.put(']');
        }
    }

    fn signature(&mut self, Signature { params, results, variadic }: Signature) {
        self.put('(');
        self.list(params.as_slice(), ", ", |printer, index, &param| match *param.kind() {
            TypeKind::Slice(elem) if variadic && index + 1 == params.len() => printer.prefixed("...", elem),
            _ => printer.ty(param),
        });
        self.put(')');
        if !results.is_empty() {
            self.prefixed(' ', TypeId::tuple(results.as_slice()));
        }
    }

    fn terms(&mut self, terms: &[Term]) {
        self.list(terms, " | ", |printer, _, term| {
            printer.prefixed(if term.tilde { "~" } else { "" }, term.ty)
        });
    }

    fn interface(&mut self, interface: &Interface) {
        let spelling = self.spelling;
        let mut elements = Vec::new();
        elements.extend(interface.comparable.then(|| "comparable".to_owned()));
        let start = self.text.len();
        for method in &interface.methods {
            self.put(method.name);
            if let Some(signature) = method.signature.signature() {
                self.signature(signature);
            }
            elements.push(self.text.split_off(start));
        }
        elements.extend(interface.terms.as_deref().map(|terms| spelling.terms(terms)));
        self.put(format_args!("interface{{{}}}", elements.join("; ")));
    }
}

impl fmt::Display for TypeId {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        formatter.write_str(&crate::check::current_spelling().ty(*self))
    }
}
