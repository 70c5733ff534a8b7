"""Three-way merges of trees, with the result that `git cherry-pick` gives."""
