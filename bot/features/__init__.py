"""Each skill's pages, routes and commands."""
