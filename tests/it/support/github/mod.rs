//! A stateful stand-in for GitHub's REST API.
