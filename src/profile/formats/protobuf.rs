//! The wire format of protocol buffers: <https://protobuf.dev/programming-guides/encoding/>

use std::io::{BufRead, Read};

use anyhow::{Context, Result, bail, ensure};

/// Our limit on one field. Only the whole message is large.
const MAX_FIELD_BYTES: u64 = 1 << 20;

const CUT_SHORT: &str = "it ends in the middle of a field";

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

impl Value<'_> {
    /// Adds the numbers of a repeated field, packed or not.
    pub fn append_to(self, numbers: &mut Vec<u64>) -> Result<()> {
        match self {
            Self::Number(number) => numbers.push(number),
            Self::Bytes(mut packed) => {
                while !packed.is_empty() {
                    numbers.push(varint(&mut packed)?);
                }
            }
        }
        Ok(())
    }
}

/// Calls `read` with the number and the value of each field of `message`.
pub fn for_each_field(mut message: impl BufRead, mut read: impl FnMut(u64, Value) -> Result<()>) -> Result<()> {
    let mut bytes = Vec::new();
    while !message.fill_buf()?.is_empty() {
        let tag = varint(&mut message)?;
        let (field, wire_type) = (tag >> 3, tag & 7);
        let length = match wire_type {
            0 if field > 0 => {
                read(field, Value::Number(varint(&mut message)?))?;
                continue;
            }
            1 => 8,
            2 => varint(&mut message)?,
            5 => 4,
            _ => bail!("it is not a protocol buffer; set `format` if the file has another"),
        };
        ensure!(length <= MAX_FIELD_BYTES, "it has a field of over {} MB", MAX_FIELD_BYTES >> 20);
        bytes.clear();
        ensure!(message.by_ref().take(length).read_to_end(&mut bytes)? as u64 == length, CUT_SHORT);
        read(field, Value::Bytes(&bytes))?;
    }
    Ok(())
}

/// Returns the numbers in the first `N` fields of `message`. One that is absent is zero.
pub fn numbers<const N: usize>(message: &[u8]) -> Result<[u64; N]> {
    let mut numbers = [0; N];
    for_each_field(message, |field, value| {
        if let (Some(slot), Value::Number(number)) = (numbers.get_mut((field as usize).wrapping_sub(1)), value) {
            *slot = number;
        }
        Ok(())
    })?;
    Ok(numbers)
}

fn varint(input: &mut impl BufRead) -> Result<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = *input.fill_buf()?.first().context(CUT_SHORT)?;
        input.consume(1);
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    bail!("it has a number of over 64 bits")
}
