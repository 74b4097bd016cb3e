use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};

const TITLE: &str = "Ten Things That Nobody Told You About Benchmarks (Part 2)";

fn make(criterion: &mut Criterion) {
    criterion.bench_function("make", |bencher| bencher.iter(|| slug::make(black_box(TITLE))));
}

criterion_group!(benches, make);
criterion_main!(benches);
