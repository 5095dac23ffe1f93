"""Tells when no wave can make progress, and says where each is and what it waits for."""
