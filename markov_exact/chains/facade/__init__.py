"""The methods of `MarkovChain`, by subject. Each reads its arguments and calls one analysis."""
