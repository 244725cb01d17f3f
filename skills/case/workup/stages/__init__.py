"""The five stages. Each consults the model, then settles in code what of its draft stands."""
