"""`usage` works out how busy each unit was, `bounds` names the limit, and `verdict` says why."""
