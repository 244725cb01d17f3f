"""The demo and its sample study."""
