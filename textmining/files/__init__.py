"""What all file formats share: unpacking, parsing, checking offsets, and loading and saving in any format."""
