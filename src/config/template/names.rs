//! The names that a template takes from outside.

use std::collections::HashSet;

use minijinja::{
    Template,
    machinery::{Instruction, get_compiled_template},
};

/// The engine gives these a value itself.
const BUILT_IN: [&str; 4] = ["loop", "self", "super", "caller"];

/// The engine's own list overlooks some, as in `sha[:7]` and `set n = n + 1`. So this adds those that the compiled code
/// reads before it has set them.
pub fn used_by(template: &Template) -> HashSet<String> {
    let (mut names, mut own) = (template.undeclared_variables(false), HashSet::from(BUILT_IN));
    let code = &get_compiled_template(template).instructions;
    for instruction in (0..).map_while(|at| code.get(at)) {
        match *instruction {
            Instruction::StoreLocal(name) => _ = own.insert(name),
            Instruction::Lookup(name) | Instruction::CallFunction(name, _) if !own.contains(name) => {
                names.insert(name.to_owned());
            }
            _ => {}
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::template::environment;

    #[test]
    fn every_name_from_outside_is_found_and_no_other() {
        for (source, expected) in [
            ("{{ sha[:n] }} {{ read(path)[1:] }}", "n path read sha"),
            ("{% set n = n + 1 %}{% with m = m %}{{ n }}{{ m }}{% endwith %}", "m n"),
            ("{% filter replace(old, new) %}text{% endfilter %}", "new old"),
            ("{% for item in items[1:] if item %}{{ loop.index }}{{ item[:1] }}{% endfor %}", "items"),
            ("{% macro twice(word) %}{{ word[:1] * 2 }}{% endmacro %}{{ twice(name) }}", "name"),
        ] {
            let mut names = Vec::from_iter(used_by(&environment().template_from_str(source).unwrap()));
            names.sort();
            assert_eq!(names.join(" "), expected, "{source}");
        }
    }
}
