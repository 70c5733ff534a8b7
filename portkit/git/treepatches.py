from portkit.git.diff import tree_patches as tree_patches
