//! Matching with wildcards, in time proportional to the product of the lengths at worst.

/// One step of a pattern.
#[derive(Clone, Debug)]
enum Step {
    /// Any run of characters.
    Run,
    /// One character that is in the ranges, or if `negated` in none.
    Class { ranges: Vec<(char, char)>, negated: bool },
}

/// A compiled pattern.
#[derive(Clone, Debug)]
pub(crate) struct Glob(Vec<Step>);

fn exactly(character: char) -> Step {
    Step::Class { ranges: vec![(character, character)], negated: false }
}

impl Glob {
    /// A package pattern, in which `...` matches anything.
    pub fn with_dots(pattern: &str) -> Self {
        let steps =
            pattern.split("...").flat_map(|text| std::iter::once(Step::Run).chain(text.chars().map(exactly)));
        Self(steps.skip(1).collect())
    }

    /// One element of a pattern of Go's `path.Match`, or `None` if it is malformed.
    pub fn shell(pattern: &str) -> Option<Self> {
        let mut rest = pattern.chars().peekable();
        let mut steps = Vec::new();
        while let Some(character) = rest.next() {
            steps.push(match character {
                '*' => Step::Run,
                '?' => Step::Class { ranges: Vec::new(), negated: true },
                '\\' => exactly(rest.next()?),
                '[' => {
                    let negated = rest.next_if_eq(&'^').is_some();
                    let mut ranges = Vec::new();
                    while ranges.is_empty() || rest.next_if_eq(&']').is_none() {
                        let low = class_member(&mut rest)?;
                        ranges.push((
                            low,
                            if rest.next_if_eq(&'-').is_some() { class_member(&mut rest)? } else { low },
                        ));
                    }
                    Step::Class { ranges, negated }
                }
                other => exactly(other),
            });
        }
        Some(Self(steps))
    }

    /// Only the latest run ever needs to be lengthened after a mismatch.
    pub fn matches(&self, text: &str) -> bool {
        let (mut step, mut rest) = (0, text.chars());
        let mut latest_run = None;
        loop {
            let before = rest.clone();
            match (self.0.get(step), rest.next()) {
                (None, None) => return true,
                (Some(Step::Run), _) => {
                    rest = before;
                    latest_run = Some((step, rest.clone()));
                }
                (Some(Step::Class { ranges, negated }), Some(character))
                    if ranges.iter().any(|&(low, high)| (low..=high).contains(&character)) != *negated => {}
                _ => {
                    let Some((run, after_run)) = &mut latest_run else { return false };
                    if after_run.next().is_none() {
                        return false;
                    }
                    (step, rest) = (*run, after_run.clone());
                }
            }
            step += 1;
        }
    }
}

fn class_member(rest: &mut impl Iterator<Item = char>) -> Option<char> {
    match rest.next()? {
        '-' | ']' => None,
        '\\' => rest.next(),
        character => Some(character),
    }
}

#[cfg(test)]
mod tests {
    use super::Glob;

    #[test]
    fn shell_patterns_match_as_in_path_match() {
        let matches = |pattern, text| Glob::shell(pattern).unwrap().matches(text);
        assert!(matches("*.t[a-z]?", "é.a.txt") && matches("a*b*c", "abxbc") && matches("[^a]\\*", "b*"));
        assert!(!matches("*.txt", "a.txt~") && !matches("?", "") && !matches("[^a]", "a"));
        assert!(["[", "[]", "[a-]", "a\\"].iter().all(|pattern| Glob::shell(pattern).is_none()));
    }
}
