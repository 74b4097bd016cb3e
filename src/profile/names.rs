//! Functions' names, without what differs between two builds or two runs of the same code.

use std::{borrow::Cow, collections::HashMap, sync::LazyLock};

use anyhow::{Result, ensure};
use indexmap::IndexSet;
use regex::Regex;

use crate::model::{secrets::Masker, text};

/// Our limits, which bound the memory that a profile takes.
const MAX_FUNCTIONS: usize = 200_000;
const MAX_TOTAL_BYTES: usize = 24 << 20;
const MAX_CACHE_BYTES: usize = 8 << 20;

/// Our choice. C++ and Rust make names of many kilobytes.
const MAX_NAME_BYTES: usize = 500;

pub const UNKNOWN: &str = "[unknown]";

/// Each pattern with what replaces it, in order.
const REWRITES: [(&str, &str); 9] = [
    // An offset, or a symbol's version.
    (r"(?:\+0x[0-9a-f]+|@@?[A-Z]+_[0-9.]+)$", ""),
    // A compiler's copies and pieces of a function.
    (r"(?:\.(?:llvm|isra|constprop|part|lto_priv|cold)\.[0-9]+)+(?:\.cold)?$", ""),
    // Rust's hash of a symbol.
    (r"::h[0-9a-f]{16}$", ""),
    // PyTorch's `model.py(12): forward`.
    (r"^(.+)\([0-9]+\): (.+)$", "$2 ($1)"),
    // py-spy's `forward (model.py:12)`.
    (r"^(.+ \(.+):[0-9]+\)$", "$1)"),
    // The two sides are in different folders.
    (r" \(/.*/([^/]+)\)$", " ($1)"),
    // Python's `<built-in method mm of type object at 0x7f3a>`.
    (r" at 0x[0-9a-f]+>", ">"),
    // py-spy's frames for a process and a thread, and PyTorch's for a step.
    (r#"^(?:(process) [0-9]+:".*|(thread) \((?:0x)?[0-9A-Fa-f]+\).*|(ProfilerStep)#[0-9]+)$"#, "$1$2$3"),
    // Cargo's hash in the name of a program without symbols.
    (r"^(\[.+)-[0-9a-f]{16}\]$", "$1]"),
];

/// An index into [`Names`].
pub type Function = u32;

pub struct Names {
    names: IndexSet<Box<str>>,
    bytes: usize,
    masker: Masker,
    /// By the spellings in the profile, since most come up thousands of times.
    cache: HashMap<Box<str>, Function>,
    cache_bytes: usize,
}

impl Names {
    /// The first name is the root's, which is empty.
    pub fn new(masker: Masker) -> Self {
        Self { names: IndexSet::from(["".into()]), bytes: 0, masker, cache: HashMap::new(), cache_bytes: 0 }
    }

    pub fn intern(&mut self, spelled: &str) -> Result<Function> {
        if let Some(function) = self.cache.get(spelled) {
            return Ok(*function);
        }
        let name = stable(&self.masker.mask(spelled));
        let length = name.len();
        let (index, is_new) = self.names.insert_full(name.into());
        self.bytes += if is_new { length } else { 0 };
        ensure!(
            self.names.len() <= MAX_FUNCTIONS && self.bytes <= MAX_TOTAL_BYTES,
            "it has over {MAX_FUNCTIONS} functions, or over {} MB of their names; profile less work",
            MAX_TOTAL_BYTES >> 20
        );
        if self.cache_bytes > MAX_CACHE_BYTES {
            self.cache.clear();
            self.cache_bytes = 0;
        }
        self.cache_bytes += spelled.len() + size_of::<(Box<str>, Function)>();
        self.cache.insert(spelled.into(), index as Function);
        Ok(index as Function)
    }

    pub fn get(&self, function: Function) -> &str {
        &self.names[function as usize]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.names.iter().map(|name| &**name)
    }

    pub fn mask(&self, text: &str) -> String {
        self.masker.mask(text).into_owned()
    }
}

/// Returns the name that stands for all code without a symbol in the program or library at `path`.
pub fn of_object(path: &str) -> String {
    format!("[{}]", path.rsplit('/').next().unwrap_or(path).trim_matches(['[', ']']))
}

fn stable(spelled: &str) -> String {
    static PATTERNS: LazyLock<[Regex; REWRITES.len()]> =
        LazyLock::new(|| REWRITES.map(|(pattern, _)| Regex::new(pattern).expect("a valid pattern")));
    let mut name = spelled.trim().to_owned();
    for (pattern, (_, replacement)) in PATTERNS.iter().zip(REWRITES) {
        if let Cow::Owned(rewritten) = pattern.replace(&name, replacement) {
            name = rewritten;
        }
    }
    match name.len() {
        0 => UNKNOWN.to_owned(),
        1..=MAX_NAME_BYTES => name,
        // The hash keeps apart those that start alike.
        _ => format!("{}…{}", &name[..name.floor_char_boundary(MAX_NAME_BYTES)], text::short_hash(&name, 6)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_loses_what_two_builds_or_runs_do_not_share() {
        for (spelled, expected) in [
            ("parse+0x1f", "parse"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("inflate.constprop.0.isra.0", "inflate"),
            ("demo::parse::h0123456789abcdef.llvm.4711", "demo::parse"),
            ("nets/model.py(12): forward", "forward (nets/model.py)"),
            ("Model.forward (/tmp/base/model.py:12)", "Model.forward (model.py)"),
            ("<built-in method mm of type object at 0x7f3a>", "<built-in method mm of type object>"),
            ("process 4711:\"python a.py\"", "process"),
            ("thread (0x7F3A): MainThread", "thread"),
            ("ProfilerStep#12", "ProfilerStep"),
            ("[speed-0123456789abcdef]", "[speed]"),
            (" ", UNKNOWN),
        ] {
            assert_eq!(stable(spelled), expected);
        }
        for name in ["main.(*Tree).part", "main.run.func1", "std::vector<int>::at(unsigned long) const", "sha256"] {
            assert_eq!(stable(name), name);
        }
    }

    #[test]
    fn a_long_name_is_masked_before_it_is_cut_and_stays_apart_from_its_like() {
        let mut masker = Masker::default();
        masker.add("hunter2-hunter2");
        let mut names = Names::new(masker);
        let long = |end| format!("{}hunter2-hunter2 and more of it {end}", "é".repeat(MAX_NAME_BYTES / 2 - 4));
        let [one, other] = [1, 2].map(|end| names.intern(&long(end)).unwrap());
        assert!(one != other && !names.get(one).contains("hunter"), "{}", names.get(one));
    }
}
