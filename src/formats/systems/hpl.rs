//! High-Performance Linpack: netlib's and NVIDIA's, HPL-AI and HPL-MxP, and the HPL section of hpcc. The best row wins.

use super::mpi;
use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("hpl", read, "a row like `WR11C2R4  500  80  1  2  0.09  9.731e-01`")
    .aliases(&["hpcc", "hpl-ai"])
    .clues(&["T/V  ", "||Ax-b||"])
    .terms(&[TERMS]);

const TERMS: &[Term] = &[Term::judged("{,refined-}flops", "flop/s"), Term::judged("time", "s")];

fn read(output: &Output, findings: &mut Findings) {
    let row = pattern!(
        r"^(?:HPL[_ -][A-Za-z]+ +)?W[RC][0-9A-Z]* +([0-9]+) +([0-9]+) +[0-9]+ +[0-9]+ +([^ ]+) +([^ ]+)(?: +[0-9.]+ +[0-9]+ +([^ ]+))?"
    );
    let mut rows = Vec::new();
    let (mut problem_size, mut unchecked) = (String::new(), false);
    for line in output.lines() {
        if !findings.has_room(Limit::Rows, rows.len()) {
            return;
        }
        if let Some([n, nb, time, gflops, refined]) = groups(row, line) {
            rows.push((number_or_nan(gflops), time, refined));
            (problem_size, unchecked) = (format!(" for N={n}, NB={nb}"), true);
        } else if let Some([gflops]) = groups(pattern!(r"^GFLOPS = ([^ ,]+), per GPU"), line) {
            rows.push((number_or_nan(gflops), "", ""));
        } else if line.starts_with("||Ax-b||") {
            unchecked = false;
            if line.ends_with("FAILED") {
                findings.problem(format!("the residual check FAILED{problem_size}"));
            } else if pattern!(r"= *(?:-?nan|inf|0\.0+e\+00) ").is_match(line) {
                // An overflow in the norms divides any residual down to zero, which passes.
                findings.problem(format!("the residual{problem_size} is zero or not a number, so nothing was solved"));
            }
        } else if let Some([failed]) = groups(pattern!(r"^([1-9][0-9]*) tests completed and failed residual"), line) {
            findings.problem(format!("{failed} of the tests failed their residual check"));
        } else if let Some([skipped]) = groups(pattern!(r"^([1-9][0-9]*) tests skipped because of illegal"), line) {
            findings.problem(format!("{skipped} of the tests were skipped, for illegal input or lack of memory"));
        } else if line == "End of Tests." {
            // A negative threshold turns the check off.
            unchecked = false;
        } else if line == "Success=0" {
            findings.problem("hpcc reports `Success=0`");
        }
    }
    // A NaN comes out on top, so that it is not hidden by a good row.
    let best = rows.into_iter().max_by(|(a, ..), (b, ..)| a.abs().total_cmp(&b.abs()));
    let Some((gflops, time, refined)) = best else { return };
    if unchecked && output.text.contains("residual checks will be computed") {
        findings.problem(format!("the output ends before the residual check{problem_size}"));
    }
    findings.add(Metric::new("flops", gflops, "Gflop/s").headline());
    findings.extend(number(time).map(|time| Metric::new("time", time, "s")));
    findings.extend(number(refined).map(|gflops| Metric::new("refined-flops", gflops, "Gflop/s")));
    mpi::check_tasks(output, findings);
}
