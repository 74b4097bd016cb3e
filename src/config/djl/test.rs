//! One test, in whichever form it was written, and the benchmark that it stands for.

use super::{client, text};
use crate::{
    config::{
        diagnostic::{Diagnostic, Mistakes, Place},
        yaml::{MapEntry, Node, NodeKind},
    },
    model::vars,
};

/// A line of a template, trimmed.
#[derive(Debug, Clone)]
pub struct Line {
    pub text: String,
    pub place: Place,
}

/// `KEY=value`
#[derive(Debug, Clone)]
pub struct Setting {
    pub key: String,
    pub value: Line,
}

/// A variable with the values that it takes.
#[derive(Debug, Clone)]
pub struct Axis {
    pub name: Line,
    pub values: Vec<String>,
}

#[derive(Debug)]
pub enum Client {
    /// One command, over the combinations of these axes.
    Swept(Line, Vec<Axis>),
    /// Commands that have their values in them already, each with those values.
    Listed(Vec<(Line, Vec<Setting>)>),
}

#[derive(Debug)]
pub struct Test {
    pub name: Line,
    pub image: Option<Line>,
    pub properties: Vec<Line>,
    pub requirements: Vec<Line>,
    pub env: Vec<Setting>,
    pub info: Vec<Setting>,
    pub vars: Vec<Axis>,
    pub client: Client,
}

impl Line {
    pub fn is_comment(&self) -> bool {
        self.text.starts_with('#')
    }

    pub fn setting(&self) -> Result<Setting, Diagnostic> {
        let (key, value) = (self.text.split_once('=').filter(|(key, _)| !key.trim().is_empty()))
            .ok_or_else(|| self.place.error("this line sets nothing").help("write it as `KEY=value`"))?;
        Ok(Setting { key: key.trim().to_owned(), value: Self { text: value.trim().to_owned(), ..self.clone() } })
    }

    fn node(&self, names: &[&str]) -> Node {
        Node::new(NodeKind::Text(text::templated(&self.text, names).into()), &self.place)
    }
}

pub fn settings(lines: &[Line], mistakes: &mut Mistakes) -> Vec<Setting> {
    lines.iter().filter(|line| !line.is_comment()).filter_map(|line| mistakes.keep(line.setting())).collect()
}

impl Test {
    pub fn into_node(self) -> Node {
        let place = &self.name.place;
        let names: Vec<_> = self.vars.iter().map(|axis| axis.name.text.as_str()).collect();
        let file = |(name, lines): (&str, &[Line])| {
            let text = lines.iter().map(|line| format!("{}\n", line.text)).collect();
            Some((format!("models/test/{name}"), Line { text, place: lines.first()?.place.clone() }.node(&names)))
        };
        let files = [("serving.properties", &*self.properties), ("requirements.txt", &*self.requirements)];
        let values = |settings: &[Setting]| {
            mapping(settings.iter().map(|it| (text::templated(&it.key, &names), it.value.node(&names))), place)
        };
        let own = [
            ("name", self.name.node(&[])),
            ("matrix", sweep(&self.vars, place)),
            ("files", mapping(files.into_iter().filter_map(file), place)),
            ("service", mapping([("env", values(&self.env))], place)),
            ("info", values(&self.info)),
        ];
        let node = mapping(own.into_iter().chain(self.client.entries(&names, place)), place);
        match &self.image {
            Some(image) => node.over(with_image(image.node(&names))),
            None => node,
        }
    }
}

impl Client {
    fn entries(&self, names: &[&str], place: &Place) -> Vec<(&'static str, Node)> {
        let commands: Vec<_> = match self {
            Self::Swept(command, _) => vec![command],
            Self::Listed(runs) => runs.iter().map(|(command, _)| command).collect(),
        };
        let file = commands.first().and_then(|first| client::json_path(&first.text)).filter(|path| {
            client::is_plain_path(path) && commands.iter().all(|other| client::json_path(&other.text) == Some(path))
        });
        let script = |command: &Line, names: &[&str]| match file {
            Some(_) => command.node(names),
            None => Line { text: client::with_results_printed(&command.text), ..command.clone() }.node(names),
        };
        let word = |text: &str| Node::new(NodeKind::Text(text.into()), place);
        let results = [("format", word("awscurl"))].into_iter().chain(file.map(|file| ("file", word(file))));
        let mut entries = vec![("results", mapping(results, place))];
        match self {
            Self::Swept(command, axes) => {
                let names: Vec<_> = axes.iter().map(|axis| &*axis.name.text).chain(names.iter().copied()).collect();
                entries.extend([("cases", sweep(axes, place)), ("run", script(command, &names))]);
            }
            // Looked up by the case's values, so that `--set` cannot label one command with another's.
            Self::Listed(runs) => {
                let key = |case: &[Setting]| case.iter().map(|it| &*it.value.text).collect::<Vec<_>>().join(",");
                let case =
                    |case: &[Setting]| mapping(case.iter().map(|it| (&it.key, value(&it.value.text, place))), place);
                let by_case = mapping(runs.iter().map(|(command, case)| (key(case), script(command, &[]))), place);
                let cases = Node::new(NodeKind::List(runs.iter().map(|(_, values)| case(values)).collect()), place);
                let lookup: Vec<_> = runs.iter().take(1).flat_map(|(_, case)| case).map(|it| &*it.key).collect();
                entries.extend([
                    ("vars", mapping([("commands", by_case)], place)),
                    ("cases", mapping([("include", cases)], place)),
                    ("run", word(&format!("{{{{ commands[[{}] | join(',')] }}}}", lookup.join(", ")))),
                ]);
            }
        }
        entries
    }
}

/// Returns a benchmark that says only what its service's image is.
pub fn with_image(image: Node) -> Node {
    let place = image.place.clone();
    ["image", "container", "service"].into_iter().fold(image, |inner, key| mapping([(key, inner)], &place))
}

fn sweep(axes: &[Axis], place: &Place) -> Node {
    let axis = |Axis { name, values }: &Axis| {
        let values = values.iter().map(|text| value(text, &name.place)).collect();
        (name.text.clone(), Node::new(NodeKind::List(values), &name.place))
    };
    mapping(axes.iter().map(axis), axes.first().map_or(place, |first| &first.name.place))
}

/// Makes the node for a value. A whole number is a number, as it would be in YAML. Anything else keeps its exact
/// spelling.
fn value(text: &str, place: &Place) -> Node {
    let kind = if vars::parse_scalar(text).is_i64() {
        NodeKind::Plain(text.into())
    } else {
        NodeKind::Text(text::literal(text).into())
    };
    Node::new(kind, place)
}

/// Makes a mapping. Empty mappings are left out, and the last value of a key wins.
fn mapping(fields: impl IntoIterator<Item = (impl ToString, Node)>, place: &Place) -> Node {
    let fields: indexmap::IndexMap<_, _> = fields.into_iter().map(|(key, value)| (key.to_string(), value)).collect();
    let entries = fields
        .into_iter()
        .filter(|(_, value)| !matches!(&value.kind, NodeKind::Map(entries) if entries.is_empty()))
        .map(|(key, value)| MapEntry { key: key.into(), key_place: value.place.clone(), value });
    Node::new(NodeKind::Map(entries.collect()), place)
}
