//! pprof: <https://github.com/google/pprof/blob/main/proto/profile.proto>

use std::{collections::HashMap, ops::Range};

use anyhow::{Context, Result, ensure};

use super::{
    Input,
    protobuf::{self, Value},
};
use crate::{
    model::unit,
    profile::{
        cost::Cost,
        names::{Function, UNKNOWN},
        tree::CallTree,
    },
};

/// Our limits on the tables, which are held in memory, and on a stack with its inlined functions.
const MAX_ENTRIES: usize = 1_500_000;
const MAX_STRING_BYTES: usize = 32 << 20;
const MAX_FRAMES: usize = 100_000;

/// The fields of `Profile`.
const SAMPLE_TYPE: u64 = 1;
const SAMPLE: u64 = 2;
const LOCATION: u64 = 4;
const FUNCTION: u64 = 5;
const STRING_TABLE: u64 = 6;
const PERIOD_TYPE: u64 = 11;
const PERIOD: u64 = 12;
const DEFAULT_SAMPLE_TYPE: u64 = 14;

/// All but the samples, as the file has it. Text is an index into `strings`.
#[derive(Default)]
struct RawTables {
    /// The type and the unit of each of a sample's values.
    sample_types: Vec<[u64; 2]>,
    default_type: u64,
    period_type: [u64; 2],
    period: u64,
    /// Each one's part of `lines`, by id.
    locations: HashMap<u64, Range<u32>>,
    /// Ids of functions. Those of one location start with the innermost that was inlined there.
    lines: Vec<u64>,
    /// Names, by id.
    functions: HashMap<u64, u64>,
    /// Each one's part of `text`.
    strings: Vec<Range<u32>>,
    text: String,
}

/// What it takes to read a sample.
pub struct Tables {
    locations: HashMap<u64, Range<u32>>,
    lines: Vec<Function>,
    /// Which of its values is its cost, and what turns that into the base unit.
    column: usize,
    factor: f64,
    period: Period,
}

/// How to tell what one sample stands for.
enum Period {
    Fixed(f64),
    /// This value counts the samples that were merged.
    CountedIn(usize),
    Unknown,
}

impl RawTables {
    fn add(&mut self, field: u64, value: Value) -> Result<()> {
        match (field, value) {
            (SAMPLE_TYPE, Value::Bytes(message)) => self.sample_types.push(protobuf::numbers(message)?),
            (LOCATION, Value::Bytes(message)) => self.add_location(message)?,
            (FUNCTION, Value::Bytes(message)) => {
                let [id, name, system_name] = protobuf::numbers(message)?;
                self.functions.insert(id, if name == 0 { system_name } else { name });
            }
            (STRING_TABLE, Value::Bytes(text)) => {
                let start = self.text.len() as u32;
                self.text.push_str(&String::from_utf8_lossy(text));
                self.strings.push(start..self.text.len() as u32);
            }
            (PERIOD_TYPE, Value::Bytes(message)) => self.period_type = protobuf::numbers(message)?,
            (PERIOD, Value::Number(period)) => self.period = period,
            (DEFAULT_SAMPLE_TYPE, Value::Number(name)) => self.default_type = name,
            _ => return Ok(()),
        }
        let entries = self.sample_types.len() + self.locations.len() + self.lines.len() + self.functions.len();
        ensure!(
            entries + self.strings.len() <= MAX_ENTRIES && self.text.len() <= MAX_STRING_BYTES,
            "its tables have over {MAX_ENTRIES} entries, or over {} MB of text; profile less work",
            MAX_STRING_BYTES >> 20
        );
        Ok(())
    }

    fn add_location(&mut self, message: &[u8]) -> Result<()> {
        let (mut id, start) = (0, self.lines.len() as u32);
        protobuf::for_each_field(message, |field, value| {
            match (field, value) {
                (1, Value::Number(number)) => id = number,
                (4, Value::Bytes(line)) => self.lines.extend(protobuf::numbers::<1>(line)?),
                _ => {}
            }
            Ok(())
        })?;
        self.locations.insert(id, start..self.lines.len() as u32);
        Ok(())
    }

    fn string(&self, index: u64) -> Result<&str> {
        let range = self.strings.get(index as usize).context("it refers to text that it lacks")?;
        Ok(&self.text[range.start as usize..range.end as usize])
    }
}

impl Tables {
    pub fn read(input: &mut Input, tree: &mut CallTree) -> Result<Self> {
        let mut raw = RawTables::default();
        protobuf::for_each_field(input, |field, value| raw.add(field, value))?;

        let types = &raw.sample_types;
        let preferred = types.iter().position(|[name, _]| *name == raw.default_type && *name != 0);
        let column = preferred.or(types.len().checked_sub(1)).context("it has no type of sample")?;
        let (name, spelled_unit) = (raw.string(types[column][0])?, raw.string(types[column][1])?);
        let (factor, unit) = unit::to_base(1.0, if spelled_unit == "count" { name } else { spelled_unit });
        tree.set_unit(&unit)?;
        let counts = types.iter().position(|[name, _]| raw.string(*name).is_ok_and(|name| name == "samples"));
        let period = match counts {
            Some(column) => Period::CountedIn(column),
            None if raw.period > 0 && raw.period_type[1] == types[column][1] => Period::Fixed(raw.period as f64),
            None => Period::Unknown,
        };

        let function = |id| {
            let name = raw.functions.get(id).context("it refers to a function that it lacks")?;
            tree.names.intern(raw.string(*name)?)
        };
        let lines = raw.lines.iter().map(function).collect::<Result<Vec<_>>>()?;
        ensure!(
            !lines.is_empty() || raw.locations.is_empty(),
            "it has only addresses; add the names with `pprof -proto PROGRAM PROFILE`"
        );
        Ok(Self { locations: raw.locations, lines, column, factor, period })
    }

    pub fn read_samples(&self, input: &mut Input, tree: &mut CallTree) -> Result<()> {
        let unknown = [tree.names.intern(UNKNOWN)?];
        let (mut locations, mut values, mut stack) = (Vec::new(), Vec::new(), Vec::new());
        protobuf::for_each_field(input, |field, value| {
            let (SAMPLE, Value::Bytes(sample)) = (field, value) else { return Ok(()) };
            values.clear();
            protobuf::for_each_field(sample, |field, value| match field {
                1 => value.append_to(&mut locations),
                2 => value.append_to(&mut values),
                _ => Ok(()),
            })?;
            for id in locations.drain(..) {
                let range = self.locations.get(&id).context("it refers to a location that it lacks")?;
                let functions = &self.lines[range.start as usize..range.end as usize];
                stack.extend_from_slice(if functions.is_empty() { &unknown } else { functions });
                ensure!(stack.len() <= MAX_FRAMES, "it has a stack of over {MAX_FRAMES} functions");
            }
            tree.add_stack(stack.drain(..).rev(), self.cost(&values).context("a sample lacks a value")?)
        })
    }

    fn cost(&self, values: &[u64]) -> Option<Cost> {
        let value = |column: usize| values.get(column).map(|value| value.cast_signed() as f64);
        let weight = value(self.column)?;
        let period = match self.period {
            Period::Fixed(period) => period,
            Period::CountedIn(column) => weight / value(column)?.max(1.0),
            Period::Unknown => 1.0,
        };
        Some(Cost::sampled(weight, period).scaled(self.factor))
    }
}
