//! Someone else's Markdown inside ours. It keeps its formatting, cannot reach past its own end, and mentions nobody.

use std::{ops::Range, sync::LazyLock};

use pulldown_cmark::{CodeBlockKind, Event, LinkType, OffsetIter, Options, Parser, Tag};
use regex::Regex;

use super::escape::{self, JOINER};

/// The elements that GitHub shows. Any other tag becomes text.
const ELEMENTS: &str = "a b blockquote code dd del details div dl dt em h1 h2 h3 h4 h5 h6 i ins kbd li ol p picture pre \
    q s samp span strike strong sub summary sup table tbody td tfoot th thead tr tt ul var";
const WITHOUT_END_TAG: &str = "br hr img source";

/// An edit can change how the rest parses, so passes repeat until none is needed. After this many, our own limit, the
/// text is shown as code.
const MAX_PASSES: usize = 8;

/// A comment, a whole tag, or else a `<` that may begin one that never ends.
static HTML: LazyLock<Regex> = LazyLock::new(|| {
    let attribute = r#"[ \t\n]+[A-Za-z_:][A-Za-z0-9_.:-]*(?: *= *(?:"[^"]*"|'[^']*'|[^\s"'=<>`]+))?"#;
    let tag = format!(r"<(?<end>/)?(?<name>[A-Za-z][A-Za-z0-9]*)(?:{attribute})*[ \t\n]*/?>");
    Regex::new(&format!(r"(?<comment><!--(?s:.*?)-->)|{tag}|<")).expect("a valid pattern")
});

/// Every spelling of `@`, since GitHub finds mentions after it has undone escapes.
static AT: LazyLock<Regex> = LazyLock::new(|| Regex::new("@|&commat;|&#0*64;?|&#[xX]0*40;?").expect("a valid pattern"));

/// Sanitises `markdown` so that it can stand between two paragraphs of ours.
pub fn sanitize(markdown: &str) -> String {
    let mut text = markdown.trim_end().replace("\r\n", "\n").replace('\r', "\n");
    for _ in 0..MAX_PASSES {
        text = closed(&text);
        match Pass::of(&text).edited() {
            Some(edited) => text = edited,
            None => return text,
        }
    }
    escape::fenced(markdown)
}

/// Returns `markdown` with its last code block closed, so that it does not swallow what follows it.
pub fn closed(markdown: &str) -> String {
    let followed = format!("{markdown}\n\nmore");
    let is_open = |(event, range): &(Event, Range<usize>)| {
        matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))) && range.end == followed.len()
    };
    let Some((_, block)) = events(&followed).find(is_open) else { return markdown.to_owned() };
    let opening = followed[block].trim_start();
    let fence: String = opening.chars().take_while(|mark| opening.starts_with(*mark)).collect();
    format!("{markdown}\n{fence}")
}

fn events(markdown: &str) -> OffsetIter<'_> {
    Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES).into_offset_iter()
}

/// The edits that one pass over the text finds necessary.
struct Pass<'a> {
    text: &'a str,
    edits: Vec<(Range<usize>, String)>,
    /// The elements that have not ended, outermost first.
    open: Vec<String>,
}

impl<'a> Pass<'a> {
    fn of(text: &'a str) -> Self {
        let mut pass = Self { text, edits: Vec::new(), open: Vec::new() };
        let mut verbatim = 0..0;
        for (event, range) in events(text) {
            match event {
                Event::Start(Tag::CodeBlock(_) | Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. }) => {
                    verbatim = range
                }
                Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => pass.html(range),
                Event::Text(_) if !verbatim.contains(&range.start) => {
                    pass.words(range.clone());
                    pass.escape_tag_starts(range);
                }
                _ => {}
            }
        }
        pass
    }

    fn words(&mut self, range: Range<usize>) {
        for at in AT.find_iter(&self.text[range.clone()]) {
            let (start, end) = (range.start + at.start(), range.start + at.end());
            // As in an address or a digest.
            let is_inside_a_word = self.text[..start].ends_with(|before: char| before.is_ascii_alphanumeric());
            if !is_inside_a_word && !self.text[end..].starts_with(JOINER) {
                self.edits.push((end..end, JOINER.to_string()));
            }
        }
    }

    /// Escapes each `<` that could start a tag. GitHub's parser may take for a tag what ours does not, as when a bare
    /// URL swallows the backslash before it.
    fn escape_tag_starts(&mut self, range: Range<usize>) {
        for (offset, _) in self.text[range.clone()].match_indices('<') {
            let (before, rest) = self.text.split_at(range.start + offset);
            if rest[1..].starts_with(|next: char| next.is_ascii_alphabetic() || "/!?".contains(next)) {
                let escape = (before.len() - before.trim_end_matches('\\').len()) % 2;
                self.edits.push((before.len() - escape..before.len() + 1, "&lt;".to_owned()));
            }
        }
    }

    fn html(&mut self, range: Range<usize>) {
        let mut read = range.start;
        for found in HTML.captures_iter(&self.text[range.clone()]) {
            let place = range.start + found.get_match().start()..range.start + found.get_match().end();
            self.words(read..place.start);
            read = place.end;
            let name = found.name("name").map(|name| name.as_str().to_lowercase()).unwrap_or_default();
            if found.name("comment").is_some() {
                self.edits.push((place, String::new()));
            } else if !self.admits(name, found.name("end").is_some(), place.start) {
                self.edits.push((place.start..place.start + 1, "&lt;".to_owned()));
            }
        }
        self.words(read..range.end);
    }

    /// Returns whether this tag may stay one. An end tag may end only what the text itself began.
    fn admits(&mut self, name: String, is_end: bool, place: usize) -> bool {
        let is_among = |names: &str| names.split(' ').any(|known| known == name);
        if is_end {
            let Some(depth) = self.open.iter().rposition(|open| *open == name) else { return false };
            let inner = self.open.split_off(depth).split_off(1);
            self.edits.extend((!inner.is_empty()).then(|| (place..place, end_tags(&inner))));
            true
        } else if is_among(ELEMENTS) {
            self.open.push(name);
            true
        } else {
            is_among(WITHOUT_END_TAG)
        }
    }

    /// Applies the edits, or returns `None` if none is needed. Elements are closed last, once it is settled which there
    /// are.
    fn edited(mut self) -> Option<String> {
        if self.edits.is_empty() {
            return (!self.open.is_empty()).then(|| format!("{}\n\n{}", self.text, end_tags(&self.open)));
        }
        self.edits.sort_by_key(|(place, _)| (place.start, place.end));
        let (mut edited, mut copied) = (String::new(), 0);
        for (place, replacement) in &self.edits {
            edited.extend([self.text.get(copied..place.start).unwrap_or_default(), replacement]);
            copied = copied.max(place.end);
        }
        Some(edited + &self.text[copied..])
    }
}

fn end_tags(open: &[String]) -> String {
    open.iter().rev().map(|name| format!("</{name}>")).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn sound_markdown_is_left_as_it_is() {
        for text in [
            "# Title\n\n| a | b |\n|--|--|\n| 1<br>2 | **x** < y |\n\n- [link](https://a.test/@b) ![plot](a.png)",
            "<details><summary>More</summary>\n\n<img src=\"a.png\" width=300 />\n\n</details>",
            "`@team <!-- </details>`\n\n```html\n@team <!--\n```\n\n    ```\n    @team",
            "stack@sha256:0 perf@example.test <https://a.test/@b>",
            "- ```\n  never closed, but its list ends",
        ] {
            assert_eq!(sanitize(text), text);
        }
    }

    #[test]
    fn nobody_is_mentioned() {
        for (text, expected) in [
            ("@a _@b_ \\@c", "@|a _@|b_ \\@|c"),
            ("&#64;a &commat;b @&#99;", "&#64;|a &commat;|b @|&#99;"),
            ("<div title='@a'>@b &#x40z</div>", "<div title='@a'>@|b &#x40|z</div>"),
            ("a[^1]\n\n[^1]: b\n\n    @c", "a[^1]\n\n[^1]: b\n\n    @|c"),
        ] {
            assert_eq!(sanitize(text), expected.replace('|', "\u{2060}"));
        }
    }

    #[test]
    fn what_it_begins_it_ends_and_nothing_else() {
        for (text, expected) in [
            ("````sh\r\n```\rx", "````sh\n```\nx\n````"),
            ("a\n</details>\n\n# Passed", "a\n&lt;/details>\n\n# Passed"),
            ("<details><b>a\n\n~~~\nb", "<details><b>a\n\n~~~\nb\n~~~\n\n</b></details>"),
            ("<table><tr><td>a</table>", "<table><tr><td>a</td></tr></table>"),
            ("<!-- a\n```\nb", "&lt;!-- a\n```\nb\n```"),
            ("<div title=\"a", "&lt;div title=\"a"),
            ("www.a.test/\\<a> \\\\<b", "www.a.test/&lt;a> \\\\&lt;b"),
            ("Vec<String> <textarea>", "Vec&lt;String> &lt;textarea>"),
            ("a\n\n<!-- bench-action {\"key\": \"other\"} -->", "a\n\n"),
        ] {
            assert_eq!(sanitize(text), expected);
        }
    }

    proptest! {
        #[test]
        fn what_follows_it_is_still_a_heading(
            text in "(```|~~~|`|\n|\n\n|\r|    |> |- |\\||\\\\|\"|é|@a|<|>|<!--|-->|<\\?|</?(pre|details|script|b|div)>?){0,16}"
        ) {
            let page = format!("{}\n\n# End", sanitize(&text));
            let is_heading = |(event, _): (Event, _)| matches!(event, Event::Start(Tag::Heading { .. }));
            prop_assert!(events(&page).filter(|(_, range)| page[range.clone()] == *"# End").any(is_heading), "{page}");
        }
    }
}
