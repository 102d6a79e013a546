"""One file per format. A module here that defines FORMAT is found by `detect`."""
