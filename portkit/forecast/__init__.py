"""What would become of each change on other upstream commits."""
