"""A second opinion in mpmath, from literal definitions. It shares no solver with the first."""
