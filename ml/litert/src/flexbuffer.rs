//! The attributes of a custom operator, as the FlexBuffer map that LiteRT hands to its kernel.

use gust_ml_graph::CustomAttribute;

pub(crate) fn encode(attributes: &[(String, CustomAttribute)]) -> Vec<u8> {
    let mut builder = flexbuffers::Builder::default();
    let mut map = builder.start_map();
    for (name, value) in attributes {
        match value {
            CustomAttribute::Bool(flag) => map.push(name, *flag),
            CustomAttribute::Int(number) => map.push(name, *number),
            CustomAttribute::Float(number) => map.push(name, number.get()),
            CustomAttribute::Text(text) => map.push(name, text.as_str()),
            CustomAttribute::Ints(numbers) => map.push(name, numbers),
            CustomAttribute::Floats(numbers) => {
                map.push(name, &numbers.iter().map(|number| number.get()).collect::<Vec<_>>())
            }
        }
    }
    map.end_map();
    builder.take_buffer()
}
