//! Turns a doc comment into wrapped text, with its headings, lists, code blocks and links.

const WIDTH: usize = 80;

/// The cost of ending a line where there is no punctuation.
const UNNATURAL_BREAK: u64 = 64;

/// How to lay out a comment.
pub(crate) struct Layout<'a> {
    pub prefix: &'a str,
    pub code_prefix: &'a str,
    /// Whether the text between brackets names a package or a symbol.
    pub is_link: &'a dyn Fn(&str) -> bool,
}

enum Block<'a> {
    Paragraph(&'a [&'a str]),
    Heading(&'a str),
    Code(&'a [&'a str]),
    List { lines: &'a [&'a str], follows_blank: bool },
}

/// A line `[text]: url`, and whether the comment refers to it.
struct Definition<'a> {
    text: &'a str,
    url: &'a str,
    is_used: bool,
}

struct Writer<'a> {
    layout: &'a Layout<'a>,
    definitions: Vec<Definition<'a>>,
    out: String,
}

impl Layout<'_> {
    pub fn render(&self, comment: &str) -> String {
        let lines = unindented(&comment.lines().collect::<Vec<_>>());
        let mut blocks = blocks(&lines);
        let mut definitions = Vec::new();
        blocks.retain(|block| {
            let Block::Paragraph(lines) = block else { return true };
            lines
                .iter()
                .map(|line| definition(line))
                .collect::<Option<Vec<_>>>()
                .map(|found| definitions.extend(found))
                .is_none()
        });
        let mut writer = Writer { layout: self, definitions, out: String::new() };
        blocks.iter().for_each(|block| writer.block(block));
        let used: String = (writer.definitions.iter().filter(|link| link.is_used))
            .map(|link| format!("[{}]: {}\n", link.text, link.url))
            .collect();
        if used.is_empty() { writer.out } else { format!("{}\n{used}", writer.out) }
    }
}

fn is_indented(line: &str) -> bool {
    line.starts_with([' ', '\t'])
}

/// The lines without the indentation that they all share.
fn unindented<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let indents = lines
        .iter()
        .filter(|line| !line.is_empty())
        .map(|line| &line[..line.len() - line.trim_ascii_start().len()]);
    let common = indents.reduce(|a, b| &a[..a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count()]);
    lines.iter().map(|line| line.strip_prefix(common.unwrap_or_default()).unwrap_or(line)).collect()
}

/// Splits `- text` or `1. text` into the number, which is empty for a bullet, and the text.
fn list_item(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let (number, rest) = line.split_at(line.bytes().take_while(u8::is_ascii_digit).count());
    let text =
        rest.strip_prefix(if number.is_empty() { &['•', '*', '+', '-'][..] } else { &['.', ')'] })?;
    is_indented(text).then_some((number, text))
}

fn definition(line: &str) -> Option<Definition<'_>> {
    let (text, url) = line.strip_prefix('[')?.split_once("]:")?;
    let scheme = url.trim().split_once("://").filter(|_| is_indented(url))?.0;
    let is_known = ["file", "ftp", "gopher", "http", "https", "mailto", "nntp"].contains(&scheme);
    is_known.then(|| Definition { text, url: url.trim(), is_used: false })
}

/// Which lines belong to code or lists: the indented ones, and some that were plainly meant to be.
fn set_off_lines(lines: &[&str]) -> Vec<bool> {
    let mut is_set_off: Vec<_> = lines.iter().map(|line| is_indented(line)).collect();
    for at in 1..lines.len() {
        let (above, line) = (lines[at - 1], lines[at]);
        let is_item = |&at: &usize| list_item(lines[at]).is_some();
        if is_indented(line) && !is_set_off[at - 1] && !is_item(&at) {
            is_set_off[at - 1] = above.ends_with(['{', '\\']);
            let items = (0..at).rev().take_while(is_item).collect::<Vec<_>>();
            let later = (at..lines.len())
                .take_while(|at| !items.is_empty() && (is_item(at) || is_indented(lines[*at])));
            later.chain(items.iter().copied()).for_each(|at| is_set_off[at] = true);
        }
        is_set_off[at] |= is_set_off[at - 1] && line.starts_with('}');
    }
    is_set_off
}

fn blocks<'a>(lines: &'a [&'a str]) -> Vec<Block<'a>> {
    let is_set_off = set_off_lines(lines);
    let mut blocks = Vec::new();
    let mut end = 0;
    while let Some(start) = (end..lines.len()).find(|&at| !lines[at].is_empty()) {
        let belongs = |&at: &usize| {
            if lines[at].is_empty() { is_set_off[start] } else { is_set_off[at] == is_set_off[start] }
        };
        end = (start..lines.len())
            .take_while(belongs)
            .filter(|&at| !lines[at].is_empty())
            .last()
            .unwrap_or(start)
            + 1;
        let follows_blank = start > 0 && lines[start - 1].is_empty();
        let precedes_text = matches!(lines[end..], ["", next, ..] if !is_indented(next));
        blocks.push(match &lines[start..end] {
            lines if is_set_off[start] && list_item(lines[0]).is_some() => {
                Block::List { lines, follows_blank }
            }
            lines if is_set_off[start] => Block::Code(lines),
            [line] if line.starts_with("# ") => Block::Heading(line[1..].trim()),
            [line] if follows_blank && precedes_text && reads_as_title(line) => Block::Heading(line),
            lines => Block::Paragraph(lines),
        });
    }
    blocks
}

/// Before `#` marked headings, a lone capitalised line without the punctuation of a sentence was one.
fn reads_as_title(line: &str) -> bool {
    line.starts_with(char::is_uppercase)
        && line.ends_with(char::is_alphanumeric)
        && !line.contains(|c| ";:!?+*/=[]{}_^°&§~%#@<\">\\".contains(c))
        && !line.contains(". ")
        && line.split('\'').skip(1).all(|rest| rest == "s" || rest.starts_with("s "))
}

impl Writer<'_> {
    fn block(&mut self, block: &Block<'_>) {
        let prefix = self.layout.prefix;
        let is_tight = matches!(block, Block::List { lines, follows_blank: false } if !lines.contains(&""));
        if !self.out.is_empty() && !is_tight {
            self.out.push('\n');
        }
        match *block {
            Block::Paragraph(lines) => self.paragraph(prefix, "", lines),
            Block::Heading(text) => self.paragraph(&format!("{prefix}# "), "", &[text]),
            Block::Code(lines) => {
                for line in unindented(lines) {
                    self.out.extend([if line.is_empty() { "" } else { self.layout.code_prefix }, line, "\n"]);
                }
            }
            Block::List { lines, .. } => self.list(lines),
        }
    }

    fn list(&mut self, lines: &[&str]) {
        let prefix = self.layout.prefix;
        let is_loose = lines.contains(&"");
        let is_numbered = |line: &str| list_item(line).map(|(number, _)| !number.is_empty());
        for (index, item) in lines.chunk_by(|_, line| is_numbered(line) != is_numbered(lines[0])).enumerate()
        {
            self.out.extend((index > 0 && is_loose).then_some('\n'));
            let (number, text) = list_item(item[0]).unwrap_or_default();
            let item = [&[text], &item[1..]].concat();
            for (position, lines) in
                item.split(|line| line.is_empty()).filter(|lines| !lines.is_empty()).enumerate()
            {
                let marker = match (position, number) {
                    (0, "") => "  - ".into(),
                    (0, number) => format!(" {number}. "),
                    _ => "    ".into(),
                };
                self.out.extend((position > 0).then_some('\n'));
                self.paragraph(&format!("{prefix}{marker}"), "    ", lines);
            }
        }
    }

    fn paragraph(&mut self, first_prefix: &str, hanging: &str, lines: &[&str]) {
        let text = self.resolve_links(&lines.join(" "));
        let text = text.replace("```", "\0").replace("``", "“").replace("''", "”").replace('\0', "```");
        let words: Vec<_> = text.split_whitespace().collect();
        let later_prefix = format!("{}{hanging}", self.layout.prefix);
        for (index, line) in wrap(&words, WIDTH - later_prefix.len()).into_iter().enumerate() {
            self.out.extend([if index == 0 { first_prefix } else { &later_prefix }, &line.join(" "), "\n"]);
        }
    }

    /// Drops the brackets of each link.
    fn resolve_links(&mut self, text: &str) -> String {
        let is_boundary = |c: char| c.is_whitespace() || !c.is_alphanumeric() && !"$+<=>^`|~".contains(c);
        let mut resolved = String::new();
        let mut rest = text;
        while let Some((piece, after)) = rest.split_once(']') {
            let link = piece.rsplit_once('[').filter(|(before, target)| {
                match self.definitions.iter_mut().find(|link| link.text == *target) {
                    Some(link) => {
                        link.is_used = true;
                        true
                    }
                    None => {
                        before.chars().next_back().is_none_or(is_boundary)
                            && after.chars().next().is_none_or(is_boundary)
                            && (self.layout.is_link)(target)
                    }
                }
            });
            resolved.extend(link.map_or([piece, "]"], |(before, target)| [before, target]));
            rest = after;
        }
        resolved + rest
    }
}

/// The best ways to set the first so many words.
#[derive(Clone, Copy, Default)]
struct Setting {
    cost: u64,
    /// The earliest and the latest word at which the last line can start for that cost.
    earliest: usize,
    latest: usize,
}

/// Breaks words into the lines whose squared shortfalls, but for the last line's, have the least sum.
fn wrap<'a>(words: &'a [&'a str], width: usize) -> Vec<&'a [&'a str]> {
    let mut best = vec![Setting::default()];
    for end in 1..=words.len() {
        let penalty = if words[end - 1].ends_with(['.', ',', ':', ';']) { 0 } else { UNNATURAL_BREAK };
        let (mut length, mut choice) = (0, Setting { cost: u64::MAX, ..Setting::default() });
        for start in (0..end).rev() {
            length += words[start].chars().count() + usize::from(start + 1 < end);
            if length > width && start + 1 < end {
                break;
            }
            let own =
                if end == words.len() { 0 } else { (width.saturating_sub(length) as u64).pow(2) + penalty };
            match best[start].cost + own {
                cost if cost < choice.cost => choice = Setting { cost, earliest: start, latest: start },
                cost if cost == choice.cost => choice.earliest = start,
                _ => {}
            }
        }
        best.push(choice);
    }
    // In a tie, `go doc` takes the later start, unless the earlier alone is best for a word less and
    // the later is outdone for a word more.
    let start_of = |end: usize| {
        let Setting { earliest, latest, .. } = best[end];
        let is_outdone = best.get(end + 1).is_none_or(|next| next.latest > latest);
        if best[end - 1].earliest == earliest && is_outdone { earliest } else { latest }
    };
    let ends = std::iter::successors(Some(words.len()), |&end| (end > 0).then(|| start_of(end)));
    let mut lines: Vec<_> = ends.take_while(|&end| end > 0).map(|end| &words[start_of(end)..end]).collect();
    lines.reverse();
    lines
}
