"""`MarkovChain`, its operators and results, and one module for each analysis."""
