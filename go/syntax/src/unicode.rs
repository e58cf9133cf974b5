//! Go's classes of characters.

use unicode_general_category::{GeneralCategory as Category, get_general_category};

/// Whether Go's `unicode.IsLetter` holds.
pub fn is_letter(character: char) -> bool {
    use Category::{LowercaseLetter, ModifierLetter, OtherLetter, TitlecaseLetter, UppercaseLetter};
    matches!(
        get_general_category(character),
        UppercaseLetter | LowercaseLetter | TitlecaseLetter | ModifierLetter | OtherLetter
    )
}

/// Whether Go's `unicode.IsDigit` holds.
pub fn is_digit(character: char) -> bool {
    get_general_category(character) == Category::DecimalNumber
}

/// Whether Go's `unicode.IsLower` holds.
pub fn is_lower(character: char) -> bool {
    get_general_category(character) == Category::LowercaseLetter
}

/// Whether Go's `unicode.IsPrint` holds.
pub fn is_print(character: char) -> bool {
    let category = get_general_category(character);
    let is_separator =
        matches!(category, Category::SpaceSeparator | Category::LineSeparator | Category::ParagraphSeparator);
    let is_other = matches!(
        category,
        Category::Control | Category::Format | Category::PrivateUse | Category::Unassigned
    );
    character == ' ' || !is_separator && !is_other
}

/// Whether an identifier is visible outside its package.
#[inline]
pub fn is_exported(name: &str) -> bool {
    name.chars().next().is_some_and(|first| {
        first.is_ascii_uppercase()
            || !first.is_ascii() && get_general_category(first) == Category::UppercaseLetter
    })
}
