"""The scorer of BioNLP'09 events. It validates, prepares and matches them as the official tools do."""
