"""From a photo of orders or results to the lines that a doctor would have typed."""
