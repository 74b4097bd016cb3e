//! Checks that `identity` names matrix values, and tells every combination from the others.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::{diagnostic::Diagnostic, sweep::Combination, template::is_template, yaml::Node};
use crate::model::{text, vars};

pub fn check(file: &Node, matrix: &[Combination]) -> Result<(), Diagnostic> {
    let Some(identity) = file.get("identity").filter(|identity| !identity.canonical().is_null()) else { return Ok(()) };
    let known: IndexSet<_> =
        matrix.iter().flat_map(|combination| combination.vars.keys()).map(String::as_str).collect();
    let mut names = Vec::new();
    for item in identity.items() {
        let Some(name) = item.text().filter(|name| !is_template(name)) else {
            let mistake = item.place.error(format!("`identity` lists names, and this is {}", item.describe()));
            return Err(mistake.help("write it like `identity: [engine, tp]`"));
        };
        if !known.contains(name) {
            let help = match known.is_empty() {
                true => "there is no `matrix`, so remove `identity`".to_owned(),
                false => text::suggest(name, known.iter().copied()),
            };
            return Err(item.place.error(format!("the matrix has no value `{name}`")).help(help));
        }
        names.push(name.to_owned());
    }
    let mut seen = HashMap::new();
    for Combination { vars, .. } in matrix {
        let mut identifying = vars::identifying(vars, Some(&names)).into_owned();
        identifying.sort_keys();
        if let Some(first) = seen.insert(vars::label(&identifying), vars) {
            let [first, second] = [first, vars].map(vars::label);
            let mistake = identity.place.error(format!("`identity` does not tell `{first}` from `{second}`"));
            return Err(mistake.help("add a value in which they differ"));
        }
    }
    Ok(())
}
