//! Ways to mangle a file.

use proptest::{prelude::*, sample::Index};

#[derive(Debug, Clone)]
pub enum Damage {
    Truncate(Index),
    Remove(Index, usize),
    Repeat(Index, usize),
    Insert(Index, &'static str),
    Overwrite(Index, u8),
}

pub fn any_kind() -> impl Strategy<Value = Damage> {
    let text = [
        "\n",
        " ",
        "\r",
        "\x1b[",
        "µ",
        "\"",
        "\\",
        "{",
        "[",
        "]",
        "}",
        ",",
        "-",
        "=",
        "NaN",
        "1e999",
        "null",
        "99999999999999999999",
    ];
    prop_oneof![
        any::<Index>().prop_map(Damage::Truncate),
        (any::<Index>(), 1..80_usize).prop_map(|(at, length)| Damage::Remove(at, length)),
        (any::<Index>(), 1..200_usize).prop_map(|(at, length)| Damage::Repeat(at, length)),
        (any::<Index>(), prop::sample::select(text.to_vec())).prop_map(|(at, text)| Damage::Insert(at, text)),
        (any::<Index>(), any::<u8>()).prop_map(|(at, byte)| Damage::Overwrite(at, byte)),
    ]
}

impl Damage {
    pub fn apply(&self, bytes: &mut Vec<u8>) {
        let size = bytes.len();
        let range = |at: &Index, length: usize| at.index(size + 1)..size.min(at.index(size + 1) + length);
        match self {
            Damage::Truncate(at) => bytes.truncate(range(at, 0).start),
            Damage::Remove(at, length) => drop(bytes.drain(range(at, *length))),
            Damage::Repeat(at, length) => {
                let copy = bytes[range(at, *length)].to_vec();
                bytes.splice(range(at, 0), copy);
            }
            Damage::Insert(at, text) => drop(bytes.splice(range(at, 0), text.bytes())),
            Damage::Overwrite(at, byte) => drop(bytes.splice(range(at, 1), [*byte])),
        }
    }
}
