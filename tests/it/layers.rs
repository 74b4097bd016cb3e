//! The source's folders import only downwards, and never in a circle.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{UseTree, visit::Visit};
use walkdir::WalkDir;

/// From the top down. Folders of one layer may import each other, but only one way.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["publish"],
    &["ec2", "image"],
    &["report"],
    &["job"],
    &["remote"],
    &["compare"],
    &["run"],
    &["plan", "history", "config"],
    &["formats", "judge", "profile"],
    &["clients"],
    &["model"],
];

/// A module's path from the crate's root.
type Module = Vec<String>;

/// Collects what one file names through `crate::` and `super::`.
struct Imports {
    module: Module,
    found: Vec<Module>,
}

impl Imports {
    fn add(&mut self, path: &[String]) {
        let supers = path.iter().take_while(|name| *name == "super").count();
        match path {
            [first, rest @ ..] if first == "crate" => self.found.push(rest.to_vec()),
            _ if supers > 0 => self.found.push([&self.module[..self.module.len() - supers], &path[supers..]].concat()),
            _ => {}
        }
    }

    fn add_tree(&mut self, prefix: &[String], tree: &UseTree) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.add_tree(&with(&path.ident), &path.tree),
            UseTree::Group(group) => group.items.iter().for_each(|item| self.add_tree(prefix, item)),
            UseTree::Name(name) => self.add(&with(&name.ident)),
            UseTree::Rename(rename) => self.add(&with(&rename.ident)),
            UseTree::Glob(_) => self.add(prefix),
        }
    }
}

impl Visit<'_> for Imports {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add(&path.segments.iter().map(|segment| segment.ident.to_string()).collect::<Vec<_>>());
        syn::visit::visit_path(self, path);
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        self.module.push(item.ident.to_string());
        syn::visit::visit_item_mod(self, item);
        self.module.pop();
    }

    /// `pub(super)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

/// Returns each pair of sibling folders of which the first imports the second, with a file that does so.
fn edges(files: &[(String, String)]) -> BTreeMap<(String, String), String> {
    let is_folder = |path: &str| files.iter().any(|(file, _)| file.starts_with(&format!("{path}/")));
    let mut edges = BTreeMap::new();
    for (file, source) in files {
        let module: Module =
            file.trim_end_matches(".rs").trim_end_matches("/mod").split('/').map(str::to_owned).collect();
        let mut imports = Imports { module: module.clone(), found: Vec::new() };
        imports.visit_file(&syn::parse_file(source).unwrap());
        for target in imports.found {
            let Some(fork) = module.iter().zip(&target).position(|(ours, theirs)| ours != theirs) else { continue };
            let (from, to) = (module[..=fork].join("/"), target[..=fork].join("/"));
            if is_folder(&from) && is_folder(&to) {
                edges.insert((from, to), file.clone());
            }
        }
    }
    edges
}

fn violations(files: &[(String, String)]) -> Vec<String> {
    let edges = edges(files);
    let layer = |folder: &str| LAYERS.iter().position(|layer| layer.contains(&folder));
    let leads_to = |start: &String, goal: &String| {
        let mut reached = BTreeSet::from([start]);
        while let Some((_, next)) = edges.keys().find(|(from, to)| reached.contains(from) && !reached.contains(to)) {
            reached.insert(next);
        }
        reached.contains(goal)
    };
    let folders: BTreeSet<_> = files.iter().filter_map(|(file, _)| Some(file.split_once('/')?.0)).collect();
    let unplaced = folders.into_iter().filter(|it| layer(it).is_none()).map(|it| format!("{it} is in no layer"));
    let wrong = edges.iter().filter_map(|((from, to), file)| match layer(from).zip(layer(to)) {
        Some((ours, theirs)) if theirs < ours => Some(format!("{file} imports {to}, which is above it")),
        _ => leads_to(to, from).then(|| format!("{file} imports {to}, which leads back to {from}")),
    });
    unplaced.chain(wrong).collect()
}

#[test]
fn no_import_points_up_or_makes_a_circle() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let paths = WalkDir::new(&root).min_depth(2).into_iter().map(|entry| entry.unwrap().into_path());
    let files: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "rs"))
        .map(|path| (path.strip_prefix(&root).unwrap().display().to_string(), fs::read_to_string(path).unwrap()))
        .collect();
    assert!(edges(&files).contains_key(&("compare".to_owned(), "judge".to_owned())));
    assert_eq!(violations(&files), [""; 0]);
}

#[test]
fn each_kind_of_violation_is_found() {
    let found = |files: &[(&str, &str)]| {
        violations(&files.iter().map(|(file, source)| (file.to_string(), source.to_string())).collect::<Vec<_>>())
    };
    assert_eq!(
        found(&[("model/a.rs", "fn f() { crate::run::g() }"), ("run/mod.rs", ""), ("extra/mod.rs", "")]),
        ["extra is in no layer", "model/a.rs imports run, which is above it"]
    );
    assert_eq!(
        found(&[("run/a/mod.rs", "use super::b::X;"), ("run/b/c.rs", "use crate::{run::{a, z}};")]),
        [
            "run/a/mod.rs imports run/b, which leads back to run/a",
            "run/b/c.rs imports run/a, which leads back to run/b"
        ]
    );
}
