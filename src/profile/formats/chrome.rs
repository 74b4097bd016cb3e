//! Chrome's trace events, as a JSON list or under `traceEvents`. Only spans count: `X`, and `B` with its `E`.

use std::{cell::Cell, fmt, io, io::Read};

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};

use super::Input;
use crate::profile::{
    cost::Cost,
    names::Function,
    tree::{CallTree, Node, ROOT},
};

/// Our limits. Events come in any order, so each span is held in memory, in 24 bytes.
const MAX_SPANS: usize = 3_000_000;
const MAX_THREADS: usize = 100_000;
const MAX_EVENT_BYTES: usize = 8 << 20;

/// A span is timed rather than sampled, and is taken to vary by this share from run to run. Our choice.
const SPAN_DEVIATION: f64 = 0.05;

/// py-spy makes its spans from samples, by default this many microseconds apart.
const PY_SPY_PERIOD: f64 = 1e4;

pub fn read(input: &mut Input, tree: &mut CallTree) -> Result<()> {
    tree.set_unit("s")?;
    let since_event = Cell::new(0);
    let mut trace = Trace {
        tree,
        since_event: &since_event,
        spans: Vec::new(),
        threads: IndexMap::new(),
        period: None,
        is_in_object: false,
        has_events: false,
    };
    let mut json = serde_json::Deserializer::from_reader(Metered { input, since_event: &since_event });
    match (&mut trace).deserialize(&mut json).and_then(|()| json.end()) {
        // The format lets a list go without its `]`, so that a program need not end in good order.
        Err(error) if error.is_eof() && !trace.is_in_object && since_event.get() <= ",\r\n".len() => {}
        read => read?,
    }
    ensure!(trace.has_events, "it has no `traceEvents`");
    trace.add_spans()
}

#[derive(Deserialize)]
struct Event {
    #[serde(default)]
    ph: String,
    #[serde(default)]
    name: String,
    #[serde(default)]
    cat: String,
    pid: Option<Scalar>,
    tid: Option<Scalar>,
    /// In microseconds.
    ts: Option<Scalar>,
    dur: Option<Scalar>,
}

/// Tools write ids and times as numbers or as text.
enum Scalar {
    Number(f64),
    Text(String),
}

#[derive(Clone, Copy)]
struct Span {
    thread: u32,
    function: Function,
    start: f64,
    /// Not a number while it is open.
    end: f64,
}

struct Trace<'a> {
    tree: &'a mut CallTree,
    since_event: &'a Cell<usize>,
    spans: Vec<Span>,
    /// Each one's open spans, by the hashes of its process's id and its own.
    threads: IndexMap<[u64; 2], Vec<u32>>,
    /// Present if the spans were made from samples.
    period: Option<f64>,
    is_in_object: bool,
    has_events: bool,
}

impl Trace<'_> {
    fn add(&mut self, event: Event) -> Result<()> {
        // PyTorch adds one span for the whole of its profiler's run.
        if !matches!(&*event.ph, "X" | "B" | "E") || event.cat == "Trace" {
            return Ok(());
        }
        ensure!(
            self.spans.len() < MAX_SPANS && self.threads.len() < MAX_THREADS,
            "it has over {MAX_SPANS} spans or {MAX_THREADS} threads; trace fewer steps"
        );
        let Some(start) = event.ts.and_then(Scalar::time) else { bail!("a span has no time") };
        if event.cat == "py-spy" {
            self.period = Some(PY_SPY_PERIOD);
        }
        let thread = self.threads.entry([event.pid, event.tid].map(|id| id.map_or(0, Scalar::hash)));
        let (thread, open) = (thread.index() as u32, thread.or_default());
        let end = match &*event.ph {
            "X" => start + event.dur.and_then(Scalar::time).unwrap_or_default(),
            "B" => {
                open.push(self.spans.len() as u32);
                f64::NAN
            }
            _ => {
                open.pop().into_iter().for_each(|span| self.spans[span as usize].end = start);
                return Ok(());
            }
        };
        self.spans.push(Span { thread, function: self.tree.names.intern(&event.name)?, start, end });
        Ok(())
    }

    fn add_spans(mut self) -> Result<()> {
        let last = self.spans.iter().map(|span| span.start.max(span.end)).fold(f64::MIN, f64::max);
        self.spans.iter_mut().filter(|span| span.end.is_nan()).for_each(|span| span.end = last);
        self.spans.retain(|span| span.end > span.start);
        // Stable, since of two spans with the same times the first is the caller.
        self.spans.sort_by(|one, other| {
            one.thread.cmp(&other.thread).then(one.start.total_cmp(&other.start)).then(other.end.total_cmp(&one.end))
        });
        for spans in self.spans.chunk_by(|one, next| one.thread == next.thread) {
            add_thread(spans, self.period, self.tree)?;
        }
        Ok(())
    }
}

/// Gives each moment to the span that started last, of those that are open then. `spans` are sorted by their start.
fn add_thread(spans: &[Span], period: Option<f64>, tree: &mut CallTree) -> Result<()> {
    let (mut open, mut now): (Vec<(u32, u32)>, f64) = (Vec::new(), f64::MIN);
    for next in 0..=spans.len() {
        let until = spans.get(next).map_or(f64::INFINITY, |span| span.start);
        while let Some(&(span, node)) = open.last() {
            let end = spans[span as usize].end;
            let time = (end.min(until) - now).max(0.0);
            let cost = Cost::sampled(time, period.unwrap_or(time * SPAN_DEVIATION.powi(2)));
            tree.add(node as Node, cost.scaled(1e-6))?;
            now = now.max(end.min(until));
            if end > until {
                break;
            }
            open.pop();
        }
        if let Some(span) = spans.get(next) {
            let caller = open.last().map_or(ROOT, |(_, node)| *node as Node);
            open.push((next as u32, tree.callee(caller, span.function)? as u32));
            now = span.start;
        }
    }
    Ok(())
}

impl<'de> DeserializeSeed<'de> for &mut Trace<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Trace<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a list of events")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        self.is_in_object = true;
        while let Some(key) = entries.next_key::<String>()? {
            match &*key {
                "traceEvents" => entries.next_value_seed(&mut *self)?,
                _ => _ = entries.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut events: A) -> Result<(), A::Error> {
        self.has_events = true;
        while let Some(event) = events.next_element()? {
            self.since_event.set(0);
            self.add(event).map_err(de::Error::custom)?;
        }
        Ok(())
    }
}

impl Scalar {
    fn time(self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(number),
            Self::Text(text) => text.parse().ok().filter(|time: &f64| time.is_finite()),
        }
    }

    fn hash(self) -> u64 {
        use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
        match self {
            Self::Number(number) => number.to_bits(),
            Self::Text(text) => BuildHasherDefault::<DefaultHasher>::new().hash_one(text),
        }
    }
}

/// Not an untagged enum, which would build a list of any size before refusing it.
impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ScalarVisitor)
    }
}

struct ScalarVisitor;

impl Visitor<'_> for ScalarVisitor {
    type Value = Scalar;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a number or text")
    }

    fn visit_f64<E>(self, number: f64) -> Result<Scalar, E> {
        Ok(Scalar::Number(number))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Scalar, E> {
        Ok(Scalar::Number(number as f64))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Scalar, E> {
        Ok(Scalar::Number(number as f64))
    }

    fn visit_str<E>(self, text: &str) -> Result<Scalar, E> {
        Ok(Scalar::Text(text.to_owned()))
    }
}

/// Fails when one event is too large, since the JSON reader would hold all of a string.
struct Metered<'a, R> {
    input: R,
    since_event: &'a Cell<usize>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.since_event.set(self.since_event.get() + length);
        if self.since_event.get() > MAX_EVENT_BYTES {
            return Err(io::Error::other(format!("it has over {} MB without a whole event", MAX_EVENT_BYTES >> 20)));
        }
        Ok(length)
    }
}
