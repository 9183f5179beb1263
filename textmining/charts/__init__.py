"""Draws charts as SVG. `templates/chart.html` puts one on a page, and `Chart.file` makes a download."""
