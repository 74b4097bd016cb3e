//! The metrics that a reading can give, where that is known before the tool has run.

use super::{
    Reading, general,
    scan::{groups, pattern, statistic},
};

/// Metrics of a format whose names are fixed.
pub struct Term {
    /// `{a,b}` is a choice, `%` a number, and `*` any text.
    names: &'static str,
    /// The base unit.
    unit: &'static str,
    has_direction: bool,
}

impl Term {
    pub const fn judged(names: &'static str, unit: &'static str) -> Self {
        Self { names, unit, has_direction: true }
    }

    pub const fn neutral(names: &'static str, unit: &'static str) -> Self {
        Self { names, unit, has_direction: false }
    }
}

/// A metric that a run may give.
#[derive(Debug, Clone, PartialEq)]
pub struct Expected {
    prefix: String,
    name: Vec<Token>,
    /// Whether the name of its file may come first.
    may_have_file: bool,
    /// The qualifiers that may follow its name, to tell it from namesakes. Absent where it has none.
    qualifiers: Option<&'static [&'static str]>,
    /// Absent where the output says.
    pub unit: Option<&'static str>,
    pub has_direction: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Token {
    Letter(char),
    Digit,
    /// Any number of digits and points.
    Digits,
    Anything,
}

impl Reading {
    /// Returns every metric that it can give, or `None` if the output names them.
    pub fn expected(&self) -> Option<Vec<Expected>> {
        let format = self.chosen()?;
        let expected = |name, qualifiers, unit, has_direction| Expected {
            prefix: self.prefix.clone().unwrap_or_default(),
            name,
            may_have_file: self.file.is_some(),
            qualifiers: Some(qualifiers),
            unit,
            has_direction,
        };
        let own = |name: &str| expected(letters(name.trim()).collect(), ANY_QUALIFIER, None, true);
        if let Some(pattern) = &self.pattern {
            return Some(general::regex::fixed_names(&pattern.0)?.map(own).collect());
        }
        if !self.pick.is_empty() {
            return Some(self.pick.keys().map(|name| own(name)).collect());
        }
        let terms = format.terms.iter().copied().flatten();
        let named = terms.flat_map(|term| choices(term.names).into_iter().map(move |name| (term, name)));
        let all =
            named.map(|(term, name)| expected(tokens(&name), format.qualifiers, Some(term.unit), term.has_direction));
        (!format.terms.is_empty()).then(|| all.collect())
    }
}

const ANY_QUALIFIER: &[&str] = &["*"];

impl Expected {
    /// One that a `value` makes, whose unit its rule gives.
    pub fn derived(name: &str, has_direction: bool) -> Self {
        Self { unit: None, has_direction, ..Self::named(name, "") }
    }

    /// Whether the output chooses a part of its name.
    pub fn has_free_name(&self) -> bool {
        self.name.contains(&Token::Anything)
    }

    /// One of our own measurements, which has just this name.
    pub fn named(name: &str, unit: &'static str) -> Self {
        let name = letters(name).collect();
        Self {
            prefix: String::new(),
            name,
            may_have_file: false,
            qualifiers: None,
            unit: Some(unit),
            has_direction: true,
        }
    }

    /// Returns whether `glob`, a name or a pattern of `*` and `?`, could stand for it.
    pub fn may_be_called(&self, glob: &str) -> bool {
        // The 50th percentile is always called the median.
        if self.name.contains(&Token::Digit) && glob.trim_start_matches(&self.prefix).starts_with("p50-") {
            return false;
        }
        let starts = ["", "*/"].into_iter().take(1 + usize::from(self.may_have_file));
        let stem = |start| tokens(start).into_iter().chain(letters(&self.prefix)).chain(self.name.iter().copied());
        let mut stems = starts.filter(|start| starts_alike(glob, stem(start))).map(|start| Vec::from_iter(stem(start)));
        stems.any(|stem| self.endings().any(|ending| overlaps(glob, &[&stem[..], &tokens(&ending)].concat())))
    }

    /// Returns what may follow its name.
    fn endings(&self) -> impl Iterator<Item = String> {
        let numbered = self.qualifiers.map(|_| " #%".to_owned());
        let qualified = self.qualifiers.into_iter().flatten().map(|key| format!(" ({key}=*)"));
        [String::new()].into_iter().chain(numbered).chain(qualified)
    }

    /// Returns its name, with the open parts filled in as they are in `typed`.
    pub fn name_like(&self, typed: &str) -> String {
        let typed = typed.trim_start_matches(&self.prefix);
        let number = groups(pattern!(r"([0-9]+(?:\.[0-9]+)?)"), typed).filter(|[number]| *number != "50");
        let mut name = self.prefix.clone();
        for (at, token) in self.name.iter().enumerate() {
            match token {
                Token::Letter(letter) => name.push(*letter),
                Token::Digit => name.push_str(number.map_or("99", |[number]| number)),
                Token::Anything if at == 0 => name.push_str(typed.rsplit_once(':').map_or("JOB", |(job, _)| job)),
                Token::Digits | Token::Anything => {}
            }
        }
        name
    }
}

/// Returns `typed` in the words of our formats: `p50-ttft` is `median-ttft`, and `avg_latency` is `mean-latency`.
pub fn in_our_words(typed: &str) -> String {
    let reworded = typed.split_once(['-', '_']).and_then(|(word, rest)| Some(format!("{}-{rest}", statistic(word)?)));
    reworded.unwrap_or_else(|| typed.to_owned())
}

fn choices(names: &str) -> Vec<String> {
    let Some((before, (listed, after))) =
        names.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    else {
        return vec![names.to_owned()];
    };
    listed.split(',').flat_map(|choice| choices(&format!("{before}{choice}{after}"))).collect()
}

fn letters(text: &str) -> impl Iterator<Item = Token> {
    text.chars().map(Token::Letter)
}

fn tokens(name: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    for letter in name.chars() {
        match letter {
            '%' => tokens.extend([Token::Digit, Token::Digits]),
            '*' => tokens.push(Token::Anything),
            letter => tokens.push(Token::Letter(letter)),
        }
    }
    tokens
}

/// Compares the letters before either's first wildcard, which rules out most names quickly.
fn starts_alike(glob: &str, name: impl Iterator<Item = Token>) -> bool {
    let literal = glob.chars().take_while(|letter| !matches!(letter, '*' | '?')).map(Token::Letter);
    literal.zip(name).take_while(|(_, own)| matches!(own, Token::Letter(_))).all(|(typed, own)| typed == own)
}

/// Returns whether some text matches both, by running `name` as a nondeterministic automaton over `glob`.
fn overlaps(glob: &str, name: &[Token]) -> bool {
    let repeats = |at: usize| matches!(name.get(at), Some(Token::Digits | Token::Anything));
    let with_skips = |mut states: Vec<usize>| {
        let skips = states.iter().flat_map(|from| (*from..).take_while(|at| repeats(*at)).map(|at| at + 1));
        states.extend(skips.collect::<Vec<_>>());
        states.sort_unstable();
        states.dedup();
        states
    };
    let mut states = with_skips(vec![0]);
    for letter in glob.chars() {
        let Some(&first) = states.first() else { return false };
        let takes = |at: &usize| match name.get(*at) {
            None => false,
            Some(Token::Anything) => true,
            Some(_) if letter == '?' => true,
            Some(Token::Letter(own)) => *own == letter,
            Some(Token::Digit) => letter.is_ascii_digit(),
            Some(Token::Digits) => letter.is_ascii_digit() || letter == '.',
        };
        states = match letter {
            '*' => (first..=name.len()).collect(),
            _ => with_skips(states.into_iter().filter(takes).map(|at| at + usize::from(!repeats(at))).collect()),
        };
    }
    states.contains(&name.len())
}
