"""`metaserver check`, which tests a server on the team's own machine by playing the metaserver's part."""
