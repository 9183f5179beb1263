"""The forms of the organizers' pages. They only collect values; the functions that the views call validate."""
