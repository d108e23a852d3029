"""Float answers for multiset chains too large to store, or with entries below the float range."""
