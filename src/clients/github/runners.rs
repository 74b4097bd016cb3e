//! Self-hosted runners, and the workflow runs that they serve.
