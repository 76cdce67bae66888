"""Find the parts on a picture of a drawing sheet."""
