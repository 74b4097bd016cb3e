//! Files to import that are cut short or mangled.

use bench_action::history::{export::ExportFormat, import};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use crate::formats::damage;

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_file_is_refused_or_gives_runs_that_survive_an_export(harm in damage::any_kind()) {
        for file in [include_str!("../../fixtures/history/data.json"), include_str!("version-1.json")] {
            let mut bytes = file.as_bytes().to_vec();
            harm.apply(&mut bytes);
            for record in import::read(&bytes).unwrap_or_default().records {
                let line = ExportFormat::Jsonl.lines(&record).unwrap();
                let again = import::read(line.as_bytes()).unwrap().records;
                prop_assert_eq!(ExportFormat::Jsonl.lines(&again[0]).unwrap(), line);
            }
        }
    }
}
