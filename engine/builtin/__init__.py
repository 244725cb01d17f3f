"""The skills that every deployment has: help, memory, reminders and forwarding."""
