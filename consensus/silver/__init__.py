"""Running a corpus through several servers, and merging what they say."""
