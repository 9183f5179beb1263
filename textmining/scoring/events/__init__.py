"""BioNLP'09 events: validated, prepared and matched in the steps of the official tools."""
