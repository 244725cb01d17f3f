"""Messages in and out: the inbox and delivery."""
