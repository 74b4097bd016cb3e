//! The `suite` key: a complete benchmark in one line.
