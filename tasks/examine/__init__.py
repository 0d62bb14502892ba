"""Commands that look at anyone's files: audit, show and diff."""
