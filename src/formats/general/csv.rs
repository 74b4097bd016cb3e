//! A table with a header: one metric a row (`name,value,unit`), or one metric a column.

use csv::{ReaderBuilder, StringRecord, Trim};

use super::{
    chosen, direction,
    sweep::{Cell, Row, Sweep},
};
use crate::{
    formats::{
        prelude::*,
        scan::{is_failure, number::with_decimal_comma},
    },
    model::text,
};

pub const FORMAT: Format =
    Format::new("csv", read, "a header such as `name,value,unit` or `test,time (ms)`, and rows of numbers below it")
        .aliases(&["tsv"])
        .weak_clues(&["value", "Value", "VALUE"])
        .general();

struct Table {
    header: StringRecord,
    rows: Vec<StringRecord>,
    decimal_comma: bool,
}

fn read(output: &Output, findings: &mut Findings) {
    let Some(table) = Table::find(output, findings) else { return };
    if let Err(mistake) = table.read(output, findings) {
        findings.parse_error(mistake);
    }
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    let mut reader = ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All).buffer_capacity(1024);
    let records = reader.from_reader(text.as_bytes()).into_records().map_while(Result::ok);
    // A Markdown table has a rule below its header.
    let is_rule =
        move |cell: &str| delimiter == b'|' && cell.len() > 1 && cell.trim_matches(['-', ':', '+']).is_empty();
    records.filter(move |record| record.iter().any(|cell| !cell.is_empty() && !is_rule(cell)))
}

/// Returns how many cells there are, up to the last that is filled.
fn width(record: &StringRecord) -> usize {
    record.len() - record.iter().rev().take_while(|cell| cell.is_empty()).count()
}

impl Table {
    /// Finds the table, which starts at the first line of words with a matching row of numbers below it.
    fn find(output: &Output, findings: &mut Findings) -> Option<Self> {
        let start = Self::start(output, b"\t;,|").or_else(|| Self::lone_column(output));
        let (text, delimiter) = start?;
        let mut records = records(text, delimiter);
        let header = records.next()?;
        let mut rows = Vec::new();
        findings.has_room(Limit::Metrics, header.len()).then_some(())?;
        for row in records.filter(|row| *row != header && !row[0].starts_with('#')) {
            if !findings.has_room(Limit::Rows, rows.len())
                || !findings.has_room(Limit::Cells, rows.len() * header.len())
            {
                return None;
            }
            let has_number = row.iter().any(|cell| quantity(cell).is_some());
            if row.len() >= width(&header) && width(&row) <= header.len() && (has_number || header.len() > 1) {
                rows.push(row);
            } else if has_number && width(&row) < header.len() && row.len() > 1 && is_long(&header) {
                // Scripts leave off a unit or direction that a row does not have.
                rows.push(row);
            } else if has_number && (row.len() > 1 || delimiter == b'|') {
                let cells = row.iter().collect::<Vec<_>>().join(&char::from(delimiter).to_string());
                findings.parse_error(format!(
                    "the header has {} cells, but this row has {}: {cells}",
                    header.len(),
                    row.len()
                ));
            }
        }
        // A spreadsheet's sum would change with every row that is added.
        let is_sum = |row: &StringRecord| {
            pattern!("^(?:Totals?|TOTALS?|(?i:grand total)):?$")
                .is_match(row.iter().find(|cell| !cell.is_empty()).unwrap_or_default())
        };
        if rows.len() > 1 {
            rows.pop_if(|row| is_sum(row));
        }
        let mut table = Self { header, decimal_comma: has_decimal_commas(&rows, delimiter), rows };
        table.take_units_row();
        Some(table)
    }

    /// Moves a row of units below the header into its titles.
    fn take_units_row(&mut self) {
        if let Some(units) = self.rows.first().filter(|row| is_units_row(row) && !is_long(&self.header)) {
            let with_unit = |(title, unit)| match is_blank(unit) || !split_title(title).1.is_empty() {
                true => title.to_owned(),
                false => format!("{title} ({unit})"),
            };
            self.header = self.header.iter().zip(units).map(with_unit).collect();
            self.rows.remove(0);
        }
    }

    fn start<'a>(output: &Output<'a>, delimiters: &[u8]) -> Option<(&'a str, u8)> {
        let mut rest = output.text;
        loop {
            let (line, below) = rest.split_once('\n')?;
            let plausible = !output.is_detecting() || pattern!("(?i)name.*value|value.*name").is_match(line);
            for &delimiter in delimiters.iter().filter(|delimiter| plausible && line.as_bytes().contains(delimiter)) {
                // A reader is costly to set up, and most lines of a log can be ruled out without one.
                let near = &below[..below.floor_char_boundary(4096)];
                let cells = |line| str::split(line, char::from(delimiter)).map(|cell| cell.trim_matches(['"', ' ']));
                if line.starts_with('#') || !near.lines().take(4).flat_map(cells).any(|cell| quantity(cell).is_some()) {
                    continue;
                }
                let Some(header) = records(line, delimiter).next() else { continue };
                let is_header = header.len() > 1 && header.iter().all(|cell| number(cell).is_none());
                let rows: Vec<_> =
                    records(near, delimiter).take(2).take_while(|row| row.len() == header.len()).collect();
                let numbers_in = |row: &StringRecord| row.iter().any(|cell| quantity(cell).is_some());
                let has_rows = rows.first().is_some_and(numbers_in)
                    || rows.last().is_some_and(numbers_in) && is_units_row(&rows[0]);
                if is_header && (is_long(&header) || has_rows && !output.is_detecting()) {
                    return Some((rest, delimiter));
                }
            }
            rest = below;
        }
    }

    fn lone_column<'a>(output: &Output<'a>) -> Option<(&'a str, u8)> {
        let mut lines = output.lines().filter(|line| !line.is_empty());
        let fits = quantity(lines.next()?).is_none() && lines.all(|line| quantity(line).is_some());
        (fits && !output.is_detecting()).then_some((output.text, b'\t'))
    }

    fn read(&self, output: &Output, findings: &mut Findings) -> Result<(), String> {
        let find_all =
            |names: &[String]| names.iter().map(|name| self.find_column(name)).collect::<Result<Vec<_>, _>>();
        let (mut values, mut names) = (find_all(&output.reading.columns)?, find_all(&output.reading.name_columns)?);
        let [name, value, unit, better] = ["name", "value", "unit", "better"].map(|name| column(&self.header, name));
        let is_numeric = |at: usize| {
            let filled = || self.rows.iter().filter_map(|row| row.get(at)).filter(|cell| !is_blank(cell));
            // One failed cell must not turn a column of results into part of each row's name.
            Some(at) != name && filled().any(|cell| self.quantity(cell).is_some_and(|(_, unit)| is_unit(unit)))
        };
        let free = (0..width(&self.header)).filter(|at| ![unit, better].contains(&Some(*at)));
        let free =
            free.filter(|at| !pattern!("(?i)^(?:date|datetime|timestamp|commit|sha)$").is_match(&self.header[*at]));
        let free: Vec<_> = free.filter(|at| !values.contains(at) && !names.contains(at)).collect();
        if names.is_empty() {
            let is_text = |at: &usize| !is_numeric(*at) && Some(*at) != value && self.names_rows(*at);
            names = name.map_or_else(|| free.iter().copied().filter(is_text).collect(), |name| vec![name]);
        }
        let is_chosen = |at: &usize| values.contains(at) || values.is_empty() && Some(*at) == value;
        let results: Vec<_> = (0..self.header.len()).filter(is_chosen).map(|at| self.title(at)).collect();
        let described = (0..self.header.len()).filter(|at| is_chosen(at) || free.contains(at) && !names.contains(at));
        let described: Vec<_> = described.map(|at| (at, split_title(&self.header[at]))).collect();
        let rows = self.rows.iter().map(|row| self.describe(row, &names, &described));
        let Some(rows) = Row::gather(rows, findings) else { return Ok(()) };
        let sweep = Sweep::find(&rows, &results);
        if values.is_empty() {
            let is_metric =
                |at: &usize| is_numeric(*at) && !self.header[*at].is_empty() && !sweep.varies(self.title(*at));
            values = value.map_or_else(|| free.iter().copied().filter(is_metric).collect(), |value| vec![value]);
        }
        let values: Vec<_> = values.into_iter().map(|at| (at, split_title(&self.header[at]))).collect();
        let status = name.and(column(&self.header, "status"));
        for (row, described) in self.rows.iter().zip(&rows) {
            findings.qualify(sweep.qualifiers(described));
            let cell = |at: Option<usize>| at.and_then(|at| row.get(at)).unwrap_or_default();
            let label = &described.label;
            if status.is_some() && is_failure(cell(status)) {
                findings.problem(format!("`{label}` has the status `{}`", cell(status)));
            }
            for &(at, (title, title_unit)) in &values {
                let name = match label.as_str() {
                    "" => title.to_owned(),
                    _ if Some(at) == value => label.clone(),
                    _ => format!("{label}:{title}"),
                };
                match self.quantity(cell(Some(at))) {
                    Some((value, own_unit)) => {
                        let unit = [own_unit, title_unit, cell(unit)].into_iter().find(|unit| !unit.is_empty());
                        findings.add(chosen(&name, value, unit.unwrap_or_default(), direction(cell(better))?));
                    }
                    None if is_blank(cell(Some(at))) && Some(at) != value => {}
                    None => findings.parse_error(format!("`{name}` is `{}`, which is not a number", cell(Some(at)))),
                }
            }
        }
        Ok(())
    }

    fn title(&self, at: usize) -> &str {
        split_title(&self.header[at]).0
    }

    /// Returns a row's label, which its cells in `names` make, and its filled cells in `columns`, which have their
    /// titles and units.
    fn describe(&self, row: &StringRecord, names: &[usize], columns: &[(usize, (&str, &str))]) -> Row {
        let cell = |&(at, (title, title_unit)): &(usize, (&str, &str))| {
            let text = row.get(at).filter(|text| !is_blank(text))?;
            let with_unit = |(value, unit)| (value, if str::is_empty(unit) { title_unit } else { unit });
            Some((title.to_owned(), Cell::new(text, self.quantity(text).map(with_unit))))
        };
        let label = names.iter().map(|at| row.get(*at).unwrap_or_default()).collect::<Vec<_>>().join("/");
        Row { label, cells: columns.iter().filter_map(cell).collect() }
    }

    /// Returns whether a column can name the rows. Dates and times differ in every run, so a name made of them would
    /// never be seen again.
    fn names_rows(&self, at: usize) -> bool {
        let mut cells = self.rows.iter().filter_map(|row| row.get(at)).filter(|cell| !is_blank(cell));
        cells.any(|cell| !pattern!(r"^[0-9]{1,4}[-/.:][0-9]{1,2}[-/.:][0-9]{1,4}").is_match(cell))
    }

    fn find_column(&self, name: &str) -> Result<usize, String> {
        column(&self.header, name)
            .ok_or_else(|| format!("there is no column `{name}`; {}", text::suggest(name, &self.header)))
    }

    fn quantity<'a>(&self, cell: &'a str) -> Option<(f64, &'a str)> {
        let (digits, unit) =
            cell.split_at(cell.find(|c: char| c.is_alphabetic() && !"eE".contains(c)).unwrap_or(cell.len()));
        let grouped = || is_grouped_by_points(digits.trim()).then(|| number(&digits.replace('.', "")))?;
        let local = self.decimal_comma.then(|| with_decimal_comma(digits.trim()).or_else(grouped)).flatten();
        local.map(|value| (value, unit)).or_else(|| quantity(cell))
    }
}

fn is_blank(cell: &str) -> bool {
    matches!(cell, "" | "-" | "NA" | "N/A" | "n/a")
}

/// Returns whether text after a number makes it a measurement. `4k` and `2x` more likely name a row.
fn is_unit(unit: &str) -> bool {
    unit.is_empty() || unit == "%" || Metric::new("", 1.0, unit).better.is_some()
}

fn is_units_row(row: &StringRecord) -> bool {
    row.iter().all(|cell| quantity(cell).is_none()) && row.iter().any(|cell| !cell.is_empty() && is_unit(cell))
}

/// Returns whether `1,250` is one and a quarter. Other cells tell, and else a semicolon, which spreadsheets use in such
/// places.
fn has_decimal_commas(rows: &[StringRecord], delimiter: u8) -> bool {
    let cells = || rows.iter().flatten();
    let only_comma = |cell: &str| with_decimal_comma(cell).is_some_and(|value| number(cell) == Some(value));
    let only_point = |cell: &str| cell.contains('.') && number(cell).is_some() && !is_grouped_by_points(cell);
    cells().any(only_comma)
        || delimiter == b';' && cells().any(|cell| with_decimal_comma(cell).is_some()) && !cells().any(only_point)
}

fn is_grouped_by_points(digits: &str) -> bool {
    pattern!(r"^[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+$").is_match(digits)
}

fn is_long(header: &StringRecord) -> bool {
    column(header, "name").is_some() && column(header, "value").is_some()
}

fn column(header: &StringRecord, name: &str) -> Option<usize> {
    header.iter().position(|title| title.eq_ignore_ascii_case(name) || split_title(title).0.eq_ignore_ascii_case(name))
}

/// Splits `latency (ms)` or `latency [ms]` into a name and a unit. `p(95)` is only a name.
fn split_title(title: &str) -> (&str, &str) {
    groups(pattern!(r"^(.+?) *[(\[（]([^()\[\]0-9]+)[)\]）]$"), title).map_or((title, ""), |[name, unit]| (name, unit))
}
