//! The list of formats.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::{Findings, Output, general, languages, load, serving, systems, vocabulary::Term};

static FORMATS: &[Format] = &[
    serving::vllm::FORMAT,
    serving::sglang::FORMAT,
    serving::jetstream::FORMAT,
    serving::awscurl::FORMAT,
    serving::magpie::FORMAT,
    serving::mlperf::FORMAT,
    serving::lm_eval::FORMAT,
    systems::hpl::FORMAT,
    systems::osu::FORMAT,
    systems::ior::FORMAT,
    systems::nccl::FORMAT,
    systems::stream::FORMAT,
    systems::fio::FORMAT,
    systems::iperf3::FORMAT,
    systems::speedtest::FORMAT,
    load::wrk::FORMAT,
    load::k6::FORMAT,
    load::hyperfine::FORMAT,
    languages::cargo::FORMAT,
    languages::criterion::FORMAT,
    languages::iai::FORMAT,
    languages::gungraun::FORMAT,
    languages::go::FORMAT,
    languages::pytest::FORMAT,
    languages::asv::FORMAT,
    languages::google_benchmark::FORMAT,
    languages::catch2::FORMAT,
    languages::jmh::FORMAT,
    languages::benchmarkdotnet::FORMAT,
    languages::benchmarkjs::FORMAT,
    languages::vitest::FORMAT,
    languages::js_time::FORMAT,
    languages::julia::FORMAT,
    languages::luau::FORMAT,
    languages::ruby::FORMAT,
    languages::dart::FORMAT,
    general::json::FORMAT,
    general::csv::FORMAT,
    general::regex::FORMAT,
    general::bmf::FORMAT,
    general::custom::BIGGER,
    general::custom::SMALLER,
];

/// One tool's output: how to recognise it and how to read it.
pub struct Format {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// Ends the sentence "looked for …".
    pub looks_for: &'static str,
    /// Detection tries the format only on output that holds one of these.
    pub clues: &'static [&'static str],
    pub detect: Detect,
    pub read: fn(&Output, &mut Findings),
    /// Text that shows the tool's output in a form that is not read, such as a rounded table.
    pub other_forms: &'static [&'static str],
    /// The flag that gives all digits, where the tool's text rounds.
    pub exact_flag: Option<&'static str>,
    /// Its figures are the user's own, and so may rightly be zero or less.
    pub is_general: bool,
    /// Every metric that it can give. Empty where the output names them.
    pub terms: &'static [&'static [Term]],
    /// What may tell those from their namesakes.
    pub qualifiers: &'static [&'static str],
}

/// How far detection may rely on a format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detect {
    Confident,
    /// Its shape turns up in other tools' logs, so it counts only where no other format fits.
    LastResort,
    Never,
}

impl Format {
    pub const fn new(name: &'static str, read: fn(&Output, &mut Findings), looks_for: &'static str) -> Self {
        Self {
            name,
            aliases: &[],
            looks_for,
            clues: &[],
            detect: Detect::Never,
            read,
            other_forms: &[],
            exact_flag: None,
            is_general: false,
            terms: &[],
            qualifiers: &[],
        }
    }

    pub const fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    pub const fn other_forms(self, other_forms: &'static [&'static str]) -> Self {
        Self { other_forms, ..self }
    }

    pub const fn exact_with(self, flag: &'static str) -> Self {
        Self { exact_flag: Some(flag), ..self }
    }

    pub const fn general(self) -> Self {
        Self { is_general: true, ..self }
    }

    pub const fn terms(self, terms: &'static [&'static [Term]]) -> Self {
        Self { terms, ..self }
    }

    pub const fn qualifiers(self, qualifiers: &'static [&'static str]) -> Self {
        Self { qualifiers, ..self }
    }

    pub const fn clues(self, clues: &'static [&'static str]) -> Self {
        Self { clues, detect: Detect::Confident, ..self }
    }

    pub const fn weak_clues(self, clues: &'static [&'static str]) -> Self {
        Self { clues, detect: Detect::LastResort, ..self }
    }
}

/// Returns every format's own name.
pub fn names() -> impl Iterator<Item = &'static str> {
    FORMATS.iter().map(|format| format.name)
}

pub fn aliases() -> impl Iterator<Item = &'static str> {
    FORMATS.iter().flat_map(|format| format.aliases).copied()
}

/// Returns the format with this name or alias, in any letter case.
pub fn find(name: &str) -> Option<&'static Format> {
    let is_it = |known: &&str| known.eq_ignore_ascii_case(name);
    FORMATS.iter().find(|format| is_it(&format.name) || format.aliases.iter().any(is_it))
}

pub fn detectable() -> impl Iterator<Item = &'static Format> {
    FORMATS.iter().filter(|format| format.detect != Detect::Never)
}

/// Returns the format whose tool wrote `text` in a form that is not read.
pub fn in_other_form(text: &str) -> Option<&'static Format> {
    FORMATS.iter().find(|format| format.other_forms.iter().any(|clue| text.contains(clue)))
}

/// Returns the formats with a clue in `text`, found in one pass however many there are.
pub fn candidates(text: &str) -> Vec<&'static Format> {
    static CLUES: LazyLock<(Vec<usize>, AhoCorasick)> = LazyLock::new(|| {
        let clues =
            FORMATS.iter().enumerate().flat_map(|(at, format)| format.clues.iter().map(move |clue| (at, *clue)));
        let (owners, clues): (Vec<usize>, Vec<&str>) = clues.unzip();
        (owners, AhoCorasick::builder().kind(Some(AhoCorasickKind::DFA)).build(clues).expect("the clues are few"))
    });
    let (owners, searcher) = &*CLUES;
    let mut hinted = vec![false; FORMATS.len()];
    for hit in searcher.find_overlapping_iter(text) {
        hinted[owners[hit.pattern().as_usize()]] = true;
    }
    FORMATS.iter().zip(hinted).filter_map(|(format, hinted)| hinted.then_some(format)).collect()
}
