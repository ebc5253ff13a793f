"""What a session was made of, what it will come to, and what would have changed it."""
