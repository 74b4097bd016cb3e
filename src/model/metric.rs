//! One measured quantity, and what it was compared with.

use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};

use super::{
    acceptance::Acceptance,
    case,
    origin::Origin,
    unit,
    vars::{self, Vars},
    verdict::Verdict,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Better {
    Lower,
    Higher,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    pub name: String,
    /// What tells it from its namesakes, in this run or another. Absent where its name is all there is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// The phase that measured it, with which its name starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    /// The values of `cases` under which it was measured.
    #[serde(default)]
    pub case: Vars,
    /// A base unit, or the tool's own where there is none.
    #[serde(default)]
    pub unit: String,
    /// Absent where neither way is known to be better; such a metric is shown but never judged.
    #[serde(default, deserialize_with = "if_known", skip_serializing_if = "Option::is_none")]
    pub better: Option<Better>,
    /// Whether its verdict counts towards the benchmark's.
    #[serde(default)]
    pub gate: bool,
    /// The tool's own headline figure, or the median of the samples. JSON has `null` for NaN.
    #[serde(deserialize_with = "number_or_nan")]
    pub value: f64,
    #[serde(default, deserialize_with = "numbers_or_nan")]
    pub samples: Vec<f64>,
    /// The standard error of the value, in its unit, where the tool gives one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stderr: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
    /// Head over base, minus one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<f64>,
    /// Where the true change likely lies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<[f64; 2]>,
    /// The smallest change that counts, as a fraction.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold: Option<f64>,
    #[serde(default, deserialize_with = "if_known", skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// Its regression was accepted: the verdict stays, and fails nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub accepted: bool,
    /// Who accepted it, and how.
    #[serde(default, deserialize_with = "if_known", skip_serializing_if = "Option::is_none")]
    pub acceptance: Option<Acceptance>,
    /// Why the verdict is what it is, where the numbers do not say: the bound missed, or what would end a doubt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The latest recorded values, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trend: Vec<f64>,
    /// An earlier regression that has been neither fixed nor accepted. It fails nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub standing: Option<Standing>,
}

/// A regression that landed, and from which the metric has not come back.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    /// The commit whose recorded run regressed.
    pub commit: Option<String>,
    /// That run's value over the one before, minus one. Absent where the one before was zero.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<f64>,
    /// The value that it was compared with.
    pub before: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub from: Source,
    #[serde(deserialize_with = "number_or_nan")]
    pub value: f64,
    /// The base's value in each pair, where there were several.
    #[serde(default, deserialize_with = "numbers_or_nan", skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    Paired,
    History,
    /// The old side of a `diff`.
    Unpaired,
    #[serde(other)]
    Unknown,
}

impl Metric {
    /// A metric that does not gate, in the base unit and with the direction that the unit implies.
    pub fn new(name: impl Into<String>, value: f64, unit: &str) -> Self {
        let (value, unit) = unit::to_base(value, unit);
        Self { name: name.into(), better: unit::direction(&unit), value, unit, ..Self::default() }
    }

    pub fn better(self, better: Better) -> Self {
        Self { better: Some(better), ..self }
    }

    /// Marks it as a headline figure, which gates unless the benchmark says otherwise.
    pub fn headline(self) -> Self {
        Self { gate: true, ..self }
    }

    /// Returns whether it is judged worse than its baseline, confirmed or not.
    pub fn is_worse(&self) -> bool {
        matches!(self.verdict, Some(Verdict::Regressed | Verdict::Suspect))
    }

    /// Returns the end of its interval that is the worse.
    pub fn worst_case(&self) -> Option<f64> {
        let [low, high] = self.interval?;
        Some(if self.better? == Better::Lower { high } else { low })
    }

    /// The name without anything that was added to make it unique.
    pub fn plain_name(&self) -> &str {
        self.origin.as_ref().map_or(&self.name, |origin| &origin.name)
    }

    /// The name that it had in release 1.0.
    pub fn former_name(&self) -> &str {
        self.origin.as_ref().and_then(|origin| origin.former_name.as_ref()).unwrap_or(&self.name)
    }

    /// Every name that a rule may call it by, the most specific last: without its file's, its former one, and its own.
    /// In a phase, each comes first without the phase.
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        let (name, plain) = (self.without_phase(&self.name), self.without_phase(self.plain_name()));
        let has_file = name.strip_suffix(plain).is_some_and(|file| file.ends_with('/'));
        let others = [has_file.then(|| self.plain_name()), Some(self.former_name()).filter(|name| *name != self.name)];
        let whole = others.into_iter().flatten().chain([self.name.as_str()]);
        whole.clone().filter(|_| self.phase.is_some()).map(|name| self.without_phase(name)).chain(whole)
    }

    /// Returns one of its names as it was before its phase was put in front.
    pub fn without_phase<'a>(&self, name: &'a str) -> &'a str {
        self.phase.as_ref().and_then(|phase| name.strip_prefix(phase)?.strip_prefix('/')).unwrap_or(name)
    }

    /// Returns it as measured in this case, under the name `PHASE/NAME` if there is a phase.
    pub fn in_case(mut self, phase: Option<&str>, case: &Vars) -> Self {
        if let Some(phase) = phase {
            let of_origin = self.origin.iter_mut().flat_map(|it| [&mut it.name].into_iter().chain(&mut it.former_name));
            of_origin.chain([&mut self.name]).for_each(|name| name.insert_str(0, &format!("{phase}/")));
        }
        Self { phase: phase.map(str::to_owned), case: case.clone(), ..self }
    }

    pub fn case_label(&self) -> String {
        case::label(self.phase.as_deref(), &self.case)
    }

    /// Returns whether it is worse, and passes only because it does not gate.
    pub fn is_worse_ungated(&self) -> bool {
        !self.gate && !self.accepted && (self.is_worse() || self.verdict == Some(Verdict::OutOfBounds))
    }

    pub fn is_standing(&self) -> bool {
        self.standing.as_ref().is_some_and(|standing| !self.accepts(standing))
    }

    /// Returns whether its acceptance reaches an earlier regression, and not only this run's.
    pub fn accepts(&self, standing: &Standing) -> bool {
        let is_covered = self.acceptance.as_ref().is_some_and(|acceptance| acceptance.covers_standing(standing));
        self.accepted && (!self.is_worse() || is_covered)
    }

    /// The name with its case: `p99-ttft (clients=8)`.
    pub fn title(&self) -> String {
        vars::titled(&self.name, &self.case)
    }
}

/// The middle value, or NaN if there is none or one of them is NaN.
pub fn median(values: &[f64]) -> f64 {
    if values.is_empty() || values.iter().any(|value| value.is_nan()) {
        return f64::NAN;
    }
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

fn number_or_nan<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or(f64::NAN))
}

fn numbers_or_nan<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<f64>, D::Error> {
    let numbers = Vec::<Option<f64>>::deserialize(input)?;
    Ok(numbers.into_iter().map(|number| number.unwrap_or(f64::NAN)).collect())
}

/// Reads a word that only a later release knows as absent.
pub(super) fn if_known<'de, D: Deserializer<'de>, T: DeserializeOwned>(input: D) -> Result<Option<T>, D::Error> {
    Ok(T::deserialize(serde_json::Value::deserialize(input)?).ok())
}
