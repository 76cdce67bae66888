"""Find one figure inside a picture: propose poses, refine them, and weigh the evidence."""
