from portkit.git.log import reflog as reflog
