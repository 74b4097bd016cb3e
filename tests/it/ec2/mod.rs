//! Tests of EC2 runners and AWS stores.
