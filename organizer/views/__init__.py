"""The organizers' pages. Forms only collect values; the rules are in the functions that they call."""
