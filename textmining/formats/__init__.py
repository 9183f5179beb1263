"""The file formats, one to a module or package. Each defines a subclass of `textmining.files.format.Format`."""
