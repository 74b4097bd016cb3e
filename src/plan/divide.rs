//! Divides one runner's benchmarks among its jobs, keeping together those that share a file or an image. No I/O.

use std::{cmp::Reverse, collections::HashMap, hash::Hash};

use indexmap::IndexMap;

/// Those that belong together are parted when they would take over half as long again as an even share. Our choice,
/// between pulling an image twice and leaving a runner idle.
const MAX_SHARES: f64 = 1.5;

/// What dividing needs to know of a benchmark.
pub(super) struct Task<'a> {
    pub file: &'a str,
    pub images: Vec<&'a str>,
    pub seconds: f64,
}

/// Places in the list of tasks.
type Group = Vec<usize>;

/// A way to part a group into smaller ones.
type Parting<'a> = &'a dyn Fn(&Group) -> Vec<Group>;

/// Returns the places of each job's tasks, in order. There are at most `jobs`, and none is empty.
///
/// Groups are placed longest first, each in the job with the least work. What had to be parted then fills the jobs up.
pub(super) fn divide(tasks: &[Task], jobs: usize) -> Vec<Group> {
    if jobs >= tasks.len() {
        return (0..tasks.len()).map(|place| vec![place]).collect();
    }
    let load = |group: &Group| group.iter().map(|place| tasks[*place].seconds).sum::<f64>();
    let mut loose = vec![Vec::from_iter(0..tasks.len())];
    let limit = load(&loose[0]) / jobs as f64 * MAX_SHARES;
    let family = families(tasks);
    let partings: [Parting; 3] = [
        &|group| group_by(group, |place| family[place]),
        &|group| group_by(group, |place| &tasks[place].images),
        &|group| group_by(group, |place| tasks[place].file),
    ];
    let mut whole = Vec::new();
    for part in partings {
        loose = loose.iter().flat_map(part).collect();
        whole.extend(loose.extract_if(.., |group| group.len() == 1 || load(group) <= limit));
    }

    let mut bins = vec![(0.0_f64, Group::new()); jobs];
    // The bits of a float that is not negative sort as it does.
    whole.sort_by_cached_key(|group| Reverse(load(group).to_bits()));
    for group in whole {
        if let Some((work, bin)) = bins.iter_mut().min_by_key(|(work, _)| work.to_bits()) {
            *work += load(&group);
            bin.extend(group);
        }
    }
    bins.sort_by_key(|(work, _)| Reverse(work.to_bits()));
    let (mut left, mut loose) = (tasks.iter().map(|task| task.seconds).sum::<f64>(), loose.into_iter().flatten());
    for (filled, (work, bin)) in bins.iter_mut().enumerate() {
        let level = if filled + 1 == jobs { f64::INFINITY } else { left / (jobs - filled) as f64 };
        while *work < level
            && let Some(place) = loose.next()
        {
            *work += tasks[place].seconds;
            bin.push(place);
        }
        left -= *work;
    }
    let mut groups: Vec<_> = bins.into_iter().map(|(_, bin)| bin).filter(|bin| !bin.is_empty()).collect();
    groups.iter_mut().for_each(|group| group.sort_unstable());
    groups.sort_unstable();
    groups
}

fn group_by<Key: Hash + Eq>(group: &[usize], key: impl Fn(usize) -> Key) -> Vec<Group> {
    let mut groups = IndexMap::<_, Group>::new();
    group.iter().for_each(|place| groups.entry(key(*place)).or_default().push(*place));
    groups.into_values().collect()
}

/// Returns for each task the first one to which a chain of shared files and images leads, by union-find.
fn families(tasks: &[Task]) -> Vec<usize> {
    fn root(parents: &mut [usize], mut place: usize) -> usize {
        while parents[place] != place {
            parents[place] = parents[parents[place]];
            place = parents[place];
        }
        place
    }
    let (mut parents, mut first_with) = (Vec::from_iter(0..tasks.len()), HashMap::new());
    for (place, task) in tasks.iter().enumerate() {
        for shared in task.images.iter().chain([&task.file]) {
            let first = *first_with.entry(shared).or_insert(place);
            let (one, other) = (root(&mut parents, first), root(&mut parents, place));
            parents[one.max(other)] = one.min(other);
        }
    }
    (0..tasks.len()).map(|place| root(&mut parents, place)).collect()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    /// Divides tasks of one length, each written as its file and its images, a letter each.
    fn divided(written: &str, jobs: usize) -> String {
        let words: Vec<_> = written.split(' ').collect();
        let tasks = words.iter().map(|word| Task {
            file: &word[..1],
            images: (1..word.len()).map(|at| &word[at..=at]).collect(),
            seconds: 60.0,
        });
        let job = |group: Group| group.iter().map(|place| words[*place]).collect::<Vec<_>>().join(" ");
        divide(&Vec::from_iter(tasks), jobs).into_iter().map(job).collect::<Vec<_>>().join(" | ")
    }

    #[test]
    fn a_file_and_an_image_stay_together_unless_that_leaves_a_job_idle() {
        for (tasks, jobs, expected) in [
            ("a a a b b c", 2, "a a a | b b c"),
            ("aX bY cX dY", 2, "aX cX | bY dY"),
            ("aW aX bY bZ", 2, "aW aX | bY bZ"),
            ("aX aY bX bY", 2, "aX bX | aY bY"),
            ("aX aX bX bX", 2, "aX aX | bX bX"),
            ("a a a a a a a b", 2, "a a a b | a a a a"),
            ("a a b", 3, "a | a | b"),
        ] {
            assert_eq!(divided(tasks, jobs), expected);
        }
    }

    #[test]
    fn every_task_is_in_one_job_and_no_job_has_far_more_than_its_share() {
        let (mut random, names) = (StdRng::seed_from_u64(1), Vec::from_iter((0..40).map(|name| name.to_string())));
        for _ in 0..300 {
            let (count, jobs, files) =
                (random.random_range(1..80), random.random_range(1..12), random.random_range(1..20));
            let task = |_| Task {
                file: &names[random.random_range(0..files)],
                images: (0..random.random_range(0..2)).map(|_| &*names[random.random_range(20..40)]).collect(),
                seconds: random.random_range(1.0..100.0),
            };
            let tasks: Vec<_> = (0..count).map(task).collect();
            let groups = divide(&tasks, jobs);
            let mut all = groups.concat();
            all.sort_unstable();
            assert!(groups.len() <= jobs && all == Vec::from_iter(0..count));
            let load = |group: &Group| group.iter().map(|place| tasks[*place].seconds).sum::<f64>();
            assert!(groups.iter().all(|group| load(group) <= load(&all) / jobs as f64 * (1.0 + MAX_SHARES) + 100.0));
        }
    }
}
