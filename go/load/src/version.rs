//! The order of module versions and of Go releases.

use std::cmp::Ordering;

/// The `N` of `1.N`, `1.N.P` or `1.Nrc1`.
pub(crate) fn go_minor(version: &str) -> Option<u32> {
    leading_number(version.strip_prefix("1.")?).0
}

/// A key that orders Go versions: `1.21` is before `1.21rc1`, which is before `1.21.0`.
pub(crate) fn go_order(version: &str) -> Option<(u32, u32, u32, u32)> {
    let (major, rest) = leading_number(version);
    let (minor, rest) = leading_number(rest.strip_prefix('.')?);
    let stages = ["", "alpha", "beta", "rc", "."];
    let stage = stages.iter().rposition(|stage| rest.starts_with(stage))?;
    let (number, rest) = leading_number(&rest[stages[stage].len()..]);
    (rest.is_empty() && number.is_some() == (stage > 0)).then_some((
        major?,
        minor?,
        stage as u32,
        number.unwrap_or(0),
    ))
}

fn leading_number(text: &str) -> (Option<u32>, &str) {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    (digits.parse().ok(), rest)
}

/// One dot-separated part of a semantic version. Numbers come before words.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Part<'a> {
    Number { len: usize, digits: &'a str },
    Word(&'a str),
}

/// A key that orders semantic versions such as `v1.2.3-rc.1`.
fn semver_order(version: &str) -> (Vec<Part<'_>>, bool, Vec<Part<'_>>) {
    fn parts(text: &str) -> Vec<Part<'_>> {
        let is_number = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
        text.split('.')
            .map(|part| {
                if is_number(part) {
                    Part::Number { len: part.len(), digits: part }
                } else {
                    Part::Word(part)
                }
            })
            .collect()
    }
    let version = version.trim_start_matches('v').split('+').next().unwrap_or_default();
    let (release, prerelease) = version.split_once('-').unwrap_or((version, ""));
    (parts(release), prerelease.is_empty(), parts(prerelease))
}

pub(crate) fn compare_semver(left: &str, right: &str) -> Ordering {
    if left == right { Ordering::Equal } else { semver_order(left).cmp(&semver_order(right)) }
}

/// Whether `version` has the full form `vX.Y.Z`, perhaps with suffixes.
pub(crate) fn is_canonical_semver(version: &str) -> bool {
    let is_number = |part: &Part<'_>| matches!(part, Part::Number { len: 1.., .. });
    let (release, ..) = semver_order(version);
    version.starts_with('v') && release.len() == 3 && release.iter().all(is_number)
}

#[cfg(test)]
mod tests {
    use super::{compare_semver, go_order};

    #[test]
    fn versions_are_ordered_as_go_orders_them() {
        let modules = [
            "v0.0.0-20200101-abc",
            "v0.9.0",
            "v0.10.0-2",
            "v0.10.0-rc.2",
            "v0.10.0-rc.10",
            "v0.10.0",
            "v2.0.0+incompatible",
        ];
        assert!(modules.is_sorted_by(|a, b| compare_semver(a, b).is_lt()));
        let releases = ["1.9", "1.21", "1.21beta1", "1.21rc2", "1.21.0", "1.21.10", "1.22"]
            .map(|v| go_order(v).unwrap());
        assert!(releases.is_sorted_by(|a, b| a < b));
        assert_eq!(go_order("1.21.x"), None);
    }
}
