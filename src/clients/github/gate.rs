//! What the gate asks of GitHub: permissions, labels, reactions and pull requests.
