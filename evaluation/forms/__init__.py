"""The forms of the pages that show results, export rows, upload runs and start trials."""
