//! Where one definition of a benchmark lets through what another would not. No I/O.

use crate::{
    config::{
        benchmark::Benchmark,
        measure::Measure,
        patterns::{Matcher, Pattern},
    },
    judge::Compare,
    model::text,
};

/// Describes each way in which `new` is looser than `old`.
pub fn benchmark(old: &Benchmark, new: &Benchmark) -> Vec<String> {
    let (was, is) = (&old.definition, &new.definition);
    let rules = was.rules().ok().zip(is.rules().ok()).map(|(was, is)| is.loosened_since(&was));
    let compare = match (was.compare, is.compare) {
        (before, Compare::None) if before != Compare::None => Some("`compare` is now `none`"),
        (Compare::Auto | Compare::Paired | Compare::Duet, Compare::History) => {
            Some("`compare` is now `history`, without pairs")
        }
        _ => None,
    };
    let verb = if is.budget.runs().is_some() == was.budget.runs().is_some() { "fell" } else { "changed" };
    let budget =
        is.budget.may_be_less_than(was.budget).then(|| format!("`budget` {verb} from {} to {}", was.budget, is.budget));
    let measure = (is.measure == Measure::Instructions && was.measure != is.measure)
        .then(|| "`measure` is now `instructions`, so its time no longer gates".to_owned());
    let repeat = (is.repeat < was.repeat).then(|| format!("`repeat` fell from {} to {}", was.repeat, is.repeat));
    let allows_more_errors = was.results.iter().zip(is.results.iter()).any(|(was, is)| is.max_errors > was.max_errors);
    let lost_tags: Vec<_> = was.tags.iter().filter(|tag| !is.tags.contains(tag)).collect();
    let is_skipped = new.runner.skip.is_some() && old.runner.skip.is_none();
    let others = [
        compare.map(str::to_owned),
        budget,
        measure,
        repeat,
        allows_more_errors.then(|| "`max-errors` rose".to_owned()),
        watch(&was.watch, &is.watch),
        (!lost_tags.is_empty()).then(|| format!("`tags` lost {}", text::quoted_list(lost_tags))),
        is_skipped.then(|| format!("it no longer runs, since the runner `{}` has `skip`", new.runner_name)),
    ];
    rules.into_iter().flatten().chain(others.into_iter().flatten()).collect()
}

/// Describes what `old` watches and `new` does not. A glob that another one now covers is not missed.
pub fn watch(old: &[Pattern], new: &[Pattern]) -> Option<String> {
    if old == new {
        return None;
    }
    let (was_watched, is_watched) = (Matcher::new(old), Matcher::new(new));
    let dropped = old.iter().filter(|it| !it.excludes() && !new.contains(it)).map(Pattern::to_string);
    let excluded = new.iter().filter(|it| it.excludes() && !old.contains(it)).map(|it| it.to_string().split_off(1));
    // An exclusion that starts with a wildcard may reach into any folder.
    let excluded = excluded.filter(|glob| was_watched.matches(glob) || (glob.starts_with('*') && !old.is_empty()));
    let lost: Vec<_> = dropped.filter(|glob| !is_watched.matches(glob)).chain(excluded).collect();
    (!lost.is_empty()).then(|| format!("`watch` no longer covers {}", text::quoted_list(lost)))
}
