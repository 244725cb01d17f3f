"""Who may come in: bound accounts, API tokens and console keys."""
