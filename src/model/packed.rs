//! Data that travels through a job's outputs.
//!
//! GitHub drops an output that contains any masked word. Compressed text could hold one by chance,
//! so a dot follows every second character: no word of three letters or more can appear.

use std::{
    cell::RefCell,
    io::{Read, Write},
};

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use flate2::{Compression, read::ZlibDecoder, write::ZlibEncoder};
use serde::{Serialize, de::DeserializeOwned};

const PREFIX: &str = "z1.";
/// Our own limit against a decompression bomb, far above any real plan.
const MAX_UNPACKED_BYTES: u64 = 64 << 20;

pub fn is_packed(text: &str) -> bool {
    text.trim().strip_prefix(PREFIX).is_some_and(|rest| rest.split('.').all(|pair| pair.len() <= 2))
}

pub fn pack(value: &impl Serialize) -> Result<String> {
    thread_local! {
        /// Kept, since making one takes far longer than packing an entry of a matrix.
        static ENCODER: RefCell<ZlibEncoder<Vec<u8>>> = RefCell::new(ZlibEncoder::new(Vec::new(), Compression::default()));
    }
    let json = serde_json::to_vec(value)?;
    let compressed =
        ENCODER.with_borrow_mut(|encoder| encoder.write_all(&json).and_then(|()| encoder.reset(Vec::new())))?;
    let mut packed = PREFIX.to_owned();
    for (index, character) in BASE64_URL_SAFE_NO_PAD.encode(compressed).char_indices() {
        if index > 0 && index % 2 == 0 {
            packed.push('.');
        }
        packed.push(character);
    }
    Ok(packed)
}

pub fn unpack<T: DeserializeOwned>(packed: &str) -> Result<T> {
    let encoded = packed.trim().strip_prefix(PREFIX).context("it is not packed as this release packs it")?;
    let compressed = BASE64_URL_SAFE_NO_PAD.decode(encoded.replace('.', ""))?;
    let mut json = Vec::new();
    ZlibDecoder::new(&compressed[..]).take(MAX_UNPACKED_BYTES).read_to_end(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_text_comes_back_and_holds_no_word() {
        let words: Vec<_> = (0..500).map(|number| format!("us-east-{number}")).collect();
        let packed = pack(&words).unwrap();
        assert_eq!(pack(&words).unwrap(), packed);
        assert!(is_packed(&packed));
        assert!(packed.split('.').all(|word| word.len() < 3));
        assert_eq!(unpack::<Vec<String>>(&packed).unwrap(), words);
        assert!(unpack::<Vec<String>>(&packed[..packed.len() / 2]).is_err());
    }
}
