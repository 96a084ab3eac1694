"""Components that the recipes are built from."""
