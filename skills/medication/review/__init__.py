"""Holding what is recommended or written, by a model or by code, against the chart."""
