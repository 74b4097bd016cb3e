rules:
  unpinned-uses:
    config:
      policies:
        # GitHub's own actions and this one go by their major tag; any other needs a commit.
        actions/*: ref-pin
        org/bench-action/*: ref-pin
        "*": hash-pin
