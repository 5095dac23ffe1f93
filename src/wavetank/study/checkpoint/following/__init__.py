"""What recording and restoring share: the state of each page, and a journal of launches."""
