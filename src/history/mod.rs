//! Recorded results, kept on a git branch.
