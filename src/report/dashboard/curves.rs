//! The curves of `views`, for the newest record of each benchmark and the base that it was compared with.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Serialize;

use crate::{
    history::Record,
    model::view::View,
    report::pivot::{curve, svg},
};

pub struct Curves<'a> {
    project: &'a [View],
    /// By branch, and there by benchmark and runner.
    newest: BTreeMap<String, BTreeMap<(String, String), Record>>,
}

#[derive(Serialize)]
pub(super) struct Picture {
    branch: String,
    title: String,
    /// As an image, nothing in it can run.
    url: String,
}

impl<'a> Curves<'a> {
    pub fn with_views(project: &'a [View]) -> Self {
        Self { project, newest: BTreeMap::new() }
    }

    pub fn add(&mut self, record: &Record) {
        let result = &record.result;
        if result.views.iter().chain(self.project).any(|view| view.curve.is_some()) && result.overrides.is_empty() {
            let of_branch = self.newest.entry(result.branch.clone().unwrap_or_default()).or_default();
            let key = (result.id.clone(), result.runner.clone());
            let age = |record: &Record| (record.time(), record.result.started);
            if of_branch.get(&key).is_none_or(|known| age(known) <= age(record)) {
                of_branch.insert(key, record.clone());
            }
        }
    }

    pub(super) fn pictures(&self) -> Vec<Picture> {
        let of_branch = |(branch, records): (&String, &BTreeMap<_, Record>)| {
            let results = Vec::from_iter(records.values().map(|record| record.result.clone()));
            let picture = |chart: curve::Chart| {
                let url = format!("data:image/svg+xml;base64,{}", BASE64_STANDARD.encode(svg::draw(&chart)));
                Picture { branch: branch.clone(), title: chart.title, url }
            };
            Vec::from_iter(curve::charts(&results, self.project).into_iter().map(picture))
        };
        self.newest.iter().flat_map(of_branch).collect()
    }
}
