//! EC2 machines as runners.
