//! What a package's assembly needs to know about its Go declarations.

use gust_abi::limits::WORD;
use gust_base::name;
use gust_symbols::mark_pointers;
use gust_syntax::literal::quote;
use gust_types::{Constant, ObjId, ObjKind, PkgId, TypeId, TypeKind};

/// The text of `go_asm.h`: the package's constants, and the sizes and field offsets of its structs.
pub fn header(pkg: PkgId) -> String {
    let mut text = String::new();
    let mut define = |parts: [&str; 2], value: String| {
        text.extend(["#define ", parts[0], "_", parts[1], " ", &value, "\n"])
    };
    for &obj in pkg.objects().iter().filter(|obj| obj.name() != name!("_") && obj.type_params().is_empty()) {
        let name = obj.name().as_str();
        match obj.kind() {
            ObjKind::Const => {
                if let Some(value) = obj.value().and_then(spell_constant) {
                    define(["const", name], value);
                }
            }
            ObjKind::Type | ObjKind::Alias if matches!(obj.ty().underlying_kind(), TypeKind::Struct(_)) => {
                define([name, "_size"], obj.ty().size().to_string());
                let fields = obj.ty().fields().iter().zip(obj.ty().field_offsets());
                for (field, offset) in fields.filter(|(field, _)| field.name != name!("_")) {
                    define([name, field.name.as_str()], offset.to_string());
                }
            }
            _ => {}
        }
    }
    text
}

fn spell_constant(value: Constant) -> Option<String> {
    match value {
        Constant::Bool(value) => Some(value.to_string()),
        Constant::String(bytes) => Some(quote(bytes)),
        Constant::Int(value) => Some(value.to_string()),
        Constant::BigInt(value) => Some(value.to_string()),
        Constant::Float(_) | Constant::Complex(_) => None,
    }
}

/// The stack map of the arguments of a function that takes them on the stack, in the runtime's encoding.
/// Its first bitmap has the parameters; a second, if there are results, adds those.
pub fn argument_map(function: ObjId) -> Vec<u8> {
    let signature = function.signature().expect("the object is a function");
    let params: Vec<_> = function.receiver().into_iter().chain(signature.params.iter()).collect();
    let mut end = 0;
    let mut groups = vec![place(&params, &mut end)];
    if !signature.results.is_empty() {
        groups.push(place(signature.results.as_slice(), &mut end));
    }
    let words = end / WORD;
    let mut map = [groups.len() as u32, words as u32].map(u32::to_le_bytes).concat();
    let mut mask = vec![0; words.div_ceil(8) as usize];
    for group in groups {
        group.into_iter().for_each(|(ty, offset)| mark_pointers(ty, offset, &mut mask));
        map.extend_from_slice(&mask);
    }
    map
}

/// Lays out values from `end` on, and moves it to the next whole word after them.
fn place(types: &[TypeId], end: &mut u64) -> Vec<(TypeId, u64)> {
    let place_one = |&ty: &TypeId| {
        let offset = end.next_multiple_of(ty.align());
        *end = offset + ty.size();
        (ty, offset)
    };
    let placed = types.iter().map(place_one).collect();
    *end = end.next_multiple_of(WORD);
    placed
}
